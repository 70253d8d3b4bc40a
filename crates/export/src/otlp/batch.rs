//! Encodes spans, and gathers them into export requests of bounded size.
//!
//! A span is encoded as soon as it is made, while its event is still in the processor's cache. It then
//! waits as plain bytes. The request's three outer messages are declared here, because the generated
//! ones cannot hold spans that are already encoded.

use std::sync::Arc;

use bytes::Bytes;
use opentelemetry::KeyValue;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::transform::common::tonic::Attributes;
use opentelemetry_sdk::resource::TelemetryResourceDetector;
use prost::Message;
use serde::{Serialize, Serializer};
use toolspan_core::analysis::Replayed;
use toolspan_core::event::Event;
use toolspan_core::record::EventOffset;
use toolspan_core::record::header::Header;

use crate::names;
use crate::spans::span_of;

/// A batch is full at this size, which is well under the 4 MiB that gRPC servers accept by default.
const FULL_BYTES: usize = 1 << 20;

pub struct EncodedSpan {
    pub offset: EventOffset,
    pub bytes: Bytes,
    header: Arc<Header>,
    scope: &'static str,
}

impl EncodedSpan {
    /// Gives `None` if the event has no span, or if the sampler does not keep it.
    pub fn new(header: &Arc<Header>, offset: EventOffset, event: &Event) -> Option<Self> {
        let bytes = span_of(header, event)?.into();
        let scope = if matches!(event, Event::Own(_)) { names::OWN_SCOPE } else { names::SCOPE };
        Some(Self { offset, bytes, header: header.clone(), scope })
    }
}

/// Encodes the span of an event that was read from a recording, as [`EncodedSpan::new`] does.
pub fn encode(Replayed { header, offset, event, .. }: Replayed) -> Option<EncodedSpan> {
    EncodedSpan::new(&header, offset, &event)
}

#[derive(Default)]
pub struct SpanBatch {
    pub request: SpanRequest,
    pub spans: usize,
    /// The offset of the batch's last span.
    pub through: EventOffset,
}

impl SpanBatch {
    /// Takes spans until the batch is full. Gives `None` if there are no spans left.
    pub fn fill(spans: impl Iterator<Item = EncodedSpan>, max_spans: usize) -> Option<Self> {
        let mut batch = Self::default();
        let mut bytes = 0;
        let mut last_header = None;
        for span in spans {
            // Each recording has a resource of its own.
            if !last_header.as_ref().is_some_and(|last| Arc::ptr_eq(last, &span.header)) {
                last_header = Some(span.header.clone());
                batch.request.resource_spans.push(ResourceSpans {
                    resource: encoded_resource_of(&span.header),
                    scope_spans: Vec::new(),
                    schema_url: names::RESOURCE_SCHEMA_URL.into(),
                });
            }
            batch.spans += 1;
            batch.through = span.offset;
            bytes += span.bytes.len();
            batch.request.resource_spans.last_mut()?.add(span);
            if batch.spans >= max_spans || bytes >= FULL_BYTES {
                break;
            }
        }
        (batch.spans > 0).then_some(batch)
    }
}

/// The header's attributes come last, so that the user's own win.
pub fn resource_of(header: &Header) -> opentelemetry_sdk::Resource {
    let others =
        header.resource.iter().map(|(name, value)| KeyValue::new(name.clone(), value.clone()));
    opentelemetry_sdk::Resource::builder_empty()
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_service_name(header.server.clone())
        .with_schema_url(others, names::RESOURCE_SCHEMA_URL)
        .build()
}

/// Sorted, so that a recording always gives the same bytes.
pub(super) fn encoded_resource_of(header: &Header) -> Resource {
    let resource = resource_of(header);
    let pairs = resource.iter().map(|(name, value)| KeyValue::new(name.clone(), value.clone()));
    let mut attributes = Attributes::from(pairs).0;
    attributes.sort_by(|first, second| first.key.cmp(&second.key));
    Resource { attributes, ..Resource::default() }
}

/// This has the same encoding as an `ExportTraceServiceRequest`.
#[derive(Clone, Message)]
pub struct SpanRequest {
    #[prost(message, repeated, tag = 1)]
    resource_spans: Vec<ResourceSpans>,
}

#[derive(Clone, Message)]
struct ResourceSpans {
    #[prost(message, required, tag = 1)]
    resource: Resource,
    #[prost(message, repeated, tag = 2)]
    scope_spans: Vec<ScopeSpans>,
    #[prost(string, tag = 3)]
    schema_url: String,
}

#[derive(Clone, Message)]
struct ScopeSpans {
    #[prost(message, required, tag = 1)]
    scope: InstrumentationScope,
    #[prost(bytes = "bytes", repeated, tag = 2)]
    spans: Vec<Bytes>,
    #[prost(string, tag = 3)]
    schema_url: String,
}

impl ResourceSpans {
    fn add(&mut self, span: EncodedSpan) {
        if let Some(known) =
            self.scope_spans.iter_mut().find(|known| known.scope.name == span.scope)
        {
            return known.spans.push(span.bytes);
        }
        let scope = InstrumentationScope {
            name: span.scope.into(),
            version: span.header.version.clone(),
            ..Default::default()
        };
        self.scope_spans.push(ScopeSpans {
            scope,
            spans: vec![span.bytes],
            schema_url: names::SCOPE_SCHEMA_URL.into(),
        });
    }
}

impl SpanRequest {
    pub fn count_spans(&self) -> usize {
        self.resource_spans
            .iter()
            .flat_map(|recording| &recording.scope_spans)
            .map(|scope| scope.spans.len())
            .sum()
    }

    /// Whether the spans of both requests would fit in one.
    pub fn has_room_for(&self, other: &Self, max_spans: usize) -> bool {
        self.count_spans() + other.count_spans() <= max_spans
            && self.encoded_len() + other.encoded_len() <= FULL_BYTES
    }

    pub fn append(&mut self, other: Self) {
        self.resource_spans.extend(other.resource_spans);
    }

    /// Moves the later half of the spans to a request of their own.
    pub fn split(&mut self) -> Self {
        let mut later = self.clone();
        let mut to_keep = self.count_spans() / 2;
        let [kept, moved] = [&mut *self, &mut later].map(|half| {
            half.resource_spans.iter_mut().flat_map(|recording| &mut recording.scope_spans)
        });
        for (kept, moved) in kept.zip(moved) {
            kept.spans.truncate(to_keep);
            moved.spans.drain(..kept.spans.len());
            to_keep -= kept.spans.len();
        }
        later
    }
}

/// Writes the request as OTLP JSON.
impl Serialize for SpanRequest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        ExportTraceServiceRequest::decode(&self.encode_to_vec()[..])
            .map_err(serde::ser::Error::custom)?
            .serialize(serializer)
    }
}
