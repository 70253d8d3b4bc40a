//! What a server answered to a tool call.

use serde_json::Value;
use toolspan_core::event::Outcome;
use toolspan_core::redact::Redactor;
use toolspan_core::schema::{Schema, Work};
use toolspan_core::wire::json::Object;

#[derive(Clone)]
pub enum Answer {
    Result(Value),
    /// A JSON-RPC error.
    Error(Value),
}

impl Answer {
    /// Reads a whole JSON-RPC response.
    pub fn parse(response: &str) -> Option<Self> {
        let mut response: serde_json::Map<_, _> = serde_json::from_str(response).ok()?;
        let error = response.remove("error").filter(|error| !error.is_null());
        error.map(Self::Error).or_else(|| response.remove("result").map(Self::Result))
    }

    pub fn json(&self) -> &Value {
        let (Self::Result(json) | Self::Error(json)) = self;
        json
    }

    pub fn masked(mut self, redactor: &Redactor) -> Self {
        let (Self::Result(json) | Self::Error(json)) = &mut self;
        *json = serde_json::from_str(&redactor.json(&json.to_string())).unwrap_or_default();
        self
    }

    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Result(result) if result["isError"] == true => Outcome::ToolError,
            Self::Result(_) => Outcome::Ok,
            Self::Error(_) => Outcome::Error,
        }
    }

    /// The server's words for a failure.
    pub fn error_text(&self) -> Option<&str> {
        match self.outcome() {
            Outcome::Error => self.json()["message"].as_str(),
            Outcome::ToolError => self.json()["content"][0]["text"].as_str(),
            _ => None,
        }
    }

    /// Says how the result breaks the output schema of `tool`, which is a definition.
    pub fn violation(&self, tool: &Value) -> Option<String> {
        let Self::Result(result) = self else { return None };
        let schema = Schema::compile(&tool.get("outputSchema")?.to_string())?;
        let result = result.to_string();
        let violation = schema.check_result(&Object::parse(&result)?, &mut Work::default())?;
        Some(violation.in_result_of(tool["name"].as_str()?))
    }
}
