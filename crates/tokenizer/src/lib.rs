//! Counts the tokens of OpenAI's `o200k_base` encoding.
//!
//! The tables are made at build time, and read in place from the binary. So there is nothing to
//! load, and all toolspan processes share one copy in memory.
//!
//! This crate is an internal part of the `toolspan` binary. It offers no API to other programs, and
//! any release may change any item in it.

mod cache;
mod layout;
mod merge;
mod split;
mod tables;
#[cfg(test)]
mod tests;

use self::layout::NO_TOKEN;
use self::merge::Merger;

/// A special token, such as `<|endoftext|>`, counts as ordinary text.
///
/// The text must be shorter than 4 GiB. Counting takes 32 bytes of memory for each byte of its
/// longest word.
pub fn count(text: &str) -> usize {
    let mut merger = Merger::default();
    let count_piece = |piece: &[u8]| match piece {
        [_] => 1,
        _ => cache::get_or_count(piece, || match tables::rank(piece) {
            NO_TOKEN => merger.count(piece),
            _ => 1,
        }),
    };
    split::pieces(text).map(str::as_bytes).map(count_piece).sum()
}
