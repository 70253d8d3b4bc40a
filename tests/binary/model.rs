//! `toolspan model`, between the test's two hands.

use std::io::Write;

use rustix::process::Signal;
use serde_json::{Value, json};
use toolspan_core::observation::Direction;
use toolspan_core::testing::{COMPRESSED, Compressor, TEXT_FRAME, websocket_frame};

use crate::support::sidecar::*;
use crate::support::*;

const KEY: &str = "a-key-with-no-known-shape";

fn prompt(messages: &[Value]) -> Value {
    json!({"model": "m", "messages": messages})
}

fn reply(turn: u64, input: u64) -> Value {
    let call = json!({"type": "tool_use", "id": format!("toolu_{turn}"), "name": "weather", "input": {"city": "Oslo"}});
    json!({"content": [call], "stop_reason": "tool_use", "usage": {"input_tokens": input, "output_tokens": 10}})
}

fn ask_for_weather(bench: &Bench) {
    bench.exchange(post("/v1/messages", "", &prompt(&[])), response("200 OK", "", reply(1, 100)));
}

#[test]
fn a_streams_events_reach_the_host_as_they_come() {
    let bench = Bench::of("model", "", &["--price", "m=1,2"]);
    let request = json!({"model": "m", "stream": true, "messages": [{"role": "user", "content": "A private question"}]});
    let headers = format!("Authorization: Bearer {KEY}\r\nx-api-key: {KEY}\r\n");
    let mut exchange =
        bench.open(post(&format!("/v1/chat/completions?key={KEY}"), &headers, &request));
    assert_eq!((exchange.head.matches(KEY).count(), &exchange.body), (3, &request.to_string()));
    exchange = exchange.start_stream("");
    exchange.event(&json!({"choices": [{"delta": {"content": "A private answer"}}]}));
    exchange.event(&json!({"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 1_000_000, "completion_tokens": 250_000}}));
    exchange.stream("data: [DONE]\n\n");

    bench
        .collector
        .await_span("chat m")
        .assert_has(json!({"gen_ai.usage.input_tokens": 1_000_000, "toolspan.cost.usd": 1.5}));
    let (_, metrics) = bench.sidecar.admin_get("/metrics");
    for (name, value) in [
        ("gen_ai_client_inference_usage_output_tokens_total", " 250000"),
        ("gen_ai_client_token_usage_sum", " 1000000"),
        ("gen_ai_client_token_usage_sum", " 250000"),
        ("gen_ai_client_operation_duration_seconds_count", " 1"),
        ("toolspan_model_cost_total", " 1.5"),
    ] {
        assert!(
            metrics.lines().any(|line| line.starts_with(name) && line.ends_with(value)),
            "{name} in {metrics}"
        );
    }
    let kept = bench.home.everything_written() + &format!("{:?}", bench.collector.spans());
    assert!(!kept.contains(KEY) && !kept.contains("private"));
}

#[test]
fn a_refused_key_is_kept_nowhere_even_with_content() {
    let bench = Bench::of("model", "", &["--capture-content", "--tee=~/tee.jsonl"]);
    let refusal = json!({"error": {"code": "invalid_api_key", "message": format!("Incorrect API key provided: {KEY}")}});
    let request = post(
        "/v1/responses",
        &format!("Authorization: Bearer {KEY}\r\n"),
        &json!({"input": "A question"}),
    );
    assert_eq!(
        bench.exchange(request, response("401 Unauthorized", "", &refusal)).1,
        refusal.to_string()
    );
    bench
        .collector
        .await_span("chat")
        .assert_has(json!({"error.type": "invalid_api_key", "toolspan.error.class": "auth"}));
    bench.sidecar.stop().assert_silent_success();
    let kept = bench.home.everything_written() + &format!("{:?}", bench.collector.spans());
    assert!(kept.contains("A question") && !kept.contains(KEY));
}

#[test]
fn a_compressed_request_is_forwarded_as_it_is_and_read() {
    let bench = Bench::of("model", "", &[]);
    let body = zstd::encode_all(prompt(&[]).to_string().as_bytes(), 1).unwrap();
    let mut request = Vec::new();
    write!(request, "POST /v1/messages HTTP/1.1\r\nHost: localhost\r\nContent-Encoding: zstd\r\nContent-Length: {}\r\n\r\n", body.len()).unwrap();
    let exchange = bench.open([request, body.clone()].concat());
    assert_eq!(exchange.body, String::from_utf8_lossy(&body));
    exchange.answer(response("200 OK", "", reply(1, 100)));
    bench.collector.await_span("chat m").assert_has(json!({"gen_ai.usage.input_tokens": 100}));
}

#[test]
fn what_cannot_be_traced_passes_and_is_explained_once() {
    let bench = Bench::of("model", "", &[]);
    for _ in 0..2 {
        let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n";
        let mut tunnel = bench.open(get("/v1/realtime", upgrade));
        tunnel.server.send(format!("HTTP/1.1 101 Switching Protocols\r\n{upgrade}\r\nframe"));
        assert!(
            tunnel.client.read_head().starts_with("HTTP/1.1 101")
                && tunnel.client.read_bytes(5) == b"frame"
        );

        let mut stream =
            bench.open(post("/v1/chat/completions", "", &json!({"stream": true}))).start_stream("");
        stream.stream("data: [DONE]\n\n");
        let counted = bench.exchange(
            post("/v1/messages/count_tokens", "", &prompt(&[])),
            response("200 OK", "", 7),
        );
        assert_eq!(counted.1, "7");
    }
    let stderr = bench.sidecar.stop().stderr;
    assert!(stderr.lines().count() == 1 && stderr.contains("include_usage"), "{stderr}");
    assert_eq!(
        bench.collector.spans().iter().filter(|span| span.name.starts_with("chat")).count(),
        2
    );
}

#[test]
fn a_wrapper_joins_a_tap_that_started_later_and_outlives_it() {
    let (home, collector) = (Home::new(), Collector::start());
    let state = format!("--state-dir={}", home.state().display());
    let mut wrapper = home.wrap(&collector.and(&[]), &ECHO_SERVER);
    wrapper.call_each([1]);
    assert_eq!(collector.await_span("execute_tool weather").parent, "");

    let bench = Bench::of("model", "", &[&state]);
    ask_for_weather(&bench);
    bench.collector.await_span("chat m");
    bench.sidecar.process.signal(Signal::KILL);
    wrapper.call_each([2]);
    let joined = collector.await_span("tools/call weather");
    wrapper.close().assert_silent_success();
    bench.sidecar.wait();

    // The killed tap's own spans come from its recording.
    let tap =
        std::fs::read_dir(home.state().join("taps")).unwrap().next().unwrap().unwrap().file_name();
    let recording = home.state().join("runs").join(tap);
    assert!(
        home.run(
            &[&["export", recording.to_str().unwrap()][..], &bench.collector.and(&[])].concat()
        )
        .status
        .success()
    );
    let asked = bench.collector.await_span("execute_tool weather");
    assert_eq!((joined.trace, joined.parent), (asked.trace, asked.id));
}

#[test]
fn a_sidecar_joins_too() {
    let tap = Bench::of("model", "", &[]);
    let sidecar = Bench::start(&[&format!("--state-dir={}", tap.home.state().display())]);
    ask_for_weather(&tap);
    let chat = tap.collector.await_span("chat m");
    sidecar
        .exchange(post("/mcp", "", &call(1, "weather")), response("200 OK", "", answer(1, "Cold")));
    assert_eq!(sidecar.collector.await_span("tools/call weather").trace, chat.trace);
}

#[cfg(target_os = "linux")]
#[test]
fn a_long_conversation_takes_flat_memory_and_a_linear_recording() {
    const TURNS: u64 = 200;
    let bench = Bench::of("model", "", &["--capture-content"]);
    let recorded =
        || bench.home.segments().iter().map(|path| path.metadata().unwrap().len()).sum::<u64>();
    let peak_mib = || memory_kib(bench.sidecar.process.child.id(), "VmHWM") >> 10;
    let chats =
        || bench.collector.state().spans.iter().filter(|span| span.name == "chat m").count() as u64;
    let pages: Vec<_> = (0..400)
        .map(|page| json!({"role": "user", "content": format!("Page {page}. ").repeat(1000)}))
        .collect();
    let mut history = serde_json::to_string(&pages).unwrap().trim_end_matches(']').to_owned();
    assert!(history.len() > 3_800_000);

    let mut marks = Vec::new();
    for turn in 1..=TURNS {
        let body = format!(r#"{{"model":"m","messages":{history}]}}"#);
        let request = format!(
            "POST /v1/messages HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let reply = reply(turn, 1_000_000 + 510 * turn);
        bench.exchange(request, response("200 OK", "", &reply));
        let result = json!({"type": "tool_result", "tool_use_id": format!("toolu_{turn}"), "content": "Cold. ".repeat(250)});
        history += &format!(
            ",{},{}",
            json!({"role": "assistant", "content": reply["content"]}),
            json!({"role": "user", "content": [result]})
        );
        // A real model takes longer over a turn than an unoptimised build takes to read it.
        wait_until("the turn's record", || {
            bench.sidecar.admin_get("/metrics").1.contains(&format!("}} {}\n", 10 * turn))
        });
        if turn % 50 == 0 {
            wait_until("the spans", || chats() == turn);
            marks.push((recorded(), peak_mib()));
        }
    }
    let [(first, early_peak), (second, _), (third, _), (fourth, peak)] = marks[..] else {
        panic!()
    };
    assert!(fourth - third < (second - first) * 3 / 2 && fourth - third < 50 * 10_000, "{marks:?}");
    assert!(peak < early_peak + 24, "{marks:?}");
    let spans = bench.collector.spans();
    let measured = spans.iter().filter(|span| span.attributes["toolspan.tokens.context"] == 500);
    assert_eq!(measured.count() as u64, TURNS - 1);
    #[expect(clippy::print_stdout, reason = "the figures, for --nocapture")]
    {
        println!("bytes recorded and peak MiB after each 50 turns: {marks:?}");
    }
}

#[test]
fn tail_names_a_model_call_as_its_span_does() {
    let bench = Bench::of("model", "", &[]);
    let request = post("/v1beta/models/m:generateContent", "", &json!({"contents": []}));
    let reply = json!({"candidates": [{"finishReason": "STOP"}]});
    bench.exchange(request, response("200 OK", "", &reply));
    let name = bench.collector.await_span("generate_content m").name;
    let line = Wrapped::spawn(&mut bench.home.toolspan(&["tail"])).read_line();
    assert!(line.contains(&name), "{line}");
}

#[test]
fn a_websocket_passes_unchanged_and_its_calls_are_read() {
    let bench = Bench::of("model", "", &[]);
    let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Extensions: permessage-deflate\r\n";
    let mut socket = bench.open(get("/v1/responses", upgrade));
    socket.server.send(format!("HTTP/1.1 101 Switching Protocols\r\n{upgrade}\r\n"));
    assert!(socket.client.read_head().starts_with("HTTP/1.1 101"));
    let frame = |direction, message: Value| {
        let payload = Compressor::default().compress(message.to_string().as_bytes());
        websocket_frame(TEXT_FRAME | COMPRESSED, direction, &payload)
    };
    let completed =
        json!({"type": "response.completed", "response": {"usage": {"input_tokens": 7}}});
    for (model, reply) in
        [("whole", frame(Direction::Response, completed)), ("broken", b"\x83\0".into())]
    {
        let request = frame(Direction::Request, json!({"type": "response.create", "model": model}));
        socket.client.send(&request);
        assert_eq!(socket.server.read_bytes(request.len()), request);
        socket.server.send(&reply);
        assert_eq!(socket.client.read_bytes(reply.len()), reply);
    }
    assert_eq!(bench.collector.await_span("chat whole").attributes["gen_ai.usage.input_tokens"], 7);
    assert_eq!(
        bench.collector.await_span("chat broken").attributes["toolspan.outcome"],
        "unobserved"
    );
}
