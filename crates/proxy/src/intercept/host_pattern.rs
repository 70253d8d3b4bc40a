//! Names the hosts whose connections may be opened.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use http::Uri;
use rustls::pki_types::{DnsName, ServerName};
use toolspan_core::url::bare_host;

/// A pattern matches its hosts on every port.
#[derive(Clone, Debug, PartialEq)]
pub enum HostPattern {
    Name(String),
    /// Every name below this domain, as in `*.example.com`. The domain itself does not match.
    Below(String),
    Address(IpAddr),
}

impl HostPattern {
    pub fn matches(&self, host: &str) -> bool {
        let host = plain_host(host);
        match self {
            Self::Name(name) => host == *name,
            Self::Below(domain) => {
                host.strip_suffix(domain).is_some_and(|rest| rest.ends_with('.'))
            }
            Self::Address(address) => host.parse() == Ok(*address),
        }
    }

    /// The URL of one host that matches.
    pub fn sample_url(&self) -> Option<Uri> {
        match self {
            Self::Address(address) if address.is_ipv6() => format!("https://[{address}]"),
            _ => format!("https://{self}").replace('*', "any"),
        }
        .parse()
        .ok()
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Below(domain) => write!(f, "*.{domain}"),
            Self::Address(address) => address.fmt(f),
        }
    }
}

impl FromStr for HostPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let host = plain_host(text.trim());
        if let Some(domain) = host.strip_prefix("*.")
            && DnsName::try_from(domain).is_ok()
        {
            return if domain.contains('.') {
                Ok(Self::Below(domain.into()))
            } else {
                Err("that is too wide; name a domain, as in *.example.com".into())
            };
        }
        match ServerName::try_from(host.as_str()) {
            Ok(ServerName::IpAddress(address)) => Ok(Self::Address(address.into())),
            Ok(_) => Ok(Self::Name(host)),
            Err(_) => Err("write only a host, with no scheme, port or path, such as \
                           api.example.com or *.example.com"
                .into()),
        }
    }
}

/// The host in lower case, with no brackets and no final dot.
pub(super) fn plain_host(host: &str) -> String {
    bare_host(host).trim_end_matches('.').to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_labels_only() {
        for (pattern, host, matches) in [
            ("api.example.com", "API.example.com.", true),
            ("api.example.com", "eu.api.example.com", false),
            ("*.Example.com", "a.b.example.com", true),
            ("*.example.com", "example.com", false),
            ("*.example.com", "badexample.com", false),
            ("::1", "[0:0:0:0:0:0:0:1]", true),
            ("10.0.0.1", "10.0.0.10", false),
        ] {
            assert_eq!(pattern.parse::<HostPattern>().unwrap().matches(host), matches, "{host}");
        }
    }

    #[test]
    fn anything_but_a_host_or_a_domains_wildcard_is_refused() {
        for text in ["", "*", "*.com", "a.*.com", "https://a.com", "a.com:443", "a.com/mcp", "a b"]
        {
            assert!(text.parse::<HostPattern>().is_err(), "{text}");
        }
    }
}
