//! The HTTP client with which the demo's server calls its API.

use std::net::SocketAddr;

use anyhow::Result;
use http::{Method, Request, StatusCode, Uri, header};
use http_body_util::{BodyExt, Empty};
use hyper::body::Bytes;
use hyper::client::conn::http1;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::runtime::Runtime;

use super::{local, tracker};

pub struct TrackerClient {
    runtime: Runtime,
    api: SocketAddr,
}

impl TrackerClient {
    /// Starts the API too.
    pub fn new() -> Result<Self> {
        Ok(Self { runtime: toolspan_proxy::net::runtime()?, api: local::serve(tracker::answer)? })
    }

    pub fn send(&self, method: Method, path: &str) -> Result<(StatusCode, String)> {
        let url: Uri = format!("http://{}{path}", self.api).parse()?;
        let mut request =
            Request::builder().method(method).header(header::HOST, self.api.to_string());
        // Only a wrapper's proxy is used, since no other could reach this machine's loopback.
        let proxy =
            std::env::var("HTTP_PROXY").ok().filter(|url| url.starts_with("http://toolspan:"));
        let mut next_hop = self.api;
        if let Some(proxy) =
            proxy.and_then(|proxy| Matcher::builder().all(proxy).build().intercept(&url))
            && let Some((address, credentials)) = proxy.uri().authority().zip(proxy.basic_auth())
        {
            next_hop = address.as_str().parse()?;
            request = request.header(header::PROXY_AUTHORIZATION, credentials);
        }
        let request = request.uri(url).body(Empty::<Bytes>::new())?;
        self.runtime.block_on(async {
            let (mut sender, connection) =
                http1::handshake(TokioIo::new(TcpStream::connect(next_hop).await?)).await?;
            tokio::spawn(connection);
            let (head, body) = sender.send_request(request).await?.into_parts();
            Ok((head.status, String::from_utf8(body.collect().await?.to_bytes().into())?))
        })
    }
}
