//! Accepts HTTP/1.1 and HTTP/2 connections, with or without TLS, until it is told to drain.

use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use hyper::body::{Body, Incoming};
use hyper::service::service_fn;
use hyper::upgrade::Upgraded;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use log::warn;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::net::reset::Resetter;

pub const MAX_HEAD_BYTES: usize = 64 << 10;
/// Further clients wait in the kernel's backlog.
const MAX_CONNECTIONS: usize = 32_768;
const BACKLOG: u32 = 4096;
const MAX_STREAMS_PER_CONNECTION: u32 = 4096;
/// The wait after a failed accept. If descriptors have run out, an immediate retry would only spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

type Stream = Either<Box<TlsStream<TcpStream>>, TcpStream>;

/// A response with this extension is not sent. Its connection is closed instead.
#[derive(Clone, Copy)]
pub(crate) enum HangUp {
    Close,
    Reset,
}

impl From<HangUp> for io::Error {
    fn from(how: HangUp) -> Self {
        match how {
            HangUp::Close => io::ErrorKind::ConnectionAborted.into(),
            HangUp::Reset => io::ErrorKind::ConnectionReset.into(),
        }
    }
}

pub struct Listener {
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
    head_limit: Duration,
    passes_on_resets: bool,
}

struct Shared<A> {
    http: auto::Builder<TokioExecutor>,
    tls: Option<TlsAcceptor>,
    head_limit: Duration,
    passes_on_resets: bool,
    draining: CancellationToken,
    answer: A,
}

impl Listener {
    /// `head_limit` is how long a client may take over a handshake or a request's head.
    pub fn bind(
        address: SocketAddr,
        tls: Option<TlsAcceptor>,
        head_limit: Duration,
    ) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Windows this option would let another program take the port over.
        socket.set_reuseaddr(cfg!(unix))?;
        // Keepalive detects clients that have vanished, since silent streams are never timed out.
        socket.set_keepalive(true)?;
        socket.bind(address)?;
        Ok(Self { socket: socket.listen(BACKLOG)?, tls, head_limit, passes_on_resets: false })
    }

    /// Resets a client's connection if a reset breaks its response. Each connection takes one more descriptor.
    pub fn passing_on_resets(self) -> Self {
        Self { passes_on_resets: true, ..self }
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// Serves until `draining` is cancelled. It then closes the port, and returns when every connection
    /// has finished its requests.
    pub async fn serve<A, F, B>(self, draining: CancellationToken, answer: A)
    where
        A: Fn(Request<Incoming>, SocketAddr) -> F + Send + Sync + 'static,
        F: Future<Output = Response<B>> + Send + 'static,
        B: Body<Data: Send, Error: Into<Box<dyn Error + Send + Sync>>> + Send + 'static,
    {
        let Self { socket, tls, head_limit, passes_on_resets } = self;
        let shared = Arc::new(Shared {
            http: protocols(head_limit),
            tls,
            head_limit,
            passes_on_resets,
            draining: draining.clone(),
            answer,
        });
        let (connections, slots) = (TaskTracker::new(), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
        let accept = async {
            let mut has_warned = false;
            while let Ok(slot) = slots.clone().acquire_owned().await {
                match socket.accept().await {
                    Ok((tcp, client)) => {
                        let serving = serve_connection(shared.clone(), tcp, client);
                        connections.spawn(async {
                            serving.await;
                            drop(slot);
                        });
                    }
                    Err(error) => {
                        if !std::mem::replace(&mut has_warned, true) {
                            warn!("cannot accept a connection: {error}");
                        }
                        sleep(ACCEPT_PAUSE).await;
                    }
                }
            }
        };
        draining.run_until_cancelled(accept).await;
        drop(socket);
        connections.close();
        connections.wait().await;
    }
}

/// The connection behind an upgrade from a listener without TLS, and the bytes already read from it.
pub(crate) fn into_tcp(upgraded: Upgraded) -> Option<(TcpStream, Bytes)> {
    let parts = auto::upgrade::downcast::<TokioIo<Stream>>(upgraded).ok()?;
    let Either::Right(tcp) = parts.io.into_inner() else { return None };
    Some((tcp, parts.read_buf))
}

fn protocols(head_limit: Duration) -> auto::Builder<TokioExecutor> {
    let mut http = auto::Builder::new(TokioExecutor::new());
    http.http1()
        .timer(TokioTimer::new())
        .header_read_timeout(head_limit)
        .max_buf_size(MAX_HEAD_BYTES)
        .preserve_header_case(true)
        .auto_date_header(false);
    http.http2()
        .max_header_list_size(MAX_HEAD_BYTES as u32)
        .max_concurrent_streams(MAX_STREAMS_PER_CONNECTION)
        .auto_date_header(false);
    http
}

async fn serve_connection<A, F, B>(
    shared: Arc<Shared<A>>,
    tcp: TcpStream,
    client: SocketAddr,
) -> Option<()>
where
    A: Fn(Request<Incoming>, SocketAddr) -> F,
    F: Future<Output = Response<B>> + Send + 'static,
    B: Body<Data: Send, Error: Into<Box<dyn Error + Send + Sync>>> + Send + 'static,
{
    tcp.set_nodelay(true).ok()?;
    let (tcp, resetter) = if shared.passes_on_resets {
        Resetter::attach(tcp).ok()?
    } else {
        (tcp, Resetter::default())
    };
    let stream: Stream = match &shared.tls {
        Some(tls) => Either::Left(Box::new(
            timeout(shared.head_limit, Box::pin(tls.accept(tcp))).await.ok()?.ok()?,
        )),
        None => Either::Right(tcp),
    };
    let has_request = AtomicBool::new(false);
    let service = service_fn(|request| {
        has_request.store(true, Relaxed);
        let response = (shared.answer)(request, client);
        async {
            let response = response.await;
            match response.extensions().get::<HangUp>() {
                Some(&how) => Err(io::Error::from(how)),
                None => Ok(response),
            }
        }
    });
    let mut connection =
        pin!(shared.http.serve_connection_with_upgrades(TokioIo::new(stream), service));
    // hyper's own timer starts only once it knows that the connection is HTTP/1.
    let no_request_in_time = async {
        sleep(shared.head_limit).await;
        if has_request.load(Relaxed) {
            std::future::pending::<()>().await;
        }
    };
    tokio::select! {
        biased;
        served = &mut connection => return served.map_err(|error| resetter.pass_on(&*error)).ok(),
        () = no_request_in_time => return None,
        () = shared.draining.cancelled() => connection.as_mut().graceful_shutdown(),
    }
    connection.await.ok()
}
