//! One call in each API, and the ways that it fails.

use toolspan_core::ids::ExchangeId;
use toolspan_core::observation::{Direction, Loss, Observation, Stream};
use toolspan_core::record::CloseReason;

use super::*;

fn assert_usage(observed: &Observed, [input, cache_read, output, reasoning]: [u64; 4]) {
    let part = |tokens| Some(tokens).filter(|tokens| *tokens > 0);
    observed.assert_has(
        0,
        json!({
            "gen_ai.usage.input_tokens": input,
            "gen_ai.usage.cache_read.input_tokens": part(cache_read),
            "gen_ai.usage.output_tokens": output,
            "gen_ai.usage.reasoning.output_tokens": part(reasoning),
            "toolspan.usage.source": "reported",
        }),
    );
}

fn anthropic_stream() -> Vec<Value> {
    let usage = json!({"input_tokens": 5, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 20, "output_tokens": 1});
    vec![
        json!({"type": "message_start", "message": {"id": "msg_1", "model": "claude-sonnet-4-5-20250929", "usage": usage}}),
        json!({"type": "ping"}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hel"}}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "lo"}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"input_tokens": null, "output_tokens": 7}}),
        json!({"type": "message_stop"}),
    ]
}

#[test]
fn anthropics_input_includes_its_cache() {
    let mut tap = Transcript::tap();
    let request = json!({"model": "claude-sonnet-4-5", "stream": true, "max_tokens": 9, "temperature": 0.5, "messages": []});
    let observed = tap.streamed(MESSAGES, &[], &request, &anthropic_stream()).so_far();
    assert_eq!(
        observed.outline(),
        ["chat claude-sonnet-4-5: ok < invoke_agent test", "invoke_agent test: ok"]
    );
    assert_usage(&observed, [125, 100, 7, 0]);
    observed.assert_has(
        0,
        json!({
            "gen_ai.provider.name": "anthropic",
            "gen_ai.response.model": "claude-sonnet-4-5-20250929",
            "gen_ai.response.id": "msg_1",
            "gen_ai.response.finish_reasons": ["end_turn"],
            "gen_ai.response.time_to_first_chunk": 0.003,
            "gen_ai.request.stream": true,
            "gen_ai.request.max_tokens": 9,
            "gen_ai.request.temperature": 0.5,
            "gen_ai.usage.cache_write.input_tokens": 20,
            "gen_ai.usage.cache_creation.input_tokens": 20,
            "gen_ai.output.messages": null,
        }),
    );
    let costs: Vec<f64> =
        observed.values("toolspan.cost.usd").iter().map(|cost| cost.parse().unwrap()).collect();
    let expected = (5.0 * 3.0 + 100.0 * 0.3 + 20.0 * 3.75 + 7.0 * 15.0) / 1e6;
    assert!(
        costs.len() == 2 && costs.iter().all(|cost| (cost - expected).abs() < 1e-12),
        "{costs:?}"
    );
}

#[test]
fn a_chat_streams_calls_are_joined_from_their_pieces() {
    let mut tap = Transcript::tap_with(|setup| setup.header.spans.capture_content = true);
    let piece = |call: Value| json!({"id": "c", "model": "m-1", "choices": [{"delta": {"tool_calls": [call]}}]});
    let usage = json!({"prompt_tokens": 50, "prompt_tokens_details": {"cached_tokens": 32}, "completion_tokens": 9, "completion_tokens_details": {"reasoning_tokens": 4}});
    tap.streamed(CHAT, &[], &json!({"model": "m", "stream": true, "messages": []}), &[
        piece(json!({"index": 0, "id": "a", "function": {"name": "first", "arguments": "{\"x\""}})),
        piece(json!({"index": 1, "id": "b", "function": {"name": "second", "arguments": "{}"}})),
        piece(json!({"index": 0, "function": {"arguments": ":1}"}})),
        json!({"choices": [{"delta": {}, "finish_reason": "tool_calls"}]}),
        json!({"choices": [], "usage": usage}),
        json!("[DONE]"),
    ]);
    let observed = tap.finish();
    assert_usage(&observed, [50, 32, 9, 4]);
    observed.assert_has(0, json!({"gen_ai.provider.name": "openai", "toolspan.cost.usd": null}));
    observed.assert_has(1, json!({"gen_ai.tool.name": "first", "gen_ai.tool.call.id": "a", "gen_ai.tool.call.arguments": {"x": 1}}));
    observed.assert_has(2, json!({"gen_ai.tool.name": "second", "gen_ai.tool.call.id": "b"}));
}

#[test]
fn usage_that_was_not_sent_is_absent() {
    let mut tap = Transcript::tap();
    let events = [
        json!({"choices": [{"delta": {"content": "Hi"}, "finish_reason": "stop"}]}),
        json!("[DONE]"),
    ];
    let observed =
        tap.streamed(CHAT, &[], &json!({"model": "gpt-4o", "stream": true}), &events).so_far();
    let absent = json!({"gen_ai.usage.input_tokens": null, "toolspan.usage.source": null, "toolspan.cost.usd": null});
    observed.assert_has(0, absent.clone());
    observed.assert_has(1, absent);
    observed.assert_has(1, json!({"toolspan.agent.calls_without_usage": 1}));
}

#[test]
fn a_hosted_tool_has_a_span_and_is_not_waited_for() {
    let mut tap = Transcript::tap();
    let search = json!({"type": "web_search_call", "id": "ws_1", "action": {"query": "q"}});
    let usage = json!({"input_tokens": 30, "input_tokens_details": {"cached_tokens": 8}, "output_tokens": 6, "output_tokens_details": {"reasoning_tokens": 2}});
    tap.streamed(RESPONSES, &[], &json!({"model": "m", "stream": true, "input": "Hi"}), &[
        json!({"type": "response.output_item.added", "output_index": 0, "item": search}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": search}),
        json!({"type": "response.completed", "response": {"id": "r", "status": "completed", "usage": usage}}),
    ]);
    let mut observed = tap.so_far();
    assert_eq!(observed.traces(), [["execute_tool web_search", "chat m", "invoke_agent test"]]);
    observed.assert_has(0, json!({"gen_ai.tool.type": "extension", "toolspan.outcome": "ok"}));
    observed.spans.remove(0);
    assert_usage(&observed, [30, 8, 6, 2]);
}

#[test]
fn a_streamed_message_is_kept_once_with_or_without_its_pieces() {
    let piece = json!({"type": "response.output_text.delta", "delta": "Hello"});
    let item = json!({"type": "message", "content": [{"type": "output_text", "text": "Hello"}]});
    let events = [
        piece,
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"status": "completed"}}),
    ];
    for events in [&events[..], &events[1..]] {
        let mut tap = Transcript::tap_with(|setup| setup.header.spans.capture_content = true);
        tap.streamed(RESPONSES, &[], &json!({"model": "m", "stream": true, "input": "Hi"}), events);
        let said = r#"[{"role":"assistant","parts":[{"type":"text","content":"Hello"}],"finish_reason":"stop"}]"#;
        tap.finish().assert_has(0, json!({"gen_ai.output.messages": said}));
    }
}

#[test]
fn gemini_is_read_as_events_and_as_an_array() {
    let usage = json!({"promptTokenCount": 40, "cachedContentTokenCount": 10, "toolUsePromptTokenCount": 2, "candidatesTokenCount": 5, "thoughtsTokenCount": 3});
    let events = [
        json!({"candidates": [{"content": {"parts": [{"text": "Hi"}]}}], "usageMetadata": {"promptTokenCount": 40}}),
        json!({"candidates": [{"finishReason": "STOP"}], "usageMetadata": usage, "modelVersion": "gemini-2.5-pro"}),
    ];
    let request = json!({"contents": [{"parts": [{"text": "Hi"}]}], "generationConfig": {"maxOutputTokens": 64, "topK": 3}});
    for is_array in [false, true] {
        let mut tap = Transcript::tap();
        let observed = match is_array {
            false => tap.streamed(GEMINI, &[], &request, &events).so_far(),
            true => tap.exchange(GEMINI, &[], &request, &json!(events)).so_far(),
        };
        assert_eq!(observed.traces(), [["generate_content gemini-2.5-pro", "invoke_agent test"]]);
        assert_usage(&observed, [42, 10, 8, 3]);
        observed.assert_has(0, json!({"gen_ai.provider.name": "gcp.gemini", "gen_ai.request.max_tokens": 64, "gen_ai.request.top_k": 3}));
    }
}

#[test]
fn each_way_to_fail_has_its_outcome() {
    let overloaded = json!({"type": "error", "error": {"type": "overloaded_error", "message": "You said: hunter2"}});
    let begun = &anthropic_stream()[..3];
    let close = |how| {
        move |tap: &mut Transcript, id| {
            _ = tap.begin_stream(id).stream(id, begun).see(Observation::Closed(id, how, None))
        }
    };
    let check = |play: &dyn Fn(&mut Transcript, ExchangeId), expected: Value| {
        let mut tap = Transcript::tap();
        let id = tap.send_request(MESSAGES, &[], &Talk::new("Hi").prompt);
        play(&mut tap, id);
        let observed = tap.finish();
        assert!(!format!("{observed:?}").contains("hunter2"));
        observed.assert_has(0, expected.clone());
        observed.assert_has(1, json!({"toolspan.outcome": expected["toolspan.outcome"], "gen_ai.usage.output_tokens": null}));
    };
    check(
        &|tap, id| _ = tap.reply(id, 529, &overloaded),
        json!({"toolspan.outcome": "error", "error.type": "overloaded_error", "http.response.status_code": 529, "gen_ai.response.finish_reasons": ["error"]}),
    );
    check(
        &|tap, id| _ = tap.reply(id, 401, &json!("no")),
        json!({"toolspan.outcome": "error", "error.type": "401", "toolspan.error.class": "auth"}),
    );
    check(
        &|tap, id| {
            _ = tap
                .begin_stream(id)
                .stream(id, begun)
                .stream(id, std::slice::from_ref(&overloaded))
                .end(id)
        },
        json!({"toolspan.outcome": "error", "error.type": "overloaded_error", "gen_ai.usage.input_tokens": 125, "gen_ai.usage.output_tokens": null}),
    );
    check(
        &close(CloseReason::ClientLeft),
        json!({"toolspan.outcome": "cancelled", "toolspan.error.source": "client"}),
    );
    check(
        &close(CloseReason::Broken),
        json!({"toolspan.outcome": "error", "error.type": "connection_broken"}),
    );
    check(
        &|tap, id| {
            _ = tap
                .begin_stream(id)
                .see(Observation::Lost(Stream::Body(id, Direction::Response), Loss::of_bytes(9)))
                .end(id)
        },
        json!({"toolspan.outcome": "unobserved", "error.type": null}),
    );
}

#[test]
fn captured_content_is_what_each_turn_adds() {
    let mut tap = Transcript::tap_with(|setup| setup.header.spans.capture_content = true);
    let mut talk = Talk::new("Weather?");
    talk.turn(&mut tap, 100, &[("a", "weather")]).results(&[("a", "Cold; password=hunter2")]).turn(
        &mut tap,
        130,
        &[],
    );
    let observed = tap.finish();
    observed.assert_has(0, json!({
        "gen_ai.system_instructions": r#"[{"type":"text","content":"Be brief."}]"#,
        "gen_ai.input.messages": r#"[{"role":"user","parts":[{"type":"text","content":"Weather?"}]}]"#,
    }));
    observed.assert_has(1, json!({"gen_ai.tool.call.arguments": {"city": "Oslo"}, "gen_ai.tool.call.result": "Cold; password=[masked]"}));
    observed.assert_has(2, json!({
        "gen_ai.system_instructions": null,
        "toolspan.messages.omitted": 1,
        "gen_ai.output.messages": r#"[{"role":"assistant","parts":[{"type":"text","content":"Done."}],"finish_reason":"end_turn"}]"#,
    }));
}

#[test]
fn a_key_that_an_error_quotes_is_masked_whatever_its_shape() {
    let mut tap = Transcript::tap_with(|setup| setup.header.spans.capture_content = true);
    let id = tap.send_request(MESSAGES, &[], &Talk::new("Hi").prompt);
    tap.reply(id, 429, &json!({"error": {"message": "No budget for 9f3k2m8x7q1w5z4c6v"}}));
    tap.finish()
        .assert_has(0, json!({"status": "the server answered HTTP 429: No budget for [masked]"}));
}
