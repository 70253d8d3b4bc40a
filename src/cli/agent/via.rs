//! Chooses how the host's traffic is brought to toolspan.

use clap::ValueEnum;
use log::warn;
use toolspan_proxy::intercept::Dialer;
use toolspan_proxy::net::proxy_settings::{ProxySettings, exempting, users_value};

use crate::hosts::agent::AgentHost;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Via {
    /// `proxy` for claude, codex and gemini, or with --intercept; otherwise `base-url`
    Auto,
    /// Give the host an HTTPS proxy, and leave its base URLs alone
    Proxy,
    /// Point the host's base URLs at local model taps
    BaseUrl,
}

/// Makes a dialer that goes through the user's own proxy, if they have one. Gives `None` if toolspan
/// cannot use that proxy.
pub fn dialer(mut proxies: ProxySettings, host: Option<AgentHost>) -> Option<Dialer> {
    // Claude Code, curl and Python prefer the lower-case spelling. The other two hosts do not.
    if !matches!(host, Some(AgentHost::Codex | AgentHost::Gemini)) {
        proxies.https = users_value("https_proxy").or(proxies.https);
    }
    // These two hosts send HTTPS through `HTTP_PROXY` if there is no `HTTPS_PROXY`.
    if matches!(host, Some(AgentHost::ClaudeCode | AgentHost::Gemini)) {
        proxies.https = proxies.https.or(proxies.http.clone());
    }
    let fall_back = |error: &anyhow::Error| {
        warn!(
            "{error}, so toolspan's proxy cannot be chained to it. Falling back to --via base-url."
        );
    };
    Dialer::new(proxies).inspect_err(fall_back).ok()
}

/// The variables that exempt the taps from the user's proxy, which cannot reach them. Few SDKs make that
/// exemption by themselves.
pub fn exemption_for_taps(proxies: &ProxySettings) -> Vec<(String, String)> {
    let has_proxy =
        [&proxies.https, &proxies.http, &proxies.all].iter().any(|proxy| proxy.is_some());
    if has_proxy { exempting(&["127.0.0.1"]).into() } else { Vec::new() }
}
