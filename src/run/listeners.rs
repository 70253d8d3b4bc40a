//! Serves model taps and the HTTPS proxy on free loopback ports, from a thread of their own, while a child
//! runs.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result};
use http::Uri;
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use toolspan_core::url::stand_in_url;
use toolspan_proxy::http::guard::Guard;
use toolspan_proxy::http::listener::Listener;
use toolspan_proxy::http::{Protocol, Proxy, Traffic, Upstream};
use toolspan_proxy::intercept::HttpsProxy;
use toolspan_proxy::net::tls::ClientTls;
use toolspan_proxy::queue::QueueSender;

use super::own_spans;

/// This is longer than hosts keep an idle connection, so a tap never closes one just as it is
/// reused.
const IDLE_LIMIT: Duration = Duration::from_secs(600);
/// After the child exits, its exchanges get this long to end by themselves.
const CLOSE_LIMIT: Duration = Duration::from_millis(200);

/// The ports are open at once, but nothing is answered before [`Self::start`].
pub struct Listeners {
    /// The traffic of the process's main observer.
    pub traffic: Arc<Traffic>,
    /// The tasks that get [`CLOSE_LIMIT`] to end.
    pub serving: TaskTracker,
    runtime: Runtime,
    queue: QueueSender,
    stop: CancellationToken,
}

pub struct Serving {
    stop: CancellationToken,
    thread: JoinHandle<()>,
}

impl Listeners {
    pub fn new(queue: QueueSender) -> Result<Self> {
        Ok(Self {
            traffic: Traffic::new(queue.clone()),
            serving: TaskTracker::new(),
            runtime: toolspan_proxy::net::runtime()?,
            queue,
            stop: CancellationToken::new(),
        })
    }

    /// Gives the base URL to use in place of `upstream`.
    pub fn add_tap(
        &self,
        upstream: &Uri,
        tls: &ClientTls,
        protocol: impl Protocol + 'static,
    ) -> Result<String> {
        let (listener, address) = self.listen()?;
        let url = stand_in_url(upstream, address, false);
        let upstream = Upstream::new(upstream.clone(), tls, false)?;
        let guard = Guard { listens_on_loopback: true, hosts: Vec::new(), origins: Vec::new() };
        let proxy =
            Arc::new(Proxy::new(upstream, guard, false, self.traffic.clone(), Box::new(protocol)));
        let answer = move |request, client| proxy.clone().forward(request, client);
        self.serving.spawn_on(listener.serve(self.stop.clone(), answer), self.runtime.handle());
        Ok(url)
    }

    /// Gives the value for `HTTPS_PROXY`.
    pub fn add_proxy(&self, proxy: HttpsProxy) -> Result<String> {
        let (listener, address) = self.listen()?;
        let (url, proxy) = (proxy.url(address), Arc::new(proxy));
        let answer = move |request, client| proxy.clone().answer(request, client);
        let serving = listener.passing_on_resets().serve(self.stop.clone(), answer);
        self.serving.spawn_on(serving, self.runtime.handle());
        Ok(url)
    }

    pub fn start(self) -> Result<Serving> {
        let Self { traffic, serving, runtime, queue, stop } = self;
        let stopped = stop.clone();
        let serve = move || {
            let _tracing = tracing::subscriber::set_default(own_spans::subscriber(queue));
            runtime.block_on(async {
                stopped.cancelled().await;
                serving.close();
                _ = tokio::time::timeout(CLOSE_LIMIT, serving.wait()).await;
            });
            traffic.stopping.cancel();
            runtime.shutdown_background();
        };
        Ok(Serving { stop, thread: thread::Builder::new().name("listeners".into()).spawn(serve)? })
    }

    fn listen(&self) -> Result<(Listener, SocketAddr)> {
        let _context = self.runtime.enter();
        let listener = Listener::bind((Ipv4Addr::LOCALHOST, 0).into(), None, IDLE_LIMIT)
            .context("cannot listen on loopback")?;
        let address = listener.address()?;
        Ok((listener, address))
    }
}

impl Serving {
    /// Stops the listeners. When this returns, every exchange has been reported as closed.
    pub fn stop(self) {
        self.stop.cancel();
        _ = self.thread.join();
    }
}
