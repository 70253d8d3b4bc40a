//! Hands each record to the part of the analysis that it concerns.

use std::sync::Arc;

use jiff::Timestamp;

use super::agents::Agents;
use super::context::Context;
use super::mcp::Mcp;
use super::server::ServerProcess;
use super::storable::Storable;
use super::{oauth, refusal};
use crate::event::{Ending, Event, Outcome, Party, Problem};
use crate::record::carry::{Carry, ProcessState, State};
use crate::record::header::{Header, Target};
use crate::record::{Body, Entry, Exit, Record, ResourceMismatch};

pub struct Dispatcher {
    pub context: Context,
    pub mcp: Mcp,
    pub agents: Agents,
    server: ServerProcess,
}

impl Dispatcher {
    pub fn new(header: Arc<Header>) -> Self {
        Self {
            context: Context::new(header),
            mcp: Mcp::new(),
            agents: Agents::new(),
            server: ServerProcess::default(),
        }
    }

    pub fn handle(&mut self, Record { time, seq, entry, body, .. }: Record) {
        let Self { context: cx, mcp, agents, server } = self;
        let body = if cx.header.spans.capture_content { body.as_ref() } else { None };
        // A tee log has stderr records that the recording lacks, so they must not move the clock.
        if let Entry::Stderr = entry {
            if let Some(Body::Text(line)) = body {
                server.handle_stderr(line);
                mcp.handle_stderr(cx, time, line);
            }
            return;
        }
        cx.seq = seq;
        cx.now = time;
        if let Entry::Carry(carry) = entry {
            return self.restore(&carry);
        }
        mcp.expire(cx);
        agents.expire(cx);
        match entry {
            Entry::Message(message) => {
                server.handle_message(&message);
                mcp.handle_message(cx, message, body);
            }
            Entry::Gap(gap) => mcp.handle_gap(cx, &gap),
            Entry::ExchangeEnd(end) => mcp.handle_exchange_end(cx, &end),
            Entry::Challenge(challenge) => mcp.handle_challenge(challenge),
            Entry::Refusal(refused) => refusal::handle(cx, refused),
            Entry::Resume(resume) => mcp.handle_resume(&resume),
            Entry::SessionEnd(end) => mcp.handle_session_end(cx, end),
            Entry::PreviousState(previous) => mcp.handle_previous_state(previous),
            Entry::ApiStart(_) | Entry::ApiProgress(_) => mcp.handle_api_record(cx, entry, body),
            Entry::ModelRequest(_) | Entry::ModelResponse(_) if cx.header.spans.api_calls => {
                mcp.handle_api_record(cx, entry, body);
            }
            Entry::ModelRequest(request) => agents.handle_request(cx, request, body),
            Entry::Resumed(call) => {
                if let Some(state) = call.state() {
                    agents.handle_resumed(cx, &state);
                }
            }
            Entry::ToolUse(tool) => agents.handle_tool_use(cx, tool, body),
            Entry::ModelResponse(response) => agents.handle_response(cx, *response, body),
            Entry::ResourceMismatch(ResourceMismatch { resource, dialled }) => cx.report(
                Problem::ResourceMismatch,
                format!("OAuth's resource is at {resource}, but the client dialled {dialled}"),
            ),
            Entry::OAuth(exchange) => oauth::handle_step(cx, *exchange, mcp),
            Entry::Span(span) => cx.emit(Event::Own(Box::new(span))),
            Entry::Exit(exit) => self.handle_exit(exit),
            Entry::Start(_)
            | Entry::Carry(_)
            | Entry::Recount(_)
            | Entry::Join(_)
            | Entry::Stderr
            | Entry::Tick => {}
        }
    }

    /// Ends all that is open, in a recording that stops without an `exit` record.
    pub fn end_without_exit(&mut self, outcome: Outcome) {
        let cx = &mut self.context;
        cx.seq += 1;
        let ending = Ending::because(cx.now, outcome, "the recording ended", None);
        self.mcp.end_calls(cx, &ending);
        self.agents.end_runs(cx, Some(&ending));
        self.mcp.end_sessions(cx, false);
        cx.emit_unattached();
    }

    /// The earliest time at which a timer would produce an event, or a heartbeat is due.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        let heartbeat = self.mcp.next_heartbeat(self.context.now);
        let deadlines =
            [heartbeat, self.mcp.next_deadline(&self.context), self.agents.next_deadline()];
        deadlines.into_iter().flatten().min().filter(|deadline| *deadline < Timestamp::MAX)
    }

    pub fn calls_in_flight(&self) -> usize {
        self.mcp.calls_in_flight() + self.agents.calls_in_flight()
    }

    /// The events that the open calls would give if the recording stopped now.
    pub fn pending(&self) -> impl Iterator<Item = Event> {
        let ending = Ending::new(self.context.now, Outcome::Unobserved);
        self.mcp.pending(ending.clone()).chain(self.agents.pending(ending))
    }

    /// The whole state, as the records that open a new segment.
    pub fn carry(&self) -> impl Iterator<Item = Carry> {
        let history = State::History(ProcessState {
            answered: self.server.has_answered,
            had_gap: self.mcp.had_gap,
            start_up_began: self.mcp.start_up_began(),
            stderr: self.server.stderr.clone(),
            findings: self.context.unattached.store(),
        });
        let states = [history].into_iter().chain(self.mcp.store()).chain(self.agents.store());
        states.map(|state| Carry::new(&state))
    }

    fn restore(&mut self, carry: &Carry) {
        match carry.state() {
            Some(State::History(ProcessState {
                answered,
                had_gap,
                start_up_began,
                stderr,
                findings,
            })) => {
                self.mcp.restore_start_up(answered, start_up_began);
                let is_captured = self.context.header.spans.capture_content;
                let stderr = if is_captured { stderr } else { String::new() };
                self.server = ServerProcess { has_answered: answered, stderr };
                self.mcp.had_gap = had_gap;
                self.context.unattached = Storable::restore(&findings);
            }
            Some(state) => {
                self.mcp.restore(&mut self.context, &state);
                self.agents.restore(&state);
            }
            None => {}
        }
    }

    /// The exit is that of toolspan's child, if it has one. A wrapper's child is the server, and any
    /// other child is the host.
    fn handle_exit(&mut self, exit: Exit) {
        let Self { context: cx, mcp, agents, server } = self;
        let is_wrapper = matches!(cx.header.target, Target::Command(_));
        let server_failed = is_wrapper && server.has_failed(&exit);
        let ended_well = if is_wrapper {
            !server_failed && (exit.requested || exit.input_ended)
        } else {
            exit.code == Some(0)
        };
        let (text, by) = match (ended_well, is_wrapper) {
            _ if !exit.is_of_child() => ("toolspan was stopped".into(), Party::Proxy),
            (true, _) => ("the host ended the session".into(), Party::Client),
            (false, true) => (format!("the server {}", exit.describe()), Party::Server),
            (false, false) => (format!("the host {}", exit.describe()), Party::Client),
        };
        let ending = Ending::unanswered(cx.now, text, by);
        mcp.end_calls(cx, &ending);
        agents.end_runs(cx, (!ended_well).then_some(&ending));
        if server_failed {
            server.report_failure(cx, exit, mcp.stdio_session_span());
        }
        mcp.end_sessions(cx, server_failed);
        cx.emit_unattached();
    }
}
