//! One HTTP/1.1 connection to the upstream.
//!
//! It has no task of its own: whoever waits for its response also reads and writes it. So events that
//! arrive together are all ready at once, and reach the client in one write.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Waker};

use http::{Request, Response};
use hyper::body::Incoming;
use hyper::client::conn::TrySendError;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::rt::{Read, Write};
use tokio::task::coop::unconstrained;

use super::transit::RequestBody;

pub struct Connection {
    sender: SendRequest<RequestBody>,
    /// This reads and writes the socket when it is polled. It is `None` once the connection has ended.
    io: Option<Pin<Box<dyn Future<Output = hyper::Result<()>> + Send>>>,
}

impl Connection {
    pub async fn new(stream: impl Read + Write + Unpin + Send + 'static) -> hyper::Result<Self> {
        let (sender, io) =
            http1::Builder::new().preserve_header_case(true).handshake(stream).await?;
        Ok(Self { sender, io: Some(Box::pin(io.with_upgrades())) })
    }

    /// The error gives the request back if none of it was written.
    pub async fn send(
        &mut self,
        request: Request<RequestBody>,
    ) -> Result<Response<Incoming>, TrySendError<Request<RequestBody>>> {
        // Only `drive` can complete the response, so it need not wake anyone. But then tokio's budget
        // must never make it yield.
        let mut response = pin!(unconstrained(self.sender.try_send_request(request)));
        poll_fn(|cx| {
            self.drive(cx);
            response.as_mut().poll(&mut Context::from_waker(Waker::noop()))
        })
        .await
    }

    /// Reads and writes as much as is possible now. A failure reaches the response or its body.
    pub fn drive(&mut self, cx: &mut Context) {
        self.io.take_if(|io| io.as_mut().poll(cx).is_ready());
    }

    /// Whether the connection is open, and has finished its last exchange.
    pub fn is_reusable(&mut self) -> bool {
        self.drive(&mut Context::from_waker(Waker::noop()));
        self.sender.is_ready()
    }
}

impl Drop for Connection {
    /// Lets the connection finish its exchange, if anyone still wants that, and then close in order.
    fn drop(&mut self) {
        if let (Some(io), Ok(runtime)) = (self.io.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(io);
        }
    }
}
