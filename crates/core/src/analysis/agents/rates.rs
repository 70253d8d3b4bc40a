//! Works out from a model call's cost what one token of each kind of input cost.

use std::ops::Range;

use crate::record::model::ModelResponse;

/// Providers cache no shorter prompt than this, and read their caches in blocks of up to this size.
pub const BLOCK_TOKENS: u64 = 1024;

/// Each rate is in dollars for one token.
pub struct Rates {
    read: f64,
    written: f64,
    fresh: f64,
    read_tokens: u64,
    written_tokens: u64,
}

impl Rates {
    pub fn of(response: &ModelResponse) -> Option<Self> {
        let (cost, usage) = (response.cost?, response.usage);
        let input = usage.input.filter(|input| *input > 0)?;
        let (read_tokens, written_tokens) =
            (usage.cache_read.unwrap_or(0), usage.cache_write.unwrap_or(0));
        let (read, fresh) = (cost.if_cached? / input as f64, cost.if_uncached? / input as f64);
        let fresh_tokens = input.saturating_sub(read_tokens).saturating_sub(written_tokens);
        let of_writes = cost.input - read * read_tokens as f64 - fresh * fresh_tokens as f64;
        let written = if written_tokens > 0 { of_writes / written_tokens as f64 } else { fresh };
        Some(Self { read, written, fresh, read_tokens, written_tokens })
    }

    pub fn has_discount(&self) -> bool {
        self.read < self.fresh
    }

    /// Moves `end` back to the last cached token, if that is less than a block away.
    ///
    /// A cache is read in blocks, so a short tail before `end` may be fresh. That tail belongs to the last
    /// message alone, and must not raise the rate of all the others.
    pub fn without_tail(&self, end: u64) -> u64 {
        let has_tail = self.read_tokens > 0 && end.saturating_sub(self.read_tokens) < BLOCK_TOKENS;
        if has_tail { end.min(self.read_tokens) } else { end }
    }

    /// The mean rate of the tokens at these positions in the input.
    pub fn within(&self, Range { start, end }: Range<u64>) -> f64 {
        let start = start.min(end.saturating_sub(1));
        (self.of_first(end) - self.of_first(start)) / (end - start).max(1) as f64
    }

    /// The cost of the input's first `tokens`. An input is read from the cache, then written to it, then fresh.
    fn of_first(&self, tokens: u64) -> f64 {
        let read = tokens.min(self.read_tokens);
        let written = (tokens - read).min(self.written_tokens);
        read as f64 * self.read
            + written as f64 * self.written
            + (tokens - read - written) as f64 * self.fresh
    }

    /// What the `tokens` after the cached ones cost, above the price of reading them from the cache.
    pub fn above_cache(&self, tokens: u64) -> f64 {
        let through = self.read_tokens.saturating_add(tokens);
        (self.of_first(through) - through as f64 * self.read).max(0.0)
    }
}
