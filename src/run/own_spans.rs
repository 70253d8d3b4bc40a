//! Traces toolspan's own work, so that a slow start can be told from a slow tool.
//!
//! The spans go through the queue into the recording, and are delivered like any other.

use std::time::Duration;

use jiff::Timestamp;
use opentelemetry::trace::{SpanId, Status, TracerProvider};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{Sampler, SdkTracerProvider, Span, SpanData, SpanProcessor};
use toolspan_core::observation::Observation;
use toolspan_core::record::OwnSpan;
use toolspan_export::names;
use toolspan_proxy::queue::QueueSender;
use tracing::{Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

/// Sends toolspan's own spans to the queue, from every thread that has no subscriber of its own.
pub fn trace_into(queue: QueueSender) {
    _ = tracing::subscriber::set_global_default(subscriber(queue));
}

pub fn subscriber(queue: QueueSender) -> impl Subscriber + Send + Sync {
    let provider = SdkTracerProvider::builder()
        .with_resource(Resource::builder_empty().build())
        // The recording's own sampler is applied later, at export.
        .with_sampler(Sampler::AlwaysOn)
        .with_span_processor(IntoQueue(queue))
        .build();
    let layer = tracing_opentelemetry::layer()
        .with_tracer(provider.tracer(names::OWN_SCOPE))
        .with_location(false)
        .with_threads(false)
        .with_target(false)
        .with_tracked_inactivity(false);
    let only_ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::INFO);
    tracing_subscriber::registry().with(layer).with(only_ours)
}

struct IntoQueue(QueueSender);

impl std::fmt::Debug for IntoQueue {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("IntoQueue")
    }
}

impl SpanProcessor for IntoQueue {
    fn on_start(&self, _: &mut Span, _: &opentelemetry::Context) {}

    fn on_end(&self, span: SpanData) {
        let own = OwnSpan {
            name: span.name.into_owned(),
            trace: span.span_context.trace_id().to_bytes().into(),
            span: span.span_context.span_id().to_bytes().into(),
            parent: (span.parent_span_id != SpanId::INVALID)
                .then(|| span.parent_span_id.to_bytes().into()),
            began: Timestamp::try_from(span.start_time).unwrap_or_default(),
            ended: Timestamp::try_from(span.end_time).unwrap_or_default(),
            error: if let Status::Error { description } = span.status {
                Some(description.into_owned())
            } else {
                None
            },
            attributes: span
                .attributes
                .iter()
                .map(|pair| (pair.key.to_string(), pair.value.to_string()))
                .collect(),
        };
        if self.0.has_reserve() {
            self.0.send(Observation::OwnSpan(Box::new(own)));
        }
    }

    fn force_flush(&self) -> OTelSdkResult {
        Ok(())
    }

    fn shutdown_with_timeout(&self, _: Duration) -> OTelSdkResult {
        Ok(())
    }
}
