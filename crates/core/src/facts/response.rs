//! Extracts the facts of results and errors.

use super::{FactExtractor, MAX_TEXT_BYTES, classify, content};
use crate::ids::Digest;
use crate::record::content::QUOTED_INPUT;
use crate::record::message::{
    Failure, ListedTool, Message, Round, Sampling, Task, TaskStatus, Usage,
};
use crate::wire::json::{Json, Object};
use crate::wire::jsonrpc::MessageKind;

const MAX_LISTED_TOOLS: usize = 10_000;
/// How much of each text in a result is searched for credentials.
const MAX_SEARCHED_BYTES: usize = 128 << 10;

impl FactExtractor<'_> {
    pub(super) fn result(&self, result: &Object) -> Message {
        let meta = result.object("_meta");
        let mut facts = self.common_result(result, &meta);
        facts.protocol = self.name(result, "protocolVersion");
        facts.peer = self.peer(
            result.get("serverInfo").or(meta.get("io.modelcontextprotocol/serverInfo")),
            result.get("capabilities"),
        );
        facts.tools = result.get("tools").and_then(Json::array).map(|tools| {
            facts.more = tools.len() > MAX_LISTED_TOOLS || result.string("nextCursor").is_some();
            tools
                .iter()
                .take(MAX_LISTED_TOOLS)
                .filter_map(|tool| self.listed_tool(&tool.object()?))
                .collect()
        });
        // MCP 2025-11-25 puts a new task under `task`. Its polls, and the later tasks extension,
        // put the task's fields in the result itself. But a result that has content is a tool's
        // result, even if it has a `taskId`.
        let is_flat_task = facts.tokens.is_none()
            || result.string("resultType").is_some_and(|kind| kind == "task");
        facts.task = self.task(&result.object("task"));
        if facts.task.is_none() && is_flat_task {
            facts.task = self.task(result);
        }
        facts.round = self.input_requests(result);
        facts
    }

    /// Extracts the facts that both an ordinary result and one inside another message can have.
    pub(super) fn common_result(&self, result: &Object, meta: &Object) -> Message {
        let mut facts = Message { usage: usage(result, meta), ..Message::default() };
        let texts = content::of_result(result);
        if let Some(texts) = &texts {
            let plain = texts.plain.iter().map(|text| self.counter.count(text));
            let structured = texts.structured.as_ref().map(|text| self.counter.count(text));
            facts.tokens = Some(plain.chain(structured).sum());
            facts.structured_tokens = structured.map(|tokens| tokens.count);
            facts.secret_rule = texts.iter().find_map(|text| {
                self.redactor.leak(&text[..text.floor_char_boundary(MAX_SEARCHED_BYTES)])
            });
            facts.secret = facts.secret_rule.is_some();
        }
        if result.is_true("isError") {
            let text = texts.as_ref().and_then(|texts| texts.iter().next()).unwrap_or_default();
            facts.failure = Some(Box::new(Failure {
                code: None,
                text: self.capture_content.then(|| self.mask_and_clip(text, MAX_TEXT_BYTES)),
                class: classify(None, text),
            }));
        }
        if let Some(model) = self.name(result, "model") {
            let stop_reason = self.name(result, "stopReason");
            facts.sampling =
                Some(Box::new(Sampling { model: Some(model), stop_reason, ..Sampling::default() }));
        }
        facts
    }

    pub(super) fn error(&self, error: &Object) -> Message {
        let code = error.number("code");
        let message = error.string("message").unwrap_or_default();
        let quote = if self.capture_content { None } else { message.find(QUOTED_INPUT) };
        let text = self.mask_and_clip(&message[..quote.unwrap_or(message.len())], MAX_TEXT_BYTES);
        let failure = Failure { code, text: Some(text), class: classify(code, &message) };
        Message { failure: Some(Box::new(failure)), ..Message::default() }
    }

    fn listed_tool(&self, tool: &Object) -> Option<ListedTool> {
        let definition = content::of_tool(tool);
        let output_schema = tool.get("outputSchema").map(Json::canonical).unwrap_or_default();
        let annotations = tool.object("annotations");
        let meta = tool.object("_meta");
        let ui = meta.object("ui");
        let app_only = content::is_app_only(tool);
        Some(ListedTool {
            name: self.name(tool, "name")?,
            hash: Digest::of(&[definition.as_bytes(), output_schema.as_bytes()]),
            tokens: if app_only { Default::default() } else { self.counter.count(&definition) },
            app_only,
            has_app: ui.get("resourceUri").or(meta.get("ui/resourceUri")).is_some(),
            read_only: annotations.is_true("readOnlyHint"),
            idempotent: annotations.is_true("idempotentHint"),
        })
    }

    pub(super) fn task(&self, task: &Object) -> Option<Box<Task>> {
        let id = self.digest(&task.string("taskId")?);
        let status = task.string("status").map(|status| match &*status {
            "completed" => TaskStatus::Completed,
            "failed" => TaskStatus::Failed,
            "cancelled" => TaskStatus::Cancelled,
            _ => TaskStatus::Working,
        });
        let sized =
            |json: Json, kind, facts| Message { kind, bytes: json.text().len() as u64, ..facts };
        let response = if let Some(json) = task.get("error") {
            Some(sized(json, MessageKind::Error, self.error(&task.object("error"))))
        } else if let Some(json) = task.get("result") {
            let result = task.object("result");
            Some(sized(
                json,
                MessageKind::Result,
                self.common_result(&result, &result.object("_meta")),
            ))
        } else {
            None
        };
        Some(Box::new(Task { id, status, response, fetches_result: false }))
    }

    pub(super) fn related_task(&self, meta: &Object) -> Option<Box<Task>> {
        self.task(&meta.object("io.modelcontextprotocol/related-task"))
    }

    pub(super) fn input_requests(&self, result: &Object) -> Option<Box<Round>> {
        let asks_for_input = result.get("inputRequests").is_some()
            || result.string("resultType").is_some_and(|kind| kind == "input_required");
        asks_for_input.then(|| {
            Box::new(Round {
                state: result.string("requestState").map(|state| self.digest(&state)),
                inputs: self.inputs(&result.object("inputRequests"), MessageKind::Request),
            })
        })
    }
}

/// MCP has no field for usage, so this tries the names that the model APIs and the GenAI
/// conventions use.
fn usage(result: &Object, meta: &Object) -> Option<Usage> {
    const INPUT: [&str; 5] = [
        "gen_ai.usage.input_tokens",
        "input_tokens",
        "inputTokens",
        "prompt_tokens",
        "promptTokens",
    ];
    const OUTPUT: [&str; 5] = [
        "gen_ai.usage.output_tokens",
        "output_tokens",
        "outputTokens",
        "completion_tokens",
        "completionTokens",
    ];
    let holders =
        [&meta.object("usage"), &meta.object("gen_ai.usage"), &result.object("usage"), meta];
    holders.into_iter().find_map(|holder| {
        let [input, output] =
            [INPUT, OUTPUT].map(|keys| keys.iter().find_map(|key| holder.number(key)));
        (input.is_some() || output.is_some()).then_some(Usage { input, output })
    })
}
