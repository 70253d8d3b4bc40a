//! Models on Amazon Bedrock and on Google's clouds.

use super::*;

const SONNET: &str = "anthropic.claude-sonnet-4-5-20250929-v1%3A0";
const PROFILE: &str =
    "arn%3Aaws%3Abedrock%3Aus-east-1%3A123456789012%3Aapplication-inference-profile%2Fabc";
const EVENT_STREAM: &str = "application/vnd.amazon.eventstream";

fn stream(tap: &mut Transcript, target: &str, request: &Value, messages: &[Vec<u8>]) {
    let id = tap.send_request(target, &[], request);
    tap.respond(id, 200, EVENT_STREAM);
    for piece in messages.concat().chunks(100) {
        tap.piece(id, piece);
    }
    tap.end(id);
}

fn claude_request() -> Value {
    json!({"anthropic_version": "v", "messages": [{"role": "user", "content": "Hi"}]})
}

fn claude_events() -> [Value; 4] {
    [
        json!({"type": "message_start", "message": {"model": "claude-sonnet-4-5-20250929", "usage": {"input_tokens": 1000}}}),
        json!({"type": "content_block_delta", "delta": {"type": "text_delta", "text": "Hello"}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 100}}),
        json!({"type": "message_stop"}),
    ]
}

fn micro_dollars(observed: &Observed) -> f64 {
    (observed.values("toolspan.cost.usd")[0].parse::<f64>().unwrap() * 1e6).round()
}

#[test]
fn claude_on_vertex_has_its_model_in_the_path() {
    let mut tap = Transcript::tap();
    let target = "/v1/projects/p/locations/l/publishers/anthropic/models/claude-sonnet-4-5@20250929:streamRawPredict";
    let observed = tap.streamed(target, &[], &claude_request(), &claude_events()).finish();
    observed.assert_has(0, json!({"gen_ai.provider.name": "gcp.vertex_ai", "gen_ai.request.model": "claude-sonnet-4-5@20250929"}));
    assert_eq!(micro_dollars(&observed), 4500.0);
}

#[test]
fn geminis_sign_in_api_wraps_its_bodies() {
    let mut tap = Transcript::tap_with(|setup| setup.header.spans.capture_content = true);
    let asked = json!({"role": "model", "parts": [{"functionCall": {"name": "weather"}}]});
    let result = json!({"parts": [{"functionResponse": {"name": "weather", "response": {}}}]});
    let question = json!({"parts": [{"text": "Weather?"}]});
    for (contents, content, input) in
        [(json!([question]), &asked, 100), (json!([question, asked, result]), &json!({}), 140)]
    {
        let usage = json!({"promptTokenCount": input, "candidatesTokenCount": 10});
        let reply = json!({"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage});
        let request = json!({"model": "g", "request": {"contents": contents}});
        tap.streamed(
            "/v1internal:streamGenerateContent?alt=sse",
            &[],
            &request,
            &[json!({"response": reply, "traceId": "t"})],
        );
    }
    let observed = tap.finish();
    observed.assert_has(0, json!({"gen_ai.request.model": "g", "gen_ai.response.id": "t"}));
    observed.assert_has(1, json!({"toolspan.tokens.context": 30, "gen_ai.tool.call.result": "{}"}));
}

#[test]
fn claude_on_bedrock_has_a_global_and_a_regional_price() {
    for (model, price) in [
        (format!("global.{SONNET}"), 4500.0),
        (format!("us.{SONNET}"), 4950.0),
        (PROFILE.into(), 4950.0),
    ] {
        let mut tap = Transcript::tap();
        let target = format!("/model/{model}/invoke-with-response-stream");
        stream(&mut tap, &target, &claude_request(), &claude_events().map(|it| aws_chunk(&it)));
        let observed = tap.finish();
        observed.assert_has(0, json!({"gen_ai.provider.name": "aws.bedrock", "gen_ai.response.finish_reasons": ["end_turn"], "toolspan.outcome": "ok"}));
        assert_eq!(micro_dollars(&observed), price);
    }
}

#[test]
fn an_account_id_is_in_no_record() {
    let mut tap = Transcript::tap_with(|setup| setup.header.spans.capture_content = true);
    let id = tap.send_request(&format!("/model/{PROFILE}/converse"), &[], &json!({}));
    tap.respond_with(id, 400, &[("x-amzn-errortype", "ValidationException:http://internal/")]);
    let body = json!({"message": "No arn:aws:bedrock:us-east-1:123456789012:x"});
    let observed = tap.piece(id, body.to_string()).end(id).finish();
    observed.assert_has(
        0,
        json!({
            "gen_ai.request.model": "application-inference-profile/abc",
            "error.type": "ValidationException",
            "status": "the server answered HTTP 400: No arn:aws:bedrock:us-east-1::x",
        }),
    );
    assert!(!tap.segments.concat().contains("123456789012"));
}

#[test]
fn another_vendors_model_has_bedrocks_own_counts() {
    let mut tap = Transcript::tap();
    let id = tap.send_request("/model/meta.llama/invoke", &[], &json!({"prompt": "Hi"}));
    let counts =
        [("x-amzn-bedrock-input-token-count", "7"), ("x-amzn-bedrock-output-token-count", "3")];
    tap.respond_with(id, 200, &counts).piece(id, r#"{"generation":"Hello"}"#).end(id);
    let last = json!({"amazon-bedrock-invocationMetrics": {"inputTokenCount": 2, "cacheReadInputTokenCount": 5, "outputTokenCount": 3}});
    let chunks = [json!({"generation": "Hello"}), last].map(|it| aws_chunk(&it));
    stream(&mut tap, "/model/meta.llama/invoke-with-response-stream", &json!({}), &chunks);
    let observed = tap.finish();
    assert_eq!(observed.values("toolspan.outcome"), ["ok"; 4]);
    assert_eq!(observed.values("gen_ai.usage.input_tokens"), ["7"; 4]);
    assert_eq!(observed.values("gen_ai.usage.output_tokens"), ["3"; 4]);
    assert!(tap.notices.is_empty());
}

#[test]
fn a_converse_tool_loop_is_read_streamed_and_whole() {
    let mut tap = Transcript::tap_with(|setup| setup.header.spans.capture_content = true);
    let cache_point = json!({"cachePoint": {"type": "default"}});
    let request = |messages| json!({"messages": messages, "inferenceConfig": {"maxTokens": 9}, "toolConfig": {"tools": [{"toolSpec": {"name": "weather"}}, cache_point]}});
    let piece = |text| json!({"contentBlockIndex": 1, "delta": {"toolUse": {"input": text}}});
    let usage = json!({"inputTokens": 20, "cacheReadInputTokens": 50, "cacheWriteInputTokens": 30, "outputTokens": 10});
    let first = request(json!([{"role": "user", "content": [{"text": "Weather?"}, cache_point]}]));
    stream(
        &mut tap,
        &format!("/model/global.{SONNET}/converse-stream"),
        &first,
        &[
            aws_event("messageStart", &json!({"role": "assistant"})),
            aws_event(
                "contentBlockStart",
                &json!({"contentBlockIndex": 1, "start": {"toolUse": {"toolUseId": "t1", "name": "weather"}}}),
            ),
            aws_event("contentBlockDelta", &piece("{\"x\"")),
            aws_event("contentBlockDelta", &piece(":1}")),
            aws_event("contentBlockStop", &json!({"contentBlockIndex": 1})),
            aws_event("messageStop", &json!({"stopReason": "tool_use"})),
            aws_event("metadata", &json!({"usage": usage})),
        ],
    );
    let second = request(json!([
        {"role": "user", "content": [{"text": "Weather?"}]},
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "t1", "name": "weather", "input": {"x": 1}}}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "t1", "content": [{"json": {"c": 3}}]}}, cache_point]},
    ]));
    let reply = json!({"output": {"message": {"content": [{"text": "Cold"}]}}, "stopReason": "end_turn", "usage": {"inputTokens": 140, "outputTokens": 2}});
    let observed =
        tap.exchange(&format!("/model/global.{SONNET}/converse"), &[], &second, &reply).finish();
    observed.assert_has(
        0,
        json!({
            "gen_ai.request.model": "global.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "gen_ai.request.max_tokens": 9,
            "gen_ai.usage.input_tokens": 100,
            "gen_ai.usage.cache_read.input_tokens": 50,
            "gen_ai.tool.definitions": r#"[{"type":"function","name":"weather"}]"#,
        }),
    );
    observed.assert_has(1, json!({"gen_ai.tool.call.arguments": {"x": 1}, "gen_ai.tool.call.result": {"c": 3}, "toolspan.tokens.context": 30}));
    observed.assert_has(3, json!({"toolspan.agent.turns": 2, "toolspan.outcome": "ok"}));
    assert!((micro_dollars(&observed) - 337.5).abs() < 1.0);
}

#[test]
fn a_stream_can_fail_or_break_inside_a_200() {
    let exception =
        aws_message(&[(":exception-type", "throttlingException")], r#"{"message":"Slow down"}"#);
    let mut corrupt = aws_chunk(&json!({}));
    corrupt[20] ^= 1;
    let cut_short = aws_chunk(&json!({}))[..20].to_vec();
    let not_base64 = aws_event("chunk", &json!({"bytes": "?"}));
    for model in [SONNET, "meta.llama"] {
        for last in [&exception, &corrupt, &cut_short, &not_base64] {
            let mut tap = Transcript::tap();
            let messages = [aws_chunk(&claude_events()[0]), last.clone()];
            stream(
                &mut tap,
                &format!("/model/{model}/invoke-with-response-stream"),
                &json!({}),
                &messages,
            );
            let observed = tap.finish();
            if *last == exception {
                observed.assert_has(
                    0,
                    json!({"error.type": "throttlingException", "toolspan.outcome": "error"}),
                );
            } else {
                observed.assert_has(0, json!({"toolspan.outcome": "unobserved"}));
                assert!(matches!(observed.problems[..], [Problem::Gap { .. }]));
            }
        }
    }
}
