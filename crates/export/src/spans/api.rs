//! Builds the span of a server's own API call. A request follows OpenTelemetry's HTTP conventions.

use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use toolspan_core::event::api::ApiCall;
use toolspan_core::event::{Inside, Operation};
use toolspan_core::record::api::ApiStart;

use super::agent::{error_type, span_with_outcome};
use super::attributes::Attributes;
use super::span::Span;
use crate::names;

/// How much of a failed call's logs its span gets.
const MAX_LOG_BYTES: usize = 32 << 10;

pub fn span(call: &ApiCall) -> Span {
    let ApiCall { target, path, activity, ending } = call;
    let mut attributes = identify(call);
    let [sent, received] = match call.method() {
        Some(_) => [names::HTTP_REQUEST_SIZE, names::HTTP_RESPONSE_SIZE],
        None => [names::REQUEST_BYTES, names::RESPONSE_BYTES],
    };
    attributes.count(sent, Some(activity.sent));
    attributes.count(received, Some(activity.received));
    if call.known_method().is_none() {
        attributes.text(names::HTTP_METHOD_ORIGINAL, call.method());
    }
    attributes.text(names::URL_PATH, path.as_deref());
    attributes.text(names::URL_FULL, path.as_ref().map(|path| url(target, path)).as_deref());
    attributes.flag(names::CONNECTION_REUSED, activity.is_reused);
    attributes.flag(names::PARENT_UNKNOWN, activity.callers.are_several());
    let name = format!("{} {}", call.verb(), target.host);
    let span = span_with_outcome(name, &activity.position, activity.began, ending, attributes);
    span.of_kind(SpanKind::Client)
}

/// The attributes of low cardinality. Metrics use them as labels.
pub fn identify(call: &ApiCall) -> Attributes {
    let mut attributes = Attributes::default();
    attributes.set(names::SERVER_ADDRESS, &call.target.host);
    attributes.integer(names::SERVER_PORT, Some(call.target.port));
    match &call.target.request {
        Some(request) => {
            attributes.set(names::HTTP_METHOD, call.known_method().unwrap_or("_OTHER"));
            attributes.set(names::URL_SCHEME, if request.https { "https" } else { "http" });
            attributes.set(names::NETWORK_VERSION, if request.http2 { "2" } else { "1.1" });
        }
        None => attributes.set(names::TRANSPORT, "tcp"),
    }
    attributes.count(names::HTTP_STATUS, call.activity.status.map(u64::from));
    attributes.text(names::ERROR_TYPE, error_type(&call.ending).as_deref());
    attributes
}

/// Adds what the server did inside an MCP call to that call's span.
pub fn describe_inside(attributes: &mut Attributes, operation: &Operation) {
    let Inside { time, model_cost, logs, .. } = &operation.inside;
    if let Some(time) = time {
        attributes.real(names::OWN_TIME, Some(time.own));
        attributes.real(names::API_TIME, Some(time.api_seconds()));
        attributes.real(names::UNCLEAR_TIME, (time.unclear > 0.0).then_some(time.unclear));
    }
    attributes.real(names::START_UP_TIME, operation.start_up_seconds());
    attributes.real(names::API_COST, *model_cost);
    if operation.ending.outcome.is_failure() && !logs.entries.is_empty() {
        attributes.set(names::LOGS, &logs.ending(MAX_LOG_BYTES));
    }
}

fn url(ApiStart { host, port, request, .. }: &ApiStart, path: &str) -> String {
    let is_https = request.as_ref().is_some_and(|request| request.https);
    let host = if host.contains(':') { format!("[{host}]") } else { host.clone() };
    match (is_https, port) {
        (true, 443) => format!("https://{host}{path}"),
        (true, _) => format!("https://{host}:{port}{path}"),
        (false, 80) => format!("http://{host}{path}"),
        (false, _) => format!("http://{host}:{port}{path}"),
    }
}
