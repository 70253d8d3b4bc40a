//! Which message decides how a task ended, and what its span holds.

use super::*;

const RESULT: &str = "gen_ai.tool.call.result";

/// A conversation in which the tool `t` has become the task `k`. Every step begins a new segment.
fn with_task() -> Transcript {
    let mut talk = Transcript::with(|setup| {
        setup.header.spans.capture_content = true;
        setup.segment_bytes = 0;
    });
    talk.client(request(1, "tools/call", json!({"name": "t", "_meta": {"progressToken": "p"}})));
    talk.server(result(1, json!({"resultType": "task", "taskId": "k", "status": "working"})));
    talk
}

fn ask(talk: &mut Transcript, method: &str, answer: Value) {
    talk.flush().client(request(2, method, json!({"taskId": "k"}))).server(result(2, answer));
}

fn done(is_error: bool) -> Value {
    json!({"content": [{"type": "text", "text": "Hello world"}], "isError": is_error})
}

/// Gives the spans and the task's index, and checks that the recording gives the same spans.
fn finish(mut talk: Transcript) -> (Observed, usize) {
    let seen = talk.finish();
    assert_eq!(Observed::of_recording(&talk.segments.concat()).spans, seen.spans);
    let task = seen.spans.iter().position(|span| span.name == "task t").unwrap();
    (seen, task)
}

#[test]
fn a_task_that_completes_after_its_cancellation_has_its_result() {
    let mut talk = with_task();
    ask(&mut talk, "tasks/cancel", json!({}));
    ask(
        &mut talk,
        "tasks/get",
        json!({"taskId": "k", "status": "completed", "result": done(false)}),
    );
    let (seen, task) = finish(talk);
    seen.assert_has(0, json!({RESULT: null}));
    seen.assert_has(
        task,
        json!({"toolspan.outcome": "ok", "toolspan.tokens.result": 2, RESULT: done(false)}),
    );
}

#[test]
fn a_2025_task_gets_its_outcome_and_content_from_its_result() {
    let mut talk = with_task();
    ask(&mut talk, "tasks/get", json!({"taskId": "k", "status": "completed"}));
    ask(&mut talk, "tasks/result", done(true));
    let (seen, task) = finish(talk);
    seen.assert_has(task, json!({"toolspan.outcome": "tool_error", RESULT: done(true)}));
    assert_eq!(seen.values("toolspan.tokens.result"), ["2"]);
}

#[test]
fn a_task_that_is_created_complete_waits_for_the_poll_with_its_result() {
    let mut talk = Transcript::new();
    talk.client(call(1, "t"));
    talk.server(result(1, json!({"resultType": "task", "taskId": "k", "status": "completed"})));
    talk.wait(SignedDuration::from_secs(30));
    ask(
        &mut talk,
        "tasks/get",
        json!({"taskId": "k", "status": "completed", "result": done(true)}),
    );
    let (seen, task) = finish(talk);
    seen.assert_has(task, json!({"toolspan.outcome": "tool_error", "toolspan.tokens.result": 2}));
}

#[test]
fn an_answered_input_that_a_poll_repeats_has_one_span() {
    let mut talk = with_task();
    let inputs = json!({"q": {"method": "elicitation/create"}});
    let waiting = json!({"taskId": "k", "status": "input_required", "inputRequests": inputs});
    let answer = json!({"taskId": "k", "inputResponses": {"q": {"action": "accept"}}});
    ask(&mut talk, "tasks/get", waiting.clone());
    talk.client(request(3, "tasks/update", answer)).server(result(3, json!({})));
    ask(&mut talk, "tasks/get", waiting);
    let mut outline = finish(talk).0.outline();
    outline.retain(|span| span.starts_with("elicitation"));
    assert_eq!(outline, ["elicitation/create: ok < task t"]);
}

#[test]
fn progress_goes_on_after_the_call_is_answered() {
    let mut talk = with_task();
    for step in 0..130 {
        talk.server(notification("progress", json!({"progressToken": "p", "progress": step})));
    }
    talk.flush();
    let (seen, task) = finish(talk);
    let events = &seen.spans[task].events;
    assert_eq!((events.len(), events.dropped_count), (128, 2));
}

#[test]
fn a_task_ends_when_its_id_is_reused_or_unknown() {
    let mut talk = with_task();
    talk.client(call(2, "u"))
        .server(result(2, json!({"task": {"taskId": "k", "status": "working"}})));
    talk.client(request(3, "tasks/get", json!({"taskId": "k"})))
        .server(error(3, -32602, "Expired"));
    let mut outline = finish(talk).0.outline();
    outline.retain(|span| span.starts_with("task "));
    assert_eq!(
        outline,
        ["task t: unobserved < execute_tool t #1", "task u: error < execute_tool u #2"]
    );
}
