//! Passes the requests of one opened connection to one connection with its host.
//!
//! Headers pass as they are, even the hop-by-hop ones, so signed requests stay valid. The proxy never answers for the
//! host: if the host's connection fails, the client's fails too.

use std::error::Error;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use http::{Request, Response, Uri};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::client::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use toolspan_core::record::CloseReason;
use toolspan_core::text::with_causes;
use toolspan_core::wire::heads::Channel;

use super::router::{Route, Router};
use crate::http::{CopiedBody, RequestBody, Traffic, Transit};
use crate::net::Io;

/// The largest body that is read before its request is routed.
const MAX_ROUTING_BYTES: u64 = 64 << 10;
/// These limits on a head are above those of common servers and clients.
const MAX_HEADERS: usize = 1000;
const MAX_HEADER_LIST_BYTES: u32 = 400 << 10;
/// The host's own limit applies too, on its connection.
const MAX_STREAMS: u32 = 1000;

pub struct Relay {
    pub router: Box<dyn Router>,
    /// The traffic that requests with no route belong to. Nothing of them is read.
    pub unrouted: Arc<Traffic>,
}

/// A connection to a host.
pub struct HostConnection {
    sender: Sender,
    /// This is cancelled once the connection takes no more requests.
    closed: CancellationToken,
    has_asked_for_upgrade: AtomicBool,
}

enum Sender {
    Http1(Mutex<http1::SendRequest<RequestBody>>),
    Http2(http2::SendRequest<RequestBody>),
}

impl Relay {
    pub async fn serve(
        self: Arc<Self>,
        origin: Uri,
        address: SocketAddr,
        is_http2: bool,
        client: impl Io + 'static,
        upstream: impl Io + 'static,
    ) -> Result<(), Box<dyn Error + Send + Sync>> {
        let host = Arc::new(HostConnection::new(upstream, is_http2).await?);
        let service = service_fn(|request| {
            let (relay, host, origin) = (self.clone(), host.clone(), origin.clone());
            async move { relay.forward(request, &host, &origin, address).await }
        });
        let mut http = auto::Builder::new(TokioExecutor::new());
        http.http1().max_headers(MAX_HEADERS).preserve_header_case(true).auto_date_header(false);
        http.http2()
            .max_header_list_size(MAX_HEADER_LIST_BYTES)
            .max_concurrent_streams(MAX_STREAMS)
            .auto_date_header(false);
        let mut connection =
            pin!(http.serve_connection_with_upgrades(TokioIo::new(client), service));
        tokio::select! {
            biased;
            served = &mut connection => return served,
            () = host.closed.cancelled() => {}
        }
        // An upgrade ends the host's HTTP too, but a shutdown would spoil the response's headers.
        if !host.has_asked_for_upgrade.load(Relaxed) {
            connection.as_mut().graceful_shutdown();
        }
        connection.await
    }

    /// Sends a request that is not observed.
    pub async fn pass(
        &self,
        request: Request<Incoming>,
        host: &HostConnection,
    ) -> hyper::Result<Response<CopiedBody>> {
        let (mut head, body) = request.into_parts();
        let transit = Transit::begin(&self.unrouted, Channel::Http, &mut head, &body.size_hint());
        let body = transit.request_body(&mut head, body, None).await?;
        host.send(Request::from_parts(head, body), transit).await
    }

    /// Sends a request, which the router may give to an observer.
    pub async fn forward(
        &self,
        request: Request<Incoming>,
        host: &HostConnection,
        origin: &Uri,
        client: SocketAddr,
    ) -> hyper::Result<Response<CopiedBody>> {
        let (mut head, body) = request.into_parts();
        let size = body.size_hint();
        let begin = |head: &mut _, body: Option<&[u8]>| {
            let route = self.router.route(head, body, origin, client);
            let Route { traffic, channel, filter, watch } =
                route.unwrap_or_else(|| Route::new(self.unrouted.clone(), Channel::Http));
            let mut transit = Transit::begin(&traffic, channel, head, &size);
            transit.watch = watch;
            (transit, filter)
        };
        let is_small = size.exact().is_some_and(|size| size <= MAX_ROUTING_BYTES);
        let (body, transit) = if is_small && self.router.needs_body(&head, origin) {
            let body = body.collect().await?.to_bytes();
            let (transit, filter) = begin(&mut head, Some(&body));
            (transit.whole_request_body(&mut head, body, filter.as_ref()), transit)
        } else {
            let (transit, filter) = begin(&mut head, None);
            (transit.request_body(&mut head, body, filter.as_ref()).await?, transit)
        };
        host.send(Request::from_parts(head, body), transit).await
    }
}

impl HostConnection {
    pub async fn new(io: impl Io + 'static, is_http2: bool) -> hyper::Result<Self> {
        let (io, closed) = (TokioIo::new(io), CancellationToken::new());
        let closing = closed.clone().drop_guard();
        let sender = if is_http2 {
            let (sender, connection) = http2::Builder::new(TokioExecutor::new())
                .max_header_list_size(MAX_HEADER_LIST_BYTES)
                .handshake(io)
                .await?;
            tokio::spawn(async { (connection.await, drop(closing)) });
            Sender::Http2(sender)
        } else {
            let (sender, connection) = http1::Builder::new()
                .max_headers(MAX_HEADERS)
                .preserve_header_case(true)
                .allow_spaces_after_header_name_in_responses(true)
                .allow_obsolete_multiline_headers_in_responses(true)
                .handshake(io)
                .await?;
            tokio::spawn(async { (connection.with_upgrades().await, drop(closing)) });
            Sender::Http1(Mutex::new(sender))
        };
        Ok(Self { sender, closed, has_asked_for_upgrade: AtomicBool::new(false) })
    }

    async fn send(
        &self,
        request: Request<RequestBody>,
        transit: Transit,
    ) -> hyper::Result<Response<CopiedBody>> {
        self.has_asked_for_upgrade.store(transit.asks_for_upgrade(), Relaxed);
        let response = self.sender.send(request).await.inspect_err(|error| {
            transit.exchange.ended(CloseReason::Broken, Some(with_causes(error)));
        })?;
        let (mut head, body) = response.into_parts();
        let responded = transit.respond(&mut head, body, None);
        self.has_asked_for_upgrade.store(responded.is_upgraded, Relaxed);
        Ok(Response::from_parts(head, responded.body))
    }
}

impl Sender {
    async fn send(&self, request: Request<RequestBody>) -> hyper::Result<Response<Incoming>> {
        match self {
            Self::Http1(sender) => {
                let mut sender = sender.lock().await;
                sender.ready().await?;
                sender.send_request(request).await
            }
            Self::Http2(sender) => sender.clone().send_request(request).await,
        }
    }
}
