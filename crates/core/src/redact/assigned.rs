//! Finds the value in `name = value`, whether the text is a shell command, a config file, a header
//! or source code.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::names::{is_credential_name, is_word};
use super::regexes::compile;
use super::search::{Name, Search};
use super::values::{is_ordinary, is_reference, looks_random};
use crate::text::is_among;

/// After `Password:`, these begin a sentence about the password.
const PROSE_WORDS: &str = "a an at can cannot does enter if is may must should this too your";

/// At the end of a bare value, these belong to the code or the sentence around it.
const CLOSERS: [char; 6] = [')', ']', '}', '.', ':', '`'];

/// Matches the end of a name, as in `["name"]` or `**name**`, and then an operator.
static OPERATOR: LazyLock<Regex> = LazyLock::new(|| {
    compile(r#"^(?:\\*["'`]\]?|\*\*)?[ \t]*(?:=>|[:?]=|:\*\*|[:=]|%3[Dd])[ \t]*"#)
});
/// Matches a type and an operator, as in `name: str | None = `.
static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
    compile(r"(?-u)^(?:\??: (?:&'static )?[A-Za-z&][\w.<>\[\]?]*(?: \| [\w.<>\[\]]+)*| string) = ")
});
/// Matches what may come before a literal's quote, as in `b"x"` or `SecretStr("x")`.
static WRAPPER: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"^(?:[bfru@]|(?:Secret(?:Str)?|Some|String::from|\[\]byte|ConvertTo-SecureString)[( ]|[(\[][ \r\n]*)["']"#,
    )
});
/// Matches the start of a YAML block, up to its first line's indentation.
static BLOCK: LazyLock<Regex> = LazyLock::new(|| compile(r"^[|>][+-]?[ \t]*\r?\n([ \t]*)"));

pub fn find(name: &Name, search: &mut Search) {
    let declaration = DECLARATION.find(name.after);
    let Some(operator) = declaration.or_else(|| OPERATOR.find(name.after)) else { return };
    let (operator, rest) = name.after.split_at(operator.end());
    let is_path_or_test_result =
        operator.contains(':') && (name.before.ends_with('/') || name.text == "PASS");
    if rest.starts_with([':', '=']) || is_path_or_test_result {
        return;
    }
    let lowercase = name.text.to_ascii_lowercase();
    let (range, looks_secret) = if let Some(range) = literal(rest).or_else(|| block(rest)) {
        // In `print("Token: " + token)`, the quote closes a string and does not open one.
        let inside = &rest[range.clone()];
        let is_between_strings = name.before.ends_with(['"', '\''])
            && !operator.contains(['"', '\''])
            && [" +", ", ", ")"].iter().any(|code| inside.starts_with(code));
        (range, !is_between_strings)
    } else if declaration.is_some() {
        let word = until(rest, " \t\r\n,;)");
        (0..word.len(), looks_random(word))
    } else if operator.contains(':')
        && (lowercase.ends_with("authorization") || lowercase.ends_with("cookie"))
    {
        // A header's value has spaces in it.
        let value = until(rest, "\r\n\"'`\\");
        (0..value.len(), !value.split(' ').all(is_word))
    } else {
        let (length, looks_secret) = bare(name, &lowercase, operator, rest);
        (0..length, looks_secret)
    };
    search.read += range.end;
    let value = &rest[range.clone()];
    if looks_secret && !is_ordinary(value) && name.class.holds_credential(value) {
        let start = name.end() + operator.len();
        search.secrets.push(start + range.start..start + range.end);
    }
}

/// Gives the length of an unquoted value, and whether it looks like a secret rather than code or
/// prose.
fn bare(name: &Name, lowercase: &str, operator: &str, rest: &str) -> (usize, bool) {
    let word = until(rest, " \t\r\n\"'&,;\\");
    let value = word.trim_end_matches(CLOSERS);
    let is_unspaced_equals = operator.ends_with('=');
    let starts_line = name
        .before
        .trim_end_matches([' ', '\t', '-'])
        .trim_end_matches("export")
        .chars()
        .last()
        .is_none_or(|last| last == '\n');
    // In an env file, nothing after the `=` is code.
    if starts_line && operator == "=" && !name.text.contains(char::is_lowercase) {
        let value = until(rest, " \t\r\n");
        return (value.len(), !value.ends_with([',', '(']) || looks_random(value));
    }
    let is_password = lowercase.contains("passw")
        || lowercase.contains("secret")
        || lowercase.contains("passphrase");
    let is_prose = operator.contains(':')
        && is_among(word, PROSE_WORDS)
        && rest[word.len()..].starts_with(' ');
    let looks_secret = looks_random(word)
        || !is_code(lowercase, operator, word, &rest[word.len()..])
            && !is_prose
            && !is_reference(word)
            && (value.is_empty() || !is_ordinary(value))
            && (is_unspaced_equals || is_password || !is_word(value));
    // If the assignment starts its line, as in an env or YAML file, the value may hold any
    // punctuation.
    let length = match (looks_secret && starts_line, is_unspaced_equals) {
        (true, true) => until(rest, " \t\r\n").len(),
        (true, false) if is_password => until(rest, "\r\n").trim_end().len(),
        _ => value.len(),
    };
    (length, looks_secret)
}

/// Whether `word`, which is assigned to `name`, is an expression in source code.
fn is_code(name: &str, operator: &str, word: &str, after: &str) -> bool {
    let value = word.trim_end_matches(CLOSERS);
    let is_call = word.contains(['(', '<', '['])
        && word.chars().all(|letter| letter.is_alphanumeric() || "_.:()<>[]=`".contains(letter));
    let is_identifier = !value.is_empty()
        && value.chars().all(|letter| letter.is_alphanumeric() || "_.".contains(letter))
        && !value.ends_with(char::is_numeric);
    let is_variable = name.starts_with("self.")
        || name.starts_with("this.")
        || value.to_ascii_lowercase().ends_with(name)
        || value.contains(['.', '_']) && is_credential_name(value)
        || operator.ends_with("= ") && after.starts_with([',', ';']);
    is_call || word.starts_with(['<', '{', '[']) || is_identifier && is_variable
}

/// The range of the string literal that `text` starts with.
fn literal(text: &str) -> Option<Range<usize>> {
    let start = WRAPPER.find(text).map_or(0, |wrapper| wrapper.end() - 1);
    let text = &text[start..];
    let range = match ["\"\"\"", "\'\'\'"].into_iter().find(|quotes| text.starts_with(quotes)) {
        Some(quotes) => quotes.len()..quotes.len() + text[quotes.len()..].find(quotes)?,
        None => quoted(text)?,
    };
    Some(start + range.start..start + range.end)
}

/// The range of the lines of the YAML block that `text` starts with.
fn block(text: &str) -> Option<Range<usize>> {
    let indent = BLOCK.captures(text)?.get(1)?;
    let mut lines = text[indent.start()..].split_inclusive('\n');
    let first = lines.next()?;
    let further = lines.take_while(|line| !indent.is_empty() && line.starts_with(indent.as_str()));
    let end = indent.start() + first.len() + further.map(str::len).sum::<usize>();
    Some(indent.end()..text[..end].trim_end().len().max(indent.end()))
}

fn until<'a>(text: &'a str, ends: &str) -> &'a str {
    text.split(|character| ends.contains(character)).next().unwrap_or(text)
}

/// The range between the quotes, if `text` starts with a quote. The quotes may be escaped, as in
/// JSON within JSON.
fn quoted(text: &str) -> Option<Range<usize>> {
    let escapes = text.len() - text.trim_start_matches('\\').len();
    let quote = text[escapes..].chars().next().filter(|first| matches!(first, '"' | '\'' | '`'))?;
    let start = escapes + 1;
    let closes = |&(at, found): &(usize, &str)| {
        let before = &text[start..start + at];
        let backslashes = before.len() - before.trim_end_matches('\\').len();
        found == "\n" || backslashes % (2 * escapes + 2) == escapes
    };
    let end = match text[start..].match_indices([quote, '\n']).find(closes) {
        Some((at, "\n")) => start + at,
        Some((at, _)) => start + at - escapes,
        None => text.len(),
    };
    Some(start..end)
}
