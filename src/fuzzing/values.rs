//! Checks the small parsers. Each line of the input is tried as every kind of value, and as a
//! header.

use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, Uri, header};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use toolspan_core::ids::SpanId;
use toolspan_core::prices::{Price, Prices};
use toolspan_core::record::model::{ModelRequest, ModelResponse};
use toolspan_core::text::{clip, printable};
use toolspan_core::url::{bare_host, parse_url, port_of, stand_in_url};
use toolspan_core::wire::heads::{Channel, RequestHead, ResponseHead};
use toolspan_core::wire::mcp_head::{McpHead, announced_address};
use toolspan_core::wire::model::{BilledUsage, ModelHead};
use toolspan_core::wire::oauth::{Fields, OAuthHead};
use toolspan_core::wire::traceparent::TraceContext;
use toolspan_proxy::http::guard::Guard;
use toolspan_proxy::http::headers::{remove_hop_by_hop, upgrades};
use toolspan_proxy::intercept::HostPattern;

use super::search::search;
use crate::cli::options::parse_limit;
use crate::cli::server_name::server_name;
use crate::cli::variable_types::split_pairs;

const CLIENT: ([u8; 4], u16) = ([127, 0, 0, 1], 1);

pub fn values(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    for line in text.lines() {
        for check in
            [ids, url, target, oauth, pattern, host, price, setting, command, search, shown]
        {
            check(line);
        }
    }
    let header = |line: &str| -> Option<(HeaderName, HeaderValue)> {
        let (name, value) = line.split_once(": ")?;
        Some((name.parse().ok()?, value.parse().ok()?))
    };
    heads(text.lines().filter_map(header).collect());
}

fn ids(text: &str) {
    if let Ok(id) = text.parse::<SpanId>() {
        assert!(id.to_string().eq_ignore_ascii_case(text));
    }
    if let Some(context) = TraceContext::parse(text, None) {
        let written = context.traceparent();
        assert!(written[2..53].eq_ignore_ascii_case(&text.trim()[2..53]));
        assert_eq!(TraceContext::parse(&written, None), Some(context));
    }
}

fn url(text: &str) {
    let Ok(upstream) = parse_url(text) else { return };
    let ours = parse_url(&stand_in_url(&upstream, CLIENT.into(), false)).expect("a usable URL");
    assert_eq!((ours.path(), ours.query(), port_of(&ours)), (upstream.path(), upstream.query(), 1));
}

/// Checks that a POST to the URL that a legacy server announced is matched to that server's
/// session.
fn target(text: &str) {
    let Ok(request) = Request::post(text).body(()) else { return };
    let (head, ()) = request.into_parts();
    let model = ModelHead::new(&head, &Uri::from_static("http://up"));
    let (name, path) = (model.and_then(|head| head.route.model), head.uri.path());
    assert!(name.is_none_or(|name| path.contains(&name) || path.contains('%')));
    if text.starts_with('/') {
        let addresses =
            McpHead::new(&head, "/", CLIENT.into()).addresses.expect("a POST has addresses");
        for announced in [text, &format!("https://up{text}")] {
            assert!(addresses.contains(&announced_address(announced)));
        }
    }
}

/// No field but a short error code and some hosts can be read out of an OAuth body.
fn oauth(text: &str) {
    let fields = Fields::parse(text);
    assert!(fields.error().is_none_or(|code| code.len() <= 64 && !code.contains(char::is_numeric)));
    assert!(fields.sign_in_hosts().iter().all(|host| !host.contains(['/', '?', '@'])));
    let origin = Uri::from_static("https://up");
    for request in [Request::get(text), Request::post("/")].into_iter().flat_map(|it| it.body(())) {
        let head = OAuthHead::new(&request.into_parts().0, text.as_bytes(), &origin);
        assert!(head.is_none_or(|head| head.host == "up"));
    }
}

/// A host that a pattern matches is within the certificate's name constraint for that pattern.
fn pattern(text: &str) {
    let Some((pattern, host)) = text.split_once(' ') else { return };
    if let Ok(pattern) = pattern.parse::<HostPattern>()
        && let HostPattern::Name(domain) | HostPattern::Below(domain) = &pattern
        && pattern.matches(host)
    {
        let host = format!(".{}", bare_host(host).trim_end_matches('.').to_ascii_lowercase());
        assert!(host.ends_with(&format!(".{domain}")));
    }
}

fn host(text: &str) {
    let guard = Guard { listens_on_loopback: true, hosts: Vec::new(), origins: Vec::new() };
    if guard.check(text, &HeaderMap::new()).is_ok() {
        let url: Uri = format!("http://{text}/").parse().expect("an authority");
        let host = bare_host(url.host().expect("a host")).to_ascii_lowercase();
        let host = host.trim_end_matches('.');
        assert!(
            host.rsplit('.').next() == Some("localhost")
                || host.parse::<std::net::IpAddr>().is_ok()
        );
    }
}

fn price(text: &str) {
    let Ok(price) = text.parse::<Price>() else { return };
    let model = text.split('=').next().map(|model| model.trim().into());
    let usage =
        BilledUsage { input: Some(u64::MAX), output: Some(u64::MAX), ..BilledUsage::default() };
    let mut response = ModelResponse { model, usage, ..ModelResponse::default() };
    Prices::from(vec![price]).price(&ModelRequest::default(), &mut response);
    assert!(response.cost.is_some_and(|cost| (0.0..f64::INFINITY).contains(&cost.total)));
}

fn setting(text: &str) {
    assert!(parse_limit(text).unwrap_or_default() <= Duration::from_hours(24));
    let Some(pairs) = split_pairs(text) else { return };
    let encode = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
    let written = pairs.iter().map(|(name, value)| format!("{}={}", encode(name), encode(value)));
    assert_eq!(split_pairs(&Vec::from_iter(written).join(",")).as_ref(), Some(&pairs));
}

/// Checks that a server's name comes from its command or the current folder, and never from a variable
/// that the command sets.
fn command(text: &str) {
    let command = ["env", "TOKEN=opensesame"].into_iter().chain(text.split(' '));
    let name = server_name(&command.map(String::from).collect::<Vec<_>>());
    let folder = std::env::current_dir().unwrap_or_default();
    let is_given = |part: &str| text.contains(part) || folder.to_string_lossy().contains(part);
    assert!(name == "env" || !name.is_empty() && name.split('/').all(is_given), "{name:?}");
}

fn shown(text: &str) {
    let clipped = clip(text, 16);
    assert!(clipped.len() <= 16 && text.starts_with(clipped.trim_end_matches('…')));
    assert!(!printable(text).contains(char::is_control));
}

fn heads(headers: HeaderMap) {
    let (mut request, ()) = Request::new(()).into_parts();
    request.method = Method::POST;
    request.headers = headers.clone();
    let (mut response, ()) = Response::new(()).into_parts();
    response.headers = headers.clone();
    let request_head = McpHead::new(&request, "/", CLIENT.into());
    let (sessionless, ()) = Request::new(()).into_parts();
    let channel = Channel::Mcp(McpHead::new(&sessionless, "/", CLIENT.into()));
    let plan = RequestHead::new(&sessionless, channel).copy_plan();
    let response_head = ResponseHead::new(&response, plan, Some("localhost"));
    assert_eq!(request_head.session.as_ref(), response_head.session.as_deref());
    assert_ne!(request_head.session.is_some(), request_head.addresses.is_some());

    let mut forwarded = headers.clone();
    remove_hop_by_hop(&mut forwarded, upgrades(&headers));
    assert_eq!(upgrades(&forwarded), upgrades(&headers));
    assert!(
        forwarded.iter().all(|(name, value)| headers.get_all(name).iter().any(|it| it == value))
    );
    let framings = [header::CONTENT_LENGTH, header::TRANSFER_ENCODING];
    assert!(!framings.iter().all(|name| forwarded.contains_key(name)));
}
