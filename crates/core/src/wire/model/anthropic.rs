//! Reads Anthropic's Messages API.

use jiff::Timestamp;

use super::cache;
use super::message::{ModelMessage, Part, RequestedTool, owned_string, text_or_json};
use super::reply::{MAX_PARTS, Reply};
use super::usage::{BilledUsage, ExtraPass, total};
use crate::wire::json::{Json, Object};

/// The types of `usage.iterations` that Anthropic bills, but leaves out of the totals.
const EXTRA_PASSES: [&str; 2] = ["compaction", "advisor_message"];

pub fn message(item: &Object) -> ModelMessage {
    let parts = Part::all_in(item.get("content"), |block| part(block, Timestamp::UNIX_EPOCH));
    ModelMessage::new(&item.string("role").unwrap_or_default(), parts)
}

fn part(block: &Object, now: Timestamp) -> Option<Part> {
    Some(match &*block.string("type")? {
        "thinking" | "redacted_thinking" | "thinking_delta" => {
            Part::Reasoning { content: text_or_json(block.get("thinking")) }
        }
        kind @ ("tool_use" | "server_tool_use" | "mcp_tool_use") => Part::ToolCall(RequestedTool {
            id: owned_string(block, "id"),
            name: text_or_json(block.get("name")),
            arguments: text_or_json(block.get("input")),
            hosted: (kind != "tool_use").then_some(now),
            ..RequestedTool::default()
        }),
        "tool_result" => Part::result(
            owned_string(block, "tool_use_id"),
            block.get("content"),
            block.is_true("is_error"),
        ),
        _ => return None,
    })
}

pub fn read(reply: &mut Reply, event: &Object) {
    let index = event.number("index").unwrap_or(0);
    let now = reply.now;
    let parts_in = |content| Part::all_in(content, |block| reply_part(block, now));
    match event.string("type").as_deref().unwrap_or("message") {
        "message" => {
            read_message(reply, event);
            reply.has_whole_message |= event.get("content").is_some();
        }
        "message_start" => {
            read_message(reply, &event.object("message"));
            // The output count here is only a placeholder. The last delta has the real one.
            reply.billed.output = None;
        }
        "content_block_start" => match parts_in(event.get("content_block")).pop() {
            Some(Part::ToolCall(mut call)) => {
                if call.arguments == "{}" {
                    call.arguments.clear();
                }
                reply.begin_call(index, call);
            }
            Some(part) => reply.add_whole(part),
            None => {}
        },
        "content_block_delta" => match event.object("delta").string("partial_json") {
            Some(piece) => reply.add_arguments(index, &piece),
            None => reply.add_all(parts_in(event.get("delta"))),
        },
        "content_block_stop" => reply.end_block(index),
        "message_delta" => {
            reply.add_finish_reason(owned_string(&event.object("delta"), "stop_reason"));
            read_usage(reply, &event.object("usage"));
            let late = cache::diagnosis(event).or_else(|| cache::diagnosis(&event.object("delta")));
            reply.cache_diagnosis = late.or(reply.cache_diagnosis.take());
        }
        "message_stop" => reply.is_over = true,
        _ => {}
    }
}

fn read_message(reply: &mut Reply, message: &Object) {
    let now = reply.now;
    reply.read_identity(message, ["id", "model"]);
    reply.cache_diagnosis = cache::diagnosis(message);
    for part in Part::all_in(message.get("content"), |block| reply_part(block, now)) {
        reply.add_whole(part);
    }
    reply.add_finish_reason(owned_string(message, "stop_reason"));
    read_usage(reply, &message.object("usage"));
}

/// In a reply, a block that names a tool use is a hosted tool's result. Each tool has its own type
/// of result, and its own type of error.
fn reply_part(block: &Object, now: Timestamp) -> Option<Part> {
    let Some(id) = owned_string(block, "tool_use_id") else { return part(block, now) };
    let is_error = block.is_true("is_error")
        || block.object("content").string("type").is_some_and(|kind| kind.ends_with("_error"));
    Some(Part::result(Some(id), None, is_error))
}

/// The counts in a delta are cumulative, so each count that is present replaces the earlier one.
fn read_usage(reply: &mut Reply, usage: &Object) {
    let charges = &mut reply.charges;
    let earlier =
        charges.extra_passes.iter().fold(reply.billed, |rest, pass| rest.minus(pass.usage));
    if usage.get("iterations").is_some() {
        let passes = usage.array("iterations").into_iter().filter_map(Json::object);
        charges.extra_passes = passes
            .filter(|pass| pass.string("type").is_some_and(|kind| EXTRA_PASSES.contains(&&*kind)))
            .map(|pass| ExtraPass {
                model: owned_string(&pass, "model"),
                usage: counts(&pass, BilledUsage::default()),
            })
            .take(MAX_PARTS)
            .collect();
    }
    charges.is_fast |= usage.string("speed").as_deref() == Some("fast");
    charges.is_us_only |= usage.string("inference_geo").as_deref() == Some("us");
    charges.read_units(usage);
    reply.has_inner_passes |= !charges.extra_passes.is_empty();
    reply.billed =
        charges.extra_passes.iter().fold(counts(usage, earlier), |sum, pass| sum.plus(pass.usage));
}

fn counts(usage: &Object, earlier: BilledUsage) -> BilledUsage {
    let earlier_cached = total([earlier.cache_read, earlier.cache_write]).unwrap_or(0);
    let earlier_uncached = earlier.input.map(|input| input.saturating_sub(earlier_cached));
    let mut counts = BilledUsage {
        input: None,
        output: usage.number("output_tokens"),
        cache_read: usage.number("cache_read_input_tokens"),
        cache_write: usage.number("cache_creation_input_tokens"),
        cache_write_1h: usage.object("cache_creation").number("ephemeral_1h_input_tokens"),
        reasoning: usage.object("output_tokens_details").number("thinking_tokens"),
    }
    .or(earlier);
    let uncached = usage.number("input_tokens").or(earlier_uncached);
    counts.input = total([uncached, counts.cache_read, counts.cache_write]);
    counts
}
