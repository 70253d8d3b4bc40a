//! One agent session, as `report --json` gives it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use toolspan_core::event::context::{CacheMiss, Priced};
use toolspan_core::ids::SpanId;

use super::results::delivered;
use super::savings::{Saving, savings};
use super::servers::{ServerProcess, Servers};
use super::tally::SessionTally;
use super::time::TimeRow;

/// How many changes the report and an agent's summary name.
pub const SAVINGS_SHOWN: usize = 3;

#[derive(Serialize)]
pub struct SessionRow {
    pub id: String,
    pub agent: String,
    pub started: Timestamp,
    pub ended: Timestamp,
    /// The time between two processes of a resumed session does not count.
    pub seconds: f64,
    pub runs: u64,
    pub sub_agents: u64,
    pub model_calls: u64,
    pub tool_calls: u64,
    pub compactions: u64,
    pub input_tokens: Option<u64>,
    pub cache_read_tokens: u64,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    pub calls_without_usage: u64,
    pub cache_lost_tokens: u64,
    pub cache_lost_cost_usd: Option<f64>,
    pub cache_misses: Vec<MissRow>,
    pub time: TimeRow,
    pub savings: Vec<Saving>,
    pub quota: BTreeMap<String, f64>,
}

#[derive(Clone, Serialize)]
pub struct MissRow {
    pub span_id: SpanId,
    pub time: Timestamp,
    pub cause: &'static str,
    pub server: Option<String>,
    pub change: Option<&'static str>,
    pub message: String,
    pub lost_tokens: u64,
    pub lost_cost_usd: Option<f64>,
}

impl SessionRow {
    pub(super) fn new(
        id: &str,
        session: &SessionTally,
        servers: &Servers,
        own: &[&ServerProcess],
    ) -> Option<Self> {
        let (totals, time) = (&session.totals, TimeRow::new(session, servers, own));
        let mut lost = Priced::default();
        for (.., miss) in &session.misses {
            lost.add(Priced { tokens: miss.lost_tokens, cost: miss.lost_cost });
        }
        Some(Self {
            id: id.into(),
            agent: session.agent.clone(),
            started: session.began()?,
            ended: session.ended()?,
            seconds: time.seconds(),
            runs: session.runs,
            sub_agents: session.sub_agents,
            model_calls: totals.model_calls,
            tool_calls: totals.tool_calls,
            compactions: session.compactions,
            input_tokens: totals.known_input(),
            cache_read_tokens: totals.cache_read,
            output_tokens: totals.known_output(),
            cost_usd: totals.whole_cost(),
            calls_without_usage: totals.without_usage,
            cache_lost_tokens: lost.tokens,
            cache_lost_cost_usd: if session.misses.is_empty() { Some(0.0) } else { lost.cost },
            cache_misses: session
                .misses
                .iter()
                .map(|(span, time, miss)| MissRow::new(*span, *time, miss))
                .collect(),
            savings: savings(session, &delivered(session, servers), &time),
            time,
            quota: session.quota.clone(),
        })
    }

    pub fn largest_savings(&self) -> &[Saving] {
        &self.savings[..self.savings.len().min(SAVINGS_SHOWN)]
    }
}

impl MissRow {
    pub fn new(span_id: SpanId, time: Timestamp, miss: &CacheMiss) -> Self {
        let (server, change) = miss.changes.first().cloned().unzip();
        Self {
            span_id,
            time,
            cause: miss.cause.name(),
            server,
            change: change.map(|change| change.name()),
            message: miss.describe(),
            lost_tokens: miss.lost_tokens,
            lost_cost_usd: miss.lost_cost,
        }
    }
}
