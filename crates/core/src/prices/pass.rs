//! Splits a model call into the parts that are priced alone, one for each model that worked on it.

use genai_prices::{Usage, UsageKey};

use crate::record::model::{ModelRequest, ModelResponse};
use crate::wire::model::{BilledUsage, Charges, Platform};

/// Each pair has a modality's input, and the part of that which was read from the cache.
const CACHED_PARTS: [(UsageKey, UsageKey); 3] = [
    (UsageKey::INPUT_AUDIO_TOKENS, UsageKey::CACHE_AUDIO_READ_TOKENS),
    (UsageKey::INPUT_IMAGE_TOKENS, UsageKey::CACHE_IMAGE_READ_TOKENS),
    (UsageKey::INPUT_VIDEO_TOKENS, UsageKey::CACHE_VIDEO_READ_TOKENS),
];

#[derive(Clone)]
pub struct Pass<'a> {
    /// The names of one model, in the order in which to try them.
    pub names: Vec<&'a str>,
    pub usage: BilledUsage,
    pub charges: Charges,
}

impl<'a> Pass<'a> {
    /// The work of the call's own model, and that of each advisor.
    pub fn all_of(request: &'a ModelRequest, response: &'a ModelResponse) -> (Self, Vec<Self>) {
        // Both names are tried. The request's may be a gateway's alias, and the reply's may be too
        // new for the price list.
        let mut names = [&response.model, &request.model];
        if request.platform == Some(Platform::Bedrock) {
            // Only the request's name says whether the global price or the regional one applies.
            names.reverse();
        }
        let mut main = Self {
            names: names.into_iter().flatten().map(String::as_str).collect(),
            usage: response.usage,
            charges: response.charges.clone(),
        };
        let mut advisors = Vec::new();
        for extra in &response.charges.extra_passes {
            if let Some(model) = &extra.model {
                let charges = Charges { is_us_only: main.charges.is_us_only, ..Charges::default() };
                advisors.push(Self { names: vec![model], usage: extra.usage, charges });
                main.usage = main.usage.minus(extra.usage);
            }
        }
        (main, advisors)
    }

    /// The same pass, if none of its input had been read from the cache or written to it.
    pub fn uncached(&self) -> Self {
        let mut pass = self.clone();
        pass.usage =
            BilledUsage { cache_read: None, cache_write: None, cache_write_1h: None, ..self.usage };
        for (_, cached) in CACHED_PARTS {
            pass.charges.units.remove(&cached);
        }
        pass
    }

    /// The same pass, if all of its input had been read from the cache.
    pub fn all_cached(&self) -> Self {
        let mut pass = self.uncached();
        pass.usage.cache_read = pass.usage.input;
        for (input, cached) in CACHED_PARTS {
            if let Some(count) = self.charges.units.get(&input) {
                pass.charges.units.insert(cached, *count);
            }
        }
        pass
    }

    /// The token totals, in a price list's terms.
    pub fn totals(&self) -> Usage {
        let counts = [
            (UsageKey::INPUT_TOKENS, self.usage.input),
            (UsageKey::OUTPUT_TOKENS, self.usage.output),
            (UsageKey::CACHE_READ_TOKENS, self.usage.cache_read),
            (UsageKey::CACHE_WRITE_TOKENS, self.usage.cache_write),
            (UsageKey::CACHE_WRITE_1H_TOKENS, self.usage.cache_write_1h),
        ];
        let mut usage = Usage::new();
        usage.extend(counts.into_iter().filter_map(|(key, count)| Some((key, count? as f64))));
        usage
    }

    /// The totals, and everything that has a price of its own.
    pub fn itemised(&self) -> Usage {
        let mut usage = self.totals();
        usage.extend(self.charges.units.iter().map(|(unit, count)| (unit.clone(), *count as f64)));
        // A price list will not guess how a modality and the cache overlap.
        for (input, cached) in CACHED_PARTS {
            if usage.contains_key(input) && !usage.contains_key(&cached) {
                usage.insert(cached, 0.0);
            }
        }
        usage
    }
}
