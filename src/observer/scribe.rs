//! Writes down each frame as records, as precisely as the backlog allows.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;

use super::Settings;
use super::counting::{Counting, Deferred};
use super::describe::{Described, Describer, Effort, Origin};
use super::journal::Journal;
use super::last_run::LastRun;
use super::outputs::Outputs;
use crate::delivery::Delivery;
use crate::facts::Examiner;
use crate::join::Joiner;
use crate::notice::notice;
use crate::queue::{MAX_QUEUED_BYTES, Promise};
use crate::recording::header::Role;
use crate::recording::message::{Message, Side};
use crate::recording::record::{Entry, Gap, GapReason, Recount};
use crate::tokens::Counter;
use crate::wire::frame::{Content, Frame};
use crate::wire::jsonrpc::Kind;
use crate::wire::traceparent::TraceContext;

/// Precision is given up before calls are: exact counts at this backlog,
const EXACT_COUNT_BACKLOG: usize = MAX_QUEUED_BYTES / 8;
/// and bodies at this one.
const BODY_BACKLOG: usize = MAX_QUEUED_BYTES / 4 * 3;
/// A larger message is read in full only while there is time to count it exactly.
const LARGE_BYTES: usize = 16 << 10;
const MAX_UNCLAIMED_PROMISES: usize = 1024;

pub struct Scribe {
    /// The bytes that wait behind the item in hand.
    pub backlog: usize,
    pub role: Role,
    journal: Journal,
    describer: Describer,
    pub counting: Counting,
    joiner: Option<Joiner>,
    /// Read when tools first come up, so that it costs the start nothing.
    last_run: Option<LastRun>,
    promises: VecDeque<Promise>,
    has_reported_overload: bool,
}

/// What a frame held.
#[derive(Default)]
pub struct Tally {
    pub requests: i64,
    pub responses: i64,
}

impl Scribe {
    pub fn new(settings: Settings) -> Self {
        let (keeps_bodies, redactor) = (settings.keeps_bodies(), settings.redactor.clone());
        let (mut outputs, header, key) = Outputs::open(settings);
        let mut counting = Counting::default();
        // A tap's records never wait for a recount, since wrappers are waiting for them.
        if header.is_tap() {
            counting.start_loading(header.began);
        }
        Self {
            backlog: 0,
            role: header.spans.role,
            describer: Describer::new(redactor, key, keeps_bodies, header.spans.capture_content),
            joiner: outputs.joiner.take(),
            last_run: outputs.last_run.take(),
            journal: Journal::new(header, outputs),
            counting,
            promises: VecDeque::new(),
            has_reported_overload: false,
        }
    }

    pub fn frame(&mut self, time: Timestamp, origin: &Origin, frame: &Frame) -> Tally {
        let counter = self.counting.counter(time, self.backlog < EXACT_COUNT_BACKLOG);
        let effort = self.effort_for(frame, &counter);
        let mut tally = Tally::default();
        for Described { mut message, body, uncounted } in
            self.describer.frame(frame, origin, time, &counter, effort)
        {
            tally.requests += i64::from(message.kind == Kind::Request);
            tally.responses += i64::from(matches!(message.kind, Kind::Result | Kind::Error));
            if let Some(recall) =
                self.last_run.take_if(|_| message.is_about_tools()).and_then(LastRun::recall)
            {
                self.journal.append(time, Entry::Recall(recall), None);
            }
            message.propagated = self.claim_promise(&message);
            if let Some(text) = uncounted {
                message.provisional =
                    self.counting.defer(self.journal.next_seq(), &message, text, time);
            }
            if let Some(joiner) = &mut self.joiner {
                message.joining = joiner.enlist(self.journal.next_seq(), &message, time);
            }
            self.journal.append(time, Entry::Message(message), body);
        }
        self.counting.spend(&counter);
        tally
    }

    pub fn stderr(&mut self, time: Timestamp, line: Frame) {
        let body = self.describer.stderr(line);
        self.journal.append(time, Entry::Stderr, Some(body));
    }

    pub fn gap(&mut self, time: Timestamp, gap: Gap) {
        if gap.reason == GapReason::Overload
            && !std::mem::replace(&mut self.has_reported_overload, true)
        {
            notice!(
                "traffic is faster than it can be read, so some spans are incomplete or missing. Traffic is not affected."
            );
        }
        self.append(time, Entry::Gap(gap));
    }

    pub fn append(&mut self, time: Timestamp, entry: Entry) {
        self.journal.append(time, entry, None);
    }

    /// `body` gives JSON text, and is called only if bodies are kept.
    pub fn append_with(
        &mut self,
        time: Timestamp,
        entry: Entry,
        body: impl FnOnce() -> Option<String>,
    ) {
        let text = (self.keeps_bodies() && self.backlog < BODY_BACKLOG).then(body).flatten();
        self.journal.append(time, entry, text.and_then(|text| self.describer.json_body(&text)));
    }

    pub fn keeps_bodies(&self) -> bool {
        self.describer.keeps_bodies
    }

    pub fn examine<T>(&mut self, time: Timestamp, look: impl FnOnce(&Examiner) -> T) -> T {
        let counter = self.counting.counter(time, self.backlog < EXACT_COUNT_BACKLOG);
        let facts = look(&self.describer.examiner(&counter));
        self.counting.spend(&counter);
        facts
    }

    /// For error text of our own, which may quote a URL.
    pub fn masked(&self, text: &str) -> String {
        self.describer.redactor.argument(text)
    }

    pub fn note_promise(&mut self, promise: Promise) {
        if self.promises.len() == MAX_UNCLAIMED_PROMISES {
            self.promises.pop_front();
        }
        self.promises.push_back(promise);
    }

    /// Writes and hands on what is ready.
    pub fn flush(&mut self, now: Timestamp) {
        self.settle_counts(now);
        // A segment cannot begin while a call waits for its parent.
        self.settle_joins(now, self.journal.wants_new_segment());
        self.journal.tick(now);
        self.journal.flush(now);
    }

    /// How soon there is more to do, even without traffic.
    pub fn next_work(&self, now: Timestamp) -> Option<Duration> {
        let timer = || {
            self.journal
                .next_deadline()
                .map(|due| due.duration_since(now).try_into().unwrap_or_default())
        };
        self.counting.next_check().or_else(|| self.joiner.as_ref()?.next_check()).or_else(timer)
    }

    /// Settles all that is still open.
    pub fn conclude(&mut self, now: Timestamp) {
        self.settle_joins(now, true);
        // On disk first: the host may kill us while the tokenizer loads.
        self.journal.flush(now);
        self.counting.await_tokenizer();
        self.settle_counts(now);
    }

    pub fn finish(self) -> Option<Delivery> {
        self.journal.finish()
    }

    fn effort_for(&mut self, frame: &Frame, counter: &Counter) -> Effort {
        let is_large = matches!(&frame.content, Content::Whole(bytes) if bytes.len() > LARGE_BYTES);
        match (self.backlog < BODY_BACKLOG, is_large) {
            (true, true)
                if self.keeps_bodies()
                    || self.counting.can_afford(frame.size as usize, counter) =>
            {
                Effort::Full
            }
            (true, true) => Effort::Skim,
            (true, false) => Effort::Full,
            (false, false) => Effort::NoBody,
            (false, true) => Effort::SkimOrCut,
        }
    }

    fn claim_promise(&mut self, message: &Message) -> Option<TraceContext> {
        (message.kind == Kind::Request && message.from == Side::Client).then_some(())?;
        let is_for_it = |promise: &Promise| {
            promise.exchange == message.exchange() && Some(&promise.id) == message.id.as_ref()
        };
        let at = self.promises.iter().position(is_for_it)?;
        self.promises.remove(at).map(|promise| promise.context)
    }

    fn settle_joins(&mut self, now: Timestamp, is_last_chance: bool) {
        for join in self.joiner.iter_mut().flat_map(|joiner| joiner.settle(now, is_last_chance)) {
            self.journal.append(now, Entry::Join(join), None);
        }
    }

    fn settle_counts(&mut self, now: Timestamp) {
        let (deferred, tokenizer) = self.counting.take_settled(now);
        let counter = Counter::new(tokenizer, usize::MAX);
        for Deferred { seq, message, text } in deferred {
            let corrected =
                tokenizer.and_then(|_| self.describer.recount(*message, &text, &counter));
            self.append(now, Entry::Recount(Recount { of: seq, corrected }));
        }
    }
}
