//! Reads the head of an HTTP request to an MCP server.

use std::net::SocketAddr;

use arrayvec::ArrayString;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName, Method, Version, request};
use twox_hash::XxHash3_64;

use super::caller::Caller;
use super::headers::text;
use crate::ids::Digest;

/// A longer session id is likely to be a signed token, so its hash is used instead.
const MAX_SESSION_BYTES: usize = 128;
const MAX_PROTOCOL_BYTES: usize = 32;
const MAX_CREDENTIAL_BYTES: usize = 4096;
const MAX_CREDENTIAL_HEADERS: usize = 4;
/// A header whose name ends so holds a credential.
const CREDENTIAL_ENDINGS: [&str; 8] = [
    "authorization",
    "api-key",
    "apikey",
    "access-key",
    "subscription-key",
    "token",
    "secret",
    "password",
];

static SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
static PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
static LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");

/// A hash of the URL that a client of the legacy HTTP+SSE transport posts to. That URL is all that
/// names its session. The hash is fast rather than secure, and is never written anywhere.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PostAddress(u64);

/// The id is held inline, so that a whole head takes one allocation.
pub type SessionId = ArrayString<MAX_SESSION_BYTES>;

pub struct McpHead {
    pub method: Method,
    /// Whether the path is that of the upstream's URL. OAuth and other services use other paths.
    pub is_to_endpoint: bool,
    /// Two hashes of this URL, to compare with the URL that a legacy server announced. They are set
    /// only for a POST with no session header.
    pub addresses: Option<[PostAddress; 2]>,
    pub client: SocketAddr,
    /// This is empty unless the user asked to know who calls.
    pub caller: Caller,
    pub http2: bool,
    /// The hash of the `Last-Event-ID` header.
    pub resumes_after: Option<Digest>,
    pub session: Option<SessionId>,
    pub protocol: Option<ArrayString<MAX_PROTOCOL_BYTES>>,
    /// The client's tokens and keys. They are copied only to be masked, and are never recorded.
    pub credentials: Box<[Box<str>]>,
}

impl McpHead {
    pub fn new(head: &request::Parts, endpoint_path: &str, client: SocketAddr) -> Self {
        let headers = &head.headers;
        let session = session(headers);
        let may_be_legacy = head.method == Method::POST && session.is_none();
        let target = if may_be_legacy { head.uri.path_and_query() } else { None };
        Self {
            method: head.method.clone(),
            is_to_endpoint: is_to_endpoint(head, endpoint_path),
            addresses: target.map(|target| addresses(target.as_str())),
            client,
            caller: Caller::default(),
            http2: head.version == Version::HTTP_2,
            resumes_after: headers.get(&LAST_EVENT_ID).map(|id| Digest::of(&[id.as_bytes()])),
            session,
            protocol: text(headers, &PROTOCOL_VERSION).and_then(|version| version.parse().ok()),
            credentials: credentials(headers).into(),
        }
    }
}

fn credentials(headers: &HeaderMap) -> Vec<Box<str>> {
    let values = headers
        .iter()
        .filter(|(name, _)| CREDENTIAL_ENDINGS.iter().any(|end| name.as_str().ends_with(end)))
        .filter_map(|(_, value)| value.to_str().ok());
    let mut found = Vec::new();
    for value in values.take(MAX_CREDENTIAL_HEADERS) {
        let (scheme, token) = value.split_once(' ').unwrap_or(("", value));
        if token.len() <= MAX_CREDENTIAL_BYTES {
            found.push(token.into());
            if scheme.eq_ignore_ascii_case("basic") {
                found.extend(password_in(token));
            }
        }
    }
    found
}

fn password_in(login: &str) -> Option<Box<str>> {
    let decoded = BASE64_STANDARD.decode(login).ok()?;
    Some(str::from_utf8(&decoded).ok()?.split_once(':')?.1.into())
}

pub fn is_to_endpoint(head: &request::Parts, endpoint_path: &str) -> bool {
    head.uri.path().trim_end_matches('/') == endpoint_path.trim_end_matches('/')
}

/// Whether a post has the headers that MCP's Streamable HTTP transport requires.
pub fn looks_like_mcp(headers: &HeaderMap) -> bool {
    let accepts_both = text(headers, http::header::ACCEPT).is_some_and(|types| {
        types.contains("application/json") && types.contains("text/event-stream")
    });
    accepts_both || headers.contains_key(&SESSION_ID)
}

pub fn session(headers: &HeaderMap) -> Option<SessionId> {
    let id = text(headers, &SESSION_ID).filter(|id| !id.is_empty())?;
    id.parse().or_else(|_| Digest::of(&[id.as_bytes()]).to_string().parse()).ok()
}

/// The address of the URL in an `endpoint` event. A request to that URL has it among its
/// [`McpHead::addresses`].
pub fn announced_address(url: &str) -> PostAddress {
    let url = url.split_once('#').map_or(url, |(sent, _fragment)| sent);
    let after_origin = url
        .split_once("://")
        .filter(|(scheme, _)| !scheme.contains(['/', '?']))
        .map(|(_, rest)| &rest[rest.find('/').unwrap_or(0)..]);
    let target = after_origin.unwrap_or(url);
    let [whole, last_part] = addresses(target);
    if target.starts_with('/') { whole } else { last_part }
}

/// Gives two hashes. The first is of the whole path and query. The second is of the query, or else
/// of the last path segment, because a relative URL may have only that part.
fn addresses(target: &str) -> [PostAddress; 2] {
    let last_part = match target.split_once('?') {
        Some((_, query)) => query,
        None => target.rsplit('/').next().unwrap_or(target),
    };
    [target, last_part].map(|text| PostAddress(XxHash3_64::oneshot(text.as_bytes())))
}

#[test]
fn an_announced_fragment_is_no_part_of_the_address() {
    assert!(addresses("/m?s=1").contains(&announced_address("http://up/m?s=1#top")));
}

#[test]
fn credentials_are_taken_from_any_header_that_is_named_for_one() {
    for (name, value, expected) in [
        ("authorization", "Bearer a", &["a"][..]),
        ("authorization", "Basic bWU6cHc=", &["bWU6cHc=", "pw"]),
        ("x-goog-api-key", "a", &["a"]),
        ("x-auth-token", "a", &["a"]),
        ("idempotency-key", "a", &[]),
    ] {
        let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
        assert_eq!(credentials(&headers).join(" "), expected.join(" "), "{name}");
    }
}
