//! A body that is copied to the observer as it passes.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio_util::sync::WaitForCancellationFutureOwned;
use toolspan_core::observation::Direction;
use toolspan_core::record::CloseReason;
use toolspan_core::text::with_causes;
use toolspan_core::wire::frame::MAX_FRAME_BYTES;

use super::exchange::Exchange;
use super::protocol::StreamRewrite;
use crate::queue::StreamCopy;

/// How long the rest of a request is read after the upstream has stopped taking it.
const UNSENT_READ_LIMIT: Duration = Duration::from_secs(5);

pub struct CopiedBody {
    direction: Direction,
    /// This is `None` once the body has ended.
    source: Option<Incoming>,
    copy: Option<StreamCopy>,
    pub exchange: Arc<Exchange>,
    /// When this completes, the body ends cleanly as soon as it has nothing to pass on.
    pub stop: Option<Pin<Box<WaitForCancellationFutureOwned>>>,
    pub rewrite: Option<Box<dyn StreamRewrite>>,
    failure: Option<hyper::Error>,
}

impl CopiedBody {
    pub fn new(
        source: Incoming,
        direction: Direction,
        exchange: Arc<Exchange>,
        is_copied: bool,
    ) -> Self {
        let copy = if is_copied { exchange.copier(direction) } else { None };
        if direction == Direction::Request {
            exchange.set_is_uploading(true);
        }
        let mut body = Self {
            direction,
            source: Some(source),
            copy,
            exchange,
            stop: None,
            rewrite: None,
            failure: None,
        };
        body.end_if_done();
        body
    }

    /// The body of a response that switches protocols. The exchange goes on after it.
    pub fn empty(exchange: Arc<Exchange>) -> Self {
        let direction = Direction::Response;
        Self {
            direction,
            source: None,
            copy: None,
            exchange,
            stop: None,
            rewrite: None,
            failure: None,
        }
    }

    /// hyper does not poll a body past its stated length, and the end must be queued before the
    /// last chunk is forwarded.
    fn end_if_done(&mut self) {
        if self.source.as_ref().is_some_and(Incoming::is_end_stream) {
            self.end(CloseReason::Complete);
        }
    }

    fn end(&mut self, how: CloseReason) {
        self.source = None;
        self.copy.take();
        match self.direction {
            Direction::Request => self.exchange.set_is_uploading(false),
            Direction::Response => self.exchange.ended(how, None),
        }
    }

    fn fail(&mut self, error: hyper::Error) {
        match self.direction {
            Direction::Request => self.exchange.ended(CloseReason::ClientLeft, None),
            Direction::Response => {
                self.exchange.ended(CloseReason::Broken, Some(with_causes(&error)))
            }
        }
        self.source = None;
        if let Some(copy) = self.copy.take() {
            copy.abandon();
        }
        self.failure = Some(error);
    }
}

impl Body for CopiedBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let this = &mut *self;
        let Some(source) = &mut this.source else {
            let held = this.rewrite.take().and_then(|rewrite| rewrite.into_held());
            return Poll::Ready(
                held.map(|bytes| Ok(Frame::data(bytes))).or_else(|| this.failure.take().map(Err)),
            );
        };
        let polled = Pin::new(source).poll_frame(cx);
        if polled.is_pending()
            && this.stop.as_mut().is_some_and(|stop| stop.as_mut().poll(cx).is_ready())
        {
            this.end(CloseReason::Drained);
            return self.poll_frame(cx);
        }
        match ready!(polled) {
            Some(Ok(frame)) => {
                match (frame.data_ref(), &mut this.copy) {
                    (Some(chunk), Some(copy)) => copy.copy(chunk),
                    (Some(chunk), None) => this.exchange.passed(this.direction, chunk.len()),
                    (None, _) => {}
                }
                if frame.is_trailers() {
                    this.end(CloseReason::Complete);
                }
                this.end_if_done();
                Poll::Ready(Some(Ok(match &mut this.rewrite {
                    Some(rewrite) => frame.map_data(|chunk| rewrite.pass(chunk)),
                    None => frame,
                })))
            }
            Some(Err(error)) => {
                // When a body fails, hyper drops what it has not flushed. Yielding lets it flush first.
                this.fail(error);
                cx.waker().wake_by_ref();
                Poll::Pending
            }
            None => {
                this.end(CloseReason::Complete);
                self.poll_frame(cx)
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.source.is_none() && self.failure.is_none() && self.rewrite.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        match &self.source {
            Some(source) => source.size_hint(),
            None if self.is_end_stream() => SizeHint::with_exact(0),
            None => SizeHint::new(),
        }
    }
}

impl Drop for CopiedBody {
    /// Copies the rest of a request that the upstream did not take, as when it refused the connection.
    /// The observer needs the body to describe the request.
    fn drop(&mut self) {
        let (Some(source), Some(copy)) = (self.source.take(), self.copy.take()) else { return };
        match tokio::runtime::Handle::try_current() {
            Ok(runtime) if self.direction == Direction::Request => {
                _ = runtime.spawn(read_unsent(source, copy, self.exchange.clone()))
            }
            _ => copy.abandon(),
        }
    }
}

async fn read_unsent(source: Incoming, mut copy: StreamCopy, exchange: Arc<Exchange>) {
    let mut source = Limited::new(source, MAX_FRAME_BYTES);
    let read = async {
        while let Some(frame) = source.frame().await {
            if let Some(chunk) = frame.ok()?.data_ref() {
                copy.copy(chunk);
            }
        }
        Some(())
    };
    match tokio::time::timeout(UNSENT_READ_LIMIT, read).await {
        Ok(Some(())) => drop(copy),
        _ => copy.abandon(),
    }
    drop(exchange);
}
