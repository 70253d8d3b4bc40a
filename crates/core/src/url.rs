//! Parses URLs and picks them apart. No name is ever resolved.

use std::net::{IpAddr, SocketAddr};

/// Whether `host`, as a URL spells it, names this machine.
pub fn is_loopback(host: &str) -> bool {
    let host = bare_host(host).trim_end_matches('.').to_ascii_lowercase();
    host == "localhost"
        || host.ends_with(".localhost")
        || host.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback())
}

/// Removes the brackets around an IPv6 address.
pub fn bare_host(host: &str) -> &str {
    host.trim_start_matches('[').trim_end_matches(']')
}

pub fn is_https(url: &http::Uri) -> bool {
    url.scheme() == Some(&http::uri::Scheme::HTTPS)
}

pub fn port_of(url: &http::Uri) -> u16 {
    url.port_u16().unwrap_or(if is_https(url) { 443 } else { 80 })
}

pub fn is_same_origin(left: &http::Uri, right: &http::Uri) -> bool {
    let hosts = left.host().zip(right.host());
    left.scheme() == right.scheme()
        && hosts.is_some_and(|(left, right)| left.eq_ignore_ascii_case(right))
        && port_of(left) == port_of(right)
}

/// Whether a request for `url` arrives at a socket of this machine that listens on `address`.
pub fn leads_to(url: &http::Uri, address: SocketAddr) -> bool {
    let host = bare_host(url.host().unwrap_or_default());
    let listening = address.ip().to_canonical();
    let is_same_host = match host.parse::<IpAddr>().map(|named| named.to_canonical()) {
        Ok(named) if listening.is_unspecified() => {
            (named.is_loopback() || named.is_unspecified())
                && (named.is_ipv4() || address.is_ipv6())
        }
        Ok(named) => named == listening,
        Err(_) => is_loopback(host) && (listening.is_loopback() || listening.is_unspecified()),
    };
    is_same_host && port_of(url) == address.port()
}

/// Parses a URL that a user gave, with errors that say what to write.
pub fn parse_url(text: &str) -> Result<http::Uri, String> {
    let url: http::Uri = text.trim().parse().map_err(|error| format!("not a URL ({error})"))?;
    let authority = url.authority().map_or("", |authority| authority.as_str());
    if !matches!(url.scheme_str(), Some("http" | "https")) || url.host().is_none_or(str::is_empty) {
        Err("the URL must start with http:// or https:// and name a host".into())
    } else if authority.contains('@') {
        Err("a user and password in the URL are not sent; use an Authorization header".into())
    } else if url.port().is_none() && url.host() != Some(authority) {
        Err("the port must be a number up to 65535".into())
    } else {
        Ok(url)
    }
}

/// The URL that a client uses in place of `upstream`, when toolspan listens at `address`.
pub fn stand_in_url(upstream: &http::Uri, address: SocketAddr, has_tls: bool) -> String {
    let target = match (upstream.path(), upstream.query()) {
        (path, Some(query)) => &format!("{path}?{query}"),
        // SDKs append `/v1/...` to a base URL, so a bare origin gets no slash.
        ("/", None) => "",
        (path, None) => path,
    };
    format!("{}://{address}{target}", if has_tls { "https" } else { "http" })
}

/// Splits a URL into its origin (the scheme, host and port, as they are written) and the rest.
pub fn split_origin(url: &str) -> (&str, &str) {
    let host = url.find("://").map_or(0, |scheme| scheme + 3);
    url.split_at(url[host..].find(['/', '?', '#']).map_or(url.len(), |end| host + end))
}

#[test]
fn a_url_leads_only_to_the_address_that_it_names() {
    for (url, address, leads) in [
        ("http://localhost:8787/mcp", "127.0.0.1:8787", true),
        ("http://127.0.0.1:8787", "0.0.0.0:8787", true),
        ("http://[::1]", "[::]:80", true),
        ("http://10.0.0.5:8787", "10.0.0.5:8787", true),
        ("http://localhost:3000", "127.0.0.1:8787", false),
        ("http://127.0.0.2:8787", "127.0.0.1:8787", false),
        ("http://[::1]:8787", "0.0.0.0:8787", false),
        ("http://example.com:8787", "0.0.0.0:8787", false),
    ] {
        assert_eq!(leads_to(&url.parse().unwrap(), address.parse().unwrap()), leads, "{url}");
    }
}
