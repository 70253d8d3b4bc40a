//! Sets up the proxy of `--api-calls`, through which a wrapped server's own traffic is traced.

use std::ffi::OsString;

use anyhow::{Context, Result};
use log::warn;
use toolspan_proxy::intercept::{self, Authority, Dialer, HostPattern, HttpsProxy};
use toolspan_proxy::net::proxy_settings::{ProxySettings, users_value, variables_for_server};
use toolspan_proxy::queue::QueueSender;
use toolspan_store::folder::Store;

use super::sources::Environment;
use super::trust::{Bundles, Roots};
use crate::run::api_router::ApiRouter;
use crate::run::listeners::{Listeners, Serving};
use crate::run::random::random;

pub struct ApiProxy {
    /// The variables that send the server's traffic through the proxy.
    pub variables: Vec<(String, OsString)>,
    /// There are none unless some host is opened.
    pub bundles: Option<Bundles>,
    pub serving: Serving,
}

impl ApiProxy {
    /// `opened` are the hosts whose connections are decrypted.
    pub fn start(
        opened: &[HostPattern],
        environment: &Environment,
        store: Option<&Store>,
        queue: &QueueSender,
    ) -> Result<Self> {
        let dialer = dialer(opened).context("toolspan's proxy cannot be chained to your own")?;
        let roots = Roots::load(environment);
        let authority = Authority::new(opened.into())?;
        let bundles = match opened {
            [] => None,
            _ => Some(Bundles::write(&roots, authority.certificate(), store)?),
        };
        let listeners = Listeners::new(queue.clone())?;
        let router = ApiRouter { traffic: listeners.traffic.clone(), opened: opened.into() };
        let url = listeners.add_proxy(HttpsProxy::new(intercept::Settings {
            secret: random(),
            authority,
            dialer,
            roots: roots.of_host(None),
            router: Box::new(router),
            unrouted: listeners.traffic.clone(),
            sees_all: true,
            log: Default::default(),
            connections: listeners.serving.clone(),
        })?)?;
        let of_bundles = bundles.iter().flat_map(|bundles| bundles.variables.clone());
        let variables = variables_for_server(&url).chain(of_bundles).collect();
        Ok(Self { variables, bundles, serving: listeners.start()? })
    }
}

fn dialer(opened: &[HostPattern]) -> Result<Dialer> {
    let mut proxies = ProxySettings::from_environment();
    // Python, Node and curl prefer the lower-case spelling.
    proxies.https = users_value("https_proxy").or(proxies.https);
    proxies.http = users_value("http_proxy").or(proxies.http);
    for pattern in opened {
        if let Some(url) = pattern.sample_url()
            && proxies.lists_as_exempt(&url)
        {
            warn!("--intercept {pattern}: it is in NO_PROXY, so its requests are not traced");
        }
    }
    Dialer::new(proxies)?.replacing_http()
}
