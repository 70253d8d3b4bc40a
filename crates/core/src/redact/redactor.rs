//! The redactor, and its methods for plain text. `json` and `command` hold its other methods.

use std::borrow::Cow;
use std::ops::Range;

use regex::Regex;

use super::known::KnownSecrets;
use super::mask::{MASK, mask};
use super::patterns;
use crate::stack_trace::is_in_column;

#[derive(Clone, Debug)]
pub struct Redactor {
    pub(super) masks: bool,
    /// The user's own patterns.
    extra: Vec<Regex>,
    pub(super) known: KnownSecrets,
}

impl Redactor {
    /// Masks nothing. It still finds leaks.
    pub const fn off() -> Self {
        Self { masks: false, extra: Vec::new(), known: KnownSecrets::new(Vec::new(), Vec::new()) }
    }

    /// Masks by the built-in rules, and by these patterns of the user's.
    pub const fn new(extra: Vec<Regex>) -> Self {
        Self { masks: true, extra, known: KnownSecrets::new(Vec::new(), Vec::new()) }
    }

    pub fn knowing(self, known: KnownSecrets) -> Self {
        Self { known, ..self }
    }

    /// Takes note of the credential in a request's header, so that it is masked from now on.
    pub fn learn_credential(&mut self, credential: &str) {
        self.known.add_from_request(credential);
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.masks { mask(text, self.secrets(text)) } else { text.into() }
    }

    /// Whether `text` holds anything to mask. It answers even if masking is off.
    pub fn holds_secret(&self, text: &str) -> bool {
        !self.secrets(text).is_empty()
    }

    pub(super) fn secrets(&self, text: &str) -> Vec<Range<usize>> {
        let candidates = patterns::candidates(text).into_iter().map(|candidate| candidate.range);
        let mut secrets: Vec<_> = candidates.chain(self.known.find_in(text)).collect();
        let matches = self.extra.iter().flat_map(|pattern| pattern.find_iter(text));
        secrets.extend(matches.filter(|found| !found.is_empty()).map(|found| found.range()));
        secrets
    }

    /// Masks the parts that are valid UTF-8, and copies the other bytes.
    fn bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let mut masked = Vec::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            masked.extend_from_slice(self.text(chunk.valid()).as_bytes());
            masked.extend_from_slice(chunk.invalid());
        }
        masked
    }

    /// Masks one line of a stream. A private key spans lines, so the caller keeps `within_key` from
    /// one line to the next.
    pub fn line(&self, line: &[u8], within_key: &mut bool) -> Vec<u8> {
        let is_key_material = patterns::continues_key(line, within_key);
        match str::from_utf8(line) {
            _ if self.masks && is_key_material => MASK.into(),
            Ok(text) if self.masks && is_in_column(text) => {
                let secrets = [self.secrets(text), self.known.find_pieces_in(text)].concat();
                mask(text, secrets).into_owned().into()
            }
            _ => self.bytes(line),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_known_secret_is_masked_though_a_logger_wraps_it() {
        let pieces = ["Zq7xK2mVb9TnW4cRj8Lp", "Hd5sYf3GuA6eXo1NiB0k", "Mw8vQt2zCr"];
        let known = KnownSecrets::new(vec![("API_KEY".into(), pieces.concat())], Vec::new());
        let redactor = Redactor::new(Vec::new()).knowing(known);
        let [head, middle, tail] = pieces;
        for (line, expected) in [
            (format!("    '{head}  "), "    '[masked]  "),
            (format!("    {middle}  "), "    [masked]  "),
            (format!("    {tail}' failed  "), "    [masked]' failed  "),
            ("    Traceback  ".into(), "    Traceback  "),
        ] {
            assert_eq!(redactor.line(line.as_bytes(), &mut false), expected.as_bytes());
        }
    }
}
