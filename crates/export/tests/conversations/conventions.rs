//! Attributes have the shapes that the GenAI conventions define, and that backends parse.

use toolspan_core::record::header::{CacheWriteName, SpanOptions};

use super::*;

const CONVERSE: &str = "/model/m/converse";

fn one_call(
    target: &str,
    request: &Value,
    reply: &Value,
    adjust: impl FnOnce(&mut SpanOptions),
) -> Observed {
    let mut tap = Transcript::tap_with(|setup| {
        setup.header.spans.capture_content = true;
        adjust(&mut setup.header.spans);
    });
    tap.exchange(target, &[], request, reply);
    tap.finish()
}

#[track_caller]
fn parsed(observed: &Observed, name: &str) -> Value {
    serde_json::from_str(&observed.values(name)[0]).unwrap()
}

fn definitions(target: &str, request: Value) -> Value {
    parsed(&one_call(target, &request, &json!({}), |_| {}), "gen_ai.tool.definitions")
}

#[test]
fn every_apis_functions_get_one_shape() {
    let schema = |[object, array, string]: [&str; 3]| json!({"type": object, "properties": {"type": {"type": array, "items": {"type": string, "enum": ["A"]}}}});
    let (schema, capitals) =
        (schema(["object", "array", "string"]), schema(["OBJECT", "ARRAY", "STRING"]));
    let with = |key: &str, schema: &Value| json!({"name": "f", "description": "d", key: schema});
    let flat = with("parameters", &schema);
    let expected =
        json!({"type": "function", "name": "f", "description": "d", "parameters": schema});
    for (target, request) in [
        (MESSAGES, json!({"tools": [with("input_schema", &schema)]})),
        (
            MESSAGES,
            json!({"tools": [{"type": "custom", "name": "f", "description": "d", "input_schema": schema}]}),
        ),
        (CHAT, json!({"tools": [{"type": "function", "function": flat}]})),
        (CHAT, json!({"functions": [flat]})),
        (RESPONSES, json!({"tools": [expected]})),
        (RESPONSES, json!({"tools": [{"type": "namespace", "name": "n", "tools": [expected]}]})),
        (GEMINI, json!({"tools": [{"functionDeclarations": [with("parameters", &capitals)]}]})),
        (
            GEMINI,
            json!({"tools": [{"function_declarations": [with("parametersJsonSchema", &schema)]}]}),
        ),
        (
            CONVERSE,
            json!({"toolConfig": {"tools": [{"toolSpec": with("inputSchema", &json!({"json": schema}))}]}}),
        ),
    ] {
        assert_eq!(definitions(target, request.clone()), json!([expected]), "{request}");
    }
}

#[test]
fn other_tools_have_a_type_and_a_name_and_no_settings() {
    for (target, tool, [kind, name]) in [
        (
            MESSAGES,
            json!({"type": "web_search_20250305", "name": "web_search"}),
            ["web_search_20250305", "web_search"],
        ),
        (CHAT, json!({"type": "custom", "custom": {"name": "patch"}}), ["custom", "patch"]),
        (RESPONSES, json!({"type": "web_search"}), ["web_search", "web_search"]),
        (
            RESPONSES,
            json!({"type": "mcp", "server_label": "wiki", "headers": {"a": "b"}}),
            ["mcp", "wiki"],
        ),
        (GEMINI, json!({"googleSearch": {}}), ["googleSearch", "googleSearch"]),
    ] {
        assert_eq!(
            definitions(target, json!({"tools": [tool]})),
            json!([{"type": kind, "name": name}])
        );
    }
}

#[test]
fn long_content_stays_json_under_any_limit() {
    let long = "\"é\n".repeat(30_000);
    let tools =
        vec![json!({"name": "f", "description": long, "input_schema": {"description": long}}); 3];
    let messages = json!([{"role": "user", "content": long}, {"role": "user", "content": "Why?"}]);
    let request = json!({"model": "m", "system": long, "tools": tools, "messages": messages});
    let call = json!({"type": "tool_use", "id": "t1", "name": "f", "input": {"a": long, "z": 1}});
    let reply =
        json!({"content": [{"type": "text", "text": long}, call], "stop_reason": "tool_use"});
    for limit in [65_536, 4095] {
        let observed =
            one_call(MESSAGES, &request, &reply, |spans| spans.limits.attribute_bytes = limit);
        for (name, cut, kept, value) in [
            ("gen_ai.system_instructions", "/0/content", "/0/type", json!("text")),
            ("gen_ai.tool.definitions", "/0/description", "/2/name", json!("f")),
            ("gen_ai.input.messages", "/0/parts/0/content", "/1/parts/0/content", json!("Why?")),
            ("gen_ai.output.messages", "/0/parts/0/content", "/0/finish_reason", json!("tool_use")),
            ("gen_ai.tool.call.arguments", "/a", "/z", json!(1)),
        ] {
            assert!((limit / 2..=limit).contains(&observed.values(name)[0].len()), "{name}");
            let json = parsed(&observed, name);
            assert!(json.pointer(cut).unwrap().as_str().unwrap().ends_with('…'), "{name}");
            assert_eq!(json.pointer(kept), Some(&value), "{name}");
        }
    }
}

#[test]
fn cache_writes_can_be_sent_under_one_name() {
    let usage =
        json!({"input_tokens": 100, "cache_creation_input_tokens": 1000, "output_tokens": 10});
    let reply = json!({"content": [], "stop_reason": "end_turn", "usage": usage});
    for (choice, new, old) in [
        (CacheWriteName::Both, Some(1000), Some(1000)),
        (CacheWriteName::CacheWrite, Some(1000), None),
        (CacheWriteName::CacheCreation, None, Some(1000)),
    ] {
        one_call(MESSAGES, &Talk::new("Hi").prompt, &reply, |spans| spans.cache_write_name = choice).assert_has(
            0,
            json!({"gen_ai.usage.cache_write.input_tokens": new, "gen_ai.usage.cache_creation.input_tokens": old}),
        );
    }
}

#[test]
fn a_sampling_span_has_every_parameter_that_its_request_gives() {
    let mut params = sampling_params();
    params["temperature"] = json!(0.5);
    params["stopSequences"] = json!(["END"]);
    params["modelPreferences"] = json!({"hints": [{}, {"name": "small"}]});
    let mut talk = Transcript::with(|_| {});
    talk.server(request(1, "sampling/createMessage", params));
    talk.finish().assert_has(
        0,
        json!({
            "gen_ai.request.model": "small",
            "gen_ai.request.max_tokens": 50,
            "gen_ai.request.temperature": 0.5,
            "gen_ai.request.stop_sequences": ["END"],
        }),
    );
}
