//! Counts tokens. Every count says which method produced it, so that an estimate is never shown as
//! exact.

mod heuristic;
mod sample;

use std::cell::Cell;
use std::iter::Sum;
use std::ops::Add;

use serde::{Deserialize, Serialize};

/// The longest text that is counted exactly. A longer one is sampled.
pub const MAX_EXACT_BYTES: usize = 128 << 10;
const SAMPLED_WINDOWS: usize = 512;
/// The heuristic reads only this many windows of a long text, because it must be fast under
/// overload.
const HEURISTIC_WINDOWS: usize = 8;

/// How a count was made. The methods are ordered from the most precise to the least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    #[default]
    O200kBase,
    Sampled,
    Heuristic,
    /// A method that a later version recorded.
    #[serde(other)]
    Unknown,
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Self::O200kBase => "o200k_base",
            Self::Sampled => "sampled",
            Self::Heuristic => "heuristic",
            Self::Unknown => "unknown",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    pub count: u64,
    pub method: Method,
}

/// A total is only as precise as its least precise part.
impl Add for Tokens {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            count: self.count.saturating_add(other.count),
            method: self.method.max(other.method),
        }
    }
}

impl Tokens {
    /// Estimates the tokens of a text that is `scale` times as long as `sample`.
    pub fn extrapolated(sample: &str, scale: f64) -> Self {
        Self { count: (heuristic::estimate(sample) * scale) as u64, method: Method::Heuristic }
    }
}

impl Sum for Tokens {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}

/// Counts the texts of one message. It uses the tokenizer while its allowance lasts, and the
/// heuristic after that.
pub struct Counter {
    /// How many bytes the tokenizer may read.
    pub allowance: usize,
    spent: Cell<usize>,
}

impl Counter {
    pub fn new(allowance: usize) -> Self {
        Self { allowance, spent: Cell::new(0) }
    }

    /// A counter that always uses the tokenizer.
    pub fn unlimited() -> Self {
        Self::new(usize::MAX)
    }

    /// A counter that never uses the tokenizer.
    pub fn heuristic() -> Self {
        Self::new(0)
    }

    /// The part of the allowance that was used.
    pub fn spent(&self) -> usize {
        self.spent.get()
    }

    pub fn count(&self, text: &str) -> Tokens {
        if text.is_empty() {
            return Tokens::default();
        }
        let tokenize = |text: &str| toolspan_tokenizer::count(text) as f64;
        let (count, method) = if !self.try_spend(text.len().min(MAX_EXACT_BYTES)) {
            (sample::estimate(text, HEURISTIC_WINDOWS, heuristic::estimate), Method::Heuristic)
        } else if text.len() > MAX_EXACT_BYTES {
            (sample::estimate(text, SAMPLED_WINDOWS, tokenize), Method::Sampled)
        } else {
            (tokenize(text), Method::O200kBase)
        };
        Tokens { count: (count.round() as u64).max(1), method }
    }

    fn try_spend(&self, bytes: usize) -> bool {
        let is_affordable = bytes <= self.allowance - self.spent();
        if is_affordable {
            self.spent.update(|spent| spent + bytes);
        }
        is_affordable
    }
}

#[cfg(test)]
mod tests;
