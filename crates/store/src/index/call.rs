//! Splits an MCP call into the figures that are its own, and a template that like calls share.

use std::mem::{replace, take};

use jiff::{SignedDuration, Timestamp};
use toolspan_core::event::Operation;
use toolspan_core::ids::{SpanId, TraceId};
use toolspan_core::record::message::Message;

#[derive(prost::Message)]
pub struct CallFigures {
    #[prost(uint64, tag = "1")]
    seq: u64,
    #[prost(fixed64, tag = "2")]
    trace_start: u64,
    #[prost(fixed64, tag = "3")]
    trace_end: u64,
    #[prost(fixed64, tag = "4")]
    span: u64,
    #[prost(fixed64, optional, tag = "5")]
    parent: Option<u64>,
    /// In nanoseconds since 1970.
    #[prost(sfixed64, tag = "6")]
    began: i64,
    #[prost(sint64, tag = "7")]
    nanoseconds: i64,
    #[prost(message, required, tag = "8")]
    request: Sizes,
    #[prost(message, required, tag = "9")]
    response: Sizes,
}

#[derive(prost::Message)]
struct Sizes {
    #[prost(uint64, tag = "1")]
    bytes: u64,
    #[prost(uint64, tag = "2")]
    tokens: u64,
    #[prost(uint64, optional, tag = "3")]
    structured_tokens: Option<u64>,
}

impl CallFigures {
    /// Leaves the template in `call`.
    ///
    /// Neither part has the bodies, the progress updates, the logs of a call that did not fail, or what
    /// only the analysis needed in order to match the messages.
    pub fn take(call: &mut Operation) -> Option<Self> {
        let Operation { opening, ending, inside, .. } = call;
        opening.content = None;
        opening.progress.clear();
        ending.content = None;
        if !ending.outcome.is_failure() {
            take(&mut inside.logs);
        }
        let began: i64 = take(&mut opening.time).as_nanosecond().try_into().ok()?;
        let ended: i64 = take(&mut ending.time).as_nanosecond().try_into().ok()?;
        let position = &mut opening.position;
        let trace = u128::from_be_bytes(replace(&mut position.own.trace, TraceId::ZERO).0);
        Some(Self {
            seq: take(&mut position.seq),
            trace_start: (trace >> 64) as u64,
            trace_end: trace as u64,
            span: u64::from_be_bytes(replace(&mut position.own.span, SpanId::ZERO).0),
            parent: position.parent.take().map(|parent| u64::from_be_bytes(parent.0)),
            began,
            nanoseconds: ended.checked_sub(began)?,
            request: Sizes::take(&mut opening.request),
            response: ending.response.as_deref_mut().map(Sizes::take).unwrap_or_default(),
        })
    }

    pub fn restore(&self, Operation { opening, ending, .. }: &mut Operation) {
        let position = &mut opening.position;
        let trace = u128::from(self.trace_start) << 64 | u128::from(self.trace_end);
        position.seq = self.seq;
        position.own.trace = TraceId(trace.to_be_bytes());
        position.own.span = SpanId(self.span.to_be_bytes());
        position.parent = self.parent.map(|parent| SpanId(parent.to_be_bytes()));
        opening.time = time_at(self.began);
        ending.time = time_at(self.began.saturating_add(self.nanoseconds));
        self.request.restore(&mut opening.request);
        if let Some(response) = &mut ending.response {
            self.response.restore(response);
        }
    }
}

impl Sizes {
    fn take(message: &mut Message) -> Self {
        *message = Message {
            id: None,
            began: None,
            http: None,
            arguments: None,
            call_id: None,
            item_id: None,
            parent: None,
            propagated: None,
            progress_token: None,
            cancels: None,
            ..take(message)
        };
        Self {
            bytes: take(&mut message.bytes),
            tokens: message.tokens.as_mut().map_or(0, |tokens| take(&mut tokens.count)),
            structured_tokens: message.structured_tokens.take(),
        }
    }

    fn restore(&self, message: &mut Message) {
        message.bytes = self.bytes;
        message.structured_tokens = self.structured_tokens;
        if let Some(tokens) = &mut message.tokens {
            tokens.count = self.tokens;
        }
    }
}

fn time_at(nanoseconds: i64) -> Timestamp {
    Timestamp::from_duration(SignedDuration::from_nanos(nanoseconds))
        .expect("64 bits of nanoseconds are within the range of a timestamp")
}
