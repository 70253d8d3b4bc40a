use genai_prices::UsageKey;
use serde_json::json;

use super::repricer::MAX_OPEN_CALLS;
use super::*;
use crate::ids::{ModelCallId, RecordingId};
use crate::record::{Entry, Record};
use crate::wire::model::{BilledUsage, ExtraPass, Platform};

const OPUS: &str = "claude-opus-5-6";

struct Call {
    request: ModelRequest,
    response: ModelResponse,
}

/// A call with 30,000 fresh tokens, 50,000 read from the cache, 20,000 written, and 10,000 out.
fn call(host: &str, model: &str) -> Call {
    let began = "2026-12-01T00:00:00Z".parse().unwrap();
    let request =
        ModelRequest { host: host.into(), model: Some(model.into()), began, ..Default::default() };
    let usage = BilledUsage {
        input: Some(100_000),
        cache_read: Some(50_000),
        cache_write: Some(20_000),
        output: Some(10_000),
        ..BilledUsage::default()
    };
    Call { request, response: ModelResponse { usage, ..Default::default() } }
}

impl Call {
    fn with(mut self, change: impl FnOnce(&mut ModelResponse)) -> Self {
        change(&mut self.response);
        self
    }

    fn on(mut self, platform: Platform) -> Self {
        self.request.platform = Some(platform);
        self
    }

    fn priced(mut self, prices: &Prices) -> Self {
        prices.price(&self.request, &mut self.response);
        self
    }

    /// The call as a reader sees it, after it has been written to a recording.
    fn repriced(self, prices: &Prices) -> Self {
        let mut repricer = Repricer::new(prices.clone());
        repricer.reprice(record(Entry::ModelRequest(self.request.clone().into())));
        let written = serde_json::to_string(&self.response).unwrap();
        let read = record(Entry::ModelResponse(serde_json::from_str(&written).unwrap()));
        let Entry::ModelResponse(response) = repricer.reprice(read).unwrap().entry else {
            panic!()
        };
        Self { response: *response, ..self }
    }

    /// The total, the input's cost, and the input's cost with and without the cache.
    fn figures(&self) -> [Option<f64>; 4] {
        let Some(cost) = self.response.cost else { return [None; 4] };
        [Some(cost.total), Some(cost.input), cost.if_cached, cost.if_uncached]
            .map(|dollars| dollars.map(|dollars| (dollars * 1e6).round() / 1e6))
    }

    fn listed(self) -> [Option<f64>; 4] {
        self.priced(&Prices::default()).figures()
    }

    fn total(self, prices: &Prices) -> Option<f64> {
        self.priced(prices).figures()[0]
    }
}

fn record(entry: Entry) -> Record {
    Record { time: Default::default(), recording: RecordingId::ZERO, seq: 1, entry, body: None }
}

fn own(price: &str) -> Prices {
    vec![price.parse::<Price>().unwrap()].into()
}

/// A stored list with one model, which has the given fields.
fn stored(name: &str, mut model: serde_json::Value) -> Prices {
    model["id"] = json!(name);
    model["match"] = json!({"equals": name});
    let list = json!([{"id": "p", "name": "P", "api_pattern": "none", "model_match": {"contains": ""}, "models": [model]}]);
    let list = PriceList::parse(&list.to_string()).unwrap();
    Prices::new(Vec::new(), || Some(list))
}

fn flat(name: &str) -> Prices {
    stored(name, json!({"prices": {"input_mtok": 1, "output_mtok": 2}}))
}

fn advise(response: &mut ModelResponse, model: &str) {
    let usage = BilledUsage { input: Some(10_000), output: Some(0), ..BilledUsage::default() };
    response.usage.input = Some(110_000);
    response.charges.extra_passes.push(ExtraPass { model: Some(model.into()), usage });
}

#[test]
fn a_listed_model_is_priced_with_its_cache_rates_on_any_host() {
    // 30,000 at $3, 50,000 at $0.30, 20,000 at $3.75, and 10,000 at $15.
    for host in ["api.anthropic.com", "127.0.0.1"] {
        let figures = call(host, "claude-sonnet-4-5-20250929").listed();
        assert_eq!(figures, [0.33, 0.18, 0.03, 0.3].map(Some));
    }
    assert_eq!(call("api.anthropic.com", "my-model").listed(), [None; 4]);
}

#[test]
fn the_users_price_comes_first() {
    assert_eq!(call("h", "claude-sonnet-4-5").total(&own("Claude-* = $1, 2")), Some(0.12));
    let mine = call("h", "mine").priced(&own("mine=1,2,0,0"));
    assert_eq!(mine.figures(), [0.05, 0.03, 0.0, 0.1].map(Some));
    assert_eq!(call("h", "mine-large").total(&own("mine=1,2")), None);
    for mistake in ["mine", "=1,2", "mine=1", "mine=1,-2", "mine=1,NaN", "mine=1,2,3,4,5"] {
        assert!(mistake.parse::<Price>().is_err(), "{mistake}");
    }
}

#[test]
fn the_hosts_default_models_have_prices() {
    let claude = "claude-opus-5-6 claude-sonnet-5-6 claude-haiku-4-5-20251001 claude-haiku-5-5";
    let codex = "gpt-6.3-astra gpt-6-luna gpt-5.6-luna";
    let gemini = "gemini-2.5-pro gemini-2.5-flash gemini-2.5-flash-lite gemini-3-pro-preview \
        gemini-3-flash-preview gemini-3.1-pro-preview gemini-3.1-pro-preview-customtools \
        gemini-3.1-flash-lite gemini-3.5-flash gemini-3.5-flash-lite gemini-3.8-flash";
    for (host, models) in [
        ("api.anthropic.com", claude),
        ("api.openai.com", codex),
        ("chatgpt.com", codex),
        ("generativelanguage.googleapis.com", gemini),
        ("cloudcode-pa.googleapis.com", gemini),
    ] {
        for model in models.split(' ') {
            assert!(call(host, model).listed().iter().all(|it| *it > Some(0.0)), "{model}");
        }
    }
}

#[test]
fn a_recent_claude_has_its_price_under_each_of_its_names() {
    let usual = [0.43, 0.23, 0.02, 0.4].map(Some);
    for name in [OPUS, "claude-opus-5-6-20261101", "anthropic/claude-opus-5.6"] {
        assert_eq!(call("h", name).listed(), usual, "{name}");
    }
    assert_eq!(call("h", "claude-opus-5-6@default").on(Platform::Vertex).listed(), usual);
    let on_bedrock = |name| call("h", name).on(Platform::Bedrock).listed();
    assert_eq!(on_bedrock("global.anthropic.claude-opus-5-6"), usual);
    assert_eq!(on_bedrock("us.anthropic.claude-opus-5-6-v1:0")[0], Some(0.473));
    assert_eq!(call("h", "claude-opus-5-60").listed(), [None; 4]);

    let for_an_hour = call("h", OPUS).with(|it| it.usage.cache_write_1h = Some(20_000));
    assert_eq!(for_an_hour.listed(), [0.49, 0.29, 0.02, 0.4].map(Some));
}

#[test]
fn a_long_input_and_a_service_tier_change_every_figure() {
    let astra = || call("api.openai.com", "gpt-6.3-astra");
    assert_eq!(astra().listed(), [0.86, 0.46, 0.04, 0.8].map(Some));
    let long = || astra().with(|it| it.usage.input = Some(300_000));
    assert_eq!(long().listed(), [4.72, 4.12, 0.24, 4.8].map(Some));
    let priority = long().with(|it| it.charges.service_tier = Some("priority".into()));
    assert_eq!(priority.listed(), [9.44, 8.24, 0.48, 9.6].map(Some));
    assert_eq!(call("h", "gpt-6.3-astra-mini").listed(), [None; 4]);
}

#[test]
fn fast_mode_has_the_lists_rates_or_else_a_factor() {
    let fast = |model| call("h", model).with(|it| it.charges.is_fast = true);
    assert_eq!(fast(OPUS).listed(), [0.86, 0.46, 0.04, 0.8].map(Some));
    let variant = json!({"when": {"speed": "fast"}, "prices": {"input_mtok": 3}});
    let prices = stored("m", json!({"prices": {"input_mtok": 1}, "price_variants": [variant]}));
    assert_eq!(fast("m").priced(&prices).figures(), [Some(0.3); 4]);
}

#[test]
fn an_advisors_tokens_have_its_own_rates_in_every_figure() {
    let advised = |model| call("h", OPUS).with(|it| advise(it, model));
    assert_eq!(advised("claude-sonnet-5-6").listed(), [0.45, 0.25, 0.021, 0.42].map(Some));
    let response = advised("new").priced(&Prices::default()).response;
    assert_eq!((response.cost, response.unpriced_advisor.as_deref()), (None, Some("new")));
}

#[test]
fn audio_keeps_its_own_rates_with_and_without_the_cache() {
    let rates = json!({"input_mtok": 1, "cache_read_mtok": 0.1, "input_audio_mtok": 10, "cache_audio_read_mtok": 2});
    let spoken = call("h", "m").with(|it| {
        it.charges.units.insert(UsageKey::INPUT_AUDIO_TOKENS, 20_000);
        it.charges.units.insert(UsageKey::CACHE_AUDIO_READ_TOKENS, 10_000);
    });
    let figures = spoken.priced(&stored("m", json!({"prices": rates}))).figures();
    assert_eq!(figures, [0.164, 0.164, 0.048, 0.28].map(Some));
}

#[test]
fn the_stored_list_comes_before_those_built_in() {
    assert_eq!(call("h", OPUS).total(&flat(OPUS)), Some(0.12));
    assert_eq!(call("h", OPUS).total(&flat("another")), Some(0.43));
    let in_new_units = stored("m", json!({"prices": {"thoughts_kcount": 1}}));
    assert_eq!(call("h", "m").total(&in_new_units), None);
}

#[test]
fn the_stored_list_is_loaded_only_for_a_call_that_needs_it() {
    let prices = Prices::new(vec!["mine=1,2".parse().unwrap()], || panic!("it was loaded"));
    assert_eq!(call("h", "mine").total(&prices), Some(0.12));
    let recorded = call("h", OPUS).priced(&Prices::default());
    assert_eq!(recorded.repriced(&prices).figures()[0], Some(0.43));
}

#[test]
fn pricing_later_gives_the_same_figures_as_pricing_live() {
    let charged = |model| {
        call("h", model).with(|it| {
            advise(it, "claude-sonnet-5-6");
            it.charges.is_fast = true;
            it.charges.is_us_only = true;
            it.charges.service_tier = Some("priority".into());
            it.charges.units.insert(UsageKey::WEB_SEARCHES, 3);
        })
    };
    for model in [OPUS, "gpt-6.3-astra"] {
        let live = charged(model).priced(&Prices::default()).response.cost.unwrap();
        assert_eq!(charged(model).repriced(&Prices::default()).response.cost, Some(live));
    }
}

#[test]
fn only_the_users_price_replaces_a_recorded_cost() {
    let recorded = || call("h", OPUS).priced(&Prices::default());
    assert_eq!(recorded().repriced(&flat(OPUS)).figures(), recorded().figures());
    assert_eq!(recorded().repriced(&own("other=1,2")).figures(), recorded().figures());
    let figures = recorded().repriced(&own("claude-*=1,2")).figures();
    assert_eq!(figures, [0.12, 0.1, 0.1, 0.1].map(Some));
}

#[test]
fn an_older_cost_gets_its_cache_figures_only_from_the_same_rates() {
    let cost = Some(Cost { total: 0.5, input: 0.23, ..Cost::default() });
    let older = || call("h", OPUS).with(|it| it.cost = cost);
    assert_eq!(older().repriced(&Prices::default()).figures(), [0.5, 0.23, 0.02, 0.4].map(Some));
    assert_eq!(older().repriced(&flat(OPUS)).response.cost, cost);
}

#[test]
fn too_many_open_calls_leave_the_oldest_as_recorded() {
    let Call { request, response } = call("h", "m");
    let mut repricer = Repricer::new(own("m=1,2"));
    for id in 0..=MAX_OPEN_CALLS as u64 {
        let request = ModelRequest { call: Some(ModelCallId(id)), ..request.clone() };
        repricer.reprice(record(Entry::ModelRequest(request.into())));
    }
    let has_cost = [0, 1].map(|id| {
        let response = ModelResponse { call: Some(ModelCallId(id)), ..response.clone() };
        let record = repricer.reprice(record(Entry::ModelResponse(response.into()))).unwrap();
        matches!(record.entry, Entry::ModelResponse(response) if response.cost.is_some())
    });
    assert_eq!(has_cost, [false, true]);
}
