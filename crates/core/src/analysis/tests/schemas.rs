//! The `schema_violation` finding, without captured content.

use super::*;
use crate::observation::Load;

fn listed() -> Transcript {
    let number = |name: &str| json!({"properties": {name: {"type": "number"}}, "required": [name]});
    let tool = json!({"name": "half", "inputSchema": number("of"), "outputSchema": number("is")});
    let mut transcript = Transcript::new();
    transcript.client(request(0, "tools/list", json!({})));
    transcript.server(result(0, json!({"tools": [tool]})));
    transcript
}

fn half(id: u64, of: Value) -> Value {
    request(id, "tools/call", json!({"name": "half", "arguments": {"of": of}}))
}

fn is(id: u64, value: Value) -> Value {
    result(id, json!({"content": [], "structuredContent": {"is": value}}))
}

fn evidence(transcript: &mut Transcript) -> Vec<String> {
    let events = transcript.finish().events;
    let findings = events.iter().flat_map(|event| event.findings());
    findings.map(|finding| finding.evidence.clone()).collect()
}

#[test]
fn arguments_and_results_are_checked_against_the_listing() {
    let mut transcript = listed();
    transcript
        .client(half(1, json!("private")))
        .client(half(2, json!(2)))
        .client(half(3, json!(3)));
    transcript.server(is(2, json!("private"))).server(is(1, json!(1))).server(text(3, "1.5"));
    assert_eq!(
        evidence(&mut transcript),
        [
            "the result of half breaks its outputSchema at /is (rule type)",
            "the arguments of half break its inputSchema at /of (rule type)",
            "half has an outputSchema, but its result has no structuredContent",
        ]
    );
}

#[test]
fn failures_input_rounds_and_tasks_owe_no_structured_content() {
    let task = json!({"taskId": "t", "status": "completed"});
    for answer in [
        result(1, json!({"content": [], "isError": true})),
        error(1, -32603, "no"),
        input_required(1, Some("state")),
        result(1, json!({"task": task})),
        result(1, json!({"resultType": "task", "taskId": "t", "status": "completed"})),
    ] {
        let seen = listed().client(half(1, json!(2))).server(answer.clone()).finish();
        assert!(!seen.problems.contains(&Problem::InvalidResult), "{answer}");
    }
}

#[test]
fn a_schema_that_may_be_stale_is_not_used() {
    let mut transcript = listed();
    transcript.server(notification("tools/list_changed", json!({})));
    transcript.client(half(1, json!("2"))).server(text(1, "1"));
    assert_eq!(evidence(&mut transcript), [""; 0]);
}

#[test]
fn nothing_is_checked_under_load() {
    let mut transcript = listed();
    transcript.load = Load::Critical;
    transcript.client(half(1, json!("2"))).server(text(1, "1"));
    assert_eq!(evidence(&mut transcript), [""; 0]);
}
