//! Tells the observer of a connection that it cannot read: where it leads, when bytes pass, and how it ends.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use http::Uri;
use tokio::io::{AsyncRead, ReadBuf};
use toolspan_core::observation::Direction;
use toolspan_core::record::CloseReason;
use toolspan_core::wire::heads::RequestHead;

use crate::http::{Exchange, Traffic};

/// The default reports nothing. Dropping a report ends the connection's exchange.
#[derive(Default)]
pub struct Report(Option<Arc<Exchange>>);

/// Reports all that is read from one side of a connection.
struct Reported<'a, R> {
    side: R,
    direction: Direction,
    report: &'a Report,
}

impl Report {
    pub fn begin(traffic: &Arc<Traffic>, origin: &Uri) -> Self {
        Self(Some(traffic.begin(RequestHead::of_connection(origin), 0)))
    }

    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    pub fn passed(&self, direction: Direction, bytes: usize) {
        if let (Some(exchange), 1..) = (&self.0, bytes) {
            exchange.passed(direction, bytes);
        }
    }

    pub fn ended(&self, how: CloseReason, detail: Option<String>) {
        if let Some(exchange) = &self.0 {
            exchange.ended(how, detail);
        }
    }

    /// Ends the report, because the connection's requests are read from here on.
    pub fn hand_over(self) {
        self.ended(CloseReason::Opened, None);
    }

    pub fn reader<R>(&self, side: R, direction: Direction) -> impl AsyncRead + Unpin
    where
        R: AsyncRead + Unpin,
    {
        Reported { side, direction, report: self }
    }

    fn client_left(&self) {
        if let Some(exchange) = &self.0 {
            exchange.client_hung_up();
        }
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for Reported<'_, R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let read = ready!(Pin::new(&mut self.side).poll_read(cx, buffer));
        match (&read, buffer.filled().len() - before, self.direction) {
            (_, bytes @ 1.., direction) => self.report.passed(direction, bytes),
            (_, _, Direction::Request) => self.report.client_left(),
            (Ok(()), ..) => self.report.ended(CloseReason::Complete, None),
            (Err(error), ..) => self.report.ended(CloseReason::Broken, Some(error.to_string())),
        }
        Poll::Ready(read)
    }
}
