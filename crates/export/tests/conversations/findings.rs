//! How findings appear on spans.

use toolspan_core::event::Problem::*;

use super::*;

/// Each span's findings, as "span: kind".
fn on_spans(seen: &Observed) -> Vec<String> {
    let kinds = seen.spans.iter().flat_map(|span| {
        let attributes = span.events.iter().flat_map(|event| &event.attributes);
        let kinds = attributes.filter(|pair| pair.key.as_str() == "toolspan.finding.kind");
        kinds.map(|kind| format!("{}: {}", span.name, kind.value))
    });
    kinds.collect()
}

#[test]
fn results_are_judged_with_no_content_kept() {
    let mut talk = Transcript::with(|setup| setup.header.spans.large_result = Some(50));
    let key = ["AKIA", "Q7ZR2LX9VB4NW8KD"].concat();
    let expired =
        json!({"isError": true, "content": [{"type": "text", "text": "The token has expired"}]});
    for answer in [
        text(1, &" word".repeat(50)),
        text(1, &" word".repeat(51)),
        text(1, &key),
        result(1, expired),
    ] {
        talk.client(call(1, "read")).server(answer);
    }
    let seen = talk.finish();
    assert_eq!(seen.problems, [LargeResult { tokens: 51 }, SecretInResult, BadCredential]);
    let spans = format!("{:?}", seen.spans);
    assert!(
        spans.contains("toolspan.finding.inferred")
            && !spans.contains(&key)
            && !spans.contains("has expired")
    );
}

#[test]
fn a_finding_about_no_call_goes_on_the_next_span_or_on_its_own() {
    let mut talk = Transcript::new();
    talk.line(Side::Server, "starting").line(Side::Server, "still starting");
    talk.client(call(1, "read")).server(text(1, "")).server(json!({"level": "info"}));
    let seen = talk.finish();
    assert_eq!(seen.problems, [StrayOutput, StrayOutput, NotJsonRpc]);
    assert_eq!(on_spans(&seen), ["execute_tool read: stray_output", "findings: invalid_message"]);
    assert!(!format!("{:?}", seen.spans).contains("starting"));
}
