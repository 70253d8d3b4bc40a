//! Sets up the HTTPS proxy of `--via proxy`: the hosts that it opens, its authority, and the host's variables.

use std::ffi::OsString;
use std::sync::Arc;

use anyhow::Result;
use http::Uri;
use toolspan_core::url::{is_https, parse_url};
use toolspan_proxy::intercept::{self, Authority, Dialer, HostLog, HostPattern, HttpsProxy};
use toolspan_proxy::net::proxy_settings::{ProxySettings, variables_for_host};

use super::model_hosts::model_hosts;
use crate::cli::trust::{Bundles, Roots};
use crate::hosts::agent::{AgentHost, NamedUrl};
use crate::run::agent::{AgentRouter, Callers, RemoteServers};
use crate::run::listeners::Listeners;
use crate::run::observer::Settings;
use crate::run::random::random;

const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];
pub const USE_SIDECAR: &str = "`toolspan install` shows how to trace it with `toolspan http`.";

/// Which hosts the proxy opens, and how it reaches all hosts.
pub struct ProxyPlan<'a> {
    pub host: Option<AgentHost>,
    pub remote_servers: &'a [NamedUrl],
    pub gateways: &'a [Uri],
    pub intercepted: Vec<HostPattern>,
    pub proxies: &'a ProxySettings,
    pub dialer: Dialer,
    pub propagates: bool,
}

pub struct RunningProxy {
    /// The variables that send the host's traffic through the proxy.
    pub variables: Vec<(String, OsString)>,
    pub opens: Vec<HostPattern>,
    pub log: Arc<HostLog>,
    pub servers: Arc<RemoteServers>,
    /// The remote servers that the proxy will never see, each with the reason and any remedy.
    pub out_of_reach: Vec<(String, String)>,
    pub bundles: Bundles,
}

impl ProxyPlan<'_> {
    pub fn start(
        self,
        roots: &Roots,
        settings: &Settings,
        callers: Arc<Callers>,
        listeners: &Listeners,
    ) -> Result<RunningProxy> {
        let (mut configured, mut out_of_reach) = (Vec::<(String, Uri)>::new(), Vec::new());
        for NamedUrl { name, url } in self.remote_servers {
            match self.reachable(url) {
                Ok(url) => match configured.iter().find(|(_, known)| *known == url) {
                    Some((twin, _)) => out_of_reach.push((
                        name.clone(),
                        format!("it has the same URL as {twin}, so its calls count as {twin}'s."),
                    )),
                    None => configured.push((name.clone(), url)),
                },
                Err(reason) => out_of_reach.push((name.clone(), reason)),
            }
        }
        let mut model_hosts = model_hosts(roots.environment);
        model_hosts.extend(self.gateways.iter().filter_map(pattern_for));
        let mut opens = [&model_hosts[..], &self.intercepted].concat();
        opens.extend(configured.iter().filter_map(|(_, url)| pattern_for(url)));

        let authority = Authority::new(opens.clone())?;
        let bundles = Bundles::write(roots, authority.certificate(), settings.store.as_ref())?;
        let servers = Arc::new(RemoteServers::new(configured, settings.clone(), self.propagates));
        let (log, exempt) = (Arc::<HostLog>::default(), self.exempt_hosts());
        let router = AgentRouter {
            agent: listeners.traffic.clone(),
            callers,
            servers: servers.clone(),
            model_hosts,
            intercepted: self.intercepted,
        };
        let url = listeners.add_proxy(HttpsProxy::new(intercept::Settings {
            secret: random(),
            authority,
            dialer: self.dialer,
            roots: roots.of_host(self.host),
            router: Box::new(router),
            unrouted: listeners.traffic.clone(),
            sees_all: false,
            log: log.clone(),
            connections: listeners.serving.clone(),
        })?)?;

        let of_proxy =
            variables_for_host(&url, &exempt).into_iter().map(|(name, it)| (name, it.into()));
        let variables = of_proxy.chain(bundles.variables.clone()).collect();
        Ok(RunningProxy { variables, opens, log, servers, out_of_reach, bundles })
    }

    /// The error says why requests to `url` do not come to the proxy.
    fn reachable(&self, url: &str) -> Result<Uri, String> {
        let url = parse_url(url).map_err(|reason| format!("its URL cannot be used: {reason}."))?;
        let host = url.host().unwrap_or_default();
        if !is_https(&url) {
            Err(format!("it uses plain HTTP. {USE_SIDECAR}"))
        } else if self.proxies.lists_as_exempt(&url) {
            Err(format!("its host is in NO_PROXY. {USE_SIDECAR}"))
        } else if self.proxies.is_exempt(&url) && !self.intercepts(host) {
            Err(format!("it is on loopback, which is opened only with --intercept {host}"))
        } else {
            Ok(url)
        }
    }

    /// What is added to the host's `NO_PROXY`. With loopback there, the taps are reached directly, and a program
    /// that outlives the proxy can still reach local services.
    fn exempt_hosts(&self) -> Vec<&'static str> {
        LOOPBACK.into_iter().filter(|host| !self.intercepts(host)).collect()
    }

    fn intercepts(&self, host: &str) -> bool {
        self.intercepted.iter().any(|pattern| pattern.matches(host))
    }
}

/// A URL's host cannot be a wildcard, whatever a config says.
fn pattern_for(url: &Uri) -> Option<HostPattern> {
    url.host()?.parse().ok().filter(|pattern| !matches!(pattern, HostPattern::Below(_)))
}
