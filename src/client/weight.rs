//! Counts tokens by the observer's rules, but never gives up precision to save time.

use serde_json::Value;
use toolspan_core::facts::content;
use toolspan_core::tokens::{Counter, Tokens};
use toolspan_core::wire::json::Object;

pub fn of_text(text: &str) -> Tokens {
    Counter::unlimited().count(text)
}

pub fn of_tool(tool: &Value) -> Tokens {
    let json = tool.to_string();
    let tool = Object::parse(&json).unwrap_or_default();
    if content::is_app_only(&tool) { Tokens::default() } else { of_text(&content::of_tool(&tool)) }
}

pub fn of_result(result: &Value) -> Option<Tokens> {
    let json = result.to_string();
    Some(content::of_result(&Object::parse(&json)?)?.iter().map(AsRef::as_ref).map(of_text).sum())
}
