//! The few facts that are taken from HTTP heads. No other header is ever copied, so none can leak.

use std::net::SocketAddr;

use arrayvec::ArrayString;
use http::header::{self, AsHeaderName, HeaderName};
use http::{HeaderMap, Method, request, response};
use twox_hash::XxHash3_64;

use super::encoding::Encoding;
use super::model::ModelHead;
use super::traceparent::TraceContext;
use crate::digest::Digest;

/// A longer session id is replaced by its hash: it is likely to be a signed token.
const MAX_SESSION_BYTES: usize = 128;
const MAX_PROTOCOL_BYTES: usize = 32;

// A name given as text is parsed again at every lookup.
pub static SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
pub static FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
pub static FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");
static PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
static LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");
static TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");

/// A hash of the URL that a legacy client posts to. It is quick, not secret, and never written.
pub type Address = u64;

/// Held inline, so that a head crosses to the observer as one allocation.
pub type SessionId = ArrayString<MAX_SESSION_BYTES>;

pub struct RequestHead {
    pub method: Method,
    /// Whether its path is the upstream URL's, as against OAuth's or another's.
    pub is_to_endpoint: bool,
    /// For a POST with no session header: where a legacy client would name its session.
    pub addresses: Option<[Address; 2]>,
    pub client: SocketAddr,
    pub http2: bool,
    /// The hash of its `Last-Event-ID`.
    pub resumes_after: Option<Digest>,
    pub session: Option<SessionId>,
    pub protocol: Option<ArrayString<MAX_PROTOCOL_BYTES>>,
    pub parent: Option<TraceContext>,
    /// At a model tap, if it asks for inference.
    pub model: Option<Box<ModelHead>>,
    pub body: BodyType,
}

pub struct ResponseHead {
    pub status: u16,
    /// The session that it starts.
    pub session: Option<Box<SessionId>>,
    pub oauth: Option<Box<OAuth>>,
    pub body: BodyType,
}

/// On a challenge, or on the protected resource metadata.
pub struct OAuth {
    /// The host and port that the client dialled.
    pub dialled: String,
    /// Where a challenge says that the metadata is. With none, the body is the metadata.
    pub metadata_url: Option<String>,
}

#[derive(Clone, Copy)]
pub struct BodyType {
    pub media: Media,
    pub encoding: Encoding,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Media {
    Json,
    EventStream,
    Other,
}

impl RequestHead {
    pub fn new(head: &request::Parts, endpoint_path: &str, client: SocketAddr) -> Self {
        let (headers, path, session) = (&head.headers, head.uri.path(), session(&head.headers));
        Self {
            method: head.method.clone(),
            is_to_endpoint: path.trim_end_matches('/') == endpoint_path.trim_end_matches('/'),
            addresses: head
                .uri
                .path_and_query()
                .filter(|_| head.method == Method::POST && session.is_none())
                .map(|target| addresses(target.as_str())),
            client,
            http2: head.version == http::Version::HTTP_2,
            resumes_after: headers.get(&LAST_EVENT_ID).map(|id| Digest::of(&[id.as_bytes()])),
            session,
            protocol: text(headers, &PROTOCOL_VERSION).and_then(|version| version.parse().ok()),
            parent: trace_context(headers),
            model: None,
            body: BodyType::of(headers),
        }
    }
}

impl ResponseHead {
    pub fn new(
        head: &response::Parts,
        had_session: bool,
        is_metadata: bool,
        dialled: &str,
    ) -> Self {
        let metadata_url = |challenge: &http::HeaderValue| {
            let (_, rest) = challenge.to_str().ok()?.split_once("resource_metadata=")?;
            rest.trim_start_matches('"').split(['"', ',']).next().map(String::from)
        };
        let metadata_url =
            head.headers.get_all(header::WWW_AUTHENTICATE).iter().find_map(metadata_url);
        Self {
            status: head.status.as_u16(),
            session: if had_session { None } else { session(&head.headers).map(Box::new) },
            oauth: (is_metadata || metadata_url.is_some())
                .then(|| Box::new(OAuth { dialled: dialled.into(), metadata_url })),
            body: BodyType::of(&head.headers),
        }
    }
}

impl BodyType {
    fn of(headers: &HeaderMap) -> Self {
        let media = text(headers, header::CONTENT_TYPE)
            .and_then(|value| value.split(';').next())
            .unwrap_or_default();
        let media = match media.trim().to_ascii_lowercase().as_str() {
            "text/event-stream" => Media::EventStream,
            json if json.ends_with("json") => Media::Json,
            _ => Media::Other,
        };
        Self {
            media,
            encoding: Encoding::named(text(headers, header::CONTENT_ENCODING).unwrap_or_default()),
        }
    }
}

/// Stands for the URL in an `endpoint` event. It is among the `addresses` of the requests made to it.
pub fn announced_address(url: &str) -> Address {
    let url = url.split_once('#').map_or(url, |(sent, _fragment)| sent);
    let after_origin = url
        .split_once("://")
        .filter(|(scheme, _)| !scheme.contains(['/', '?']))
        .map(|(_, rest)| &rest[rest.find('/').unwrap_or(0)..]);
    let target = after_origin.unwrap_or(url);
    addresses(target)[usize::from(!target.starts_with('/'))]
}

/// The whole path and query, and the last part alone, which is all that a relative URL tells.
fn addresses(target: &str) -> [Address; 2] {
    let last_part = target
        .split_once('?')
        .map_or_else(|| target.rsplit('/').next().unwrap_or(target), |(_, query)| query);
    [target, last_part].map(|text| XxHash3_64::oneshot(text.as_bytes()))
}

pub fn text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// The host and port that the client asked for, in either version of HTTP.
pub fn dialled(head: &request::Parts) -> Option<&str> {
    let named = head.uri.authority().map(|authority| authority.as_str());
    named.or_else(|| text(&head.headers, header::HOST))
}

pub fn session(headers: &HeaderMap) -> Option<SessionId> {
    let id = text(headers, &SESSION_ID).filter(|id| !id.is_empty())?;
    id.parse().or_else(|_| Digest::of(&[id.as_bytes()]).to_string().parse()).ok()
}

pub fn trace_context(headers: &HeaderMap) -> Option<TraceContext> {
    TraceContext::parse(text(headers, &TRACEPARENT)?, text(headers, "tracestate"))
}

#[test]
fn an_announced_fragment_is_no_part_of_the_address() {
    assert!(addresses("/m?s=1").contains(&announced_address("http://up/m?s=1#top")));
}
