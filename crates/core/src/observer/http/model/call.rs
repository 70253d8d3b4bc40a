//! Records one model call. Its records come in order: the request, any tool uses, and the response.

use jiff::Timestamp;

use super::chunk_times::ChunkTimes;
use super::known_messages::KnownMessages;
use crate::ids::{Digest, ExchangeId, ModelCallId};
use crate::observer::notice::Notice;
use crate::observer::recorder::Recorder;
use crate::prices::Prices;
use crate::record::model::{History, ModelError, ModelRequest, ModelResponse, ToolUse};
use crate::record::{CloseReason, Entry};
use crate::wire::frame::{Content, Frame};
use crate::wire::model::cache::Quota;
use crate::wire::model::{Api, BedrockHead, ModelHead, Prompt, Reply};
use crate::wire::traceparent::TraceContext;

/// What all model calls share.
pub struct ModelCalls {
    next_id: u64,
    known_messages: KnownMessages,
    prices: Prices,
}

pub struct ObservedCall {
    id: ModelCallId,
    pub exchange: ExchangeId,
    pub began: Timestamp,
    head: ModelHead,
    parent: Option<TraceContext>,
    /// This is set once the request is recorded.
    request: Option<ModelRequest>,
    pub status: Option<u16>,
    reply: Reply,
    reply_bytes: u64,
    chunk_times: ChunkTimes,
    /// Whether toolspan missed part of the reply.
    pub is_unobserved: bool,
    /// Whether the response is recorded.
    is_finished: bool,
}

impl ModelCalls {
    pub fn new(prices: Prices) -> Self {
        Self { next_id: 0, known_messages: KnownMessages::default(), prices }
    }

    pub fn begin(
        &mut self,
        exchange: ExchangeId,
        head: ModelHead,
        parent: Option<TraceContext>,
        recorder: &Recorder,
    ) -> ObservedCall {
        let id = ModelCallId(self.next_id);
        self.next_id += 1;
        ObservedCall {
            id,
            exchange,
            began: recorder.now,
            reply: Reply::new(head.route.api, recorder.keeps_bodies()),
            head,
            parent,
            request: None,
            status: None,
            reply_bytes: 0,
            chunk_times: ChunkTimes::default(),
            is_unobserved: false,
            is_finished: false,
        }
    }
}

impl ObservedCall {
    pub fn held_bytes(&self) -> usize {
        self.reply.held_bytes()
    }

    pub fn asks_for_stream(&self) -> bool {
        self.request.as_ref().is_some_and(|request| request.stream)
    }

    pub fn response_id(&self) -> Option<String> {
        self.reply.id.clone()
    }

    pub fn note_quota(&mut self, quota: &Quota) {
        self.reply.quota.clone_from(quota);
    }

    pub fn read_bedrock_head(&mut self, head: &BedrockHead) {
        head.add_to(&mut self.reply);
    }

    /// `body` is `None` if the request's body could not be read.
    pub fn record_request(
        &mut self,
        body: Option<&Frame>,
        calls: &mut ModelCalls,
        recorder: &mut Recorder,
    ) {
        let text = match body.map(|frame| &frame.content) {
            Some(Content::Whole(bytes)) => encoding_rs::UTF_8.decode_with_bom_removal(bytes).0,
            _ => "".into(),
        };
        self.head.settle_api(&text);
        self.reply.api = self.head.route.api;
        let prompt = Prompt::parse(self.head.route.api, &text);
        let (request, comparison) = recorder.extract(|extractor| {
            let mut request = ModelRequest {
                exchange: self.exchange,
                call: Some(self.id),
                began: self.began,
                bytes: body.map_or(0, |frame| frame.size),
                parent: self.parent.take(),
                ..extractor.model_request(&self.head, prompt.as_ref())
            };
            let Some(prompt) = &prompt else { return (request, None) };
            let compared = calls.known_messages.compare(prompt, extractor);
            let previous_response = request.previous_response.as_ref();
            request.history = Some(History {
                whole: previous_response
                    .map_or(compared.whole, |id| Digest::of(&[id.as_bytes(), &compared.whole.0])),
                extends: previous_response
                    .map_or(compared.before, |id| Digest::of(&[id.as_bytes()])),
                setup: compared.setup,
                omitted: (prompt.count_messages(&prompt.history)
                    - prompt.count_messages(&compared.added)) as u64,
                layout: Some(Box::new(compared.outlines.layout(&request, prompt, extractor.key))),
                added: extractor.added(&request, &compared.added),
            });
            (request, Some((prompt, compared)))
        });
        self.request = Some(ModelRequest { history: None, ..request.clone() });
        recorder.record_with_body(Entry::ModelRequest(Box::new(request)), || {
            let (prompt, compared) = comparison?;
            Some(prompt.abridged(&compared.added, compared.is_setup_new))
        });
    }

    /// Reads one event of a streamed reply.
    pub fn read_event(&mut self, event: &Frame, recorder: &mut Recorder) {
        if self.read_reply(event, recorder) {
            self.chunk_times.add(recorder.now);
        }
    }

    /// Reads one event that came as a WebSocket's message.
    pub fn read_message(&mut self, text: &str, recorder: &mut Recorder) {
        self.reply_bytes += text.len() as u64;
        if self.read_text(text, recorder) {
            self.chunk_times.add(recorder.now);
        }
    }

    /// `body` is the whole reply, unless the reply was a stream of events.
    pub fn end_reply(&mut self, body: Option<&Frame>, recorder: &mut Recorder) {
        // Gemini can stream a reply as one JSON array. Only its first chunk's time is recorded.
        if let Some(body) = body
            && self.read_reply(body, recorder)
            && self.head.route.streams
        {
            self.chunk_times.add(body.began);
        }
        self.reply.end_body();
        // Each vendor on Bedrock has its own word for the end, so the end of the body stands for it.
        self.reply.is_over |=
            self.reply.api == Api::Invoke && self.status == Some(200) && !self.is_unobserved;
    }

    /// The response is recorded as soon as the reply is over, because the host may send its next
    /// request before this one's connection is closed.
    pub fn finish_if_over(&mut self, calls: &mut ModelCalls, recorder: &mut Recorder) {
        if self.reply.is_over && self.request.is_some() {
            self.finish(CloseReason::Complete, None, calls, recorder);
        }
    }

    /// Records the response, after the request and any tool uses that are not recorded yet. Calling
    /// it again does nothing.
    pub fn finish(
        &mut self,
        how: CloseReason,
        detail: Option<String>,
        calls: &mut ModelCalls,
        recorder: &mut Recorder,
    ) {
        if std::mem::replace(&mut self.is_finished, true) {
            return;
        }
        if self.request.is_none() {
            self.record_request(None, calls, recorder);
        }
        self.reply.close_calls();
        self.record_tool_uses(recorder);
        let Self { reply, request: Some(request), .. } = &*self else { return };
        let is_whole = reply.is_whole();
        let mut response = ModelResponse {
            exchange: self.exchange,
            call: Some(self.id),
            broke_off: (!is_whole).then_some(how),
            unobserved: self.is_unobserved,
            bytes: self.reply_bytes,
            first_chunk: self.chunk_times.first,
            chunk_waits: self.chunk_times.waits(),
            ..recorder.extract(|extractor| extractor.model_response(self.status, reply))
        };
        calls.prices.price(request, &mut response);
        if let Some(detail) = detail
            && !is_whole
            && response.error.is_none()
        {
            let text = Some(recorder.masked(&detail));
            response.error = Some(ModelError { text, ..ModelError::default() });
        }
        let ended_well = reply.is_over && response.error.is_none() && !self.is_unobserved;
        if ended_well && response.usage.input.is_none() && request.api != Api::Invoke {
            let is_chat_stream = request.api == Api::Chat && request.stream;
            let host = request.host.clone();
            recorder.notices.give_once(Notice::MissingUsage { host, is_chat_stream });
        }
        let output = self.reply.take_message();
        recorder.record_with_body(Entry::ModelResponse(Box::new(response)), || {
            if output.parts.is_empty() { None } else { serde_json::to_string(&[output]).ok() }
        });
    }

    /// Says whether the frame held any of the model's output.
    fn read_reply(&mut self, frame: &Frame, recorder: &mut Recorder) -> bool {
        self.reply_bytes += frame.size;
        let Content::Whole(bytes) = &frame.content else {
            self.is_unobserved = true;
            return false;
        };
        self.read_text(&String::from_utf8_lossy(bytes), recorder)
    }

    fn read_text(&mut self, text: &str, recorder: &mut Recorder) -> bool {
        let has_output = !self.is_finished && self.reply.read(text, recorder.now);
        if self.request.is_some() {
            self.record_tool_uses(recorder);
        }
        has_output
    }

    /// Each tool use is recorded as soon as it is whole, because a host may run a tool while the
    /// model is still streaming.
    fn record_tool_uses(&mut self, recorder: &mut Recorder) {
        for requested in self.reply.take_calls() {
            let tool = ToolUse {
                exchange: self.exchange,
                call: Some(self.id),
                ..recorder.extract(|extractor| extractor.tool_use(&requested))
            };
            recorder.record_with_body(Entry::ToolUse(Box::new(tool)), || {
                serde_json::to_string(&requested).ok()
            });
        }
    }
}
