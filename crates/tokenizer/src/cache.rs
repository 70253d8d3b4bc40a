//! Remembers the counts of recent pieces, because texts repeat their words.
//!
//! A piece is known by its 64-bit hash alone. The chance that a lookup finds another piece's count
//! is 1 in 2^51.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::layout::hash;

/// These take 64 KiB, which is all the memory that the tokenizer keeps for itself.
const ENTRIES: usize = 1 << 13;
/// These bits of a hash choose its entry. So the entry can hold the count in their place.
const LOW_BITS: u64 = ENTRIES as u64 - 1;

static CACHE: [AtomicU64; ENTRIES] = [const { AtomicU64::new(0) }; ENTRIES];

pub fn get_or_count(piece: &[u8], count: impl FnOnce() -> usize) -> usize {
    let hash = hash(piece);
    let (entry, key) = (&CACHE[(hash & LOW_BITS) as usize], hash & !LOW_BITS);
    let cached = entry.load(Relaxed);
    if cached & !LOW_BITS == key {
        return (cached & LOW_BITS) as usize;
    }
    let count = count();
    if count as u64 <= LOW_BITS {
        entry.store(key | count as u64, Relaxed);
    }
    count
}
