//! What several fuzz targets share.

use http::{Response, Uri, request};
use jiff::Timestamp;
use toolspan_core::facts::FactExtractor;
use toolspan_core::ids::{ExchangeId, Key, RecordingId};
use toolspan_core::observation::{Direction, Load, Observation, Stream};
use toolspan_core::observer::{Config, Observer, Output};
use toolspan_core::record::header::{Header, Target};
use toolspan_core::record::{CloseReason, Entry, Record};
use toolspan_core::redact::Redactor;
use toolspan_core::tokens::Counter;
use toolspan_core::wire::channels;
use toolspan_core::wire::heads::{RequestHead, ResponseHead};

pub const NOW: Timestamp = Timestamp::UNIX_EPOCH;
pub static REDACTOR: Redactor = Redactor::new(Vec::new());

/// The chunk size is derived from the input's length. So a seed can be plain traffic with no
/// prefix, and the fuzzer still varies the size.
pub fn chunk_size(input: &[u8]) -> usize {
    1 + input.len() % 13
}

pub fn with_extractor<T>(extract: impl FnOnce(&FactExtractor) -> T) -> T {
    let counter = &Counter::heuristic();
    extract(&FactExtractor { counter, redactor: &REDACTOR, key: &Key::ZERO, capture_content: true })
}

pub fn line_of(record: &Record) -> String {
    let mut line = Vec::new();
    record.write_line(&mut line, true);
    String::from_utf8(line).expect("a record is text")
}

/// Checks that a record reads back as it was written. One that did not would be missing from every
/// later export.
pub fn assert_survives_recording(entry: Entry) {
    let recording = RecordingId::ZERO;
    let line = line_of(&Record { time: NOW, recording, seq: 1, entry, body: None });
    let read = Record::parse(&line).expect("a readable record").expect("a known type");
    assert_eq!(line_of(&read), line);
}

/// Plays one exchange with a model API into an observer. Every call that begins must also end.
pub fn observe_model_exchange(
    request: request::Builder,
    status: u16,
    (header, value): (&str, &str),
    traffic: Vec<(Direction, Vec<u8>)>,
) {
    let (request, ()) = request.body(()).expect("a request").into_parts();
    let response = Response::builder().status(status).header(header, value);
    let (response, ()) = response.body(()).expect("a response").into_parts();
    let channel = channels::to_model_api(&request, &Uri::from_static("http://model.test"));
    let (id, head) = (ExchangeId(0), RequestHead::new(&request, channel));
    let response = ResponseHead::new(&response, head.copy_plan(), None);
    let mut observations =
        vec![Observation::Request(id, Box::new(head)), Observation::Response(id, response)];
    observations.extend(
        traffic.into_iter().map(|(direction, bytes)| {
            Observation::Bytes(Stream::Body(id, direction), bytes.into())
        }),
    );
    observations.push(Observation::End(Stream::Body(id, Direction::Response)));
    observations.push(Observation::Closed(id, CloseReason::Complete, None));

    let mut header = Header::new("fuzz".into(), Target::ModelApis, NOW, Key::ZERO);
    header.spans.capture_content = true;
    let mut observer = Observer::new(Config {
        recording: RecordingId::ZERO,
        header: header.into(),
        key: Key::ZERO,
        redactor: Redactor::new(Vec::new()),
        keeps_bodies: true,
        prices: Default::default(),
    });
    for observation in observations {
        observer.handle(NOW, observation, Load::Light);
        while let Some(output) = observer.poll() {
            if let Output::Record(record) = output {
                assert_survives_recording(record.entry.clone());
            }
        }
    }
    assert_eq!(observer.calls_in_flight(), 0);
}
