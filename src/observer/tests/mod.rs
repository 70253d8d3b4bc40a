mod exchanges;

use std::fs;
use std::path::{Path, PathBuf};

use jiff::SignedDuration;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::model_transcript::*;
use super::transcript::*;
use crate::analysis::event::Outcome;
use crate::analysis::findings::Problem;
use crate::queue::{MAX_QUEUED_BYTES, Seen, Stream};
use crate::recording::header::TracePer;
use crate::recording::message::Side;
use crate::recording::store::Store;
use crate::replay::events_in;

/// Messages that draw on so few ids, tasks and states that they often refer to each other.
fn any_line() -> impl Strategy<Value = (Side, Vec<u8>)> {
    let message = (0..14_u8, 0..3_u8, "\\PC{0,20}").prop_map(|(kind, id, words)| {
        let inputs = json!({"q": {"method": "elicitation/create"}});
        match kind {
            0 | 1 => request(id, "tools/call", json!({"name": "t", "arguments": {"q": words}, "_meta": {"progressToken": id}})),
            2 | 3 => text(id, &words),
            4 => error(id, -32603, &words),
            5 => notification("cancelled", json!({"requestId": id})),
            6 => notification("progress", json!({"progressToken": id, "progress": 0.1 * f64::from(id), "message": words})),
            7 => result(id, json!({"task": {"taskId": "k", "status": "working"}})),
            8 => request(id, "tasks/result", json!({"taskId": "k"})),
            9 => result(id, json!({"resultType": "input_required", "requestState": "s", "inputRequests": inputs})),
            10 => request(id, "tools/call", json!({"name": "t", "requestState": "s", "inputResponses": {"q": {"action": "accept"}}})),
            11 => result(id, json!({"protocolVersion": words, "serverInfo": {"name": words}, "tools": [{"name": words}]})),
            12 => request(id, "sampling/createMessage", json!({"systemPrompt": words, "temperature": 0.7})),
            _ => json!([call(id, "a"), call(id + 1, "b")]),
        }
    });
    let line = prop_oneof![9 => message.prop_map(|message| message.to_string().into_bytes()), 1 => any::<Vec<u8>>()];
    (prop_oneof![Just(Side::Client), Just(Side::Server)], line)
}

fn lines_of(path: &Path) -> Vec<Value> {
    fs::read_to_string(path)
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn replayed(paths: Vec<PathBuf>) -> Observed {
    let events: Vec<_> = events_in(paths, Some(Outcome::Unanswered)).collect();
    let Some(header) = events.first().map(|replayed| replayed.header.clone()) else {
        return Observed::default();
    };
    Observed::of(&header, events.into_iter().map(|replayed| replayed.event))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_chunking_gives_the_same_records(lines in prop::collection::vec(any_line(), 0..20), sizes in prop::collection::vec(1..40_usize, 1..8)) {
        let folder = tempfile::tempdir().unwrap();
        let stream = lines.into_iter().map(|(_, line)| line).collect::<Vec<_>>().join(&b"\r\n"[..]);
        let records = |name: &str, sizes: &[usize]| {
            let tee = folder.path().join(name);
            let mut talk = Transcript::with(|settings| (settings.tee, settings.store) = (Some(tee.clone()), Some(Store(folder.path().into()))));
            // With the tokenizer in hand, the records do not depend on when it came.
            talk.server(text("warm-up", "x")).so_far();
            let (mut rest, mut sizes) = (&stream[..], sizes.iter().cycle());
            while let Some(chunk) = rest.split_off(..rest.len().min(*sizes.next().unwrap())).filter(|chunk| !chunk.is_empty()) {
                talk.see(Seen::Bytes(Stream::Stdio(Side::Client), chunk.into()));
            }
            talk.finish();
            // The next run shares the key, and must not recall this one.
            fs::remove_dir_all(folder.path().join("runs")).unwrap();
            lines_of(&tee).into_iter().map(|mut record| { record["run"].take(); record }).collect::<Vec<_>>()
        };
        prop_assert_eq!(records("chunked", &sizes), records("whole", &[usize::MAX]));
    }

    #[test]
    fn a_recording_read_back_gives_the_live_spans(
        steps in prop::collection::vec((any_line(), prop_oneof![Just(0), Just(1), Just(4000)]), 0..150),
        captures: bool,
        per_session: bool,
    ) {
        let folder = tempfile::tempdir().unwrap();
        let (store, tee) = (Store(folder.path().into()), folder.path().join("tee"));
        let mut talk = Transcript::with(|settings| {
            (settings.store, settings.tee) = (Some(store.clone()), Some(tee.clone()));
            settings.retention.segment_bytes = 2000;
            settings.header.spans.capture_content = captures;
            settings.header.spans.trace_per = if per_session { TracePer::Session } else { TracePer::Call };
        });
        for ((from, line), seconds) in &steps {
            talk.line(*from, line);
            if *seconds > 0 {
                talk.wait(SignedDuration::from_secs(*seconds));
            }
        }
        let live = talk.finish();
        let segments: Vec<_> = store.runs()[0].segments().into_iter().map(|segment| segment.path).collect();
        prop_assert!(steps.len() < 50 || segments.len() > 2);
        prop_assert_eq!(&replayed(segments.clone()), &live);
        prop_assert_eq!(&replayed(vec![tee]), &live);
        // A segment stands alone, so retention can delete the ones before it.
        prop_assert!(live.spans.ends_with(&replayed(segments[segments.len() / 2..].to_vec()).spans));
    }

    #[test]
    fn a_taps_recording_read_back_gives_the_live_spans(
        steps in prop::collection::vec((0..3_usize, 0..6_u8, 0..5000_u64), 0..60),
        captures: bool,
    ) {
        let folder = tempfile::tempdir().unwrap();
        let store = Store(folder.path().into());
        let mut tap = Transcript::tap_with(|settings| {
            (settings.store, settings.prices) = (Some(store.clone()), vec!["m=0.7,1.3".parse().unwrap()]);
            settings.retention.segment_bytes = 2000;
            settings.header.spans.capture_content = captures;
        });
        let mut talks = [Talk::new("a"), Talk::new("b"), Talk::with_headers("c", &[("x-claude-code-session-id", "s")])];
        let mut requests = 0;
        for (talk, step, number) in steps {
            let talk = &mut talks[talk];
            requests += usize::from(step < 5);
            match step {
                0 | 1 => _ = talk.turn(&mut tap, number, &[("x", "t"), ("y", "u")]).results(&[("x", "one"), ("y", "two")][..=usize::from(step)]),
                2 => _ = talk.turn(&mut tap, number, &[]).add("user", json!("More")),
                3 => _ = tap.exchange(MESSAGES, &talk.headers, &talk.prompt, &json!({"error": "no"})),
                4 => _ = tap.ask(MESSAGES, &talk.headers, &talk.prompt),
                _ => _ = tap.wait(SignedDuration::from_secs(number as i64)),
            }
            tap.flush();
        }
        let live = tap.finish();
        prop_assert_eq!(live.spans.iter().filter(|span| span.name == "chat m").count(), requests);
        prop_assert!(live.outline().iter().all(|line| line.contains("invoke_agent")));
        let segments: Vec<_> = store.runs()[0].segments().into_iter().map(|segment| segment.path).collect();
        prop_assert_eq!(&replayed(segments.clone()), &live);
        prop_assert!(live.spans.ends_with(&replayed(segments[segments.len() / 2..].to_vec()).spans));
    }
}

#[test]
fn the_tee_log_holds_what_was_said() {
    let folder = tempfile::tempdir().unwrap();
    let tee = folder.path().join("logs/tee.jsonl");
    let mut talk = Transcript::with(|settings| settings.tee = Some(tee.clone()));
    let original = r#"{"id":1, "method":"m","params":{"html":"<a>&\u00e9","n":1.50,"token":"x"},"jsonrpc":"2.0"}"#;
    talk.line(Side::Client, original).line(Side::Server, "plain text").line(Side::Server, b"\xff");
    talk.line(Side::Server, r#"{"jsonrpc":"2.0","id":1,"result":{"n":NaN}}"#);
    talk.see(Seen::Bytes(Stream::Stderr, b"warning".into()));
    talk.finish();
    let masked = original.replace(r#""x""#, r#""[masked]""#);
    assert!(fs::read_to_string(&tee).unwrap().contains(&format!(r#""message":{masked}}}"#)));
    let records = lines_of(&tee);
    assert_eq!((&records[0]["type"], &records[0]["format"]), (&json!("start"), &json!(1)));
    assert_eq!(
        (&records[2]["text"], &records[3]["base64"]),
        (&json!("plain text"), &json!("/w=="))
    );
    assert_eq!(
        (&records[4]["kind"], &records[4]["text"]),
        (&json!("result"), &json!(r#"{"jsonrpc":"2.0","id":1,"result":{"n":NaN}}"#))
    );
    assert_eq!((&records[5]["type"], &records[5]["text"]), (&json!("stderr"), &json!("warning")));
}

#[test]
fn overload_gives_up_exact_counts_and_then_bodies() {
    let mut talk = Transcript::with(|settings| settings.header.spans.capture_content = true);
    for backlog in [0, MAX_QUEUED_BYTES / 2, MAX_QUEUED_BYTES] {
        talk.backlog = backlog;
        talk.client(call(1, "t")).server(text(1, "words"));
    }
    let seen = talk.finish();
    let expected = |method, content: Option<&str>| json!({"toolspan.tokens.method": method, "gen_ai.tool.call.arguments": content});
    seen.assert_has(0, expected("o200k_base", Some(r#"{"city":"Oslo"}"#)));
    seen.assert_has(1, expected("heuristic", Some(r#"{"city":"Oslo"}"#)));
    seen.assert_has(2, expected("heuristic", None));
}

#[test]
fn a_flood_of_large_results_is_skimmed_and_every_call_is_still_counted() {
    let mut talk = Transcript::new();
    let prose = include_str!("../../../LICENSE-APACHE").repeat(6);
    for id in 0..100 {
        talk.client(call(id, "t")).server(text(id, &prose));
    }
    let seen = talk.finish();
    let count = |index: usize| attribute(&seen.spans[index], "toolspan.tokens.result").unwrap();
    let [exact, skimmed] = [0, 99].map(|index| count(index).parse::<f64>().unwrap());
    assert!((skimmed / exact - 1.0).abs() < 0.25);
    seen.assert_has(0, json!({"toolspan.tokens.method": "o200k_base"}));
    seen.assert_has(99, json!({"toolspan.tokens.method": "heuristic"}));
    let bytes = text(99, &prose).to_string().len();
    seen.assert_has(99, json!({"toolspan.response.bytes": bytes, "toolspan.truncated": null}));
}

#[test]
fn what_cannot_be_skimmed_is_cut_only_when_the_queue_is_nearly_full() {
    let mut talk = Transcript::new();
    let rows =
        json!({"jsonrpc": "2.0", "id": 1, "result": {"structuredContent": vec!["row"; 9999]}});
    for backlog in [MAX_QUEUED_BYTES / 2, MAX_QUEUED_BYTES] {
        talk.backlog = backlog;
        talk.client(call(1, "t")).server(rows.clone());
    }
    let seen = talk.finish();
    seen.assert_has(0, json!({"toolspan.outcome": "ok", "toolspan.truncated": null}));
    seen.assert_has(1, json!({"toolspan.outcome": "ok", "toolspan.truncated": true}));
    assert_eq!(seen.problems.len(), 1, "only the one that was counted is known to be large");
}

#[test]
fn overload_blames_no_peer_for_a_batch_or_a_broken_line() {
    let mut talk = Transcript::new();
    talk.backlog = MAX_QUEUED_BYTES;
    talk.client(call(1, "t")).server(json!([text(1, &"x".repeat(20_000))]));
    let stream = Stream::Stdio(Side::Server);
    talk.see(Seen::Bytes(stream, br#"{"json"#.into())).see(Seen::Lost(stream, 9));
    let seen = talk.finish();
    assert_eq!(seen.outline(), ["execute_tool t #1: ok", "findings"]);
    assert_eq!(seen.problems, [Problem::Gap { bytes: 9 }]);
}

#[test]
fn a_panic_costs_one_item_and_is_recorded() {
    let mut talk = Transcript::new();
    talk.client(call(1, "before"));
    talk.pipeline.contain_panic(jiff::Timestamp::UNIX_EPOCH, 42, |_| panic!("a fault of ours"));
    talk.client(call(2, "after")).server(text(2, ""));
    let seen = talk.finish();
    assert_eq!(seen.outline(), ["execute_tool before #1: unobserved", "execute_tool after #2: ok"]);
    assert_eq!(seen.problems, [Problem::Gap { bytes: 42 }]);
}

#[cfg(unix)]
#[test]
fn traffic_is_intact_after_the_observer_has_died_of_a_panic() {
    use std::io::{Read, Write};
    use std::os::fd::OwnedFd;
    use std::os::unix::net::UnixStream;

    use crate::forward::stdio::{Host, Relay};

    let (intake, drain) = crate::queue::queue();
    let drain = std::sync::Arc::new(drain);
    let observed = drain.clone();
    let observer = std::thread::spawn(move || {
        observed.wait(None);
        panic!("a fault outside every guard");
    });
    let ((mut requests, input), (mut replies, output)) =
        (UnixStream::pair().unwrap(), UnixStream::pair().unwrap());
    let host = Host {
        input: OwnedFd::from(input).into(),
        output: OwnedFd::from(output).into(),
        errors: None,
    };
    let relay = Relay::start(&["cat".into()], host, &intake, None).unwrap();
    // More than the queue holds, now that nobody empties it.
    let sent: Vec<u8> = (0..=250).collect::<Vec<u8>>().repeat(MAX_QUEUED_BYTES / 250);
    let mut received = Vec::new();
    std::thread::scope(|threads| {
        threads.spawn(|| {
            requests
                .write_all(&sent)
                .and_then(|()| requests.shutdown(std::net::Shutdown::Write))
                .unwrap()
        });
        replies.read_to_end(&mut received).unwrap();
    });
    assert!(observer.join().is_err() && drain.backlog() >= MAX_QUEUED_BYTES);
    assert!(received == sent);
    assert_eq!(relay.wait().code, Some(0));
}
