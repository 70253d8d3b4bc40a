//! Works out what a model call costs at list price. A price that the user gave comes first, and
//! otherwise the `genai-prices` list is used.

use std::str::FromStr;

use genai_prices::{Calculator, PriceCalculation, PriceRequest, Usage, UsageKey};

use crate::record::model::{Cost, ModelRequest, ModelResponse};
use crate::time::system_time;
use crate::wire::model::{BilledUsage, Charges, Platform};

/// What Anthropic's fast mode multiplies the price of tokens by. The price list lacks this. The first
/// row whose text is in the model's id applies.
const FAST_FACTORS: [(&str, f64); 3] = [("opus-4-6", 6.0), ("opus-4-7", 6.0), ("", 2.0)];
/// What Anthropic multiplies the price of tokens by, when inference must stay in the United States.
const US_ONLY_FACTOR: f64 = 1.1;
/// Each pair has a modality's input, and the part of that which was read from the cache.
const CACHED_PARTS: [(UsageKey, UsageKey); 3] = [
    (UsageKey::INPUT_AUDIO_TOKENS, UsageKey::CACHE_AUDIO_READ_TOKENS),
    (UsageKey::INPUT_IMAGE_TOKENS, UsageKey::CACHE_IMAGE_READ_TOKENS),
    (UsageKey::INPUT_VIDEO_TOKENS, UsageKey::CACHE_VIDEO_READ_TOKENS),
];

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

/// `None` unless each model's price, the input tokens and the output tokens are all known.
pub fn cost(
    overrides: &[Price],
    request: &ModelRequest,
    response: &ModelResponse,
    charges: &Charges,
) -> Option<Cost> {
    let mut billed = response.usage;
    billed.input.and(billed.output)?;
    // Both names are tried. The request's may be a gateway's alias, and the reply's may be too new
    // for the price list.
    let mut names = [&response.model, &request.model];
    if request.platform == Some(Platform::Bedrock) {
        // Only the request's name says whether the global price or the regional one applies.
        names.reverse();
    }
    let names: Vec<&str> = names.into_iter().flatten().map(String::as_str).collect();
    let mut sum = Cost::default();
    let mut add = |names: &[&str], billed, charges| {
        let cost = cost_of_model(overrides, request, names, billed, charges)?;
        sum.total += cost.total;
        sum.input += cost.input;
        Some(())
    };
    let standard = Charges { is_us_only: charges.is_us_only, ..Charges::default() };
    for (model, pass) in &charges.extra_passes {
        if let Some(model) = model {
            add(&[model], *pass, &standard)?;
            billed = billed.minus(*pass);
        }
    }
    add(&names, billed, charges)?;
    let input_cost = |cache_read| {
        let usage =
            BilledUsage { cache_read, cache_write: None, cache_write_1h: None, ..response.usage };
        Some(cost_of_model(overrides, request, &names, usage, charges)?.input)
    };
    Some(Cost { if_cached: input_cost(response.usage.input), if_uncached: input_cost(None), ..sum })
}

/// `names` are those of one model, in the order in which to try them.
fn cost_of_model(
    overrides: &[Price],
    request: &ModelRequest,
    names: &[&str],
    billed: BilledUsage,
    charges: &Charges,
) -> Option<Cost> {
    let users_price =
        names.iter().find_map(|name| overrides.iter().find(|price| price.covers(name)));
    if let Some(price) = users_price {
        return Some(price.cost_of(billed));
    }
    let listed = |units| {
        let usage = usage(billed, units);
        names.iter().find_map(|name| list_price(request, name, &usage, charges))
    };
    // The price list refuses parts that contradict their totals. The totals still have a price.
    let price =
        listed(&charges.units).or_else(|| charges.units.first().and_then(|_| listed(&[])))?;
    let fast = FAST_FACTORS.iter().find(|(model, _)| price.model_id.contains(model));
    let mut factor = fast.filter(|_| charges.is_fast).map_or(1.0, |(_, factor)| *factor);
    if charges.is_us_only {
        factor *= US_ONLY_FACTOR;
    }
    let premium = (price.input_price + price.output_price) * (factor - 1.0);
    Some(Cost {
        total: price.total_price + premium,
        input: price.input_price * factor,
        ..Cost::default()
    })
}

fn list_price(
    request: &ModelRequest,
    name: &str,
    usage: &Usage,
    charges: &Charges,
) -> Option<PriceCalculation> {
    let at = |provider: Option<&str>, url: Option<&str>, model: &str| {
        let mut query = PriceRequest::new(model, usage).with_timestamp(system_time(request.began));
        query.provider_id = provider;
        query.provider_api_url = url;
        query
            .price_context
            .extend(charges.service_tier.as_deref().map(|tier| ("service_tier", tier)));
        genai_prices::calculate(&query).ok()
    };
    let url = format!("https://{}", request.host);
    match request.platform {
        Some(Platform::Bedrock) => return at(Some("aws"), None, name),
        Some(Platform::Vertex) => return at(Some("google"), None, name),
        Some(Platform::Unknown) | None => {}
    }
    if matches!(Calculator::bundled().find_provider(None, Some(&url)), Ok(Some(_))) {
        return at(None, Some(&url), name);
    }
    let Some((_, bare)) = name.rsplit_once('/') else { return at(None, None, name) };
    // A gateway puts a provider before the model's name. OpenRouter's names may also end in a variant
    // with its own price, such as `:free`.
    let as_openrouter = || at(Some("openrouter"), None, name.trim_start_matches("openrouter/"));
    if name.ends_with(":free") {
        return as_openrouter();
    }
    at(Some("litellm"), None, name)
        .or_else(as_openrouter)
        .or_else(|| at(None, None, bare))
        .or_else(|| at(None, None, &bare.replace('.', "-")))
}

/// Decodes the price list, which the first call would otherwise wait for.
pub fn load() {
    _ = Calculator::bundled();
}

fn usage(billed: BilledUsage, units: &[(UsageKey, u64)]) -> Usage {
    let mut usage = Usage::new();
    for (key, count) in [
        (UsageKey::INPUT_TOKENS, billed.input),
        (UsageKey::OUTPUT_TOKENS, billed.output),
        (UsageKey::CACHE_READ_TOKENS, billed.cache_read),
        (UsageKey::CACHE_WRITE_TOKENS, billed.cache_write),
        (UsageKey::CACHE_WRITE_1H_TOKENS, billed.cache_write_1h),
    ] {
        if let Some(count) = count {
            usage.insert(key, count as f64);
        }
    }
    usage.extend(units.iter().map(|(unit, count)| (unit.clone(), *count as f64)));
    // The price list will not guess how a modality and the cache overlap.
    for (input, cached) in CACHED_PARTS {
        if usage.contains_key(input) && !usage.contains_key(&cached) {
            usage.insert(cached, 0.0);
        }
    }
    usage
}

impl Price {
    fn covers(&self, model: &str) -> bool {
        let model = model.to_lowercase();
        self.model.strip_suffix('*').map_or(model == self.model, |start| model.starts_with(start))
    }

    fn cost_of(&self, billed: BilledUsage) -> Cost {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn dollars(overrides: &[&str], host: &str, model: &str) -> Option<f64> {
        let overrides: Vec<Price> = overrides.iter().map(|price| price.parse().unwrap()).collect();
        let began = "2026-12-01T00:00:00Z".parse().unwrap();
        let request = ModelRequest {
            host: host.into(),
            model: Some(model.into()),
            began,
            ..Default::default()
        };
        let usage = BilledUsage {
            input: Some(100_000),
            cache_read: Some(50_000),
            cache_write: Some(20_000),
            output: Some(10_000),
            ..BilledUsage::default()
        };
        let cost = cost(
            &overrides,
            &request,
            &ModelResponse { usage, ..Default::default() },
            &Charges::default(),
        )?;
        Some((cost.total * 1e6).round() / 1e6)
    }

    #[test]
    fn a_listed_model_is_priced_with_its_cache_rates_on_any_host() {
        // 30,000 at $3, 50,000 at $0.30, 20,000 at $3.75, and 10,000 at $15.
        for host in ["api.anthropic.com", "127.0.0.1"] {
            assert_eq!(dollars(&[], host, "claude-sonnet-4-5-20250929"), Some(0.33));
        }
        assert_eq!(dollars(&[], "api.anthropic.com", "my-users_price-model"), None);
    }

    #[test]
    fn the_users_price_comes_first() {
        assert_eq!(dollars(&["Claude-* = $1, 2"], "h", "claude-sonnet-4-5"), Some(0.12));
        assert_eq!(dollars(&["mine=1,2,0,0"], "h", "mine"), Some(0.05));
        assert_eq!(dollars(&["mine=1,2"], "h", "mine-large"), None);
        for mistake in ["mine", "=1,2", "mine=1", "mine=1,-2", "mine=1,NaN", "mine=1,2,3,4,5"] {
            assert!(mistake.parse::<Price>().is_err(), "{mistake}");
        }
    }
}
