//! Reads OpenAI's Chat Completions API, which many other servers imitate.

use super::chat_calls::{add_piece, finish_whole_calls};
use super::message::{ModelMessage, Part, RequestedTool, owned_string, text_or_json};
use super::reply::Reply;
use super::usage::BilledUsage;
use crate::wire::json::{Json, Object};

pub fn message(item: &Object) -> ModelMessage {
    let role = item.string("role").unwrap_or_default();
    let parts = match owned_string(item, "tool_call_id") {
        Some(id) => vec![Part::result(Some(id), item.get("content"), false)],
        // The older form of a result names its function, since the call had no id.
        None if role == "function" || role == "tool" => {
            let mut result = Part::result(None, item.get("content"), false);
            if let Part::ToolCallResponse { name, .. } = &mut result {
                *name = owned_string(item, "name");
            }
            vec![result]
        }
        None => {
            text_parts(item).chain(tool_calls(item).map(|(_, call)| Part::ToolCall(call))).collect()
        }
    };
    ModelMessage::new(&role, parts)
}

fn text_parts(message: &Object) -> impl Iterator<Item = Part> + use<> {
    let reasoning =
        owned_string(message, "reasoning_content").or_else(|| owned_string(message, "reasoning"));
    let content = message.get("content").or(message.get("refusal"));
    reasoning
        .map(|content| Part::Reasoning { content })
        .into_iter()
        .chain(Part::all_in(content, |_| None))
}

/// Gives each tool call with its index. In a stream, the index says which call a piece belongs to.
fn tool_calls(message: &Object) -> impl Iterator<Item = (u64, RequestedTool)> + use<> {
    let listed = message.array("tool_calls").into_iter().filter_map(Json::object);
    let calls = listed.zip(0..).map(|(listed, position)| {
        let tool = listed.get("function").or(listed.get("custom")).and_then(Json::object);
        let id = owned_string(&listed, "id").filter(|id| !id.is_empty());
        (listed.number("index").unwrap_or(position), tool_call(id, &tool.unwrap_or_default()))
    });
    let mut calls: Vec<_> = calls.collect();
    // Some servers fill the older `function_call` too, with a copy or with blanks.
    if calls.is_empty() {
        let call = tool_call(None, &message.object("function_call"));
        if !call.name.is_empty() || !call.arguments.is_empty() {
            calls.push((0, call));
        }
    }
    calls.into_iter()
}

fn tool_call(id: Option<String>, tool: &Object) -> RequestedTool {
    RequestedTool {
        id,
        name: text_or_json(tool.get("name")),
        arguments: text_or_json(tool.get("arguments").or(tool.get("input"))),
        ..RequestedTool::default()
    }
}

pub fn read(reply: &mut Reply, event: &Object) {
    reply.read_identity(event, ["id", "model"]);
    for choice in event.array("choices").into_iter().filter_map(Json::object) {
        let index = choice.number("index").unwrap_or(0);
        let reason = owned_string(&choice, "finish_reason").filter(|reason| !reason.is_empty());
        reply.read_error(&choice);
        // A host continues from only the first choice, but it is billed for all of them.
        if index == 0 {
            let (delta, whole) = (choice.get("delta"), choice.get("message"));
            reply.has_whole_message |= delta.is_none() && whole.is_some();
            read_message(reply, &delta.or(whole).and_then(Json::object).unwrap_or_default());
            if reason.is_some() {
                finish_whole_calls(reply);
            }
        } else {
            reply.has_inner_passes = true;
        }
        reply.finish_choice(index, reason);
        read_usage(reply, &choice);
    }
    let groq = event.object("x_groq");
    reply.read_error(&groq);
    read_usage(reply, &groq);
    read_usage(reply, event);
}

fn read_message(reply: &mut Reply, message: &Object) {
    reply.add_all(text_parts(message));
    for (index, piece) in tool_calls(message) {
        add_piece(reply, index, piece);
    }
    // Groq lists its hosted tools here. A stream names each twice, the second time with its output.
    for tool in message.array("executed_tools").into_iter().filter_map(Json::object) {
        if tool.get("output").is_some() {
            let name = text_or_json(tool.get("name").or(tool.get("type")));
            let call = RequestedTool { name, hosted: Some(reply.now), ..tool_call(None, &tool) };
            reply.add(Part::ToolCall(call));
        }
    }
}

/// Reads the `usage` member of `holder`. The Responses API has the same shape.
pub fn read_usage(reply: &mut Reply, holder: &Object) {
    let Some(usage) = holder.get("usage").and_then(Json::object) else { return };
    let billed = BilledUsage::of_openai(&usage);
    // Some servers put zeros in every chunk but the one with the real figures.
    if billed.input.max(billed.output) > Some(0) || reply.billed.input.is_none() {
        reply.billed = billed.or(reply.billed);
        reply.charges.read_units(&usage);
    }
}
