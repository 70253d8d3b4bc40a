//! The lines that `toolspan agent` prints when its host has exited: what was traced, and what was not.

use std::collections::BTreeSet;

use toolspan_core::text::counted;
use toolspan_core::url::{is_loopback, parse_url};
use toolspan_proxy::net::proxy_settings::ProxySettings;
use toolspan_store::folder::Store;
use toolspan_store::replay::PastRecordings;

use super::proxy::{RunningProxy, USE_SIDECAR};
use super::survivors::survivors;
use crate::hosts::agent::{HostSettings, NamedUrl};
use crate::report::summary::Summary;

const NO_CALL_THROUGH_TAPS: &str = "saw no model call. If the host made some, it does not take its base URL \
    from the environment. Run `toolspan model` and set its URL in the host's own settings.";
const NO_CALL_THROUGH_PROXY: &str = "saw no model call. If the host made some, add --intercept with its model \
    API's host, and check that the host's own settings do not replace HTTPS_PROXY.";
const MAIN_APIS: [&str; 4] = [
    "https://api.anthropic.com",
    "https://api.openai.com",
    "https://chatgpt.com",
    "https://generativelanguage.googleapis.com",
];

pub struct Epilogue<'a> {
    pub agent: Summary,
    /// The remote servers that had any request.
    pub servers: Vec<(String, Summary)>,
    pub calls_of_others: u64,
    pub host: &'a HostSettings,
    pub proxy: Option<&'a RunningProxy>,
    /// Whether the proxy was wanted, but could not be chained to the user's own.
    pub has_fallen_back: bool,
    pub store: Option<&'a Store>,
}

impl Epilogue<'_> {
    pub fn lines(&self) -> Vec<String> {
        let mut lines = self.agent.lines();
        let made_model_calls = !lines.is_empty();
        if !made_model_calls && self.servers.is_empty() {
            lines.push(self.no_model_call());
        }
        if self.calls_of_others > 0 {
            let calls = counted(self.calls_of_others, "model call");
            lines.push(format!("not counted: {calls} by programs that the host ran"));
        }
        lines.extend(self.agent.sign_in.failures.iter().cloned());
        for (name, summary) in &self.servers {
            // With no model call, the command was most likely a sign-in, and its steps are what matters.
            let of_server = self.server_lines(summary, !made_model_calls);
            lines.extend(of_server.into_iter().map(|line| format!("{name}: {line}")));
        }
        lines.extend(
            self.host
                .remote_servers
                .iter()
                .filter_map(|server| self.missed(server, made_model_calls)),
        );
        lines.extend(self.proxy.into_iter().flat_map(proxy_lines));
        lines
    }

    fn no_model_call(&self) -> String {
        let is_unopened = |named: &&NamedUrl| {
            let is_local = |url: http::Uri| url.host().is_some_and(is_loopback);
            !named.url.starts_with("https://") || parse_url(&named.url).is_ok_and(is_local)
        };
        match (self.proxy, self.host.base_urls.iter().find(is_unopened)) {
            (_, Some(NamedUrl { name, .. })) => format!(
                "saw no model call. The host's own settings set {name} to a URL that the proxy does not \
                 see. Run `toolspan model` in front of that URL."
            ),
            (Some(_), None) => {
                let proxies = ProxySettings::from_environment();
                match MAIN_APIS
                    .into_iter()
                    .find(|api| proxies.lists_as_exempt(&http::Uri::from_static(api)))
                {
                    Some(api) => format!(
                        "saw no model call. NO_PROXY keeps {api} away from the proxy. Take it out of NO_PROXY, or set it as the host's base URL."
                    ),
                    None => NO_CALL_THROUGH_PROXY.into(),
                }
            }
            (None, None) => NO_CALL_THROUGH_TAPS.into(),
        }
    }

    fn server_lines(&self, summary: &Summary, lists_steps: bool) -> Vec<String> {
        let mut lines = Vec::from_iter(summary.mcp_line());
        if lists_steps {
            lines.extend(summary.sign_in.steps_line());
        }
        lines.extend(summary.sign_in.failures.iter().cloned());
        let opens = self.proxy.map_or(&[][..], |proxy| &proxy.opens);
        for host in &summary.sign_in.hosts {
            if !opens.iter().any(|pattern| pattern.matches(host)) {
                lines.push(format!(
                    "it signs in at {host}, which was tunnelled unread. To trace those steps too, add \
                     --intercept {host}"
                ));
            }
        }
        lines
    }

    /// A host connects to all of its servers before a model call. After any other command, silence is normal.
    fn missed(&self, NamedUrl { name, url }: &NamedUrl, made_model_calls: bool) -> Option<String> {
        let url = parse_url(url).ok();
        let host = url.as_ref().and_then(|url| Some(url.host()?.to_ascii_lowercase()));
        let has_sidecar = |(store, url)| PastRecordings::of(store).last_sidecar(url).is_some();
        if self.servers.iter().any(|(traced, _)| traced == name)
            || self.store.zip(url.as_ref()).is_some_and(has_sidecar)
        {
            return None;
        }
        let Some(proxy) = self.proxy else {
            let remedy = if self.has_fallen_back { USE_SIDECAR } else { "Use --via proxy." };
            return Some(format!("{name} was not traced, because it is remote. {remedy}"));
        };
        match proxy.out_of_reach.iter().find(|(missed, _)| missed == name) {
            Some((_, reason)) => Some(format!("{name} was not traced: {reason}")),
            None => {
                let host = host?;
                match proxy.log.obstacle(&host) {
                    Some(obstacle) => Some(format!("{name} was not traced. {host}: {obstacle}")),
                    None => made_model_calls.then(|| format!("{name} got no request through the proxy. Check that the host has it enabled.")),
                }
            }
        }
    }
}

fn proxy_lines(proxy: &RunningProxy) -> Vec<String> {
    let mut lines = vec![match &proxy.log.opened()[..] {
        [] => "decrypted no connection".into(),
        hosts => format!("opened {}; all other hosts were tunnelled unread", hosts.join(", ")),
    }];
    let url = proxy.variables.iter().find(|(name, _)| name == "HTTPS_PROXY");
    let survivors = url.map_or_else(BTreeSet::new, |(_, url)| survivors(url));
    if !survivors.is_empty() {
        lines.push(format!(
            "still running with toolspan's proxy, which has stopped: {}. Restart any that needs HTTPS.",
            Vec::from_iter(survivors).join(", ")
        ));
    }
    lines
}
