//! Counts the traffic that is still queued when the process has to exit.
//!
//! Lines and exchanges that have begun are read to their ends, so that no call is both read and counted.

use super::http::Exchanges;
use super::recorder::Recorder;
use super::stdio::Stdio;
use crate::observation::{Loss, Observation, Stream};
use crate::record::Gap;
use crate::wire::call_counter::CallCounter;
use crate::wire::lines::split_first_line;

#[derive(Default)]
pub struct Unread {
    loss: Loss,
    stdin: CallCounter,
    stdout: CallCounter,
}

impl Unread {
    /// Gives the observation back if it must be handled as usual.
    pub fn count<'a>(
        &mut self,
        observation: Observation<'a>,
        stdio: &mut Stdio,
        http: &Exchanges,
        recorder: &mut Recorder,
    ) -> Option<Observation<'a>> {
        match observation {
            Observation::Bytes(stream @ (Stream::Stdin | Stream::Stdout), chunk) => {
                let (begun, rest) = if stdio.is_mid_line(stream) {
                    split_first_line(&chunk)
                } else {
                    (&[][..], &*chunk)
                };
                stdio.read(stream, begun, recorder);
                let calls = self.counter_of(stream).push(rest);
                self.loss += Loss { calls, ..Loss::of_bytes(rest.len()) };
            }
            Observation::Lost(stream @ (Stream::Stdin | Stream::Stdout), _) => {
                *self.counter_of(stream) = CallCounter::default();
                return Some(observation);
            }
            Observation::Bytes(Stream::Stderr, _) => {}
            Observation::Request(_, head) => self.loss.calls += u64::from(head.is_call()),
            Observation::Bytes(Stream::Body(id, _), chunk) if !http.has(id) => {
                self.loss += Loss::of_bytes(chunk.len());
            }
            _ => return Some(observation),
        }
        None
    }

    pub fn record_gap(&mut self, recorder: &mut Recorder) {
        if self.loss != Loss::default() {
            recorder.record_gap(Gap::of_overload(std::mem::take(&mut self.loss)));
        }
    }

    fn counter_of(&mut self, stream: Stream) -> &mut CallCounter {
        if stream == Stream::Stdin { &mut self.stdin } else { &mut self.stdout }
    }
}
