//! When toolspan cannot keep up, each call has a span or is counted, and the recordings stay within their limit.

use std::io::{self, BufRead, BufWriter, Read, Write};
use std::ops::Range;
use std::{fs, thread};

use rustix::process::Signal;
use serde_json::json;
use toolspan_proxy::queue::MAX_QUEUED_BYTES;
use toolspan_store::files::{bytes_under, children};

use crate::support::sidecar::{Sidecar, Upstream, answer, post, response};
use crate::support::stuck::{block_observer, free_observer};
use crate::support::*;

/// Makes each request its own result.
const MIRROR: &str = r#"sed 's/"method":"ping","params"/"result"/'"#;

/// Sends the pings without waiting, ends the input, and reads every reply.
fn flood(proxy: &mut Wrapped, ids: Range<usize>, padding: usize) {
    let (count, padding) = (ids.len(), "x".repeat(padding));
    let mut input = BufWriter::new(proxy.input.take().unwrap());
    thread::scope(|threads| {
        threads.spawn(move || {
            for id in ids {
                let params = format!(r#""params":{{"padding":"{padding}"}}"#);
                writeln!(input, r#"{{"jsonrpc":"2.0","id":{id},"method":"ping",{params}}}"#)
                    .unwrap();
            }
        });
        assert_eq!(proxy.output.as_mut().unwrap().lines().take(count).count(), count);
    });
}

/// The number in the notice "lost N NOUNs".
fn lost_in_notice(stderr: &str, noun: &str) -> usize {
    let count = |line: &str| {
        let (count, rest) = line.strip_prefix("toolspan: lost ")?.split_once(' ')?;
        rest.starts_with(noun).then(|| count.replace(',', "").parse().unwrap())
    };
    stderr.lines().find_map(count).unwrap_or_else(|| panic!("no lost {noun} in {stderr}"))
}

fn assert_accounts(home: &Home, collector: &Collector, stderr: &str, calls: usize) {
    let lost = lost_in_notice(stderr, "call");
    let is_call = |span: &&Span| span.name != "findings";
    assert_eq!(collector.spans().iter().filter(is_call).count() + lost, calls);
    assert_eq!(collector.counter("toolspan.spans.dropped"), Some(lost as i64));
    assert_eq!(home.report(&[])["servers"][0]["unread_calls"], lost);
    assert!(home.run(&["report"]).stdout.contains("calls that no figure includes"));
}

#[test]
fn a_stuck_observer_loses_sight_but_not_bytes_and_says_so() {
    let home = Home::new();
    block_observer(&home);
    let bytes = MAX_QUEUED_BYTES as u64 + 30_000_000;
    let mut proxy = home.wrap_script(&format!("head -c {bytes} /dev/zero; cat"));
    let mut output = proxy.output.as_mut().unwrap().take(bytes);
    assert_eq!(io::copy(&mut output, &mut io::sink()).unwrap(), bytes);
    free_observer(&home);
    wait_until("the gap's record", || home.everything_written().contains(r#""type":"gap""#));
    proxy.close().assert_one_notice("faster than it can be read");
    assert!(home.report(&[])["servers"][0]["unobserved_bytes"].as_u64().unwrap() > 20_000_000);
    home.assert_finds("capture_gap: toolspan did not read");
}

#[test]
fn a_wrapper_that_exits_with_a_full_queue_accounts_for_every_call() {
    const CALLS: usize = 25_000;
    let (home, collector) = (Home::new(), Collector::start());
    block_observer(&home);
    let mut proxy = home.wrap(&collector.and(&[]), &["sh", "-c", MIRROR]);
    flood(&mut proxy, 0..CALLS, 3000);
    #[cfg(target_os = "linux")]
    assert!(memory_kib(proxy.child.id(), "VmHWM") < 256 << 10);
    free_observer(&home);
    assert_accounts(&home, &collector, &proxy.wait().stderr, CALLS);
}

#[test]
fn a_wrapper_that_is_terminated_while_it_exits_only_counts_what_is_left() {
    const CALLS: usize = 5000;
    let (home, collector) = (Home::new(), Collector::start());
    block_observer(&home);
    let mut proxy = home.wrap(&collector.and(&[]), &["sh", "-c", MIRROR]);
    flood(&mut proxy, 0..CALLS, 10);
    assert_eq!(io::read_to_string(proxy.output.as_mut().unwrap()).unwrap(), "");
    // Its output closes a moment before it begins to wait for the observer.
    for _ in 0..10 {
        proxy.signal(Signal::TERM);
        thread::sleep(std::time::Duration::from_millis(100));
    }
    free_observer(&home);
    assert_accounts(&home, &collector, &proxy.wait().stderr, CALLS);
}

#[test]
fn a_sidecar_with_a_full_queue_accounts_for_every_call() {
    let (home, collector, upstream) = (Home::new(), Collector::start(), Upstream::bind());
    block_observer(&home);
    let url = format!("http://{}/mcp", upstream.address);
    let sidecar = Sidecar::spawn(&mut Sidecar::command(&home, &url, &collector.and(&[])));
    let (mut client, mut server) = (sidecar.connect(), None);
    // Large results fill most of the queue, and small ones the rest.
    let large = std::iter::repeat_n(1 << 20, (MAX_QUEUED_BYTES >> 20) + 2);
    let sizes = Vec::from_iter(large.chain([3500; 2500]));
    for (id, size) in (0..).zip(&sizes) {
        client.send(post("/mcp", "", &json!({"jsonrpc": "2.0", "id": id, "method": "ping"})));
        let server = server.get_or_insert_with(|| upstream.accept());
        server.read_message();
        let reply = response("200 OK", "", answer(id, &"x".repeat(*size)));
        thread::scope(|threads| {
            threads.spawn(|| server.send(reply.replace("Connection: close\r\n", "")));
            client.read_message();
        });
    }
    free_observer(&home);
    assert_accounts(&home, &collector, &sidecar.stop().stderr, sizes.len());
}

#[test]
fn an_outage_that_outlasts_retention_is_counted_at_exit_and_the_limit_holds_throughout() {
    const CALLS: usize = 6000;
    const LIMIT: u64 = 1 << 20;
    let (home, port) = (Home::new(), Port::reserve());
    let (url, limit) = (port.url(), format!("--retain-size={LIMIT}B"));
    let server = format!("{MIRROR}; exec sleep 600");
    let mut proxy = home.wrap(&["--otlp-endpoint", &url, &limit], &["sh", "-c", &server]);
    // The padding keeps the calls in flight few. Each new segment begins with all of them.
    flood(&mut proxy, 0..CALLS, 2000);
    let last = format!(r#""kind":"result","id":{}"#, CALLS - 1);
    wait_until("the last record", || {
        // The newest file is measured first, so what was deleted is never added to what took its place.
        let recordings = children(&home.state().join("runs"));
        let mut files = Vec::from_iter(recordings.flat_map(|recording| children(&recording)));
        files.sort();
        let bytes: u64 = files.iter().rev().map(|file| bytes_under(file)).sum();
        assert!(bytes <= LIMIT, "{bytes}");
        files.iter().any(|file| fs::read_to_string(file).is_ok_and(|text| text.contains(&last)))
    });
    proxy.signal(Signal::TERM);
    let stderr = proxy.wait().stderr;

    let collector = Collector::on(port, None);
    assert!(home.run(&["export", "--otlp-endpoint", &url]).status.success());
    let kept = collector.spans().iter().filter(|span| span.name == "ping").count();
    // The span of the server's start was lost too.
    assert_eq!(kept + lost_in_notice(&stderr, "span"), CALLS + 1, "{stderr}");
}
