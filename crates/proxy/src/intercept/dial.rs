//! Connects to the target of a `CONNECT`, directly or through the proxy that the user had before.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use http::{HeaderMap, Request, StatusCode, Uri, header};
use http_body_util::Empty;
use hyper::client::conn::http1;
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::time::timeout;
use toolspan_core::url::{is_https, port_of};
use tower_service::Service;

use super::socket::Socket;
use crate::net::connector::tcp_connector;
use crate::net::proxy_settings::ProxySettings;

/// This is as long as the operating system itself would try. Most clients give up sooner.
const DIAL_LIMIT: Duration = Duration::from_secs(130);

pub struct Dialer {
    settings: ProxySettings,
    /// Whether toolspan has taken the place of the user's proxy for plain HTTP too.
    replaces_http: bool,
}

/// The user's proxy answered a `CONNECT` with this status.
#[derive(Debug, thiserror::Error)]
#[error("it answered {0}")]
pub struct Refusal(pub StatusCode);

impl Dialer {
    /// Fails if the user's proxy is of a kind that cannot be chained. The error names no credentials.
    pub fn new(settings: ProxySettings) -> Result<Self> {
        if settings.https.is_some() || settings.all.is_some() {
            check_proxy(&settings, "https://example.com")?;
        }
        Ok(Self { settings, replaces_http: false })
    }

    /// Chains plain HTTP to the user's `HTTP_PROXY`, for a child that gets toolspan's in its place.
    pub fn replacing_http(self) -> Result<Self> {
        if self.settings.http.is_some() {
            check_proxy(&self.settings, "http://example.com")?;
        }
        Ok(Self { replaces_http: true, ..self })
    }

    /// The proxy that the client would have used without toolspan. A `CONNECT` does not say which
    /// scheme it is for, so port 80 is taken to mean plain HTTP.
    pub(super) fn proxy_for(&self, target: &Uri) -> Option<Intercept> {
        let (host, port) = (target.host()?, port_of(target));
        let is_plain = self.replaces_http && (!is_https(target) || port == 80);
        let scheme = if is_plain { "http" } else { "https" };
        self.settings.proxy_for(&format!("{scheme}://{host}:{port}").parse().ok()?)
    }

    /// `headers` are those of the client's `CONNECT`, without its credentials.
    pub(super) async fn dial(&self, target: &Uri, headers: &HeaderMap) -> Result<Socket> {
        let dialling = async {
            let Some(proxy) = self.proxy_for(target) else {
                return Ok(connect(target).await?.into());
            };
            let chained = connect_through(&proxy, target, headers).await;
            chained.with_context(|| format!("through the proxy {}", proxy.uri()))
        };
        let limited = timeout(DIAL_LIMIT, dialling).await;
        limited.with_context(|| format!("no connection within {DIAL_LIMIT:?}"))?
    }
}

fn check_proxy(settings: &ProxySettings, sample_url: &'static str) -> Result<()> {
    let without_exemptions = ProxySettings { exempt: None, ..settings.clone() };
    let proxy = without_exemptions.proxy_for(&Uri::from_static(sample_url));
    let proxy = proxy.context("your proxy's URL cannot be read")?;
    let url = proxy.uri();
    ensure!(url.scheme_str() == Some("http"), "your proxy {url} is not an http:// proxy");
    Ok(())
}

pub(super) async fn connect(target: &Uri) -> Result<TcpStream> {
    Ok(tcp_connector().call(target.clone()).await?.into_inner())
}

/// hyper-util has a tunnel too, but it hides the status of a refusal, which the client must get.
async fn connect_through(proxy: &Intercept, target: &Uri, headers: &HeaderMap) -> Result<Socket> {
    let tcp = TokioIo::new(connect(proxy.uri()).await?);
    let (mut sender, connection) =
        http1::Builder::new().title_case_headers(true).handshake(tcp).await?;
    tokio::spawn(connection.with_upgrades());

    let authority = format!("{}:{}", target.host().unwrap_or_default(), port_of(target));
    let mut request = Request::connect(authority).body(Empty::<Bytes>::new())?;
    request.headers_mut().clone_from(headers);
    if let Some(credentials) = proxy.basic_auth() {
        request.headers_mut().insert(header::PROXY_AUTHORIZATION, credentials.clone());
    }
    let response = sender.send_request(request).await?;
    ensure!(response.status().is_success(), Refusal(response.status()));
    let upgraded = hyper::upgrade::on(response).await?.downcast::<TokioIo<TcpStream>>();
    let parts = upgraded.map_err(|_| anyhow!("the connection is not TCP"))?;
    Ok(Socket { tcp: parts.io.into_inner(), received: parts.read_buf.into() })
}
