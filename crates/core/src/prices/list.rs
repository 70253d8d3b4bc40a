//! Looks a model up in one price list, which is in the format of `genai-prices`.

use genai_prices::{Calculator, PriceCalculation, PriceRequest, Usage};

use super::pass::Pass;
use crate::record::model::{Cost, ModelRequest};
use crate::text::with_causes;
use crate::time::system_time;
use crate::wire::model::Platform;

/// What Anthropic's fast mode multiplies the price of tokens by, where the list has no rates for it.
/// The first row whose text is in the model's id applies.
const FAST_FACTORS: [(&str, f64); 3] = [("opus-4-6", 6.0), ("opus-4-7", 6.0), ("", 2.0)];
/// What Anthropic multiplies the price of tokens by, when inference must stay in the United States.
const US_ONLY_FACTOR: f64 = 1.1;

/// A price list that has been checked.
pub struct PriceList(pub(super) Calculator);

impl PriceList {
    /// The error says what is wrong with the text.
    pub fn parse(json: &str) -> Result<Self, String> {
        let list = Self(Calculator::from_json(json).map_err(|error| with_causes(&error))?);
        if list.count_models() == 0 { Err("it lists no models".into()) } else { Ok(list) }
    }

    pub fn count_models(&self) -> u64 {
        self.0.providers().flat_map(|provider| provider.models()).count() as u64
    }
}

/// The cost of `pass`, if `list` has the model called `name`.
pub fn cost(list: &Calculator, request: &ModelRequest, name: &str, pass: &Pass) -> Option<Cost> {
    let charges = &pass.charges;
    let listed = |speed: Option<&'static str>| {
        let context = [("service_tier", charges.service_tier.as_deref()), ("speed", speed)];
        let price_of = |usage| look_up(list, request, name, &usage, context);
        // A list refuses parts that contradict their totals. The totals still have a price.
        price_of(pass.itemised())
            .or_else(|| if charges.units.is_empty() { None } else { price_of(pass.totals()) })
    };
    let mut price = listed(None)?;
    let mut factor = if charges.is_us_only { US_ONLY_FACTOR } else { 1.0 };
    if charges.is_fast {
        match listed(Some("fast")).filter(|fast| fast.total_price != price.total_price) {
            Some(fast) => price = fast,
            None => {
                let row = FAST_FACTORS.iter().find(|(model, _)| price.model_id.contains(model));
                factor *= row.map_or(1.0, |(_, factor)| *factor);
            }
        }
    }
    let premium = (price.input_price + price.output_price) * (factor - 1.0);
    Some(Cost {
        total: price.total_price + premium,
        input: price.input_price * factor,
        ..Cost::default()
    })
}

fn look_up(
    list: &Calculator,
    request: &ModelRequest,
    name: &str,
    usage: &Usage,
    context: [(&str, Option<&str>); 2],
) -> Option<PriceCalculation> {
    let at = |provider: Option<&str>, url: Option<&str>, model: &str| {
        let mut query = PriceRequest::new(model, usage).with_timestamp(system_time(request.began));
        query.provider_id = provider;
        query.provider_api_url = url;
        query.price_context.extend(context.iter().filter_map(|&(key, value)| Some((key, value?))));
        // A newer list may price a model only in units that this version lacks. It is not free.
        list.calculate(&query).ok().filter(|it| it.total_price > 0.0 || it.warnings.is_empty())
    };
    let url = format!("https://{}", request.host);
    match request.platform {
        Some(Platform::Bedrock) => return at(Some("aws"), None, name),
        Some(Platform::Vertex) => return at(Some("google"), None, name),
        Some(Platform::Unknown) | None => {}
    }
    if matches!(list.find_provider(None, Some(&url)), Ok(Some(_))) {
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
