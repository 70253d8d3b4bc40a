//! The edits that put toolspan before a server's command, and take it away again.
//!
//! Unwrapping restores the original bytes without a copy of them. The command moves into `args`
//! exactly as it was written, and what wrapping added can be recognised in the text. If `args` was
//! empty, the new list is padded with spaces, as `[ … ]`. If there was no `args`, it is not padded.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::document::{Node, Syntax};
use super::servers::{Launch, options_for};

#[derive(Debug, PartialEq)]
pub struct Edit {
    span: Range<usize>,
    text: String,
}

impl Edit {
    fn insert(at: usize, text: String) -> Self {
        Self { span: at..at, text }
    }

    fn remove(span: Range<usize>) -> Self {
        Self { span, text: String::new() }
    }
}

/// Applies the edits, which must not overlap.
pub fn apply(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|edit| edit.span.start);
    let mut edited = String::with_capacity(text.len());
    let mut done = 0;
    for edit in edits {
        edited += &text[done..edit.span.start];
        edited += &edit.text;
        done = edit.span.end;
    }
    edited + &text[done..]
}

impl Launch<'_> {
    pub fn wrap(&self, ours: &str) -> Vec<Edit> {
        let options =
            options_for(self.name).into_iter().map(|word| self.document.syntax.quote(&word));
        let command = self.document.source(&self.command.node).to_owned();
        let words = options.chain([command]).collect::<Vec<_>>().join(", ");
        let addition = match (self.args, self.items().first()) {
            (_, Some(first)) => {
                let gap = self.line_break_before(first.span.start).unwrap_or(" ");
                Edit::insert(first.span.start, format!("{words},{gap}"))
            }
            (Some(empty), None) => Edit::insert(empty.node.span.start + 1, format!(" {words} ")),
            (None, None) => {
                Edit::insert(self.command.node.span.end, format!("{}[{words}]", self.new_args()))
            }
        };
        vec![self.run_instead(ours), addition]
    }

    pub fn run_instead(&self, program: &str) -> Edit {
        Edit { span: self.command.node.span.clone(), text: self.document.syntax.quote(program) }
    }

    /// Removes the first `words` words of the command line, so that the next one becomes the
    /// command.
    pub fn strip(&self, words: usize) -> Option<Vec<Edit>> {
        let (ours, kept) = self.items().split_at_checked(words)?;
        let list = &self.args?.node.span;
        let first = ours.first()?;
        let server = ours.last()?;
        let text = &self.document.text;
        let command = Edit {
            span: self.command.node.span.clone(),
            text: self.document.source(server).into(),
        };
        let opening = &text[list.start..first.span.start];
        let closing = &text[server.span.end..list.end];
        let after_command = command.span.end..list.start;
        let mut edits = Vec::from_iter(ours.iter().flat_map(|item| self.remove_item(item)));
        if kept.is_empty() {
            if text.get(after_command) == Some(&self.new_args()) && (opening, closing) == ("[", "]")
            {
                edits = vec![Edit::remove(command.span.end..list.end)];
            } else if opening == "[ " && closing.starts_with(' ') {
                edits = vec![Edit::remove(list.start + 1..server.span.end + 1)];
            } else if opening.trim() == "[" && closing.trim_start_matches(',').trim() == "]" {
                edits = vec![Edit::remove(list.start + 1..list.end - 1)];
            }
        }
        edits.push(command);
        Some(edits)
    }

    /// Removes an item, its comma and the space after the comma. Comments stay.
    fn remove_item(&self, item: &Node) -> Vec<Edit> {
        static COMMA: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^(?:\s|(?://|#)[^\r\n]*[\r\n]|/\*(?:[^*]|\*+[^*/])*\*+/)*(,\s*)")
                .expect("a valid pattern")
        });
        let end = item.span.end;
        let comma = COMMA.captures(&self.document.text[end..]).and_then(|found| found.get(1));
        let comma = comma.map(|comma| end + comma.start()..end + comma.end());
        [item.span.clone()].into_iter().chain(comma).map(Edit::remove).collect()
    }

    /// Returns the text between the command's value and the list of a new `args` member. It copies
    /// the layout of the command's member.
    fn new_args(&self) -> String {
        let text = &self.document.text;
        let key = &self.command.key_span;
        let (name, separator, start) = match self.document.syntax {
            Syntax::Json => ("\"args\"", ": ", key.start),
            // The key may be the last part of `server.command`.
            Syntax::Toml => {
                let lead = text[..key.start].rsplit(['\n', '{', ',']).next().unwrap_or_default();
                ("args", " = ", key.start - lead.trim_start().len())
            }
        };
        let line_end = self.document.line_end;
        let (comma, gap) = if self.command.in_braces { (",", " ") } else { ("", line_end) };
        let gap = self.line_break_before(start).unwrap_or(gap);
        format!("{comma}{gap}{}{name}{separator}", &text[start..key.start])
    }

    /// Returns the line end and indentation before `at`, if nothing else precedes it on its line.
    fn line_break_before(&self, at: usize) -> Option<&str> {
        let before = &self.document.text[..at];
        let line_end = before.trim_end_matches([' ', '\t']).strip_suffix('\n')?;
        Some(&before[line_end.strip_suffix('\r').unwrap_or(line_end).len()..])
    }
}
