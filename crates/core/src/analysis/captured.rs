//! Picks out the parts of masked bodies that `--capture-content` puts in spans.

use crate::event::Opening;
use crate::event::agent::PromptContent;
use crate::record::Body;
use crate::record::header::{Header, MAX_ATTRIBUTE_BYTES};
use crate::record::message::Message;
use crate::record::model::ModelRequest;
use crate::text::clip;
use crate::wire::json::{Json, Object};
use crate::wire::model::{Part, Prompt};
use crate::wire::shorten::shorten;

/// The most of one body that is shown to a person.
const MAX_SHOWN_BYTES: usize = 4 << 20;
const MAX_STATUS_BYTES: usize = 1024;

pub fn arguments(header: &Header, request: &Message, body: &Body) -> Option<String> {
    if header.spans.whole_bodies {
        return shown(body);
    }
    request.target()?;
    members(body)?.object("params").get("arguments").map(attribute)
}

pub fn result(header: &Header, request: &Message, body: &Body) -> Option<String> {
    if header.spans.whole_bodies {
        return shown(body);
    }
    request.tool.as_ref()?;
    members(body)?.get("result").map(attribute)
}

/// The result inside a task's status, which is in a poll's response or in a notification.
pub fn task_result(header: &Header, body: &Body) -> Option<String> {
    if header.spans.whole_bodies {
        return shown(body);
    }
    let members = members(body)?;
    let status = members.get("result").or(members.get("params"))?.object()?;
    status.get("result").map(attribute)
}

/// A person is shown the result that came after a cancellation. A span has none, since the client never used it.
pub fn late_result(header: &Header, body: &Body) -> Option<String> {
    if header.spans.whole_bodies { shown(body) } else { None }
}

/// A person is shown the request that started a task. Among spans, only the call's own has it.
pub fn task_request(header: &Header, call: &Opening) -> Option<String> {
    if header.spans.whole_bodies { call.content.as_deref().map(shortened) } else { None }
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

pub fn tool_arguments(body: &Body) -> Option<String> {
    members(body)?.get("arguments").map(attribute)
}

pub fn whole(body: &Body) -> Option<String> {
    json_text(body).map(shortened)
}

/// Gives what the request adds to the conversation, and the text of each tool result in it.
pub fn prompt(request: &ModelRequest, body: &Body) -> (PromptContent, Vec<String>) {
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
    let mut results: Vec<_> = parts.filter_map(Part::response).map(shortened).collect();
    results.drain(..results.len().saturating_sub(request.results().len()));
    let content = PromptContent {
        instructions: listed(&prompt.instructions()),
        tools: listed(&prompt.tool_definitions()),
        messages: listed(&messages),
    };
    (content, results)
}

fn shown(body: &Body) -> Option<String> {
    Some(clip(body.text()?, MAX_SHOWN_BYTES).into_owned())
}

fn json_text(body: &Body) -> Option<&str> {
    if let Body::Message(json) = body { Some(json.get()) } else { None }
}

fn members(body: &Body) -> Option<Object<'_>> {
    Object::parse(json_text(body)?)
}

fn listed(items: &[impl serde::Serialize]) -> Option<String> {
    if items.is_empty() {
        return None;
    }
    Some(shortened(&serde_json::to_string(items).ok()?))
}

fn attribute(json: Json) -> String {
    shortened(json.text())
}

fn shortened(text: &str) -> String {
    shorten(text, MAX_ATTRIBUTE_BYTES).into_owned()
}
