//! A model's reply, built up from a stream's events or from one whole body.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::api::Api;
use super::cache::Quota;
use super::message::{ModelMessage, Part, RequestedTool, error_in, owned_string, text_or_json};
use super::usage::{BilledUsage, Charges};
use crate::wire::json::Object;

/// The most bytes of text and tool arguments that one reply keeps. The rest is dropped.
const MAX_KEPT_BYTES: usize = 8 << 20;
/// The most entries in each of a reply's lists: parts, unfinished tool calls, finished tool calls,
/// late results, extra passes and finish reasons.
pub(super) const MAX_PARTS: usize = 1024;
/// The finish reasons with which providers report a failure under status 200.
const FAILURES: [&str; 8] = [
    "error",
    "network_error",
    "insufficient_system_resource",
    // Gemini
    "MALFORMED_FUNCTION_CALL",
    "MALFORMED_RESPONSE",
    "UNEXPECTED_TOOL_CALL",
    // Bedrock
    "malformed_model_output",
    "malformed_tool_use",
];

/// The result of a hosted tool that an earlier reply called.
pub struct LateResult {
    pub id: String,
    pub is_error: bool,
    pub time: Timestamp,
}

#[derive(Default)]
pub struct Reply {
    pub api: Api,
    pub id: Option<String>,
    pub model: Option<String>,
    pub finish_reasons: Vec<String>,
    /// The choice that each finish reason belongs to.
    finished_choices: Vec<u64>,
    pub billed: BilledUsage,
    pub charges: Charges,
    /// The provider's word for why its cache missed.
    pub cache_diagnosis: Option<String>,
    pub quota: Quota,
    pub late_results: Vec<LateResult>,
    /// The type and the text of an error that the provider reported.
    pub error: Option<(Option<String>, String)>,
    /// Whether the stream's last event has come.
    pub is_over: bool,
    /// Whether `billed` adds up several passes of the model, such as those before and after a
    /// hosted tool.
    pub has_inner_passes: bool,
    /// Whether the current event held any of the model's output.
    pub(super) has_output: bool,
    /// Whether a whole message has come, as opposed to pieces of one. It needs no finish reason.
    pub(super) has_whole_message: bool,
    pub(super) has_called_a_tool: bool,
    /// Whether any text has come in pieces, so that a finished message only repeats it.
    pub(super) has_streamed_text: bool,
    pub(super) now: Timestamp,
    /// The tool calls whose arguments are still arriving, by their index in the stream.
    pub(super) unfinished: BTreeMap<u64, RequestedTool>,
    finished: Vec<RequestedTool>,
    parts: Vec<Part>,
    keeps_text: bool,
    kept_bytes: usize,
}

impl Reply {
    pub fn new(api: Api, keeps_text: bool) -> Self {
        Self { api, keeps_text, ..Self::default() }
    }

    /// Takes the tool calls that have been completed since the last take.
    pub fn take_calls(&mut self) -> Vec<RequestedTool> {
        std::mem::take(&mut self.finished)
    }

    /// Notes that the response's body has ended in good order.
    pub fn end_body(&mut self) {
        self.is_over |= self.has_whole_message || !self.finish_reasons.is_empty();
    }

    pub fn is_whole(&self) -> bool {
        self.is_over || !self.finish_reasons.is_empty()
    }

    /// Completes the tool calls that are still open when no more will come. A hosted tool's result
    /// may be in the next reply. Any other call counts only if the reply is whole.
    pub fn close_calls(&mut self) {
        while let Some((_, mut call)) = self.unfinished.pop_first() {
            call.awaits_result = call.hosted.is_some();
            if call.awaits_result || self.is_whole() && self.error.is_none() {
                self.add(Part::ToolCall(call));
            }
        }
    }

    pub fn held_bytes(&self) -> usize {
        self.kept_bytes
    }

    pub fn take_message(&mut self) -> ModelMessage {
        let unstated = if self.is_over && self.error.is_none() { "stop" } else { "error" };
        let finish_reason = self.finish_reasons.first().cloned().or_else(|| Some(unstated.into()));
        ModelMessage {
            finish_reason,
            ..ModelMessage::new("assistant", std::mem::take(&mut self.parts))
        }
    }

    pub(super) fn read_error(&mut self, holder: &Object) {
        let Some(error) = error_in(holder) else { return };
        let members = error.object().unwrap_or_default();
        let kind = ["code", "type", "status"].iter().find_map(|key| owned_string(&members, key));
        self.error = Some((kind, text_or_json(members.get("message").or(Some(error)))));
    }

    pub(super) fn read_identity(&mut self, holder: &Object, [id_key, model_key]: [&str; 2]) {
        for (known, key) in [
            (&mut self.id, id_key),
            (&mut self.model, model_key),
            (&mut self.charges.service_tier, "service_tier"),
        ] {
            *known = owned_string(holder, key).filter(|text| !text.is_empty()).or(known.take());
        }
    }

    /// Notes a failure that the provider gave no details of.
    pub(super) fn fail(&mut self) {
        self.error.get_or_insert_default();
    }

    pub(super) fn add_finish_reason(&mut self, reason: Option<String>) {
        self.finish_choice(0, reason);
    }

    /// A choice has one finish reason. If the provider sends several, the last one holds.
    pub(super) fn finish_choice(&mut self, choice: u64, reason: Option<String>) {
        let Some(reason) = reason.filter(|reason| !reason.is_empty()) else { return };
        if FAILURES.contains(&reason.as_str()) {
            self.fail();
        }
        match self.finished_choices.binary_search(&choice) {
            Ok(at) => self.finish_reasons[at] = reason,
            Err(at) if self.finish_reasons.len() < MAX_PARTS => {
                self.finished_choices.insert(at, choice);
                self.finish_reasons.insert(at, reason);
            }
            Err(_) => {}
        }
    }

    /// Adds a part. A piece of text or reasoning is appended to the last part, if that is of the
    /// same kind.
    pub(super) fn add(&mut self, part: Part) {
        if let Part::ToolCall(call) = &part {
            self.has_inner_passes |= call.hosted.is_some();
            self.has_called_a_tool |= call.hosted.is_none();
            if self.finished.len() < MAX_PARTS {
                self.finished.push(call.clone());
            }
        }
        let bytes = match &part {
            Part::Text { content } | Part::Reasoning { content } if content.is_empty() => return,
            Part::Text { content } | Part::Reasoning { content } => content.len(),
            Part::ToolCall(call) => call.name.len() + call.arguments.len(),
            Part::ToolCallResponse { .. } | Part::ToolDefinitions { .. } | Part::Other { .. } => {
                return;
            }
        };
        self.has_output = true;
        if !self.keeps_text || self.parts.len() == MAX_PARTS || !self.make_room(bytes) {
            return;
        }
        match (self.parts.last_mut(), part) {
            (Some(Part::Text { content }), Part::Text { content: piece })
            | (Some(Part::Reasoning { content }), Part::Reasoning { content: piece }) => {
                *content += &piece
            }
            (_, part) => self.parts.push(part),
        }
    }

    pub(super) fn add_all(&mut self, parts: impl IntoIterator<Item = Part>) {
        for part in parts {
            self.add(part);
        }
    }

    pub(super) fn begin_call(&mut self, index: u64, call: RequestedTool) {
        self.has_output = true;
        let bytes =
            call.name.len() + call.arguments.len() + call.id.as_ref().map_or(0, String::len);
        if self.unfinished.len() < MAX_PARTS && self.make_room(bytes) {
            self.unfinished.insert(index, call);
        }
    }

    pub(super) fn add_arguments(&mut self, index: u64, piece: &str) {
        self.has_output |= !piece.is_empty();
        if self.make_room(piece.len()) {
            self.unfinished.entry(index).and_modify(|call| call.arguments += piece);
        }
    }

    pub(super) fn finish_call(&mut self, index: u64) {
        if let Some(call) = self.unfinished.remove(&index) {
            self.add(Part::ToolCall(call));
        }
    }

    /// Ends a block of a stream. A hosted tool's call goes on until its result comes.
    pub(super) fn end_block(&mut self, index: u64) {
        if self.unfinished.get(&index).is_some_and(|call| call.hosted.is_none()) {
            self.finish_call(index);
        }
    }

    /// Adds a part that came whole. A hosted tool's call stays open until its result comes.
    pub(super) fn add_whole(&mut self, part: Part) {
        match part {
            Part::ToolCall(call) if call.hosted.is_some() => {
                // These count down from the top, clear of the indexes that a stream gives.
                let free = (0..=u64::MAX).rev().find(|index| !self.unfinished.contains_key(index));
                self.begin_call(free.unwrap_or_default(), call);
            }
            Part::ToolCallResponse { id, is_error, .. } => self.end_hosted_call(id, is_error),
            part => self.add(part),
        }
    }

    pub(super) fn end_hosted_call(&mut self, id: Option<String>, is_error: bool) {
        self.has_inner_passes = true;
        let mut open = self.unfinished.iter_mut().rev();
        if let Some((&index, call)) = open.find(|(_, call)| call.hosted.is_some() && call.id == id)
        {
            call.is_error = is_error;
            self.finish_call(index);
        } else if let Some(id) = id
            && self.late_results.len() < MAX_PARTS
            && self.make_room(id.len())
        {
            self.late_results.push(LateResult { id, is_error, time: self.now });
        }
    }

    /// Counts `bytes` against the limit if they fit, and says whether they do.
    pub(super) fn make_room(&mut self, bytes: usize) -> bool {
        let has_room = self.kept_bytes + bytes <= MAX_KEPT_BYTES;
        if has_room {
            self.kept_bytes += bytes;
        }
        has_room
    }
}

#[test]
fn calls_that_wait_to_be_taken_are_limited() {
    let mut reply = Reply::new(Api::Anthropic, false);
    for _ in 0..=MAX_PARTS {
        reply.read(r#"{"content":[{"type":"tool_use"}]}"#, Timestamp::UNIX_EPOCH);
    }
    assert_eq!(reply.take_calls().len(), MAX_PARTS);
}
