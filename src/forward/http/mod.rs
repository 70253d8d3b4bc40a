//! A reverse proxy for one upstream. It streams both ways, times nothing out once it has begun,
//! and never sends a request twice.

mod body;
pub mod endpoint;
mod exchange;
pub mod guard;
pub mod headers;
pub mod listener;
mod proxy;
mod upstream;

pub use self::exchange::Traffic;
pub use self::proxy::{Proxy, Service};
pub use self::upstream::Upstream;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use http::{Response, StatusCode};
use http_body_util::Full;

/// A response of our own. Its text may quote the request, so it must never be taken for a page.
pub fn plain_text(status: StatusCode, text: impl Into<Bytes>) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(text.into()));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
