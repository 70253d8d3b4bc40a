//! Builds the spans of an agent run, its model calls and its tool calls, by the GenAI conventions.

use std::borrow::Cow;

use jiff::Timestamp;
use opentelemetry_proto::tonic::trace::v1::span::{Event, SpanKind};
use toolspan_core::event::agent::{AgentRun, Carried, ModelCall, ToolCall};
use toolspan_core::event::position::SpanPosition;
use toolspan_core::event::{Ending, Outcome};
use toolspan_core::record::header::{CacheWriteName, Header};
use toolspan_core::record::message::ErrorClass;
use toolspan_core::record::model::ModelRequest;
use toolspan_core::time::known_seconds;
use toolspan_core::wire::model::{Api, BilledUsage, Platform};

use super::attributes::Attributes;
use super::context::describe_context;
use super::span::{Span, span_event};
use crate::names;

/// Each entry has the end of a provider's host name, and the conventions' name for that provider.
const PROVIDERS: [(&str, &str); 12] = [
    ("anthropic.com", "anthropic"),
    ("openai.com", "openai"),
    ("openai.azure.com", "azure.ai.openai"),
    ("ai.azure.com", "azure.ai.inference"),
    ("generativelanguage.googleapis.com", "gcp.gemini"),
    ("aiplatform.googleapis.com", "gcp.vertex_ai"),
    ("rep.googleapis.com", "gcp.vertex_ai"),
    ("api.deepseek.com", "deepseek"),
    ("api.groq.com", "groq"),
    ("api.mistral.ai", "mistral_ai"),
    ("api.perplexity.ai", "perplexity"),
    ("api.x.ai", "x_ai"),
];

pub fn run_span(header: &Header, run: &AgentRun) -> Span {
    let AgentRun { start, totals, ending } = run;
    let mut attributes = identify_run(header, run);
    attributes.text(names::CONVERSATION_ID, start.conversation.as_deref());
    attributes.text(names::AGENT_SESSION, start.origin.session.as_deref());
    attributes.text(names::SUB_AGENT, start.sub_agent.as_deref());
    attributes.count(names::TURNS, Some(totals.turns.max(1)));
    attributes.count(names::TOOL_CALLS, Some(totals.tool_calls));
    attributes.count(names::INPUT_TOKENS, totals.known_input());
    attributes.count(names::OUTPUT_TOKENS, totals.known_output());
    attributes.text(names::USAGE_SOURCE, totals.has_usage().then_some("reported"));
    attributes
        .count(names::CALLS_WITHOUT_USAGE, Some(totals.without_usage).filter(|calls| *calls > 0));
    attributes.real(names::COST, totals.whole_cost());

    let name = format!("invoke_agent {}", header.server);
    let mut span = span_with_outcome(name, &start.position, start.time, ending, attributes);
    // The tools with the most carried tokens go first, in case the limit on events cuts the list.
    let mut carried: Vec<_> = totals.carried.iter().collect();
    carried.sort_by_key(|(_, carried)| std::cmp::Reverse(carried.tokens));
    span.fields.events = carried
        .into_iter()
        .map(|(tool, carried)| carried_event(tool, *carried, ending.time))
        .collect();
    span
}

pub fn model_span(header: &Header, call: &ModelCall) -> Span {
    let ModelCall { opening, response, ending, .. } = call;
    let request = call.request();
    let mut attributes = identify_model_call(call);
    attributes.text(names::ERROR_TYPE, error_type(ending).as_deref());
    describe_request(&mut attributes, request);
    match &opening.callers {
        Some(callers) => attributes.flag(names::PARENT_UNKNOWN, callers.are_several()),
        None => attributes.count(names::TURN, Some(opening.turn)),
    }
    if !opening.after.is_empty() {
        attributes.list(names::AFTER_TOOLS, &opening.after);
    }
    attributes.text(names::RESPONSE_ID, response.id.as_deref());
    if !response.finish_reasons.is_empty() {
        attributes.list(names::FINISH_REASONS, &response.finish_reasons);
    } else if ending.outcome.is_failure() {
        attributes.list(names::FINISH_REASONS, [&"error".to_owned()]);
    }
    attributes.real(names::TIME_TO_FIRST_CHUNK, seconds_to_first_chunk(call));
    describe_usage(&mut attributes, response.usage, header.spans.cache_write_name);
    attributes.real(names::COST, response.cost.map(|cost| cost.total));
    attributes.text(names::AGENT_SESSION, opening.origin.session.as_deref());
    describe_context(&mut attributes, call);
    attributes.count(names::HTTP_STATUS, response.status.map(u64::from));
    attributes.count(names::RESPONSE_BYTES, response.status.map(|_| response.bytes));
    let by_status = || ErrorClass::of_code(response.status?.into());
    let class = response.error.as_ref().and_then(|error| error.class).or_else(by_status);
    attributes.text(names::ERROR_CLASS, class.map(|class| class.name()));

    attributes.text(names::INSTRUCTIONS, opening.content.instructions.as_deref());
    attributes.text(names::TOOL_DEFINITIONS, opening.content.tools.as_deref());
    attributes.text(names::INPUT_MESSAGES, opening.content.messages.as_deref());
    if opening.content.messages.is_some()
        && let Some(history) = &request.history
        && history.omitted > 0
    {
        attributes.count(names::OMITTED_MESSAGES, Some(history.omitted));
    }
    attributes.text(names::OUTPUT_MESSAGES, ending.content.as_deref());

    let verb = request.api.operation();
    let name =
        request.model.as_ref().map_or_else(|| verb.into(), |model| format!("{verb} {model}"));
    span_with_outcome(name, &opening.position, request.began, ending, attributes)
        .of_kind(SpanKind::Client)
}

pub fn tool_span(header: &Header, call: &ToolCall) -> Span {
    let ToolCall { opening, ending, result, context, sub_agent_cost, .. } = call;
    let tool = &opening.tool;
    let mut attributes = identify_tool_call(header, call);
    attributes.text(names::TOOL_CALL_ID, tool.id.as_deref());
    attributes.text(names::TOOL_NAMESPACE, tool.namespace.as_deref());
    attributes.text(names::CONVERSATION_ID, opening.conversation.as_deref());
    attributes.count(names::TURN, Some(opening.turn));
    attributes.count(names::ARGUMENT_TOKENS, Some(tool.tokens.count));
    attributes.count(names::RESULT_TOKENS, result.map(|tokens| tokens.count));
    attributes.set(names::TOKEN_METHOD, (tool.tokens + result.unwrap_or_default()).method.name());
    attributes.count(names::CONTEXT_TOKENS, context.map(|growth| growth.tokens));
    attributes.text(names::CONTEXT_METHOD, context.map(|growth| growth.method()));
    attributes.real(names::SUB_AGENT_COST, *sub_agent_cost);
    attributes.text(names::TOOL_ARGUMENTS, opening.content.as_deref());
    attributes.text(names::TOOL_RESULT, ending.content.as_deref());
    span_with_outcome(
        format!("execute_tool {}", tool.name),
        &opening.position,
        opening.time,
        ending,
        attributes,
    )
}

/// The run's attributes of low cardinality. Metrics use them as labels.
pub fn identify_run(header: &Header, run: &AgentRun) -> Attributes {
    let mut attributes = Attributes::default();
    attributes.set(names::OPERATION, "invoke_agent");
    attributes.set(names::AGENT_NAME, &header.server);
    attributes.text(names::ERROR_TYPE, error_type(&run.ending).as_deref());
    attributes
}

/// The model call's attributes of low cardinality. Metrics use them as labels.
pub fn identify_model_call(call: &ModelCall) -> Attributes {
    let request = call.request();
    let mut attributes = Attributes::default();
    attributes.set(names::OPERATION, request.api.operation());
    attributes.set(names::PROVIDER, provider(request));
    attributes.text(names::REQUEST_MODEL, request.model.as_deref());
    attributes.text(names::RESPONSE_MODEL, call.response.model.as_deref());
    attributes.set(names::SERVER_ADDRESS, &request.host);
    attributes.integer(names::SERVER_PORT, Some(request.port));
    attributes
}

/// The tool call's attributes of low cardinality. Metrics use them as labels.
pub fn identify_tool_call(header: &Header, call: &ToolCall) -> Attributes {
    let tool = &call.opening.tool;
    let mut attributes = Attributes::default();
    attributes.set(names::OPERATION, "execute_tool");
    attributes.set(names::TOOL_NAME, &tool.name);
    attributes.set(names::TOOL_TYPE, if tool.hosted.is_some() { "extension" } else { "function" });
    attributes.set(names::AGENT_NAME, &header.server);
    attributes.text(names::ERROR_TYPE, error_type(&call.ending).as_deref());
    attributes
}

pub fn seconds_to_first_chunk(call: &ModelCall) -> Option<f64> {
    known_seconds(call.request().began, call.response.first_chunk?)
}

pub fn error_type(ending: &Ending) -> Option<Cow<'_, str>> {
    let cause = if ending.outcome == Outcome::Error { ending.cause.as_ref() } else { None };
    let stated = cause.and_then(|cause| match (&cause.name, cause.status) {
        (Some(name), _) => Some(name.into()),
        (None, Some(status @ 300..)) => Some(status.to_string().into()),
        _ => None,
    });
    ending.outcome.is_failure().then(|| stated.unwrap_or(ending.outcome.name().into()))
}

pub fn span_with_outcome(
    name: String,
    position: &SpanPosition,
    start: Timestamp,
    ending: &Ending,
    mut attributes: Attributes,
) -> Span {
    attributes.set(names::OUTCOME, ending.outcome.name());
    let mut error = None;
    if ending.outcome.is_failure() {
        let cause = ending.cause.clone().unwrap_or_default();
        attributes.text(names::ERROR_SOURCE, cause.by.map(|party| party.name()));
        error = Some(cause.text);
    }
    Span::new(name, position, [start, ending.time], attributes).failed_with(error)
}

fn describe_request(attributes: &mut Attributes, request: &ModelRequest) {
    let parameters = &request.parameters;
    attributes.text(names::CONVERSATION_ID, request.conversation.as_deref());
    attributes.text(names::PREVIOUS_RESPONSE, request.previous_response.as_deref());
    attributes.count(names::MAX_TOKENS, parameters.max_tokens);
    attributes.real(names::TEMPERATURE, parameters.temperature);
    attributes.real(names::TOP_P, parameters.top_p);
    attributes.count(names::TOP_K, parameters.top_k);
    attributes.integer(names::SEED, parameters.seed);
    if let Some(stop) = &parameters.stop {
        attributes.list(names::STOP_SEQUENCES, stop);
    }
    attributes.text(names::REASONING_LEVEL, parameters.reasoning.as_deref());
    attributes.flag(names::STREAM, request.stream);
    attributes.count(names::REQUEST_BYTES, Some(request.bytes));
}

fn describe_usage(
    attributes: &mut Attributes,
    usage: BilledUsage,
    cache_write_name: CacheWriteName,
) {
    attributes.count(names::INPUT_TOKENS, usage.input);
    attributes.count(names::OUTPUT_TOKENS, usage.output);
    attributes.count(names::CACHE_READ_TOKENS, usage.cache_read);
    if cache_write_name != CacheWriteName::CacheCreation {
        attributes.count(names::CACHE_WRITE_TOKENS, usage.cache_write);
    }
    if cache_write_name != CacheWriteName::CacheWrite {
        attributes.count(names::CACHE_WRITE_TOKENS_OLD, usage.cache_write);
    }
    attributes.count(names::REASONING_TOKENS, usage.reasoning);
    attributes.text(names::USAGE_SOURCE, usage.input.or(usage.output).map(|_| "reported"));
}

fn carried_event(tool: &str, carried: Carried, time: Timestamp) -> Event {
    let mut attributes = Attributes::default();
    attributes.set(names::TOOL_NAME, tool);
    attributes.count(names::CARRIED_TOKENS, Some(carried.tokens));
    attributes.real(names::CARRIED_COST, carried.cost);
    attributes.flag(names::CARRIED_ESTIMATED, carried.is_estimated);
    span_event(names::CARRIED_EVENT, time, &attributes)
}

/// An unknown host, such as a gateway or a local server, is named after the API that it imitates.
fn provider(request: &ModelRequest) -> &'static str {
    match request.platform {
        Some(Platform::Bedrock) => return "aws.bedrock",
        Some(Platform::Vertex) => return "gcp.vertex_ai",
        // Bedrock also serves OpenAI's and Anthropic's own paths.
        _ if request.host.starts_with("bedrock-") => return "aws.bedrock",
        _ => {}
    }
    let known = PROVIDERS.iter().find(|(host, _)| request.host.ends_with(host));
    known.map_or(
        match request.api {
            Api::Anthropic => "anthropic",
            Api::Chat | Api::Responses => "openai",
            Api::Gemini => "gcp.gemini",
            Api::Converse | Api::Invoke => "aws.bedrock",
            Api::Unknown => "_OTHER",
        },
        |(_, name)| name,
    )
}
