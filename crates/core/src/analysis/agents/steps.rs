//! Handles the three things that happen in a run: a model request, a tool use and a model response.

use jiff::Timestamp;

use super::accounting::{MeasuredResult, account};
use super::attribution::FinishedCall;
use super::open_run::{
    OpenCall, OpenRun, OpenTool, host_went_on, hosted_event, never_reported, never_returned,
};
use super::run_term::RunTerm;
use super::state::{Agents, FINISHED_CALL_MEMORY};
use crate::analysis::captured;
use crate::analysis::context::Context;
use crate::analysis::exchange_end::ending_of_response;
use crate::event::agent::{ModelCall, ModelOpening, ToolCall, ToolOpening};
use crate::event::{Ending, Event, Outcome, Party};
use crate::ids::SpanId;
use crate::record::Body;
use crate::record::model::{ModelRequest, ModelResponse, ToolUse};

/// The most tools that one run waits for. Beyond it, the oldest is ended as `unobserved`.
const MAX_OPEN_TOOLS: usize = 1024;

impl Agents {
    pub fn handle_request(
        &mut self,
        cx: &mut Context,
        request: Box<ModelRequest>,
        body: Option<&Body>,
    ) {
        let (key, mut run) = self.take_run_for(cx, &request);
        let (content, results) =
            body.map(|body| captured::prompt(&cx.header, &request, body)).unwrap_or_default();
        let returned = take_returned(cx, &mut run, &request, &results);
        let repeated = run.repeated_by(&request);
        // An API requires all the results for one reply's tool calls in the same request, so any
        // that are missing will never come. If this request repeats a failed call, the results
        // for that call's tools will not come either.
        let asked = returned.last().map(|(_, open)| open.asked_in());
        let settled = [asked, repeated.map(|failed| failed.call)];
        for open in run.tools.extract_if(.., |open| settled.contains(&Some(open.asked_in()))) {
            open.end(cx, &host_went_on(request.began));
        }
        run.totals.turns += u64::from(repeated.is_none() && !request.is_side_call());
        if run.takes_outcome_from(&request) {
            run.failed = None;
            run.prompt_id = request.prompt_id.clone().or(run.prompt_id);
        }

        let mut position = run.position_of_step(cx);
        if let Some(parent) = &request.parent
            && !cx.header.spans.ignore_parents
            && Some(parent.span) != run.start.position.parent
        {
            position.links.push(parent.clone());
        }
        let base = self.base_of(&request, asked).cloned();
        let opening = ModelOpening {
            position,
            turn: repeated.map_or(run.totals.turns.max(1), |failed| failed.turn),
            after: returned.iter().map(|(_, open)| open.opening.tool.name.clone()).collect(),
            request,
            content,
            callers: None,
            origin: run.start.origin.clone(),
        };
        run.calls.insert(opening.request.call_id(), OpenCall { opening, base, returned });
        self.keep_or_end(cx, key, run);
    }

    pub fn handle_tool_use(&mut self, cx: &mut Context, tool: Box<ToolUse>, body: Option<&Body>) {
        let id = tool.call_id();
        let Some((key, mut run)) = self.take_run(&RunTerm::CallInFlight(id), |_| true) else {
            return;
        };
        run.totals.tool_calls += 1;
        let opening = ToolOpening {
            time: tool.hosted.unwrap_or(cx.now),
            position: run.position_of_step(cx),
            turn: run.calls[&id].opening.turn,
            conversation: run.start.conversation.clone(),
            content: body.and_then(|body| captured::tool_arguments(&cx.header, body)),
            tool,
        };
        if opening.tool.awaits_result {
            run.hosted.push(opening);
        } else if opening.tool.hosted.is_some() {
            let ending = hosted_ending(cx.now, opening.tool.is_error);
            cx.emit(hosted_event(opening, ending));
        } else {
            cx.emit(Event::PendingToolCall(Box::new(opening.to_pending(None))));
            self.delegations.add(&opening, &run.start.origin.session);
            run.tools.push(OpenTool { opening, result: None });
        }
        if run.hosted.len() > MAX_OPEN_TOOLS {
            cx.emit(hosted_event(run.hosted.remove(0), never_reported(cx.now)));
        }
        if run.tools.len() > MAX_OPEN_TOOLS {
            run.tools.remove(0).end(cx, &never_returned(cx.now));
        }
        self.keep_or_end(cx, key, run);
    }

    pub fn handle_response(
        &mut self,
        cx: &mut Context,
        response: ModelResponse,
        body: Option<&Body>,
    ) {
        let id = response.call_id();
        let Some((key, mut run)) = self.take_run(&RunTerm::CallInFlight(id), |_| true) else {
            return;
        };
        let Some(OpenCall { opening, base, returned }) = run.calls.remove(&id) else { return };
        for result in &response.late_results {
            let is_its_call = |open: &mut ToolOpening| open.tool.id.as_ref() == Some(&result.id);
            for open in run.hosted.extract_if(.., is_its_call) {
                cx.emit(hosted_event(open, hosted_ending(result.time, result.is_error)));
            }
        }
        let content = body.and_then(|body| captured::whole(&cx.header, body));
        let ending = Ending { content, ..ending_of_response(&response, cx.now) };
        let mut call = ModelCall { response, ..ModelCall::without_response(opening, ending) };
        let brought = measure(&call, base.as_ref(), &returned);
        let (result_tokens, thread) = account(cx, &mut call, base.as_ref(), &brought);
        let ModelCall { opening, response, ending, .. } = &call;
        if ending.outcome.is_failure() {
            // A repeat will bring these results again, and its usage will measure them.
            run.tools.splice(..0, returned.into_iter().map(|(_, open)| open));
        } else {
            for ((index, open), brought) in returned.into_iter().zip(brought) {
                self.finished.remove(&open.asked_in());
                let result = &opening.request.results()[index];
                let repeat = thread
                    .as_ref()
                    .and_then(|it| self.reads.check(cx, it.epoch, &open.opening, result));
                cx.emit(Event::Tool(Box::new(ToolCall {
                    context: brought.growth,
                    result_rates: call.result_rates,
                    sub_agent_cost: self.sub_agent_cost(open.opening.position.own.span),
                    findings: Vec::from_iter(repeat),
                    ..open.into_call(ending)
                })));
            }
        }
        if let Some(finished) =
            FinishedCall::new(key, &opening.request, response, result_tokens, thread)
        {
            self.finished.insert(id, finished, cx.after(FINISHED_CALL_MEMORY));
        }
        if let Some(((starter, _), cost)) = opening.origin.started_by.as_ref().zip(response.cost) {
            self.delegations.add_cost(*starter, cost.total);
        }
        run.follow(opening, response, ending);
        run.end_call(cx, call);
        self.keep_or_end(cx, key, run);
    }

    /// A sub-agent that works in the background outlives its tool call. Its cost so far would mislead.
    fn sub_agent_cost(&self, tool_call: SpanId) -> Option<f64> {
        let cost = self.delegations.cost_of(tool_call)?;
        let is_at_work = |run: &OpenRun| {
            run.start.origin.started_by.as_ref().is_some_and(|(span, _)| *span == tool_call)
                && !(run.calls.is_empty() && run.tools.is_empty() && run.failed.is_none())
        };
        (!self.runs.values().any(is_at_work)).then_some(cost)
    }
}

/// Says how much each of the `returned` results grew the input, as far as the usage shows that.
fn measure(
    call: &ModelCall,
    base: Option<&FinishedCall>,
    returned: &[(usize, OpenTool)],
) -> Vec<MeasuredResult> {
    let (request, has_failed) = (call.request(), call.ending.outcome.is_failure());
    let growths =
        if has_failed { None } else { base.and_then(|base| base.growths(request, &call.response)) };
    let brought = |(index, open): &(usize, OpenTool)| {
        Some(MeasuredResult {
            tool: open.opening.tool.name.clone(),
            estimate: request.results().get(*index)?.estimate,
            growth: growths.as_ref().map(|growths| growths[*index]),
        })
    };
    returned.iter().map_while(brought).collect()
}

/// Takes the tools whose results `request` brings out of `run`, each with the index of its result.
/// `contents` holds the text of those results, if content is captured.
fn take_returned(
    cx: &mut Context,
    run: &mut OpenRun,
    request: &ModelRequest,
    contents: &[String],
) -> Vec<(usize, OpenTool)> {
    let mut returned = Vec::new();
    for (index, result) in request.results().iter().enumerate() {
        let Some(at) = run.tool_that_gave(result) else { continue };
        let mut open = run.tools.remove(at);
        if open.result.is_none() {
            let outcome = if result.is_error { Outcome::ToolError } else { Outcome::Ok };
            let content = contents.get(index).cloned();
            let ending = Ending { content, ..Ending::new(request.began, outcome) };
            open.result = Some((ending, result.tokens));
            cx.emit(Event::PendingToolCall(Box::new(open.opening.to_pending(Some(request.began)))));
        }
        returned.push((index, open));
    }
    returned
}

fn hosted_ending(time: Timestamp, is_error: bool) -> Ending {
    if is_error {
        let text = "the provider reported that the tool failed";
        Ending::because(time, Outcome::ToolError, text, Some(Party::Server))
    } else {
        Ending::new(time, Outcome::Ok)
    }
}
