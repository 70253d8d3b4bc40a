//! Answers the requests that clients address to the proxy itself.

use std::net::SocketAddr;
use std::sync::{Arc, Once};

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::uri::{PathAndQuery, Scheme};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, Uri, header};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use log::warn;
use rustls::pki_types::CertificateDer;
use tokio_util::task::TaskTracker;
use toolspan_core::ids::{Digest, Key};
use toolspan_core::record::CloseReason;
use toolspan_core::redact::proxy_credentials;
use toolspan_core::text::with_causes;
use toolspan_core::url::is_https;
use toolspan_core::wire::headers::text;

use super::authority::Authority;
use super::dial::{Dialer, Refusal, connect};
use super::host_log::{HostLog, Obstacle};
use super::host_pattern::plain_host;
use super::opening::{Connect, Opener};
use super::relay::{HostConnection, Relay};
use super::report::Report;
use super::router::Router;
use super::socket::Socket;
use crate::http::listener::{HangUp, into_tcp};
use crate::http::{CopiedBody, Traffic, own_response};
use crate::net::reset::is_reset;
use crate::net::tls::client_config;

type Reply = Response<Either<CopiedBody, Full<Bytes>>>;

pub struct Settings {
    /// Clients must present this.
    pub secret: Key,
    pub authority: Authority,
    pub dialer: Dialer,
    /// The roots that the child would have trusted.
    pub roots: Vec<CertificateDer<'static>>,
    pub router: Box<dyn Router>,
    /// The traffic that requests with no route belong to.
    pub unrouted: Arc<Traffic>,
    /// Whether every connection is reported to `unrouted`, and plain HTTP is routed too.
    pub sees_all: bool,
    pub log: Arc<HostLog>,
    /// The connections to named hosts are added to this, so that a caller can wait for them.
    pub connections: TaskTracker,
}

pub struct HttpsProxy {
    credentials: String,
    opener: Opener,
    sees_all: bool,
    connections: TaskTracker,
    first_wrong_secret: Once,
}

impl HttpsProxy {
    pub fn new(settings: Settings) -> Result<Self> {
        let Settings {
            secret,
            authority,
            dialer,
            roots,
            router,
            unrouted,
            sees_all,
            log,
            connections,
        } = settings;
        let relay = Arc::new(Relay { router, unrouted });
        Ok(Self {
            credentials: proxy_credentials(secret),
            opener: Opener { authority, dialer, upstream_tls: client_config(roots)?, log, relay },
            sees_all,
            connections,
            first_wrong_secret: Once::new(),
        })
    }

    /// The value for `HTTPS_PROXY`, if the proxy listens at `address`. It holds the secret.
    pub fn url(&self, address: SocketAddr) -> String {
        format!("http://{}@{address}", self.credentials)
    }

    pub async fn answer(
        self: Arc<Self>,
        mut request: Request<Incoming>,
        client: SocketAddr,
    ) -> Reply {
        if !self.has_secret(request.headers()) {
            return self.challenge(request.headers());
        }
        request.headers_mut().remove(header::PROXY_AUTHORIZATION);
        let Some(origin) = origin_of(&request) else {
            let usage =
                "this is an HTTPS proxy; send CONNECT HOST:PORT, or a request with a whole URL";
            return own_response(StatusCode::BAD_REQUEST, usage);
        };
        let report = if self.sees_all {
            Report::begin(&self.opener.relay.unrouted, &origin)
        } else {
            Report::default()
        };
        match *request.method() {
            Method::CONNECT => self.connect(request, origin, client, report).await,
            _ => self.pass(request, &origin, client, report).await,
        }
    }

    /// The target is dialled before the client gets its answer, so that it learns of a failure.
    async fn connect(
        self: Arc<Self>,
        mut request: Request<Incoming>,
        origin: Uri,
        client: SocketAddr,
        report: Report,
    ) -> Reply {
        let upgrade = hyper::upgrade::on(&mut request);
        let connect = Connect { origin, headers: request.into_parts().0.headers, client, report };
        let upstream = match self.opener.dialer.dial(&connect.origin, &connect.headers).await {
            Ok(upstream) => upstream,
            Err(error) => return self.unreachable(&connect.origin, &error, &connect.report),
        };
        let tracker =
            self.opener.authority.covers(&connect.host()).then(|| self.connections.token());
        tokio::spawn(async move {
            if let Some((tcp, received)) = upgrade.await.ok().and_then(into_tcp) {
                self.opener
                    .serve(connect, Socket { tcp, received: received.into() }, upstream)
                    .await;
            }
            drop(tracker);
        });
        Response::new(Either::Right(Full::default()))
    }

    /// Passes on a request with a whole URL. Some clients send even HTTPS requests to a proxy in that form.
    async fn pass(
        &self,
        mut request: Request<Incoming>,
        origin: &Uri,
        client: SocketAddr,
        report: Report,
    ) -> Reply {
        let (mut reply, hang_up) = match self.next_hop(&mut request, origin).await {
            Err(error) => (self.unreachable(origin, &error, &report), HangUp::Reset),
            Ok(host) => {
                report.hand_over();
                let relay = &self.opener.relay;
                let sent = if self.sees_all {
                    relay.forward(request, &host, origin, client).await
                } else {
                    relay.pass(request, &host).await
                };
                match sent {
                    Ok(response) => return response.map(Either::Left),
                    Err(error) => (
                        own_response(StatusCode::BAD_GATEWAY, &with_causes(&error)),
                        if is_reset(&error) { HangUp::Reset } else { HangUp::Close },
                    ),
                }
            }
        };
        // A wrapped server would mistake our error status for its API's answer. Without a proxy, its
        // connection would have failed, so it fails here too.
        if self.sees_all {
            reply.extensions_mut().insert(hang_up);
        }
        reply
    }

    /// Connects to the user's proxy or else to `origin`, and puts the request in the form that it expects.
    async fn next_hop(
        &self,
        request: &mut Request<Incoming>,
        origin: &Uri,
    ) -> Result<HostConnection> {
        if let Some(proxy) = self.opener.dialer.proxy_for(origin) {
            if let Some(credentials) = proxy.basic_auth() {
                request.headers_mut().insert(header::PROXY_AUTHORIZATION, credentials.clone());
            }
            return Ok(HostConnection::new(connect(proxy.uri()).await?, false).await?);
        }
        let path = request.uri().path_and_query().cloned();
        *request.uri_mut() = path.unwrap_or(PathAndQuery::from_static("/")).into();
        request.headers_mut().remove("proxy-connection");
        let tcp = connect(origin).await?;
        if !is_https(origin) {
            return Ok(HostConnection::new(tcp, false).await?);
        }
        let name = plain_host(origin.host().unwrap_or_default());
        let secured = self.opener.secure(tcp, &name, Vec::new(), Arc::default()).await?;
        Ok(HostConnection::new(secured, false).await?)
    }

    fn unreachable(&self, origin: &Uri, error: &anyhow::Error, report: &Report) -> Reply {
        let (host, reason) = (plain_host(origin.host().unwrap_or_default()), format!("{error:#}"));
        if self.opener.authority.covers(&host) {
            self.opener.log.note(&host, Obstacle::Unreachable(reason.clone()));
        }
        let status = error.downcast_ref().map_or(StatusCode::BAD_GATEWAY, |&Refusal(it)| it);
        let reply = own_response(status, &format!("cannot reach {host}: {reason}"));
        report.ended(CloseReason::Unreachable, Some(reason));
        reply
    }

    /// Compares hashes, so that the time it takes says nothing of the secret.
    fn has_secret(&self, headers: &HeaderMap) -> bool {
        let given = text(headers, header::PROXY_AUTHORIZATION)
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"))
            .and_then(|(_, encoded)| BASE64_STANDARD.decode(encoded.trim()).ok());
        given.is_some_and(|given| {
            Digest::of(&[&given]) == Digest::of(&[self.credentials.as_bytes()])
        })
    }

    /// Some clients, such as git, send their credentials only after this challenge.
    fn challenge(&self, headers: &HeaderMap) -> Reply {
        if headers.contains_key(header::PROXY_AUTHORIZATION) {
            self.first_wrong_secret.call_once(|| {
                warn!("refused a program that gave the proxy a wrong secret");
            });
        }
        let status = StatusCode::PROXY_AUTHENTICATION_REQUIRED;
        let mut reply =
            own_response(status, "this proxy needs the user and password in HTTPS_PROXY");
        let challenge = HeaderValue::from_static(r#"Basic realm="toolspan""#);
        reply.headers_mut().insert(header::PROXY_AUTHENTICATE, challenge);
        reply
    }
}

/// The scheme, host and port that a request is for. A `CONNECT` counts as HTTPS.
fn origin_of(request: &Request<Incoming>) -> Option<Uri> {
    let target = request.uri();
    let scheme = match (request.method(), target.scheme_str()) {
        (&Method::CONNECT, None) if target.port().is_some() => Scheme::HTTPS,
        (&Method::CONNECT, _) => return None,
        (_, Some("http" | "https")) => target.scheme()?.clone(),
        _ => return None,
    };
    let authority = target.authority().filter(|authority| !authority.host().is_empty())?;
    Uri::builder().scheme(scheme).authority(authority.clone()).path_and_query("/").build().ok()
}
