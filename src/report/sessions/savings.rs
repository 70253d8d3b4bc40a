//! Finds the changes that would have saved a session most.
//!
//! Money and time cannot be compared, so the changes are ranked by their share of the session's cost or time.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use toolspan_core::event::Problem;
use toolspan_core::event::context::{HOST_TOOLS, Priced};
use toolspan_core::join::is_name_for;
use toolspan_core::record::layout::MissCause;
use toolspan_core::text::{counted, dollars, duration};

use super::results::Delivered;
use super::tally::SessionTally;
use super::time::TimeRow;

/// A change that saves less than this share is not listed.
const MIN_SHARE: f64 = 0.01;
/// Smaller results and shorter waits are part of any work.
const LARGE_TOKENS: u64 = 2000;
const MIN_SECONDS: f64 = 3.0;
const MAX_SAVINGS: usize = 20;

#[derive(Serialize)]
pub struct Saving {
    pub kind: &'static str,
    /// The server or the tool that it concerns.
    pub subject: Option<String>,
    pub message: String,
    pub advice: &'static str,
    pub cost_usd: Option<f64>,
    pub tokens: Option<u64>,
    pub seconds: Option<f64>,
    /// Its share of the session's cost, or else of its input or its time, from 0 to 1.
    pub share: f64,
    /// Without a known cause, no saving can be promised.
    #[serde(skip)]
    has_known_cause: bool,
}

impl Saving {
    pub fn describe(&self) -> String {
        let tokens = || self.tokens.map(|tokens| counted(tokens, "token"));
        let amount = self.cost_usd.map(dollars).or_else(tokens).or(self.seconds.map(duration));
        let percent = self.share * 100.0;
        let verb = if self.has_known_cause { "could save" } else { "lost" };
        format!("{verb} {} ({percent:.0}%): {}", amount.unwrap_or_default(), self.message)
    }

    fn of_input(
        kind: &'static str,
        subject: Option<String>,
        message: String,
        advice: &'static str,
        amount: Priced,
    ) -> Self {
        Self {
            kind,
            subject,
            message,
            advice,
            cost_usd: amount.cost,
            tokens: Some(amount.tokens),
            seconds: None,
            share: 0.0,
            has_known_cause: true,
        }
    }

    fn of_time(
        kind: &'static str,
        subject: Option<String>,
        message: String,
        advice: &'static str,
        seconds: f64,
    ) -> Self {
        Self {
            kind,
            subject,
            message,
            advice,
            cost_usd: None,
            tokens: None,
            seconds: Some(seconds),
            share: 0.0,
            has_known_cause: true,
        }
    }
}

/// The largest comes first. Their amounts may overlap, as when a large result is also lost from the cache.
pub fn savings(session: &SessionTally, results: &[Delivered], time: &TimeRow) -> Vec<Saving> {
    let mut all: Vec<_> = cache_misses(session)
        .chain(unused_servers(session, results))
        .chain(costly_results(results))
        .chain(waits(time))
        .collect();
    let (totals, seconds) = (&session.totals, time.seconds());
    for saving in &mut all {
        saving.share = match (saving.cost_usd, saving.tokens, saving.seconds) {
            (Some(cost), ..) if totals.cost > 0.0 => cost / totals.cost,
            (_, Some(tokens), _) => tokens as f64 / totals.input.max(1) as f64,
            (.., waited) => waited.unwrap_or(0.0) / seconds,
        };
    }
    all.retain(|saving| saving.share >= MIN_SHARE);
    all.sort_by(|first, second| second.share.total_cmp(&first.share));
    all.truncate(MAX_SAVINGS);
    all
}

fn cache_misses(session: &SessionTally) -> impl Iterator<Item = Saving> {
    let mut groups: BTreeMap<_, (Priced, u64, String)> = BTreeMap::new();
    for (.., miss) in &session.misses {
        let server = miss.changes.first().map(|(server, _)| server.clone());
        let (sum, count, reason) = groups.entry((miss.cause, server)).or_default();
        sum.add(Priced { tokens: miss.lost_tokens, cost: miss.lost_cost });
        *count += 1;
        *reason = miss.reason();
    }
    groups.into_iter().map(|((cause, server), (sum, count, reason))| {
        let times = if count > 1 { format!(" ({count} misses)") } else { String::new() };
        let message = format!(
            "{reason}{times}, so {} had to be read afresh",
            counted(sum.tokens, "cached token")
        );
        let advice = Problem::CacheMiss { cause, tokens: sum.tokens }.advice();
        let saving = Saving::of_input("cache_miss", server, message, advice, sum);
        Saving { has_known_cause: cause != MissCause::Unknown, ..saving }
    })
}

fn unused_servers(session: &SessionTally, results: &[Delivered]) -> Vec<Saving> {
    let joined = results.iter().filter_map(|result| Some(&result.mcp?.server));
    let used: BTreeSet<_> = session.used_servers.iter().chain(joined).collect();
    let is_unused = move |server: &String| {
        session.has_beginning
            && server != HOST_TOOLS
            && !used.iter().any(|name| is_name_for(name, server) && name.len() == server.len())
    };
    let saving = |(server, (sum, times)): (&String, &(Priced, u64))| {
        let size = counted(sum.tokens / times.max(&1), "token");
        let calls = counted(*times, "model call");
        let message = format!(
            "the {server} server was never used, but its definitions (about {size}) were sent in {calls}"
        );
        let advice = "Turn the server off where it is not needed.";
        Saving::of_input("unused_server", Some(server.clone()), message, advice, *sum)
    };
    session.definitions.iter().filter(|(server, _)| is_unused(server)).map(saving).collect()
}

fn costly_results(results: &[Delivered]) -> impl Iterator<Item = Saving> {
    let mut groups: BTreeMap<_, (Priced, u64, u64)> = BTreeMap::new();
    for result in results.iter().filter(|result| result.is_repeat || result.context >= LARGE_TOKENS)
    {
        let key = (result.is_repeat, result.is_earlier, result.name());
        let (sum, count, size) = groups.entry(key).or_default();
        sum.add(result.carried);
        *count += 1;
        *size += result.context;
    }
    groups.into_iter().map(|((is_repeat, is_earlier, tool), (sum, count, size))| {
        let (kind, what, problem) = match is_repeat {
            true => ("repeated_read", "repeated result", Problem::RepeatedRead { tokens: size }),
            false => ("large_result", "large result", Problem::LargeResult { tokens: size }),
        };
        let what = if is_earlier { "earlier results".into() } else { counted(count, what) };
        let (added, carried) = (counted(size, "token"), counted(sum.tokens, "input token"));
        let message =
            format!("{what} of {tool} added {added}, which came to {carried} over the later turns");
        Saving::of_input(kind, Some(tool), message, problem.advice(), sum)
    })
}

fn waits(time: &TimeRow) -> impl Iterator<Item = Saving> {
    let start_ups = time.start_up_seconds.iter().map(|(server, seconds)| {
        let message = format!("the host waited for the {server} server to start");
        Saving::of_time(
            "slow_start",
            Some(server.clone()),
            message,
            Problem::SlowStart.advice(),
            *seconds,
        )
    });
    let message = "the host waited to retry, because the model's API told it to slow down".into();
    let advice = "Run fewer agents at once, or raise your rate limit.";
    let retries = Saving::of_time("retries", None, message, advice, time.retry_seconds);
    start_ups.chain([retries]).filter(|saving| saving.seconds >= Some(MIN_SECONDS))
}
