//! Says where a feed's records came from, so that one span can be read again later.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use toolspan_core::analysis::Analyzer;
use toolspan_core::event::{Event, Outcome};
use toolspan_core::ids::{RecordingId, SpanId};
use toolspan_core::prices::{Prices, Repricer};
use toolspan_core::record::header::Header;

use crate::folder::Recording;
use crate::reader::Reader;

/// How many records before a span's first one are read again, to learn the state of its session.
const LOOKBACK: u64 = 20_000;

#[derive(Clone)]
pub enum Source {
    Recording(Recording),
    /// The files are in the order of their first records.
    Files(Arc<[PathBuf]>),
}

/// Holds enough to read one span again, so that its content need not stay in memory.
#[derive(Clone)]
pub struct Bookmark {
    pub source: Source,
    pub recording: RecordingId,
    pub header: Arc<Header>,
    pub prices: Option<Prices>,
}

pub fn in_order(files: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    for file in &files {
        file.metadata().with_context(|| format!("cannot read {}", file.display()))?;
    }
    // A recording's records must be read in order, across its segments or a rotated log's parts.
    let with_first_record = |file: PathBuf| {
        let first = file.is_file().then(|| Reader::open(&file).ok()?.next());
        (first.map(|first| first.map(|it| (it.time, it.recording, it.seq))), file)
    };
    let mut files = Vec::from_iter(files.into_iter().map(with_first_record));
    files.sort();
    // A later segment can begin with an earlier time. So the files that begin in one recording keep
    // their places, but fill them in the order of their records' numbers.
    let mut by_recording = BTreeMap::<_, BTreeSet<_>>::new();
    for (place, (first, _)) in files.iter().enumerate() {
        if let Some(Some((_, recording, seq))) = first {
            by_recording.entry(*recording).or_default().insert((*seq, place));
        }
    }
    let ordered = files.iter().map(|(first, file)| {
        let next = first
            .flatten()
            .and_then(|(_, recording, _)| by_recording.get_mut(&recording)?.pop_first());
        next.map_or(file, |(_, place)| &files[place].1).clone()
    });
    Ok(ordered.collect())
}

impl Source {
    /// The files that may hold the record numbered `seq`, or later ones.
    fn files_from(&self, seq: u64) -> Vec<PathBuf> {
        match self {
            // A pipe cannot be read twice.
            Self::Files(files) => files.iter().filter(|file| file.is_file()).cloned().collect(),
            Self::Recording(recording) => recording.segments_from(seq),
        }
    }
}

impl Bookmark {
    /// Reads the event of the span that the record numbered `seq` opened. If the records stop before
    /// the span ends, its outcome is `if_open`.
    pub fn reread(&self, seq: u64, span: SpanId, if_open: Outcome) -> Option<Event> {
        let mut analyzer = Analyzer::new(self.header.clone());
        let mut repricer = self.prices.clone().map(Repricer::new);
        let mut reprice = |record| match &mut repricer {
            Some(repricer) => repricer.reprice(record),
            None => Some(record),
        };
        let wanted = |analyzer: &mut Analyzer| {
            let mut events = analyzer.take_events().into_iter().map(|(_, event)| event);
            events.find(|event| event.position().is_some_and(|position| position.own.span == span))
        };
        for path in self.source.files_from(seq) {
            let mut records = Reader::open(&path).ok()?;
            records.only_from = Some((self.recording, seq.saturating_sub(LOOKBACK)));
            let records = records.filter(|record| record.recording == self.recording);
            for record in records.filter_map(&mut reprice) {
                analyzer.feed(record);
                if let Some(event) = wanted(&mut analyzer) {
                    return Some(event);
                }
            }
        }
        analyzer.end_without_exit(if_open);
        wanted(&mut analyzer)
    }
}
