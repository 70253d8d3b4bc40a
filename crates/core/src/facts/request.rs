//! Extracts the facts of requests and notifications.

use super::{FactExtractor, content};
use crate::ids::Digest;
use crate::record::message::{Message, Progress, Round, Sampling, Task};
use crate::wire::json::{Json, Object};
use crate::wire::jsonrpc::{MessageKind, RequestId};
use crate::wire::model::MAX_STOP_SEQUENCES;
use crate::wire::traceparent::TraceContext;

/// The keys in `_meta` under which hosts send the id of the model's tool call.
const CALL_ID_KEYS: [&str; 2] = ["claudecode/toolUseId", "callId"];
/// Codex makes up ids with this prefix for the calls that a model's script makes. The model never
/// saw them.
const SCRIPT_CALL_ID_PREFIX: &str = "exec-";

impl FactExtractor<'_> {
    pub(super) fn request(&self, members: &Object) -> Message {
        let params = members.object("params");
        let meta = params.object("_meta");
        let mut facts = self.common_request(members, &params);
        if members.string("jsonrpc").is_some_and(|version| version != "2.0") {
            facts.jsonrpc = self.name(members, "jsonrpc");
        }
        facts.parent = TraceContext::from_meta(&meta);
        facts.protocol = self.name(&meta, "io.modelcontextprotocol/protocolVersion");
        facts.peer = self.peer(
            meta.get("io.modelcontextprotocol/clientInfo"),
            meta.get("io.modelcontextprotocol/clientCapabilities"),
        );
        let call_id = CALL_ID_KEYS.iter().find_map(|key| self.name(&meta, key));
        facts.call_id = call_id.filter(|id| !id.starts_with(SCRIPT_CALL_ID_PREFIX));
        facts.item_id = self.name(&meta, "itemId");
        facts.progress_token = self.progress_token(&meta);
        facts.task = self.related_task(&meta);
        facts.round = self.input_responses(&params);
        match facts.method() {
            "initialize" => {
                facts.protocol = self.name(&params, "protocolVersion");
                facts.peer = self.peer(params.get("clientInfo"), params.get("capabilities"));
            }
            "tools/list" => facts.first_page = params.string("cursor").is_none(),
            "tasks/result" => {
                facts.task =
                    self.task(&params).map(|task| Box::new(Task { fetches_result: true, ..*task }));
            }
            "notifications/progress" => {
                facts.progress_token = self.progress_token(&params);
                facts.progress = Some(Box::new(self.progress(&params)));
            }
            "notifications/cancelled" => {
                facts.cancels = params.get("requestId").and_then(RequestId::new);
                facts.reason = self.text(&params, "reason");
            }
            method if method.starts_with("notifications/tasks") => {
                facts.task = self.task(&params);
                facts.round = self.input_requests(&params);
            }
            method if method.starts_with("tasks/") => facts.task = self.task(&params),
            _ => {}
        }
        facts
    }

    /// Extracts the facts that both an ordinary request and an input request can have.
    pub(super) fn common_request(&self, members: &Object, params: &Object) -> Message {
        let mut facts = Message { method: self.name(members, "method"), ..Message::default() };
        let arguments = || params.get("arguments").map_or_else(|| "{}".into(), Json::canonical);
        match facts.method() {
            "tools/call" => {
                let arguments = arguments();
                facts.tool = self.name(params, "name");
                facts.tokens = Some(self.counter.count(&arguments));
                facts.arguments = Some(self.digest(&arguments));
            }
            "prompts/get" => {
                facts.prompt = self.name(params, "name");
                facts.arguments = Some(self.digest(&arguments()));
            }
            "sampling/createMessage" => {
                let texts = content::of_sampling_request(params);
                facts.tokens = Some(texts.iter().map(|text| self.counter.count(text)).sum());
                facts.sampling = Some(Box::new(self.sampling_request(params)));
            }
            method if method.contains("resources/") => facts.uri = self.text(params, "uri"),
            _ => {}
        }
        facts
    }

    fn sampling_request(&self, params: &Object) -> Sampling {
        let hints = params.object("modelPreferences").array("hints");
        let stop_sequences = params.get("stopSequences").and_then(Json::array).map(|sequences| {
            let texts = sequences.into_iter().filter_map(Json::string).take(MAX_STOP_SEQUENCES);
            texts.map(|text| self.mask_name(&text)).collect()
        });
        Sampling {
            model: hints.iter().find_map(|hint| self.name(&hint.object()?, "name")),
            max_tokens: params.number("maxTokens"),
            temperature: finite(params, "temperature"),
            stop_sequences,
            stop_reason: None,
        }
    }

    fn progress_token(&self, object: &Object) -> Option<Digest> {
        Some(self.digest(RequestId::new(object.get("progressToken")?)?.json()))
    }

    fn progress(&self, params: &Object) -> Progress {
        Progress {
            done: finite(params, "progress"),
            total: finite(params, "total"),
            text: if self.capture_content { self.text(params, "message") } else { None },
        }
    }

    fn input_responses(&self, params: &Object) -> Option<Box<Round>> {
        let state = params.string("requestState").map(|state| self.digest(&state));
        let inputs = self.inputs(&params.object("inputResponses"), MessageKind::Result);
        (state.is_some() || !inputs.is_empty()).then(|| Box::new(Round { state, inputs }))
    }
}

/// Infinity would not survive being recorded as JSON.
fn finite(object: &Object, key: &str) -> Option<f64> {
    object.number(key).filter(|number: &f64| number.is_finite())
}
