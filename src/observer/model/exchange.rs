//! One model call. Its records come in order: the request, any tool calls, the response.

use jiff::Timestamp;

use super::Shared;
use super::pace::Pace;
use crate::digest::Digest;
use crate::notice::notice;
use crate::observer::scribe::Scribe;
use crate::prices;
use crate::recording::message::Side;
use crate::recording::model::{History, ModelError, ModelRequest, ModelResponse};
use crate::recording::record::{Closure, Entry, Gap, GapReason};
use crate::wire::body::BodyReader;
use crate::wire::frame::{Content, Frame};
use crate::wire::headers::{BodyType, Media, RequestHead, ResponseHead};
use crate::wire::model::{Api, ModelHead, Prompt, Reply};
use crate::wire::traceparent::TraceContext;

pub struct Exchange {
    id: u64,
    began: Timestamp,
    head: Box<ModelHead>,
    parent: Option<TraceContext>,
    /// The request's and the response's, for as long as each is being read.
    bodies: [Option<BodyReader>; 2],
    /// Set once it is recorded.
    request: Option<ModelRequest>,
    status: Option<u16>,
    reply: Reply,
    reply_bytes: u64,
    pace: Pace,
    is_unobserved: bool,
    is_concluded: bool,
}

impl Exchange {
    /// `None` for what is not inference.
    pub fn new(id: u64, head: RequestHead, began: Timestamp, scribe: &Scribe) -> Option<Self> {
        let model = head.model?;
        Some(Self {
            id,
            began,
            parent: head.parent,
            bodies: [Some(BodyReader::new(BodyType { media: Media::Json, ..head.body })), None],
            request: None,
            status: None,
            reply: Reply::new(model.api, scribe.keeps_bodies()),
            reply_bytes: 0,
            pace: Pace::default(),
            is_unobserved: false,
            is_concluded: false,
            head: model,
        })
    }

    pub fn held_bytes(&self) -> usize {
        self.bodies.iter().flatten().map(BodyReader::held).sum::<usize>() + self.reply.held_bytes()
    }

    pub fn respond(&mut self, head: &ResponseHead) {
        // Codex's backend streams without naming a type.
        let streams =
            head.status == 200 && self.request.as_ref().is_some_and(|request| request.stream);
        let media = if streams && head.body.media == Media::Other {
            Media::EventStream
        } else {
            head.body.media
        };
        self.status = Some(head.status);
        self.bodies[1] = Some(BodyReader::new(BodyType { media, ..head.body }));
    }

    pub fn read(
        &mut self,
        from: Side,
        chunk: &[u8],
        room: usize,
        time: Timestamp,
        scribe: &mut Scribe,
    ) {
        let Some(body) = &mut self.bodies[from as usize] else { return };
        let events = body.push(chunk, time);
        body.fit(room.saturating_sub(self.reply.held_bytes()));
        let Ok(events) = events else {
            return self.lose(from, GapReason::Undecodable, chunk.len() as u64, time, scribe);
        };
        for frame in events.into_iter().filter_map(|event| event.data) {
            if self.read_reply(&frame, time, scribe) {
                self.pace.note_chunk(time);
            }
        }
    }

    pub fn lose(
        &mut self,
        from: Side,
        reason: GapReason,
        bytes: u64,
        time: Timestamp,
        scribe: &mut Scribe,
    ) {
        self.is_unobserved |= from == Side::Server;
        self.bodies[from as usize]
            .take_if(|body| !body.break_off().1 || reason == GapReason::Undecodable);
        scribe.gap(time, Gap { reason, bytes, exchange: Some(self.id), session: None });
    }

    pub fn end_body(
        &mut self,
        from: Side,
        time: Timestamp,
        shared: &mut Shared,
        scribe: &mut Scribe,
    ) {
        let frame = self.bodies[from as usize].take().and_then(BodyReader::end);
        if from == Side::Client {
            return self.record_request(frame, time, shared, scribe);
        }
        if let Some(frame) = frame
            && self.read_reply(&frame, time, scribe)
            && self.head.streams
        {
            self.pace.note_chunk(frame.began);
        }
        self.reply.is_over |= !self.reply.finish_reasons.is_empty();
    }

    pub fn conclude_if_over(&mut self, time: Timestamp, shared: &mut Shared, scribe: &mut Scribe) {
        if self.reply.is_over && self.request.is_some() {
            self.conclude(Closure::Complete, None, time, shared, scribe);
        }
    }

    pub fn close(
        &mut self,
        how: Closure,
        detail: Option<String>,
        time: Timestamp,
        shared: &mut Shared,
        scribe: &mut Scribe,
    ) {
        if self.request.is_none() {
            self.record_request(None, time, shared, scribe);
        }
        self.conclude(how, detail, time, shared, scribe);
    }

    /// Whether the frame held output.
    fn read_reply(&mut self, frame: &Frame, time: Timestamp, scribe: &mut Scribe) -> bool {
        self.reply_bytes += frame.size;
        let Content::Whole(bytes) = &frame.content else {
            self.is_unobserved = true;
            return false;
        };
        let has_output =
            !self.is_concluded && self.reply.read(&String::from_utf8_lossy(bytes), time);
        if self.request.is_some() {
            self.record_calls(time, scribe);
        }
        has_output
    }

    /// At once, since a host may run a tool while the model is still talking.
    fn record_calls(&mut self, time: Timestamp, scribe: &mut Scribe) {
        for call in self.reply.take_calls() {
            let facts = scribe.examine(time, |examiner| examiner.tool_use(self.id, &call));
            scribe.append_with(time, Entry::ToolUse(Box::new(facts)), || {
                serde_json::to_string(&call).ok()
            });
        }
    }

    fn record_request(
        &mut self,
        frame: Option<Frame>,
        time: Timestamp,
        shared: &mut Shared,
        scribe: &mut Scribe,
    ) {
        let text = match frame.as_ref().map(|frame| &frame.content) {
            Some(Content::Whole(bytes)) => encoding_rs::UTF_8.decode_with_bom_removal(bytes).0,
            _ => "".into(),
        };
        let prompt = Prompt::parse(self.head.api, &text);
        let (request, comparison) = scribe.examine(time, |examiner| {
            let mut request = ModelRequest {
                exchange: self.id,
                began: self.began,
                bytes: frame.as_ref().map_or(0, |frame| frame.size),
                parent: self.parent.take(),
                ..examiner.model_request(&self.head, prompt.as_ref())
            };
            let comparison =
                prompt.as_ref().map(|prompt| (prompt, shared.recall.compare(prompt, examiner.key)));
            request.history = comparison.as_ref().map(|(prompt, compared)| History {
                whole: compared.whole,
                extends: request
                    .previous_response
                    .as_ref()
                    .map_or(compared.before, |id| Digest::of(&[id.as_bytes()])),
                setup: compared.setup,
                omitted: (prompt.history.len() - compared.added.len()) as u64,
                added: examiner.added(&request, &compared.added),
            });
            (request, comparison)
        });
        self.request = Some(ModelRequest { history: None, ..request.clone() });
        scribe.append_with(time, Entry::ModelRequest(Box::new(request)), || {
            comparison
                .map(|(prompt, compared)| prompt.abridged(&compared.added, compared.is_setup_new))
        });
    }

    fn conclude(
        &mut self,
        how: Closure,
        detail: Option<String>,
        time: Timestamp,
        shared: &mut Shared,
        scribe: &mut Scribe,
    ) {
        if std::mem::replace(&mut self.is_concluded, true) {
            return;
        }
        self.record_calls(time, scribe);
        let (Self { reply, pace, .. }, Some(request)) = (&*self, &self.request) else { return };
        let is_whole = reply.is_over || !reply.finish_reasons.is_empty();
        let mut response = ModelResponse {
            exchange: self.id,
            broke_off: (!is_whole).then_some(how),
            unobserved: self.is_unobserved,
            bytes: self.reply_bytes,
            first_chunk: pace.first,
            chunk_waits: pace.waits(),
            ..scribe.examine(time, |examiner| examiner.model_response(self.status, reply))
        };
        response.cost =
            prices::cost(&shared.prices, request, &response, reply.service_tier.as_deref());
        if let Some(detail) = detail.filter(|_| !is_whole && response.error.is_none()) {
            response.error =
                Some(ModelError { text: Some(scribe.masked(&detail)), ..ModelError::default() });
        }
        let lacks_usage = reply.is_over
            && response.usage.input.is_none()
            && response.error.is_none()
            && !self.is_unobserved;
        if lacks_usage && !std::mem::replace(&mut shared.has_missed_usage, true) {
            explain_missing_usage(request);
        }
        let said = self.reply.take_message();
        let said = || serde_json::to_string(&[&said]).ok().filter(|_| !said.parts.is_empty());
        scribe.append_with(time, Entry::ModelResponse(Box::new(response)), said);
    }
}

fn explain_missing_usage(request: &ModelRequest) {
    let advice = match (request.api, request.stream) {
        (Api::Chat, true) => {
            ". The host must send stream_options.include_usage: ModelSettings(include_usage=True) in the OpenAI Agents SDK, stream_usage=True in LangChain"
        }
        _ => "",
    };
    notice!("{} sent no token usage, so such calls have no tokens or cost{advice}", request.host);
}
