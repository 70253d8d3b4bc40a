//! The layout of the tables, which the build script writes and the library reads.
//!
//! The tables are plain bytes. They hold no pointers, so the loader never writes to them. Their
//! numbers are little-endian on every target.
//!
//! | Table | Content |
//! | --- | --- |
//! | `tokens` | Each token's length in one byte, and then its bytes. The tokens are in order of rank. |
//! | `slots` | A hash table of the tokens, with linear probing. A slot is a `u32` with a tag and an offset. |
//! | `pairs` | For every two bytes, a `u32` with their token's offset |
//! | `blocks` | The classes of the characters, for each distinct block of characters |
//! | `block_numbers` | For every block of characters, its number in `blocks` |
//!
//! Merging needs only the order of the ranks, so a token's offset in `tokens` serves as its rank.

/// Under half of the slots are used, so most searches end at their first.
pub const SLOTS: usize = 1 << 19;
/// The bits of a slot that hold the offset. The others hold the tag.
pub const OFFSET_MASK: u32 = (1 << 21) - 1;
/// An empty slot, or a pair of bytes that is no token. It is above every rank.
pub const NO_TOKEN: u32 = u32::MAX;
pub const BLOCK_CHARS: usize = 256;

pub fn hash(token: &[u8]) -> u64 {
    twox_hash::XxHash3_64::oneshot(token)
}

pub fn first_slot(hash: u64) -> usize {
    hash as usize % SLOTS
}

/// The tag lets a search pass over nearly all other tokens without reading their bytes.
pub fn tag(hash: u64) -> u32 {
    (hash >> 32) as u32 & !OFFSET_MASK
}

pub fn pair_index(pair: [u8; 2]) -> usize {
    u16::from_le_bytes(pair).into()
}

/// The classes of characters that splitting tells apart. Each is one bit, so they combine into sets.
pub mod class {
    pub const UPPER: u8 = 1;
    pub const LOWER: u8 = 1 << 1;
    /// A letter that has no case, such as a Chinese character.
    pub const CASELESS: u8 = 1 << 2;
    /// An accent or another mark that combines with a letter.
    pub const MARK: u8 = 1 << 3;
    pub const NUMBER: u8 = 1 << 4;
    pub const NEWLINE: u8 = 1 << 5;
    /// Any white space but a newline.
    pub const SPACE: u8 = 1 << 6;
    /// Anything else, such as punctuation or an emoji.
    pub const SYMBOL: u8 = 1 << 7;
}
