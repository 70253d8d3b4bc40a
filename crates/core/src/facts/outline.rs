//! Outlines one message or one list entry of a prompt: its hash, and how its size divides.
//!
//! An outline depends on nothing but the text, so it is made once however often that text is sent.

use memchr::memmem;

use super::FactExtractor;
use crate::ids::Digest;
use crate::tokens::Counter;
use crate::wire::json::{Json, Object};
use crate::wire::model::servers::{instructions_in, server_of};
use crate::wire::model::{Api, Part, Prompt, ToolDefinition};

/// What an image or a file counts as. Its real size is unknown.
const MEDIA_TOKENS: u64 = 1000;
/// The most deferred tools that one message loads.
const MAX_LOADS: usize = 256;
/// Claude Code begins its instructions with this text, followed by a checksum that differs every time.
const BILLING_NOTE: &str = "x-anthropic-billing-header:";

pub struct Outline {
    /// This stays the same when the host reformats the text, or moves its cache markers.
    pub hash: Digest,
    pub role: &'static str,
    /// The size of all but the results, the definitions and the servers' instructions.
    pub tokens: u64,
    /// The hash of the message's last text, if it is from the user.
    pub last_text: Option<Digest>,
    /// Each tool call's id and name.
    pub calls: Vec<(String, String)>,
    pub results: Vec<ResultOutline>,
    pub definitions: Vec<Definition>,
    /// The names of the deferred tools that the message loads.
    pub loads: Vec<String>,
    /// The size of each server's instructions in it.
    pub server_instructions: Vec<(String, u64)>,
}

pub struct ResultOutline {
    pub id: Option<String>,
    pub name: Option<String>,
    pub tokens: u64,
}

pub struct Definition {
    pub name: String,
    pub server: Option<String>,
    pub hash: Digest,
    pub tokens: u64,
    pub is_deferred: bool,
}

/// The size of `text` in a layout.
pub fn estimate(text: &str) -> u64 {
    Counter::heuristic().count(text).count
}

pub fn estimate_result(text: &str, has_media: bool) -> u64 {
    estimate(text).max(1) + if has_media { MEDIA_TOKENS } else { 0 }
}

impl Outline {
    fn new(hash: Digest, role: &'static str) -> Self {
        Self {
            hash,
            role,
            tokens: 0,
            last_text: None,
            calls: Vec::new(),
            results: Vec::new(),
            definitions: Vec::new(),
            loads: Vec::new(),
            server_instructions: Vec::new(),
        }
    }

    pub fn is_from_model(&self) -> bool {
        self.role == "assistant"
    }
}

impl FactExtractor<'_> {
    pub fn outline_message(&self, prompt: &Prompt, item: Json) -> Outline {
        let message = prompt.api.message(item);
        let hash = self.key.derive(&[&serde_json::to_vec(&message).unwrap_or_default()]);
        let mut outline =
            Outline { loads: self.loaded_tools(item.text()), ..Outline::new(hash, message.role) };
        for part in &message.parts {
            match part {
                Part::Text { content } => self.add_text(&mut outline, content),
                Part::Reasoning { content } => outline.tokens += estimate(content),
                Part::ToolCall(call) => {
                    outline.tokens += estimate(&call.name) + estimate(&call.arguments);
                    outline.calls.extend(
                        call.id.as_ref().map(|id| (self.mask_name(id), self.mask_name(&call.name))),
                    );
                }
                Part::ToolCallResponse { id, name, response, has_media, .. } => {
                    // A reference to a tool is no image, though it is no text either.
                    let tokens = estimate_result(response, *has_media && outline.loads.is_empty());
                    let [id, name] =
                        [id, name].map(|text| text.as_deref().map(|text| self.mask_name(text)));
                    outline.results.push(ResultOutline { id, name, tokens });
                }
                Part::ToolDefinitions { .. } => {
                    for entry in prompt.as_tool_item(item).unwrap_or_default().array("tools") {
                        outline
                            .definitions
                            .extend(self.outline_tools(prompt.api, entry).definitions);
                    }
                }
                // Claude Code loads a deferred tool with this, and the definition is counted as such.
                Part::Other { kind } if kind == "tool_addition" => {}
                Part::Other { .. } => outline.tokens += MEDIA_TOKENS,
            }
        }
        outline
    }

    /// Outlines one entry of a request's list of tools.
    pub fn outline_tools(&self, api: Api, entry: Json) -> Outline {
        let members = entry.object().unwrap_or_default();
        let defining = members.iter().filter(|(name, _)| *name != "cache_control");
        let texts: Vec<_> =
            defining.flat_map(|(name, value)| [name.as_bytes(), value.text().as_bytes()]).collect();
        let mut outline = Outline::new(self.key.derive(&texts), "system");
        let is_deferred = |tool: &Object| tool.is_true("defer_loading");
        let inner: Vec<_> = members.array("tools").into_iter().filter_map(Json::object).collect();
        let namespace = if inner.is_empty() { None } else { members.string("name") };
        for (at, tool) in ToolDefinition::all_in(api, &members).iter().enumerate() {
            let text = serde_json::to_string(tool).unwrap_or_default();
            let server = namespace.as_deref().and_then(server_of).or(server_of(&tool.name));
            outline.definitions.push(Definition {
                name: self.mask_name(&tool.name),
                server: server.map(|server| self.mask_name(server)),
                hash: self.digest(&text),
                tokens: estimate(&text),
                is_deferred: is_deferred(&members) || inner.get(at).is_some_and(is_deferred),
            });
        }
        outline
    }

    pub fn outline_instructions(&self, prompt: &Prompt) -> Outline {
        let parts = prompt.instructions();
        let texts: Vec<_> = parts
            .iter()
            .filter_map(Part::text)
            .filter(|text| !text.starts_with(BILLING_NOTE))
            .collect();
        let hash = self.key.derive(&texts.iter().map(|text| text.as_bytes()).collect::<Vec<_>>());
        let mut outline = Outline::new(hash, "system");
        for text in texts {
            self.add_text(&mut outline, text);
        }
        outline
    }

    fn add_text(&self, outline: &mut Outline, text: &str) {
        let mut tokens = estimate(text);
        if !outline.is_from_model() {
            for (server, instructions) in instructions_in(text) {
                let share = estimate(instructions).min(tokens);
                tokens -= share;
                outline.server_instructions.push((self.mask_name(server), share));
            }
        }
        outline.tokens += tokens;
        if outline.role == "user" {
            outline.last_text = Some(self.digest(text.trim()));
        }
    }

    /// Anthropic's tool search puts these references in several kinds of block.
    fn loaded_tools(&self, message: &str) -> Vec<String> {
        // A reference is a flat object. Its member is `tool_name` in a result, and `name` in an addition.
        let name_at = |at: usize| {
            let start = message[..at].rfind('{')?;
            let reference = Object::parse(&message[start..=at + message[at..].find('}')?])?;
            Some(self.mask_name(&reference.string("tool_name").or(reference.string("name"))?))
        };
        let references = memmem::find_iter(message.as_bytes(), b"\"tool_reference\"");
        references.take(MAX_LOADS).filter_map(name_at).collect()
    }
}
