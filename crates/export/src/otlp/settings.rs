//! The settings of export: where each signal goes, how it is batched, and how long an exit waits.

use std::time::Duration;

use http::{HeaderMap, HeaderValue, Uri, header};
use opentelemetry_sdk::metrics::Temporality;
use toolspan_core::ids::{Digest, Key};
use toolspan_proxy::net::tls::ClientTls;

const USER_AGENT: &str = concat!("toolspan/", env!("CARGO_PKG_VERSION"));

#[derive(Clone, Debug)]
pub struct Collectors {
    pub traces: Option<Collector>,
    pub metrics: Option<MetricsExport>,
    pub logs: Option<Collector>,
    /// How long a span waits for others to share its request.
    pub batch_delay: Duration,
    /// The most spans in one request.
    pub batch_spans: usize,
    pub closing: Closing,
}

/// How export behaves once the process has begun to exit.
#[derive(Clone, Copy, Debug)]
pub struct Closing {
    /// How long to wait for an answer from a collector that is not known to be slow.
    pub silence: Duration,
    /// Whether to keep retrying a collector that has been reached before.
    pub retries: bool,
}

impl Closing {
    /// How long to wait for an answer, given how long the last one took.
    pub(crate) fn answer_limit(self, last_round_trip: Duration) -> Duration {
        self.silence.max(3 * last_round_trip)
    }
}

#[derive(Clone, Debug)]
pub struct MetricsExport {
    pub collector: Collector,
    pub temporality: Temporality,
    pub interval: Duration,
    /// A push follows a change after this time, unless the interval ends first.
    pub after_change: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct Collector {
    /// Over HTTP, this includes the signal's path, such as `/v1/traces`.
    pub url: Uri,
    pub protocol: Protocol,
    pub headers: HeaderMap,
    pub gzip: bool,
    pub timeout: Duration,
    pub tls: ClientTls,
    /// Whether the user named no endpoint. It is then normal that nothing listens there.
    pub is_default: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    HttpProtobuf,
    HttpJson,
    Grpc,
}

impl Collector {
    /// Identifies the endpoint and its headers. Another API key may belong to another account.
    pub fn digest(&self, key: &Key) -> Digest {
        let mut headers: Vec<_> =
            self.headers.iter().map(|(name, value)| [name.as_ref(), value.as_bytes()]).collect();
        headers.sort();
        key.derive(&[&[self.url.to_string().as_bytes()], headers.as_flattened()].concat())
    }

    /// The URL without its path and query, which may hold a key.
    pub fn origin(&self) -> String {
        format!(
            "{}://{}",
            self.url.scheme_str().unwrap_or_default(),
            self.url.authority().map_or("", |authority| authority.as_str())
        )
    }

    /// The user's headers, with toolspan's `User-Agent` unless the user gave one.
    pub(super) fn request_headers(&self) -> HeaderMap {
        let mut headers = self.headers.clone();
        headers.entry(header::USER_AGENT).or_insert(HeaderValue::from_static(USER_AGENT));
        headers
    }
}
