//! The limits on the spans that wait in memory, and on one request.

use super::support::*;
use crate::delivery::outbox::{Outbox, UnsentRange};
use crate::health::Health;
use crate::otlp::batch::{EncodedSpan, SpanBatch};

fn padded(count: u64, size: usize) -> Vec<EncodedSpan> {
    let mut spans = spans(0..count);
    for span in &mut spans {
        pad(span, size);
    }
    spans
}

#[test]
fn beyond_8_mib_the_oldest_spans_are_evicted_and_must_be_taken_first() {
    let outbox = Outbox::default();
    let mut spans = padded(10, (1 << 20) - 1000);
    let offsets: Vec<_> = spans.iter().map(|span| span.offset).collect();
    let last_two = spans.split_off(8);
    outbox.put(spans);
    assert_eq!(outbox.take_evicted(), None);

    outbox.put(last_two);
    assert_eq!(outbox.len(), 10);
    assert!(outbox.next().is_none());
    assert_eq!(outbox.take_evicted(), Some(UnsentRange { through: offsets[1], count: 2 }));
    let rest: Vec<_> = std::iter::from_fn(|| outbox.next()).map(|span| span.offset).collect();
    assert_eq!(rest, offsets[2..]);
}

#[test]
fn evicted_spans_are_taken_one_segment_at_a_time() {
    let (outbox, health, file) =
        (Outbox::default(), Health::default(), tempfile::NamedTempFile::new().unwrap());
    let mut spans = padded(7, 5 << 20).into_iter();
    for (after_seq, count) in [(0, 3), (100, 2), (200, 2)] {
        outbox.segments.add(file.path().into(), after_seq, &health);
        health.made.add(count);
        outbox.put(spans.by_ref().take(count as usize).collect());
    }
    let taken = Vec::from_iter(std::iter::from_fn(|| outbox.take_evicted()));
    assert_eq!(Vec::from_iter(taken.iter().map(|range| range.count)), [3, 2, 1]);
    assert_eq!([taken[0].through.seq, taken[1].through.seq], [101, 201]);
}

#[test]
fn a_span_that_is_taken_out_frees_its_room() {
    let outbox = Outbox::default();
    for span in padded(3, 5 << 20) {
        outbox.put(vec![span]);
        assert!(outbox.next().is_some());
    }
}

#[test]
fn a_batch_is_full_at_its_span_limit_or_at_1_mib() {
    let sizes = |spans: Vec<EncodedSpan>, max_spans| {
        let mut spans = spans.into_iter();
        std::iter::from_fn(|| SpanBatch::fill(&mut spans, max_spans))
            .map(|batch| batch.spans)
            .collect::<Vec<_>>()
    };
    assert_eq!(sizes(spans(0..5), 2), [2, 2, 1]);
    assert_eq!(sizes(padded(5, 300 << 10), 1024), [4, 1]);
}
