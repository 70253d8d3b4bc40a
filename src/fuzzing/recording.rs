//! A recording, however damaged, through the reader and the analysis to spans and a report.

use std::io::Read;

use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;

use super::line_of;
use crate::analysis::event::Outcome;
use crate::delivery;
use crate::recording::reader::Reader;
use crate::recording::record::Record;
use crate::replay::{Lens, Replay, Replayed};
use crate::report::Tally;

pub fn recording(input: &[u8]) {
    let records: Vec<_> = Reader::new(input).collect();
    let lines: String = records.iter().map(line_of).collect();
    // In two reads, as when a file is followed.
    let (first, second) = lines.as_bytes().split_at(lines.len() / 2);
    let reread: String = Reader::new(first.chain(second)).map(|it| line_of(&it)).collect();
    assert_eq!(reread, lines);

    let lens = input.len().is_multiple_of(2).then(Lens::default);
    let mut tally = Tally::default();
    for replayed in replay(records, lens) {
        tally.add(&replayed.header.server, &replayed.event);
        if let Some(encoded) = delivery::encode(replayed) {
            let span = Span::decode(encoded.bytes).expect("a span is protobuf");
            assert!(span.start_time_unix_nano <= span.end_time_unix_nano, "{span:?}");
        }
    }
    let report = tally.report(None);
    assert!(serde_json::to_string(&report).is_ok());
    let text = report.to_string();
    let is_obeyed = |character: char| character.is_control() && character != '\n';
    assert!(!console::strip_ansi_codes(&text).contains(is_obeyed), "{text:?}");
}

fn replay(records: Vec<Record>, lens: Option<Lens>) -> Vec<Replayed> {
    let mut replay = Replay::new(lens);
    let mut events: Vec<_> = records.into_iter().flat_map(|record| replay.feed(record)).collect();
    while let Some(run) = replay.open_runs().keys().next() {
        events.extend(replay.end_run(*run, Outcome::Unanswered));
    }
    events
}
