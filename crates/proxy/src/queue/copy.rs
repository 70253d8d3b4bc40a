//! Decides which chunks of a stream are queued, and counts the rest.

use toolspan_core::observation::{Loss, Observation, Stream};
use toolspan_core::wire::call_counter::CallCounter;
use toolspan_core::wire::lines::split_first_line;

use super::channel::{MAX_QUEUED_BYTES, QueueSender};

/// A chunk or a line up to this size is small.
const SMALL_BYTES: usize = 4 << 10;

/// Copies one stream, and reports its end when dropped.
pub struct StreamCopy {
    queue: QueueSender,
    stream: Stream,
    /// Whether the last chunk that was queued ended inside a line.
    is_mid_line: bool,
    is_losing: bool,
    /// Follows the lines of stdin or stdout while they are being lost.
    lost_lines: CallCounter,
    is_abandoned: bool,
}

impl QueueSender {
    pub fn stream(&self, stream: Stream) -> StreamCopy {
        StreamCopy {
            queue: self.clone(),
            stream,
            is_mid_line: false,
            is_losing: false,
            lost_lines: CallCounter::default(),
            is_abandoned: false,
        }
    }
}

impl StreamCopy {
    /// Call this before forwarding the chunk, or a response could be seen before its request.
    pub fn copy(&mut self, chunk: &[u8]) {
        if matches!(self.stream, Stream::Stdin | Stream::Stdout) {
            self.copy_lines(chunk);
        } else if self.has_room_for_anything() || self.may_use_reserve(chunk) {
            self.push(chunk);
        } else {
            self.lose(Loss::of_bytes(chunk.len()));
        }
    }

    /// The first loss is queued at once, so that the observer knows of it before any reply to what was lost.
    /// Further ones are added up.
    pub fn lose(&mut self, loss: Loss) {
        if std::mem::replace(&mut self.is_losing, true) {
            self.queue.add_loss(self.stream, loss);
        } else {
            self.queue.send(Observation::Lost(self.stream, loss));
        }
    }

    /// Drops the copy without reporting an end. This is for a stream that broke off.
    pub fn abandon(mut self) {
        self.is_abandoned = true;
    }

    /// A loss ends only where a line does, and begins there too unless the line is large. So each call
    /// is either queued or counted.
    fn copy_lines(&mut self, mut chunk: &[u8]) {
        if self.lost_lines.is_mid_line() {
            let (rest_of_line, next) = split_first_line(chunk);
            self.lose_lines(rest_of_line);
            chunk = next;
        }
        if self.has_room_for_anything() {
            return self.push(chunk);
        }
        let (first_line, next) = split_first_line(chunk);
        if self.queue.has_room() && first_line.len() <= SMALL_BYTES {
            self.push(chunk);
        } else if !self.is_mid_line {
            self.lose_lines(chunk);
        } else if self.may_use_reserve(first_line) {
            self.push(first_line);
            self.lose_lines(next);
        } else {
            // The observer has the start of this line, and accounts for it.
            self.lost_lines = CallCounter::after_this_line();
            self.is_mid_line = false;
            self.lose_lines(chunk);
        }
    }

    fn has_room_for_anything(&self) -> bool {
        self.queue.backlog() < MAX_QUEUED_BYTES
    }

    fn may_use_reserve(&self, chunk: &[u8]) -> bool {
        chunk.len() <= SMALL_BYTES && !self.is_losing && self.queue.has_reserve()
    }

    fn push(&mut self, chunk: &[u8]) {
        let Some(last) = chunk.last() else { return };
        self.is_mid_line = *last != b'\n';
        self.end_loss();
        let (own, shared) =
            if chunk.len() <= SMALL_BYTES { (&[][..], chunk) } else { (chunk, &[][..]) };
        self.queue.push(Observation::Bytes(self.stream, own.to_vec().into()), shared);
    }

    fn lose_lines(&mut self, chunk: &[u8]) {
        if !chunk.is_empty() {
            let calls = self.lost_lines.push(chunk);
            self.lose(Loss { calls, ..Loss::of_bytes(chunk.len()) });
        }
    }

    fn end_loss(&mut self) {
        if std::mem::take(&mut self.is_losing) {
            self.queue.report_loss(self.stream);
        }
    }
}

impl Drop for StreamCopy {
    fn drop(&mut self) {
        self.end_loss();
        if !self.is_abandoned {
            self.queue.send(Observation::End(self.stream));
        }
    }
}
