//! Bytes pass unchanged, as they arrive, whatever they are and whatever carries them.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::thread;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::support::*;

fn echoed(options: &[&str], chunks: &[Vec<u8>]) -> Vec<u8> {
    let home = Home::new();
    let mut proxy = home.wrap(&[&["--no-otlp"], options].concat(), &["cat"]);
    let (mut input, mut received) = (proxy.input.take().unwrap(), Vec::new());
    thread::scope(|threads| {
        threads.spawn(move || chunks.iter().for_each(|chunk| input.write_all(chunk).unwrap()));
        proxy.output.as_mut().unwrap().read_to_end(&mut received).unwrap();
    });
    proxy.wait().assert_silent_success();
    received
}

fn any_chunk() -> impl Strategy<Value = Vec<u8>> {
    let notification = br#"{"jsonrpc":"2.0","method":"m","params":{"password":"<\u00e9>&"}}"#;
    prop_oneof![
        any::<Vec<u8>>(),
        prop::sample::select(vec![
            &b"\n"[..],
            b"\r\n",
            b"\n\n",
            b"\xef\xbb\xbf",
            b"\xf0\x9f",
            notification
        ])
        .prop_map(Vec::from),
        (any::<u8>(), 0..200_000_usize).prop_map(|(byte, length)| vec![byte.max(b' '); length]),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_bytes_in_any_chunks_come_out_identical(
        chunks in prop::collection::vec(any_chunk(), 0..12),
        options in prop::sample::subsequence(vec!["--capture-content", "--propagate", "--tee=~/tee"], 0..=3),
    ) {
        prop_assert!(echoed(&options, &chunks) == chunks.concat());
    }
}

#[test]
fn each_byte_arrives_before_the_next_is_sent() {
    let home = Home::new();
    let mut proxy = home.wrap(&["--no-otlp", "--tee", "~/tee"], &["cat"]);
    let line = "{\"jsonrpc\":\"2.0\",\"method\":\"é語😀\"}\n";
    for byte in line.bytes() {
        let mut echo = [0];
        proxy.input.as_mut().unwrap().write_all(&[byte]).unwrap();
        proxy.output.as_mut().unwrap().read_exact(&mut echo).unwrap();
        assert_eq!(echo, [byte]);
    }
    proxy.close().assert_silent_success();
    assert_eq!(fs::read_to_string(home.path("tee")).unwrap().matches(line.trim_end()).count(), 2);
}

#[test]
fn stdin_and_stdout_can_be_files() {
    let home = Home::new();
    let input = File::open(home.write("in", "one\ntwo")).unwrap();
    let mut command = home.toolspan(&["--no-otlp", "--", "cat"]);
    Wrapped::spawn(command.stdin(input).stdout(File::create(home.path("out")).unwrap()))
        .wait()
        .assert_silent_success();
    assert_eq!(fs::read_to_string(home.path("out")).unwrap(), "one\ntwo");
}

#[test]
fn stdin_and_stdout_can_be_one_non_blocking_socket() {
    let home = Home::new();
    let (ours, theirs) = UnixStream::pair().unwrap();
    theirs.set_nonblocking(true).unwrap();
    let [input, output] = [theirs.try_clone().unwrap(), theirs].map(OwnedFd::from);
    let proxy =
        Wrapped::spawn(home.toolspan(&["--no-otlp", "--", "cat"]).stdin(input).stdout(output));
    let (sent, mut received) = (b"0123456789".repeat(500_000), Vec::new());
    thread::scope(|threads| {
        threads.spawn(|| {
            (&ours)
                .write_all(&sent)
                .and_then(|()| ours.shutdown(std::net::Shutdown::Write))
                .unwrap()
        });
        (&ours).read_to_end(&mut received).unwrap();
    });
    proxy.wait().assert_silent_success();
    assert!(received == sent);
}

#[cfg(target_os = "linux")]
#[test]
fn large_messages_pass_both_ways_and_keep_their_spans() {
    let (home, collector) = (Home::new(), Collector::start());
    let mut proxy = home.wrap(&collector.and(&[]), &["cat"]);
    let (mut input, limit) = (proxy.input.take().unwrap(), 64 << 20);
    let pid = proxy.child.id();
    // On a busy machine the observer would otherwise fall a whole queue behind.
    let mut send_paced = |line: &str| {
        for piece in format!("{line}\n").as_bytes().chunks(4 << 20) {
            input.write_all(piece).unwrap();
            wait_until("the observer to catch up", || is_idle(pid));
        }
    };
    // `cat` makes each of the client's messages the server's too, so each request is answered twice.
    for (id, size) in [(1, 65_537), (2, 100), (3, limit + 1)] {
        let ending = format!(r#""}}]}},"jsonrpc":"2.0","id":{id}}}"#);
        let opening = r#"{"result":{"content":[{"text":""#;
        let reply = format!("{opening}{}{ending}", "x".repeat(size - opening.len() - ending.len()));
        for line in [call(id, "big").to_string(), reply] {
            thread::scope(|threads| {
                threads.spawn(|| send_paced(&line));
                assert!(proxy.read_line() == line);
            });
        }
        for span in &collector.await_spans(2 * id as usize)[2 * id as usize - 2..] {
            let truncated = (size > limit).then_some(true);
            span.assert_has(json!({"toolspan.outcome": "ok", "toolspan.response.bytes": size, "toolspan.truncated": truncated}));
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_gibibyte_line_passes_in_flat_memory() {
    let (home, collector) = (Home::new(), Collector::start());
    let script = format!(
        "head -c 1073741824 /dev/zero; echo; exec {} {} '{}'",
        ECHO_SERVER[0], ECHO_SERVER[1], ECHO_SERVER[2]
    );
    let mut proxy = home.wrap(&collector.and(&["--tee", "~/tee"]), &["sh", "-c", &script]);
    let passed =
        std::io::copy(&mut proxy.output.as_mut().unwrap().take(1 << 30), &mut std::io::sink())
            .unwrap();
    assert_eq!((passed, proxy.read_line()), (1 << 30, String::new()));
    wait_until("the line's record", || {
        fs::read_to_string(home.path("tee")).unwrap().contains(r#""cut":true"#)
    });
    let mut ids = 1..;
    wait_until("a span after the line", || {
        proxy.call_each(ids.next());
        collector.distinct_spans() > 0
    });
    let peak = memory_kib(proxy.child.id(), "VmHWM");
    assert!(peak < 256 << 10, "{peak} KiB");
}

#[cfg(target_os = "linux")]
#[test]
fn memory_is_given_back_after_a_burst() {
    const BYTES: u64 = 48 << 20;
    let home = Home::new();
    let script = format!("head -c {BYTES} /dev/zero; echo; exec cat");
    let mut proxy = home.wrap(&["--no-otlp"], &["sh", "-c", &script]);
    assert_eq!(proxy.read_line().len() as u64, BYTES);
    let bytes = |field| memory_kib(proxy.child.id(), field) << 10;
    let record = format!(r#""bytes":{BYTES}"#);
    wait_until("the line's record", || home.everything_written().contains(&record));
    assert!(bytes("VmHWM") > BYTES);
    wait_until("memory to fall", || bytes("RssAnon") < BYTES / 2);
}

#[test]
fn propagation_adds_our_span_and_changes_nothing_else() {
    let (home, collector) = (Home::new(), Collector::start());
    let mut proxy = home.wrap(&collector.and(&["--propagate", "--trace-per=session"]), &["cat"]);
    let sent = r#"{"jsonrpc":"2.0", "id":1,"method":"ping","params":{"n":1.50,"_meta":{"progressToken":1}}}"#;
    proxy.send(sent);
    let received = proxy.read_line();
    proxy.close().assert_silent_success();
    let traceparent =
        serde_json::from_str::<Value>(&received).unwrap()["params"]["_meta"]["traceparent"].take();
    assert_eq!(received.replace(&format!(r#","traceparent":{traceparent}"#), ""), sent);
    let ours = collector
        .spans()
        .into_iter()
        .find(|span| span.attributes["toolspan.initiator"] == "client")
        .unwrap();
    assert_eq!(traceparent, format!("00-{}-{}-01", ours.trace, ours.id));
    assert_eq!(ours.parent, collector.await_span("session cat").id);
}
