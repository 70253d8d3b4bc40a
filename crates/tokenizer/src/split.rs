//! Splits a text into pieces, such as words. No token crosses from one piece to the next.
//!
//! `o200k_base` defines its pieces by a regular expression, which this module follows by hand. A
//! compiled one would be slower, and each process would have to build it.
//!
//! Each function here takes a text, and gives what is left of it after the part that it skips.

use crate::layout::class::{CASELESS, LOWER, MARK, NEWLINE, NUMBER, SPACE, SYMBOL, UPPER};
use crate::tables::class_of;

/// These count both as upper case and as lower case.
const EITHER_CASE: u8 = CASELESS | MARK;
const WORD: u8 = UPPER | LOWER | EITHER_CASE;
const MAX_DIGITS: usize = 3;

pub fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let rest = skip_piece(text)?;
        let piece = &text[..text.len() - rest.len()];
        text = rest;
        Some(piece)
    })
}

/// `None` if the text is empty.
fn skip_piece(text: &str) -> Option<&str> {
    let mut chars = text.chars();
    let first = chars.next()?;
    let class = class_of(first);
    if class & WORD != 0 {
        return Some(skip_word(text));
    }
    let second = chars.as_str();
    Some(match class {
        NUMBER => (1..MAX_DIGITS).fold(second, |rest, _| skip_one(rest, NUMBER).unwrap_or(rest)),
        SPACE | SYMBOL if skip_one(second, WORD).is_some() => skip_word(second),
        SYMBOL => skip_symbols(second),
        SPACE if first == ' ' && skip_one(second, SYMBOL).is_some() => skip_symbols(second),
        _ => skip_white_space(text),
    })
}

/// A word is a run in upper case and then a run in lower case. One of the two may be empty.
fn skip_word(text: &str) -> &str {
    let after_upper = skip_all(text, UPPER | EITHER_CASE);
    let mut rest = skip_all(after_upper, LOWER | EITHER_CASE);
    if rest.len() == after_upper.len() {
        // The word must end in lower case if it can, so it leaves its last capitals to the next.
        let word = &text[..text.len() - rest.len()];
        let kept = word.trim_end_matches(|character| class_of(character) == UPPER);
        if !kept.is_empty() {
            rest = &text[kept.len()..];
        }
    }
    skip_contraction(rest).unwrap_or(rest)
}

fn skip_contraction(text: &str) -> Option<&str> {
    let mut chars = text.strip_prefix('\'')?.chars();
    let mut next_letter = || chars.next().as_ref().map(char::to_ascii_lowercase);
    let is_contraction = match next_letter()? {
        // Unicode folds the long s to an s.
        's' | 'ſ' | 't' | 'm' | 'd' => true,
        'r' | 'v' => next_letter()? == 'e',
        'l' => next_letter()? == 'l',
        _ => false,
    };
    is_contraction.then_some(chars.as_str())
}

fn skip_symbols(text: &str) -> &str {
    skip_all(text, SYMBOL | MARK).trim_start_matches(['\r', '\n', '/'])
}

/// A run of white space ends at its last newline. Without one, it leaves its last space to the
/// piece that follows.
fn skip_white_space(text: &str) -> &str {
    let rest = skip_all(text, SPACE | NEWLINE);
    let run = &text[..text.len() - rest.len()];
    if let Some(newline) = run.bytes().rposition(|byte| matches!(byte, b'\r' | b'\n')) {
        return &text[newline + 1..];
    }
    let last_space = run.floor_char_boundary(run.len() - 1);
    if rest.is_empty() || last_space == 0 { rest } else { &text[last_space..] }
}

fn skip_one(text: &str, classes: u8) -> Option<&str> {
    text.strip_prefix(|character| class_of(character) & classes != 0)
}

#[inline(always)]
fn skip_all(text: &str, classes: u8) -> &str {
    let is_skipped = |character: char| class_of(character) & classes != 0;
    // Most text is ASCII, which needs no decoding.
    match text.bytes().position(|byte| !byte.is_ascii() || !is_skipped(byte.into())) {
        Some(at) if text.as_bytes()[at].is_ascii() => &text[at..],
        Some(at) => text[at..].trim_start_matches(is_skipped),
        None => "",
    }
}
