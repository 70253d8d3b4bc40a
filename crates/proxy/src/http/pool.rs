//! Keeps HTTP/1.1 connections to the upstream for reuse, and lends one to each exchange.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use http::{Request, Response};
use hyper::body::{Body, Frame, Incoming, SizeHint};
use parking_lot::Mutex;
use tokio::time::Instant;
use tower_service::Service;

use super::connection::Connection;
use super::send_error::SendError;
use super::transit::RequestBody;
use crate::net::connector::Connector;

/// How often idle connections are checked, to close those that have expired or that the upstream closed.
const SWEEP_INTERVAL: Duration = Duration::from_millis(500);

pub struct Pool {
    connector: Connector,
    idle_limit: Duration,
    idle: Mutex<Idle>,
}

#[derive(Default)]
struct Idle {
    /// Each connection with the time at which it expires. The most recently used is last. There are never
    /// more than the most exchanges that were open at once.
    connections: Vec<(Instant, Connection)>,
    is_swept: bool,
}

/// A connection whose response is still coming. It returns to the pool when this is dropped.
pub struct Lease {
    pool: Arc<Pool>,
    connection: Option<Connection>,
}

/// A response's body, which reads from its leased connection when it is polled.
pub struct LeasedBody<B> {
    /// This is dropped first, so that the connection knows that nobody wants the rest.
    pub body: B,
    pub lease: Option<Lease>,
}

impl Pool {
    pub fn new(connector: Connector, idle_limit: Duration) -> Arc<Self> {
        Arc::new(Self { connector, idle_limit, idle: Mutex::default() })
    }

    /// Sends the request again only if an idle connection turned out to be closed before any of it was written.
    pub async fn send(
        self: &Arc<Self>,
        mut request: Request<RequestBody>,
    ) -> Result<(Response<Incoming>, Lease), SendError> {
        loop {
            let (mut connection, is_reused) = match self.take_idle() {
                Some(idle) => (idle, true),
                None => (Box::pin(self.connect()).await?, false),
            };
            match connection.send(request).await {
                Ok(response) => {
                    return Ok((
                        response,
                        Lease { pool: self.clone(), connection: Some(connection) },
                    ));
                }
                Err(mut error) => match error.take_message() {
                    Some(unsent) if is_reused => request = unsent,
                    _ => return Err(SendError::no_response(error.error())),
                },
            }
        }
    }

    async fn connect(&self) -> Result<Connection, SendError> {
        let connected = self.connector.clone().call(http::Uri::default()).await;
        let stream = connected.map_err(|error| SendError::unreachable(&*error))?;
        Connection::new(stream).await.map_err(|error| SendError::no_response(&error))
    }

    fn take_idle(&self) -> Option<Connection> {
        let (expiry, connection) = self.idle.lock().connections.pop()?;
        (Instant::now() < expiry).then_some(connection)
    }

    fn put_idle(self: &Arc<Self>, connection: Connection) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        let mut idle = self.idle.lock();
        idle.connections.push((Instant::now() + self.idle_limit, connection));
        if !std::mem::replace(&mut idle.is_swept, true) {
            runtime.spawn(self.clone().sweep());
        }
    }

    /// Runs until no connection is idle, so that an unused proxy never wakes.
    async fn sweep(self: Arc<Self>) {
        loop {
            tokio::time::sleep(SWEEP_INTERVAL).await;
            let (now, mut idle) = (Instant::now(), self.idle.lock());
            idle.connections.retain_mut(|(expiry, it)| now < *expiry && it.is_reusable());
            if idle.connections.is_empty() {
                idle.is_swept = false;
                return;
            }
        }
    }
}

impl Lease {
    /// Gives the connection a task of its own for the rest of this exchange. It is not used again.
    pub fn detach(mut self) {
        self.connection = None;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take_if(Connection::is_reusable) {
            self.pool.put_idle(connection);
        }
    }
}

impl<B: Body + Unpin> Body for LeasedBody<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        if let Some(Lease { connection: Some(connection), .. }) = &mut self.lease {
            connection.drive(cx);
        }
        Pin::new(&mut self.body).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
