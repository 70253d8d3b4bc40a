//! An index's bytes: one protobuf message, compressed with zstd, which adds a checksum.
//!
//! Most calls differ only in their ids, times and sizes. So an index has a row of those for each event,
//! and holds the rest of the event once, as a *template* in JSON. Reading an event copies its template.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::ops::RangeInclusive;
use std::sync::Arc;

use prost::Message;
use toolspan_core::analysis::Replayed;
use toolspan_core::event::Event;
use toolspan_core::ids::RecordingId;
use toolspan_core::record::EventOffset;
use toolspan_core::record::header::Header;

use super::call::CallFigures;

/// The most bytes of one index, once it is decompressed.
const MAX_BYTES: u64 = 256 << 20;
const COMPRESSION_LEVEL: i32 = 1;

#[derive(Message)]
struct Stored {
    #[prost(string, tag = "1")]
    stamp: String,
    #[prost(uint64, tag = "2")]
    first_seq: u64,
    #[prost(uint64, tag = "3")]
    last_seq: u64,
    /// The recording's id and header, in JSON. They are `null` if there are no events.
    #[prost(string, tag = "4")]
    origin: String,
    #[prost(string, repeated, tag = "5")]
    templates: Vec<String>,
    #[prost(message, repeated, tag = "6")]
    rows: Vec<Row>,
}

#[derive(Message)]
struct Row {
    #[prost(uint32, tag = "1")]
    template: u32,
    #[prost(uint64, tag = "2")]
    seq: u64,
    #[prost(uint32, tag = "3")]
    index: u32,
    #[prost(message, optional, tag = "4")]
    call: Option<CallFigures>,
}

type Origin = Option<(RecordingId, Arc<Header>)>;

#[derive(Default)]
pub struct Builder {
    origin: Origin,
    /// Each template, with its number.
    templates: HashMap<String, u32>,
    rows: Vec<Row>,
}

/// A segment's events, without what [`CallFigures::take`] leaves out.
pub struct Index {
    /// The numbers of the segment's records.
    pub records: RangeInclusive<u64>,
    origin: Origin,
    templates: Vec<Event>,
    rows: Vec<Row>,
}

impl Builder {
    /// Gives `None` if an index cannot hold the event.
    pub fn add(
        &mut self,
        Replayed { recording, header, offset, mut event }: Replayed,
    ) -> Option<()> {
        let (_, first_header) = self.origin.get_or_insert_with(|| (recording, header.clone()));
        if !Arc::ptr_eq(first_header, &header) {
            return None;
        }
        let call = match &mut event {
            Event::Operation(operation) => Some(CallFigures::take(operation)?),
            _ => None,
        };
        let unused = self.templates.len() as u32;
        let template = *self.templates.entry(serde_json::to_string(&event).ok()?).or_insert(unused);
        self.rows.push(Row { template, seq: offset.seq, index: offset.index, call });
        Some(())
    }

    pub fn finish(self, stamp: &str, records: RangeInclusive<u64>) -> Option<Vec<u8>> {
        let mut templates = Vec::from_iter(self.templates);
        templates.sort_by_key(|(_, number)| *number);
        let stored = Stored {
            stamp: stamp.into(),
            first_seq: *records.start(),
            last_seq: *records.end(),
            origin: serde_json::to_string(&self.origin).ok()?,
            templates: templates.into_iter().map(|(template, _)| template).collect(),
            rows: self.rows,
        };
        let mut encoder = zstd::Encoder::new(Vec::new(), COMPRESSION_LEVEL).ok()?;
        encoder.include_checksum(true).ok()?;
        encoder.write_all(&stored.encode_to_vec()).ok()?;
        encoder.finish().ok()
    }
}

impl Index {
    /// Gives `None` if the index is damaged, or has another stamp.
    pub fn decode(file: impl Read, stamp: &str) -> Option<Self> {
        let mut bytes = Vec::new();
        zstd::Decoder::new(file).ok()?.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
        if bytes.len() as u64 == MAX_BYTES {
            return None;
        }
        let stored = Stored::decode(&bytes[..]).ok().filter(|stored| stored.stamp == stamp)?;
        let templates = stored.templates.iter().map(|json| serde_json::from_str(json).ok());
        let mut templates: Vec<_> = templates.collect::<Option<_>>()?;
        share_handshakes(&mut templates);
        let mut origin: Origin = serde_json::from_str(&stored.origin).ok()?;
        if let Some((_, header)) = &mut origin {
            // Indexes are made for display, and no header's JSON holds this.
            Arc::make_mut(header).spans.whole_bodies = true;
        }
        let is_sound = stored.rows.iter().all(|row| (row.template as usize) < templates.len());
        is_sound.then_some(Self {
            records: stored.first_seq..=stored.last_seq,
            origin,
            templates,
            rows: stored.rows,
        })
    }

    pub fn event(&self, at: usize) -> Option<Replayed> {
        let (row, (recording, header)) = self.rows.get(at).zip(self.origin.as_ref())?;
        let mut event = self.templates[row.template as usize].clone();
        if let (Event::Operation(operation), Some(call)) = (&mut event, &row.call) {
            call.restore(operation);
        }
        let offset = EventOffset { seq: row.seq, index: row.index };
        Some(Replayed { recording: *recording, header: header.clone(), offset, event })
    }
}

/// The analysis gives a session's calls one handshake, and totals save work when they see it again.
fn share_handshakes(templates: &mut [Event]) {
    let mut last = Arc::default();
    for template in templates {
        if let Event::Operation(operation) = template {
            if operation.handshake != last {
                last = operation.handshake.clone();
            }
            operation.handshake = last.clone();
        }
    }
}
