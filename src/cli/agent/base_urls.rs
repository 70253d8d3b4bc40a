//! Decides how the model API behind each base URL is traced: through a tap, or through the HTTPS proxy.

use http::Uri;
use log::warn;
use toolspan_core::url::{is_https, parse_url};
use toolspan_proxy::net::proxy_settings::ProxySettings;

use crate::cli::sources::Environment;
use crate::hosts::agent::{AgentHost, HostSettings};

const GEMINI: &str = "GOOGLE_GEMINI_BASE_URL";
/// The variables from which SDKs take a model API's base URL, each with the provider's default.
const COMMON: [(&str, &str); 3] = [
    ("ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
    ("OPENAI_BASE_URL", "https://api.openai.com/v1"),
    (GEMINI, "https://generativelanguage.googleapis.com"),
];
/// These variables name gateways for the cloud providers' APIs. They are traced only if the user set them.
const CLOUD: [&str; 5] = [
    "ANTHROPIC_BEDROCK_BASE_URL",
    "ANTHROPIC_VERTEX_BASE_URL",
    "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
    "CODE_ASSIST_ENDPOINT",
    "GOOGLE_VERTEX_BASE_URL",
];

#[derive(Default)]
pub struct BaseUrls {
    /// Each variable that is pointed at a tap, with the tap's upstream.
    pub tapped: Vec<(&'static str, Uri)>,
    /// The user's own HTTPS gateways, which the proxy opens.
    pub gateways: Vec<Uri>,
}

impl BaseUrls {
    /// For `--via proxy`. Only a URL that the proxy would never see gets a tap.
    pub fn via_proxy(
        environment: &Environment,
        host: &HostSettings,
        proxies: &ProxySettings,
    ) -> Self {
        let is_proxied = |url: &Uri| is_https(url) && !proxies.is_exempt(url);
        let variables = COMMON.into_iter().map(|(variable, _)| variable).chain(CLOUD);
        let set = variables.filter_map(|name| Some((name, usable(name, &environment.get(name)?)?)));
        let (proxied, tapped): (Vec<_>, _) = set.partition(|(_, url)| is_proxied(url));
        let mut gateways = Vec::from_iter(proxied.into_iter().map(|(_, url)| url));
        let in_files = host.base_urls.iter().flat_map(|named| parse_url(&named.url));
        gateways.extend(in_files.filter(is_proxied));
        Self { tapped, gateways }
    }

    /// For `--via base-url`. It warns if a known host behaves differently with a base URL.
    pub fn via_taps(
        environment: &Environment,
        host: Option<AgentHost>,
        settings: &HostSettings,
    ) -> Self {
        let upstream = |(variable, default): (&'static str, &str)| {
            Some((
                variable,
                usable(variable, environment.get(variable).as_deref().unwrap_or(default))?,
            ))
        };
        let mut tapped = Vec::from_iter(COMMON.into_iter().filter_map(upstream));
        let is_unset = |variable| environment.get(variable).is_none();
        match host {
            Some(AgentHost::ClaudeCode) if is_unset("ANTHROPIC_BASE_URL") => warn!(
                "with a base URL, Claude Code does not fetch your organisation's settings and policies, \
                 and turns off some features. That does not happen with --via proxy."
            ),
            Some(AgentHost::Codex) => {
                warn!("Codex ignores OPENAI_BASE_URL, so it is traced only with --via proxy.");
            }
            // Gemini CLI would take the variable to mean a sign-in through a gateway, and exit.
            Some(AgentHost::Gemini) if is_unset(GEMINI) && !settings.has_auth_type => {
                tapped.retain(|(variable, _)| *variable != GEMINI);
                warn!(
                    "Gemini CLI does not start with a base URL unless its sign-in method is saved, so \
                     it is not traced. Use --via proxy, or choose a method with /auth."
                );
            }
            _ => {}
        }
        Self { tapped, gateways: Vec::new() }
    }
}

/// An unusable URL is only a warning, and its variable keeps its value, since the host may not even read it.
fn usable(variable: &str, url: &str) -> Option<Uri> {
    parse_url(url)
        .inspect_err(|reason| warn!("{variable}: {reason}. Calls to it are not traced."))
        .ok()
}
