//! Works out how much each tool result grew the model's input, and what re-sending it costs.
//!
//! A request repeats the previous call's input and output, and adds tool results. So the size of
//! what was added is the billed input minus the previous call's input and output.

use std::collections::BTreeMap;

use super::thread::{Continuity, Thread};
use crate::analysis::storable::mirrored;
use crate::event::agent::{Carried, Growth, MAX_CARRIED_TOOLS};
use crate::ids::Digest;
use crate::record::model::{ModelRequest, ModelResponse};
use crate::wire::model::BilledUsage;

/// Roughly how many tokens a provider wraps around each result. Adding them gives even a tiny
/// result a share of the growth.
const FRAMING_TOKENS: u64 = 10;

/// What is kept of a finished model call, to compare the next call with.
#[derive(Clone)]
pub struct FinishedCall {
    /// The number of the record that began the call's run.
    pub run: u64,
    /// A hash of all the request's messages.
    pub whole: Digest,
    pub response_id: Option<Digest>,
    /// A hash of the request's instructions and tool definitions.
    pub setup: Digest,
    pub model: Option<String>,
    pub usage: BilledUsage,
    pub inner_passes: bool,
    pub result_tokens: ResultTokens,
    pub thread: Option<Thread>,
}

/// For each tool, how many of a conversation's input tokens its results take up.
#[derive(Clone, Default)]
pub struct ResultTokens {
    tokens: BTreeMap<String, u64>,
}

mirrored!(struct FinishedCall { run, whole, response_id, setup, model, usage, inner_passes, result_tokens, thread });
mirrored!(struct ResultTokens { tokens });

impl FinishedCall {
    /// `None` if the request's body could not be read.
    pub fn new(
        run: u64,
        request: &ModelRequest,
        response: &ModelResponse,
        result_tokens: ResultTokens,
        thread: Option<Thread>,
    ) -> Option<Self> {
        let history = request.history.as_ref()?;
        Some(Self {
            run,
            whole: history.whole,
            response_id: response.id.as_ref().map(|id| Digest::of(&[id.as_bytes()])),
            setup: history.setup,
            model: request.model.clone(),
            usage: response.usage,
            inner_passes: response.inner_passes,
            result_tokens,
            thread,
        })
    }

    /// The digests by which a request may find this call.
    pub fn digests(&self) -> Vec<Digest> {
        [self.whole]
            .into_iter()
            .chain(self.response_id)
            .chain(self.thread.as_ref().map(|it| it.layout.thread))
            .collect()
    }

    /// Whether `request` holds this call's messages unchanged, and adds to them.
    pub fn is_continued_by(&self, request: &ModelRequest) -> bool {
        let extends = request.history.as_ref().map(|history| history.extends);
        extends.is_some_and(|extends| extends == self.whole || Some(extends) == self.response_id)
    }

    pub fn continuity_of(&self, request: &ModelRequest) -> Continuity {
        // After a restart every message is new to the observer, so `extends` says nothing.
        if self.is_continued_by(request)
            || request.layout().is_some_and(|it| it.answered == self.whole)
        {
            Continuity::Extended
        } else if self.thread.as_ref().is_some_and(|thread| thread.is_chained) {
            Continuity::Unknown
        } else {
            Continuity::Rewritten
        }
    }

    pub fn is_compaction(&self) -> bool {
        self.thread.as_ref().is_some_and(|thread| thread.is_compaction)
    }

    /// How much each result in the next request grew the input. `None` if something else, such as a
    /// change of model, may have caused the growth.
    pub fn growths(&self, request: &ModelRequest, response: &ModelResponse) -> Option<Vec<Growth>> {
        let history = request.history.as_ref()?;
        let added = &history.added;
        let is_comparable = self.is_continued_by(request)
            && history.setup == self.setup
            && request.model == self.model
            && !self.inner_passes
            && !response.inner_passes;
        let dropped = if added.keeps_reasoning { 0 } else { self.usage.reasoning.unwrap_or(0) };
        let resent_output = self.usage.output?.saturating_sub(dropped);
        let growth =
            response.usage.input?.checked_sub(self.usage.input?)?.checked_sub(resent_output)?;
        let is_apportioned = added.results.len() > 1 || added.other_tokens > 0;
        if !is_comparable || growth == 0 || is_apportioned && added.has_media {
            return None;
        }
        let weights =
            added.results.iter().map(|result| result.tokens.count.saturating_add(FRAMING_TOKENS));
        let shares = apportion(growth, &weights.chain([added.other_tokens]).collect::<Vec<_>>());
        let of_results = shares.into_iter().take(added.results.len());
        Some(of_results.map(|tokens| Growth { tokens, is_apportioned }).collect())
    }
}

impl ResultTokens {
    pub fn of(&self, tool: &str) -> u64 {
        self.tokens.get(tool).copied().unwrap_or(0)
    }

    pub fn add(&mut self, tool: &str, more: u64) {
        if more > 0 && (self.tokens.len() < MAX_CARRIED_TOOLS || self.tokens.contains_key(tool)) {
            let tokens = self.tokens.entry(tool.into()).or_default();
            *tokens = tokens.saturating_add(more);
        }
    }

    /// Each tool's share of one call's `input`. It has no cost yet.
    pub fn carried_in(&mut self, input: Option<u64>) -> BTreeMap<String, Carried> {
        let Some(input) = input else { return BTreeMap::new() };
        // If the results outweigh the whole input, the provider has dropped some of them itself.
        // There is no telling which, so the count starts again.
        if self.tokens.values().copied().fold(0, u64::saturating_add) > input {
            self.tokens.clear();
        }
        let share = |tokens: u64| Carried { tokens, ..Carried::default() };
        self.tokens.iter().map(|(tool, tokens)| (tool.clone(), share(*tokens))).collect()
    }
}

/// Splits `total` in proportion to `weights`, into whole numbers that add up to it.
pub fn apportion(total: u64, weights: &[u64]) -> Vec<u64> {
    let sum: f64 = weights.iter().map(|weight| *weight as f64).sum();
    let (mut weight_so_far, mut given) = (0.0, 0);
    let share = |weight: &u64| {
        weight_so_far += *weight as f64;
        let due = (total as f64 * weight_so_far / sum).round() as u64;
        due.saturating_sub(std::mem::replace(&mut given, due))
    };
    weights.iter().map(share).collect()
}
