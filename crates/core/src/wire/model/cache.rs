//! What the model APIs say about their prompt caches, and about a subscription's quotas.

use std::collections::BTreeMap;

use http::HeaderMap;

use crate::wire::headers::text;
use crate::wire::json::{Json, Object};

/// The members of a request that a provider's cache is keyed on, besides the model and the prompt.
const SETTINGS: [&str; 13] = [
    "thinking",
    "tool_choice",
    "output_config",
    "speed",
    "reasoning",
    "reasoning_effort",
    "text",
    "response_format",
    "verbosity",
    "parallel_tool_calls",
    "prompt_cache_key",
    "service_tier",
    "additionalModelRequestFields",
];

/// Each row has a window's name, its header, and the value that means all of the quota.
const QUOTA_HEADERS: [(&str, &str, f64); 4] = [
    ("5h", "anthropic-ratelimit-unified-5h-utilization", 1.0),
    ("7d", "anthropic-ratelimit-unified-7d-utilization", 1.0),
    ("primary", "x-codex-primary-used-percent", 100.0),
    ("secondary", "x-codex-secondary-used-percent", 100.0),
];

/// How much of each quota is used, from 0 to 1, by the name of its window.
pub type Quota = BTreeMap<String, f64>;

/// The canonical text of a request's settings.
pub fn settings(request: &Object) -> String {
    SETTINGS.map(|key| request.get(key).map(Json::canonical).unwrap_or_default()).join("\n")
}

/// The lifetime that a request asks for. Anthropic's is on the marker in its `last_message`.
pub fn lifetime(request: &Object, last_message: Option<Json>) -> Option<u32> {
    let blocks = last_message.and_then(Json::object).map(|message| message.array("content"));
    let last_block = blocks.and_then(|blocks| blocks.last()?.object()).unwrap_or_default();
    let marked =
        [&last_block, request].into_iter().find_map(|it| it.object("cache_control").string("ttl"));
    let stated = marked
        .or_else(|| request.string("prompt_cache_retention"))
        .or_else(|| request.object("prompt_cache_options").string("ttl"))?;
    humantime::parse_duration(&stated).ok()?.as_secs().try_into().ok()
}

/// The provider's own word for why its cache missed. `reply` is a message or a response.
pub fn diagnosis(reply: &Object) -> Option<String> {
    let of_anthropic = reply.object("diagnostics").object("cache_miss_reason").string("type");
    of_anthropic
        .or_else(|| reply.object("prompt_cache_diagnostics").string("reason"))
        .map(String::from)
}

pub fn quota_in_headers(headers: &HeaderMap) -> Quota {
    let used = |(window, name, all): (&str, &str, f64)| {
        share(window, text(headers, name)?.parse().ok()?, all)
    };
    QUOTA_HEADERS.into_iter().filter_map(used).collect()
}

/// Over a WebSocket, Codex's backend sends its quotas as an event.
pub fn quota_in_event(event: &Object) -> Quota {
    let limits = event.object("rate_limits");
    let used = |window| share(window, limits.object(window).number("used_percent")?, 100.0);
    ["primary", "secondary"].into_iter().filter_map(used).collect()
}

fn share(window: &str, used: f64, all: f64) -> Option<(String, f64)> {
    used.is_finite().then(|| (window.into(), used / all))
}
