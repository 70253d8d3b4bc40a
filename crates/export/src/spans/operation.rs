//! Builds the span of a request, notification or task, by the MCP and GenAI conventions.

use std::borrow::Cow;

use opentelemetry_proto::tonic::trace::v1::span::{Event, SpanKind};
use toolspan_core::event::{Operation, OperationKind, Outcome, Party};
use toolspan_core::ids::Digest;
use toolspan_core::record::header::{Header, Role, SpanNames};
use toolspan_core::record::message::{ErrorClass, Side};
use toolspan_core::tokens::Tokens;

use super::api::describe_inside;
use super::attributes::Attributes;
use super::span::{Span, span_event};
use crate::names;

/// These JSON-RPC error codes blame the caller, so a server's span does not count them as errors.
const CALLER_FAULTS: [i64; 5] = [-32700, -32600, -32601, -32602, -32002];

pub fn span(header: &Header, operation: &Operation) -> Span {
    let mut attributes = Attributes::default();
    identify(&mut attributes, header, operation);
    describe_message(&mut attributes, operation);
    describe_ending(&mut attributes, operation);
    count_tokens(&mut attributes, header, operation);
    describe_inside(&mut attributes, operation);
    describe_caller(&mut attributes, header, operation);
    match operation.request().method() {
        "initialize" | "server/discover" => attributes.peers(&operation.handshake),
        _ => attributes.client(&operation.handshake),
    }
    if operation.request().method() == "sampling/createMessage" {
        describe_sampling(&mut attributes, operation);
    }
    let content = if operation.request().prompt.is_some() {
        names::PROMPT_VARIABLES
    } else {
        names::TOOL_ARGUMENTS
    };
    attributes.text(content, operation.opening.content.as_deref());
    attributes.text(names::TOOL_RESULT, operation.ending.content.as_deref());

    let Operation { opening, ending, .. } = operation;
    let error = error_type(header, operation).map(|_| ending.reason().unwrap_or_default().into());
    let times = [opening.time, operation.end()];
    let mut span = Span::new(name(header, operation), &opening.position, times, attributes);
    span.fields.events = events(operation);
    span.fields.dropped_events_count = opening.progress_dropped;
    span.of_kind(kind(header, operation)).failed_with(error)
}

/// Adds the attributes of low cardinality. Metrics use them as labels.
pub fn identify(attributes: &mut Attributes, header: &Header, operation: &Operation) {
    let request = operation.request();
    attributes.set(names::METHOD, request.method());
    attributes.text(names::TOOL_NAME, request.tool.as_deref());
    attributes.text(names::PROMPT_NAME, request.prompt.as_deref());
    if operation.is_tool_call() {
        attributes.set(names::OPERATION, "execute_tool");
    } else if request.sampling.is_some() && operation.kind != OperationKind::Task {
        attributes.set(names::OPERATION, "chat");
    }
    let agreed = operation.response().and_then(|response| response.protocol.as_deref());
    attributes.text(
        names::PROTOCOL_VERSION,
        agreed.or(request.protocol.as_deref()).or(operation.handshake.protocol.as_deref()),
    );
    attributes.transport(header);
    if let Some(http) = &request.http {
        attributes.set(names::NETWORK_VERSION, if http.http2 { "2" } else { "1.1" });
    }
    attributes.upstream(header);
    attributes.set(names::OUTCOME, operation.ending.outcome.name());
    attributes.text(names::RPC_STATUS, code(operation).map(|code| code.to_string()).as_deref());
    attributes.text(names::ERROR_TYPE, error_type(header, operation).as_deref());
}

fn kind(header: &Header, operation: &Operation) -> SpanKind {
    match (operation.kind, header.spans.role, operation.request().from) {
        (OperationKind::Task, ..) => SpanKind::Internal,
        (_, Role::Server, Side::Client) => SpanKind::Server,
        _ => SpanKind::Client,
    }
}

fn name(header: &Header, operation: &Operation) -> String {
    let request = operation.request();
    let (verb, target) = match operation.kind {
        OperationKind::Task => ("task", request.target().or(request.method.as_deref())),
        // A joined call keeps its MCP name, because its parent is already an `execute_tool` span.
        _ if request.joined.is_some() => (request.method(), request.target()),
        _ if operation.is_tool_call() && header.spans.names == SpanNames::Genai => {
            ("execute_tool", request.target())
        }
        _ => (request.method(), request.target()),
    };
    target.map_or_else(|| verb.into(), |target| [verb, " ", target].concat())
}

fn describe_message(attributes: &mut Attributes, operation: &Operation) {
    let (request, response) = (operation.request(), operation.response());
    attributes.text(names::REQUEST_ID, request.id.as_ref().map(|id| id.plain()).as_deref());
    attributes.text(names::JSONRPC_VERSION, request.jsonrpc.as_deref());
    attributes.text(names::SESSION_ID, request.session.as_deref());
    attributes.text(names::RESOURCE_URI, request.uri.as_deref());
    if operation.is_tool_call() {
        attributes.text(names::TOOL_CALL_ID, request.call_id.as_deref());
    }
    attributes.text(names::JOIN, request.joined.as_ref().map(|joined| joined.by.name()));
    attributes.set(names::INITIATOR, request.from.name());
    if operation.kind != OperationKind::Task {
        attributes.count(names::REQUEST_BYTES, Some(request.bytes));
    }
    attributes.count(names::RESPONSE_BYTES, response.map(|response| response.bytes));
    if operation.opening.earlier_rounds > 0 {
        attributes.count(names::ROUND, Some(u64::from(operation.opening.earlier_rounds) + 1));
    }
    attributes.flag(names::TRUNCATED, request.cut || response.is_some_and(|response| response.cut));
    attributes.flag(names::AMBIGUOUS_ID, operation.opening.ambiguous);
}

/// These attributes have many values and can identify a person, so no metric has them as labels.
fn describe_caller(attributes: &mut Attributes, header: &Header, operation: &Operation) {
    attributes.text(names::USER_ID, operation.user());
    let Some(http) = &operation.request().http else { return };
    if let Some(address) = http.forwarded_for {
        attributes.set(names::CLIENT_ADDRESS, &address.to_string());
    } else if let (SpanKind::Server, Some(client)) = (kind(header, operation), http.client) {
        attributes.set(names::CLIENT_ADDRESS, &client.ip().to_canonical().to_string());
        attributes.integer(names::CLIENT_PORT, Some(client.port()));
    }
}

fn describe_ending(attributes: &mut Attributes, operation: &Operation) {
    let status = operation.ending.http_status();
    attributes.count(names::HTTP_STATUS, status.map(u64::from));
    attributes.text(names::RPC_STATUS_OLD, code(operation).map(|code| code.to_string()).as_deref());
    if operation.ending.outcome.is_failure() {
        let by_status = || ErrorClass::of_code(status.filter(|status| *status != 404)?.into());
        let class = operation.ending.failure().and_then(|failure| failure.class).or_else(by_status);
        attributes.text(names::ERROR_CLASS, class.map(|class| class.name()));
        let responder =
            operation.response().and_then(|_| Party::of(operation.request().from.other()));
        let source = operation.ending.cause.as_ref().and_then(|cause| cause.by).or(responder);
        attributes.text(names::ERROR_SOURCE, source.map(|party| party.name()));
    }
}

fn count_tokens(attributes: &mut Attributes, header: &Header, operation: &Operation) {
    let (request, response) = (operation.request(), operation.response());
    let (arguments, result) = (request.tokens, response.and_then(|response| response.tokens));
    let tools = response.and_then(|response| response.tools.as_ref());
    let definitions: Option<Tokens> = tools.map(|tools| tools.iter().map(|tool| tool.tokens).sum());
    let count = |tokens: Option<Tokens>| tokens.map(|tokens| tokens.count);
    attributes.count(names::ARGUMENT_TOKENS, count(arguments));
    attributes.count(names::RESULT_TOKENS, count(result));
    attributes.count(names::DEFINITION_TOKENS, count(definitions));
    if let Some(method) =
        [arguments, result, definitions].into_iter().flatten().map(|tokens| tokens.method).max()
    {
        attributes.set(names::TOKEN_METHOD, method.name());
    }
    if let Some(tools) = tools {
        attributes.count(names::TOOL_COUNT, Some(tools.len() as u64));
        attributes.list(names::TOOL_NAMES, tools.iter().map(|tool| &tool.name));
        let hashes: Vec<&[u8]> = tools.iter().map(|tool| &tool.hash.0[..]).collect();
        attributes.set(names::TOOLS_HASH, &Digest::of(&hashes).to_string());
    }
    // Backends add up the usage attributes as billed tokens. So an estimate goes into them only for
    // sampling, which is a model call, or if the user asks for that.
    let may_estimate = request.sampling.is_some() && result.is_some()
        || header.spans.usage_on_tools && request.tool.is_some();
    let (input, output, source) = match response.and_then(|response| response.usage) {
        Some(usage) => (usage.input, usage.output, "reported"),
        None if may_estimate && arguments.or(result).is_some() => {
            (count(arguments), count(result), "estimated")
        }
        None => return,
    };
    attributes.count(names::INPUT_TOKENS, input);
    attributes.count(names::OUTPUT_TOKENS, output);
    attributes.set(names::USAGE_SOURCE, source);
}

fn describe_sampling(attributes: &mut Attributes, operation: &Operation) {
    if let Some(request) = &operation.request().sampling {
        attributes.text(names::REQUEST_MODEL, request.model.as_deref());
        attributes.count(names::MAX_TOKENS, request.max_tokens);
        attributes.real(names::TEMPERATURE, request.temperature);
        if let Some(sequences) = &request.stop_sequences {
            attributes.list(names::STOP_SEQUENCES, sequences);
        }
    }
    if let Some(response) = operation.response().and_then(|response| response.sampling.as_ref()) {
        attributes.text(names::RESPONSE_MODEL, response.model.as_deref());
        if let Some(reason) = &response.stop_reason {
            attributes.list(names::FINISH_REASONS, [reason]);
        }
    }
}

fn events(operation: &Operation) -> Vec<Event> {
    let late = operation
        .ending
        .late_result
        .map(|time| span_event(names::LATE_RESULT_EVENT, time, &Attributes::default()));
    let progress = operation.opening.progress.iter().map(|(time, step)| {
        let mut attributes = Attributes::default();
        attributes.real(names::PROGRESS_DONE, step.done);
        attributes.real(names::PROGRESS_TOTAL, step.total);
        attributes.text(names::PROGRESS_MESSAGE, step.text.as_deref());
        span_event(names::PROGRESS_EVENT, *time, &attributes)
    });
    progress.chain(late).collect()
}

fn error_type<'a>(header: &Header, operation: &'a Operation) -> Option<Cow<'a, str>> {
    let outcome = operation.ending.outcome;
    if outcome != Outcome::Error {
        return outcome.is_failure().then(|| outcome.name().into());
    }
    if let Some(code) = code(operation) {
        let is_callers_fault =
            kind(header, operation) == SpanKind::Server && CALLER_FAULTS.contains(&code);
        return (!is_callers_fault).then(|| code.to_string().into());
    }
    let named = operation.ending.cause.as_ref().and_then(|cause| cause.name.as_deref());
    Some(match operation.ending.http_status() {
        Some(status @ 300..) => status.to_string().into(),
        _ => named.unwrap_or(outcome.name()).into(),
    })
}

fn code(operation: &Operation) -> Option<i64> {
    operation.ending.failure()?.code
}
