//! Legal traffic over HTTP: no session, an expired session, a fallback, and refusals.

use http::{Request, Response};
use toolspan_core::ids::ExchangeId;
use toolspan_core::observation::{Direction, Observation, Stream};
use toolspan_core::record::CloseReason;
use toolspan_core::record::header::Target;
use toolspan_core::wire::channels;
use toolspan_core::wire::heads::{CopyPlan, RequestHead, ResponseHead};

use super::*;

const SESSION: &[(&str, &str)] = &[("mcp-session-id", "s")];

type Exchange = (ExchangeId, CopyPlan);

fn sidecar() -> Transcript {
    Transcript::with(|setup| {
        setup.header.target = Target::Upstream { host: "server.test".into(), port: 80 };
    })
}

/// `line` is a method and a path. A body of `null` is not sent.
fn send(talk: &mut Transcript, line: &str, headers: &[(&str, &str)], body: Value) -> Exchange {
    let (method, path) = line.split_once(' ').unwrap();
    let mut request =
        Request::builder().method(method).uri(path).header("content-type", "application/json");
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    let (parts, ()) = request.body(()).unwrap().into_parts();
    let client = ([127, 0, 0, 1], 1).into();
    let channel = channels::to_mcp_server(&parts, &"/mcp".parse().unwrap(), client);
    let (id, head) = (talk.new_exchange(), RequestHead::new(&parts, channel));
    let (plan, stream) = (head.copy_plan(), Stream::Body(id, Direction::Request));
    talk.see(Observation::Request(id, Box::new(head)));
    if !body.is_null() {
        talk.see(Observation::Bytes(stream, body.to_string().into_bytes().into()));
    }
    talk.see(Observation::End(stream));
    (id, plan)
}

/// A body that is not JSON is sent as an event stream.
fn respond(talk: &mut Transcript, (id, plan): Exchange, status: u16, body: impl ToString) {
    let body = body.to_string();
    let media = if body.starts_with('{') { "application/json" } else { "text/event-stream" };
    let response = Response::builder().status(status).header("content-type", media);
    let (parts, ()) = response.body(()).unwrap().into_parts();
    talk.see(Observation::Response(id, ResponseHead::new(&parts, plan, None)));
    talk.see(Observation::Bytes(Stream::Body(id, Direction::Response), body.into_bytes().into()));
}

fn answer(talk: &mut Transcript, exchange: Exchange, status: u16, body: impl ToString) {
    respond(talk, exchange, status, body);
    talk.see(Observation::End(Stream::Body(exchange.0, Direction::Response)));
    talk.see(Observation::Closed(exchange.0, CloseReason::Complete, None));
}

fn post(
    talk: &mut Transcript,
    headers: &[(&str, &str)],
    sent: Value,
    status: u16,
    body: impl ToString,
) {
    let exchange = send(talk, "POST /mcp", headers, sent);
    answer(talk, exchange, status, body);
}

#[test]
fn a_stream_with_no_session_is_resumed() {
    let mut talk = sidecar();
    post(&mut talk, &[], call(1, "other"), 200, format!("id: 2\ndata: {}\n\n", text(1, "")));
    post(&mut talk, &[], call(1, "t"), 200, "id: 1\ndata:\n\n");
    let resumed = send(&mut talk, "GET /mcp", &[("last-event-id", "1")], Value::Null);
    answer(&mut talk, resumed, 200, format!("id: 2\ndata: {}\n\n", text(1, "")));
    let seen = talk.finish();
    assert_eq!(seen.outline(), ["execute_tool other #1: ok", "execute_tool t #1: ok"]);
    assert_eq!(seen.problems, []);
}

#[test]
fn a_cancellation_with_no_session_is_for_the_client_that_hangs_up() {
    let mut talk = sidecar();
    let [other, own] = ["other", "t"].map(|tool| send(&mut talk, "POST /mcp", &[], call(1, tool)));
    post(&mut talk, &[], notification("cancelled", json!({"requestId": 1})), 202, "");
    talk.see(Observation::Closed(own.0, CloseReason::ClientLeft, None));
    answer(talk.wait(SignedDuration::from_secs(5)), other, 200, text(1, ""));
    let seen = talk.finish();
    assert_eq!(seen.outline()[1..], ["execute_tool t #1: cancelled", "execute_tool other #1: ok"]);
    assert_eq!(seen.problems, []);
}

#[test]
fn a_client_may_stop_waiting_for_a_tasks_result() {
    let mut talk = sidecar();
    let task = result(1, json!({"task": {"taskId": "k", "status": "working"}}));
    let fetch = |id| request(id, "tasks/result", json!({"taskId": "k"}));
    post(&mut talk, SESSION, call(1, "t"), 200, task);
    let (left, _) = send(&mut talk, "POST /mcp", SESSION, fetch(2));
    talk.see(Observation::Closed(left, CloseReason::ClientLeft, None));
    send(&mut talk, "POST /mcp", SESSION, fetch(3));
    talk.wait(SignedDuration::from_secs(60));
    post(&mut talk, SESSION, notification("cancelled", json!({"requestId": 3})), 202, "");
    post(&mut talk, SESSION, fetch(4), 200, text(4, "done"));
    let seen = talk.finish();
    assert_eq!(seen.values("error.type"), [""; 0]);
    assert_eq!(seen.problems, []);
}

#[test]
fn a_refused_handshake_is_normal_only_if_the_client_falls_back() {
    let initialize = || request(0, "initialize", json!({}));
    for refusal in [String::new(), error(Value::Null, -32000, "Not allowed").to_string()] {
        for (falls_back, outcome) in [(true, "ok"), (false, "error")] {
            let mut talk = sidecar();
            post(&mut talk, &[], initialize(), 405, &refusal);
            if falls_back {
                let stream = send(&mut talk, "GET /mcp", &[], Value::Null);
                respond(&mut talk, stream, 200, "event: endpoint\ndata: /m?s=1\n\n");
                send(&mut talk, "POST /m?s=1", &[], initialize());
            }
            let seen = talk.wait(SignedDuration::from_secs(6)).so_far();
            assert_eq!(seen.values("toolspan.outcome"), [outcome]);
        }
    }
}

#[test]
fn an_expired_session_is_no_finding_and_ends_its_tasks_and_inputs() {
    let mut talk = sidecar();
    let task = result(1, json!({"task": {"taskId": "k", "status": "working"}}));
    post(&mut talk, SESSION, call(1, "a"), 200, task);
    post(&mut talk, SESSION, call(2, "b"), 200, input_required(2, None));
    post(&mut talk, SESSION, call(3, "c"), 404, error(Value::Null, -32001, "Session expired"));
    let seen = talk.so_far();
    assert_eq!(
        seen.values("toolspan.outcome")[2..],
        ["error", "unanswered", "unanswered", "unanswered"]
    );
    assert_eq!(seen.problems, []);
}

#[test]
fn a_notification_shows_how_the_server_took_it() {
    let mut talk = sidecar();
    let refusal = error(Value::Null, -32000, "No").to_string();
    for (status, body) in [(202, ""), (500, ""), (403, &refusal)] {
        post(&mut talk, SESSION, notification("initialized", json!({})), status, body);
    }
    let seen = talk.so_far();
    assert_eq!(seen.values("toolspan.outcome"), ["ok", "error", "error"]);
    assert_eq!(seen.values("error.type"), ["500", "-32000"]);
    assert_eq!(seen.problems, [Problem::Refused]);
}

#[test]
fn a_request_that_the_guard_refuses_has_a_span_and_a_finding() {
    let mut talk = sidecar();
    let seen = talk.see(Observation::Refused("the host is not allowed".into())).finish();
    assert_eq!(seen.outline(), ["request refused"]);
    assert_eq!(seen.problems, [Problem::NotAllowed]);
    assert_eq!(Observed::of_recording(&talk.segments.concat()), seen);
}
