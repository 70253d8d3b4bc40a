//! Serves one of the demo's built-in APIs on loopback, until the process ends.

use std::net::{Ipv4Addr, SocketAddr};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use http::{Request, Response};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use tokio_util::sync::CancellationToken;
use toolspan_proxy::http::listener::Listener;

const HEAD_LIMIT: Duration = Duration::from_secs(30);

pub fn serve<F>(answer: fn(Request<Incoming>) -> F) -> Result<SocketAddr>
where
    F: Future<Output = Response<Full<Bytes>>> + Send + 'static,
{
    let runtime = toolspan_proxy::net::runtime()?;
    let listener = runtime
        .block_on(async { Listener::bind((Ipv4Addr::LOCALHOST, 0).into(), None, HEAD_LIMIT) })?;
    let address = listener.address()?;
    thread::spawn(move || {
        runtime
            .block_on(listener.serve(CancellationToken::new(), move |request, _| answer(request)))
    });
    Ok(address)
}
