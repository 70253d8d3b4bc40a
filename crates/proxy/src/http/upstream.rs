//! Sends requests to the one upstream, whatever host they name.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use http::uri::PathAndQuery;
use http::{HeaderValue, Request, Response, Uri, Version, header, request};
use hyper::body::Incoming;
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use toolspan_core::url::is_https;

use super::headers::is_signed;
use super::pool::{Lease, Pool};
use super::send_error::SendError;
use super::transit::RequestBody;
use crate::net::connector::{Connector, Versions};
use crate::net::tls::ClientTls;

/// A request on a connection that the server is just closing cannot be retried, so idle ones are
/// dropped first. Node and uvicorn close theirs after 5 s. TLS terminators wait 60 s or more.
const PLAIN_IDLE_LIMIT: Duration = Duration::from_secs(4);
const TLS_IDLE_LIMIT: Duration = Duration::from_secs(50);
/// HTTP/2 servers allow about 100 streams on our one connection, and a stream may stay for hours.
/// Beyond this many exchanges, new ones get HTTP/1.1 connections of their own.
const MAX_MULTIPLEXED: usize = 90;

pub struct Upstream {
    pub url: Uri,
    host: HeaderValue,
    preserves_host: bool,
    /// Whether HTTP/1.1 requests go to a proxy, and so must name their whole URL.
    is_behind_proxy: bool,
    http1: Arc<Pool>,
    /// This client uses HTTP/2 if the TLS handshake agrees on it. Only an HTTPS upstream has one.
    negotiating: Option<Client<Connector, RequestBody>>,
    proxy_authorization: Option<HeaderValue>,
}

impl Upstream {
    pub fn new(url: Uri, tls: &ClientTls, preserves_host: bool) -> Result<Self> {
        let idle_limit = if is_https(&url) { TLS_IDLE_LIMIT } else { PLAIN_IDLE_LIMIT };
        let client = |connector| {
            Client::builder(TokioExecutor::new())
                .timer(TokioTimer::new())
                .pool_timer(TokioTimer::new())
                .pool_idle_timeout(idle_limit)
                .http1_preserve_header_case(true)
                .http2_max_header_list_size(super::listener::MAX_HEAD_BYTES as u32)
                .build(connector)
        };
        let connector = Connector::new(&url, tls, Versions::Http1, true)?;
        // HTTP/2 takes the host from the URL, which must stay the upstream's.
        let negotiating = (is_https(&url) && !preserves_host)
            .then(|| Connector::new(&url, tls, Versions::Either, true));
        Ok(Self {
            host: url.authority().map_or("", |authority| authority.as_str()).parse()?,
            preserves_host,
            proxy_authorization: connector.proxy_authorization(),
            is_behind_proxy: connector.sends_to_proxy(),
            http1: Pool::new(connector, idle_limit),
            negotiating: negotiating.transpose()?.map(client),
            url,
        })
    }

    /// A request is sent again only if none of it was written. If the response comes with a lease, its
    /// body arrives only through that lease.
    pub async fn send(
        &self,
        mut head: request::Parts,
        body: RequestBody,
        dialled: &str,
        open_exchanges: usize,
    ) -> Result<(Response<Incoming>, Option<Lease>), SendError> {
        head.version = Version::HTTP_11;
        if let Some(credentials) = &self.proxy_authorization {
            head.headers.insert(header::PROXY_AUTHORIZATION, credentials.clone());
        }
        let preserves_host = self.preserves_host || is_signed(&head.headers);
        if let Some(negotiating) = &self.negotiating
            && open_exchanges <= MAX_MULTIPLEXED
            && !preserves_host
            && !head.headers.contains_key(header::UPGRADE)
        {
            head.uri = self.whole_url(&head.uri);
            head.headers.remove(header::HOST);
            return Ok((negotiating.request(Request::from_parts(head, body)).await?, None));
        }
        head.uri = if self.is_behind_proxy {
            self.whole_url(&head.uri)
        } else {
            path_of(&head.uri).into()
        };
        let preserved = if preserves_host { dialled.parse().ok() } else { None };
        head.headers.insert(header::HOST, preserved.unwrap_or_else(|| self.host.clone()));
        let (response, lease) = self.http1.send(Request::from_parts(head, body)).await?;
        Ok((response, Some(lease)))
    }

    fn whole_url(&self, target: &Uri) -> Uri {
        let mut url = self.url.clone().into_parts();
        url.path_and_query = Some(path_of(target));
        Uri::from_parts(url).expect("the upstream has a scheme and a host")
    }
}

fn path_of(target: &Uri) -> PathAndQuery {
    target.path_and_query().cloned().unwrap_or_else(|| PathAndQuery::from_static("/"))
}
