//! Traffic that MCP allows, and that must get neither a wrong outcome nor a false finding.

use super::*;

fn list(talk: &mut Transcript, params: Value, listing: Value) {
    talk.client(request(0, "tools/list", params)).server(result(0, listing));
}

#[test]
fn what_only_an_app_sees_has_no_tokens() {
    let mut talk = Transcript::with(|setup| setup.header.spans.large_result = Some(5));
    let page = " word".repeat(50);
    talk.client(request(1, "resources/read", json!({"uri": "ui://a"})));
    talk.server(result(1, json!({"contents": [{"uri": "ui://a", "text": page}]})));
    let tool = json!({"name": "t", "_meta": {"ui": {"visibility": ["app"]}}});
    list(&mut talk, json!({}), json!({"tools": [tool]}));
    let secret = format!("{page} access_token=q7Zr2Lx9Vb4Nw8Kd3Hs6");
    let seen = talk.client(call(2, "t")).server(text(2, &secret)).finish();
    assert_eq!(seen.problems, []);
    assert_eq!(seen.values("toolspan.tokens.result"), [""; 0]);
    assert_eq!(seen.values("toolspan.tokens.definitions"), ["0"]);
}

#[test]
fn a_results_page_and_structured_content_are_for_the_app_if_the_host_shows_one() {
    let page = " word".repeat(100);
    let embedded = json!({"type": "resource", "resource": {"uri": "ui://a", "text": page}});
    let content = json!([{"type": "text", "text": "Hello world"}, embedded]);
    let apps = json!({"extensions": {"io.modelcontextprotocol/ui": {}}});
    for (capabilities, tokens) in [(apps, "2"), (json!({}), "106")] {
        let mut talk = Transcript::new();
        talk.client(request(0, "initialize", json!({"capabilities": capabilities})));
        talk.server(result(0, json!({})));
        let tool = json!({"name": "t", "_meta": {"ui": {"resourceUri": "ui://a"}}});
        list(&mut talk, json!({}), json!({"tools": [tool]}));
        talk.client(call(1, "t"));
        talk.server(result(1, json!({"content": content, "structuredContent": {"rows": page}})));
        assert_eq!(talk.finish().values("toolspan.tokens.result"), [tokens]);
    }
}

#[test]
fn an_ignored_probe_is_normal_but_an_unsupported_revision_is_not() {
    let mut talk = Transcript::new();
    talk.client(request(0, "server/discover", json!({}))).server(error(0, -32022, "Unsupported"));
    talk.client(request(1, "server/discover", json!({}))).wait(SignedDuration::from_secs(60));
    let seen =
        talk.client(request(2, "initialize", json!({}))).server(result(2, json!({}))).finish();
    assert_eq!(
        seen.outline(),
        ["server/discover #0: error", "initialize #2: ok", "server/discover #1: ok"]
    );
    assert_eq!(seen.problems, []);
}

#[test]
fn a_subscription_may_end_with_a_cancellation_and_a_result() {
    let mut talk = Transcript::new();
    talk.client(request(1, "subscriptions/listen", json!({})));
    talk.server(notification("cancelled", json!({"requestId": 1}))).server(result(1, json!({})));
    talk.finish().assert_has(1, json!({"toolspan.outcome": "ok", "status": null}));
}

#[test]
fn a_whole_listing_replaces_the_last_and_a_call_that_succeeds_is_not_unlisted() {
    let mut talk = Transcript::new();
    let is_flagged = |talk: &mut Transcript, tool, answer| {
        talk.client(call(1, tool)).server(answer).so_far().problems == [Problem::UnlistedTool]
    };
    let refusal = || error(1, -32602, "no");
    list(&mut talk, json!({}), json!({"tools": [{"name": "a"}], "nextCursor": "2"}));
    list(&mut talk, json!({"cursor": "2"}), json!({"tools": [{"name": "b"}]}));
    assert!(!is_flagged(&mut talk, "a", refusal()));
    list(&mut talk, json!({}), json!({"tools": [{"name": "a"}]}));
    assert!(is_flagged(&mut talk, "b", refusal()));
    assert!(!is_flagged(&mut talk, "b", text(1, "")));
}

#[test]
fn a_retry_is_found_however_many_requests_are_open() {
    let mut talk = Transcript::new();
    for id in 10..50 {
        talk.client(request(id, "subscriptions/listen", json!({})));
    }
    talk.client(call(1, "send")).client(call(2, "send")).server(text(2, ""));
    assert_eq!(talk.finish().problems, [Problem::RepeatedWrite, Problem::Unanswered]);
}

#[test]
fn a_host_may_leave_while_the_server_is_starting() {
    for (seconds, problems) in [(1, &[][..]), (10, &[Problem::LeftWhileStarting])] {
        let mut talk = Transcript::new();
        talk.client(request(0, "initialize", json!({}))).wait(SignedDuration::from_secs(seconds));
        assert_eq!(talk.finish().problems, problems);
    }
}

#[test]
fn a_killed_recording_shows_how_long_a_call_had_hung() {
    let mut talk = Transcript::new();
    talk.client(call(1, "t"));
    for _ in 0..75 {
        talk.wait(SignedDuration::from_millis(100));
    }
    let span = &Observed::of_recording(&talk.segments.concat()).spans[0];
    assert_eq!(span.end_time.duration_since(span.start_time).unwrap().as_secs(), 7);
}
