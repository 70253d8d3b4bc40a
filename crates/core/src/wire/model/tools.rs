//! One form for the tool definitions of all the APIs. It serialises as the GenAI conventions define
//! `gen_ai.tool.definitions`.

use serde::Serialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use serde_with::skip_serializing_none;

use super::api::Api;
use super::message::owned_string;
use crate::wire::json::{Json, Object};

const FUNCTION: &str = "function";
const SCHEMA_KEYS: [&str; 4] =
    ["parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema"];
/// A hosted MCP server has one of the last two in place of a name.
const NAME_KEYS: [&str; 3] = ["name", "server_label", "mcp_server_name"];

#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct ToolDefinition {
    #[serde(rename = "type")]
    kind: String,
    pub name: String,
    description: Option<String>,
    parameters: Option<Box<RawValue>>,
}

impl ToolDefinition {
    /// Reads one entry of a request's list of tools, which may define several.
    pub fn all_in(api: Api, entry: &Object) -> Vec<Self> {
        match api {
            Api::Gemini => entry.iter().flat_map(Self::of_gemini).collect(),
            Api::Converse => entry.iter().filter_map(Self::of_converse).collect(),
            _ if entry.string("type").as_deref() == Some("namespace") => {
                let tools = entry.array("tools").into_iter().filter_map(Json::object);
                tools.map(|tool| Self::of_typed(api, &tool)).collect()
            }
            _ => vec![Self::of_typed(api, entry)],
        }
    }

    /// The conventions require a name, so a built-in tool that has none is named after its type.
    fn new(kind: &str, fields: &Object) -> Self {
        let name = NAME_KEYS.iter().find_map(|key| owned_string(fields, key));
        Self {
            kind: kind.into(),
            name: name.unwrap_or_else(|| kind.into()),
            description: owned_string(fields, "description"),
            parameters: SCHEMA_KEYS.iter().find_map(|key| fields.get(key)).and_then(raw),
        }
    }

    fn of_typed(api: Api, tool: &Object) -> Self {
        let stated = tool.string("type");
        let kind = match stated.as_deref() {
            // Anthropic's `custom` is a function. OpenAI's takes free text.
            Some("custom") if api == Api::Anthropic => FUNCTION,
            stated => stated.unwrap_or(FUNCTION),
        };
        // Chat Completions puts the fields under a key that repeats the type.
        Self::new(kind, tool.get(kind).and_then(Json::object).as_ref().unwrap_or(tool))
    }

    fn of_gemini((key, value): (&str, Json)) -> Vec<Self> {
        if !matches!(key, "functionDeclarations" | "function_declarations") {
            return Vec::from_iter(value.object().map(|fields| Self::new(key, &fields)));
        }
        let function = |fields: Object| {
            let function = Self::new(FUNCTION, &fields);
            let converted = fields.get("parameters").and_then(json_schema_of_gemini);
            Self { parameters: converted.or(function.parameters), ..function }
        };
        value.one_or_many().into_iter().filter_map(Json::object).map(function).collect()
    }

    fn of_converse((key, value): (&str, Json)) -> Option<Self> {
        let fields = value.object()?;
        let parameters = fields.object("inputSchema").get("json").and_then(raw);
        Some(Self {
            parameters,
            ..Self::new(if key == "toolSpec" { FUNCTION } else { key }, &fields)
        })
    }
}

fn raw(json: Json) -> Option<Box<RawValue>> {
    RawValue::from_string(json.text().into()).ok()
}

/// Gemini's own schemas write types in capitals, which JSON Schema does not allow.
fn json_schema_of_gemini(schema: Json) -> Option<Box<RawValue>> {
    fn lower_types(schema: &mut Value) {
        for (key, value) in schema.as_object_mut().into_iter().flatten() {
            match (key.as_str(), value) {
                ("type", Value::String(name)) => name.make_ascii_lowercase(),
                ("items", items) => lower_types(items),
                ("properties", Value::Object(members)) => {
                    members.values_mut().for_each(lower_types)
                }
                ("anyOf" | "any_of", Value::Array(choices)) => {
                    choices.iter_mut().for_each(lower_types)
                }
                _ => {}
            }
        }
    }
    let mut schema = serde_json::from_str(schema.text()).ok()?;
    lower_types(&mut schema);
    to_raw_value(&schema).ok()
}
