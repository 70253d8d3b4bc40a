//! The prices that the user gives.

use std::str::FromStr;

use crate::record::model::Cost;
use crate::wire::model::BilledUsage;

/// A model's rates as the user gave them, in dollars for a million tokens.
#[derive(Clone, Debug, PartialEq)]
pub struct Price {
    /// A model's name, or the start of one followed by `*`.
    model: String,
    input: f64,
    output: f64,
    cache_read: f64,
    cache_write: f64,
}

impl Price {
    pub(super) fn covers(&self, model: &str) -> bool {
        let model = model.to_lowercase();
        self.model.strip_suffix('*').map_or(model == self.model, |start| model.starts_with(start))
    }

    pub(super) fn cost_of(&self, billed: BilledUsage) -> Cost {
        let [all, output, read, written] =
            [billed.input, billed.output, billed.cache_read, billed.cache_write]
                .map(|count| count.unwrap_or(0) as f64 / 1e6);
        let input = (all - read - written).max(0.0) * self.input
            + read * self.cache_read
            + written * self.cache_write;
        Cost { input, total: input + output * self.output, ..Cost::default() }
    }
}

impl FromStr for Price {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write MODEL=INPUT,OUTPUT[,CACHE_READ[,CACHE_WRITE]] in dollars for a million tokens, as in my-model=3,15,0.3";
        let (model, rates) =
            text.split_once('=').filter(|(model, _)| !model.trim().is_empty()).ok_or(FORM)?;
        let rate = |text: &str| {
            text.trim()
                .trim_start_matches('$')
                .parse()
                .ok()
                .filter(|rate| (0.0..1e9).contains(rate))
        };
        let rates: Vec<f64> = rates.split(',').map(rate).collect::<Option<_>>().ok_or(FORM)?;
        let (input, output, cache_read, cache_write) = match rates[..] {
            [input, output] => (input, output, input, input),
            [input, output, read] => (input, output, read, input),
            [input, output, read, write] => (input, output, read, write),
            _ => return Err(FORM),
        };
        Ok(Self { model: model.trim().to_lowercase(), input, output, cache_read, cache_write })
    }
}
