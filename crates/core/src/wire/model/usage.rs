//! What a provider says it billed, and where OpenAI's APIs and their imitators put those figures.

use std::collections::BTreeMap;
use std::ops::Not;

use genai_prices::UsageKey;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::wire::json::Object;

/// The places in a `usage` object where a figure may be. Dots separate the keys of a path.
type Places = &'static [&'static str];

const INPUT: Places = &["prompt_tokens", "input_tokens"];
const OUTPUT: Places = &["completion_tokens", "output_tokens"];
const CACHE_READ: Places = &[
    "prompt_tokens_details.cached_tokens",
    "input_tokens_details.cached_tokens",
    "input_tokens_details.cache_read_input_tokens", // Perplexity
    "num_cached_tokens",                            // Mistral
    "prompt_cache_hit_tokens",                      // DeepSeek
    "cached_tokens",                                // Moonshot
    "cache_read_input_tokens",                      // Gateways in front of Claude
];
const CACHE_WRITE: Places = &[
    "prompt_tokens_details.cache_write_tokens",
    "input_tokens_details.cache_write_tokens",
    "prompt_tokens_details.cache_creation_input_tokens",
    "cache_creation_input_tokens",
];
const REASONING: Places = &[
    "completion_tokens_details.reasoning_tokens",
    "output_tokens_details.reasoning_tokens",
    "reasoning_tokens",
];
/// What has a price of its own.
const UNITS: [(UsageKey, Places); 7] = [
    (UsageKey::INPUT_AUDIO_TOKENS, &["prompt_tokens_details.audio_tokens"]),
    (UsageKey::INPUT_IMAGE_TOKENS, &["prompt_tokens_details.image_tokens"]),
    (UsageKey::INPUT_VIDEO_TOKENS, &["prompt_tokens_details.video_tokens"]),
    (UsageKey::OUTPUT_AUDIO_TOKENS, &["completion_tokens_details.audio_tokens"]),
    (
        UsageKey::OUTPUT_IMAGE_TOKENS,
        &["completion_tokens_details.image_tokens", "output_tokens_details.image_tokens"],
    ),
    (UsageKey::OUTPUT_VIDEO_TOKENS, &["completion_tokens_details.video_tokens"]),
    (
        UsageKey::WEB_SEARCHES,
        &[
            "server_tool_use.web_search_requests",
            "server_tool_use_details.web_search_requests",
            "num_search_queries",
        ],
    ),
];

/// The tokens that the provider says it billed. `input` includes cache reads and writes, and
/// `output` includes reasoning.
#[skip_serializing_none]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct BilledUsage {
    pub input: Option<u64>,
    pub output: Option<u64>,
    pub cache_read: Option<u64>,
    pub cache_write: Option<u64>,
    /// The part of `cache_write` that is cached for an hour, at a higher price.
    pub cache_write_1h: Option<u64>,
    pub reasoning: Option<u64>,
}

/// What a reply's cost depends on, besides its model and its [`BilledUsage`].
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Charges {
    pub service_tier: Option<String>,
    /// Whether Anthropic's fast mode served the call.
    #[serde(skip_serializing_if = "Not::not")]
    pub is_fast: bool,
    /// Whether Anthropic kept the inference in the United States.
    #[serde(skip_serializing_if = "Not::not")]
    pub is_us_only: bool,
    /// The counts of things that have a price of their own, such as searches and audio tokens.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub units: BTreeMap<UsageKey, u64>,
    /// The passes that Anthropic bills but leaves out of its totals. The reply's usage includes them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub extra_passes: Vec<ExtraPass>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ExtraPass {
    /// An advisor's model. Other passes are the work of the call's own model.
    pub model: Option<String>,
    pub usage: BilledUsage,
}

impl BilledUsage {
    /// Reads a `usage` object of Chat Completions or of the Responses API.
    pub(super) fn of_openai(usage: &Object) -> Self {
        let mut billed = Self {
            input: figure(usage, INPUT),
            output: figure(usage, OUTPUT),
            cache_read: figure(usage, CACHE_READ),
            cache_write: figure(usage, CACHE_WRITE),
            cache_write_1h: None,
            reasoning: figure(usage, REASONING),
        };
        let (Some(all), Some(input)) = (usage.number::<u64>("total_tokens"), billed.input) else {
            return billed;
        };
        // Some providers count the cache or the reasoning apart, and only their total shows it.
        let surplus = all.saturating_sub(input).saturating_sub(billed.output.unwrap_or(0));
        if surplus == 0 {
            return billed;
        }
        let is_cache = total([billed.cache_read, billed.cache_write]) == Some(surplus);
        if is_cache && billed.reasoning != Some(surplus) {
            billed.input = Some(input + surplus);
        } else {
            if billed.output.is_some() && billed.reasoning.unwrap_or(0) == 0 {
                billed.reasoning = Some(surplus);
            }
            billed.output = Some(all - input);
        }
        billed
    }

    /// Takes each figure from `earlier` if it is absent here.
    pub(super) fn or(self, earlier: Self) -> Self {
        self.combine(earlier, Option::or)
    }

    pub(super) fn plus(self, other: Self) -> Self {
        self.combine(other, |own, other| total([own, other]))
    }

    pub fn minus(self, part: Self) -> Self {
        self.combine(part, |own, part| Some(own?.saturating_sub(part.unwrap_or(0))))
    }

    fn combine(self, other: Self, each: fn(Option<u64>, Option<u64>) -> Option<u64>) -> Self {
        Self {
            input: each(self.input, other.input),
            output: each(self.output, other.output),
            cache_read: each(self.cache_read, other.cache_read),
            cache_write: each(self.cache_write, other.cache_write),
            cache_write_1h: each(self.cache_write_1h, other.cache_write_1h),
            reasoning: each(self.reasoning, other.reasoning),
        }
    }
}

impl Charges {
    pub(super) fn read_units(&mut self, usage: &Object) {
        for (unit, places) in UNITS {
            self.set(unit, figure(usage, places));
        }
    }

    /// Replaces the count of `unit`, if there is a new one.
    pub(super) fn set(&mut self, unit: UsageKey, count: Option<u64>) {
        if let Some(count) = count {
            self.units.insert(unit, count);
        }
    }
}

/// The largest figure in any of the places, since a provider may leave a zero in those it does not use.
fn figure(usage: &Object, places: Places) -> Option<u64> {
    let at = |place: &&str| match place.split_once('.') {
        Some((group, key)) => usage.object(group).number(key),
        None => usage.number(place),
    };
    places.iter().filter_map(at).max()
}

/// Adds up the counts that are present. A provider may send any number, so the sum saturates.
pub(super) fn total(parts: impl IntoIterator<Item = Option<u64>>) -> Option<u64> {
    parts.into_iter().flatten().reduce(u64::saturating_add)
}
