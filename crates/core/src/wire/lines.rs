//! Splits a stdio stream into frames at its line feeds.

use jiff::Timestamp;

use super::frame::{Frame, FrameBuffer};

pub struct Lines(FrameBuffer);

impl Lines {
    pub fn new(limit: usize) -> Self {
        Self(FrameBuffer::new(limit))
    }

    /// The lines that `chunk` completes, without their line feeds.
    pub fn push(&mut self, chunk: &[u8], time: Timestamp) -> Vec<Frame> {
        let mut frames = Vec::new();
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', chunk) {
            self.0.push(&chunk[start..end], time);
            frames.extend(self.0.take());
            start = end + 1;
        }
        self.0.push(&chunk[start..], time);
        frames
    }

    pub fn is_mid_line(&self) -> bool {
        self.0.held() > 0
    }

    /// Gives the last line, if the stream ended without a line feed.
    pub fn end(&mut self) -> Option<Frame> {
        self.0.take()
    }

    /// Call this when bytes were lost. It gives the unfinished line.
    pub fn break_off(&mut self) -> Option<Frame> {
        self.0.break_off()
    }
}

/// Splits `chunk` after its first line feed, or at its end if it has none.
pub fn split_first_line(chunk: &[u8]) -> (&[u8], &[u8]) {
    chunk.split_at(memchr::memchr(b'\n', chunk).map_or(chunk.len(), |end| end + 1))
}

#[cfg(test)]
mod tests {
    use super::super::frame::{Content, EDGE_BYTES};
    use super::*;

    fn contents(lines: &mut Lines, chunk: &[u8]) -> Vec<Content> {
        let frames = lines.push(chunk, Timestamp::UNIX_EPOCH);
        frames.into_iter().map(|frame| frame.content).collect()
    }

    #[test]
    fn a_line_at_the_limit_is_whole_and_one_past_it_keeps_its_edges() {
        let limit = 3 * EDGE_BYTES;
        let mut lines = Lines::new(limit);
        let line: Vec<u8> = (0..=limit).map(|index| b'a' + (index % 23) as u8).collect();
        let stream = [&line[..limit], b"\n", &line, b"\nnext\n"].concat();
        let seen: Vec<_> =
            stream.chunks(1000).flat_map(|chunk| contents(&mut lines, chunk)).collect();
        let (head, tail) = (line[..EDGE_BYTES].to_vec(), line[line.len() - EDGE_BYTES..].to_vec());
        assert_eq!(
            seen,
            [
                Content::Whole(line[..limit].to_vec()),
                Content::Cut { head, tail },
                Content::Whole(b"next".to_vec())
            ]
        );
    }

    #[test]
    fn a_gap_never_joins_two_lines() {
        let mut lines = Lines::new(100);
        assert_eq!(contents(&mut lines, b"first ha"), []);
        let broken = lines.break_off().unwrap().content;
        assert_eq!(broken, Content::Cut { head: b"first ha".to_vec(), tail: vec![] });
        assert_eq!(
            contents(&mut lines, b"lf\nwhole\n"),
            [Content::AfterGap(b"lf".to_vec()), Content::Whole(b"whole".to_vec())]
        );
    }
}
