//! Observations: what the forwarders tell the observer about the traffic.

use std::borrow::Cow;
use std::ops::AddAssign;

use crate::ids::ExchangeId;
use crate::record::message::Side;
use crate::record::{CloseReason, Exit, OwnSpan};
use crate::wire::heads::{RequestHead, ResponseHead};
use crate::wire::jsonrpc::RequestId;
use crate::wire::traceparent::TraceContext;

pub enum Observation<'a> {
    /// A copy of bytes that were forwarded.
    Bytes(Stream, Cow<'a, [u8]>),
    /// This much was forwarded, but not copied.
    Lost(Stream, Loss),
    /// The stream ended normally.
    End(Stream),
    /// An HTTP exchange began. Its head names the channel of its two bodies.
    Request(ExchangeId, Box<RequestHead>),
    Response(ExchangeId, ResponseHead),
    /// This many bytes of a server's own API call were forwarded. Those are never copied.
    Passed(ExchangeId, Direction, u64),
    /// The server closed its side of a connection to an API.
    HungUp(ExchangeId),
    /// The exchange is over. The text is the error that ended it, if one did.
    Closed(ExchangeId, CloseReason, Option<String>),
    /// toolspan refused a request for this reason, and forwarded none of it.
    Refused(String),
    PropagatedContext(Box<PropagatedContext>),
    /// A span of toolspan's own work.
    OwnSpan(Box<OwnSpan>),
    /// The last observation.
    Exit(Box<Exit>),
}

/// An amount of traffic that was not read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Loss {
    pub bytes: u64,
    /// The calls that began in those bytes, and so have no spans.
    pub calls: u64,
}

impl Loss {
    pub fn of_bytes(bytes: usize) -> Self {
        Self { bytes: bytes as u64, calls: 0 }
    }
}

impl AddAssign for Loss {
    /// A peer states the length of a request that is not read, so the sum can be anything.
    fn add_assign(&mut self, more: Self) {
        self.bytes = self.bytes.saturating_add(more.bytes);
        self.calls += more.calls;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stream {
    /// A wrapped server's stdin, which carries MCP.
    Stdin,
    /// A wrapped server's stdout, which carries MCP.
    Stdout,
    Stderr,
    Body(ExchangeId, Direction),
}

/// Which of an HTTP exchange's two bodies a stream is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Request,
    Response,
}

impl Direction {
    pub fn sender(self) -> Side {
        match self {
            Self::Request => Side::Client,
            Self::Response => Side::Server,
        }
    }
}

/// `--propagate` wrote this trace context into a request. It is observed just before that request.
pub struct PropagatedContext {
    pub exchange: Option<ExchangeId>,
    pub id: RequestId,
    pub context: TraceContext,
}

/// How far the observer is behind the traffic. Under load it first loses precision, and only then
/// loses calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Load {
    #[default]
    Light,
    /// Tokens are estimated instead of counted.
    Heavy,
    /// Bodies are dropped too, and large messages are read only in part.
    Critical,
    /// The process has to exit, so new calls are only counted.
    OutOfTime,
}
