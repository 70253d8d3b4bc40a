//! Reads OpenAI's Responses API.

use genai_prices::UsageKey;
use jiff::Timestamp;

use super::cache;
use super::chat::read_usage;
use super::message::{ModelMessage, Part, RequestedTool, error_in, owned_string, text_or_json};
use super::reply::Reply;
use crate::wire::json::{Json, Object};

/// The type of an input item that defines tools.
pub const ADDITIONAL_TOOLS: &str = "additional_tools";

/// The hosted tools that are billed by the call.
const PAID_CALLS: [(&str, UsageKey); 2] =
    [("web_search_call", UsageKey::WEB_SEARCHES), ("file_search_call", UsageKey::STORAGE_SEARCHES)];

pub fn message(item: &Object) -> ModelMessage {
    let kind = item.string("type").unwrap_or("message".into());
    if let Some(call) = tool_call(item, Timestamp::UNIX_EPOCH) {
        ModelMessage::new("assistant", vec![Part::ToolCall(call)])
    } else if kind.ends_with("_output") {
        let id = owned_string(item, "call_id").or_else(|| owned_string(item, "id"));
        let output = item.get("output");
        let failed = item.string("status").as_deref() == Some("failed");
        ModelMessage::new("tool", vec![Part::result(id, output.or(item.get("tools")), failed)])
    } else if kind == ADDITIONAL_TOOLS {
        let tools = text_or_json(item.get("tools"));
        ModelMessage::new("system", vec![Part::ToolDefinitions { tools }])
    } else if kind == "reasoning" {
        let summary = Part::all_in(item.get("summary"), |_| None);
        let content = summary.iter().filter_map(Part::text).collect();
        ModelMessage::new("assistant", vec![Part::Reasoning { content }])
    } else if kind == "message" {
        ModelMessage::new(
            &item.string("role").unwrap_or_default(),
            Part::all_in(item.get("content"), |_| None),
        )
    } else if kind == "agent_message" {
        // Codex's agents write to each other with this. What a model wrote in it is encrypted.
        let sealed = |block: &Object| {
            block.get("encrypted_content").map(|_| Part::Text { content: "[encrypted]".into() })
        };
        ModelMessage::new("user", Part::all_in(item.get("content"), sealed))
    } else {
        ModelMessage::new("user", vec![Part::Other { kind: kind.into() }])
    }
}

/// Each built-in tool has an item type of its own, such as `shell_call`. A call with no `call_id`
/// is hosted: the provider runs it.
fn tool_call(item: &Object, now: Timestamp) -> Option<RequestedTool> {
    let kind = item.string("type")?;
    let built_in = kind.strip_suffix("_call")?;
    let is_hosted =
        item.get("call_id").is_none() || item.string("execution").as_deref() == Some("server");
    Some(RequestedTool {
        id: owned_string(item, "call_id").or_else(|| owned_string(item, "id")),
        item: owned_string(item, "id"),
        name: owned_string(item, "name").unwrap_or_else(|| built_in.into()),
        namespace: owned_string(item, "namespace"),
        arguments: text_or_json(
            ["arguments", "input", "action", "operation"].iter().find_map(|key| item.get(key)),
        ),
        hosted: is_hosted.then_some(now),
        is_error: is_hosted
            && (item.string("status").as_deref() == Some("failed") || error_in(item).is_some()),
        awaits_result: false,
    })
}

pub fn read(reply: &mut Reply, event: &Object) {
    let index = event.number("output_index").unwrap_or(0);
    let kind = event.string("type").unwrap_or_default();
    let piece = || text_or_json(event.get("delta"));
    match kind.strip_prefix("response.").unwrap_or(&kind) {
        "" => {
            let output = event.array("output").into_iter().filter_map(Json::object);
            for item in output {
                match tool_call(&item, reply.now) {
                    Some(call) => reply.add(Part::ToolCall(call)),
                    None => reply.add_all(message(&item).parts),
                }
            }
            read_final_response(reply, event);
        }
        "created" => reply.read_identity(&event.object("response"), ["id", "model"]),
        "output_item.added" => {
            if let Some(call) = tool_call(&event.object("item"), reply.now) {
                reply.begin_call(index, call);
            }
        }
        "output_item.done" => {
            let since = reply.unfinished.remove(&index).and_then(|call| call.hosted);
            let item = event.object("item");
            if let Some(call) = tool_call(&item, since.unwrap_or(reply.now)) {
                reply.add(Part::ToolCall(call));
            } else if !reply.has_streamed_text && item.string("type").as_deref() == Some("message")
            {
                reply.add_all(message(&item).parts);
            }
        }
        "output_text.delta" | "refusal.delta" => {
            reply.has_streamed_text = true;
            reply.add(Part::Text { content: piece() })
        }
        "reasoning_text.delta" | "reasoning_summary_text.delta" => {
            reply.add(Part::Reasoning { content: piece() })
        }
        "completed" | "incomplete" | "failed" => {
            read_final_response(reply, &event.object("response"));
            reply.is_over = true;
        }
        "error" if reply.error.is_none() => {
            reply.error = Some((owned_string(event, "code"), text_or_json(event.get("message"))))
        }
        "codex.rate_limits" => reply.quota = cache::quota_in_event(event),
        other => reply.has_output |= other.ends_with(".delta"),
    }
}

fn read_final_response(reply: &mut Reply, response: &Object) {
    reply.read_identity(response, ["id", "model"]);
    reply.read_error(response);
    reply.cache_diagnosis = cache::diagnosis(response);
    if response.string("status").as_deref() == Some("failed") {
        reply.fail();
    }
    read_usage(reply, response);
    let output: Vec<_> = response.array("output").into_iter().filter_map(Json::object).collect();
    // Some servers stream no item's end, and show their calls only here.
    if !reply.has_called_a_tool && !reply.has_inner_passes && reply.error.is_none() {
        let now = reply.now;
        reply.add_all(output.iter().filter_map(|item| tool_call(item, now)).map(Part::ToolCall));
    }
    if !output.is_empty() {
        reply.unfinished.clear();
    }
    for (kind, unit) in PAID_CALLS {
        // A search tool also opens pages, which is free.
        let is_paid = |item: &&Object| {
            item.string("type").as_deref() == Some(kind)
                && item.object("action").string("type").is_none_or(|action| action == "search")
        };
        let calls = output.iter().filter(is_paid).count() as u64;
        reply.charges.set(unit, (calls > 0).then_some(calls));
    }
    // This API has no finish reason, so one is derived from its status.
    let reason = match response.string("status").as_deref() {
        Some("completed") if reply.has_called_a_tool => Some("tool_calls".into()),
        Some("completed") => Some("stop".into()),
        status => owned_string(&response.object("incomplete_details"), "reason")
            .or(status.map(String::from)),
    };
    reply.add_finish_reason(reason);
}
