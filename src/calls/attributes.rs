//! The attributes of a call's span, as they are listed beside its bodies and logs.

use toolspan_core::event::Event;
use toolspan_core::record::header::Header;
use toolspan_export::names;
use toolspan_export::spans::attributes_of;

/// These repeat the bodies and the logs, or would be wrong for a pending call.
const NOT_LISTED: [&str; 8] = [
    names::TOOL_ARGUMENTS,
    names::TOOL_RESULT,
    names::PROMPT_VARIABLES,
    names::INPUT_MESSAGES,
    names::OUTPUT_MESSAGES,
    names::STDERR,
    names::LOGS,
    names::OUTCOME,
];

/// Gives each attribute's name and value.
pub fn listed_attributes(header: &Header, event: &Event) -> Vec<(String, String)> {
    attributes_of(header, event)
        .into_iter()
        .flatten()
        .filter(|pair| !NOT_LISTED.contains(&pair.key.as_str()))
        .map(|pair| (pair.key.to_string(), pair.value.to_string()))
        .collect()
}
