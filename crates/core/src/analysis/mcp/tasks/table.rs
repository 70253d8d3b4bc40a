//! The known tasks, and the ways to find the one that a message is about.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::task::Task;
use crate::analysis::captured;
use crate::analysis::context::Context;
use crate::analysis::expiring::{Expiring, MAX_ENTRIES};
use crate::analysis::mcp::operations::Operations;
use crate::analysis::mcp::progress;
use crate::analysis::mcp::sessions::SessionKey;
use crate::analysis::storable::Storable;
use crate::event::position::{SpanKey, SpanPosition};
use crate::event::{Ending, Opening};
use crate::ids::Digest;
use crate::record::Body;
use crate::record::carry::State;
use crate::record::message::{Message, Progress};
use crate::wire::jsonrpc::MessageKind;
use crate::wire::traceparent::TraceContext;

/// The most progress notifications that all tasks keep together. Further ones are only counted.
const MAX_HELD_PROGRESS: usize = 20_000;
/// The id that sorts after all others.
const LAST_ID: Digest = Digest([u8::MAX; 8]);

/// A task's session, and the hash of its id.
type TaskKey = (SessionKey, Digest);

pub struct Tasks {
    tasks: Expiring<TaskKey, Task>,
    /// The session, progress token and id of each unfinished task that has a token.
    /// A call's token stays valid for as long as its task runs.
    tokens: BTreeSet<(SessionKey, Digest, Digest)>,
    held_progress: usize,
}

impl Tasks {
    /// A task counts once against the table's limit, and once more for each open input.
    pub fn new() -> Self {
        let tasks = Expiring::weighed(MAX_ENTRIES, |task: &Task| 1 + task.inputs.count());
        Self { tasks, tokens: BTreeSet::new(), held_progress: 0 }
    }

    /// Begins a task if `response` holds one instead of a result, and says whether it does.
    pub fn start(
        &mut self,
        cx: &mut Context,
        operations: &mut Operations,
        call: &Opening,
        response: &mut Message,
        body: Option<&Body>,
    ) -> bool {
        let Some(created) = response.task.as_ref().filter(|task| task.status.is_some()) else {
            return false;
        };
        let key = (call.request.session.clone(), created.id);
        let position =
            SpanPosition::under(&call.position.own, &cx.header, cx.span_key(SpanKey::TASK));
        let request = request_for_task(&call.request);
        let content = captured::task_request(&cx.header, call);
        let mut task =
            Task::new(Opening { content, ..Opening::new(cx.now, position, Box::new(request)) });
        if let Some(mut earlier) = self.take(&key) {
            task.opening.ambiguous = earlier.is_working();
            earlier.opening.ambiguous |= earlier.is_working();
            earlier.give_up(cx, operations, Ending::unobserved(cx.now, "another task took its id"));
        }
        task.update(cx, operations, response, body);
        self.keep(cx, key, task);
        true
    }

    /// If a request or notification is about a known task, updates the task and gives its span.
    pub fn handle_message(
        &mut self,
        cx: &mut Context,
        operations: &mut Operations,
        message: &mut Message,
        body: Option<&Body>,
    ) -> Option<TraceContext> {
        let key = key_in(message)?;
        let mut task = self.take(&key)?;
        let span = task.opening.position.own.clone();
        if message.kind == MessageKind::Request {
            task.answer(cx, operations, message);
        }
        // This request fetches the tool's result, so its tokens count as the tool's.
        if message.method() == "tasks/result" {
            message.tool.clone_from(&task.opening.request.tool);
        }
        task.update(cx, operations, message, body);
        self.keep(cx, key, task);
        Some(span)
    }

    /// Handles the response to one of the `tasks/` requests.
    pub fn handle_response(
        &mut self,
        cx: &mut Context,
        operations: &mut Operations,
        request: &Message,
        response: &mut Message,
        body: Option<&Body>,
    ) {
        let Some(key) = key_in(request) else { return };
        let Some(mut task) = self.take(&key) else { return };
        task.handle_response(cx, operations, request, response, body);
        task.update(cx, operations, response, body);
        self.keep(cx, key, task);
    }

    /// Adds progress to the task that `notification` names, or else to the only one with its token.
    pub fn add_progress(&mut self, cx: &Context, notification: &Message, step: Progress) {
        let Some(key) = key_in(notification).or_else(|| self.key_by_token(notification)) else {
            return;
        };
        let Some(mut task) = self.take(&key) else { return };
        let opening = &mut task.opening;
        if !task.finished && opening.request.from != notification.from {
            let held = opening.progress.len();
            let has_room = self.held_progress + held < MAX_HELD_PROGRESS;
            progress::add(cx, opening, step, has_room);
        }
        self.keep(cx, key, task);
    }

    pub fn working(&self) -> impl Iterator<Item = &Opening> {
        self.tasks.values().filter(|task| task.is_working()).map(|task| &task.opening)
    }

    pub fn expire(&mut self, cx: &mut Context, operations: &mut Operations) {
        while let Some((key, mut task)) = self.tasks.pop_due(cx.now) {
            self.unindex(&key, &task);
            let has_only_waited = !task.finished && !task.is_working();
            task.give_up(cx, operations, cx.ending_at_limit());
            // Its result may still be fetched, and that request should find its tool.
            if has_only_waited && !self.tasks.is_full() {
                self.keep(cx, key, task);
            }
        }
    }

    pub fn end_session(
        &mut self,
        cx: &mut Context,
        operations: &mut Operations,
        session: &Arc<str>,
        ending: &Ending,
    ) {
        let keys = (Some(session.clone()), Digest::ZERO)..=(Some(session.clone()), LAST_ID);
        while let Some(key) = self.tasks.first_key_in(keys.clone())
            && let Some(mut task) = self.take(&key)
        {
            task.give_up(cx, operations, ending.clone());
        }
    }

    pub fn end_all(&mut self, cx: &mut Context, operations: &mut Operations, ending: &Ending) {
        while let Some((key, mut task)) = self.tasks.pop_next() {
            self.unindex(&key, &task);
            task.give_up(cx, operations, ending.clone());
        }
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.tasks.next_deadline()
    }

    pub fn store(&self) -> impl Iterator<Item = State> {
        let entries = self.tasks.iter();
        entries.map(|(key, deadline, task)| State::Task(key.clone(), deadline, task.store().into()))
    }

    pub fn restore(&mut self, state: &State) {
        if let State::Task(key, deadline, stored) = state {
            self.take(key);
            self.insert(key.clone(), Task::restore(stored), *deadline);
        }
    }

    fn key_by_token(&self, notification: &Message) -> Option<TaskKey> {
        let (session, token) = (&notification.session, notification.progress_token?);
        let with_token = (session.clone(), token, Digest::ZERO)..=(session.clone(), token, LAST_ID);
        let mut candidates = self.tokens.range(with_token);
        let (.., id) = candidates.next()?;
        candidates.next().is_none().then(|| (session.clone(), *id))
    }

    fn keep(&mut self, cx: &Context, key: TaskKey, task: Task) {
        let deadline = cx.after(task.wait_limit());
        self.insert(key, task, deadline);
    }

    fn insert(&mut self, key: TaskKey, task: Task, deadline: Timestamp) {
        self.held_progress += task.opening.progress.len();
        self.tokens.extend(token_entry(&key, &task));
        self.tasks.insert(key, task, deadline);
    }

    fn take(&mut self, key: &TaskKey) -> Option<Task> {
        let task = self.tasks.remove(key)?;
        self.unindex(key, &task);
        Some(task)
    }

    fn unindex(&mut self, key: &TaskKey, task: &Task) {
        self.held_progress -= task.opening.progress.len();
        if let Some(entry) = token_entry(key, task) {
            self.tokens.remove(&entry);
        }
    }
}

fn key_in(message: &Message) -> Option<TaskKey> {
    let id = message.task.as_ref()?.id;
    Some((message.session.clone(), id))
}

fn token_entry((session, id): &TaskKey, task: &Task) -> Option<(SessionKey, Digest, Digest)> {
    let token = task.opening.request.progress_token?;
    (!task.finished).then(|| (session.clone(), token, *id))
}

/// The parts of a call's request that also describe the task that it created.
fn request_for_task(call: &Message) -> Message {
    Message {
        from: call.from,
        method: call.method.clone(),
        tool: call.tool.clone(),
        prompt: call.prompt.clone(),
        session: call.session.clone(),
        protocol: call.protocol.clone(),
        progress_token: call.progress_token,
        user: call.user.clone(),
        peer: call.peer.clone(),
        ..Message::default()
    }
}
