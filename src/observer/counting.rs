//! Decides how each message's tokens are counted: loads the tokenizer on first need, remembers
//! what passed before it came, and rations it, since it is far slower than traffic can be.

use std::sync::mpsc::{Receiver, channel};
use std::thread;
use std::time::Duration;

use jiff::Timestamp;

use crate::recording::message::Message;
use crate::time::seconds_between;
use crate::tokens::{Counter, MAX_EXACT_BYTES, Tokenizer};

/// How long spans wait for the tokenizer. It needs a twentieth of this, unless a host is starting
/// ten servers at once, and then their tool lists are what is most worth counting.
const LOAD_WAIT: Duration = Duration::from_secs(2);
const LOAD_WAIT_AT_EXIT: Duration = Duration::from_millis(600);
const CHECK_INTERVAL: Duration = Duration::from_millis(10);
const MAX_DEFERRED_BYTES: usize = 32 << 20;
/// About a sixth of a core.
const BYTES_PER_SECOND: f64 = 8e6;
const BURST_BYTES: f64 = 8e6;

pub struct Deferred {
    pub seq: u64,
    pub message: Box<Message>,
    pub text: String,
}

#[derive(Default)]
enum Load {
    #[default]
    NotStarted,
    Started(Receiver<Tokenizer>, Timestamp),
    Done(Tokenizer),
}

#[derive(Default)]
pub struct Counting {
    load: Load,
    is_wait_over: bool,
    deferred: Vec<Deferred>,
    deferred_bytes: usize,
    /// Bytes counted lately. It drains at `BYTES_PER_SECOND`.
    spent: f64,
    spent_at: Timestamp,
}

impl Counting {
    pub fn counter(&mut self, now: Timestamp, may_be_exact: bool) -> Counter {
        let drained = seconds_between(self.spent_at, now) * BYTES_PER_SECOND;
        (self.spent, self.spent_at) = ((self.spent - drained).max(0.0), now.max(self.spent_at));
        let allowance = if may_be_exact { (BURST_BYTES - self.spent) as usize } else { 0 };
        Counter::new(self.tokenizer(Duration::ZERO), allowance)
    }

    pub fn spend(&mut self, counter: &Counter) {
        self.spent += counter.spent() as f64;
    }

    /// Whether there is time to read a large message in full. It is then paid for, in bytes counted:
    /// searching a text for secrets costs what counting it does, and decoding it a quarter of that.
    pub fn can_afford(&mut self, bytes: usize, counter: &Counter) -> bool {
        let counted = bytes.min(MAX_EXACT_BYTES);
        let is_affordable = counted <= counter.allowance;
        if is_affordable {
            self.spent += (counted + bytes / 4) as f64;
        }
        is_affordable
    }

    pub fn start_loading(&mut self, now: Timestamp) {
        if let Load::NotStarted = self.load {
            let (loaded, loading) = channel();
            _ = thread::Builder::new().name("tokenizer".into()).spawn(move || {
                _ = loaded.send(Tokenizer::load());
                // Building the tables takes twice the memory that they keep.
                mimalloc::collect(true);
            });
            self.load = Load::Started(loading, now);
        }
    }

    /// Whether the message is kept, to be counted again.
    pub fn defer(&mut self, seq: u64, message: &Message, text: String, now: Timestamp) -> bool {
        self.start_loading(now);
        let bytes = self.deferred_bytes + text.len() + 4 * size_of::<Message>();
        let is_kept = !self.is_wait_over && bytes <= MAX_DEFERRED_BYTES;
        if is_kept {
            self.deferred_bytes = bytes;
            self.deferred.push(Deferred { seq, message: Box::new(message.clone()), text });
        }
        is_kept
    }

    /// The deferred messages, once the tokenizer has come or the wait is over.
    pub fn take_settled(&mut self, now: Timestamp) -> (Vec<Deferred>, Option<Tokenizer>) {
        let tokenizer = self.tokenizer(Duration::ZERO);
        if let Load::Started(_, since) = self.load {
            self.is_wait_over |= now.duration_since(since).unsigned_abs() > LOAD_WAIT;
        }
        let is_settled = tokenizer.is_some() || self.is_wait_over;
        (if is_settled { std::mem::take(&mut self.deferred) } else { Vec::new() }, tokenizer)
    }

    pub fn await_tokenizer(&mut self) {
        if !self.deferred.is_empty() {
            self.is_wait_over = self.tokenizer(LOAD_WAIT_AT_EXIT).is_none();
        }
    }

    pub fn next_check(&self) -> Option<Duration> {
        (!self.deferred.is_empty()).then_some(CHECK_INTERVAL)
    }

    pub fn tokenizer(&mut self, wait: Duration) -> Option<Tokenizer> {
        if let Load::Started(loading, _) = &self.load {
            let loaded = if wait.is_zero() {
                loading.try_recv().ok()
            } else {
                loading.recv_timeout(wait).ok()
            };
            self.load = Load::Done(loaded?);
        }
        if let Load::Done(tokenizer) = self.load { Some(tokenizer) } else { None }
    }
}
