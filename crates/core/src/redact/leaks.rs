//! Tells whether a text leaks a real credential, for the `secret_in_result` finding.
//!
//! The finding tells people to rotate a credential, so it needs more evidence than masking does.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use regex::Regex;

use super::names::is_credential_name;
use super::patterns::{self, Candidate};
use super::proxy_secret;
use super::redactor::Redactor;
use super::regexes::compile;
use super::values::{is_placeholder, looks_like_password, looks_random};
use crate::record::SecretRule;

/// A shorter value under a credential's name is too often a name in code, or a test's.
const MIN_NAMED_BYTES: usize = 10;
/// A longer value is a document, and some word in it would look random.
const MAX_NAMED_BYTES: usize = 4096;
/// How much of a URL before a token is read to tell whether it is a badge's.
const MAX_BADGE_URL_BYTES: usize = 256;

/// These look random, but are nobody's secret.
const LOOKALIKES: &[&str] = &[
    "12345|abcdef|abc123|xyz789",          // Counting, as in a test
    r"^\$(?:2[aby]|[156y]|argon2[id]*)\$", // A password's hash
    "^0x[0-9a-f]{40}$|://",                // A public address
    r"a-z.*\]|0-9.*\]|\\u[0-9a-f]{4}",     // A pattern or an escape in code
    // The examples of OAuth's RFCs, which its libraries quote
    "2YotnFZFEjr1zCsicMWpAA|tGzv3JOkF0XG5Qx2TlKWIA|czZCaGRSa3F0Mzp|^mF_9.B5f-4.1JqM",
];

impl Redactor {
    /// The rule by which `text` holds a credential, whether or not masking is on.
    pub fn leak(&self, text: &str) -> Option<SecretRule> {
        if self.known.is_leaked_in(text) {
            return Some(SecretRule::KnownValue);
        }
        patterns::candidates(text)
            .into_iter()
            .find(|Candidate { range, rule }| {
                is_convincing(*rule, &text[range.clone()]) && !ends_in_badge(&text[..range.start])
            })
            .map(|candidate| candidate.rule)
    }
}

fn is_convincing(rule: SecretRule, value: &str) -> bool {
    // Code that reads or writes keys has the markers, with no key between them.
    static KEY_MATERIAL: LazyLock<Regex> = LazyLock::new(|| compile("[0-9A-Za-z+/]{40}"));
    static NOT_SECRET: LazyLock<Regex> =
        LazyLock::new(|| compile(&format!("(?i){}", LOOKALIKES.join("|"))));
    match rule {
        SecretRule::PrivateKey => KEY_MATERIAL.is_match(value) && !value.contains("..."),
        _ if is_placeholder(value) || proxy_secret::is_in(value) => false,
        SecretRule::KnownFormat => true,
        _ if NOT_SECRET.is_match(value) => false,
        SecretRule::Login => is_real_password(value),
        _ if value.len() > MAX_NAMED_BYTES => false,
        _ => value.split_ascii_whitespace().any(is_random_literal),
    }
}

/// READMEs show coverage badges, whose URLs have a token that is meant to be public.
fn ends_in_badge(before: &str) -> bool {
    let start = before.ceil_char_boundary(before.len().saturating_sub(MAX_BADGE_URL_BYTES));
    let url = before[start..].rsplit([' ', '\n', '"', '(']).next().unwrap_or_default();
    url.ends_with("token=") && (url.contains("/codecov/") || url.contains("/badge.svg?"))
}

fn is_real_password(value: &str) -> bool {
    let is_a_name = is_credential_name(value) && !looks_random(value);
    looks_like_password(value) && !is_a_name && !is_placeholder(value)
}

fn is_random_literal(word: &str) -> bool {
    if word.len() < MIN_NAMED_BYTES || !word.is_ascii() || proxy_secret::is_in(word) {
        return false;
    }
    // Even `user:pass` looks random in base64, so a login is judged by its password.
    let decoded =
        BASE64_STANDARD.decode(word).ok().filter(|bytes| bytes.iter().all(u8::is_ascii_graphic));
    match decoded.as_deref().and_then(|bytes| str::from_utf8(bytes).ok()?.split_once(':')) {
        Some((user, password)) => is_real_password(password) || looks_random(user),
        None => looks_random(word),
    }
}
