//! An HTTP exchange that carries one model call.

use super::call::{ModelCalls, ObservedCall};
use crate::observation::Direction;
use crate::observer::http::bodies::Bodies;
use crate::observer::recorder::Recorder;
use crate::record::{CloseReason, Gap, GapReason};
use crate::wire::body::BodyReader;
use crate::wire::frame::{Content, Frame};
use crate::wire::headers::{BodyType, Media};
use crate::wire::heads::ResponseHead;
use crate::wire::model::bedrock;
use crate::wire::sse::SseEvent;

pub struct ModelExchange {
    bodies: Bodies,
    call: ObservedCall,
    is_bedrock_stream: bool,
}

impl ModelExchange {
    pub fn new(call: ObservedCall, request: BodyType) -> Self {
        let bodies = Bodies::of_request(BodyType { media: Media::Json, ..request });
        Self { bodies, ..Self::without_request_body(call) }
    }

    pub fn without_request_body(call: ObservedCall) -> Self {
        Self { bodies: Bodies::default(), call, is_bedrock_stream: false }
    }

    pub fn held_bytes(&self) -> usize {
        self.bodies.held_bytes() + self.call.held_bytes()
    }

    pub fn respond(&mut self, head: &ResponseHead) {
        // Codex's backend streams its events without naming a content type.
        let is_untyped_stream =
            head.status == 200 && head.body.media == Media::Other && self.call.asks_for_stream();
        let media = if is_untyped_stream { Media::EventStream } else { head.body.media };
        self.call.status = Some(head.status);
        self.call.note_quota(&head.quota);
        self.is_bedrock_stream = media == Media::AwsEventStream;
        if let Some(bedrock) = &head.bedrock {
            self.call.read_bedrock_head(bedrock);
        }
        self.bodies.response = Some(BodyReader::new(BodyType { media, ..head.body }));
    }

    /// `room` is how much memory the exchange may hold.
    pub fn read(
        &mut self,
        direction: Direction,
        chunk: &[u8],
        room: usize,
        calls: &mut ModelCalls,
        recorder: &mut Recorder,
    ) {
        let Some(body) = &mut self.bodies[direction] else { return };
        let events = body.push(chunk, recorder.now);
        body.fit(room.saturating_sub(self.call.held_bytes()));
        let is_broken = body.is_broken();
        let Ok(events) = events else {
            return self.lose(direction, GapReason::Undecodable, chunk.len() as u64, recorder);
        };
        let has_read_all = events.into_iter().all(|event| self.read_event(event, recorder));
        if is_broken || !has_read_all {
            self.lose(direction, GapReason::Undecodable, chunk.len() as u64, recorder);
        }
        self.call.finish_if_over(calls, recorder);
    }

    pub fn lose(
        &mut self,
        direction: Direction,
        reason: GapReason,
        bytes: u64,
        recorder: &mut Recorder,
    ) {
        self.call.is_unobserved |= direction == Direction::Response;
        if let Some(body) = &mut self.bodies[direction] {
            let (_, can_go_on) = body.break_off();
            if !can_go_on || reason == GapReason::Undecodable {
                self.bodies[direction] = None;
            }
        }
        recorder.record_gap(Gap { exchange: Some(self.call.exchange), ..Gap::new(reason, bytes) });
    }

    pub fn end(&mut self, direction: Direction, calls: &mut ModelCalls, recorder: &mut Recorder) {
        // A binary stream that ends inside an event is broken.
        if let Some(bytes @ 1..) =
            self.bodies[direction].as_ref().map(BodyReader::unfinished_event_bytes)
        {
            self.lose(direction, GapReason::Undecodable, bytes as u64, recorder);
        }
        let body = self.bodies.end(direction);
        match direction {
            Direction::Request => self.call.record_request(body.as_ref(), calls, recorder),
            Direction::Response => self.call.end_reply(body.as_ref(), recorder),
        }
        self.call.finish_if_over(calls, recorder);
    }

    pub fn close(
        mut self,
        how: CloseReason,
        detail: Option<String>,
        calls: &mut ModelCalls,
        recorder: &mut Recorder,
    ) {
        self.call.finish(how, detail, calls, recorder);
    }

    /// Says whether the event could be read.
    fn read_event(&mut self, event: SseEvent, recorder: &mut Recorder) -> bool {
        let Some(mut frame) = event.data else { return true };
        if self.is_bedrock_stream
            && let Content::Whole(payload) = &frame.content
        {
            let Some(json) = bedrock::unwrap_event(&event.kind, payload) else { return false };
            frame = Frame { content: Content::Whole(json), ..frame };
        }
        self.call.read_event(&frame, recorder);
        true
    }
}
