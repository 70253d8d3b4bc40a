//! Opens one connection if it leads to a named host, and otherwise tunnels it.
//!
//! The handshake with the host comes first. Until it has succeeded, the client has been sent nothing, so
//! its ClientHello can still go through a tunnel instead.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::{Context, Result};
use http::uri::Scheme;
use http::{HeaderMap, Uri};
use rustls::client::ResolvesClientCert;
use rustls::pki_types::ServerName;
use rustls::server::{Accepted, ClientHello};
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, SignatureScheme};
use tokio::io::{AsyncBufReadExt, BufReader, split};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};
use tokio_rustls::server::StartHandshake;
use tokio_rustls::{TlsConnector, client};
use toolspan_core::record::CloseReason;
use toolspan_core::url::port_of;

use super::authority::Authority;
use super::dial::Dialer;
use super::hello::{self, Fingerprint};
use super::host_log::{HostLog, Obstacle};
use super::host_pattern::plain_host;
use super::plain::{begins_with_request, starts_like_http};
use super::relay::Relay;
use super::report::Report;
use super::socket::{Socket, copy_both_ways, tunnel};
use crate::net::reset::Resetter;
use crate::net::tls::server_config;

/// How long each step may take: the client's hello, and the handshake with either side.
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(30);
/// Node checks a certificate after the handshake, and then just closes the connection. So a client that
/// closes this soon, having sent nothing, has refused the certificate.
const REFUSAL_WINDOW: Duration = Duration::from_secs(2);
const HTTP2: &[u8] = b"h2";
const HTTP1: &[u8] = b"http/1.1";

pub struct Opener {
    pub authority: Authority,
    pub dialer: Dialer,
    /// Verifies hosts against the roots that the child trusts.
    pub upstream_tls: ClientConfig,
    pub log: Arc<HostLog>,
    pub relay: Arc<Relay>,
}

/// A `CONNECT` request that has been accepted.
pub struct Connect {
    pub origin: Uri,
    pub headers: HeaderMap,
    pub client: SocketAddr,
    pub report: Report,
}

impl Connect {
    pub fn host(&self) -> String {
        plain_host(self.origin.host().unwrap_or_default())
    }
}

impl Opener {
    pub async fn serve(&self, connect: Connect, mut client: Socket, upstream: Socket) {
        if connect.report.is_on() && begins_with_request(&mut client, &upstream).await {
            self.serve_plain(connect, client, upstream).await;
        } else if self.authority.covers(&connect.host()) {
            self.serve_named(connect, client, upstream).await;
        } else {
            tunnel(client, upstream, &connect.report).await;
        }
    }

    async fn serve_plain(&self, connect: Connect, client: Socket, upstream: Socket) {
        connect.report.hand_over();
        let mut origin = connect.origin.into_parts();
        origin.scheme = Some(Scheme::HTTP);
        let Ok(origin) = Uri::from_parts(origin) else { return };
        let Ok((tcp, resetter)) = Resetter::attach(client.tcp) else { return };
        let client = Socket { tcp, ..client }.rewound();
        let served = self.relay.clone().serve(origin, connect.client, false, client, upstream.tcp);
        if let Err(error) = served.await {
            resetter.pass_on(&*error);
        }
    }

    async fn serve_named(&self, connect: Connect, mut client: Socket, upstream: Socket) {
        let (host, port) = (connect.host(), port_of(&connect.origin));
        // In some protocols the server speaks first, and no hello will come.
        let accepted = tokio::select! {
            accepted = timeout(HANDSHAKE_LIMIT, hello::read(&mut client)) => accepted.ok().flatten(),
            () = upstream.speaks() => None,
        };
        let can_open = |accepted: &Accepted| {
            let hello = accepted.client_hello();
            is_http_for(&hello, &host)
                && !self.log.must_tunnel(&host, port, Fingerprint::of(&hello))
        };
        let Some(accepted) = accepted.filter(can_open) else {
            return tunnel(client, upstream, &connect.report).await;
        };

        let asked = Arc::new(CertificateRequest::default());
        let protocols = http_protocols(&accepted.client_hello());
        let secured = self.secure(upstream.tcp, &host, protocols, asked.clone()).await;
        match secured {
            _ if asked.0.load(Relaxed) => self.log.note_mutual_tls(&host, port),
            Err(error) => self.log.note(&host, Obstacle::Handshake(format!("{error:#}"))),
            Ok(upstream) => return self.open(connect, accepted, client.tcp, upstream).await,
        }
        match self.dialer.dial(&connect.origin, &connect.headers).await {
            Ok(upstream) => tunnel(client, upstream, &connect.report).await,
            Err(error) => {
                connect.report.ended(CloseReason::Unreachable, Some(format!("{error:#}")))
            }
        }
    }

    pub async fn secure(
        &self,
        tcp: TcpStream,
        host: &str,
        protocols: Vec<Vec<u8>>,
        asked: Arc<CertificateRequest>,
    ) -> Result<client::TlsStream<TcpStream>> {
        let mut config = self.upstream_tls.clone();
        config.alpn_protocols = protocols;
        config.client_auth_cert_resolver = asked;
        let name = ServerName::try_from(host)?.to_owned();
        let handshake = TlsConnector::from(Arc::new(config)).connect(name, tcp);
        Ok(timeout(HANDSHAKE_LIMIT, handshake).await.context("it did not answer")??)
    }

    async fn open(
        &self,
        connect: Connect,
        accepted: Accepted,
        client: TcpStream,
        upstream: client::TlsStream<TcpStream>,
    ) {
        let (host, fingerprint) = (connect.host(), Fingerprint::of(&accepted.client_hello()));
        let note_refusal = || {
            self.log.note_refusal(&host, fingerprint);
            let detail = "the client refused toolspan's certificate";
            connect.report.ended(CloseReason::Broken, Some(detail.into()));
        };
        // The client gets the protocol that the host chose, so requests need no translation.
        let protocol = upstream.get_ref().1.alpn_protocol();
        let is_http2 = protocol == Some(HTTP2);
        let config = self.authority.issue(&host).and_then(|leaf| server_config(leaf, protocol));
        let Ok(mut config) = config else { return note_refusal() };
        // The next connection has another certificate, so it could not resume this session.
        config.send_tls13_tickets = 0;
        let Ok((client, resetter)) = Resetter::attach(client) else { return };
        let handshake = StartHandshake::from_parts(accepted, client).into_stream(Arc::new(config));
        let Ok(Ok(client)) = timeout(HANDSHAKE_LIMIT, handshake).await else {
            return note_refusal();
        };

        let (mut client, mut upstream) = (BufReader::new(client), BufReader::new(upstream));
        let secured_at = Instant::now();
        let is_http = tokio::select! {
            first = client.fill_buf() => match first {
                Ok(first @ [_, ..]) => is_http2 || starts_like_http(first),
                _ if secured_at.elapsed() < REFUSAL_WINDOW => return note_refusal(),
                _ => return,
            },
            _ = upstream.fill_buf(), if !is_http2 => false,
        };
        let served = if is_http {
            self.log.note_opened(&host, fingerprint);
            let Connect { origin, client: address, report, .. } = connect;
            report.hand_over();
            self.relay.clone().serve(origin, address, is_http2, client, upstream).await
        } else {
            copy_both_ways(split(client), split(upstream), &connect.report)
                .await
                .map_err(Into::into)
        };
        if let Err(error) = served {
            resetter.pass_on(&*error);
        }
    }
}

/// Whether the client wants HTTP from `host`, the host that it named in its `CONNECT`.
fn is_http_for(hello: &ClientHello, host: &str) -> bool {
    hello.server_name().is_none_or(|name| plain_host(name) == host)
        && (hello.alpn().is_none() || !http_protocols(hello).is_empty())
}

fn http_protocols(hello: &ClientHello) -> Vec<Vec<u8>> {
    let offered = hello.alpn().into_iter().flatten();
    offered.filter(|protocol| [HTTP2, HTTP1].contains(protocol)).map(Vec::from).collect()
}

/// Notes that the host asked for a client certificate. toolspan has none to give.
#[derive(Debug, Default)]
pub struct CertificateRequest(AtomicBool);

impl ResolvesClientCert for CertificateRequest {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.0.store(true, Relaxed);
        None
    }

    fn has_certs(&self) -> bool {
        true
    }
}
