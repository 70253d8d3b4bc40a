//! Looks tokens and characters up in the tables that the build script made.

use crate::layout::{self, BLOCK_CHARS, NO_TOKEN, OFFSET_MASK, SLOTS};

macro_rules! table {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name))
    };
}

static TOKENS: &[u8] = table!("tokens");
static TOKEN_SLOTS: &[[u8; 4]] = table!("slots").as_chunks().0;
static PAIRS: &[[u8; 4]] = table!("pairs").as_chunks().0;
static BLOCKS: &[[u8; BLOCK_CHARS]] = table!("blocks").as_chunks().0;
static BLOCK_NUMBERS: &[u8] = table!("block_numbers");

/// The rank of the token that has these bytes, or [`NO_TOKEN`].
pub fn rank(bytes: &[u8]) -> u32 {
    if let &[first, second] = bytes {
        return u32::from_le_bytes(PAIRS[layout::pair_index([first, second])]);
    }
    let hash = layout::hash(bytes);
    let mut at = layout::first_slot(hash);
    loop {
        let slot = u32::from_le_bytes(TOKEN_SLOTS[at]);
        if slot == NO_TOKEN {
            return NO_TOKEN;
        }
        let offset = slot & OFFSET_MASK;
        if slot & !OFFSET_MASK == layout::tag(hash) && token_at(offset as usize) == bytes {
            return offset;
        }
        at = (at + 1) % SLOTS;
    }
}

fn token_at(offset: usize) -> &'static [u8] {
    &TOKENS[offset + 1..][..TOKENS[offset].into()]
}

/// The character's [class](layout::class).
pub fn class_of(character: char) -> u8 {
    let code = character as usize;
    // The first block is always number 0. Saying so saves a lookup for most characters.
    let block = if code < BLOCK_CHARS { 0 } else { BLOCK_NUMBERS[code / BLOCK_CHARS].into() };
    BLOCKS[block][code % BLOCK_CHARS]
}
