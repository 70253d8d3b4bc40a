//! The secrets whose values toolspan knows, from the server's environment and command, and from
//! requests' headers.
//!
//! They are masked wherever they appear, with or without a name. They exist only in memory.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

use memchr::memmem;

use super::flags::flag_values;
use super::names::{NameClass, is_word};
use super::values::{is_placeholder, looks_like_password, looks_random};
use super::{patterns, proxy_secret};
use crate::text::is_among;

/// Each text is searched once for each value.
const MAX_KNOWN_SECRETS: usize = 64;
/// Tokens expire, and one sidecar may have many clients, so only the latest are kept.
const MAX_REQUEST_CREDENTIALS: usize = 16;
/// A shorter value would turn up in ordinary text by chance.
const MIN_KNOWN_BYTES: usize = 8;
/// A plain word that is shorter than this may be in a result by chance, so it is no finding.
const MIN_TELLING_WORD_BYTES: usize = 12;
/// These are default passwords and settings, and are everyday words in a server's traffic too.
const COMMON_VALUES: &str = "database development disabled localhost minioadmin password postgres postgresql rabbitmq wordpress";

#[derive(Clone)]
pub struct KnownSecrets {
    variables: Vec<(String, String)>,
    command: Vec<String>,
    /// The secrets in `variables` and `command`. Finding them compiles patterns, which must not
    /// delay the server's start, so it waits for the first search.
    configured: OnceLock<Values>,
    /// The credentials of recent requests, the latest last.
    requested: VecDeque<String>,
}

impl KnownSecrets {
    pub const fn new(variables: Vec<(String, String)>, command: Vec<String>) -> Self {
        Self { variables, command, configured: OnceLock::new(), requested: VecDeque::new() }
    }

    pub(super) fn add_from_request(&mut self, credential: &str) {
        if let Some(at) = self.requested.iter().position(|known| known == credential) {
            let known = self.requested.remove(at);
            self.requested.extend(known);
        } else if credential.len() >= MIN_KNOWN_BYTES
            && looks_like_password(credential)
            && !is_placeholder(credential)
        {
            if self.requested.len() == MAX_REQUEST_CREDENTIALS {
                self.requested.pop_front();
            }
            self.requested.push_back(credential.into());
        }
    }

    pub(super) fn find_in(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        self.configured()
            .iter()
            .chain(&self.requested)
            .filter(|value| value.len() <= text.len())
            .flat_map(|value| {
                memmem::find_iter(text.as_bytes(), value).map(|start| start..start + value.len())
            })
    }

    /// The pieces of secrets in one line of a log. A logger that wraps its text into a column cuts a long word at the
    /// column's edge, so each piece is at an end of its line's first word.
    pub(super) fn find_pieces_in(&self, line: &str) -> Vec<Range<usize>> {
        let start = line.len() - line.trim_start().len();
        let word = line.split_whitespace().next().unwrap_or_default();
        let mut pieces = Vec::new();
        for secret in self.configured() {
            let lengths = || (MIN_KNOWN_BYTES..=word.len().min(secret.len())).rev();
            let head = lengths().find(|length| {
                word.get(word.len() - length..).is_some_and(|end| secret.starts_with(end))
            });
            let tail = lengths()
                .find(|&length| word.get(..length).is_some_and(|start| secret.ends_with(start)));
            let is_middle = word.len() >= MIN_KNOWN_BYTES && secret.contains(word);
            pieces.extend(head.map(|length| start + word.len() - length..start + word.len()));
            pieces.extend(
                if is_middle { Some(word.len()) } else { tail }.map(|length| start..start + length),
            );
        }
        pieces
    }

    pub(super) fn is_leaked_in(&self, text: &str) -> bool {
        self.find_in(text)
            .any(|found| found.len() >= MIN_TELLING_WORD_BYTES || !is_word(&text[found]))
    }

    fn configured(&self) -> &[String] {
        let find = || {
            let mut values = Values::default();
            values.add_command(&self.command);
            for (name, value) in &self.variables {
                values.add_variable(name, value);
            }
            values
        };
        &self.configured.get_or_init(find).0
    }
}

#[derive(Clone, Default)]
struct Values(Vec<String>);

impl Values {
    fn add_variable(&mut self, name: &str, value: &str) {
        let lowercase = name.to_ascii_lowercase();
        // Such a variable often holds the name of a method, as in `MCP_AUTH=client_credentials`.
        let may_be_a_setting =
            ["auth", "authorization", "credentials"].iter().any(|end| lowercase.ends_with(end));
        let is_secret = match NameClass::of(name) {
            NameClass::Ordinary => false,
            NameClass::Credential if !may_be_a_setting => true,
            _ => looks_random(value),
        };
        if is_secret {
            self.add(value);
        }
        self.add_parts(value);
    }

    fn add_command(&mut self, command: &[String]) {
        for (flag, value) in flag_values(command) {
            self.add_variable(flag, value);
        }
        for argument in command {
            self.add_parts(argument);
        }
    }

    /// Adds the credentials inside a longer value, such as the password in a database's URL.
    fn add_parts(&mut self, text: &str) {
        for candidate in patterns::candidates(text) {
            let part = &text[candidate.range];
            if looks_like_password(part) {
                self.add(part);
                self.add(&percent_encoding::percent_decode_str(part).decode_utf8_lossy());
            }
        }
    }

    fn add(&mut self, value: &str) {
        let value = value.trim();
        if value.len() >= MIN_KNOWN_BYTES
            && self.0.len() < MAX_KNOWN_SECRETS
            && !is_location(value)
            && !is_placeholder(value)
            && !is_among(value, COMMON_VALUES)
            && !proxy_secret::is_in(value)
            && !self.0.iter().any(|known| known == value)
        {
            self.0.push(value.into());
        }
    }
}

/// Whether `value` says where a secret is, as `GOOGLE_APPLICATION_CREDENTIALS` does.
fn is_location(value: &str) -> bool {
    let is_file = value.rsplit_once('.').is_some_and(|(_, end)| is_among(end, "json key pem txt"));
    let is_path =
        value.starts_with(['/', '~', '.']) && value.contains('/') || value.contains(":\\");
    is_file || value.contains("://") || is_path && !looks_random(value)
}

impl fmt::Debug for KnownSecrets {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "KnownSecrets({})", self.configured().len())
    }
}
