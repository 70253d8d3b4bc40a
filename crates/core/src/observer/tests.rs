//! The contract between the observer and its driver.

use http::{Request, Uri};
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::{Need, Notice};
use crate::event::Event;
use crate::ids::ExchangeId;
use crate::observation::{Direction, Observation, Stream};
use crate::testing::*;
use crate::tokens::{Method, Tokens};
use crate::wire::channels;
use crate::wire::heads::{Channel, RequestHead};

/// The tokens of each operation's response.
fn result_tokens(events: Vec<Event>) -> Vec<Tokens> {
    let tokens = |event: Event| match event {
        Event::Operation(operation) => operation.response()?.tokens,
        _ => None,
    };
    events.into_iter().filter_map(tokens).collect()
}

#[test]
fn nothing_is_asked_of_the_driver_until_the_traffic_calls_for_it() {
    let mut talk: Transcript = Transcript::new();
    talk.client(request(0, "initialize", json!({}))).server(result(0, json!({})));
    assert_eq!(talk.needs, []);
    talk.client(call(1, "a")).server(text(1, "Hi")).client(call(2, "a"));
    assert_eq!(talk.needs, [Need::PreviousState, Need::TapPresence]);
}

#[test]
fn the_first_call_is_counted_exactly_and_waits_for_nothing() {
    let mut talk: Transcript = Transcript::new();
    talk.client(call(1, "a")).server(text(1, "Hello world"));
    assert_eq!(result_tokens(talk.so_far()), [Tokens { count: 2, method: Method::O200kBase }]);
    assert!(talk.observer.segment_opening(talk.now).is_some());
}

#[test]
fn a_timer_runs_out_at_the_deadline_that_the_observer_gave() {
    let mut talk: Transcript = Transcript::new();
    assert_eq!(talk.observer.next_deadline(), None);
    talk.client(call(1, "a")).client(notification("cancelled", json!({"requestId": 1})));
    talk.so_far();
    let is_the_call = |event: &Event| matches!(event, Event::Operation(it) if it.is_tool_call());

    let deadline = talk.observer.next_deadline().unwrap();
    talk.now = deadline - SignedDuration::from_nanos(1);
    assert!(!talk.so_far().iter().any(is_the_call));
    talk.now = deadline;
    assert!(talk.so_far().iter().any(is_the_call));
}

#[test]
fn each_kind_of_notice_is_given_once() {
    let mut tap: Transcript = Transcript::tap();
    for task in ["One", "Two"] {
        tap.exchange(MESSAGES, &[], &Talk::new(task).prompt, &json!({"stop_reason": "end_turn"}));
    }
    let missing = Notice::MissingUsage { host: "127.0.0.1".into(), is_chat_stream: false };
    assert_eq!(tap.notices, [missing]);
}

#[test]
fn one_observer_reads_every_channel_at_once() {
    let mut talk: Transcript = Transcript::new();
    let (head, ()) = Request::post("/mcp")
        .header("content-type", "application/json")
        .body(())
        .unwrap()
        .into_parts();
    let mut post = |channel: Channel, body: Value| -> ExchangeId {
        let id = talk.new_exchange();
        let stream = Stream::Body(id, Direction::Request);
        talk.see(Observation::Request(id, Box::new(RequestHead::new(&head, channel))));
        talk.see(Observation::Bytes(stream, body.to_string().into_bytes().into()));
        talk.see(Observation::End(stream));
        id
    };
    let upstream = Uri::from_static("http://127.0.0.1:2/mcp");
    let remote = post(
        channels::to_mcp_server(&head, &upstream, ([127, 0, 0, 1], 1).into()),
        call(1, "remote"),
    );
    let plain = post(Channel::Http, call(2, "not MCP"));
    talk.client(call(3, "local"));
    Talk::new("Weather?").turn(&mut talk, 100, &[]);
    talk.reply(plain, 200, &text(2, "")).reply(remote, 200, &text(1, "")).server(text(3, ""));

    let describe = |event: Event| match event {
        Event::Operation(call) => {
            Some(format!("{}: {}", call.request().tool.as_ref()?, call.ending.outcome.name()))
        }
        Event::Model(call) => Some(format!("model: {}", call.ending.outcome.name())),
        _ => None,
    };
    let calls: Vec<_> = talk.finish().into_iter().filter_map(describe).collect();
    assert_eq!(calls, ["model: ok", "remote: ok", "local: ok"]);
}
