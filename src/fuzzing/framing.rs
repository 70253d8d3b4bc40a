//! Checks the splitting of streams into frames. The frames must not depend on how the bytes arrive,
//! and no forwarded byte may change by mistake.

use bytes::Bytes;
use toolspan_core::wire::call_counter::CallCounter;
use toolspan_core::wire::frame::{Content, EDGE_BYTES, Frame, FrameBuffer};
use toolspan_core::wire::lines::Lines;
use toolspan_core::wire::sse::{SseEvent, SseParser};
use toolspan_proxy::http::StreamRewrite;
use toolspan_proxy::http::headers::Origins;
use toolspan_proxy::stdio::whole_lines::WholeLines;

use super::support::{NOW, chunk_size};
use crate::run::endpoint::EndpointRewrite;

/// The frame limit is small, so that short inputs reach it.
const LIMIT: usize = 40;

pub fn framing(input: &[u8]) {
    lines(input);
    counted_calls(input);
    events(input);
    gaps(input);
    long_frame(input);
    whole_lines(input);
    endpoint(input);
}

/// The frame that `bytes` must become under `limit`.
fn expected_frame(bytes: &[u8], limit: usize) -> Frame {
    let edge = EDGE_BYTES.min(bytes.len());
    let content = if bytes.len() <= limit {
        Content::Whole(bytes.into())
    } else {
        Content::Cut { head: bytes[..edge].into(), tail: bytes[bytes.len() - edge..].into() }
    };
    Frame { content, size: bytes.len() as u64, began: NOW }
}

/// Makes cut frames comparable. Under a limit this small, the length of a head depends on the chunk
/// that crossed the limit.
fn normalised(mut frame: Frame) -> Frame {
    if let Content::Cut { head, .. } = &mut frame.content {
        head.truncate(LIMIT);
    }
    frame
}

fn counted_calls(input: &[u8]) {
    let mut counter = CallCounter::default();
    let calls: u64 = input.chunks(chunk_size(input)).map(|chunk| counter.push(chunk)).sum();
    assert_eq!(calls, CallCounter::default().push(input));
}

fn lines(input: &[u8]) {
    let mut lines = Lines::new(LIMIT);
    let mut read: Vec<_> =
        input.chunks(chunk_size(input)).flat_map(|chunk| lines.push(chunk, NOW)).collect();
    read.extend(lines.end());
    let expected = input.split(|byte| *byte == b'\n').filter(|line| !line.is_empty());
    let expected = expected.map(|line| expected_frame(line, LIMIT));
    assert!(read.into_iter().map(normalised).eq(expected.map(normalised)));
}

fn events(input: &[u8]) {
    let mut expected = SseParser::new(usize::MAX).push(input, NOW);
    for frame in expected.iter_mut().filter_map(|event| event.data.as_mut()) {
        let Content::Whole(data) = &frame.content else { panic!("cut, with no limit") };
        assert!(!data.contains(&b'\r'));
        *frame = normalised(expected_frame(data, LIMIT));
    }
    let mut events = SseParser::new(LIMIT);
    let read = input.chunks(chunk_size(input)).flat_map(|chunk| events.push(chunk, NOW));
    let read = read.map(|event| SseEvent { data: event.data.map(normalised), ..event });
    assert_eq!(read.collect::<Vec<_>>(), expected);
}

/// Checks that the bytes before a gap have no effect on what is read after it.
fn gaps(input: &[u8]) {
    let (before, after) = input.split_at(input.len() / 2);
    let [with_past, without] = [before, b"\n"].map(|past| -> (Vec<Frame>, Vec<SseEvent>) {
        let (mut lines, mut events) = (Lines::new(LIMIT), SseParser::new(LIMIT));
        lines.push(past, NOW);
        lines.break_off();
        events.push(b"\n", NOW);
        events.push(past, NOW);
        events.break_off();
        (lines.push(after, NOW), events.push(after, NOW))
    });
    assert_eq!(with_past, without);
}

/// Checks a frame whose two ends do not overlap. The input is repeated until it is long enough.
fn long_frame(input: &[u8]) {
    let Some(repeats) = (3 * EDGE_BYTES).checked_div(input.len()) else { return };
    let long = input.repeat(repeats + 1);
    let limit = EDGE_BYTES + usize::from(input[0]) * 64;
    let mut buffer = FrameBuffer::new(limit);
    for chunk in long.chunks(chunk_size(input) * 499) {
        buffer.push(chunk, NOW);
        assert!(buffer.held() <= limit);
    }
    assert!(buffer.take() == Some(expected_frame(&long, limit)));
}

fn whole_lines(input: &[u8]) {
    let (mut lines, mut passed) = (WholeLines::new(LIMIT), Vec::new());
    for chunk in input.chunks(chunk_size(input)) {
        let deliver = |piece: &[u8], is_whole: bool| {
            let starts_line = passed.last().is_none_or(|last| *last == b'\n');
            assert_eq!(is_whole, starts_line && piece.ends_with(b"\n") && piece.len() <= LIMIT);
            passed.extend_from_slice(piece);
            Ok(())
        };
        lines.push(chunk, deliver).expect("delivery does not fail");
    }
    assert_eq!([passed, lines.rest()].concat(), input);
}

/// Checks the rewrite of a legacy `endpoint` event. It may change only the upstream's origin, once,
/// in the first line of data.
fn endpoint(input: &[u8]) {
    const OURS: &str = "https://stand-in.test";
    let find = |text, part: &str| memchr::memmem::find(text, part.as_bytes());
    for size in [chunk_size(input), usize::MAX] {
        let upstream = http::Uri::from_static("http://up/sse");
        let mut rewrite = EndpointRewrite::new(Origins { upstream, ours: OURS.into() });
        let chunks = input.chunks(size).map(Bytes::copy_from_slice);
        let mut passed: Vec<u8> = chunks.flat_map(|chunk| rewrite.pass(chunk)).collect();
        passed.extend(Box::new(rewrite).into_held().into_iter().flatten());
        if passed == input || find(input, OURS).is_some() {
            continue;
        }
        let at = memchr::memmem::find(&passed, OURS.as_bytes()).expect("only the origin changes");
        let (before, after) = (&passed[..at], &passed[at + OURS.len()..]);
        let origin = input.strip_prefix(before).and_then(|rest| rest.strip_suffix(after));
        let origin: http::Uri = origin.expect("the rest is intact").try_into().expect("an origin");
        assert!(origin.host().is_some_and(|host| host.eq_ignore_ascii_case("up")));
        let lines = before.split(|byte| b"\r\n".contains(byte));
        assert_eq!(lines.filter(|line| line.starts_with(b"data:")).count(), 1);
        assert!(find(input, "endpoint").is_some());
    }
}
