//! Puts a record back on one line after a tool such as `jq` has indented it.

/// A record whose lines are being collected.
pub struct Indented {
    /// The indentation of its opening brace, which its closing brace has too.
    margin: usize,
    /// The text so far, without the white space between its tokens.
    pub text: Vec<u8>,
}

impl Indented {
    /// Begins a record if `line` is an opening brace alone.
    pub fn begun_by(line: &[u8]) -> Option<Self> {
        (line.trim_ascii() == b"{").then(|| Self { margin: margin_of(line), text: b"{".into() })
    }

    /// Whether `line` begins another record, so that this one was cut short.
    pub fn is_interrupted_by(&self, line: &[u8]) -> bool {
        margin_of(line) <= self.margin && line.trim_ascii().starts_with(b"{")
    }

    /// Adds a line, and says whether it ends the record.
    pub fn add(&mut self, line: &[u8]) -> bool {
        if margin_of(line) <= self.margin && matches!(line.trim_ascii(), b"}" | b"},") {
            self.text.push(b'}');
            return true;
        }
        // A JSON string never spans lines.
        let (mut in_string, mut is_escaped) = (false, false);
        for &byte in line {
            if in_string || !byte.is_ascii_whitespace() {
                self.text.push(byte);
            }
            in_string ^= byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
        }
        false
    }
}

fn margin_of(line: &[u8]) -> usize {
    line.len() - line.trim_ascii_start().len()
}
