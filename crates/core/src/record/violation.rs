//! What a record holds about a message that broke its tool's schema.

use serde::{Deserialize, Serialize};

/// A broken rule of a JSON Schema. It holds no value from the traffic.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Violation {
    /// Where the rule was broken, as in `/books/1/year`. A map's key is written as `*`.
    pub path: String,
    /// The schema's keyword, such as `type`, or [`Self::NO_CONTENT`].
    pub rule: String,
}

impl Violation {
    /// The rule that a tool with an output schema must return structured content.
    pub const NO_CONTENT: &str = "structuredContent";

    pub fn in_arguments_of(&self, tool: &str) -> String {
        format!("the arguments of {tool} break its inputSchema {}", self.place_and_rule())
    }

    pub fn in_result_of(&self, tool: &str) -> String {
        if self.rule == Self::NO_CONTENT {
            format!("{tool} has an outputSchema, but its result has no structuredContent")
        } else {
            format!("the result of {tool} breaks its outputSchema {}", self.place_and_rule())
        }
    }

    fn place_and_rule(&self) -> String {
        let place = if self.path.is_empty() { "the top level" } else { &self.path };
        format!("at {place} (rule {})", self.rule)
    }
}
