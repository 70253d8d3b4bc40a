//! Lists the models whose calls have no cost, each with the reason and the remedy.

use std::collections::BTreeMap;

use serde::Serialize;
use toolspan_core::event::agent::{ModelCall, Totals};
use toolspan_core::text::{counted, printable};
use toolspan_core::wire::model::Api;

/// The most rows that are kept. Further models are not listed.
const MAX_ROWS: usize = 100;
const PRICE_REMEDY: &str = "run `toolspan prices update`, or give it one with --price MODEL=IN,OUT";
const USAGE_REMEDY: &str = "have the client set `stream_options.include_usage`";

/// The number of calls for each agent or server, model and cause.
#[derive(Default)]
pub struct MissingCosts(BTreeMap<(String, Option<String>, Cause), u64>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Cause {
    NoPrice,
    /// A whole stream of Chat Completions has usage only if its request asks for that.
    UsageNotRequested,
    NoUsage,
}

#[derive(Serialize)]
pub struct MissingCostRow {
    pub server: String,
    model: Option<String>,
    cause: Cause,
    calls: u64,
    message: String,
    remedy: Option<&'static str>,
}

impl MissingCosts {
    /// Adds a model call of the agent or server called `name`.
    pub fn add(&mut self, name: &str, call: &ModelCall) {
        let Some(cause) = Cause::of(call) else { return };
        let model = call.response.unpriced_advisor.as_deref().or(call.model());
        let key = (name.to_owned(), model.map(Into::into), cause);
        if self.0.len() < MAX_ROWS || self.0.contains_key(&key) {
            *self.0.entry(key).or_default() += 1;
        }
    }

    pub fn rows(&self) -> impl Iterator<Item = MissingCostRow> {
        self.0.iter().map(|((server, model, cause), calls)| {
            let name = model.as_deref().unwrap_or("an unnamed model");
            let no_usage = format!("{name} reported no token usage");
            let (message, remedy) = match cause {
                Cause::NoPrice => (format!("no price is known for {name}"), Some(PRICE_REMEDY)),
                Cause::UsageNotRequested => (no_usage, Some(USAGE_REMEDY)),
                Cause::NoUsage => (no_usage, None),
            };
            let (server, model) = (server.clone(), model.clone());
            MissingCostRow { server, model, cause: *cause, calls: *calls, message, remedy }
        })
    }

    /// One sentence that names every model with no price, and the remedy.
    pub fn price_advice(&self) -> Option<String> {
        let rows = self.rows().filter(|row| row.cause == Cause::NoPrice);
        let models: Vec<_> = rows.filter_map(|row| row.model).collect();
        let models = printable(&models.join(" or "));
        (!models.is_empty()).then(|| format!("no price is known for {models}; {PRICE_REMEDY}"))
    }
}

impl Cause {
    /// `None` if the call has a cost, or cannot have been billed.
    fn of(call: &ModelCall) -> Option<Self> {
        if call.response.cost.is_some() {
            return None;
        }
        let mut totals = Totals::default();
        totals.add(call);
        let is_chat_stream = call.request().api == Api::Chat && call.request().stream;
        let is_whole = call.response.broke_off.is_none() && !call.response.unobserved;
        match (totals.without_cost, totals.without_usage) {
            (0, _) => None,
            (_, 0) => Some(Self::NoPrice),
            _ if is_chat_stream && is_whole && !call.ending.outcome.is_failure() => {
                Some(Self::UsageNotRequested)
            }
            _ => Some(Self::NoUsage),
        }
    }
}

/// The text report's section.
pub fn section(rows: &[MissingCostRow]) -> Option<String> {
    let line = |row: &MissingCostRow| {
        let remedy = row.remedy.map(|remedy| format!("\n    To get the cost, {remedy}."));
        let fact = format!("{}, {}: {}", row.server, counted(row.calls, "call"), row.message);
        format!("\n  {}{}", printable(&fact), remedy.unwrap_or_default())
    };
    (!rows.is_empty()).then(|| format!("Missing costs{}", String::from_iter(rows.iter().map(line))))
}
