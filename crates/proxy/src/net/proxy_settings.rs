//! The user's own HTTP proxy, as the environment names it.
//!
//! `toolspan agent` replaces some of these variables for its host, and saves their earlier values. A
//! toolspan process that the host starts goes back to those values. So it can still export after the
//! agent's proxy has stopped, and its server's traffic is not traced a second time.

use std::ffi::OsString;
use std::process::Command;

use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use toolspan_core::url::{is_loopback, port_of};

/// The variables that `toolspan agent` replaces.
const REPLACED: [&str; 4] = ["HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"];
/// This variable holds the address of the agent's proxy.
const AGENT_PROXY: &str = "TOOLSPAN_AGENT_PROXY";
const NODE_SWITCH: &str = "NODE_USE_ENV_PROXY";

#[derive(Clone, Default)]
pub struct ProxySettings {
    pub https: Option<String>,
    pub http: Option<String>,
    pub all: Option<String>,
    /// The hosts that are reached without a proxy, from both spellings of the variable.
    pub exempt: Option<String>,
}

impl ProxySettings {
    pub fn from_environment() -> Self {
        let either_case =
            |name: &str| users_value(name).or_else(|| users_value(&name.to_lowercase()));
        Self {
            https: either_case("HTTPS_PROXY"),
            http: either_case("HTTP_PROXY"),
            all: either_case("ALL_PROXY"),
            exempt: exempt_lists().into_iter().flatten().reduce(|upper, lower| {
                if upper == lower { upper } else { format!("{upper},{lower}") }
            }),
        }
    }

    /// The proxy through which `url` is reached. Loopback never has one.
    pub fn proxy_for(&self, url: &Uri) -> Option<Intercept> {
        if self.is_exempt(url) {
            return None;
        }
        let named = if url.scheme_str() == Some("http") { &self.http } else { &self.https };
        Matcher::builder().all(named.as_ref().or(self.all.as_ref())?).build().intercept(url)
    }

    /// Whether the URL's host is on loopback or in `NO_PROXY`.
    pub fn is_exempt(&self, url: &Uri) -> bool {
        url.host().is_some_and(is_loopback) || self.lists_as_exempt(url)
    }

    pub fn lists_as_exempt(&self, url: &Uri) -> bool {
        // Many clients also accept spaces between the names, `*.` before a domain, and a port after it.
        let port = format!(":{}", port_of(url));
        let entries = self.exempt.as_deref().unwrap_or_default().split([',', ' ']);
        let entries =
            entries.map(|entry| entry.strip_suffix(&port).unwrap_or(entry).replace("*.", "."));
        let list = Vec::from_iter(entries).join(",");
        Matcher::builder().all("http://any").no(list).build().intercept(url).is_none()
    }
}

/// `NO_PROXY` and `no_proxy` with `hosts` added. Programs differ in which of the two they prefer, so each
/// keeps its own list.
pub fn exempting(hosts: &[&str]) -> [(String, String); 2] {
    let [upper, lower] = exempt_lists();
    let extended = |list: Option<&String>| match list {
        // curl takes `*` as a wildcard only if it is the whole list.
        Some(all) if all.trim() == "*" => all.clone(),
        _ => {
            let is_listed =
                |host| list.is_some_and(|list| list.split(',').any(|it| it.trim() == host));
            let added = hosts.iter().copied().filter(|host| !is_listed(*host));
            Vec::from_iter(list.map(String::as_str).into_iter().chain(added)).join(",")
        }
    };
    [
        ("NO_PROXY".into(), extended(upper.as_ref().or(lower.as_ref()))),
        ("no_proxy".into(), extended(lower.as_ref().or(upper.as_ref()))),
    ]
}

fn exempt_lists() -> [Option<String>; 2] {
    ["NO_PROXY", "no_proxy"].map(users_value)
}

/// The variables that send a host's HTTPS traffic through the agent's proxy.
pub fn variables_for_host(url: &str, exempt: &[&str]) -> Vec<(String, String)> {
    let saved = REPLACED.iter().filter_map(|name| Some((saved_name(name), users_value(name)?)));
    let address = url.rsplit('@').next().unwrap_or(url);
    let set = [("HTTPS_PROXY", url), ("https_proxy", url), (AGENT_PROXY, address)];
    let set = set.into_iter().map(|(name, value)| (name.into(), value.into()));
    set.chain(exempting(exempt)).chain(saved).collect()
}

/// The variables that send all of a wrapped server's HTTP through its wrapper's proxy. `NO_PROXY` stays as it is.
pub fn variables_for_server(url: &str) -> impl Iterator<Item = (String, OsString)> {
    let proxies =
        ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"].map(|name| (name, url));
    // Node ignores the others without this.
    let of_node = users_value(NODE_SWITCH).is_none().then_some((NODE_SWITCH, "1"));
    proxies.into_iter().chain(of_node).map(|(name, value)| (name.into(), value.into()))
}

/// Whether `variable` is one with which `toolspan agent` remembers the earlier settings.
pub fn is_set_by_agent(variable: &str) -> bool {
    variable == AGENT_PROXY || variable.starts_with(&saved_name(""))
}

/// Gives a child the proxy variables that it would have had without `toolspan agent`.
pub(crate) fn restore_for(child: &mut Command) {
    if is_under_agent() {
        child.env_remove(AGENT_PROXY);
        for name in REPLACED {
            child.env_remove(saved_name(name));
            match users_value(name) {
                Some(value) => child.env(name, value),
                None => child.env_remove(name),
            };
        }
    }
}

/// A variable's value, as it was before any `toolspan agent` replaced it. A blank value counts as none.
pub fn users_value(name: &str) -> Option<String> {
    let is_saved = REPLACED.contains(&name) && is_under_agent();
    std::env::var(if is_saved { saved_name(name) } else { name.into() })
        .ok()
        .filter(|value| !value.trim().is_empty())
}

/// False if something between the agent and this process, such as a sandbox, has set another proxy.
fn is_under_agent() -> bool {
    std::env::var(AGENT_PROXY).is_ok_and(|address| {
        REPLACED[..2].iter().flat_map(std::env::var).all(|url| url.ends_with(&address))
    })
}

fn saved_name(name: &str) -> String {
    format!("TOOLSPAN_EARLIER_{name}")
}
