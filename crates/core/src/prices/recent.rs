//! The prices of the hosts' default models that are newer than the `genai-prices` crate. A row can
//! go once the crate has its model.

use std::sync::LazyLock;

use genai_prices::Calculator;
use serde_json::{Value, json};

/// Dollars for a million tokens.
#[derive(Clone, Copy)]
struct Rates {
    input: f64,
    output: f64,
    cache_read: f64,
    cache_write: f64,
}

const CLAUDE: [(&str, Rates); 2] = [
    ("claude-opus-5-6", Rates { input: 4.0, output: 20.0, cache_read: 0.2, cache_write: 5.0 }),
    ("claude-sonnet-5-6", Rates { input: 2.0, output: 10.0, cache_read: 0.1, cache_write: 2.5 }),
];
/// A write that Anthropic caches for an hour costs this many times the input's rate.
const HOUR_WRITE_FACTOR: f64 = 2.0;
/// What Bedrock multiplies the rates by, except on its global endpoint.
const REGIONAL_FACTOR: f64 = 1.1;

/// Each model has its usual rates, and then those for a long input.
const GPT: [(&str, Rates, Rates); 1] = [(
    "gpt-6.3-astra",
    Rates { input: 8.0, output: 40.0, cache_read: 0.4, cache_write: 10.0 },
    Rates { input: 16.0, output: 60.0, cache_read: 0.8, cache_write: 20.0 },
)];
/// An input with more tokens than this is long.
const LONG_INPUT: u64 = 272_000;
/// What each of OpenAI's service tiers multiplies the rates by.
const SERVICE_TIERS: [(&str, f64); 2] = [("priority", 2.0), ("fast", 2.0)];

/// Dollars for a thousand searches.
const WEB_SEARCHES: f64 = 10.0;
const FILE_SEARCHES: f64 = 2.5;

pub static LIST: LazyLock<Calculator> = LazyLock::new(|| {
    let claude = |prefix: &str, factor: f64| {
        CLAUDE.map(|(name, rates)| model(prefix, name, claude_prices(rates, factor)))
    };
    let on_bedrock = [
        claude(r"global\.anthropic\.", 1.0),
        claude(r"(([a-z]+\.)?anthropic\.)?", REGIONAL_FACTOR),
    ];
    let providers = json!([
        provider("anthropic", "claude", &claude("", 1.0)),
        provider("google", "gemini", &claude("", 1.0)),
        provider("aws", "anthropic.", on_bedrock.as_flattened()),
        provider("openai", "gpt", &GPT.map(gpt)),
    ]);
    Calculator::from_json(providers.to_string()).expect("the table makes a valid list")
});

/// No URL selects the provider, so a model has its maker's price on any host.
fn provider(id: &str, models_start: &str, models: &[Value]) -> Value {
    json!({
        "id": id,
        "name": id,
        "api_pattern": "$",
        "model_match": {"starts_with": models_start},
        "models": models,
    })
}

/// `prefix` is a regular expression. The name may be followed by a date or a cloud's version.
fn model(prefix: &str, name: &str, prices: Value) -> Value {
    let suffix = r"(-\d{8}|-\d{4}-\d\d-\d\d)?(-v\d.*|@.*)?";
    let pattern = format!("^{prefix}{}{suffix}$", regex::escape(name));
    json!({"id": format!("{prefix}{name}"), "match": {"regex": pattern}, "prices": prices})
}

fn claude_prices(rates: Rates, factor: f64) -> Value {
    let mut prices = token_prices(|rate| json!(rate(rates) * factor));
    prices["cache_write_1h_mtok"] = json!(rates.input * HOUR_WRITE_FACTOR * factor);
    prices["web_searches_kcount"] = json!(WEB_SEARCHES);
    prices
}

fn gpt((name, usual, long): (&str, Rates, Rates)) -> Value {
    let prices = |factor: f64| {
        token_prices(|rate| {
            let tier = json!({"start": LONG_INPUT, "price": rate(long) * factor});
            json!({"base": rate(usual) * factor, "tiers": [tier]})
        })
    };
    let variant =
        |(tier, factor)| json!({"when": {"service_tier": tier}, "prices": prices(factor)});
    let mut model = model("", name, prices(1.0));
    model["prices"]["web_searches_kcount"] = json!(WEB_SEARCHES);
    model["prices"]["storage_searches_kcount"] = json!(FILE_SEARCHES);
    model["price_variants"] = json!(SERVICE_TIERS.map(variant));
    model
}

/// `price` is given the way to pick each kind of token's rate.
fn token_prices(price: impl Fn(fn(Rates) -> f64) -> Value) -> Value {
    json!({
        "input_mtok": price(|rates| rates.input),
        "output_mtok": price(|rates| rates.output),
        "cache_read_mtok": price(|rates| rates.cache_read),
        "cache_write_mtok": price(|rates| rates.cache_write),
    })
}
