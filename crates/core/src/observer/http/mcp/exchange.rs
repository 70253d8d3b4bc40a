//! One HTTP exchange with an MCP server: records its messages, and counts the answers that are due.

use std::sync::Arc;

use http::Method;
use jiff::Timestamp;

use crate::ids::ExchangeId;
use crate::observation::Direction;
use crate::observer::describe::Source;
use crate::observer::http::bodies::Bodies;
use crate::observer::recorder::Recorder;
use crate::record::message::Http;
use crate::record::{Gap, GapReason};
use crate::wire::body::BodyReader;
use crate::wire::frame::Frame;
use crate::wire::mcp_head::{McpHead, PostAddress};
use crate::wire::traceparent::TraceContext;

pub struct McpExchange {
    pub(super) id: ExchangeId,
    pub(super) began: Timestamp,
    pub(super) head: McpHead,
    pub(super) parent: Option<TraceContext>,
    /// The client's address is recorded only under `--role server`.
    pub(super) records_client_address: bool,
    pub(super) session: Option<Arc<str>>,
    pub(super) legacy: Option<Legacy>,
    pub bodies: Bodies,
    pub(super) state: ExchangeState,
}

/// What has happened on an exchange so far.
#[derive(Default)]
pub struct ExchangeState {
    pub status: Option<u16>,
    /// A server can refuse a request before it has read all of it. The refusal waits here, so that the
    /// request is recorded first.
    early_response: Option<Frame>,
    has_client_messages: bool,
    pub has_requests: bool,
    /// Whether the post holds only notifications, whose spans wait for its status.
    pub is_notification: bool,
    /// The number of the client's requests, minus that of the server's responses.
    pub unanswered: i64,
    /// The exchange whose stream this one resumes. `unanswered` omits that stream's requests.
    pub resumes: Option<ExchangeId>,
    /// Whether its events have ids, so that the client can resume the stream.
    pub has_event_ids: bool,
}

/// An exchange's part in the legacy HTTP+SSE transport.
#[derive(Clone, Copy, PartialEq)]
pub enum Legacy {
    /// The event stream, which lasts as long as the session. It announced this address for posts.
    Stream(PostAddress),
    /// A post, whose answers come on that stream.
    Post,
}

impl McpExchange {
    pub fn end(&mut self, direction: Direction, recorder: &mut Recorder) {
        match (direction, self.bodies.end(direction)) {
            (Direction::Request, Some(frame)) => {
                self.record(direction, &Frame { began: self.began, ..frame }, recorder);
            }
            (Direction::Response, Some(frame)) => self.state.early_response = Some(frame),
            (_, None) => {}
        }
        if self.bodies.request.is_none()
            && let Some(frame) = self.state.early_response.take()
        {
            self.record(Direction::Response, &frame, recorder);
        }
    }

    pub fn lose(
        &mut self,
        direction: Direction,
        reason: GapReason,
        bytes: u64,
        recorder: &mut Recorder,
    ) {
        let body = &mut self.bodies[direction];
        let breaks_request = direction == Direction::Request && body.is_some();
        let (broken_frame, can_go_on) =
            body.as_mut().map(BodyReader::break_off).unwrap_or_default();
        if !can_go_on || reason == GapReason::Undecodable {
            *body = None;
        }
        if let Some(frame) = broken_frame {
            self.record(direction, &frame, recorder);
        }
        let session = self.session.clone();
        let calls = u64::from(breaks_request && !self.state.has_client_messages);
        let gap = Gap { exchange: Some(self.id), session, calls, ..Gap::new(reason, bytes) };
        recorder.record_gap(gap);
    }

    pub(super) fn record(&mut self, direction: Direction, frame: &Frame, recorder: &mut Recorder) {
        let is_post = self.head.method == Method::POST;
        let is_surely_mcp = self.head.is_to_endpoint && is_post || self.session.is_some();
        match direction {
            Direction::Request => {
                let counts = recorder.record_frame(&self.request_source(is_surely_mcp), frame);
                self.state.has_client_messages |= counts.all > 0;
                self.state.has_requests |= counts.requests > 0;
                self.state.is_notification =
                    is_surely_mcp && counts.requests == 0 && counts.responses == 0;
                self.state.unanswered += counts.requests;
            }
            // The post held no MCP request, so this is the response of some other service.
            Direction::Response if !is_surely_mcp && is_post && self.state.unanswered == 0 => {}
            Direction::Response => {
                let counts = recorder.record_frame(&self.response_source(is_surely_mcp), frame);
                self.state.unanswered -= counts.responses;
            }
        }
    }

    fn request_source(&self, is_surely_mcp: bool) -> Source<'_> {
        // A request keeps the session id that it was sent with. It never takes the one that its
        // response creates.
        let is_in_session = self.head.session.is_some() || self.legacy.is_some();
        Source {
            from: Direction::Request.sender(),
            session: if is_in_session { self.session.clone() } else { None },
            protocol: self.head.protocol.as_deref(),
            http: Some(Http {
                client: self.records_client_address.then_some(self.head.client),
                forwarded_for: self.head.caller.forwarded_for,
                parent: self.parent.clone(),
                ..self.http()
            }),
            may_be_other_format: !is_surely_mcp,
            user: self.head.caller.user.as_ref(),
            may_be_other_service: !is_surely_mcp,
        }
    }

    fn response_source(&self, is_surely_mcp: bool) -> Source<'_> {
        let status = self.state.status;
        let must_be_json_rpc = status == Some(200) && self.legacy != Some(Legacy::Post);
        Source {
            from: Direction::Response.sender(),
            session: self.session.clone(),
            protocol: if self.session.is_none() { self.head.protocol.as_deref() } else { None },
            http: Some(Http { status, ..self.http() }),
            may_be_other_format: !is_surely_mcp || !must_be_json_rpc,
            user: self.head.caller.user.as_ref(),
            may_be_other_service: !is_surely_mcp,
        }
    }

    fn http(&self) -> Http {
        Http { exchange: self.id, http2: self.head.http2, ..Http::default() }
    }
}
