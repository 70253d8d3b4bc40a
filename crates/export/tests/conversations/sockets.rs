//! The Responses API over a WebSocket, as Codex uses it.

use toolspan_core::observation::{Direction, Loss, Observation, Stream};
use toolspan_core::record::CloseReason;

use super::*;

const THREAD: Headers = &[("thread-id", "thread-1")];

fn create(previous: Option<&str>, input: Value) -> Value {
    json!({"type": "response.create", "model": "m", "previous_response_id": previous, "input": input, "client_metadata": {"turn_id": "turn-1"}})
}

fn with(mut message: Value, key: &str, value: Value) -> Value {
    message[key] = value;
    message
}

fn tools() -> Value {
    json!({"type": "additional_tools", "role": "developer", "tools": [{"name": "exec"}]})
}

fn question() -> Value {
    json!({"role": "user", "content": "Weather?"})
}

fn call() -> Value {
    json!({"type": "custom_tool_call", "call_id": "c1", "name": "exec", "input": "x"})
}

fn result() -> Value {
    json!({"type": "custom_tool_call_output", "call_id": "c1", "output": "Cold"})
}

fn created(id: &str) -> Value {
    json!({"type": "response.created", "response": {"id": id}})
}

fn completed(id: &str, input: u64) -> Value {
    let usage = json!({"input_tokens": input, "output_tokens": 10});
    json!({"type": "response.completed", "response": {"id": id, "status": "completed", "usage": usage}})
}

/// A warm-up, and a first turn in which the model calls a tool.
fn first_turn(tap: &mut Transcript) -> Socket {
    let mut socket = Socket::open(tap, THREAD);
    let asked = json!({"type": "response.output_item.done", "item": call()});
    socket
        .client(tap, with(create(None, json!([tools()])), "generate", json!(false)))
        .server(
            tap,
            &[created("warm"), json!({"type": "response.completed", "response": {"id": "warm"}})],
        )
        .client(tap, create(Some("warm"), json!([question()])))
        .server(
            tap,
            &[json!({"type": "codex.rate_limits"}), created("r1"), asked, completed("r1", 100)],
        );
    socket
}

#[test]
fn a_tool_loop_is_one_run_and_its_warm_up_is_no_call() {
    let mut tap = Transcript::tap_with(|setup| setup.header.spans.capture_content = true);
    first_turn(&mut tap)
        .client(&mut tap, create(Some("r1"), json!([result()])))
        .server(&mut tap, &[created("r2"), completed("r2", 140)]);
    let observed = tap.finish();
    assert_eq!(observed.traces(), [["chat m", "execute_tool exec", "chat m", "invoke_agent test"]]);
    let messages = json!([{"role": "user", "parts": [{"type": "text", "content": "Weather?"}]}]);
    let shown = attribute(&observed.spans[0], "gen_ai.input.messages").unwrap();
    assert_eq!(serde_json::from_str::<Value>(&shown).unwrap(), messages);
    observed.assert_has(
        0,
        json!({"gen_ai.tool.definitions": r#"[{"type":"function","name":"exec"}]"#, "gen_ai.request.stream": true}),
    );
    observed.assert_has(
        1,
        json!({"toolspan.tokens.context": 30, "toolspan.tokens.context_method": "measured"}),
    );
    observed
        .assert_has(2, json!({"gen_ai.request.previous_response.id": "r1", "toolspan.turn": 2}));
    observed.assert_has(3, json!({"gen_ai.usage.input_tokens": 240, "toolspan.agent.calls_without_usage": null, "toolspan.outcome": "ok"}));
    assert!(tap.notices.is_empty() && observed.problems.is_empty());
    assert_eq!(Observed::of_recording(&tap.segments.concat()).spans, observed.spans);
}

#[test]
fn tools_in_the_input_count_as_tools_over_http_too() {
    let mut tap = Transcript::tap();
    let usage = |input| json!({"input_tokens": input, "output_tokens": 10});
    let first = json!({"status": "completed", "output": [call()], "usage": usage(100)});
    tap.exchange(RESPONSES, THREAD, &json!({"input": [tools(), question()]}), &first);
    let request = json!({"input": [tools(), question(), call(), result()]});
    tap.exchange(RESPONSES, THREAD, &request, &json!({"status": "completed", "usage": usage(140)}));
    let observed = tap.finish();
    assert_eq!(observed.values("toolspan.agent.turns"), ["2"]);
    assert_eq!(observed.values("toolspan.tokens.context"), ["30"]);
}

#[test]
fn a_result_is_not_charged_for_tools_that_come_with_it() {
    let mut tap = Transcript::tap();
    first_turn(&mut tap)
        .client(&mut tap, create(Some("r1"), json!([result(), tools()])))
        .server(&mut tap, &[completed("r2", 900)]);
    tap.finish()
        .assert_has(1, json!({"gen_ai.tool.name": "exec", "toolspan.tokens.context": null}));
}

#[test]
fn a_call_that_fails_is_repeated_with_the_whole_history() {
    let mut tap = Transcript::tap();
    let error = json!({"type": "error", "status": 429, "error": {"type": "usage_limit_reached"}});
    first_turn(&mut tap)
        .client(&mut tap, create(Some("r1"), json!([result()])))
        .server(&mut tap, &[created("r2"), error])
        .client(&mut tap, create(None, json!([tools(), question(), call(), result()])))
        .server(
            &mut tap,
            &[json!({"type": "response.failed", "response": {"id": "r2"}}), completed("r3", 140)],
        );
    let observed = tap.finish();
    observed.assert_has(1, json!({"error.type": "usage_limit_reached", "http.response.status_code": 429, "toolspan.turn": 2}));
    observed.assert_has(3, json!({"gen_ai.response.id": "r3", "toolspan.turn": 2}));
    observed.assert_has(4, json!({"toolspan.agent.turns": 2, "toolspan.outcome": "ok"}));
}

#[test]
fn lanes_are_answered_apart_and_each_in_order() {
    let mut tap = Transcript::tap();
    let mut socket = Socket::open(&mut tap, &[]);
    let on = |lane, message| with(message, "stream_id", json!(lane));
    for (lane, model) in [("a", "a1"), ("b", "b1"), ("a", "a2")] {
        socket.client(&mut tap, on(lane, json!({"type": "response.create", "model": model})));
    }
    socket.server(&mut tap, &["b", "a", "a"].map(|lane| on(lane, completed(lane, 1))));
    let observed = tap.finish();
    assert_eq!(observed.values("gen_ai.request.model"), ["b1", "a1", "a2"]);
    assert_eq!(observed.values("gen_ai.response.id"), ["b", "a", "a"]);
}

#[test]
fn the_response_that_follows_steering_is_a_call_of_the_same_run() {
    let mut tap = Transcript::tap();
    let mut steered = completed("r1", 100);
    steered["response"]["status"] = json!("incomplete");
    steered["response"]["incomplete_details"] = json!({"reason": "steered"});
    let successor = json!({"type": "response.created", "response": {"id": "r2", "model": "m", "previous_response_id": "r1"}});
    Socket::open(&mut tap, &[])
        .client(&mut tap, json!({"type": "response.create", "model": "m", "input": "Hi"}))
        .client(
            &mut tap,
            json!({"type": "response.steer", "previous_response_id": "r1", "input": "Be brief"}),
        )
        .server(&mut tap, &[steered, successor, completed("r2", 120)]);
    let observed = tap.finish();
    assert_eq!(observed.traces(), [["chat m", "chat m", "invoke_agent test"]]);
    observed.assert_has(2, json!({"gen_ai.usage.input_tokens": 220}));
}

#[test]
fn the_side_that_closes_first_ends_an_open_call() {
    for (close_frame, how, outcome) in [
        (None, CloseReason::ClientLeft, "cancelled"),
        (None, CloseReason::Broken, "error"),
        (Some(Direction::Response), CloseReason::ClientLeft, "error"),
        (Some(Direction::Request), CloseReason::Broken, "cancelled"),
    ] {
        let mut tap = Transcript::tap();
        let mut socket = Socket::open(&mut tap, THREAD);
        socket.client(&mut tap, create(None, json!("Hi"))).server(&mut tap, &[created("r1")]);
        if let Some(direction) = close_frame {
            socket.frame(&mut tap, 0x88, direction, &[]);
        }
        let observed = tap.see(Observation::Closed(socket.id, how, None)).so_far();
        observed.assert_has(0, json!({"toolspan.outcome": outcome}));
    }
}

#[test]
fn a_broken_frame_or_a_gap_ends_open_calls_as_unobserved() {
    let breaks: [fn(&mut Socket, &mut Transcript); 3] = [
        |socket, tap| _ = socket.frame(tap, 0x83, Direction::Response, b"?"),
        |socket, tap| _ = socket.frame(tap, TEXT_FRAME, Direction::Request, b"not JSON"),
        |socket, tap| {
            _ = tap.see(Observation::Lost(
                Stream::Body(socket.id, Direction::Response),
                Loss::of_bytes(9),
            ))
        },
    ];
    for break_it in breaks {
        let mut tap = Transcript::tap();
        let mut socket = Socket::open(&mut tap, THREAD);
        break_it(socket.client(&mut tap, create(None, json!("Hi"))), &mut tap);
        socket.server(&mut tap, &[completed("r1", 1)]).client(&mut tap, create(None, json!("Hi")));
        let observed = tap.see(Observation::Closed(socket.id, CloseReason::Broken, None)).finish();
        assert_eq!(observed.values("toolspan.outcome"), ["unobserved", "unobserved"]);
        assert!(matches!(observed.problems[..], [Problem::Gap { .. }, Problem::Gap { .. }]));
    }
}

#[test]
fn a_socket_with_too_many_open_calls_is_not_read() {
    let mut tap = Transcript::tap();
    let mut socket = Socket::open(&mut tap, THREAD);
    for _ in 0..256 {
        socket.client(&mut tap, create(None, json!([])));
    }
    assert!(tap.so_far().problems.is_empty());
    socket.client(&mut tap, create(None, json!([])));
    assert_eq!(tap.so_far().spans.len(), 257);
}

#[test]
fn a_refused_upgrade_is_a_failed_call_unless_it_asks_for_http() {
    for (status, outcomes) in [(401, &["error", "ok", "ok"][..]), (426, &["ok", "ok"])] {
        let mut tap = Transcript::tap();
        let id = tap.ask_for_socket(THREAD);
        tap.reply(id, status, &json!({"error": {"code": "invalid_api_key"}}));
        tap.streamed(RESPONSES, THREAD, &create(None, json!("Hi")), &[completed("r1", 1)]);
        let observed = tap.finish();
        assert_eq!(observed.values("toolspan.outcome"), outcomes);
        assert_eq!(observed.values("toolspan.agent.turns"), ["1"]);
        assert_eq!(observed.problems == [Problem::Refused], status == 401);
    }
}
