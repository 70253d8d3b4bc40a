//! Counts the calls in lines of JSON-RPC that there is no time to read.
//!
//! A call here is a message that would have a span: a request, or a notification that is neither
//! progress nor a log message. The counter keeps no line, and validates nothing. It leaves a line as soon
//! as it knows the answer, so a large result costs only the search for its end.

use arrayvec::ArrayVec;

const METHODS_WITHOUT_SPANS: [&[u8]; 2] = [b"notifications/progress", b"notifications/message"];
/// This is longer than any text that the counter looks for.
const MAX_TEXT_BYTES: usize = 32;

#[derive(Default)]
pub struct CallCounter {
    position: Position,
    /// How many objects and arrays are open.
    depth: usize,
    is_batch: bool,
    /// The start of the last string, without its backslashes.
    text: ArrayVec<u8, MAX_TEXT_BYTES>,
    message: Members,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Position {
    #[default]
    LineStart,
    BetweenStrings,
    InString,
    AfterBackslash,
    /// The rest of the line does not matter.
    Skipping,
}

/// What has been seen of one message's own members.
#[derive(Default)]
struct Members {
    has_version: bool,
    awaits_method: bool,
    has_method_with_span: bool,
}

impl CallCounter {
    /// A counter that begins inside a line, and leaves that line uncounted.
    pub fn after_this_line() -> Self {
        Self { position: Position::Skipping, ..Self::default() }
    }

    pub fn is_mid_line(&self) -> bool {
        self.position != Position::LineStart
    }

    /// Gives the number of calls that `chunk` adds.
    pub fn push(&mut self, mut chunk: &[u8]) -> u64 {
        let mut calls = 0;
        loop {
            chunk = self.pass_over(chunk);
            match chunk.split_off_first() {
                None => return calls,
                Some(b'\n') => *self = Self::default(),
                Some(&byte) => self.read(byte),
            }
            if self.message.has_version && self.message.has_method_with_span {
                calls += 1;
                self.leave_message();
            }
        }
    }

    /// Gives the rest of `chunk` from the next byte that can matter.
    fn pass_over<'a>(&mut self, chunk: &'a [u8]) -> &'a [u8] {
        let next = match self.position {
            Position::Skipping => memchr::memchr(b'\n', chunk),
            Position::InString => memchr::memchr3(b'"', b'\\', b'\n', chunk),
            _ => return chunk,
        };
        let (passed, rest) = chunk.split_at(next.unwrap_or(chunk.len()));
        self.keep(passed);
        rest
    }

    fn read(&mut self, byte: u8) {
        let is_in_message = self.depth == 1 + usize::from(self.is_batch);
        match (self.position, byte) {
            (Position::InString, b'\\') => self.position = Position::AfterBackslash,
            (Position::InString, _) => {
                self.position = Position::BetweenStrings;
                if std::mem::take(&mut self.message.awaits_method) {
                    let has_span = !METHODS_WITHOUT_SPANS.contains(&&self.text[..]);
                    self.message.has_method_with_span = has_span;
                }
            }
            (Position::AfterBackslash, _) => {
                self.keep(&[byte]);
                self.position = Position::InString;
            }
            (_, b' ' | b'\t' | b'\r') => self.position = Position::BetweenStrings,
            (_, b'{' | b'[') => {
                self.is_batch |= self.depth == 0 && byte == b'[';
                self.depth += 1;
                self.message.awaits_method = false;
                self.position = Position::BetweenStrings;
            }
            _ if self.depth == 0 => self.position = Position::Skipping,
            (_, b'}' | b']') => {
                self.depth -= 1;
                if is_in_message {
                    self.leave_message();
                }
            }
            (_, b'"') => {
                self.text.clear();
                self.position = Position::InString;
            }
            (_, b':') if is_in_message => self.read_key(),
            _ => self.message.awaits_method = false,
        }
    }

    fn read_key(&mut self) {
        match &self.text[..] {
            b"jsonrpc" => self.message.has_version = true,
            b"method" => self.message.awaits_method = true,
            b"result" | b"error" => self.leave_message(),
            _ => {}
        }
    }

    fn leave_message(&mut self) {
        self.message = Members::default();
        if !self.is_batch {
            self.position = Position::Skipping;
        }
    }

    fn keep(&mut self, bytes: &[u8]) {
        let fitting = &bytes[..bytes.len().min(self.text.remaining_capacity())];
        _ = self.text.try_extend_from_slice(fitting);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINES: [(u64, &str); 13] = [
        (1, r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"method":"GET"}}"#),
        (1, r#"{"method":"ping","params":{"a":["}\"\\",{"result":1}]},"jsonrpc":"2.0","id":2}"#),
        (1, r#" { "jsonrpc" : "2.0", "method" : "notifications/cancelled" }"#),
        (
            2,
            r#"[{"jsonrpc":"2.0","method":"a"},{"jsonrpc":"2.0","result":1},{"method":"b","jsonrpc":"2.0"}]"#,
        ),
        (0, r#"[{"jsonrpc":"2.0"},{"method":"a"}]"#),
        (0, r#"{"jsonrpc":"2.0","method":"notifications/progress","params":{}}"#),
        (0, r#"{"jsonrpc":"2.0","method":"notifications\/message"}"#),
        (0, r#"{"id":"method","result":{"jsonrpc":"2.0","method":"a"},"jsonrpc":"2.0"}"#),
        (0, r#"{"jsonrpc":"2.0","method":null,"id":"a"}"#),
        (0, r#"{"level":"info","method":"GET"}"#),
        (0, r#"INFO got {"jsonrpc":"2.0","method":"a"}"#),
        (0, r#"{"jsonrpc":"2.0","method":"unfinished\"#),
        (0, "]}"),
    ];

    #[test]
    fn only_messages_that_would_have_spans_count() {
        for (calls, line) in LINES {
            assert_eq!(CallCounter::default().push(line.as_bytes()), calls, "{line}");
        }
    }

    #[test]
    fn the_count_is_the_same_however_the_bytes_arrive() {
        let stream = LINES.map(|(_, line)| format!("{line}\r\n")).concat().repeat(2);
        for size in 1..100 {
            let mut counter = CallCounter::default();
            let calls: u64 = stream.as_bytes().chunks(size).map(|it| counter.push(it)).sum();
            assert!(calls == 10 && !counter.is_mid_line(), "{calls} in chunks of {size}");
        }
    }
}
