//! Replies that stray from the usual form, and what they cost.

use super::*;

fn observe(target: &str, model: &str, reply: &Value) -> Observed {
    let mut tap = Transcript::tap_with(|setup| setup.header.spans.capture_content = true);
    let request = json!({"model": model, "messages": []});
    match reply.as_array() {
        Some(events) => tap.streamed(target, &[], &request, events),
        None => tap.exchange(target, &[], &request, reply),
    };
    tap.finish()
}

fn tools(observed: &Observed) -> Vec<String> {
    let tool = |line: &String| Some(line.strip_prefix("execute_tool ")?.split(" <").next()?.into());
    observed.outline().iter().filter_map(tool).collect()
}

#[test]
fn a_hosted_tool_that_failed_is_a_failed_span() {
    let anthropic = |result| json!({"content": [{"type": "mcp_tool_use", "id": "a", "name": "t"}, result], "stop_reason": "end_turn"});
    let code = json!([{"executableCode": {"code": "1/0"}}, {"codeExecutionResult": {"outcome": "OUTCOME_FAILED"}}]);
    let nova = json!([{"toolUse": {"toolUseId": "a", "name": "t", "type": "server_tool_use"}}, {"toolResult": {"toolUseId": "a", "status": "error"}}]);
    for (target, reply, name) in [
        (
            RESPONSES,
            json!({"status": "completed", "output": [{"type": "mcp_call", "name": "t", "status": "failed"}]}),
            "t",
        ),
        (
            MESSAGES,
            anthropic(json!({"type": "mcp_tool_result", "tool_use_id": "a", "is_error": true})),
            "t",
        ),
        (
            MESSAGES,
            anthropic(
                json!({"tool_use_id": "a", "content": {"type": "web_search_tool_result_error"}}),
            ),
            "t",
        ),
        (
            GEMINI,
            json!({"candidates": [{"content": {"parts": code}, "finishReason": "STOP"}]}),
            "code_execution",
        ),
        (
            "/model/m/converse",
            json!({"output": {"message": {"content": nova}}, "stopReason": "end_turn"}),
            "t",
        ),
    ] {
        assert_eq!(
            tools(&observe(target, "m", &reply)),
            [format!("{name}: tool_error")],
            "{reply}"
        );
    }
}

#[test]
fn a_hosted_tool_that_spans_two_replies_is_one_span() {
    let search = json!({"type": "server_tool_use", "id": "a", "name": "web_search", "input": {}});
    let paused = [
        json!({"type": "content_block_start", "index": 0, "content_block": search}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": "pause_turn"}}),
        json!({"type": "message_stop"}),
    ];
    let mut tap = Transcript::tap();
    let mut talk = Talk::new("News?");
    tap.streamed(MESSAGES, &[], &talk.prompt, &paused);
    talk.add("assistant", json!([search]));
    let result = json!({"type": "web_search_tool_result", "tool_use_id": "a", "content": []});
    tap.exchange(
        MESSAGES,
        &[],
        &talk.prompt,
        &json!({"content": [result], "stop_reason": "end_turn"}),
    );
    let observed = tap.finish();
    assert_eq!(tools(&observed), ["web_search: ok"]);
    assert_eq!(observed.traces().len(), 1);
    assert_eq!(tools(&observe(MESSAGES, "m", &json!(paused))), ["web_search: unobserved"]);
}

#[test]
fn a_choice_decides_the_outcome() {
    let stop = json!({"choices": [{"delta": {}, "finish_reason": "stop"}]});
    let call = json!({"tool_calls": [{"id": "a", "function": {"name": "t"}}]});
    for (reply, outcome, reasons, calls) in [
        (
            json!({"choices": [{"message": {}, "finish_reason": "error"}]}),
            "error",
            json!(["error"]),
            0,
        ),
        (
            json!({"choices": [{"message": {}, "error": {"code": 502}}]}),
            "error",
            json!(["error"]),
            0,
        ),
        (
            json!({"choices": [{"message": call, "finish_reason": ""}], "error": ""}),
            "ok",
            json!(null),
            1,
        ),
        (json!([{"choices": [{"delta": call}]}, "[DONE]"]), "ok", json!(null), 1),
        (json!([stop, stop]), "ok", json!(["stop"]), 0),
    ] {
        let observed = observe(CHAT, "m", &reply);
        observed.assert_has(
            0,
            json!({"toolspan.outcome": outcome, "gen_ai.response.finish_reasons": reasons}),
        );
        assert_eq!(tools(&observed).len(), calls, "{reply}");
    }
}

#[test]
fn a_finish_reason_that_reports_a_failure_fails_the_call_in_any_api() {
    let reply = json!({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]});
    observe("/v1beta/models/m:generateContent", "m", &reply)
        .assert_has(0, json!({"toolspan.outcome": "error"}));
}

#[test]
fn the_older_function_call_is_a_tool_call() {
    let mut tap = Transcript::tap();
    let asked = json!({"role": "assistant", "function_call": {"name": "t", "arguments": "{}"}});
    let reply =
        |message, reason| json!({"choices": [{"message": message, "finish_reason": reason}]});
    let question = json!({"role": "user", "content": "Hi"});
    tap.exchange(CHAT, &[], &json!({"messages": [question]}), &reply(&asked, "function_call"));
    let messages = json!([question, asked, {"role": "function", "name": "t", "content": "1"}]);
    let answer = json!({"content": "Done.", "function_call": {"name": "", "arguments": ""}});
    tap.exchange(CHAT, &[], &json!({"messages": messages}), &reply(&answer, "stop"));
    let observed = tap.finish();
    assert_eq!(tools(&observed), ["t: ok"]);
    assert_eq!(observed.traces().len(), 1);
}

#[test]
fn a_call_is_one_span_however_it_is_split() {
    let (head, tail, whole) = (r#"{"x""#, ":1}", r#"{"x":1}"#);
    for (pieces, calls) in [
        ([(0, "a", "get", head), (0, "b", "", tail)], 1),
        ([(0, "a", "get", head), (0, "null", "", tail)], 1),
        ([(0, "a", "get", head), (0, "b", "get", tail)], 1),
        ([(0, "a", "get", head), (1, "", "", tail)], 1),
        ([(0, "a", "", head), (0, "", "get", tail)], 1),
        ([(0, "a", "g", ""), (0, "", "et", whole)], 1),
        ([(0, "a", "get", "{}"), (0, "", "", whole)], 1),
        ([(0, "a", "get", whole), (0, "a", "get", whole)], 1),
        ([(0, "a", "get", whole), (0, "b", "get", whole)], 2),
        ([(0, "", "get", whole), (0, "", "get", whole)], 2),
        ([(0, "a", "get", whole), (1, "a", "get", whole)], 2),
    ] {
        let event = |(index, id, name, arguments)| json!({"choices": [{"delta": {"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}}]});
        let [first, second] = pieces.map(event);
        let observed = observe(CHAT, "m", &json!([first, second, "[DONE]"]));
        assert_eq!(tools(&observed), vec!["get: unobserved"; calls], "{pieces:?}");
        observed.assert_has(1, json!({"gen_ai.tool.call.arguments": {"x": 1}}));
    }
}

#[test]
fn usage_is_read_wherever_it_is() {
    let usage =
        |key: &str, count| json!({"prompt_tokens": 100, "completion_tokens": 10, key: count});
    for (event, output, cached) in [
        (json!({"usage": usage("total_tokens", 1010)}), 910, None),
        (json!({"choices": [{"usage": usage("cached_tokens", 7)}]}), 10, Some(7)),
        (json!({"x_groq": {"usage": usage("total_tokens", 110)}}), 10, None),
        (json!({"usage": usage("num_cached_tokens", 7)}), 10, Some(7)),
        (json!({"usage": usage("prompt_cache_hit_tokens", 7)}), 10, Some(7)),
    ] {
        let zeros = json!({"usage": {"prompt_tokens": 0, "completion_tokens": 0}});
        observe(CHAT, "m", &json!([event, zeros, "[DONE]"])).assert_has(
            0,
            json!({"gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": output, "gen_ai.usage.cache_read.input_tokens": cached}),
        );
    }
}

#[test]
fn the_cost_has_all_that_was_billed() {
    let claude = |output, key: &str, value| json!({"stop_reason": "end_turn", "usage": {"input_tokens": 1000, "output_tokens": output, key: value}});
    let advice = json!([{"type": "advisor_message", "model": "claude-opus-5", "input_tokens": 1000, "output_tokens": 1000}]);
    let chat = |details| json!({"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": details}});
    let image = json!({"promptTokenCount": 10, "candidatesTokenCount": 1000, "candidatesTokensDetails": [{"modality": "IMAGE", "tokenCount": 1000}]});
    let gemini = "/v1beta/models/gemini-2.5-flash-image:generateContent";
    let sonnet = "claude-sonnet-4-5";
    for (target, model, reply, dollars) in [
        (MESSAGES, "claude-opus-5", claude(1000, "speed", json!("fast")), 0.06),
        (MESSAGES, "claude-opus-5", claude(1000, "inference_geo", json!("us")), 0.033),
        (
            MESSAGES,
            sonnet,
            claude(100, "server_tool_use", json!({"web_search_requests": 3})),
            0.0345,
        ),
        (MESSAGES, sonnet, claude(100, "iterations", advice), 0.0345),
        (
            gemini,
            "",
            json!({"candidates": [{"finishReason": "STOP"}], "usageMetadata": image}),
            0.030003,
        ),
        (
            gemini,
            "",
            json!({"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": {"promptTokenCount": 10}}),
            0.000003,
        ),
        (CHAT, "gpt-audio", chat(json!({"audio_tokens": 1000})), 0.033),
        (CHAT, "gpt-audio", chat(json!({"audio_tokens": 5000})), 0.0035),
        (CHAT, "anthropic/claude-sonnet-4.5", chat(json!({})), 0.0045),
        (CHAT, "my-gateway/anthropic/claude-sonnet-4.5", chat(json!({})), 0.0045),
    ] {
        let costs = observe(target, model, &reply).values("toolspan.cost.usd");
        let cost = costs.first().and_then(|cost| cost.parse::<f64>().ok());
        assert!(
            cost.is_some_and(|cost| (cost - dollars).abs() < 1e-12),
            "{model} {reply}: {cost:?}"
        );
    }
}
