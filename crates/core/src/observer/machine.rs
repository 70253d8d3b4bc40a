//! The observer's inputs and outputs.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::api_calls::ApiCalls;
use super::describe::Describer;
use super::http::Exchanges;
use super::journal::{Journal, Output};
use super::notice::Notice;
use super::recorder::Recorder;
use super::stdio::Stdio;
use super::unread::Unread;
use crate::event::Event;
use crate::event::agent::PendingToolCall;
use crate::event::log::ExportedLog;
use crate::ids::{Key, RecordingId};
use crate::observation::{Load, Observation, Stream};
use crate::prices::Prices;
use crate::record::carry::Carry;
use crate::record::header::Header;
use crate::record::{Entry, EventOffset, Exit, Gap, GapReason, PreviousState, Record, Refusal};
use crate::redact::Redactor;
use crate::text::clip;
use crate::wire::heads::{Channel, RequestHead};

/// How often the observer asks for a timeout while records wait for a join.
const CHECK_INTERVAL: SignedDuration = SignedDuration::from_millis(10);
/// The reason for a refusal quotes a header, which a client can make very long.
const MAX_REASON_BYTES: usize = 512;

pub struct Config {
    pub recording: RecordingId,
    pub header: Arc<Header>,
    /// The key for hashing values that must be comparable but may be secret.
    pub key: Key,
    pub redactor: Redactor,
    /// Whether records get the masked bodies of their messages.
    pub keeps_bodies: bool,
    pub prices: Prices,
}

/// Turns observations into records, and records into events. It does no I/O and has no clock.
///
/// A driver uses it like this:
///
/// 1. Write the records of [`Self::segment_opening`].
/// 2. Pass each observation to [`Self::handle`].
/// 3. After every call of a `handle` method, call [`Self::poll`] until it gives `None`. Write each
///    record, show each notice, and supply each [`Need`](super::Need). Some needs are repeated until
///    they are supplied, so none may be ignored.
/// 4. Once the records are written, collect their events with [`Self::take_events`].
/// 5. Call [`Self::handle_timeout`] after each batch of observations, and when [`Self::next_deadline`] has
///    come. If [`Self::awaits_joins`], call [`Self::handle_pending_tool_calls`] at the same time.
/// 6. After [`Observation::Exit`], call [`Self::finish`] and poll one last time.
pub struct Observer {
    stdio: Stdio,
    http: Exchanges,
    api_calls: ApiCalls,
    /// Whether the server's API calls are watched, and none has been seen.
    awaits_api_call: bool,
    unread: Unread,
    recorder: Recorder,
    journal: Journal,
    exit: Option<Exit>,
}

impl Observer {
    pub fn new(Config { recording, header, key, redactor, keeps_bodies, prices }: Config) -> Self {
        let describer = Describer::new(redactor, key, keeps_bodies, header.spans.capture_content);
        Self {
            stdio: Stdio::new(),
            http: Exchanges::new(header.spans.role, prices),
            api_calls: ApiCalls::default(),
            awaits_api_call: header.spans.api_calls,
            unread: Unread::default(),
            recorder: Recorder::new(describer, header.began),
            journal: Journal::new(recording, header),
            exit: None,
        }
    }

    pub fn handle(&mut self, time: Timestamp, observation: Observation, load: Load) {
        let Self { stdio, http, api_calls, unread, recorder, .. } = self;
        recorder.now = time;
        let observation = if load == Load::OutOfTime {
            recorder.load = Load::Critical;
            let Some(rest) = unread.count(observation, stdio, http, recorder) else { return };
            rest
        } else {
            recorder.load = load;
            observation
        };
        match observation {
            Observation::Request(id, head) => {
                for credential in head.credentials() {
                    recorder.learn_credential(credential);
                }
                self.awaits_api_call = false;
                match *head {
                    RequestHead { channel: Channel::Api(head), .. } => {
                        api_calls.begin(id, head, recorder)
                    }
                    head => http.begin(id, head, recorder),
                }
            }
            Observation::Response(id, head) if api_calls.has(id) => {
                api_calls.respond(id, &head, recorder)
            }
            Observation::Passed(id, direction, bytes) => {
                api_calls.count(id, direction, bytes, recorder)
            }
            Observation::HungUp(id) => api_calls.hang_up(id, recorder),
            Observation::Closed(id, how, detail) if api_calls.has(id) => {
                api_calls.close(id, how, detail, recorder)
            }

            Observation::Response(id, head) => http.respond(id, head, recorder),
            Observation::Bytes(Stream::Body(id, direction), chunk) => {
                http.read(id, direction, &chunk, recorder);
            }
            Observation::Lost(Stream::Body(id, direction), loss) => {
                http.lose(id, direction, loss, recorder);
            }
            Observation::End(Stream::Body(id, direction)) => http.end(id, direction, recorder),
            Observation::Closed(id, how, detail) => http.close(id, how, detail, recorder),

            Observation::Bytes(stream, chunk) => {
                if stream != Stream::Stderr {
                    api_calls.record_bursts(recorder);
                }
                stdio.read(stream, &chunk, recorder);
            }
            Observation::Lost(stream, loss) => stdio.lose(stream, loss, recorder),
            Observation::End(stream) => stdio.end(stream, recorder),

            Observation::PropagatedContext(context) => {
                recorder.remember_propagated_context(*context)
            }
            Observation::Refused(reason) => {
                let reason = clip(&recorder.masked(&reason), MAX_REASON_BYTES).into_owned();
                recorder.record(Entry::Refusal(Refusal { reason }));
            }
            Observation::OwnSpan(mut span) => {
                span.error = span.error.map(|error| recorder.masked(&error));
                recorder.record(Entry::Span(*span));
            }
            Observation::Exit(exit) => {
                unread.record_gap(recorder);
                api_calls.record_bursts(recorder);
                if self.awaits_api_call && recorder.has_seen_tool_call {
                    recorder.notices.give_once(Notice::NoApiCalls);
                }
                for stream in [Stream::Stdin, Stream::Stdout, Stream::Stderr] {
                    stdio.end(stream, recorder);
                }
                self.exit = Some(*exit);
            }
        }
    }

    /// Call this if handling an observation panicked. It records a gap of that observation's size.
    pub fn handle_panic(&mut self, time: Timestamp, bytes: u64) {
        self.recorder.now = time;
        self.recorder.record_gap(Gap::new(GapReason::InternalError, bytes));
    }

    /// Call this once the recording can be written again, with what it lacks.
    pub fn handle_unrecorded(&mut self, time: Timestamp, gap: Gap) {
        self.recorder.now = time;
        self.recorder.record_gap(gap);
    }

    pub fn handle_timeout(&mut self, now: Timestamp) {
        self.recorder.now = now;
        self.api_calls.record_old_bursts(&mut self.recorder);
        // A tap may have started or ended since this was last asked.
        self.journal.has_taps = None;
        if self.journal.analyzer.next_deadline().is_some_and(|deadline| deadline <= now) {
            self.recorder.record(Entry::Tick);
        }
    }

    /// Supplies [`Need::PreviousState`](super::Need::PreviousState).
    pub fn handle_previous_state(&mut self, previous: Option<PreviousState>) {
        self.journal.handle_previous_state(previous);
    }

    /// Supplies [`Need::EarlierCall`](super::Need::EarlierCall).
    pub fn handle_earlier_call(&mut self, call: Option<Carry>) {
        self.journal.handle_earlier_call(call);
    }

    /// Supplies [`Need::TapPresence`](super::Need::TapPresence).
    pub fn handle_tap_presence(&mut self, is_any_running: bool) {
        self.journal.has_taps = Some(is_any_running);
    }

    /// Matches the waiting MCP calls with the tool calls that all model taps have `pending`.
    ///
    /// If `decide_now` is set, no call is left waiting. Set it before a new segment begins, and
    /// before the recording ends.
    pub fn handle_pending_tool_calls(
        &mut self,
        now: Timestamp,
        pending: &[PendingToolCall],
        decide_now: bool,
    ) {
        self.recorder.now = now;
        for join in self.journal.joiner.settle(now, pending, decide_now) {
            self.recorder.record(Entry::Join(join));
        }
    }

    /// Records the exit.
    pub fn finish(&mut self, now: Timestamp) {
        self.handle_pending_tool_calls(now, &[], true);
        self.recorder.record(Entry::Exit(self.exit.take().unwrap_or_default()));
    }

    pub fn poll(&mut self) -> Option<Output<'_>> {
        if let Some(notice) = self.recorder.notices.pop() {
            return Some(Output::Notice(notice));
        }
        self.journal.poll(&mut self.recorder.drafts)
    }

    pub fn take_events(&mut self) -> Vec<(EventOffset, Event)> {
        self.journal.analyzer.take_events()
    }

    /// The finished log entries, if the header asks for their export.
    pub fn take_logs(&mut self) -> Vec<ExportedLog> {
        self.journal.analyzer.take_logs()
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        if self.awaits_joins() {
            return self.recorder.now.checked_add(CHECK_INTERVAL).ok();
        }
        self.journal.analyzer.next_deadline()
    }

    /// Whether some MCP calls are waiting to be matched with a model's tool calls.
    pub fn awaits_joins(&self) -> bool {
        self.journal.joiner.is_waiting()
    }

    pub fn calls_in_flight(&self) -> usize {
        self.journal.analyzer.calls_in_flight()
    }

    /// The records that a segment must begin with, if it begins now. Each repeats the `seq` of the
    /// last record written.
    ///
    /// `None` while messages wait for a join, since no segment can begin then.
    pub fn segment_opening(&self, now: Timestamp) -> Option<Vec<Record>> {
        self.journal.segment_opening(now)
    }
}
