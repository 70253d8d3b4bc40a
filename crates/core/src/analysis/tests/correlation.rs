//! Which response belongs to which request.

use super::*;
use crate::record::header::{Header, MAX_IN_FLIGHT};
use crate::record::message::Side;

#[test]
fn ids_match_by_direction_type_and_value() {
    let mut talk = Transcript::new();
    talk.client(call(1, "number")).client(call("1", "text")).server(request(1, "ping", json!({})));
    talk.client(call(9007199254740993_u64, "odd")).client(call(9007199254740992_u64, "even"));
    talk.server(error("1", -32603, "no")).client(result(1, json!({}))).server(text(1.0, "yes"));
    talk.server(text(9007199254740992_u64, ""));
    let seen = talk.finish();
    assert_eq!(
        seen.outline(),
        [
            "tools/call text #1: error",
            "ping #1: ok",
            "tools/call number #1: ok",
            "tools/call even #9007199254740992: ok",
            "tools/call odd #9007199254740993: unanswered",
        ]
    );
    assert_eq!(seen.problems, [Problem::Unanswered]);
}

#[test]
fn a_batch_gives_a_span_for_each_element() {
    let mut talk = Transcript::new();
    talk.client(json!([call(1, "a"), notification("roots/list_changed", json!({})), call(2, "b")]));
    talk.server(json!([error(2, -32603, "no"), text(1, "yes")]));
    let expected =
        ["notifications/roots/list_changed: ok", "tools/call b #2: error", "tools/call a #1: ok"];
    assert_eq!(talk.finish().outline(), expected);
}

#[test]
fn a_servers_request_is_the_child_of_the_only_call_it_can_belong_to() {
    let mut talk = Transcript::new();
    let ask = |id| request(id, "sampling/createMessage", sampling_params());
    talk.client(call(1, "a")).server(ask(0)).client(result(0, sampled()));
    talk.client(call(2, "b")).server(ask(1)).client(result(1, sampled()));
    talk.server(text(1, "")).server(text(2, ""));
    let expected =
        ["sampling/createMessage #0: ok < tools/call a #1", "sampling/createMessage #1: ok"];
    assert_eq!(talk.finish().outline()[..2], expected);
}

#[test]
fn parsing_goes_on_after_anything() {
    let mut talk = Transcript::new();
    talk.client(call(1, "a"));
    for stray in [
        &b"Listening on stdio"[..],
        b"\xff\xfe\x00",
        br#"{"jsonrpc":"2.0","id":1,"res"#,
        b"",
        b"\r",
        br#"{"level":"info"}"#,
    ] {
        talk.line(Side::Server, stray);
    }
    talk.server(text(1, ""));
    let seen = talk.finish();
    assert_eq!(seen.outline(), ["tools/call a #1: ok"]);
    assert_eq!(
        seen.problems,
        [Problem::StrayOutput, Problem::StrayOutput, Problem::StrayOutput, Problem::NotJsonRpc]
    );
}

#[test]
fn whatever_an_sdk_accepts_is_correlated() {
    let deep = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
    let values: [&[u8]; 6] =
        [br#""\ud83d""#, b"1e999", b"NaN", b"-Infinity", b"\"\xe9\"", deep.as_bytes()];
    for value in values {
        let mut talk = Transcript::new();
        let reply = [
            b"\xef\xbb\xbf {\"result\":{\"structuredContent\":[",
            value,
            b"]},\"\\u0069d\":1,\"jsonrpc\":\"2.0\"}\r",
        ];
        talk.client(call(1, "a")).line(Side::Server, reply.concat());
        assert_eq!(talk.finish().outline(), ["tools/call a #1: ok"], "{}", value.escape_ascii());
    }
}

#[test]
fn past_the_limit_on_calls_in_flight_the_oldest_is_let_go() {
    let mut talk = Transcript::new();
    for id in 0..=MAX_IN_FLIGHT + 1 {
        talk.line(Side::Client, format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"ping"}}"#));
    }
    assert_eq!(talk.so_far().outline(), ["ping #0: unobserved"]);
}

#[test]
fn a_recording_that_states_no_limit_on_calls_in_flight_keeps_its_old_one() {
    let header = r#"{"format":1,"version":"0.1.0","began":"2026-01-01T00:00:00Z","server":"s",
        "seed":"SEED","target":{"command":[]},"resource":{},"spans":{}}"#;
    let header = header.replace("SEED", &crate::ids::Key::ZERO.to_string());
    assert_eq!(serde_json::from_str::<Header>(&header).unwrap().max_in_flight, 100_000);
}
