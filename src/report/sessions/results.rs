//! Follows each tool result from its server to the model, and through the later turns that carried it.

use std::collections::BTreeMap;

use toolspan_core::event::context::Priced;
use toolspan_core::ids::SpanId;
use toolspan_core::join::is_name_for;

use super::servers::{JoinedCall, Servers};
use super::tally::{SessionTally, ToolCallTally};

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
    let since = |call: &ToolCallTally| {
        let now = session.exposure.get(&call.tool).copied().unwrap_or_default();
        (now.times.saturating_sub(call.exposure.times), now.rate - call.exposure.rate)
    };
    let size = |call: &ToolCallTally| call.context.or(call.sent).unwrap_or(0) as f64;
    let mut claimed: BTreeMap<&str, f64> = BTreeMap::new();
    for call in &session.tool_calls {
        *claimed.entry(&call.tool).or_default() += size(call) * since(call).0 as f64;
    }
    let mut all = Vec::new();
    for call in &session.tool_calls {
        let Some(sent) = call.sent else { continue };
        // A result is not in every later call if it was a sub-agent's, or was compacted away.
        let carried = session.totals.carried.get(&call.tool).copied().unwrap_or_default();
        let kept = (carried.tokens as f64 / claimed[&*call.tool].max(1.0)).min(1.0);
        let (times_sent, rate) = since(call);
        let part = |mcp, share: f64| Delivered {
            called: &call.tool,
            mcp,
            sent: (sent as f64 * share).round() as u64,
            context: (size(call) * share).round() as u64,
            carried: Priced {
                tokens: (size(call) * share * kept * times_sent as f64).round() as u64,
                cost: carried.cost.map(|_| size(call) * share * kept * rate),
            },
            is_repeat: call.is_repeat,
        };
        let joined = servers.joined_to(call.span);
        let weight = |mcp: &JoinedCall| mcp.result_tokens.max(1) as f64;
        let weights: f64 = joined.iter().map(weight).sum();
        all.extend(joined.iter().map(|mcp| part(Some(mcp), weight(mcp) / weights)));
        all.extend(joined.is_empty().then(|| part(None, 1.0)));
    }
    all
}
