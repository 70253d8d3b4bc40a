//! Finds a text in what a call said: its bodies, its errors and its logs.

use std::borrow::Cow;
use std::sync::LazyLock;

use anstream::adapter::strip_str;
use regex::{Captures, Regex, RegexBuilder};
use toolspan_core::event::Event;
use toolspan_core::record::header::Header;

use crate::report::call::CallSummary;

const MAX_TEXT_BYTES: usize = 4096;
/// A tool's result often holds JSON in a string. Escapes are decoded through this many levels.
const MAX_NESTING: usize = 3;
/// An excerpt has up to this many bytes on each side of the match.
const CONTEXT_BYTES: usize = 40;

/// A surrogate pair is one escape.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}|\\u[[:xdigit:]]{4}|\\.",
    )
    .expect("a valid pattern")
});

/// Matches a literal text, ignoring case.
#[derive(Clone)]
pub struct Grep(Regex);

impl Grep {
    pub fn new(text: &str) -> Result<Self, String> {
        if text.len() > MAX_TEXT_BYTES {
            return Err(format!("the text to search for is longer than {MAX_TEXT_BYTES} bytes"));
        }
        let pattern = RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build();
        pattern.map(Self).map_err(|error| error.to_string())
    }

    /// Gives an excerpt around the first match in the event's call.
    pub fn find(&self, header: &Header, event: &Event) -> Option<String> {
        let call = CallSummary::of(header, event)?;
        let mut texts = vec![call.reason, call.request, call.response];
        let failure = if let Event::ServerFailed(it) = event { Some(it.describe()) } else { None };
        texts.push(failure.as_deref());
        match event {
            Event::Operation(operation) => {
                let updates = operation.opening.progress.iter();
                texts.extend(updates.map(|(_, progress)| progress.text.as_deref()));
            }
            Event::Model(call) => {
                let content = &call.opening.content;
                texts.extend([content.instructions.as_deref(), content.tools.as_deref()]);
                texts.extend(call.response.error.iter().map(|error| error.kind.as_deref()));
            }
            _ => {}
        }
        let mut logs = call.logs.into_iter().flat_map(|logs| &logs.entries);
        (texts.into_iter().flatten().find_map(|text| self.find_in(text)))
            .or_else(|| logs.find_map(|log| self.find_in(&strip_str(&log.text).to_string())))
    }

    /// JSON is matched as a person reads it, so its escapes themselves match nothing.
    fn find_in(&self, text: &str) -> Option<String> {
        let is_json = text.trim_start().starts_with(['{', '[', '"']);
        let mut text = if is_json { unescape(text) } else { text.into() };
        for _ in 1..MAX_NESTING {
            if self.0.is_match(&text) {
                break;
            }
            let Cow::Owned(decoded) = unescape(&text) else { return None };
            text = decoded.into();
        }
        let found = self.0.find(&text)?;
        let start = text.ceil_char_boundary(found.start().saturating_sub(CONTEXT_BYTES));
        Some(text[start..text.floor_char_boundary(found.end() + CONTEXT_BYTES)].into())
    }
}

/// Decodes JSON's escapes without parsing, because a body may have been cut.
fn unescape(text: &str) -> Cow<'_, str> {
    ESCAPE.replace_all(text, |escape: &Captures| {
        serde_json::from_str(&format!("\"{}\"", &escape[0]))
            .unwrap_or_else(|_| escape[0].to_owned())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_matches_as_a_person_reads_it() {
        for (text, body, is_found) in [
            ("ÉCOLE", r#"{"a":"\u00e9cole"}"#, true),
            ("😀", r#"{"a":"\ud83d\ude00"}"#, true),
            (r#"say "hi""#, r#"{"a":"say \"hi\""}"#, true),
            (r"c:\new/file", r#"{"a":"C:\\new\/file"}"#, true),
            (r"c:\new", r"cannot open C:\new", true),
            ("Zürich", r#"{"text":"{\"city\":\"Z\\u00fcrich\"}"}"#, true),
            ("after", r#"{"a":"\ud83d after, and cut"#, true),
            ("a.c (", r#"{"a":"a.c ("}"#, true),
            ("a.c", r#"{"a":"abc"}"#, false),
            ("u00e9", r#"{"a":"\u00e9"}"#, false),
            ("never", r#"{"a":"for\never"}"#, false),
        ] {
            let found = Grep::new(text).unwrap().find_in(body);
            assert_eq!(found.is_some(), is_found, "{text} in {body}");
        }
    }

    #[test]
    fn the_text_has_a_limit() {
        assert!(Grep::new(&"k".repeat(MAX_TEXT_BYTES)).is_ok());
        assert!(Grep::new(&"k".repeat(MAX_TEXT_BYTES + 1)).is_err());
    }
}
