//! Extracts the facts of model requests, tool calls and replies.

use super::auth_text::only_known_words;
use super::outline::estimate_result;
use super::{FactExtractor, MAX_TEXT_BYTES, classify};
use crate::ids::ExchangeId;
use crate::record::layout::MissCause;
use crate::record::message::ErrorClass;
use crate::record::model::{
    Added, LateResult, ModelError, ModelRequest, ModelResponse, ToolResult, ToolUse,
};
use crate::wire::json::{Json, Object};
use crate::wire::model::bedrock::{model_name, without_account_ids};
use crate::wire::model::servers::servers_in_script;
use crate::wire::model::{Api, Charges, ModelHead, Parameters, Part, Prompt, Reply, RequestedTool};

/// The most tool results that are read from one request. A resumed conversation brings many, but a
/// run waits only for the last ones.
const MAX_RESULTS: usize = 1024;
/// The arguments in which hosts and frameworks pass a sub-agent its prompt.
const TASK_KEYS: [&str; 4] = ["prompt", "message", "task", "input"];

impl FactExtractor<'_> {
    /// `prompt` is absent if the body could not be read.
    pub fn model_request(&self, head: &ModelHead, prompt: Option<&Prompt>) -> ModelRequest {
        let members = prompt.map(|prompt| prompt.members.clone()).unwrap_or_default();
        let parameters = prompt.map(Prompt::parameters).unwrap_or_default();
        let previous_response = self.name(&members, "previous_response_id");
        let turn_id = || self.name(&members.object("client_metadata"), "turn_id");
        let turn = members.object("client_metadata").string("x-codex-turn-metadata");
        let kind =
            turn.as_deref().and_then(Object::parse).and_then(|turn| turn.string("request_kind"));
        let compaction = head.is_compaction || kind.as_deref() == Some("compaction");
        ModelRequest {
            session: self.optional_name(&head.session),
            compaction,
            api: head.route.api,
            platform: head.route.platform,
            host: head.host.clone(),
            port: head.port,
            conversation: self
                .optional_name(&head.conversation.clone().or_else(|| prompt?.conversation())),
            sub_agent: self.optional_name(&head.sub_agent),
            prompt_id: self
                .optional_name(&head.prompt_id)
                .or_else(turn_id)
                .filter(|id| !id.is_empty()),
            side_call: head.is_side_call.or(compaction.then_some(true)),
            model: self.model(&head.route.model).or_else(|| self.model(&prompt?.model)),
            stream: head.route.streams || members.is_true("stream"),
            // The input of a previous response may have defined tools.
            offers_no_tools: previous_response.is_none()
                && prompt.is_some_and(|prompt| prompt.all_tools().is_empty()),
            previous_response,
            parameters: Parameters {
                stop: parameters
                    .stop
                    .map(|stop| stop.iter().map(|text| self.mask_name(text)).collect()),
                reasoning: self.optional_name(&parameters.reasoning),
                ..parameters
            },
            ..ModelRequest::default()
        }
    }

    /// Describes the `messages` that a request adds to the conversation. They are parsed one at a
    /// time, since their parts can take many times the memory of their text.
    pub fn added(&self, request: &ModelRequest, messages: &[Json]) -> Added {
        let model = request.model.as_deref().unwrap_or_default();
        let mut added = Added {
            // In these two cases the reasoning is in the input, though no message shows it. After
            // `previous_response_id` the provider keeps it, and later Gemini models keep it in a
            // signature.
            keeps_reasoning: request.previous_response.is_some()
                || request.api == Api::Gemini && !model.contains("gemini-2"),
            ..Added::default()
        };
        let parts = messages.iter().flat_map(|item| {
            let message = request.api.message(*item);
            std::iter::repeat_n(message.is_from_model(), message.parts.len()).zip(message.parts)
        });
        // The newest parts matter most, so they are counted first, while the tokenizer's allowance
        // lasts.
        for (is_from_model, part) in parts.rev() {
            match &part {
                Part::Reasoning { .. } => added.keeps_reasoning = true,
                _ if is_from_model => {}
                Part::ToolCallResponse { .. } if added.results.len() == MAX_RESULTS => {}
                Part::ToolCallResponse { id, name, response, is_error, has_media } => {
                    added.has_media |= has_media;
                    added.results.push(ToolResult {
                        id: self.optional_name(id),
                        name: self.optional_name(name),
                        tokens: self.counter.count(response),
                        estimate: estimate_result(response, *has_media),
                        hash: (!has_media).then(|| self.digest(without_timing(response))),
                        is_error: *is_error,
                    });
                }
                Part::Text { content } => added.other_tokens += self.counter.count(content).count,
                Part::ToolCall(_) | Part::ToolDefinitions { .. } | Part::Other { .. } => {
                    added.has_media = true;
                    added.other_tokens += 1;
                }
            }
        }
        added.results.reverse();
        added
    }

    /// The caller fills in which exchange and model call it belongs to.
    pub fn tool_use(&self, call: &RequestedTool) -> ToolUse {
        let arguments = call.canonical_arguments();
        let members = Object::parse(&arguments);
        let task = members
            .as_ref()
            .and_then(|members| TASK_KEYS.iter().find_map(|key| members.string(key)));
        let scripted =
            if members.is_none() { servers_in_script(&arguments) } else { Default::default() };
        ToolUse {
            task: task.map(|task| self.digest(task.trim())),
            scripted_servers: scripted.into_iter().map(|it| self.mask_name(it)).collect(),
            exchange: ExchangeId::default(),
            call: None,
            id: self.optional_name(&call.id),
            item: self.optional_name(&call.item),
            name: self.mask_name(&call.name),
            namespace: self.optional_name(&call.namespace),
            arguments: self.digest(&arguments),
            tokens: self.counter.count(&arguments),
            hosted: call.hosted,
            is_error: call.is_error,
            awaits_result: call.awaits_result,
        }
    }

    pub fn model_response(&self, status: Option<u16>, reply: &Reply) -> ModelResponse {
        let error = reply.error.as_ref().map(|(kind, text)| {
            let class = classify(
                status.map(i64::from),
                &format!("{} {text}", kind.as_deref().unwrap_or_default()),
            );
            // Providers quote the API key in errors, and masking may not know its shape. So any text
            // is masked as strictly as a command line, and an authentication error keeps only known words.
            let is_about_key = class == Some(ErrorClass::Auth) || matches!(status, Some(401 | 403));
            ModelError {
                kind: self.optional_name(kind),
                text: (self.capture_content && !text.is_empty()).then(|| {
                    let text = self.mask_and_clip(&without_account_ids(text), MAX_TEXT_BYTES);
                    let text = self.redactor.argument(&text);
                    if is_about_key { only_known_words(&text) } else { text }
                }),
                class,
            }
        });
        ModelResponse {
            status,
            error,
            id: self.optional_name(&reply.id),
            model: self.model(&reply.model),
            finish_reasons: reply
                .finish_reasons
                .iter()
                .map(|reason| self.mask_name(reason))
                .collect(),
            usage: reply.billed,
            charges: self.charges(&reply.charges),
            late_results: (reply.late_results.iter())
                .map(|result| LateResult {
                    id: self.mask_name(&result.id),
                    is_error: result.is_error,
                    time: result.time,
                })
                .collect(),
            miss_cause: reply.cache_diagnosis.as_deref().and_then(miss_cause),
            quota: reply.quota.clone(),
            inner_passes: reply.has_inner_passes,
            ..ModelResponse::default()
        }
    }

    fn charges(&self, charges: &Charges) -> Charges {
        let mut masked = charges.clone();
        masked.service_tier = self.optional_name(&charges.service_tier);
        for pass in &mut masked.extra_passes {
            pass.model = self.model(&pass.model);
        }
        masked
    }

    fn model(&self, id: &Option<String>) -> Option<String> {
        Some(self.mask_name(model_name(id.as_ref()?)))
    }

    fn optional_name(&self, text: &Option<String>) -> Option<String> {
        Some(self.mask_name(text.as_ref()?))
    }
}

/// Codex begins a result with how long the tool took, which differs between two results that are the same.
fn without_timing(result: &str) -> &str {
    let is_timed = result.starts_with("Script completed") || result.starts_with("Wall time");
    match result.split_once("Output:") {
        Some((_, output)) if is_timed => output,
        _ => result,
    }
}

/// `diagnosis` is Anthropic's word or OpenAI's. Some words say only that the provider cannot tell.
fn miss_cause(diagnosis: &str) -> Option<MissCause> {
    Some(match diagnosis {
        "tools_changed" => MissCause::Tools,
        "system_changed" => MissCause::Instructions,
        "messages_changed" | "input_changed" => MissCause::Messages,
        "model_changed" => MissCause::Model,
        "context_compacted" => MissCause::Compaction,
        other if other.ends_with("_changed") => MissCause::Settings,
        _ => return None,
    })
}
