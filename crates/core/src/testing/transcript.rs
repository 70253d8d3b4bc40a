//! A driver for the observer that keeps everything in memory.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::mem::take;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::analysis::{Replay, last_call_of};
use crate::event::agent::PendingToolCall;
use crate::event::{Event, Outcome};
use crate::ids::{ExchangeId, Key, RecordingId};
use crate::join::PublishedToolCalls;
use crate::observation::{Load, Observation, Stream};
use crate::observer::{Config, Need, Notice, Observer, Output};
use crate::prices::Price;
use crate::record::header::{Header, Target};
use crate::record::message::Side;
use crate::record::{Exit, PreviousState, Record};
use crate::redact::Redactor;
use crate::wire::heads::CopyPlan;

/// The form in which a test wants to look at events, such as spans.
pub trait View: Sized {
    fn of(header: &Header, events: Vec<Event>) -> Self;

    /// Reads the lines of a recording back, as `toolspan export` would.
    fn of_recording(lines: &str) -> Self {
        let mut replay = Replay::default();
        let records = lines.lines().filter_map(|line| Record::parse(line).expect("a record"));
        let mut replayed: Vec<_> = records.flat_map(|record| replay.feed(record)).collect();
        replayed.extend(replay.end(Outcome::Unanswered));
        let header = replayed.first().map_or_else(|| test_header().into(), |it| it.header.clone());
        Self::of(&header, replayed.into_iter().map(|replayed| replayed.event).collect())
    }
}

impl View for Vec<Event> {
    fn of(_: &Header, events: Vec<Event>) -> Self {
        events
    }
}

pub struct Setup {
    pub header: Header,
    pub prices: Vec<Price>,
    pub previous_state: Option<PreviousState>,
    /// The lines in which a resumed thread is looked for.
    pub earlier_recording: String,
    /// A new segment begins at the first flush after this many bytes of records.
    pub segment_bytes: usize,
}

pub struct Transcript<V = Vec<Event>> {
    pub observer: Observer,
    pub now: Timestamp,
    pub load: Load,
    /// The tool calls that other processes' taps have pending. `None` means that no tap is running.
    pub other_taps: Option<Vec<PendingToolCall>>,
    pub notices: Vec<Notice>,
    /// Every need that the observer has had, in order.
    pub needs: Vec<Need>,
    /// The text of each segment of the recording.
    pub segments: Vec<String>,
    /// The plans of the model requests that have no response yet.
    pub(super) copy_plans: BTreeMap<ExchangeId, CopyPlan>,
    setup: Setup,
    bytes_since_opening: usize,
    published: PublishedToolCalls,
    events: Vec<Event>,
    next_exchange: u64,
    view: PhantomData<V>,
}

fn test_header() -> Header {
    let began = Timestamp::constant(1_800_000_000, 0);
    Header::new("test".into(), Target::Command(vec!["server".into()]), began, Key::ZERO)
}

impl<V: View> Default for Transcript<V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<V: View> Transcript<V> {
    /// A wrapper around a stdio server.
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(adjust: impl FnOnce(&mut Setup)) -> Self {
        let mut setup = Setup {
            header: test_header(),
            prices: Vec::new(),
            previous_state: None,
            earlier_recording: String::new(),
            segment_bytes: usize::MAX,
        };
        adjust(&mut setup);
        let observer = Observer::new(Config {
            recording: RecordingId::ZERO,
            header: Arc::new(setup.header.clone()),
            key: Key::ZERO,
            redactor: Redactor::new(Vec::new()),
            keeps_bodies: setup.header.spans.capture_content,
            prices: setup.prices.clone().into(),
        });
        let mut transcript = Self {
            observer,
            now: setup.header.began,
            load: Load::Light,
            other_taps: None,
            notices: Vec::new(),
            needs: Vec::new(),
            segments: Vec::new(),
            copy_plans: BTreeMap::new(),
            setup,
            bytes_since_opening: 0,
            published: PublishedToolCalls::default(),
            events: Vec::new(),
            next_exchange: 0,
            view: PhantomData,
        };
        transcript.start_segment();
        transcript
    }

    /// Takes no time.
    pub fn see(&mut self, observation: Observation) -> &mut Self {
        self.observer.handle(self.now, observation, self.load);
        self.poll()
    }

    /// Takes a millisecond.
    pub fn line(&mut self, from: Side, line: impl AsRef<[u8]>) -> &mut Self {
        self.now += SignedDuration::from_millis(1);
        let stream = if from == Side::Client { Stream::Stdin } else { Stream::Stdout };
        self.see(Observation::Bytes(stream, [line.as_ref(), b"\n"].concat().into()))
    }

    pub fn client(&mut self, message: Value) -> &mut Self {
        self.line(Side::Client, message.to_string())
    }

    pub fn server(&mut self, message: Value) -> &mut Self {
        self.line(Side::Server, message.to_string())
    }

    pub fn new_exchange(&mut self) -> ExchangeId {
        self.next_exchange += 1;
        ExchangeId(self.next_exchange)
    }

    pub fn wait(&mut self, time: SignedDuration) -> &mut Self {
        self.now += time;
        self.flush()
    }

    /// Does what a driver does after a batch of observations.
    pub fn flush(&mut self) -> &mut Self {
        self.settle_joins(false);
        self.observer.handle_timeout(self.now);
        self.poll();
        if self.bytes_since_opening > self.setup.segment_bytes {
            self.start_segment();
        }
        self
    }

    /// The tool calls that this process shows to others.
    pub fn published(&self) -> Vec<PendingToolCall> {
        self.published.calls().into()
    }

    /// The events since this was last asked.
    pub fn so_far(&mut self) -> V {
        self.flush();
        V::of(&self.setup.header, take(&mut self.events))
    }

    /// The host closes the server's input, and the server exits cleanly.
    pub fn finish(&mut self) -> V {
        self.exit(Exit { code: Some(0), input_ended: true, ..Exit::default() })
    }

    pub fn exit(&mut self, exit: Exit) -> V {
        self.see(Observation::Exit(Box::new(exit)));
        self.settle_joins(true);
        self.observer.finish(self.now);
        self.poll();
        V::of(&self.setup.header, take(&mut self.events))
    }

    fn settle_joins(&mut self, decide_now: bool) {
        if self.observer.awaits_joins() {
            let pending = [self.other_taps.clone().unwrap_or_default(), self.published()].concat();
            self.observer.handle_pending_tool_calls(self.now, &pending, decide_now);
            self.poll();
        }
    }

    fn poll(&mut self) -> &mut Self {
        let mut lines = Vec::new();
        while let Some(output) = self.observer.poll() {
            match output {
                Output::Record(record) => record.write_line(&mut lines, true),
                Output::Notice(notice) => self.notices.push(notice),
                Output::Need(need) => self.supply(need),
            }
        }
        self.bytes_since_opening += lines.len();
        self.write(&lines);
        let events = self.observer.take_events();
        self.published.update(events.iter().map(|(_, event)| event));
        self.events.extend(events.into_iter().map(|(_, event)| event));
        self
    }

    fn supply(&mut self, need: Need) {
        self.needs.push(need);
        match need {
            Need::PreviousState => {
                self.observer.handle_previous_state(self.setup.previous_state.take());
            }
            Need::EarlierCall(thread) => {
                let records = self
                    .setup
                    .earlier_recording
                    .lines()
                    .filter_map(|line| Record::parse(line).ok()?);
                self.observer.handle_earlier_call(last_call_of(thread, records));
            }
            Need::TapPresence => {
                let is_tap = !self.published.calls().is_empty();
                self.observer.handle_tap_presence(is_tap || self.other_taps.is_some());
            }
        }
    }

    fn start_segment(&mut self) {
        let Some(opening) = self.observer.segment_opening(self.now) else { return };
        let mut lines = Vec::new();
        for record in opening {
            record.write_line(&mut lines, true);
        }
        self.segments.push(String::new());
        self.bytes_since_opening = 0;
        self.write(&lines);
    }

    fn write(&mut self, lines: &[u8]) {
        let segment = self.segments.last_mut().expect("the first segment is started in `with`");
        segment.push_str(str::from_utf8(lines).expect("records are text"));
    }
}
