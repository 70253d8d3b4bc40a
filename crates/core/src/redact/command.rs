//! Masks command lines and the URLs that users configure.
//!
//! These rules are stricter than those for traffic. Hosted servers put a secret with no label in a
//! URL's path, and little is lost by hiding a random-looking argument.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::flags::FLAG;
use super::mask::{MASK, mask};
use super::names::is_credential_flag;
use super::patterns;
use super::redactor::Redactor;
use super::regexes::{compile, labelled};

const MIN_RANDOM_BYTES: usize = 16;

static QUERY: LazyLock<Regex> = LazyLock::new(|| compile(r#"://[^ ?"']*\?([^ "']+)"#));
static PIECE: LazyLock<Regex> = LazyLock::new(|| compile("[0-9A-Za-z_%+-]+"));
/// An AWS secret key has its own pattern, because its slashes would split it into pieces too short
/// to look random.
static AWS_SECRET: LazyLock<Regex> = LazyLock::new(|| compile("^[0-9A-Za-z][0-9A-Za-z/+]{39}$"));

impl Redactor {
    pub fn command(&self, command: &[String]) -> Vec<String> {
        if !self.masks {
            return command.into();
        }
        // A program's name can give meaning to a later argument, as in `mysql -pX`.
        let line = command.join(" ");
        let mut logins = patterns::logins(&line);
        logins.sort_by_key(|login| login.range.start);
        let mut logins = logins.into_iter().map(|login| login.range).peekable();
        let (mut before, mut start) = ("", 0);
        let masked = command.iter().map(|argument| {
            let end = start + argument.len();
            let mut secrets = Vec::new();
            while let Some(login) = logins.next_if(|login| login.start < end) {
                secrets
                    .push(login.start.saturating_sub(start)..login.end.clamp(start, end) - start);
            }
            let is_secret = is_credential_flag(before) && !argument.starts_with("--");
            before = argument;
            start = end + 1;
            if is_secret { MASK.into() } else { self.argument_with(argument, secrets) }
        });
        masked.collect()
    }

    /// Masks a URL that is shown for the user to copy. Unlike [`Self::argument`], it keeps a query
    /// that does not look secret.
    pub fn url(&self, url: &str) -> String {
        self.masked_with(url, Vec::new())
    }

    pub fn argument(&self, argument: &str) -> String {
        self.argument_with(argument, Vec::new())
    }

    fn argument_with(&self, argument: &str, mut secrets: Vec<Range<usize>>) -> String {
        let flags = labelled(&FLAG, argument)
            .filter_map(|(flag, value)| is_credential_flag(flag).then_some(value));
        let queries = QUERY.captures_iter(argument).filter_map(|url| url.get(1));
        secrets.extend(flags.chain(queries).map(|secret| secret.range()));
        self.masked_with(argument, secrets)
    }

    fn masked_with(&self, text: &str, mut secrets: Vec<Range<usize>>) -> String {
        if !self.masks {
            return text.into();
        }
        secrets.extend(
            PIECE
                .find_iter(text)
                .filter(|piece| looks_generated(piece.as_str()))
                .map(|piece| piece.range()),
        );
        secrets.extend(
            AWS_SECRET
                .find(text)
                .filter(|key| {
                    looks_generated(key.as_str()) && key.as_str().contains(char::is_uppercase)
                })
                .map(|key| key.range()),
        );
        // Masking a random piece first would hide the rest of its secret from the other rules.
        secrets.extend(self.secrets(text));
        mask(text, secrets).into_owned()
    }
}

/// Whether `text` is long, and has digits or capitals mixed in among its letters rather than only
/// at its end.
fn looks_generated(text: &str) -> bool {
    let bytes = text.as_bytes();
    let digit_then_letter =
        |pair: &&[u8]| pair[0].is_ascii_digit() && pair[1].is_ascii_alphabetic();
    let case_changes = |pair: &&[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
    text.len() >= MIN_RANDOM_BYTES
        && (bytes.windows(2).filter(digit_then_letter).count() >= 2
            || bytes.windows(2).filter(case_changes).count() >= 5)
}
