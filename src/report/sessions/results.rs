//! Follows each tool result from its server to the model, and through the later turns that carried it.

use std::collections::BTreeMap;

use toolspan_core::event::context::Priced;
use toolspan_core::ids::SpanId;
use toolspan_core::join::is_name_for;

use super::servers::{JoinedCall, Servers};
use super::tally::{ResultTally, SessionTally};

/// A host has cut a result if it sent less than this share of it, and left out at least so many tokens.
const CUT_SHARE: f64 = 0.8;
const MIN_CUT_TOKENS: u64 = 1000;

/// One result as the model got it. A script's result is divided among the MCP calls that it made.
pub struct Delivered<'a> {
    /// The model's name for the tool that it called.
    pub called: &'a str,
    pub mcp: Option<&'a JoinedCall>,
    pub sent: u64,
    pub context: u64,
    pub carried: Priced,
    pub is_repeat: bool,
    /// Whether it stands for all of a tool's results that a resumed conversation began with.
    pub is_earlier: bool,
}

impl Delivered<'_> {
    /// Whether the model's call was to a script, so that the model's name does not tell the MCP tool.
    pub fn is_scripted(&self) -> bool {
        self.mcp.is_some_and(|mcp| !is_name_for(self.called, &mcp.tool))
    }

    /// The MCP call's span and the size of its result, if the model was sent much less than that.
    pub fn cut_from(&self) -> Option<(SpanId, u64)> {
        let mcp = self.mcp?;
        let is_cut = (self.sent as f64) < mcp.result_tokens as f64 * CUT_SHARE
            && mcp.result_tokens - self.sent >= MIN_CUT_TOKENS;
        is_cut.then_some((mcp.span, mcp.result_tokens))
    }

    pub fn name(&self) -> String {
        match self.mcp {
            Some(mcp) if self.is_scripted() => format!("{}'s {}", mcp.server, mcp.tool),
            _ => self.called.into(),
        }
    }
}

pub fn delivered<'a>(session: &'a SessionTally, servers: &'a Servers) -> Vec<Delivered<'a>> {
    let since = |result: &ResultTally| session.histories.since(&result.tool, result.arrival);
    let mut claimed: BTreeMap<&str, f64> = BTreeMap::new();
    for result in &session.results {
        *claimed.entry(&result.tool).or_default() += result.context as f64 * since(result).0 as f64;
    }
    let mut all = Vec::new();
    for result in &session.results {
        // A host may clear some results out of a history, and there is no telling which.
        let carried = session.totals.carried.get(&result.tool).copied().unwrap_or_default();
        let kept = (carried.tokens as f64 / claimed[&*result.tool].max(1.0)).min(1.0);
        let (size, (times_sent, rate)) = (result.context as f64, since(result));
        let part = |mcp, share: f64| Delivered {
            called: &result.tool,
            mcp,
            sent: (result.sent as f64 * share).round() as u64,
            context: (size * share).round() as u64,
            carried: Priced {
                tokens: (size * share * kept * times_sent as f64).round() as u64,
                cost: carried.cost.map(|_| size * share * (kept * rate + result.premium)),
            },
            is_repeat: result.is_repeat,
            is_earlier: result.call.is_none(),
        };
        let joined = result.call.map_or(&[][..], |call| servers.joined_to(call));
        let weight = |mcp: &JoinedCall| mcp.result_tokens.max(1) as f64;
        let weights: f64 = joined.iter().map(weight).sum();
        all.extend(joined.iter().map(|mcp| part(Some(mcp), weight(mcp) / weights)));
        all.extend(joined.is_empty().then(|| part(None, 1.0)));
    }
    all
}
