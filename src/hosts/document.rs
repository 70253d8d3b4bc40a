//! Parses JSON with comments, and TOML, into one kind of tree. Each value keeps its byte range in
//! the text.

use std::ops::Range;
use std::sync::LazyLock;

use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use regex::{Captures, Regex};
use toml::de::{DeTable, DeValue};
use toolspan_core::text::line_at;

/// Some hosts accept comments and trailing commas, but none accepts other extensions of JSON.
const JSON_WITH_COMMENTS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Syntax {
    Json,
    Toml,
}

pub struct Document {
    pub text: String,
    pub syntax: Syntax,
    pub root: Node,
    /// The line end that new lines get.
    pub line_end: &'static str,
    /// The offset of each line feed, so that finding a line does not read the whole text again.
    line_feeds: Vec<usize>,
}

pub struct Node {
    pub span: Range<usize>,
    pub value: Value,
}

pub enum Value {
    Text(String),
    List(Vec<Node>),
    /// The members are in the order of the text.
    Table(Vec<Member>),
    Other,
}

pub struct Member {
    pub key: String,
    pub key_span: Range<usize>,
    /// Whether commas separate it from its neighbours. In a TOML table without braces, line ends
    /// do.
    pub in_braces: bool,
    pub node: Node,
}

/// This error never quotes the line, which may hold a secret.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {reason}")]
pub struct SyntaxError {
    pub line: usize,
    pub reason: String,
}

impl Syntax {
    /// Guesses the syntax. JSON starts with a brace or a `/` comment, and TOML never does.
    pub fn of(text: &str) -> Self {
        if text.trim_start().starts_with(['{', '/']) { Self::Json } else { Self::Toml }
    }

    pub fn quote(self, text: &str) -> String {
        match self {
            Self::Json => serde_json::Value::from(text).to_string(),
            Self::Toml => toml::Value::from(text).to_string(),
        }
    }
}

impl Document {
    pub fn parse(text: String, syntax: Syntax) -> Result<Self, SyntaxError> {
        let root = match syntax {
            Syntax::Json => parse_json(&text),
            Syntax::Toml => parse_toml(&text),
        }?;
        let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let line_feeds = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        Ok(Self { text, syntax, root, line_end, line_feeds })
    }

    /// Returns the number of the line that holds the byte at `offset`.
    pub fn line_at(&self, offset: usize) -> usize {
        1 + self.line_feeds.partition_point(|line_feed| *line_feed < offset)
    }

    /// Returns a value as it is written in the file.
    pub fn source(&self, node: &Node) -> &str {
        &self.text[node.span.clone()]
    }

    /// Returns a value as a program would receive it in an argument.
    pub fn word(&self, node: &Node) -> String {
        node.text().unwrap_or(self.source(node)).into()
    }
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    pub fn items(&self) -> Option<&[Node]> {
        if let Value::List(items) = &self.value { Some(items) } else { None }
    }

    pub fn members(&self) -> &[Member] {
        if let Value::Table(members) = &self.value { members } else { &[] }
    }

    /// Finds a member. If a key is repeated, hosts use the last one.
    pub fn member(&self, key: &str) -> Option<&Member> {
        self.members().iter().rfind(|member| member.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.member(key).map(|member| &member.node)
    }
}

fn parse_json(text: &str) -> Result<Node, SyntaxError> {
    let readable = without_lone_surrogates(text);
    let parsed =
        jsonc_parser::parse_to_ast(&readable, &CollectOptions::default(), &JSON_WITH_COMMENTS)
            .map_err(|error| {
                SyntaxError::new(text, error.line_display(), error.kind().to_string())
            })?;
    Ok(parsed.value.map_or(Node { span: 0..0, value: Value::Other }, from_json))
}

/// Replaces each escape of a lone surrogate, which the parser refuses. Claude Code keeps truncated
/// prompts in its config, and they can end in half an emoji. The replacement has the same length,
/// so byte ranges stay valid.
fn without_lone_surrogates(text: &str) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let (high, low) = (r"\\u[dD][89abAB][[:xdigit:]]{2}", r"\\u[dD][c-fC-F][[:xdigit:]]{2}");
        Regex::new(&format!(r"\\\\|{high}{low}|({high}|{low})")).expect("a valid pattern")
    });
    let replace = |found: &Captures| found.get(1).map_or(&found[0], |_| r"\ufffd").to_owned();
    ESCAPE.replace_all(text, replace).into_owned()
}

fn from_json(value: ast::Value) -> Node {
    let member = |property: ast::ObjectProp| Member {
        key_span: property.name.start()..property.name.end(),
        key: property.name.into_string(),
        in_braces: true,
        node: from_json(property.value),
    };
    let span = value.start()..value.end();
    let value = match value {
        ast::Value::StringLit(text) => Value::Text(text.value.into_owned()),
        ast::Value::Array(list) => Value::List(list.elements.into_iter().map(from_json).collect()),
        ast::Value::Object(table) => {
            Value::Table(table.properties.into_iter().map(member).collect())
        }
        _ => Value::Other,
    };
    Node { span, value }
}

fn parse_toml(text: &str) -> Result<Node, SyntaxError> {
    let table = DeTable::parse(text).map_err(|error| SyntaxError::in_toml(text, &error))?;
    Ok(from_toml(text, 0..0, &DeValue::Table(table.into_inner()), false))
}

fn from_toml(text: &str, span: Range<usize>, value: &DeValue, in_braces: bool) -> Node {
    let in_braces = in_braces || text[span.clone()].starts_with('{');
    let child =
        |value: &toml::Spanned<DeValue>| from_toml(text, value.span(), value.get_ref(), in_braces);
    let value = match value {
        DeValue::String(text) => Value::Text(text.to_string()),
        DeValue::Array(items) => Value::List(items.iter().map(child).collect()),
        DeValue::Table(table) => {
            let mut members = Vec::from_iter(table.iter().map(|(key, value)| Member {
                key: key.get_ref().to_string(),
                key_span: key.span(),
                in_braces,
                node: child(value),
            }));
            members.sort_by_key(|member| member.key_span.start);
            Value::Table(members)
        }
        _ => Value::Other,
    };
    Node { span, value }
}

impl SyntaxError {
    pub fn in_toml(text: &str, error: &toml::de::Error) -> Self {
        let mut reason = error.message().to_owned();
        if reason.contains("escape") || reason.contains("unicode") {
            reason += " (put a path or pattern with backslashes in 'single quotes')";
        }
        Self::new(text, line_at(text, error.span().map_or(0, |span| span.start)), reason)
    }

    /// Text that is copied from a web page or a chat brings mistakes that a parser does not explain.
    fn new(text: &str, line: usize, mut reason: String) -> Self {
        let written = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
        if written.trim_start().starts_with("```") {
            reason += " (remove the lines of Markdown that start with ```)";
        } else if written.contains(['“', '”', '‘', '’']) {
            reason += " (the line has curly quotes; type straight ones)";
        } else if written.contains(['\u{a0}', '\u{200b}', '\u{202f}']) {
            reason += " (the line has a no-break or zero-width space; type it again)";
        }
        Self { line, reason }
    }
}
