//! Works out from a model call's cost what one token of each kind of input cost.

use crate::record::model::ModelResponse;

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

    /// The cost of the input's first `tokens`. An input is read from the cache, then written to it, then fresh.
    pub fn of_first(&self, tokens: u64) -> f64 {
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
