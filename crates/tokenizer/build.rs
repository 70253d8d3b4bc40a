//! Writes the tables that `src/layout.rs` describes. The vocabulary comes from the `tiktoken` crate,
//! and the classes of characters from `regex-syntax`.

#[path = "src/layout.rs"]
mod layout;

use std::path::PathBuf;
use std::{env, fs, io};

use regex_syntax::hir::{Class, HirKind};

use self::layout::{BLOCK_CHARS, NO_TOKEN, OFFSET_MASK, SLOTS, class};

const CLASS_PATTERNS: [(u8, &str); 7] = [
    (class::UPPER, r"[\p{Lu}\p{Lt}]"),
    (class::LOWER, r"\p{Ll}"),
    (class::CASELESS, r"[\p{Lm}\p{Lo}]"),
    (class::MARK, r"\p{M}"),
    (class::NUMBER, r"\p{N}"),
    (class::NEWLINE, r"[\r\n]"),
    (class::SPACE, r"[\s--\r\n]"),
];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    for (name, table) in vocabulary_tables().into_iter().chain(class_tables()) {
        fs::write(folder.join(name), table)?;
    }
    Ok(())
}

fn vocabulary_tables() -> [(&'static str, Vec<u8>); 3] {
    let vocabulary = tiktoken::encoding::o200k_base();
    let mut tokens = Vec::new();
    let mut slots = vec![NO_TOKEN; SLOTS];
    let mut pairs = vec![NO_TOKEN; 1 << 16];
    // The most frequent tokens come first, so they get the slot where their search begins.
    for rank in 0..vocabulary.vocab_size() as u32 {
        let token = vocabulary.decode(&[rank]);
        let offset = tokens.len() as u32;
        assert!(!token.is_empty() && offset < OFFSET_MASK, "token {rank} does not fit the tables");
        tokens.push(token.len().try_into().expect("no token has over 255 bytes"));
        tokens.extend(&token);

        let hash = layout::hash(&token);
        let mut at = layout::first_slot(hash);
        while slots[at] != NO_TOKEN {
            at = (at + 1) % SLOTS;
        }
        slots[at] = layout::tag(hash) | offset;
        if let [first, second] = token[..] {
            pairs[layout::pair_index([first, second])] = offset;
        }
    }
    let to_bytes = |numbers: Vec<u32>| numbers.into_iter().flat_map(u32::to_le_bytes).collect();
    [("tokens", tokens), ("slots", to_bytes(slots)), ("pairs", to_bytes(pairs))]
}

fn class_tables() -> [(&'static str, Vec<u8>); 2] {
    let mut classes = vec![class::SYMBOL; char::MAX as usize + 1];
    for (class, pattern) in CLASS_PATTERNS {
        let parsed = regex_syntax::parse(pattern).expect("the pattern is valid");
        let HirKind::Class(Class::Unicode(characters)) = parsed.kind() else {
            panic!("{pattern} is no class of characters");
        };
        for range in characters.iter() {
            classes[range.start() as usize..=range.end() as usize].fill(class);
        }
    }
    let mut blocks = Vec::new();
    let mut numbers = Vec::new();
    for block in classes.chunks(BLOCK_CHARS) {
        let number = blocks.iter().position(|&known| known == block).unwrap_or(blocks.len());
        if number == blocks.len() {
            blocks.push(block);
        }
        numbers.push(number.try_into().expect("at most 256 blocks are distinct"));
    }
    [("blocks", blocks.concat()), ("block_numbers", numbers)]
}
