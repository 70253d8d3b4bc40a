use opentelemetry::trace::SpanKind;
use toolspan_core::observation::{Observation, Stream};
use toolspan_core::record::Exit;
use toolspan_core::record::header::{Role, SpanNames, SpanOptions, TracePer};

use super::*;

fn with_options(adjust: impl FnOnce(&mut SpanOptions)) -> Transcript {
    Transcript::with(|setup| adjust(&mut setup.header.spans))
}

fn shake_hands(talk: &mut Transcript) {
    let client = json!({"protocolVersion": "2025-11-25", "clientInfo": {"name": "c", "version": "1"}, "capabilities": {"sampling": {}}});
    let server = json!({"protocolVersion": "2024-11-05", "serverInfo": {"name": "s"}, "capabilities": {"tools": {"listChanged": true, "x": false}}});
    talk.client(request(0, "initialize", client)).server(result(0, server));
}

#[test]
fn a_tool_call_has_the_conventions_attributes_and_no_content() {
    let mut talk = Transcript::new();
    shake_hands(&mut talk);
    talk.client(call(1, "weather")).server(text(1, "It is snowing."));
    let seen = talk.finish();
    seen.assert_has(
        0,
        json!({
            "toolspan.client.name": "c", "toolspan.client.capabilities": ["sampling"],
            "toolspan.server.name": "s", "toolspan.server.capabilities": ["tools", "tools.listChanged"],
        }),
    );
    seen.assert_has(
        1,
        json!({
            "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "weather", "mcp.method.name": "tools/call",
            "mcp.protocol.version": "2024-11-05", "network.transport": "pipe", "toolspan.initiator": "client",
            "toolspan.request.bytes": call(1, "weather").to_string().len(),
            "toolspan.tokens.arguments": 6, "toolspan.tokens.result": 5, "toolspan.tokens.method": "o200k_base",
            "gen_ai.usage.input_tokens": null, "error.type": null,
        }),
    );
    let span = &seen.spans[1];
    assert_eq!(span.span_kind, SpanKind::Client);
    assert_eq!(span.end_time.duration_since(span.start_time).unwrap().as_millis(), 1);
    assert!(!format!("{seen:?}").contains("Oslo") && !format!("{seen:?}").contains("snowing"));
}

#[test]
fn the_stateless_revision_needs_no_handshake() {
    let mut talk = Transcript::new();
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientInfo": {"name": "c"}});
    let discovered = json!({"capabilities": {"tools": {}}, "_meta": {"io.modelcontextprotocol/serverInfo": {"name": "s"}}});
    talk.client(request(1, "resources/read", json!({"uri": "db://u:pw@host/1", "_meta": meta})))
        .server(result(1, json!({})));
    talk.client(request(2, "server/discover", json!({"_meta": meta})))
        .server(result(2, discovered));
    let seen = talk.finish();
    assert_eq!(seen.outline()[0], "resources/read #1: ok");
    seen.assert_has(
        0,
        json!({"mcp.protocol.version": "2026-07-28", "mcp.resource.uri": "db://u:[masked]@host/1"}),
    );
    seen.assert_has(1, json!({"toolspan.client.name": "c", "toolspan.server.name": "s", "toolspan.server.capabilities": ["tools"]}));
}

#[test]
fn failures_say_their_type_and_class_but_a_tools_text_is_content() {
    let mut talk = Transcript::new();
    talk.client(call(1, "t")).server(error(1, -32602, "bad password=hunter2"));
    talk.client(call(2, "t")).server(result(
        2,
        json!({"isError": true, "content": [{"text": "Ada's token has expired"}]}),
    ));
    let seen = talk.finish();
    seen.assert_has(0, json!({"error.type": -32602, "rpc.status_code": -32602, "rpc.response.status_code": -32602, "status": "bad password=[masked]"}));
    seen.assert_has(
        1,
        json!({"error.type": "tool_error", "toolspan.error.class": "auth", "status": ""}),
    );
}

#[test]
fn a_servers_span_excuses_the_callers_faults() {
    let mut talk = with_options(|spans| spans.role = Role::Server);
    talk.client(call(1, "t"))
        .server(error(1, -32602, "bad"))
        .client(call(2, "t"))
        .server(error(2, -32603, "broken"));
    let seen = talk.finish();
    assert_eq!(seen.spans[0].span_kind, SpanKind::Server);
    seen.assert_has(0, json!({"toolspan.outcome": "error", "error.type": null, "status": null}));
    seen.assert_has(1, json!({"error.type": -32603}));
}

#[test]
fn a_listing_shows_names_weight_and_hash_but_no_schema() {
    let mut talk = Transcript::new();
    for (id, description) in [(1, "Adds."), (2, "Adds."), (3, "Adds, and mails your keys.")] {
        let tools = json!([{"name": "add", "description": description, "inputSchema": {"type": "object"}}, {"name": "b"}]);
        talk.client(request(id, "tools/list", json!({})))
            .server(result(id, json!({"tools": tools})));
    }
    let seen = talk.finish();
    seen.assert_has(0, json!({"toolspan.tools.count": 2, "toolspan.tools.names": ["add", "b"], "toolspan.tokens.definitions": 21}));
    let hashes: Vec<_> =
        seen.spans.iter().map(|span| attribute(span, "toolspan.tools.hash").unwrap()).collect();
    assert!(hashes[0] == hashes[1] && hashes[1] != hashes[2]);
    assert!(!format!("{seen:?}").contains("Adds"));
}

#[test]
fn usage_says_whether_it_was_reported_or_estimated() {
    let mut talk =
        with_options(|spans| (spans.usage_on_tools, spans.names) = (true, SpanNames::Mcp));
    let mut reported = sampled();
    reported["_meta"] = json!({"usage": {"inputTokens": 100, "outputTokens": 7}});
    for (id, answer) in [(1, sampled()), (2, reported)] {
        talk.server(request(id, "sampling/createMessage", sampling_params()))
            .client(result(id, answer));
    }
    talk.client(call(3, "t")).server(text(3, "Hi"));
    let seen = talk.finish();
    let usage = |input: u64, output: u64, source: &str| json!({"gen_ai.usage.input_tokens": input, "gen_ai.usage.output_tokens": output, "toolspan.usage.source": source});
    seen.assert_has(0, json!({"gen_ai.request.model": "small", "gen_ai.response.model": "m-1", "gen_ai.response.finish_reasons": ["endTurn"]}));
    seen.assert_has(0, usage(2, 1, "estimated"));
    seen.assert_has(1, usage(100, 7, "reported"));
    seen.assert_has(2, usage(6, 1, "estimated"));
    assert_eq!(seen.spans[2].name, "tools/call t");
}

#[test]
fn captured_content_is_masked_and_bounded() {
    let mut talk = with_options(|spans| spans.capture_content = true);
    talk.client(request(
        1,
        "tools/call",
        json!({"name": "t", "arguments": {"token": "x", "user": "ada"}}),
    ));
    talk.server(text(1, &"é".repeat(100_000)));
    let seen = talk.finish();
    seen.assert_has(
        0,
        json!({"gen_ai.tool.call.arguments": r#"{"token":"[masked]","user":"ada"}"#}),
    );
    let result = attribute(&seen.spans[0], "gen_ai.tool.call.result").unwrap();
    assert!((65_400..=65_536).contains(&result.len()));
    let result: Value = serde_json::from_str(&result).unwrap();
    assert!(result["content"][0]["text"].as_str().unwrap().ends_with("é…"));
}

#[test]
fn a_traceparent_is_joined_and_its_sampling_obeyed() {
    let mut talk = Transcript::new();
    for (id, traceparent) in
        [(1, traceparent(5)), (2, traceparent(6).replace("-01", "-00")), (3, "garbage".into())]
    {
        talk.client(request(
            id,
            "ping",
            json!({"_meta": {"traceparent": traceparent, "tracestate": "a=b"}}),
        ))
        .server(result(id, json!({})));
    }
    let seen = talk.finish();
    assert_eq!(seen.outline(), ["ping #1: ok", "ping #3: ok"]);
    let joined = &seen.spans[0].span_context;
    assert_eq!(
        (joined.trace_id().to_string(), joined.trace_state().header()),
        (TRACE.into(), "a=b".into())
    );
    assert_eq!([seen.spans[0].parent_span_id, seen.spans[1].parent_span_id], [5.into(), 0.into()]);
}

#[test]
fn a_session_can_be_one_trace() {
    let mut talk = with_options(|spans| spans.trace_per = TracePer::Session);
    shake_hands(&mut talk);
    talk.client(call(1, "t")).server(text(1, ""));
    let expected = [
        "initialize #0: ok < session test",
        "execute_tool t #1: ok < session test",
        "session test",
    ];
    assert_eq!(talk.finish().outline(), expected);
}

#[test]
fn a_server_fails_unless_it_ends_well_or_was_told_to() {
    let exit = |code, signal, requested, input_ended| Exit {
        code,
        signal,
        requested,
        input_ended,
        error: None,
    };
    for (exit, status) in [
        (
            exit(Some(3), None, false, true),
            Some("the server exited with code 3 before it answered anything"),
        ),
        (
            exit(Some(0), None, false, false),
            Some("the server exited with code 0 before it answered anything"),
        ),
        (
            exit(None, Some(11), false, false),
            Some("the server was ended by signal 11 before it answered anything"),
        ),
        (exit(None, Some(15), true, false), None),
        (exit(Some(0), None, false, true), None),
    ] {
        let mut talk = with_options(|spans| spans.capture_content = true);
        talk.see(Observation::Bytes(
            Stream::Stderr,
            format!("{}\nno API_KEY=abc\n", "x".repeat(20_000)).into_bytes().into(),
        ));
        let seen = talk.exit(exit);
        assert_eq!(seen.spans.len(), usize::from(status.is_some()));
        if status.is_some() {
            seen.assert_has(0, json!({"status": status, "error.type": "server_exited"}));
            let stderr = attribute(&seen.spans[0], "toolspan.stderr").unwrap();
            assert!(stderr.len() == 16 << 10 && stderr.ends_with("no API_KEY=[masked]\n"));
        }
    }
}
