//! The body of a request to a model. The messages of its history stay unparsed until they are
//! needed, because earlier requests held most of them.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::api::Api;
use super::converse::is_cache_point;
use super::message::{Part, owned_string};
use super::responses::ADDITIONAL_TOOLS;
use super::tools::ToolDefinition;
use crate::wire::json::{Json, Object};

pub const MAX_STOP_SEQUENCES: usize = 16;
const SYSTEM_KEYS: [&str; 4] =
    ["system", "instructions", "systemInstruction", "system_instruction"];

pub struct Prompt<'a> {
    pub api: Api,
    pub members: Object<'a>,
    pub model: Option<String>,
    pub history: Vec<Json<'a>>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Parameters {
    pub max_tokens: Option<u64>,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub top_k: Option<u64>,
    pub seed: Option<i64>,
    pub stop: Option<Vec<String>>,
    pub reasoning: Option<String>,
}

impl<'a> Prompt<'a> {
    pub fn parse(api: Api, text: &'a str) -> Option<Self> {
        let mut members = Object::parse(text.trim_ascii())?;
        let model = owned_string(&members, "model");
        // The API for Gemini CLI's Google sign-in wraps all but the model.
        if api == Api::Gemini
            && members.get("contents").is_none()
            && let Some(request) = members.get("request").and_then(Json::object)
        {
            members = request;
        }
        let history = members.get(history_key(api)?).map(Json::one_or_many).unwrap_or_default();
        Some(Self { api, members, model, history })
    }

    pub fn instructions(&self) -> Vec<Part> {
        let system = SYSTEM_KEYS.iter().find_map(|key| self.members.get(key));
        let gemini_parts = system.and_then(|system| system.object()?.get("parts"));
        Part::all_in(gemini_parts.or(system), |_| None)
    }

    /// The tools that are defined apart from the history.
    pub fn tools(&self) -> Vec<Json<'a>> {
        if self.api != Api::Converse {
            // `functions` is the older name in Chat Completions.
            return [self.members.array("tools"), self.members.array("functions")].concat();
        }
        let mut tools = self.members.object("toolConfig").array("tools");
        tools.retain(|tool| tool.object().is_some_and(|tool| !is_cache_point(&tool)));
        tools
    }

    /// All the tools, with those that the history defines.
    pub fn all_tools(&self) -> Vec<Json<'a>> {
        let items = self.history.iter().filter_map(|item| self.as_tool_item(*item));
        self.tools().into_iter().chain(items.flat_map(|item| item.array("tools"))).collect()
    }

    /// All the tools, in the form that every API shares.
    pub fn tool_definitions(&self) -> Vec<ToolDefinition> {
        let entries = self.all_tools().into_iter().filter_map(Json::object);
        entries.flat_map(|entry| ToolDefinition::all_in(self.api, &entry)).collect()
    }

    /// How many of these items of the history are messages, and not tool definitions.
    pub fn count_messages(&self, items: &[Json<'a>]) -> usize {
        items.iter().filter(|item| self.as_tool_item(**item).is_none()).count()
    }

    /// The item, if it defines tools instead of being a message.
    pub fn as_tool_item(&self, item: Json<'a>) -> Option<Object<'a>> {
        // The search spares most items from being parsed.
        if self.api != Api::Responses || !item.text().contains(ADDITIONAL_TOOLS) {
            return None;
        }
        item.object().filter(|item| item.string("type").as_deref() == Some(ADDITIONAL_TOOLS))
    }

    /// The id of a conversation that the provider keeps.
    pub fn conversation(&self) -> Option<String> {
        owned_string(&self.members, "conversation")
            .or_else(|| owned_string(&self.members.object("conversation"), "id"))
    }

    pub fn parameters(&self) -> Parameters {
        let holder = match self.api {
            Api::Gemini => &self.members.object("generationConfig"),
            Api::Converse => &self.members.object("inferenceConfig"),
            _ => &self.members,
        };
        let any = |keys: &[&str]| keys.iter().find_map(|key| holder.get(key));
        // Infinity would not survive being recorded as JSON.
        let real = |keys| any(keys)?.number().filter(|number: &f64| number.is_finite());
        let level = |(group, key)| owned_string(&holder.object(group), key);
        let levels = [
            ("reasoning", "effort"),
            ("output_config", "effort"),
            ("thinkingConfig", "thinkingLevel"),
        ];
        Parameters {
            max_tokens: any(&[
                "max_tokens",
                "max_completion_tokens",
                "max_output_tokens",
                "maxOutputTokens",
                "maxTokens",
            ])
            .and_then(Json::number),
            temperature: real(&["temperature"]),
            top_p: real(&["top_p", "topP"]),
            top_k: any(&["top_k", "topK"]).and_then(Json::number),
            seed: holder.number("seed"),
            stop: any(&["stop", "stop_sequences", "stopSequences"]).map(|stop| {
                let sequences = stop.one_or_many().into_iter();
                sequences
                    .filter_map(Json::string)
                    .map(String::from)
                    .take(MAX_STOP_SEQUENCES)
                    .collect()
            }),
            reasoning: owned_string(holder, "reasoning_effort")
                .or_else(|| levels.into_iter().find_map(level)),
        }
    }

    /// Writes the request again, with `messages` in place of its history. Its instructions and tool
    /// definitions are kept only if `with_setup` is set.
    pub fn abridged(&self, messages: &[Json], with_setup: bool) -> String {
        let member = |(key, value): (&str, Json)| {
            let name = serde_json::Value::from(key);
            if Some(key) == history_key(self.api) && value.text().starts_with('[') {
                let texts: Vec<_> = messages.iter().map(|message| message.text()).collect();
                return Some(format!("{name}:[{}]", texts.join(",")));
            }
            let is_setup = key == "tools"
                || key == "functions"
                || key == "toolConfig" && self.api == Api::Converse
                || SYSTEM_KEYS.contains(&key);
            (with_setup || !is_setup).then(|| format!("{name}:{}", value.text()))
        };
        format!("{{{}}}", self.members.iter().filter_map(member).collect::<Vec<_>>().join(","))
    }
}

fn history_key(api: Api) -> Option<&'static str> {
    match api {
        Api::Anthropic | Api::Chat | Api::Converse => Some("messages"),
        Api::Responses => Some("input"),
        Api::Gemini => Some("contents"),
        Api::Invoke | Api::Unknown => None,
    }
}
