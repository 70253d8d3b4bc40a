//! Turns frames into drafts of records. The higher the load, the less of each frame it reads.

use std::collections::VecDeque;

use jiff::Timestamp;

use super::budget::Budget;
use super::describe::{Described, Describer, Effort, Source};
use super::notice::{Notice, Notices};
use crate::facts::FactExtractor;
use crate::observation::{Load, PropagatedContext};
use crate::record::message::{Message, Side};
use crate::record::{Body, Entry, Gap, GapReason};
use crate::tokens::Counter;
use crate::wire::frame::{Content, Frame};
use crate::wire::jsonrpc::MessageKind;
use crate::wire::traceparent::TraceContext;

/// A message larger than this is read in full only if bodies are kept, or if the token budget allows.
const LARGE_BYTES: usize = 16 << 10;
/// The most propagated contexts that wait for their request. Beyond it, the oldest is dropped.
const MAX_PROPAGATED: usize = 1024;

/// A record that has no number yet.
pub struct Draft {
    pub time: Timestamp,
    pub entry: Entry,
    pub body: Option<Body>,
}

impl Draft {
    pub fn new(time: Timestamp, entry: Entry) -> Self {
        Self { time, entry, body: None }
    }
}

pub struct Recorder {
    /// The time of the observation that is being handled.
    pub now: Timestamp,
    pub load: Load,
    pub drafts: VecDeque<Draft>,
    pub notices: Notices,
    pub has_seen_tool_call: bool,
    describer: Describer,
    budget: Budget,
    propagated: VecDeque<PropagatedContext>,
}

/// How many messages a frame held.
#[derive(Default)]
pub struct MessageCounts {
    pub all: i64,
    pub requests: i64,
    pub responses: i64,
}

impl Recorder {
    pub fn new(describer: Describer, now: Timestamp) -> Self {
        Self {
            now,
            load: Load::Light,
            drafts: VecDeque::new(),
            notices: Notices::default(),
            has_seen_tool_call: false,
            describer,
            budget: Budget::default(),
            propagated: VecDeque::new(),
        }
    }

    pub fn record(&mut self, entry: Entry) {
        self.drafts.push_back(Draft::new(self.now, entry));
    }

    /// `json` gives the body's text. It is called only if bodies are being kept.
    pub fn record_with_body(&mut self, entry: Entry, json: impl FnOnce() -> Option<String>) {
        let json = if self.keeps_bodies() && self.load != Load::Critical { json() } else { None };
        let body = json.and_then(|json| self.describer.json_body(&json));
        self.drafts.push_back(Draft { body, ..Draft::new(self.now, entry) });
    }

    /// `text` must be masked already.
    pub fn record_with_text(&mut self, entry: Entry, text: Option<String>) {
        self.drafts.push_back(Draft { body: text.map(Body::Text), ..Draft::new(self.now, entry) });
    }

    /// Records each MCP message in `frame`.
    pub fn record_frame(&mut self, source: &Source, frame: &Frame) -> MessageCounts {
        let (time, counter) = (self.now, self.counter());
        let effort = self.effort_for(frame, &counter);
        self.describer.schemas.checks_at = (self.load == Load::Light).then_some(time);
        let mut counts = MessageCounts::default();
        for described in self.describer.frame(frame, source, time, &counter, effort) {
            let Described { mut message, body } = described;
            counts.all += 1;
            counts.requests += i64::from(message.kind == MessageKind::Request);
            counts.responses += i64::from(message.kind.is_response());
            self.has_seen_tool_call |= message.tool.is_some();
            message.propagated = self.take_propagated(&message);
            let entry = Entry::Message(message);
            self.drafts.push_back(Draft { time, entry, body });
        }
        self.budget.spend(counter.spent());
        counts
    }

    pub fn record_stderr(&mut self, line: Frame) {
        let body = Some(self.describer.stderr(line));
        self.drafts.push_back(Draft { body, ..Draft::new(self.now, Entry::Stderr) });
    }

    pub fn record_gap(&mut self, gap: Gap) {
        if gap.reason == GapReason::Overload {
            self.notices.give_once(Notice::Overload);
        }
        self.record(Entry::Gap(gap));
    }

    /// Runs `extract`, and charges the tokens that it counts to the budget.
    pub fn extract<T>(&mut self, extract: impl FnOnce(&FactExtractor) -> T) -> T {
        let counter = self.counter();
        let facts = extract(&self.describer.extractor(&counter));
        self.budget.spend(counter.spent());
        facts
    }

    pub fn remember_propagated_context(&mut self, context: PropagatedContext) {
        if self.propagated.len() == MAX_PROPAGATED {
            self.propagated.pop_front();
        }
        self.propagated.push_back(context);
    }

    pub fn keeps_bodies(&self) -> bool {
        self.describer.keeps_bodies
    }

    /// Masks toolspan's own error text, which may quote a URL.
    pub fn masked(&self, text: &str) -> String {
        self.describer.redactor.argument(text)
    }

    pub fn learn_credential(&mut self, credential: &str) {
        self.describer.redactor.learn_credential(credential);
    }

    fn counter(&mut self) -> Counter {
        let allowance = if self.load == Load::Light { self.budget.allowance(self.now) } else { 0 };
        Counter::new(allowance)
    }

    fn effort_for(&mut self, frame: &Frame, counter: &Counter) -> Effort {
        let is_large = matches!(&frame.content, Content::Whole(bytes) if bytes.len() > LARGE_BYTES);
        match self.load {
            Load::Critical if is_large => Effort::SkimOrCut,
            Load::Critical => Effort::NoBody,
            _ if !is_large || self.keeps_bodies() => Effort::Full,
            _ if self.budget.try_spend_on_full_read(frame.size as usize, counter.allowance) => {
                Effort::Full
            }
            _ => Effort::Skim,
        }
    }

    fn take_propagated(&mut self, message: &Message) -> Option<TraceContext> {
        if message.kind != MessageKind::Request || message.from != Side::Client {
            return None;
        }
        let at = self.propagated.iter().position(|propagated| {
            propagated.exchange == message.exchange() && Some(&propagated.id) == message.id.as_ref()
        })?;
        self.propagated.remove(at).map(|propagated| propagated.context)
    }
}
