//! One form for the messages of all the APIs. It serialises as the GenAI conventions define input
//! and output messages.

use jiff::Timestamp;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use serde_with::skip_serializing_none;

use crate::wire::json::{Json, Object};

#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct ModelMessage {
    pub role: &'static str,
    pub parts: Vec<Part>,
    pub finish_reason: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Part {
    Text {
        content: String,
    },
    Reasoning {
        content: String,
    },
    ToolCall(RequestedTool),
    ToolCallResponse {
        id: Option<String>,
        /// The tool's name. Gemini matches a result to its call by name when the call has no id.
        name: Option<String>,
        response: String,
        #[serde(skip)]
        is_error: bool,
        #[serde(skip)]
        has_media: bool,
    },
    /// The Responses API can define tools among the messages. Their place in the history matters,
    /// but they are not shown as a message.
    ToolDefinitions {
        tools: String,
    },
    /// An image, a file or anything else that is not text.
    Other {
        kind: String,
    },
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize)]
pub struct RequestedTool {
    pub id: Option<String>,
    pub name: String,
    #[serde(serialize_with = "as_json")]
    pub arguments: String,
    /// The Responses API gives a call a second id, and Codex passes that one on.
    #[serde(skip)]
    pub item: Option<String>,
    #[serde(skip)]
    pub namespace: Option<String>,
    /// When the tool call began. It is set only for a hosted tool, which the provider runs itself.
    #[serde(skip)]
    pub hosted: Option<Timestamp>,
    /// Whether a hosted tool failed.
    #[serde(skip)]
    pub is_error: bool,
    /// Whether the reply ended before a hosted tool's result.
    #[serde(skip)]
    pub awaits_result: bool,
}

impl ModelMessage {
    pub fn new(role: &str, parts: Vec<Part>) -> Self {
        let role = match role {
            "assistant" | "model" => "assistant",
            "system" | "developer" => "system",
            "tool" | "function" => "tool",
            _ => "user",
        };
        Self { role, parts, finish_reason: None }
    }

    pub fn defines_tools(&self) -> bool {
        matches!(self.parts[..], [Part::ToolDefinitions { .. }])
    }

    pub fn is_from_model(&self) -> bool {
        self.role == "assistant"
    }
}

impl Part {
    /// Reads a string, or a list of blocks, into parts. `special` is tried first on each block. A
    /// block that it does not know becomes `Text` or `Other`.
    pub(super) fn all_in(
        content: Option<Json>,
        special: impl Fn(&Object) -> Option<Self>,
    ) -> Vec<Self> {
        let part = |block: Json| {
            let Some(block) = block.object() else {
                return Self::Text { content: text_or_json(Some(block)) };
            };
            special(&block).unwrap_or_else(|| match owned_string(&block, "text") {
                Some(content) => Self::Text { content },
                None => Self::Other { kind: owned_string(&block, "type").unwrap_or_default() },
            })
        };
        let blocks = content.map(Json::one_or_many).unwrap_or_default();
        blocks.into_iter().map(part).collect()
    }

    pub(super) fn result(id: Option<String>, content: Option<Json>, is_error: bool) -> Self {
        let parts = match content.filter(|content| content.text().starts_with('{')) {
            Some(object) => vec![Self::Text { content: object.canonical() }],
            None => Self::all_in(content, |_| None),
        };
        let texts: Vec<_> = parts.iter().filter_map(Self::text).collect();
        let has_media = texts.len() < parts.len();
        Self::ToolCallResponse { id, name: None, response: texts.join("\n"), is_error, has_media }
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text { content } = self { Some(content) } else { None }
    }

    pub fn response(&self) -> Option<&str> {
        if let Self::ToolCallResponse { response, .. } = self { Some(response) } else { None }
    }
}

impl RequestedTool {
    /// The arguments as canonical JSON. This stays the same if the host reformats them on their way
    /// to the tool.
    pub fn canonical_arguments(&self) -> String {
        match self.arguments.trim() {
            "" => "{}".into(),
            text => Json::parse(text).map_or_else(|| text.into(), Json::canonical),
        }
    }
}

fn as_json<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    match serde_json::from_str::<&RawValue>(text) {
        Ok(json) => json.serialize(serializer),
        Err(_) => text.serialize(serializer),
    }
}

/// The `error` member, unless it is a blank that a server sends with every reply.
pub(super) fn error_in<'a>(holder: &Object<'a>) -> Option<Json<'a>> {
    holder.get("error").filter(|error| !matches!(error.text(), "false" | "{}" | "\"\""))
}

pub(super) fn owned_string(object: &Object, key: &str) -> Option<String> {
    object.string(key).map(String::from)
}

/// Gives a string's text, or any other value's canonical JSON. A missing value gives an empty text.
pub(super) fn text_or_json(value: Option<Json>) -> String {
    value
        .map(|value| value.string().map_or_else(|| value.canonical(), String::from))
        .unwrap_or_default()
}
