//! Checks that any recording, however damaged, can be read and analysed into valid spans and a
//! report.

use std::io::Read;

use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use toolspan_core::analysis::{DisplayOptions, Replay, Replayed};
use toolspan_core::event::Outcome;
use toolspan_core::record::Record;
use toolspan_export::delivery;
use toolspan_store::reader::Reader;

use super::support::line_of;
use crate::report::Tally;

pub fn recording(input: &[u8]) {
    let records: Vec<_> = Reader::new(input).collect();
    let lines: String = records.iter().map(line_of).collect();
    // The lines arrive in two reads, as they do when a growing file is followed.
    let (first, second) = lines.as_bytes().split_at(lines.len() / 2);
    let reread: String = Reader::new(first.chain(second)).map(|it| line_of(&it)).collect();
    assert_eq!(reread, lines);

    let display = input.len().is_multiple_of(2).then(DisplayOptions::default);
    let mut tally = Tally::default();
    for replayed in replay(records, display) {
        tally.add(&replayed.header, &replayed.event);
        if let Some(encoded) = delivery::encode(replayed) {
            let span = Span::decode(encoded.bytes).expect("a span is protobuf");
            assert!(span.start_time_unix_nano <= span.end_time_unix_nano, "{span:?}");
        }
    }
    let report = tally.report(None);
    assert!(serde_json::to_string(&report).is_ok());
    let text = report.to_string();
    let is_control_code = |character: char| character.is_control() && character != '\n';
    assert!(!console::strip_ansi_codes(&text).contains(is_control_code), "{text:?}");
}

fn replay(records: Vec<Record>, display: Option<DisplayOptions>) -> Vec<Replayed> {
    let mut replay = Replay::new(display);
    let mut events: Vec<_> = records.into_iter().flat_map(|record| replay.feed(record)).collect();
    events.extend(replay.end(Outcome::Unanswered));
    events
}
