//! Connects directly or through the proxy that the environment names, then adds TLS.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use anyhow::{Context as _, Result};
use http::{Extensions, HeaderValue, Uri};
use hyper_util::client::legacy;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::Intercept;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use toolspan_core::url::{bare_host, is_https, port_of};
use tower_service::Service;
use tracing::field::Empty;
use tracing::{Instrument, Span, info_span};

use super::proxy_settings::ProxySettings;
use super::stream::{CertificateRefused, ClientStream};
use super::tls::{ClientTls, is_certificate_error};

/// This limit covers the name lookup, TCP, any tunnel and TLS together.
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// TCP keepalive stops a NAT from dropping a stream that is silent for hours. It also detects a dead peer.
const KEEPALIVE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Versions {
    Http1,
    Http2,
    /// The connection uses HTTP/2 if the TLS handshake agrees on it, and otherwise HTTP/1.1.
    Either,
}

/// Connects to one URL's origin and nowhere else, whatever URL a request names.
#[derive(Clone)]
pub struct Connector(Arc<Route>);

struct Route {
    url: Uri,
    proxy: Option<Intercept>,
    needs_tunnel: bool,
    tls: Option<TlsConnector>,
    is_traced: bool,
}

impl Connector {
    pub fn new(url: &Uri, tls: &ClientTls, versions: Versions, is_traced: bool) -> Result<Self> {
        let protocols: &[&str] = match versions {
            Versions::Http1 => &["http/1.1"],
            Versions::Http2 => &["h2"],
            Versions::Either => &["h2", "http/1.1"],
        };
        let tls = is_https(url).then(|| tls.config(protocols)).transpose()?;
        let proxy = ProxySettings::from_environment().proxy_for(url);
        if let Some(proxy) = &proxy
            && !matches!(proxy.uri().scheme_str(), Some("http" | "socks5" | "socks5h"))
        {
            anyhow::bail!(
                "the proxy {} is not supported; name an http:// or socks5:// proxy, or exempt the host in NO_PROXY",
                proxy.uri()
            );
        }
        Ok(Self(Arc::new(Route {
            url: url.clone(),
            needs_tunnel: is_https(url)
                || versions == Versions::Http2
                || proxy.as_ref().is_some_and(is_socks),
            proxy,
            tls: tls.map(|config| Arc::new(config).into()),
            is_traced,
        })))
    }

    /// Whether requests go to a proxy without a tunnel, and so must name their whole URL.
    pub fn sends_to_proxy(&self) -> bool {
        self.0.sends_to_proxy()
    }

    /// The `Proxy-Authorization` that each request needs. A tunnel sends it once, so its requests need none.
    pub fn proxy_authorization(&self) -> Option<HeaderValue> {
        if self.0.needs_tunnel {
            return None;
        }
        self.0.proxy.as_ref()?.basic_auth().cloned()
    }
}

/// Whether a request through a [`Connector`] failed on either side's certificate.
pub fn failed_on_certificate(error: &legacy::Error) -> bool {
    let mut extras = Extensions::new();
    if let Some(connection) = error.connect_info() {
        connection.get_extras(&mut extras);
    }
    is_certificate_error(error) || extras.get().is_some_and(CertificateRefused::get)
}

impl Route {
    fn sends_to_proxy(&self) -> bool {
        self.proxy.is_some() && !self.needs_tunnel
    }

    async fn connect(&self) -> Result<ClientStream> {
        let tcp = self.connect_tcp().await?;
        let Some(tls) = &self.tls else {
            return Ok(ClientStream::plain(tcp, self.sends_to_proxy()));
        };
        let name = ServerName::try_from(bare_host(self.url.host().unwrap_or_default()))?.to_owned();
        let span = self.span(|| info_span!("upstream tls", otel.status_description = Empty));
        let secured =
            in_span(span, async { tls.connect(name, tcp).await.context("TLS failed") }).await?;
        let is_http2 = secured.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok(ClientStream::tls(secured, is_http2))
    }

    async fn connect_tcp(&self) -> Result<TcpStream> {
        let mut tcp = tcp_connector();
        let Some(proxy) = &self.proxy else {
            return Ok(tcp.call(self.url.clone()).await?.into_inner());
        };
        let target =
            format!("http://{}:{}", self.url.host().unwrap_or_default(), port_of(&self.url));
        let connected = if is_socks(proxy) {
            let resolves_here = proxy.uri().scheme_str() == Some("socks5");
            let mut socks = SocksV5::new(proxy.uri().clone(), tcp).local_dns(resolves_here);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            socks.call(target.parse()?).await.map_err(anyhow::Error::from)
        } else if self.needs_tunnel {
            let mut tunnel = Tunnel::new(proxy.uri().clone(), tcp);
            if let Some(credentials) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(credentials.clone());
            }
            tunnel.call(target.parse()?).await.map_err(anyhow::Error::from)
        } else {
            tcp.call(proxy.uri().clone()).await.map_err(anyhow::Error::from)
        };
        Ok(connected.with_context(|| format!("through the proxy {}", proxy.uri()))?.into_inner())
    }

    fn span(&self, make: impl FnOnce() -> Span) -> Span {
        if self.is_traced { make() } else { Span::none() }
    }
}

pub(crate) fn tcp_connector() -> HttpConnector {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(KEEPALIVE));
    tcp
}

fn is_socks(proxy: &Intercept) -> bool {
    proxy.uri().scheme_str().is_some_and(|scheme| scheme.starts_with("socks"))
}

/// Does `work` inside `span`, and records any error on the span.
async fn in_span<T>(span: Span, work: impl Future<Output = Result<T>>) -> Result<T> {
    let result = work.instrument(span.clone()).await;
    result.inspect_err(|error| _ = span.record("otel.status_description", format!("{error:#}")))
}

impl Service<Uri> for Connector {
    type Response = ClientStream;
    type Error = anyhow::Error;
    type Future = Pin<Box<dyn Future<Output = Result<ClientStream>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        let route = self.0.clone();
        let span = route.span(|| {
            info_span!(
                parent: None,
                "upstream connect",
                server.address = route.url.host(),
                otel.status_description = Empty,
            )
        });
        Box::pin(in_span(span, async move {
            let connecting = tokio::time::timeout(CONNECT_LIMIT, route.connect());
            connecting.await.with_context(|| format!("no connection within {CONNECT_LIMIT:?}"))?
        }))
    }
}
