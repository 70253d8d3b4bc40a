//! Follows a task from its creation to its final status, in the 2025-11-25 form and the later
//! extension's.

use std::mem::take;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::event::{Ending, Opening, Outcome, Party, Shape};
use super::place::{Origin, Place};
use super::rounds::Inputs;
use super::{Analysis, sessions};
use crate::digest::Digest;
use crate::recording::message::{Message, TaskStatus};
use crate::wire::jsonrpc::Kind;
use crate::wire::traceparent::TraceContext;

/// How long a task is remembered after the last word of it.
const SILENCE_LIMIT: SignedDuration = SignedDuration::from_hours(24);
/// A finished task's result is fetched afterwards.
const FINISHED_LIMIT: SignedDuration = SignedDuration::from_mins(10);

pub type Key = (sessions::Name, Digest);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    opening: Opening,
    inputs: Inputs,
    finished: bool,
}

impl Task {
    pub fn working(&self) -> Option<&Opening> {
        (!self.finished).then_some(&self.opening)
    }

    pub fn weight(&self) -> usize {
        1 + self.inputs.count()
    }
}

impl Analysis {
    /// Whether `response` hands back a task in place of a result.
    pub(super) fn start_task(&mut self, call: &Opening, response: &mut Message) -> bool {
        let Some(created) = response.task.as_ref().filter(|task| task.status.is_some()) else {
            return false;
        };
        let key = (call.request.session.clone(), created.id);
        let place = Place::under(
            &call.place.own,
            &self.header,
            Origin { seq: self.seq, index: Origin::TASK },
        );
        let Message { from, method, tool, prompt, session, protocol, .. } = *call.request.clone();
        let request =
            Message { from, method, tool, prompt, session, protocol, ..Message::default() };
        let opening = Opening::new(self.now, place, Box::new(request));
        self.update_task(
            key,
            Task { opening, inputs: Inputs::default(), finished: false },
            response,
        );
        true
    }

    /// The task that a request or notification belongs to, brought up to date by it.
    pub(super) fn join_task(&mut self, message: &mut Message) -> Option<TraceContext> {
        let (key, mut task) = self.take_task(message)?;
        let context = task.opening.place.own.clone();
        if message.kind == Kind::Request {
            self.answer_inputs(&mut task.inputs, message);
        }
        // This request carries the tool's result, so its tokens are the tool's.
        if message.method() == "tasks/result" {
            message.tool.clone_from(&task.opening.request.tool);
        }
        self.update_task(key, task, message);
        Some(context)
    }

    /// Takes in the response to one of the `tasks/` requests.
    pub(super) fn poll_task(&mut self, request: &Message, response: &mut Message) {
        let Some((key, mut task)) = self.take_task(request) else { return };
        let outcome = match request.method() {
            "tasks/result" => Some(Outcome::of(response)),
            // The extension acknowledges a cancellation with an empty result.
            "tasks/cancel" if response.kind == Kind::Result && response.task.is_none() => {
                Some(Outcome::Cancelled)
            }
            _ => None,
        };
        if let Some(outcome) = outcome {
            self.finish_task(&mut task, Ending::new(self.now, outcome));
        }
        self.update_task(key, task, response);
    }

    pub(super) fn forget_task(&mut self, mut task: Task, ending: &Ending) {
        self.finish_task(&mut task, ending.clone());
    }

    fn take_task(&mut self, message: &Message) -> Option<(Key, Task)> {
        let key = (message.session.clone(), message.task.as_ref()?.id);
        self.tasks.remove(&key).map(|task| (key, task))
    }

    fn update_task(&mut self, key: Key, mut task: Task, news: &mut Message) {
        if let Some(demand) = news.round.take().filter(|_| !task.finished) {
            self.open_inputs(&mut task.inputs, demand.inputs, &task.opening);
        }
        let ending =
            news.task.as_mut().and_then(|news| match (news.status?, news.response.take()) {
                (TaskStatus::Working, _) => None,
                (_, Some(response)) => Some(Ending::answered(self.now, Box::new(response))),
                (TaskStatus::Completed, None) => Some(Ending::new(self.now, Outcome::Ok)),
                (TaskStatus::Failed, None) => {
                    Some(Ending::because(self.now, Outcome::Error, "the task failed", None))
                }
                (TaskStatus::Cancelled, None) => Some(Ending::new(self.now, Outcome::Cancelled)),
            });
        if let Some(ending) = ending {
            self.finish_task(&mut task, ending);
        }
        let limit = if task.finished { FINISHED_LIMIT } else { SILENCE_LIMIT };
        self.tasks.insert(key, task, self.after(limit));
    }

    fn finish_task(&mut self, task: &mut Task, ending: Ending) {
        if !std::mem::replace(&mut task.finished, true) {
            let unanswered = Ending::because(
                self.now,
                Outcome::Unanswered,
                "the task ended first",
                Some(Party::Client),
            );
            self.abandon_inputs(take(&mut task.inputs), &unanswered);
            self.emit(Shape::Task, task.opening.clone(), ending);
        }
    }
}
