//! Holds the tables of MCP traffic. It expires their entries, ends them, and stores them for a new
//! segment.

use jiff::{SignedDuration, Timestamp};

use super::abandoned::AbandonedIds;
use super::operations::Operations;
use super::requests::{LISTEN, OpenRequest, Requests};
use super::rounds::Rounds;
use super::start_up::StartUp;
use super::tasks::Tasks;
use crate::analysis::context::Context;
use crate::analysis::storable::Storable;
use crate::event::{Ending, Event, Operation, OperationKind, Outcome};
use crate::record::carry::State;
use crate::record::{Challenge, PreviousState};
use crate::wire::traceparent::TraceContext;

/// The shortest and the longest time between two heartbeats.
const MIN_HEARTBEAT: SignedDuration = SignedDuration::from_secs(1);
const MAX_HEARTBEAT: SignedDuration = SignedDuration::from_mins(1);
/// Between those, the time to the next heartbeat is the newest request's age divided by this.
const HEARTBEATS_PER_AGE: i32 = 10;

pub struct Mcp {
    pub(super) requests: Requests,
    pub(super) abandoned: AbandonedIds,
    pub(super) tasks: Tasks,
    pub(super) rounds: Rounds,
    pub(super) operations: Operations,
    /// Whether there has been a gap. After one, toolspan may have missed a request, so a response
    /// that matches no request is not a finding.
    pub had_gap: bool,
}

impl Mcp {
    pub fn new() -> Self {
        Self {
            requests: Requests::default(),
            abandoned: AbandonedIds::new(),
            tasks: Tasks::new(),
            rounds: Rounds::new(),
            operations: Operations::new(),
            had_gap: false,
        }
    }

    /// Ends whatever has passed its deadline, or is over a table's limit.
    pub fn expire(&mut self, cx: &mut Context) {
        while let Some(seq) = self.requests.next_due(cx) {
            self.abandon(cx, seq, cx.ending_at_limit());
        }
        self.tasks.expire(cx, &mut self.operations);
        self.rounds.expire(cx, &mut self.operations);
        self.operations.sessions.expire(cx);
        self.operations.checks.expire(cx);
        self.abandoned.expire(cx.now);
        self.operations.stop_awaiting_logs(cx, cx.now);
        self.operations.logs.expire(cx);
    }

    pub fn next_deadline(&self, cx: &Context) -> Option<Timestamp> {
        let deadlines = [
            self.requests.next_deadline(),
            self.tasks.next_deadline(),
            self.rounds.next_deadline(),
            self.operations.sessions.next_deadline(),
            self.operations.checks.challenges.next_deadline(),
            self.operations.awaiting_logs.next_deadline(),
            if cx.header.spans.exports_logs { self.operations.logs.next_deadline() } else { None },
        ];
        deadlines.into_iter().flatten().min()
    }

    /// When a record should be written, if none has been since `last_record`. If toolspan is killed,
    /// its last record is all that shows how long a call had been waiting.
    pub fn next_heartbeat(&self, last_record: Timestamp) -> Option<Timestamp> {
        if self.requests.awaited() == 0 {
            return None;
        }
        let age = last_record.duration_since(self.requests.iter().next_back()?.opening.time);
        last_record.checked_add((age / HEARTBEATS_PER_AGE).clamp(MIN_HEARTBEAT, MAX_HEARTBEAT)).ok()
    }

    /// Ends every open request, task and input with `ending`.
    pub fn end_calls(&mut self, cx: &mut Context, ending: &Ending) {
        while let Some(seq) = self.requests.oldest() {
            self.abandon(cx, seq, ending.clone());
        }
        self.tasks.end_all(cx, &mut self.operations, ending);
        self.rounds.end_all(cx, &mut self.operations, ending);
        self.operations.stop_awaiting_logs(cx, Timestamp::MAX);
        self.operations.api_calls.end_all(cx, ending);
        self.operations.logs.finish_entry(cx);
        self.operations.checks.challenges.report_if_due(cx, Timestamp::MAX);
    }

    pub fn handle_challenge(&mut self, Challenge { exchange }: Challenge) {
        self.operations.checks.challenges.add(exchange);
    }

    /// A sign-in has got its token, or has failed with a finding of its own.
    pub fn handle_end_of_sign_in(&mut self) {
        self.operations.checks.challenges.settle();
    }

    pub fn end_sessions(&mut self, cx: &mut Context, failed: bool) {
        self.operations.sessions.end_all(cx, failed);
    }

    /// Ends a request that has no response. If an ending is already scheduled as its `fallback`, that
    /// is used instead of `ending`.
    pub(super) fn abandon(&mut self, cx: &mut Context, seq: u64, ending: Ending) {
        let Some(open) = self.requests.remove(seq) else { return };
        let is_notification = open.is_notification();
        let OpenRequest { opening, fallback, cancellation, .. } = open;
        let ending = match (fallback.map_or(ending, |(_, fallback)| *fallback), cancellation) {
            (ending, Some(cancelled)) if ending.outcome == Outcome::Unanswered => *cancelled,
            (ending, _) => ending,
        };
        if is_notification {
            return self.operations.end(cx, OperationKind::Notification, opening, ending);
        }
        if !self.had_gap {
            self.abandoned.remember(cx, &opening.request);
        }
        self.operations.end_request(cx, opening, ending);
    }

    pub fn calls_in_flight(&self) -> usize {
        self.requests.awaited()
    }

    /// The open requests and tasks, each as if it had ended with `ending`.
    pub fn pending(&self, ending: Ending) -> impl Iterator<Item = Event> {
        // A subscription stays open for as long as its client wants, so nobody is waiting for it.
        let requests =
            self.requests.iter().filter(|open| open.method() != LISTEN && !open.is_notification());
        let requests = requests.map(|open| (OperationKind::Request, &open.opening));
        let tasks = self.tasks.working().map(|opening| (OperationKind::Task, opening));
        let api_calls = self.operations.api_calls.pending(ending.clone());
        let open = (requests.chain(tasks)).map(move |(kind, opening)| {
            self.operations.assemble(kind, opening.clone(), ending.clone())
        });
        let ended = self.operations.awaiting_logs.at(Timestamp::MIN).cloned().map(Box::new);
        let with_logs = |mut call: Box<Operation>| {
            call.inside.logs = self.operations.logs.of(call.opening.position.own.span);
            Event::Operation(call)
        };
        open.chain(ended).map(with_logs).chain(api_calls)
    }

    /// The span of a wrapper's one session, under `--trace-per session`.
    pub fn stdio_session_span(&self) -> Option<&TraceContext> {
        self.operations.sessions.span_of(&None)
    }

    pub fn start_up_began(&self) -> Option<Timestamp> {
        self.operations.start_up.began()
    }

    pub fn restore_start_up(&mut self, has_answered: bool, began: Option<Timestamp>) {
        let otherwise = if has_answered { StartUp::Over } else { StartUp::NotAsked };
        self.operations.start_up = began.map_or(otherwise, StartUp::AskedAt);
    }

    pub fn handle_previous_state(&mut self, previous: PreviousState) {
        self.operations.checks.handle_previous_state(previous);
    }

    pub fn state_to_remember(&self) -> PreviousState {
        self.operations.checks.state_to_remember()
    }

    pub fn store(&self) -> impl Iterator<Item = State> {
        let requests = self.requests.iter().map(|open| State::Call(Box::new(open.store())));
        (self.operations.checks.store())
            .chain(requests)
            .chain(self.operations.sessions.store())
            .chain(self.tasks.store())
            .chain(self.rounds.store())
            .chain(self.abandoned.store())
            .chain(self.operations.api_calls.store())
            .chain(self.operations.logs.store())
            .chain(self.operations.awaiting_logs.store())
    }

    /// Each table takes the state if it is of that table's kind.
    pub fn restore(&mut self, cx: &mut Context, state: &State) {
        self.requests.restore(state);
        self.abandoned.restore(state);
        self.tasks.restore(state);
        self.rounds.restore(state);
        self.operations.sessions.restore(state);
        self.operations.checks.restore(cx, state);
        self.operations.api_calls.restore(state);
        self.operations.logs.restore(state);
        self.operations.awaiting_logs.restore(state);
    }
}
