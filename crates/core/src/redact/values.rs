//! Judges a value by its own characters: whether it looks random, or stands in for a secret.

use std::sync::LazyLock;

use regex::Regex;

use super::mask::MASK;
use super::regexes::compile;
use crate::text::is_among;

/// These words follow `password:` in code, schemas and error messages. They are not secrets.
const ORDINARY_WORDS: &str = "any await bool boolean empty expired false include invalid missing new nil none not null omit optional \
    required same-origin str string the true undefined";

/// For each letter from `a` to `z`, the letters that often follow it in English and in code.
const FOLLOWERS: [&str; 26] = [
    "bcdgiklmnprstuvwxy",
    "aeijlorsuy",
    "acehiklortu",
    "abdeiorsuy",
    "acdefglmnpqrstvwxy",
    "aefilortuy",
    "aehilnorsu",
    "aeiortu",
    "abcdefglmnoprstvxz",
    "aeosuw",
    "eisw",
    "adefilostuy",
    "abeilmopsuy",
    "acdefgiknostuvy",
    "abcdfgiklmnoprstuvwx",
    "aehiloprstuwy",
    "lu",
    "acdegiklmnorstuvy",
    "acehiklopqstuwy",
    "aehiloprstuy",
    "abcdegilmnprst",
    "aeio",
    "adehinorst",
    "aept",
    "enopst",
    "aei",
];
/// These join the parts of names, paths and expressions, so they say nothing about randomness.
const JOINERS: &[u8] = b"_-./\\:=, ()[]<>{}'\"";
const MIN_RANDOM_BYTES: usize = 8;
const MIN_ODD_PAIRS: usize = 4;
const MIN_ODD_PERCENT: usize = 40;

/// Whether many of the neighbouring characters in `value` are pairs that words and names seldom
/// have. Entropy cannot tell this, since a short name repeats as few characters as a short key.
pub fn looks_random(value: &str) -> bool {
    let (mut odd, mut all) = (0, 0);
    for is_odd in value.as_bytes().windows(2).filter_map(|pair| is_odd_pair(pair[0], pair[1])) {
        odd += usize::from(is_odd);
        all += 1;
    }
    value.len() >= MIN_RANDOM_BYTES && odd >= MIN_ODD_PAIRS && 100 * odd >= MIN_ODD_PERCENT * all
}

/// `None` if the pair is no evidence either way.
fn is_odd_pair(first: u8, second: u8) -> Option<bool> {
    let is_neutral = |byte: u8| !byte.is_ascii_graphic() || JOINERS.contains(&byte);
    let is_number = first.is_ascii_digit() && second.is_ascii_digit();
    let is_repeat = first == second && first.is_ascii_punctuation();
    if is_neutral(first) || is_neutral(second) || is_number || is_repeat {
        return None;
    }
    let changes_case = first.is_ascii_lowercase() && second.is_ascii_uppercase();
    if changes_case || !first.is_ascii_alphabetic() {
        return Some(true);
    }
    let followers = FOLLOWERS[usize::from(first.to_ascii_lowercase() - b'a')];
    Some(!followers.as_bytes().contains(&second.to_ascii_lowercase()))
}

/// Whether `value` is one word that a person or a program may have chosen as a password.
pub fn looks_like_password(value: &str) -> bool {
    let is_word_and_number = value.len() >= 7
        && value.contains(|letter: char| letter.is_ascii_digit())
        && value.starts_with(|letter: char| letter.is_ascii_alphabetic())
        && !value.contains(['.', '/', '(', '[', '=', ':', '_']);
    value.bytes().all(|byte| byte.is_ascii_graphic()) && (is_word_and_number || looks_random(value))
}

/// Whether `value` is plainly not a secret, even under a credential's name.
pub fn is_ordinary(value: &str) -> bool {
    let value = value.strip_prefix("Bearer ").or(value.strip_prefix("Basic ")).unwrap_or(value);
    !value.contains(char::is_alphanumeric)
        || MASK.starts_with(value)
        || is_among(value, ORDINARY_WORDS)
        || is_reference(value)
}

/// Whether `value` is a variable or a slot of a template. A first character such as `$` does not
/// make it one, since passwords begin with those too.
pub fn is_reference(value: &str) -> bool {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        compile(concat!(
            r"(?-u)^(?:\$?\{\{|\$\([a-z]+(?:\)?$| )|\$\{(?:[a-z_]+$|[A-Z_0-9]+$|\w+[}:.(-])|\$(?:env:)?[A-Z][A-Z_]*[0-9]?$|%\w+%$|",
            r"%\(\w+\)s|%[sdrv]$|<[A-Za-z][A-Za-z_ -]*>$|[$#]?\{[A-Za-z_.]*\}$)",
        ))
    });
    value.starts_with(['$', '%', '<', '{', '#']) && REFERENCE.is_match(value)
}

/// Whether `value` is a placeholder, as in docs and sample code. Masking one does little harm, but
/// reporting it would be a false alarm.
pub fn is_placeholder(value: &str) -> bool {
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
        compile(concat!(
            r"(?i-u)(?:^|[_<-])(?:your|my|fake|dummy|mock|sample|example)[_-]|[_-]here$|example(?:key)?$|xxxxx|\*\*\*|\.\.\.|",
            r"^(?:changeme|placeholder|redacted|example)|^(?:process|os|self|this|config)\.",
        ))
    });
    is_ordinary(value) || PLACEHOLDER.is_match(value)
}
