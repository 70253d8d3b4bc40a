//! An agent run that has not ended: its model calls in flight, and the tools that it waits for.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::attribution::FinishedCall;
use crate::analysis::context::Context;
use crate::analysis::storable::mirrored;
use crate::event::agent::{
    AgentRun, ModelCall, ModelOpening, RunStart, ToolCall, ToolOpening, Totals,
};
use crate::event::position::{SpanKey, SpanPosition};
use crate::event::{Ending, Event, Outcome, Party, Problem};
use crate::ids::{Digest, ModelCallId};
use crate::record::model::{ModelRequest, ModelResponse, ToolResult};
use crate::tokens::Tokens;

/// How long a run waits for a tool's result. A person may be deciding whether to allow the tool.
const RESULT_WAIT: SignedDuration = SignedDuration::from_hours(1);
/// How long a run waits for a failed call to be repeated.
const RETRY_WAIT: SignedDuration = SignedDuration::from_secs(60);
/// How long a run waits after a final answer, if its host is one that may still go on.
const CONTINUATION_WAIT: SignedDuration = SignedDuration::from_secs(5);

pub struct OpenRun {
    pub start: RunStart,
    pub prompt_id: Option<String>,
    pub totals: Totals,
    pub calls: BTreeMap<ModelCallId, OpenCall>,
    /// The tools that the run waits for, in the order in which the model asked for them.
    pub tools: Vec<OpenTool>,
    /// The hosted tools whose results the provider has put off until a later reply.
    pub hosted: Vec<ToolOpening>,
    /// The last call, if it failed and may be repeated.
    pub failed: Option<FailedCall>,
    /// Whether the host may send another request after what looks like a final answer.
    pub may_go_on: bool,
    /// How the run ends if nothing more happens.
    pub latest: Ending,
}

pub struct OpenCall {
    pub opening: ModelOpening,
    /// The call that this one continues.
    pub base: Option<FinishedCall>,
    /// The tools whose results the request brought, each with the index of its result. Their spans end
    /// with this call, because its usage tells how large the results were.
    pub returned: Vec<(usize, OpenTool)>,
}

#[derive(Clone)]
pub struct OpenTool {
    pub opening: ToolOpening,
    /// Set when the result is first sent to the model.
    pub result: Option<(Ending, Tokens)>,
}

#[derive(Clone, Copy)]
pub struct FailedCall {
    pub call: ModelCallId,
    pub turn: u64,
    /// A hash of the request's messages, by which a repeat is recognised. If it is absent, the
    /// conversation's next call is the repeat.
    pub messages: Option<Digest>,
}

mirrored!(struct OpenRun { start, prompt_id, totals, calls, tools, hosted, failed, may_go_on, latest });
mirrored!(struct OpenCall { opening, base, returned });
mirrored!(struct OpenTool { opening, result });
mirrored!(struct FailedCall { call, turn, messages });

impl OpenRun {
    pub fn new(start: RunStart, prompt_id: Option<String>) -> Self {
        Self {
            latest: Ending::new(start.time, Outcome::Ok),
            may_go_on: prompt_id.is_some(),
            start,
            prompt_id,
            totals: Totals::default(),
            calls: BTreeMap::new(),
            tools: Vec::new(),
            hosted: Vec::new(),
            failed: None,
        }
    }

    /// How long the run waits for its next request. There is no limit while a call is in flight.
    pub fn wait_limit(&self) -> Option<SignedDuration> {
        self.calls.is_empty().then_some(match self.failed {
            Some(_) => RETRY_WAIT,
            None if !self.tools.is_empty() => RESULT_WAIT,
            None if self.may_go_on => CONTINUATION_WAIT,
            None => SignedDuration::ZERO,
        })
    }

    /// The position for the step that the current record opens.
    pub fn position_of_step(&self, cx: &Context) -> SpanPosition {
        SpanPosition::under(&self.start.position.own, &cx.header, cx.span_key(SpanKey::MESSAGE))
    }

    /// Whether this request's outcome becomes the run's outcome. A side call sets the run's
    /// outcome only if the run has no turns.
    pub fn takes_outcome_from(&self, request: &ModelRequest) -> bool {
        !request.is_side_call() || self.totals.turns == 0
    }

    /// Updates how the run would end, now that `call` has finished.
    pub fn follow(&mut self, call: &ModelOpening, response: &ModelResponse, ending: &Ending) {
        let ModelOpening { request, turn, .. } = call;
        if !self.takes_outcome_from(request) {
            self.latest.time = ending.time;
            return;
        }
        if ending.outcome.is_failure() {
            // After a failure, Codex sends its whole history in place of a previous response's id.
            let will_differ = request.previous_response.is_some() && request.conversation.is_some();
            let history = if will_differ { None } else { request.history.as_ref() };
            let messages = history.map(|history| history.whole);
            self.failed = Some(FailedCall { call: request.call_id(), turn: *turn, messages });
        }
        self.may_go_on = self.prompt_id.is_some()
            || request.is_probe()
            || response
                .finish_reasons
                .iter()
                .any(|reason| reason == "pause_turn" || reason == "steered");
        self.latest = Ending { content: None, ..ending.clone() };
    }

    /// The failed call that `request` repeats.
    pub fn repeated_by(&self, request: &ModelRequest) -> Option<FailedCall> {
        self.failed.filter(|failed| match (failed.messages, &request.history) {
            (Some(messages), Some(history)) => messages == history.whole,
            // A refused WebSocket has no messages, whether it is the failure or the repeat.
            _ => {
                request.conversation.is_some()
                    && request.conversation == self.start.conversation
                    && !request.is_side_call()
            }
        })
    }

    /// The index in `tools` of the first tool that `result` can be from.
    pub fn tool_that_gave(&self, result: &ToolResult) -> Option<usize> {
        self.tools.iter().position(|open| match &open.opening.tool.id {
            Some(id) => result.id.as_ref() == Some(id),
            // Gemini gives a call no id, though a host may make one up for the result.
            None => result.name.as_ref() == Some(&open.opening.tool.name),
        })
    }

    pub fn end_call(&mut self, cx: &mut Context, mut call: ModelCall) {
        let position = &call.opening.position;
        if let Some(status @ (401 | 403)) = call.response.status {
            let evidence =
                format!("{} answered a model call with HTTP {status}", call.request().host);
            call.findings.push(cx.report_on_span(position, None, Problem::Refused, evidence));
        }
        call.findings.extend(cx.take_unattached(position));
        self.totals.add(&call);
        cx.emit(Event::Model(Box::new(call)));
    }

    /// `interruption` is the ending of every open step, if something cut the run short.
    pub fn end(mut self, cx: &mut Context, interruption: Option<&Ending>) {
        let is_unfinished =
            !self.calls.is_empty() || self.tools.iter().any(|open| open.result.is_none());
        let without_result =
            interruption.cloned().unwrap_or_else(|| never_returned(self.latest.time));
        while let Some((_, OpenCall { opening, returned, .. })) = self.calls.pop_first() {
            self.tools.extend(returned.into_iter().map(|(_, open)| open));
            self.latest = interruption.cloned().unwrap_or_else(|| cx.ending_at_limit());
            self.end_call(cx, ModelCall::without_response(opening, self.latest.clone()));
        }
        for open in self.tools {
            open.end(cx, &without_result);
        }
        for opening in self.hosted {
            cx.emit(hosted_event(opening, never_reported(self.latest.time)));
        }
        let ending = match interruption {
            Some(interruption) if is_unfinished => interruption.clone(),
            _ => self.latest,
        };
        cx.emit(Event::Agent(Box::new(AgentRun {
            start: self.start,
            totals: self.totals,
            ending,
        })));
    }

    /// The run and its open steps, each as if it had ended with `ending`.
    pub fn pending(&self, ending: &Ending) -> Vec<Event> {
        let (start, totals) = (self.start.clone(), self.totals.clone());
        let mut events =
            vec![Event::Agent(Box::new(AgentRun { start, totals, ending: ending.clone() }))];
        for call in self.calls.values() {
            let call = ModelCall::without_response(call.opening.clone(), ending.clone());
            events.push(Event::Model(Box::new(call)));
        }
        let returned = self.calls.values().flat_map(|call| &call.returned).map(|(_, tool)| tool);
        for tool in self.tools.iter().chain(returned) {
            events.push(Event::Tool(Box::new(tool.clone().into_call(ending))));
        }
        events.extend(self.hosted.iter().map(|open| hosted_event(open.clone(), ending.clone())));
        events
    }
}

impl OpenTool {
    /// The model call that asked for this tool.
    pub fn asked_in(&self) -> ModelCallId {
        self.opening.tool.call_id()
    }

    /// `without_result` is the tool's ending if its result never went to the model.
    pub fn end(self, cx: &mut Context, without_result: &Ending) {
        if self.result.is_none() {
            cx.emit(Event::PendingToolCall(Box::new(self.opening.to_pending(Some(cx.now)))));
        }
        cx.emit(Event::Tool(Box::new(self.into_call(without_result))));
    }

    pub fn into_call(self, without_result: &Ending) -> ToolCall {
        let (ending, result) = self.result.unzip();
        let ending = ending.unwrap_or_else(|| without_result.clone());
        ToolCall { result, ..ToolCall::new(self.opening, ending) }
    }
}

/// The ending of a tool call whose result was never sent to the model. It is not a failure, because
/// a framework may use a tool call as the agent's structured answer.
pub fn never_returned(time: Timestamp) -> Ending {
    Ending::unobserved(time, "its result was not sent to the model")
}

pub fn hosted_event(opening: ToolOpening, ending: Ending) -> Event {
    Event::Tool(Box::new(ToolCall::new(opening, ending)))
}

/// The ending of a hosted tool whose result was in no reply.
pub fn never_reported(time: Timestamp) -> Ending {
    Ending::unobserved(time, "the provider did not report its result")
}

pub fn host_went_on(time: Timestamp) -> Ending {
    Ending::unanswered(time, "the host went on without it", Party::Client)
}
