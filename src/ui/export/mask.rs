//! Masks a snapshot again. Its recordings may have been made with `--no-redact`, or with fewer patterns.

use std::mem::take;

use serde::de::IgnoredAny;
use serde_json::Value;
use toolspan_core::ids::SpanId;
use toolspan_core::redact::Redactor;
use toolspan_core::text::is_among;

use crate::ui::commands::shell_words;

/// toolspan made these fields' values, and the page could not work if a user's pattern changed them.
const OWN_FIELDS: &str = "parent trace span_id started_by kind outcome absences exported started \
    ended first_seen last_seen last_call token_method definition_method";
/// These fields may hold JSON as text, in which a member's name can tell that its value is a credential.
const BODIES: &str = "request response instructions tools attributes";
/// These fields are objects whose keys are names from the traffic.
const BY_NAME: &str = "carried_tokens definitions tool_seconds start_up_seconds quota";

pub fn mask(data: &mut Value, redactor: &Redactor) {
    mask_field("", data, redactor);
}

fn mask_field(name: &str, value: &mut Value, redactor: &Redactor) {
    match value {
        Value::String(_) if is_among(name, OWN_FIELDS) => {}
        // A session's id is the host's, unlike a span's.
        Value::String(id) if name == "id" && id.parse::<SpanId>().is_ok() => {}
        Value::String(text) if is_among(name, BODIES) && text.starts_with(['{', '[']) => {
            *text = redactor.json(text).into_owned();
            // Only the rules for plain text can read all of a body that was cut, or that only begins like JSON.
            if serde_json::from_str::<IgnoredAny>(text).is_err() {
                *text = redactor.text(text).into_owned();
            }
        }
        Value::String(text) if name == "command" => {
            let words = shlex::split(text).unwrap_or_default();
            *text = shell_words(&redactor.command(&words));
        }
        Value::String(text) => *text = redactor.text(text).into_owned(),
        Value::Array(items) => {
            for item in items {
                mask_field(name, item, redactor);
            }
        }
        Value::Object(members) if is_among(name, BY_NAME) => {
            let masked = |(key, value): (String, _)| (redactor.text(&key).into_owned(), value);
            *members = take(members).into_iter().map(masked).collect();
        }
        Value::Object(members) => {
            for (name, member) in members {
                mask_field(name, member, redactor);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

#[test]
fn a_text_that_only_begins_like_json_is_masked() {
    let mut data = serde_json::json!({"response": "[INFO] password=hunter2-hunter2"});
    mask(&mut data, &Redactor::new(Vec::new()));
    assert_eq!(data["response"], "[INFO] password=[masked]");
}
