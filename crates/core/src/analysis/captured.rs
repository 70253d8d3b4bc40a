//! Picks out the parts of masked bodies that `--capture-content` puts in spans.

use crate::event::Opening;
use crate::event::agent::PromptContent;
use crate::record::Body;
use crate::record::header::{Header, MAX_ATTRIBUTE_BYTES};
use crate::record::message::Message;
use crate::record::model::ModelRequest;
use crate::text::clip;
use crate::wire::json::Object;
use crate::wire::model::{Part, Prompt};
use crate::wire::shorten::shorten;

/// The most of one body that is shown to a person.
const MAX_SHOWN_BYTES: usize = 4 << 20;
const MAX_STATUS_BYTES: usize = 1024;

pub fn arguments(header: &Header, request: &Message, body: &Body) -> Option<String> {
    if header.spans.whole_bodies {
        return shown(header, body);
    }
    request.target()?;
    members(body)?.object("params").get("arguments").map(|json| shortened(header, json.text()))
}

pub fn result(header: &Header, request: &Message, body: &Body) -> Option<String> {
    if header.spans.whole_bodies {
        return shown(header, body);
    }
    request.tool.as_ref()?;
    members(body)?.get("result").map(|json| shortened(header, json.text()))
}

/// The result inside a task's status, which is in a poll's response or in a notification.
pub fn task_result(header: &Header, body: &Body) -> Option<String> {
    if header.spans.whole_bodies {
        return shown(header, body);
    }
    let members = members(body)?;
    let status = members.get("result").or(members.get("params"))?.object()?;
    status.get("result").map(|json| shortened(header, json.text()))
}

/// A person is shown the result that came after a cancellation. A span has none, since the client never used it.
pub fn late_result(header: &Header, body: &Body) -> Option<String> {
    if header.spans.whole_bodies { shown(header, body) } else { None }
}

/// A person is shown the request that started a task. Among spans, only the call's own has it.
pub fn task_request(header: &Header, call: &Opening) -> Option<String> {
    if header.spans.whole_bodies {
        call.content.as_deref().map(|text| shortened(header, text))
    } else {
        None
    }
}

/// A person is shown a task's status messages among its progress.
pub fn task_status_message(header: &Header, body: &Body) -> Option<String> {
    if !header.spans.whole_bodies {
        return None;
    }
    let members = members(body)?;
    let status = members.get("result").or(members.get("params"))?.object()?;
    let text = status.string("statusMessage").or(status.object("task").string("statusMessage"))?;
    Some(clip(&text, MAX_STATUS_BYTES).into_owned())
}

pub fn tool_arguments(header: &Header, body: &Body) -> Option<String> {
    members(body)?.get("arguments").map(|json| shortened(header, json.text()))
}

pub fn whole(header: &Header, body: &Body) -> Option<String> {
    json_text(body).map(|text| shortened(header, text))
}

/// Gives what the request adds to the conversation, and the text of each tool result in it.
pub fn prompt(
    header: &Header,
    request: &ModelRequest,
    body: &Body,
) -> (PromptContent, Vec<String>) {
    let Some(prompt) = json_text(body).and_then(|text| Prompt::parse(request.api, text)) else {
        return Default::default();
    };
    let mut messages: Vec<_> =
        prompt.history.iter().map(|item| request.api.message(*item)).collect();
    messages.retain(|message| !message.defines_tools());
    let parts = messages
        .iter()
        .filter(|message| !message.is_from_model())
        .flat_map(|message| &message.parts);
    let mut results: Vec<_> =
        parts.filter_map(Part::response).map(|text| shortened(header, text)).collect();
    results.drain(..results.len().saturating_sub(request.results().len()));
    let content = PromptContent {
        instructions: listed(header, &prompt.instructions()),
        tools: listed(header, &prompt.tool_definitions()),
        messages: listed(header, &messages),
    };
    (content, results)
}

fn shown(header: &Header, body: &Body) -> Option<String> {
    Some(clip(body.text()?, limit(header, MAX_SHOWN_BYTES)).into_owned())
}

fn json_text(body: &Body) -> Option<&str> {
    if let Body::Message(json) = body { Some(json.get()) } else { None }
}

fn members(body: &Body) -> Option<Object<'_>> {
    Object::parse(json_text(body)?)
}

fn listed(header: &Header, items: &[impl serde::Serialize]) -> Option<String> {
    if items.is_empty() {
        return None;
    }
    Some(shortened(header, &serde_json::to_string(items).ok()?))
}

fn shortened(header: &Header, text: &str) -> String {
    shorten(text, limit(header, MAX_ATTRIBUTE_BYTES)).into_owned()
}

fn limit(header: &Header, usual: usize) -> usize {
    if header.spans.uncut_bodies { usize::MAX } else { usual }
}
