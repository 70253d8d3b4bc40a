//! Cuts a wrapped server's stdin, stdout and stderr into lines.

use super::describe::Source;
use super::recorder::Recorder;
use crate::observation::{Loss, Stream};
use crate::record::Gap;
use crate::record::message::Side;
use crate::wire::frame::{Frame, MAX_FRAME_BYTES};
use crate::wire::lines::Lines;

/// If a line on stderr is longer than this, only its start is kept.
const MAX_STDERR_LINE_BYTES: usize = 1 << 20;

pub struct Stdio {
    stdin: Lines,
    stdout: Lines,
    stderr: Lines,
}

impl Stdio {
    pub fn new() -> Self {
        Self {
            stdin: Lines::new(MAX_FRAME_BYTES),
            stdout: Lines::new(MAX_FRAME_BYTES),
            stderr: Lines::new(MAX_STDERR_LINE_BYTES),
        }
    }

    pub fn read(&mut self, stream: Stream, chunk: &[u8], recorder: &mut Recorder) {
        let now = recorder.now;
        self.record(stream, recorder, |lines| lines.push(chunk, now));
    }

    pub fn end(&mut self, stream: Stream, recorder: &mut Recorder) {
        self.record(stream, recorder, Lines::end);
    }

    /// The loss does not count a call that began before it, so a request that it broke off is added here.
    pub fn lose(&mut self, stream: Stream, mut loss: Loss, recorder: &mut Recorder) {
        let (lines, sender) = self.lines_of(stream);
        let broken = lines.break_off();
        // stderr holds no messages, so losing some of it is not a gap.
        let Some(from) = sender else {
            return self.record(stream, recorder, |_| broken);
        };
        if let Some(line) = broken {
            let counts = recorder.record_frame(&Source { from, ..Source::default() }, &line);
            loss.calls += u64::from(from == Side::Client && counts.all == 0);
        }
        recorder.record_gap(Gap::of_overload(loss));
    }

    pub fn is_mid_line(&mut self, stream: Stream) -> bool {
        self.lines_of(stream).0.is_mid_line()
    }

    fn lines_of(&mut self, stream: Stream) -> (&mut Lines, Option<Side>) {
        match stream {
            Stream::Stdin => (&mut self.stdin, Some(Side::Client)),
            Stream::Stdout => (&mut self.stdout, Some(Side::Server)),
            _ => (&mut self.stderr, None),
        }
    }

    fn record<I: IntoIterator<Item = Frame>>(
        &mut self,
        stream: Stream,
        recorder: &mut Recorder,
        take_lines: impl FnOnce(&mut Lines) -> I,
    ) {
        let (lines, sender) = self.lines_of(stream);
        for line in take_lines(lines) {
            match sender {
                Some(from) => {
                    _ = recorder.record_frame(&Source { from, ..Source::default() }, &line)
                }
                None => recorder.record_stderr(line),
            }
        }
    }
}
