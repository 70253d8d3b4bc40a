//! Accounts for a finished model call's input: which tools' results it carried, what else filled it, and
//! whether it missed the cache.

use std::collections::BTreeMap;

use super::attribution::{FinishedCall, ResultTokens, apportion};
use super::cache::ConsecutiveCalls;
use super::rates::Rates;
use super::thread::{Continuity, Thread};
use crate::analysis::context::Context;
use crate::event::Problem;
use crate::event::agent::{Growth, ModelCall};
use crate::event::context::{Compaction, ContextParts, HOST_TOOLS, Priced, ResultRates};
use crate::record::layout::{Layout, MissCause};
use crate::record::model::ModelRequest;

/// A rewritten history that is at most this share of the last one has been compacted.
const COMPACTED_SHARE: f64 = 0.6;

/// A result that the request brought for one of its run's tools.
pub struct MeasuredResult {
    pub tool: String,
    /// Its size as a layout counts it.
    pub estimate: u64,
    pub growth: Option<Growth>,
}

/// Fills in the call's figures, and gives what the thread's next call is compared with.
/// `base` is the thread's last call.
pub fn account(
    cx: &mut Context,
    call: &mut ModelCall,
    base: Option<&FinishedCall>,
    brought: &[MeasuredResult],
) -> (ResultTokens, Option<Thread>) {
    let continuity = base.map_or(Continuity::Unknown, |base| base.continuity_of(call.request()));
    let mut thread = thread_after(call, base, continuity, brought);
    let mut results = match &mut thread {
        Some(thread) => {
            weigh_results(thread, base, brought, call.response.usage.input.unwrap_or(0))
        }
        None => add_measured(call.request(), base, brought),
    };
    call.carried = results.carried_in(call.response.usage.input);
    call.context = thread.as_ref().map(|thread| context_parts(call, &thread.layout));
    let extended = if continuity == Continuity::Extended { base } else { None };
    price_results(call, brought, extended.and_then(|base| base.usage.input));
    let Some(now) = &thread else { return (results, None) };
    for (tool, carried) in &mut call.carried {
        carried.is_estimated = now.estimated.contains(tool);
    }
    if now.is_compaction {
        call.compaction = Some(Compaction::Summary);
    } else if let Some(base) = base
        && let Some(before) = &base.thread
        && !call.request().is_side_call()
        && !now.layout.is_first
    {
        let (usage_before, model_before) = (base.usage, base.model.as_deref());
        let (request, response) = (&*call.opening.request, &call.response);
        let pair = ConsecutiveCalls {
            before,
            usage_before,
            model_before,
            now,
            request,
            response,
            continuity,
        };
        if has_been_compacted(&pair) {
            call.compaction = Some(Compaction::Applied);
        } else if !base.inner_passes
            && let Some(miss) = pair.miss()
        {
            if pair.is_fault(&miss) {
                let problem = Problem::CacheMiss { cause: miss.cause, tokens: miss.lost_tokens };
                call.findings.push(cx.report_on_span(
                    &call.opening.position,
                    None,
                    problem,
                    miss.describe(),
                ));
            }
            call.cache_miss = Some(miss);
        }
    } else if base.is_some_and(FinishedCall::is_compaction) && !call.request().is_side_call() {
        call.compaction = Some(Compaction::Applied);
    }
    (results, thread)
}

/// `None` if the call was not billed, or if its layout is unknown.
fn thread_after(
    call: &ModelCall,
    base: Option<&FinishedCall>,
    continuity: Continuity,
    brought: &[MeasuredResult],
) -> Option<Thread> {
    let (request, usage) = (call.request(), call.response.usage);
    let sent = usage.input.and(request.layout())?.clone();
    let before = base.and_then(|base| base.thread.as_ref());
    let is_chained = request.previous_response.is_some();
    let layout = match before {
        _ if !is_chained => sent,
        Some(before) if continuity == Continuity::Extended => {
            let output_tokens = base.and_then(|base| base.usage.output).unwrap_or(0);
            before.extend(
                sent,
                output_tokens,
                brought.iter().map(|result| (&*result.tool, result.estimate)),
            )
        }
        // Most of the input is in a response that was not seen.
        _ => return None,
    };
    let kept = before.filter(|before| {
        continuity == Continuity::Extended
            || continuity == Continuity::Unknown && !before.is_compaction
    });
    Some(Thread {
        epoch: kept.map_or(request.history.as_ref()?.whole, |before| before.epoch),
        layout,
        began: request.began,
        is_chained,
        is_compaction: request.compaction,
        has_cache: before.is_some_and(|before| before.has_cache)
            || usage.cache_read.max(usage.cache_write) > Some(0),
        estimated: Default::default(),
    })
}

/// Without a layout, only an unbroken history is known to hold the earlier results.
fn add_measured(
    request: &ModelRequest,
    base: Option<&FinishedCall>,
    brought: &[MeasuredResult],
) -> ResultTokens {
    let continued = base.filter(|base| base.is_continued_by(request));
    let mut results = continued.map(|base| base.result_tokens.clone()).unwrap_or_default();
    for MeasuredResult { tool, growth, .. } in brought {
        results.add(tool, growth.map_or(0, |growth| growth.tokens));
    }
    results
}

/// Works out the tokens of each tool's results. What was measured before counts for as much of it as is still in
/// the prompt. Anything else is estimated, at the scale of the whole `input`.
fn weigh_results(
    now: &mut Thread,
    base: Option<&FinishedCall>,
    brought: &[MeasuredResult],
    input: u64,
) -> ResultTokens {
    let scale = input as f64 / now.layout.tokens().max(1) as f64;
    let before = base.and_then(|base| Some((base.thread.as_ref()?, &base.result_tokens)));
    let mut measured: BTreeMap<&str, (u64, u64)> = BTreeMap::new();
    for MeasuredResult { tool, estimate, growth } in brought {
        if let Some(growth) = growth {
            let (size, tokens) = measured.entry(tool).or_default();
            *size = size.saturating_add(*estimate);
            *tokens = tokens.saturating_add(growth.tokens);
        }
    }
    let mut results = ResultTokens::default();
    for (tool, size) in &now.layout.results {
        let (new_size, new_tokens) = measured.remove(tool.as_str()).unwrap_or_default();
        let mut unexplained = size.saturating_sub(new_size);
        results.add(tool, new_tokens);
        if let Some((thread, tokens)) = before
            && let Some(&old_size @ 1..) = thread.layout.results.get(tool)
        {
            let kept = unexplained.min(old_size);
            unexplained -= kept;
            results
                .add(tool, (tokens.of(tool) as f64 * kept as f64 / old_size as f64).round() as u64);
            if kept < old_size || thread.estimated.contains(tool) {
                now.estimated.insert(tool.clone());
            }
        }
        if unexplained > 0 {
            results.add(tool, (unexplained as f64 * scale).round() as u64);
            now.estimated.insert(tool.clone());
        }
    }
    for (tool, (_, tokens)) in measured {
        results.add(tool, tokens);
    }
    results
}

/// Prices each result by its place in the input. The new ones are at the end, where nothing is cached. The others
/// are after the instructions, and within the `input_before` of the call that this one extends.
fn price_results(call: &mut ModelCall, brought: &[MeasuredResult], input_before: Option<u64>) {
    let Some((cost, input)) = call.response.cost.zip(call.response.usage.input) else { return };
    let new_tokens = |tool: Option<&str>| {
        let results = brought.iter().filter(|it| tool.is_none_or(|tool| it.tool == tool));
        let sizes = results.map(|it| it.growth.map_or(it.estimate, |growth| growth.tokens));
        sizes.fold(0, u64::saturating_add)
    };
    let rates = match Rates::of(&call.response).zip(call.context.as_ref()) {
        Some((rates, parts)) => {
            let first_new = input.saturating_sub(new_tokens(None));
            let history = parts.instructions + parts.definition_tokens();
            let resent = history..rates.without_tail(input_before.unwrap_or(input).min(first_new));
            ResultRates { new: rates.within(first_new..input), resent: rates.within(resent) }
        }
        None => {
            let mean = cost.input / input.max(1) as f64;
            ResultRates { new: mean, resent: mean }
        }
    };
    call.result_rates = rates;
    for (tool, carried) in &mut call.carried {
        let new = new_tokens(Some(tool)).min(carried.tokens);
        carried.cost = Some(new as f64 * rates.new + (carried.tokens - new) as f64 * rates.resent);
    }
}

/// Divides the billed input into its parts. All but the results get a share in proportion to their estimates.
fn context_parts(call: &ModelCall, layout: &Layout) -> ContextParts {
    let results = call.carried.values().map(|carried| carried.tokens).fold(0, u64::saturating_add);
    let rest = call.response.usage.input.unwrap_or(0).saturating_sub(results);
    let instructions = layout.instructions.tokens.saturating_add(layout.system_messages.tokens);
    let weights = [instructions, layout.conversation_tokens.max(1)].into_iter();
    let shares = apportion(
        rest,
        &weights.chain(layout.tools.iter().map(|group| group.tokens)).collect::<Vec<_>>(),
    );
    // The definitions come first in a prompt, so they are the first to be read from the cache.
    let all_definitions: u64 = shares[2..].iter().sum();
    let rate = Rates::of(&call.response).map(|rates| rates.within(0..all_definitions));
    let definitions = layout.tools.iter().zip(&shares[2..]).map(|(group, &tokens)| {
        let cost = rate.map(|rate| rate * tokens as f64);
        (group.server.as_deref().unwrap_or(HOST_TOOLS).into(), Priced { tokens, cost })
    });
    ContextParts {
        instructions: shares[0],
        conversation: shares[1],
        results,
        definitions: definitions.collect(),
    }
}

fn has_been_compacted(pair: &ConsecutiveCalls) -> bool {
    let [before, now] = [pair.before, pair.now].map(|thread| {
        thread
            .layout
            .results
            .values()
            .copied()
            .fold(thread.layout.conversation_tokens, u64::saturating_add) as f64
    });
    let has_shrunk =
        now <= before * COMPACTED_SHARE && pair.response.usage.input < pair.usage_before.input;
    pair.response.miss_cause == Some(MissCause::Compaction)
        || pair.continuity != Continuity::Extended && (pair.before.is_compaction || has_shrunk)
}
