//! The span of one step of an OAuth sign-in.

use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use toolspan_core::event::OAuthStep;

use super::agent::{error_type, span_with_outcome};
use super::attributes::Attributes;
use super::span::Span;
use crate::names;

pub fn span(OAuthStep { position, exchange, ending, .. }: &OAuthStep) -> Span {
    let mut attributes = Attributes::default();
    attributes.set(names::OAUTH_STEP, exchange.step.name());
    attributes.text(names::OAUTH_ERROR, exchange.error.as_deref());
    attributes.set(names::SERVER_ADDRESS, &exchange.host);
    attributes.integer(names::SERVER_PORT, Some(exchange.port));
    attributes.count(names::HTTP_STATUS, exchange.status.map(u64::from));
    attributes.text(names::ERROR_TYPE, error_type(ending).as_deref());
    let name = format!("oauth {}", exchange.step.name());
    let span = span_with_outcome(name, position, exchange.began, ending, attributes);
    span.of_kind(SpanKind::Client)
}
