//! Sorts each queued item to its stream, and contains any panic that it causes.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use jiff::Timestamp;

use super::Settings;
use super::describe::Origin;
use super::exchanges::Exchanges;
use super::model::ModelExchanges;
use super::scribe::Scribe;
use crate::delivery::Delivery;
use crate::queue::{Seen, Stream};
use crate::recording::message::Side;
use crate::recording::record::{Entry, Exit, Gap, GapReason};
use crate::wire::frame::{Frame, MAX_FRAME_BYTES};
use crate::wire::lines::Lines;

const MAX_STDERR_LINE_BYTES: usize = 1 << 20;

pub struct Pipeline {
    pub(super) scribe: Scribe,
    /// The client's and the server's.
    stdio: [Lines; 2],
    stderr: Lines,
    exchanges: Exchanges,
    /// A tap's exchanges are all with model APIs.
    models: Option<ModelExchanges>,
}

impl Pipeline {
    pub fn new(settings: Settings) -> Self {
        Self {
            models: settings.header.is_tap().then(|| ModelExchanges::new(settings.prices.clone())),
            scribe: Scribe::new(settings),
            stdio: [MAX_FRAME_BYTES; 2].map(Lines::new),
            stderr: Lines::new(MAX_STDERR_LINE_BYTES),
            exchanges: Exchanges::default(),
        }
    }

    pub fn take_in(&mut self, time: Timestamp, seen: Seen, backlog: usize) {
        self.scribe.backlog = backlog;
        let bytes = if let Seen::Bytes(_, bytes) = &seen { bytes.len() as u64 } else { 0 };
        self.contain_panic(time, bytes, |pipeline| pipeline.read(time, seen));
    }

    /// Writes and hands on what is ready, and says how soon there is more to do without traffic.
    pub fn flush(&mut self, now: Timestamp) -> Option<Duration> {
        self.contain_panic(now, 0, |pipeline| pipeline.scribe.flush(now));
        self.scribe.next_work(now)
    }

    pub fn finish(mut self, time: Timestamp, exit: Exit) -> Option<Delivery> {
        for stream in [Stream::Stdio(Side::Client), Stream::Stdio(Side::Server), Stream::Stderr] {
            self.take_in(time, Seen::End(stream), 0);
        }
        self.contain_panic(time, 0, |pipeline| {
            pipeline.scribe.conclude(time);
            pipeline.scribe.append(time, Entry::Exit(exit));
        });
        self.scribe.finish()
    }

    /// A fault of ours costs the item in hand, and is recorded as a gap.
    pub(super) fn contain_panic(
        &mut self,
        time: Timestamp,
        bytes: u64,
        work: impl FnOnce(&mut Self),
    ) {
        if catch_unwind(AssertUnwindSafe(|| work(self))).is_err() {
            let gap =
                Gap { reason: GapReason::InternalError, bytes, exchange: None, session: None };
            _ = catch_unwind(AssertUnwindSafe(|| self.scribe.gap(time, gap)));
        }
    }

    fn read(&mut self, time: Timestamp, seen: Seen) {
        let Self { scribe, exchanges, models, .. } = self;
        if let Some((models, id)) = models.as_mut().zip(seen.exchange()) {
            return models.see(id, seen, time, scribe);
        }
        match seen {
            Seen::Request(id, head) => exchanges.begin(id, head, time),
            Seen::Response(id, head) => exchanges.respond(id, head, time, scribe),
            Seen::Bytes(Stream::Body(id, from), chunk) => {
                exchanges.read(id, from, &chunk, time, scribe)
            }
            Seen::Lost(Stream::Body(id, from), bytes) => {
                exchanges.lose(id, from, bytes, time, scribe)
            }
            Seen::End(Stream::Body(id, from)) => exchanges.end_body(id, from, time, scribe),
            Seen::Closed(id, how, detail) => exchanges.close(id, how, detail, time, scribe),

            Seen::Bytes(stream, chunk) => {
                self.read_lines(time, stream, |lines| lines.push(&chunk, time))
            }
            Seen::End(stream) => self.read_lines(time, stream, Lines::end),
            Seen::Lost(stream, bytes) => {
                self.read_lines(time, stream, Lines::break_off);
                if stream != Stream::Stderr {
                    self.scribe.gap(time, Gap::overload(bytes, None));
                }
            }

            Seen::Promise(promise) => scribe.note_promise(*promise),
            Seen::Own(mut span) => {
                span.error = span.error.map(|error| scribe.masked(&error));
                scribe.append(time, Entry::Span(*span));
            }
            Seen::Exit(_) => unreachable!("the observer's loop ends at an exit"),
        }
    }

    fn read_lines<I: IntoIterator<Item = Frame>>(
        &mut self,
        time: Timestamp,
        stream: Stream,
        split: impl FnOnce(&mut Lines) -> I,
    ) {
        if let Stream::Stdio(from) = stream {
            for line in split(&mut self.stdio[from as usize]) {
                self.scribe.frame(time, &Origin { from, ..Origin::default() }, &line);
            }
        } else {
            split(&mut self.stderr).into_iter().for_each(|line| self.scribe.stderr(time, line));
        }
    }
}
