//! Reads records from a recording or tee log. A damaged file still yields its good part.

mod decompress;
mod foreign;
mod indented;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use memchr::memmem;
use toolspan_core::ids::RecordingId;
use toolspan_core::record::header::FORMAT;
use toolspan_core::record::{Entry, Record};
use toolspan_core::text::counted;

use self::decompress::Decompressed;
use self::indented::Indented;

/// This leaves room for the largest message with every byte escaped.
const MAX_LINE_BYTES: u64 = 512 << 20;
/// The line buffer shrinks to this after a long line, since a recording may be followed for days.
const KEPT_BYTES: usize = 1 << 20;

pub struct Reader<R = File> {
    lines: BufReader<DecodeReaderBytes<Decompressed<R>, Vec<u8>>>,
    line: Vec<u8>,
    indented: Option<Indented>,
    line_number: u64,
    records: u64,
    unreadable: u64,
    first_unreadable: u64,
    /// What the unreadable lines seem to be. It is said only if no line is a record.
    seems_to_be: Option<&'static str>,
    stopped_by: Option<String>,
    has_reported_damage: bool,
    /// Whether the file is still being written. If so, an unterminated last line waits for its end.
    pub is_growing: bool,
    /// If this is set, lines of other recordings and lines before this record number are not parsed.
    pub only_from: Option<(RecordingId, u64)>,
}

impl Reader {
    pub fn open(path: &Path) -> io::Result<Self> {
        File::open(path).map(Self::new)
    }
}

impl<R: Read> Reader<R> {
    pub fn new(source: R) -> Self {
        let source = Decompressed::new(source);
        let text =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        Self {
            lines: BufReader::with_capacity(64 << 10, text),
            line: Vec::new(),
            indented: None,
            seems_to_be: None,
            line_number: 0,
            records: 0,
            unreadable: 0,
            first_unreadable: 0,
            stopped_by: None,
            has_reported_damage: false,
            is_growing: false,
            only_from: None,
        }
    }

    /// Describes in one line what could not be read. It does so only once for each file.
    pub fn new_damage(&mut self) -> Option<String> {
        if self.has_reported_damage {
            return None;
        }
        let damage = self.damage()?;
        self.has_reported_damage = true;
        Some(damage)
    }

    /// Whether the file has content, but has given no record.
    pub fn is_unusable(&self) -> bool {
        self.records == 0 && (self.unreadable > 0 || self.stopped_by.is_some())
    }

    fn damage(&self) -> Option<String> {
        match (&self.stopped_by, self.records, self.unreadable) {
            (Some(reason), ..) => Some(reason.clone()),
            (_, 0, 0) if self.is_growing => None,
            (_, 0, 0) => Some("the file is empty".into()),
            (_, 0, _) => Some(
                self.seems_to_be.unwrap_or("this is not a toolspan recording or tee log").into(),
            ),
            (.., 0) => None,
            (.., unreadable) => Some(format!(
                "skipped {}, the first at line {}",
                counted(unreadable, "unreadable line"),
                self.first_unreadable
            )),
        }
    }

    /// Reads into `self.line`, and says whether a line is ready. A line over the limit is cut.
    fn read_line(&mut self) -> io::Result<bool> {
        let room = MAX_LINE_BYTES - self.line.len() as u64;
        self.lines.by_ref().take(room).read_until(b'\n', &mut self.line)?;
        if !self.line.ends_with(b"\n") {
            if self.line.len() as u64 == MAX_LINE_BYTES {
                self.lines.skip_until(b'\n')?;
            } else if self.is_growing || self.line.is_empty() {
                return Ok(false);
            }
        }
        self.line_number += 1;
        Ok(true)
    }

    /// Gives the record that ends on `line`, if one does.
    fn take_line(&mut self, line: &[u8]) -> Option<Record> {
        let is_broken = |record: &mut Indented| {
            record.is_interrupted_by(line)
                || (record.text.len() + line.len()) as u64 > MAX_LINE_BYTES
        };
        if let Some(broken) = self.indented.take_if(is_broken) {
            self.skip_unreadable(&broken.text);
        }
        let Some(record) = &mut self.indented else {
            self.indented = Indented::begun_by(line);
            return if self.indented.is_some() { None } else { self.parse(line.trim_ascii()) };
        };
        let is_whole = record.add(line);
        let record = self.indented.take_if(|_| is_whole)?;
        self.parse(&record.text)
    }

    fn skip_unreadable(&mut self, line: &[u8]) {
        if self.unreadable == 0 {
            self.first_unreadable = self.line_number;
        }
        self.unreadable += 1;
        if self.records == 0 && self.seems_to_be.is_none() {
            self.seems_to_be = foreign::describe(line);
        }
    }

    fn parse(&mut self, line: &[u8]) -> Option<Record> {
        // `jq --slurp` puts the records in an array.
        if matches!(line, b"" | b"[" | b"]")
            || self.only_from.is_some_and(|(recording, seq)| !may_be_from(line, recording, seq))
        {
            return None;
        }
        match str::from_utf8(line).ok().and_then(|line| Record::parse(line).ok()) {
            Some(Some(Record { entry: Entry::Start(header), .. })) if header.format > FORMAT => {
                self.stopped_by = Some(format!(
                    "line {} is in format {}, which needs a newer toolspan",
                    self.line_number, header.format
                ));
                None
            }
            Some(record) => {
                self.records += u64::from(record.is_some());
                record
            }
            None => {
                self.skip_unreadable(line);
                None
            }
        }
    }
}

/// A quick check that avoids parsing. It may accept a line that is not wanted, but rejects none that is.
fn may_be_from(line: &[u8], recording: RecordingId, first_seq: u64) -> bool {
    const SEQ: &[u8] = br#""seq":"#;
    let seq = memmem::find(line, SEQ).and_then(|at| {
        let digits = line[at + SEQ.len()..].split(|byte| *byte == b',').next()?;
        str::from_utf8(digits).ok()?.trim().parse::<u64>().ok()
    });
    seq.is_none_or(|seq| seq >= first_seq)
        && memmem::find(line, recording.to_string().as_bytes()).is_some()
}

/// If the file is growing, the reader may give more records after it has given `None`.
impl<R: Read> Iterator for Reader<R> {
    type Item = Record;

    fn next(&mut self) -> Option<Record> {
        while self.stopped_by.is_none() {
            match self.read_line() {
                Ok(true) => {
                    let line = std::mem::take(&mut self.line);
                    let record = self.take_line(&line);
                    self.line = line;
                    self.line.clear();
                    self.line.shrink_to(KEPT_BYTES);
                    if record.is_some() {
                        return record;
                    }
                }
                Ok(false) => {
                    if let Some(unfinished) = self.indented.take_if(|_| !self.is_growing) {
                        self.skip_unreadable(&unfinished.text);
                    }
                    return None;
                }
                Err(error) => self.stopped_by = Some(error.to_string()),
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_buffer_shrinks_after_a_long_line() {
        let line = "x".repeat(4 * KEPT_BYTES) + "\n";
        let mut reader = Reader::new(line.as_bytes());
        assert!(reader.next().is_none());
        assert_eq!(reader.unreadable, 1);
        assert!(reader.line.capacity() <= KEPT_BYTES);
    }
}
