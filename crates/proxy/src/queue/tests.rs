//! What a full queue keeps, and what it counts.

use toolspan_core::event::{Event, Problem};
use toolspan_core::observation::{Loss, Observation, Stream};
use toolspan_core::record::Exit;
use toolspan_core::testing::{Transcript, call};

use super::channel::FULL_BYTES;
use super::*;

/// Takes so many bytes of the queue until it is next read.
fn fill(queue: &QueueSender, bytes: usize) {
    queue.send(Observation::Bytes(Stream::Stderr, vec![0; bytes].into()));
}

/// Reads the whole queue, but for what filled it.
fn drain(receiver: &QueueReceiver, mut see: impl FnMut(Observation)) {
    let mut batch = Batch::default();
    while receiver.backlog() > 0 {
        receiver.take(&mut batch);
        for (_, observation) in batch.drain() {
            if !matches!(&observation, Observation::Bytes(Stream::Stderr, it) if it.len() > 1 << 20)
            {
                see(observation);
            }
        }
    }
}

fn drained(receiver: &QueueReceiver) -> Vec<String> {
    let mut seen = Vec::new();
    drain(receiver, |observation| {
        seen.push(match observation {
            Observation::Bytes(_, bytes) => format!("{} bytes", bytes.len()),
            Observation::Lost(_, Loss { bytes, calls }) => format!("lost {bytes}, {calls} calls"),
            _ => "end".into(),
        })
    });
    seen
}

#[test]
fn a_stream_that_never_goes_on_still_has_its_whole_loss_reported() {
    let line = b"{\"jsonrpc\":\"2.0\",\"method\":\"a\"}\n";
    for exits in [false, true] {
        let (queue, receiver) = channel();
        let mut requests = queue.stream(Stream::Stdin);
        fill(&queue, FULL_BYTES);
        for _ in 0..1000 {
            requests.copy(line);
        }
        let mut expected = vec!["lost 31, 1 calls", "lost 30969, 999 calls"];
        if exits {
            queue.send_exit(Exit::default());
            expected.push("end");
        }
        assert_eq!(drained(&receiver), expected);
    }
}

#[test]
fn large_chunks_are_lost_first_and_small_lines_still_pass() {
    let (queue, receiver) = channel();
    let [mut results, mut errors] = [Stream::Stdout, Stream::Stderr].map(|it| queue.stream(it));
    fill(&queue, MAX_QUEUED_BYTES);
    results.copy(&[b'x'; 5000]);
    results.copy(&[&b"its end\n"[..], &b"small\n".repeat(1000)].concat());
    errors.copy(&[b'x'; 5000]);
    errors.copy(b"its end");
    drop(errors);
    let lost = |bytes| format!("lost {bytes}, 0 calls");
    let expected = [lost(5000), lost(8), "6000 bytes".into(), lost(5000), lost(7), "end".into()];
    assert_eq!(drained(&receiver), expected);
}

#[test]
fn a_full_queue_takes_no_call_until_it_has_room_for_many() {
    let (queue, receiver) = channel();
    let step = (FULL_BYTES - MAX_QUEUED_BYTES) * 3 / 4;
    for bytes in [step, step, FULL_BYTES - 2 * step] {
        assert!(queue.has_room());
        fill(&queue, bytes);
    }
    for has_room in [false, true] {
        receiver.take(&mut Batch::default());
        assert_eq!(queue.has_room(), has_room);
    }
}

#[test]
fn each_request_has_a_span_or_is_counted_wherever_a_loss_begins_and_ends() {
    let lines = (0..4).map(|id| format!("{}\n", call(id, "tool"))).collect::<String>();
    let length = lines.len() / 4;
    // The second size leaves no reserve in which to finish a line.
    for filled in [FULL_BYTES, 2 * FULL_BYTES] {
        for begins in (0..2 * length).step_by(7) {
            let (queue, receiver) = channel();
            let mut talk: Transcript = Transcript::new();
            let mut requests = queue.stream(Stream::Stdin);
            let (before, rest) = lines.as_bytes().split_at(begins);
            let (during, after) = rest.split_at(length + begins / 3);
            requests.copy(before);
            fill(&queue, filled);
            during.chunks(50).for_each(|chunk| requests.copy(chunk));
            drain(&receiver, |observation| _ = talk.see(observation));
            requests.copy(after);
            drop(requests);
            drain(&receiver, |observation| _ = talk.see(observation));
            let calls = talk.finish().into_iter().map(|event| match event {
                Event::Operation(_) => 1,
                Event::Finding(finding) if let Problem::Gap { calls, .. } = finding.problem => {
                    calls
                }
                _ => 0,
            });
            assert_eq!(calls.sum::<u64>(), 4, "from byte {begins}, with {filled} queued");
        }
    }
}

#[test]
fn a_long_queue_is_freed_as_it_is_read() {
    let (queue, receiver) = channel();
    let (mut stream, mut batch) = (queue.stream(Stream::Stdin), Batch::default());
    for _ in 0..50_000 {
        stream.copy(&[b'\n'; 200]);
    }
    let mut items = 0;
    while let before @ 1.. = receiver.backlog() {
        receiver.take(&mut batch);
        assert!((1..=1 << 20).contains(&(before - receiver.backlog())));
        items += batch.drain().count();
    }
    assert_eq!(items, 50_000);
}
