//! The spans of a conversation, and short ways to check them.

use opentelemetry::trace::Status;
use opentelemetry_sdk::trace::SpanData;
use serde_json::Value;
use toolspan_core::event::{Event, Problem};
use toolspan_core::record::header::Header;
use toolspan_core::testing::View;
use toolspan_export::spans::span_of;

use crate::decoding::decoded;

#[derive(Debug, Default, PartialEq)]
pub struct Observed {
    pub spans: Vec<SpanData>,
    pub problems: Vec<Problem>,
}

impl View for Observed {
    fn of(header: &Header, events: Vec<Event>) -> Self {
        let mut observed = Self::default();
        for event in events {
            observed.spans.extend(span_of(header, &event).as_deref().map(decoded));
            if let Event::Finding(finding) = event {
                observed.problems.push(finding.problem);
            }
        }
        observed
    }
}

impl Observed {
    /// Each span as "name #id: outcome < parent's name #id", in order of ending.
    pub fn outline(&self) -> Vec<String> {
        let label = |span: &SpanData| match attribute(span, "jsonrpc.request.id") {
            Some(id) => format!("{} #{id}", span.name),
            None => span.name.to_string(),
        };
        let line = |span: &SpanData| {
            let outcome = attribute(span, "toolspan.outcome").map(|outcome| format!(": {outcome}"));
            let is_parent = |other: &&SpanData| {
                other.span_context.span_id() == span.parent_span_id
                    && other.span_context.trace_id() == span.span_context.trace_id()
            };
            let parent =
                self.spans.iter().find(is_parent).map(|parent| format!(" < {}", label(parent)));
            label(span) + &outcome.unwrap_or_default() + &parent.unwrap_or_default()
        };
        self.spans.iter().map(line).collect()
    }

    /// The values of one attribute, in the spans that have it.
    pub fn values(&self, name: &str) -> Vec<String> {
        self.spans.iter().filter_map(|span| attribute(span, name)).collect()
    }

    /// The spans' names in each trace, in order of ending.
    pub fn traces(&self) -> Vec<Vec<&str>> {
        let mut traces: Vec<(_, Vec<&str>)> = Vec::new();
        for span in &self.spans {
            let trace = span.span_context.trace_id();
            match traces.iter_mut().find(|(known, _)| *known == trace) {
                Some((_, names)) => names.push(&span.name),
                None => traces.push((trace, vec![&span.name])),
            }
        }
        traces.into_iter().map(|(_, names)| names).collect()
    }

    /// Checks some of a span's attributes, where `null` means absent and `status` is its error text.
    #[track_caller]
    pub fn assert_has(&self, index: usize, expected: Value) {
        let span = &self.spans[index];
        for (name, value) in expected.as_object().unwrap() {
            let actual = match (name.as_str(), &span.status) {
                ("status", Status::Error { description }) => Some(description.to_string()),
                _ => attribute(span, name),
            };
            let expected = (!value.is_null())
                .then(|| value.as_str().map_or_else(|| value.to_string(), String::from));
            assert_eq!(actual, expected, "{name} of {}", span.name);
        }
    }
}

pub fn attribute(span: &SpanData, name: &str) -> Option<String> {
    span.attributes.iter().find(|pair| pair.key.as_str() == name).map(|pair| pair.value.to_string())
}
