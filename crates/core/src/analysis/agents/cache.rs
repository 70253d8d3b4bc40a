//! Notices when a model call read much less from the prompt cache than its thread had put there, and says why.
//!
//! Only the bill shows a miss. The layouts' hashes are compared only to name its cause, so a change that
//! costs nothing is never reported.

use super::rates::{BLOCK_TOKENS, Rates};
use super::thread::{Continuity, Thread};
use crate::event::context::{CacheMiss, HOST_TOOLS, ToolChange};
use crate::record::layout::{MissCause, ToolGroup};
use crate::record::model::{ModelRequest, ModelResponse};
use crate::time::seconds_between;
use crate::wire::model::{Api, BilledUsage};

/// The smallest loss that counts as a miss, if a change explains it. Any other must be a whole block.
const MIN_EXPLAINED_TOKENS: u64 = 256;
/// A loss counts only if it is at least the cached tokens divided by this.
const MIN_LOSS_DIVISOR: u64 = 10;
const DEFAULT_LIFETIME_SECONDS: f64 = 300.0;
const LONG_LIFETIME_SECONDS: f64 = 3600.0;
/// A best-effort cache often outlasts its lifetime, so a change is blamed for a miss within this time.
const LIKELY_LIFETIME_SECONDS: f64 = 1800.0;

/// Two calls of one thread, in a row.
pub struct ConsecutiveCalls<'a> {
    pub before: &'a Thread,
    pub usage_before: BilledUsage,
    pub model_before: Option<&'a str>,
    pub now: &'a Thread,
    pub request: &'a ModelRequest,
    pub response: &'a ModelResponse,
    pub continuity: Continuity,
}

impl ConsecutiveCalls<'_> {
    pub fn miss(&self) -> Option<CacheMiss> {
        let rates = Rates::of(self.response);
        let idle_seconds = seconds_between(self.before.began, self.now.began);
        let changes = changed_tools(&self.before.layout.tools, &self.now.layout.tools);
        let cause = self.cause(idle_seconds, !changes.is_empty());
        let expected = self.cached_tokens(rates.as_ref())?.min(self.resent_tokens(cause)?);
        // Gemini leaves a count of zero out. For the others, no count means that reads are not reported.
        let zero = (self.request.api == Api::Gemini).then_some(0);
        let lost_tokens = expected.checked_sub(self.response.usage.cache_read.or(zero)?)?;
        let least = match cause {
            MissCause::Expired | MissCause::Unknown => BLOCK_TOKENS,
            _ => MIN_EXPLAINED_TOKENS,
        };
        (lost_tokens >= least.max(expected / MIN_LOSS_DIVISOR)).then(|| CacheMiss {
            cause,
            changes: if cause == MissCause::Tools { changes } else { Vec::new() },
            lost_tokens,
            lost_cost: rates.map(|rates| rates.above_cache(lost_tokens)),
            idle_seconds,
        })
    }

    /// Whether somebody could have avoided the miss. Providers drop old reasoning by themselves, which loses a
    /// part of the cache with no visible change.
    pub fn is_fault(&self, miss: &CacheMiss) -> bool {
        match miss.cause {
            MissCause::Expired => false,
            MissCause::Unknown => {
                self.is_cache_guaranteed()
                    && miss.lost_tokens >= self.response.usage.cache_read.unwrap_or(0)
            }
            _ => true,
        }
    }

    /// Whether the provider promises to keep what it bills as written. Any other cache is best-effort.
    fn is_cache_guaranteed(&self) -> bool {
        matches!(self.request.api, Api::Anthropic | Api::Converse)
            && self.usage_before.cache_write.is_some()
    }

    /// How much the last call left in the cache.
    fn cached_tokens(&self, rates: Option<&Rates>) -> Option<u64> {
        let BilledUsage { input, cache_read, cache_write, .. } = self.usage_before;
        match cache_write {
            Some(written) if written > 0 || self.is_cache_guaranteed() => {
                Some(cache_read.unwrap_or(0).saturating_add(written))
            }
            // An imitation of Anthropic's API may report reads alone. Anthropic itself caches only when asked to.
            _ if self.now.has_cache => input,
            _ if matches!(self.request.api, Api::Anthropic | Api::Converse) => None,
            _ => input
                .filter(|input| *input >= BLOCK_TOKENS && rates.is_some_and(Rates::has_discount)),
        }
    }

    /// The most of this call's input that can have been sent before.
    fn resent_tokens(&self, cause: MissCause) -> Option<u64> {
        let input = self.response.usage.input?;
        let is_shorter = Some(input) < self.usage_before.input;
        // Where instructions and tools are messages, a change to them rewrites the history too.
        let is_of_setup = matches!(cause, MissCause::Tools | MissCause::Instructions);
        if self.continuity != Continuity::Rewritten || !is_shorter || is_of_setup {
            return Some(input);
        }
        // The user may have gone back to an earlier message. What is new then was never cached.
        let added = &self.request.history.as_ref()?.added;
        let last_result = added.results.last().map_or(0, |result| result.tokens.count);
        Some(input.saturating_sub(added.other_tokens.saturating_add(last_result)))
    }

    fn cause(&self, idle_seconds: f64, have_tools_changed: bool) -> MissCause {
        let (before, now) = (&self.before.layout, &self.now.layout);
        let has_new_instructions = before.instructions.hash != now.instructions.hash
            || before.system_messages.hash != now.system_messages.hash;
        // These are in the order of the cached prefix, since the first difference is the one that counts.
        let differences = [
            (MissCause::Model, self.model_before != self.request.model.as_deref()),
            (MissCause::Tools, have_tools_changed),
            (MissCause::Instructions, has_new_instructions),
            (MissCause::Settings, before.settings != now.settings),
            (MissCause::Messages, self.continuity == Continuity::Rewritten),
        ];
        let seen = differences.into_iter().find(|(_, differs)| *differs).map(|(cause, _)| cause);
        let was_long = self.usage_before.cache_write_1h.is_some_and(|tokens| tokens > 0);
        let lifetime = before.cache_seconds.map_or(
            if was_long { LONG_LIFETIME_SECONDS } else { DEFAULT_LIFETIME_SECONDS },
            f64::from,
        );
        let is_gone = idle_seconds
            > if self.is_cache_guaranteed() {
                lifetime
            } else {
                lifetime.max(LIKELY_LIFETIME_SECONDS)
            };
        match (self.response.miss_cause, seen) {
            // OpenAI's word for a changed input also covers instructions that are sent as messages.
            (Some(MissCause::Messages), Some(MissCause::Instructions))
                if self.request.api == Api::Responses =>
            {
                MissCause::Instructions
            }
            (Some(diagnosed), _) => diagnosed,
            (None, Some(seen)) if !is_gone => seen,
            _ if idle_seconds > lifetime => MissCause::Expired,
            _ => MissCause::Unknown,
        }
    }
}

fn changed_tools(before: &[ToolGroup], now: &[ToolGroup]) -> Vec<(String, ToolChange)> {
    let [before, now] =
        [before, now].map(|groups| Vec::from_iter(groups.iter().filter(|group| group.count > 0)));
    let name = |group: &ToolGroup| group.server.as_deref().unwrap_or(HOST_TOOLS).to_owned();
    let change = |group: &&ToolGroup| {
        let change = match before.iter().find(|old| old.server == group.server) {
            None => ToolChange::Added,
            Some(old) if group.count > old.count => ToolChange::Added,
            Some(old) if group.count < old.count => ToolChange::Removed,
            Some(old) if (group.names, group.contents) != (old.names, old.contents) => {
                ToolChange::Changed
            }
            Some(old) if group.order != old.order => ToolChange::Reordered,
            Some(_) => return None,
        };
        Some((name(group), change))
    };
    let gone = before.iter().filter(|old| now.iter().all(|group| group.server != old.server));
    let changes: Vec<_> = now
        .iter()
        .filter_map(change)
        .chain(gone.map(|old| (name(old), ToolChange::Removed)))
        .collect();
    if !changes.is_empty() {
        return changes;
    }
    // A server that reconnects goes to the end of the list, so it is the first one that has lost its place.
    let moved = before.iter().zip(&now).find(|(old, group)| old.server != group.server);
    Vec::from_iter(moved.map(|(old, _)| (name(old), ToolChange::Reordered)))
}
