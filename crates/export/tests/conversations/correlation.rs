//! The spans of calls that are cancelled, ambiguous, malformed or partly unseen.

use toolspan_core::observation::{Loss, Observation, Stream};

use super::*;

#[test]
fn a_reused_id_keeps_both_calls_and_flags_them() {
    let mut talk = Transcript::new();
    talk.client(call(1, "a"))
        .client(call(1, "b"))
        .server(text(1, ""))
        .server(text(1, ""))
        .server(text(1, ""));
    let seen = talk.finish();
    assert_eq!(seen.outline(), ["execute_tool a #1: ok", "execute_tool b #1: ok", "findings"]);
    (0..2).for_each(|span| seen.assert_has(span, json!({"toolspan.ambiguous_id": true})));
    assert_eq!(seen.problems, [Problem::ReusedId, Problem::ResponseToNothing]);
}

#[test]
fn a_cancelled_call_has_one_span_however_late_its_result() {
    let mut talk = Transcript::new();
    let cancel =
        |id| notification("cancelled", json!({"requestId": id, "reason": "took too long"}));
    talk.client(call(1, "crossed")).client(cancel(1)).server(text(1, "anyway"));
    talk.client(call(2, "late")).client(cancel(2)).wait(SignedDuration::from_secs(1));
    let seen = talk.so_far();
    assert_eq!(
        seen.outline(),
        [
            "notifications/cancelled: ok < execute_tool crossed #1",
            "execute_tool crossed #1: cancelled",
            "notifications/cancelled: ok < execute_tool late #2",
            "execute_tool late #2: cancelled",
        ]
    );
    seen.assert_has(1, json!({"error.type": "cancelled", "status": "took too long"}));
    assert_eq!(seen.spans[1].events[0].name, "late_result");
    assert_eq!(seen.spans[3].end_time, seen.spans[2].start_time);
    talk.server(text(2, "at last"));
    assert_eq!(talk.finish(), Observed::default());
}

#[test]
fn progress_is_capped_events_and_logs_are_nothing() {
    let mut talk = Transcript::new();
    talk.client(request(1, "tools/call", json!({"name": "slow", "_meta": {"progressToken": 7}})));
    for step in 0..200 {
        talk.server(notification(
            "progress",
            json!({"progressToken": 7, "progress": step, "message": "private"}),
        ));
    }
    talk.server(notification("progress", json!({"progressToken": "7", "progress": 1})));
    talk.server(notification("message", json!({"data": "private"}))).server(text(1, ""));
    let seen = talk.finish();
    assert_eq!(seen.outline(), ["execute_tool slow #1: ok"]);
    assert_eq!((seen.spans[0].events.len(), seen.spans[0].events.dropped_count), (128, 72));
    assert!(!format!("{seen:?}").contains("private"));
}

#[test]
fn a_cancelled_call_takes_no_more_progress_or_children() {
    let mut talk = Transcript::new();
    talk.client(request(1, "tools/call", json!({"name": "a", "_meta": {"progressToken": 1}})));
    talk.client(notification("cancelled", json!({"requestId": 1}))).client(call(2, "b"));
    talk.server(notification("progress", json!({"progressToken": 1, "progress": 1})));
    talk.server(request(0, "elicitation/create", json!({}))).client(result(0, json!({})));
    let seen = talk.finish();
    assert_eq!(seen.outline()[1], "elicitation/create #0: ok < execute_tool b #2");
    assert!(
        seen.spans.iter().flat_map(|span| span.events.iter()).all(|event| event.name != "progress")
    );
}

#[test]
fn a_tools_own_fields_do_not_make_its_result_a_task_or_a_form() {
    let mut talk = Transcript::new();
    talk.client(call(1, "a")).server(result(
        1,
        json!({"content": [{"text": "Hi"}], "taskId": "T-1", "status": "failed", "action": "x"}),
    ));
    let seen = talk.finish();
    assert_eq!(seen.outline(), ["execute_tool a #1: ok"]);
    seen.assert_has(0, json!({"toolspan.tokens.result": 1}));
}

#[test]
fn ended_subscriptions_and_refused_probes_are_normal() {
    let mut talk = Transcript::new();
    talk.client(request(0, "server/discover", json!({}))).server(error(
        0,
        -32601,
        "Method not found",
    ));
    for id in 1..=3 {
        talk.client(request(id, "subscriptions/listen", json!({})));
    }
    talk.wait(SignedDuration::from_hours(100));
    talk.client(notification("cancelled", json!({"requestId": 1})));
    talk.server(notification("cancelled", json!({"requestId": 2})));
    let seen = talk.finish();
    assert_eq!(seen.outline()[2], "notifications/cancelled: ok < subscriptions/listen #2");
    assert_eq!(seen.spans.len(), 6);
    for span in 0..6 {
        seen.assert_has(
            span,
            json!({"toolspan.outcome": "ok", "error.type": null, "status": null}),
        );
    }
}

#[test]
fn wrong_types_in_every_field_still_give_a_span() {
    const KEYS: &str = "name arguments _meta uri taskId task status result error content contents messages tools isError \
        structuredContent inputRequests inputResponses requestState resultType serverInfo capabilities model usage requestId";
    for wrong in [
        json!(null),
        json!(-1.5),
        json!("x"),
        json!([null, 1, [], {}]),
        json!({"text": 1, "type": []}),
    ] {
        let fields: Value = KEYS.split_whitespace().map(|key| (key, wrong.clone())).collect();
        for method in
            ["tools/call", "initialize", "sampling/createMessage", "tasks/get", "resources/read"]
        {
            let mut talk = Transcript::new();
            talk.client(request(1, method, fields.clone())).server(result(1, fields.clone()));
            talk.client(request(2, method, wrong.clone())).server(result(2, wrong.clone()));
            let seen = talk.finish();
            assert_eq!(
                seen.spans.iter().filter_map(|span| attribute(span, "jsonrpc.request.id")).count(),
                2
            );
            assert!(seen.problems.iter().all(|problem| *problem == Problem::UndeclaredCapability));
        }
    }
}

#[test]
fn a_gap_is_never_passed_off_as_a_timeout() {
    let mut talk = Transcript::new();
    talk.client(call(1, "swallowed")).client(call(2, "survives"));
    talk.see(Observation::Lost(Stream::Stdout, Loss::of_bytes(500)))
        .line(Side::Server, r#"rest of a line"}}"#);
    talk.server(text(2, "")).client(call(3, "after"));
    let seen = talk.finish();
    let expected = [
        "execute_tool survives #2: ok",
        "execute_tool swallowed #1: unobserved",
        "execute_tool after #3: unanswered",
    ];
    assert_eq!(seen.outline(), expected);
    seen.assert_has(1, json!({"error.type": null, "status": null}));
    assert_eq!(seen.problems, [Problem::Gap { bytes: 500, calls: 0 }, Problem::Unanswered]);
}
