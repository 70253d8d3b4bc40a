//! What toolspan takes from the heads of a server's own API requests.

use http::header::RETRY_AFTER;
use http::{Method, StatusCode, Uri, Version, request, response};

use super::headers::text;
use crate::url::{bare_host, is_https, port_of};

/// The headers in which APIs say how many requests are left.
const REMAINING: [&str; 3] =
    ["x-ratelimit-remaining", "ratelimit-remaining", "x-rate-limit-remaining"];

pub struct ApiHead {
    pub host: String,
    pub port: u16,
    /// This is `None` for a connection whose requests cannot be read.
    pub request: Option<RequestLine>,
}

pub struct RequestLine {
    pub method: Method,
    /// The query is left out, since it often holds a credential under a name that no rule knows.
    pub path: String,
    pub is_https: bool,
    pub is_http2: bool,
}

impl ApiHead {
    pub fn of_connection(origin: &Uri) -> Self {
        let host = bare_host(origin.host().unwrap_or_default()).to_ascii_lowercase();
        Self { host, port: port_of(origin), request: None }
    }

    pub fn of_request(head: &request::Parts, origin: &Uri) -> Self {
        let request = RequestLine {
            method: head.method.clone(),
            path: head.uri.path().into(),
            is_https: is_https(origin),
            is_http2: head.version == Version::HTTP_2,
        };
        Self { request: Some(request), ..Self::of_connection(origin) }
    }
}

/// GitHub has rate-limit headers on every response, so a 403 counts only if they say to wait.
pub fn is_rate_limited(head: &response::Parts) -> bool {
    match head.status {
        StatusCode::TOO_MANY_REQUESTS => true,
        StatusCode::FORBIDDEN => {
            head.headers.contains_key(RETRY_AFTER)
                || REMAINING.iter().any(|name| text(&head.headers, *name) == Some("0"))
        }
        _ => false,
    }
}
