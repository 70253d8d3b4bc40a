//! Starting, probing, draining, and running for a long time.

use std::net::TcpStream;

use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};

use super::*;
use crate::support::stuck::{block_observer, free_observer};

#[test]
fn a_drain_finishes_calls_and_then_ends_idle_streams() {
    let bench = Bench::start(&["--drain-timeout=10m"]);
    let in_flight = bench.open(post("/mcp", "", &call(1, "plain")));
    let listen = json!({"jsonrpc": "2.0", "id": 1, "method": "subscriptions/listen"});
    let mut listening = bench
        .open(post("/mcp", &format!("{STATELESS}Mcp-Method: subscriptions/listen\r\n"), &listen))
        .start_stream("");
    let mut legacy = bench.open(get("/sse", "")).start_stream("");
    legacy.stream("event: endpoint\ndata: /messages?s=1\n\n");
    bench.exchange(post("/messages?s=1", "", &call(1, "legacy")), response("202 Accepted", "", ""));
    wait_until("both calls to be seen", || {
        bench
            .sidecar
            .admin_get("/metrics")
            .1
            .lines()
            .any(|line| line.starts_with("toolspan_calls_in_flight") && line.ends_with(" 2"))
    });
    assert_eq!(bench.sidecar.admin_get("/readyz").1, "ok\n");

    bench.sidecar.process.signal(Signal::TERM);
    wait_until("the port to close", || TcpStream::connect(&bench.sidecar.address).is_err());
    assert!(bench.sidecar.admin_get("/readyz").0.starts_with("HTTP/1.1 503"));
    assert_eq!(bench.sidecar.admin_get("/healthz").1, "ok\n");
    assert!(in_flight.answer(response("200 OK", "", answer(1, "done"))).1.contains("done"));
    std::thread::sleep(std::time::Duration::from_millis(200));
    legacy.event(&answer(1, "done"));
    assert_eq!((listening.client.read_chunk(), legacy.client.read_chunk()), (vec![], vec![]));
    bench.sidecar.wait().assert_silent_success();
    assert_eq!(
        outcomes(&bench.collector.spans()),
        ["execute_tool plain: ok", "execute_tool legacy: ok", "subscriptions/listen: ok"]
    );
}

#[test]
fn a_drain_waits_for_a_resumed_call_but_not_for_streams_that_owe_nothing() {
    let bench = Bench::start(&["--drain-timeout=10m"]);
    let _headless = bench.open(get("/mcp", "Accept: text/event-stream\r\n"));
    let mut first = bench.open(post("/mcp", SESSION, &call(1, "a"))).start_stream("");
    first.stream("id: 1\ndata:\n\n");
    first.stream("");
    let mut resumed =
        bench.open(get("/mcp", &format!("{SESSION}Last-Event-ID: 1\r\n"))).start_stream("");
    wait_until("the resumption's record", || {
        bench.home.everything_written().contains(r#""type":"resume""#)
    });
    bench.sidecar.process.signal(Signal::TERM);
    std::thread::sleep(std::time::Duration::from_millis(300));
    resumed.event(&answer(1, ""));
    bench.sidecar.wait().assert_silent_success();
    assert_eq!(outcomes(&bench.collector.spans()), ["execute_tool a: ok"]);
}

#[test]
fn a_stopping_sidecar_rides_out_an_outage_unless_signalled_again() {
    for recovers in [true, false] {
        let bench = Bench::start(&["--drain-timeout=10m", "--no-record"]);
        bench.collector.state().otherwise = Reply::Refuse(503);
        bench.exchange(post("/mcp", "", &call(1, "a")), response("200 OK", "", answer(1, "")));
        bench.sidecar.process.signal(Signal::TERM);
        wait_until("the drain to end", || TcpStream::connect(&bench.sidecar.admin).is_err());
        let tries = bench.collector.state().trace_requests().len();
        wait_until("more tries", || bench.collector.state().trace_requests().len() > tries + 2);
        match recovers {
            true => bench.collector.state().otherwise = Reply::Accept,
            false => bench.sidecar.process.signal(Signal::INT),
        }
        assert!(bench.sidecar.wait().status.success());
        assert_eq!(bench.collector.spans().len(), usize::from(recovers));
    }
}

#[test]
fn a_drain_has_a_limit() {
    let bench = Bench::start(&["--drain-timeout=200ms"]);
    let mut stuck = bench.open(post("/mcp", STATELESS, &call(1, "a")));
    bench.sidecar.stop().assert_one_notice("calls still in flight");
    assert_eq!(stuck.client.read_rest(), "");
    bench.collector.await_spans(1)[0]
        .assert_has(json!({"toolspan.outcome": "unanswered", "toolspan.error.source": "proxy"}));
}

#[test]
fn it_traces_with_nothing_writable_and_is_ready_without_a_collector() {
    let (home, port, upstream) = (Home::new(), Port::reserve(), Upstream::bind());
    let mut command = Sidecar::command(
        &home,
        &format!("http://{}/mcp", upstream.address),
        &["--state-dir=/dev/null/state", "--otlp-endpoint", &port.url()],
    );
    let sidecar = Sidecar::spawn(command.env_remove("HOME"));
    let mut client = sidecar.connect();
    client.send(post("/mcp", "", &call(1, "a")));
    let mut server = upstream.accept();
    server.read_message();
    server.send(response("200 OK", "", answer(1, "")));
    client.read_message();
    assert_eq!(sidecar.admin_get("/readyz").1, "ok\n");
    assert_eq!(outcomes(&Collector::on(port, None).await_spans(1)), ["execute_tool a: ok"]);
}

#[test]
fn the_config_file_and_environment_can_start_it() {
    let (home, upstream) = (Home::new(), Upstream::bind());
    let config = home.write(
        "config.toml",
        format!(
            "no-otlp = true\n[http]\nupstream = 'http://{}/from-file'\nadmin = 0",
            upstream.address
        ),
    );
    let sidecar = Sidecar::spawn(
        home.toolspan(&["http", "--config", &config]).env("TOOLSPAN_LISTEN", "localhost:0"),
    );
    assert!(sidecar.url.ends_with("/from-file"));
}

#[test]
fn a_mistake_is_named_before_it_listens() {
    let (home, taken) = (Home::new(), Upstream::bind());
    let upstream = format!("--upstream=http://{}", taken.address);
    let everywhere = taken.address.replace("127.0.0.1", "0.0.0.0");
    for (options, named) in [
        (&["--listen=0"][..], "--upstream"),
        (&["--listen=0", "--upstream=mcp.example.com/hunter2"], "--upstream: "),
        (&["--listen=0", "--upstream=http://me:hunter2@127.0.0.1"], "Authorization header"),
        (&["--listen", &taken.address, &upstream], "own address"),
        (&["--listen", &everywhere, &format!("--upstream=http://{everywhere}")], "own address"),
        (&["--listen=0", "--admin", &taken.address, &upstream], "cannot listen on"),
        (&["--listen=0", "--tls-cert=/missing.pem", &upstream], "given together"),
        (
            &["--listen=0", "--ca-file", &home.write("empty.pem", ""), &upstream],
            "holds no PEM certificate",
        ),
        (&["--listen=0", "--allow-origin=app.example.com", &upstream], "write a scheme"),
    ] {
        let finished = home.run(&[&["http", "--no-otlp"], options].concat());
        assert!(
            finished.status.code() == Some(2)
                && finished.stderr.contains(named)
                && !finished.stderr.contains("hunter2"),
            "{finished:?}"
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
#[expect(clippy::print_stderr, reason = "the figures are quoted in the docs")]
fn two_thousand_streams_and_endless_sessions_fit_in_flat_memory() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let (home, upstream, nobody) = (Home::new(), Upstream::bind(), Port::reserve());
    let options = ["--otlp-endpoint", &nobody.url(), "--retain-size=64MB", "--head-timeout=10m"];
    let sidecar = Sidecar::spawn(&mut Sidecar::command(
        &home,
        &format!("http://{}/mcp", upstream.address),
        &options,
    ));
    let mut clients: Vec<_> = (0..2000).map(|_| sidecar.connect()).collect();
    clients.iter_mut().for_each(|client| client.send(get("/mcp", SESSION)));
    let mut servers: Vec<_> = clients.iter().map(|_| upstream.accept()).collect();
    for server in &mut servers {
        server.read_head();
        server.send("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n: hello\n\n");
    }

    let initialize = post(
        "/mcp",
        "",
        &json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {"clientInfo": {"name": "c"}}}),
    );
    let mut client = sidecar.connect();
    let mut resident_after = |sessions: std::ops::Range<u32>| {
        let mut server = None;
        // None of them says goodbye.
        for session in sessions.clone() {
            client.send(&initialize);
            let server = server.get_or_insert_with(|| upstream.accept());
            server.read_message();
            let reply = response(
                "200 OK",
                &format!("Mcp-Session-Id: {session:032}\r\n"),
                json!({"jsonrpc": "2.0", "id": 0, "result": {}}),
            );
            server.send(reply.replace("Connection: close\r\n", ""));
            client.read_message();
        }
        drop(server);
        let is_count = |line: &str| {
            line.contains("operation_duration_seconds_count")
                && line.ends_with(&format!(" {}", sessions.end))
        };
        wait_until("the sessions to be counted", || {
            sidecar.admin_get("/metrics").1.lines().any(is_count)
        });
        memory_kib(sidecar.process.child.id(), "VmRSS")
    };
    let (half_way, at_the_end) = (resident_after(0..50_000), resident_after(50_000..100_000));
    let peak = memory_kib(sidecar.process.child.id(), "VmHWM");
    eprintln!("{half_way} KiB, then {at_the_end}; at most {peak}");
    assert!(peak < 256 << 10 && at_the_end < half_way + (32 << 10));
}

#[test]
fn calls_keep_their_spans_when_their_large_results_overflow_the_queue() {
    const CALLS: usize = toolspan_proxy::queue::MAX_QUEUED_BYTES / 1_000_000 + 20;
    let (home, collector, upstream) = (Home::new(), Collector::start(), Upstream::bind());
    block_observer(&home);
    let url = format!("http://{}/mcp", upstream.address);
    let sidecar = Sidecar::spawn(&mut Sidecar::command(&home, &url, &collector.and(&[])));
    let bench = Bench { sidecar, upstream, collector, home };
    let text = "word ".repeat(200_000);
    for id in 0..CALLS as u64 {
        let result = response("200 OK", "", answer(id, &text));
        bench.exchange(post("/mcp", STATELESS, &call(id, "read")), result);
    }
    free_observer(&bench.home);
    bench.collector.await_spans(CALLS);
    bench.sidecar.stop().assert_one_notice("faster than it can be read");
    let mut outcomes = outcomes(&bench.collector.spans());
    outcomes.retain(|outcome| outcome.starts_with("execute_tool"));
    assert_eq!(outcomes.len(), CALLS);
    outcomes.dedup();
    assert_eq!(outcomes, ["execute_tool read: ok", "execute_tool read: unobserved"]);
}
