//! One task: its inputs, and which message decides how it ended.

use jiff::SignedDuration;

use crate::analysis::captured;
use crate::analysis::context::Context;
use crate::analysis::mcp::inputs::Inputs;
use crate::analysis::mcp::operations::Operations;
use crate::analysis::mcp::progress;
use crate::analysis::storable::mirrored;
use crate::event::{Ending, Opening, OperationKind, Outcome, Party};
use crate::ids::Digest;
use crate::record::Body;
use crate::record::message::{Message, Progress, TaskStatus};
use crate::wire::jsonrpc::MessageKind;

/// How long an unfinished task is remembered after the last message about it.
const SILENCE_LIMIT: SignedDuration = SignedDuration::from_hours(24);
/// How long a finished task is remembered, since it may be polled again.
const FINISHED_LIMIT: SignedDuration = SignedDuration::from_mins(10);
/// How long a task waits for its result, after a final status that holds none or after its cancellation
/// was acknowledged. A client may poll only now and then, and cancelled work may still finish.
const RESULT_WAIT: SignedDuration = SignedDuration::from_mins(1);
/// The most keys of answered inputs that a task remembers. Beyond it, the oldest is forgotten.
const MAX_ANSWERED: usize = 256;
/// The error of a poll for a task that the server does not know, or has let expire.
const UNKNOWN_TASK: i64 = -32602;

pub struct Task {
    pub opening: Opening,
    pub inputs: Inputs,
    pub finished: bool,
    /// The keys of the inputs that the client has answered. A poll may still repeat them.
    answered: Vec<Digest>,
    /// How the task ends, unless a later message tells more.
    fallback: Option<Box<Ending>>,
}

mirrored!(struct Task { opening, inputs, finished, answered, fallback });

impl Task {
    pub fn new(opening: Opening) -> Self {
        let inputs = Inputs::default();
        Self { opening, inputs, finished: false, answered: Vec::new(), fallback: None }
    }

    pub fn is_working(&self) -> bool {
        !self.finished && self.fallback.is_none()
    }

    /// How long the task is kept if no further message is about it.
    pub fn wait_limit(&self) -> SignedDuration {
        match &self.fallback {
            _ if self.finished => FINISHED_LIMIT,
            Some(_) => RESULT_WAIT,
            None => SILENCE_LIMIT,
        }
    }

    /// Ends the inputs that `request` answers.
    pub fn answer(&mut self, cx: &mut Context, operations: &mut Operations, request: &mut Message) {
        let keys = request.round.iter().flat_map(|round| &round.inputs).map(|input| input.key);
        self.answered.extend(keys.filter(|key| self.inputs.is_open(*key)));
        self.answered.drain(..self.answered.len().saturating_sub(MAX_ANSWERED));
        self.inputs.answer(cx, operations, request);
    }

    /// Applies the inputs and the status that `message` holds.
    pub fn update(
        &mut self,
        cx: &mut Context,
        operations: &mut Operations,
        message: &mut Message,
        body: Option<&Body>,
    ) {
        if let Some(mut asked) = message.round.take()
            && !self.finished
        {
            asked.inputs.retain(|input| !self.answered.contains(&input.key));
            self.inputs.add(cx, asked.inputs, &self.opening);
        }
        let Some(task) = &mut message.task else { return };
        self.note_status_message(cx, body);
        match (task.status, task.response.take()) {
            (None | Some(TaskStatus::Working | TaskStatus::Unknown), _) => {}
            (_, Some(response)) => {
                let content = self.content(body, |body| captured::task_result(&cx.header, body));
                let ending = Ending { content, ..Ending::answered(cx.now, Box::new(response)) };
                self.finish(cx, operations, ending);
            }
            (Some(TaskStatus::Completed), None) => {
                self.await_result(Ending::new(cx.now, Outcome::Ok))
            }
            (Some(TaskStatus::Failed), None) => {
                self.await_result(Ending::because(cx.now, Outcome::Error, "the task failed", None));
            }
            (Some(TaskStatus::Cancelled), None) => {
                self.finish(cx, operations, Ending::new(cx.now, Outcome::Cancelled));
            }
        }
    }

    /// Applies what a response means, given the `tasks/` request that it answers.
    pub fn handle_response(
        &mut self,
        cx: &mut Context,
        operations: &mut Operations,
        request: &Message,
        response: &Message,
        body: Option<&Body>,
    ) {
        let code = response.failure.as_ref().and_then(|failure| failure.code);
        match request.method() {
            "tasks/result" => {
                let is_fetch = request.task.as_ref().is_some_and(|task| task.fetches_result);
                let body = if is_fetch { body } else { None };
                let content =
                    self.content(body, |body| captured::result(&cx.header, request, body));
                let outcome = Outcome::of(response);
                // The task ended with its status, but its result says best how it failed.
                let ending = match self.take_final_status() {
                    Some(status) if outcome == Outcome::Ok => status,
                    Some(status) => Ending { outcome, ..status },
                    None => Ending::new(cx.now, outcome),
                };
                self.finish(cx, operations, Ending { content, ..ending });
            }
            // The extension acknowledges a cancellation with an empty result, which promises nothing.
            "tasks/cancel" if response.kind == MessageKind::Result && self.is_working() => {
                self.fallback = Some(Box::new(Ending::new(cx.now, Outcome::Cancelled)));
            }
            "tasks/get" if code == Some(UNKNOWN_TASK) => {
                let text = "the server no longer knows the task";
                let ending = Ending::because(cx.now, Outcome::Error, text, Some(Party::Server));
                self.give_up(cx, operations, ending);
            }
            _ => {}
        }
    }

    /// Ends a task that no further message will explain. `ending` is used only if it has no fallback.
    pub fn give_up(&mut self, cx: &mut Context, operations: &mut Operations, ending: Ending) {
        let ending = self.fallback.take().map_or(ending, |fallback| *fallback);
        self.finish(cx, operations, ending);
    }

    /// Each poll repeats the message, so only a new one is kept.
    fn note_status_message(&mut self, cx: &Context, body: Option<&Body>) {
        let text = body.and_then(|body| captured::task_status_message(&cx.header, body));
        let last = self.opening.progress.last().and_then(|(_, step)| step.text.as_ref());
        if !self.finished && text.is_some() && text.as_ref() != last {
            progress::add(cx, &mut self.opening, Progress { text, ..Progress::default() }, true);
        }
    }

    fn await_result(&mut self, status: Ending) {
        if !self.finished {
            self.fallback = Some(Box::new(self.take_final_status().unwrap_or(status)));
        }
    }

    fn take_final_status(&mut self) -> Option<Ending> {
        self.fallback.take_if(|ending| ending.outcome != Outcome::Cancelled).map(|ending| *ending)
    }

    /// Only a tool's result is captured.
    fn content(
        &self,
        body: Option<&Body>,
        pick: impl FnOnce(&Body) -> Option<String>,
    ) -> Option<String> {
        if self.finished || self.opening.request.tool.is_none() { None } else { pick(body?) }
    }

    /// Ends the task's span. A task that has already finished is left as it is.
    fn finish(&mut self, cx: &mut Context, operations: &mut Operations, ending: Ending) {
        if !self.finished {
            self.finished = true;
            self.fallback = None;
            let unanswered = Ending::unanswered(ending.time, "the task ended first", Party::Client);
            self.inputs.end_all(cx, operations, &unanswered);
            operations.end(cx, OperationKind::Task, self.opening.clone(), ending);
            self.opening.progress = Vec::new();
            self.opening.content = None;
            self.answered = Vec::new();
        }
    }
}
