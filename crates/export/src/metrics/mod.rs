//! Turns events into metrics. Metrics count every event, whether or not the sampler keeps its span.

mod api;
mod inference;
mod labels;
pub mod meter;
mod series;

use std::sync::Arc;

use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Gauge, Histogram, Meter};
use toolspan_core::event::{
    Event, Finding, Operation, OperationKind, Outcome, Problem, SessionSummary,
};
use toolspan_core::record::header::{Header, Role};
use toolspan_core::record::message::Side;
use toolspan_core::time::known_seconds;
use toolspan_core::tokens::Tokens;

use self::api::ApiMetrics;
use self::inference::InferenceMetrics;
use self::labels::Labels;
use self::series::Series;
use crate::names::{self, metric};
use crate::spans::{Attributes, operation};

/// The conventions' buckets, in seconds.
const DURATION_BUCKETS: [f64; 14] =
    [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0];

pub struct Metrics {
    header: Arc<Header>,
    labels: Labels,
    inference: InferenceMetrics,
    api: ApiMetrics,
    client_duration: Series<Histogram<f64>>,
    server_duration: Series<Histogram<f64>>,
    session_duration: Histogram<f64>,
    tokens: Series<Counter<u64>>,
    definition_tokens: Gauge<u64>,
    traffic: Series<Counter<u64>>,
    server_failures: Counter<u64>,
    findings: Counter<u64>,
    gaps: Counter<u64>,
    unobserved: Counter<u64>,
}

impl Metrics {
    pub fn new(meter: &Meter, header: Arc<Header>) -> Self {
        let duration = |(name, description): metric::Spec| {
            meter
                .f64_histogram(name)
                .with_description(description)
                .with_unit("s")
                .with_boundaries(DURATION_BUCKETS.into())
                .build()
        };
        let counter = |(name, description): metric::Spec, unit: &'static str| {
            meter.u64_counter(name).with_description(description).with_unit(unit).build()
        };
        let (definitions, description) = metric::DEFINITION_TOKENS;
        let metrics = Self {
            labels: Labels::default(),
            inference: InferenceMetrics::new(meter),
            api: ApiMetrics::new(meter),
            client_duration: Series::of(duration(metric::CLIENT_OPERATION)),
            server_duration: Series::of(duration(metric::SERVER_OPERATION)),
            session_duration: duration(if header.spans.role == Role::Server {
                metric::SERVER_SESSION
            } else {
                metric::CLIENT_SESSION
            }),
            tokens: Series::of(counter(metric::TOKENS, "{token}")),
            definition_tokens: meter
                .u64_gauge(definitions)
                .with_description(description)
                .with_unit("{token}")
                .build(),
            traffic: Series::of(counter(metric::TRAFFIC, "By")),
            server_failures: counter(metric::SERVER_FAILURES, "{failure}"),
            findings: counter(metric::FINDINGS, "{finding}"),
            gaps: counter(metric::GAPS, "{gap}"),
            unobserved: counter(metric::UNOBSERVED, "By"),
            header,
        };
        // These start at zero, so that a healthy process does not look like missing data.
        for counter in [&metrics.server_failures, &metrics.gaps, &metrics.unobserved] {
            counter.add(0, &[]);
        }
        metrics
    }

    pub fn record(&mut self, event: &Event) {
        match event {
            Event::Operation(operation) => self.record_operation(operation),
            Event::SessionEnded(session) => self.record_session(session),
            Event::ServerFailed(_) => self.server_failures.add(1, &[]),
            Event::Finding(finding) => self.record_finding(finding),
            Event::Agent(run) => self.inference.record_run(&self.header, run, &mut self.labels),
            Event::Model(call) => self.inference.record_model_call(call, &mut self.labels),
            Event::Tool(call) => {
                self.inference.record_tool_call(&self.header, call, &mut self.labels)
            }
            Event::Api(call) => self.api.record_call(call, &mut self.labels),
            Event::PendingToolCall(_)
            | Event::OAuth(_)
            | Event::Own(_)
            | Event::Listing(_)
            | Event::UnattachedFindings(_) => {}
        }
    }

    fn record_finding(&self, finding: &Finding) {
        self.findings.add(1, &[KeyValue::new(names::FINDING_KIND, finding.problem.kind().name())]);
        if let Problem::Gap { bytes, .. } = finding.problem {
            self.gaps.add(1, &[]);
            self.unobserved.add(bytes, &[]);
        }
    }

    fn record_operation(&mut self, operation: &Operation) {
        let (request, response) = (operation.request(), operation.response());
        if let Some((tool, split)) = request.tool.as_ref().zip(operation.inside.time.as_ref()) {
            self.api.record_split(tool, split, &mut self.labels);
        }
        self.record_duration(operation);
        // Other kinds of operation are nested in a message, whose bytes are already counted.
        if matches!(operation.kind, OperationKind::Request | OperationKind::Notification) {
            self.record_traffic(request.method(), "request", request.bytes);
            if let Some(response) = response {
                self.record_traffic(request.method(), "response", response.bytes);
            }
        }
        if let Some(tool) = &request.tool {
            // The model wrote the arguments once, however many input rounds repeat them.
            if operation.opening.earlier_rounds == 0 {
                self.record_tokens(tool, "arguments", request.tokens);
            }
            self.record_tokens(tool, "result", response.and_then(|response| response.tokens));
        }
        for listed in response.and_then(|response| response.tools.as_ref()).into_iter().flatten() {
            let mut labels = self.labels.tool(&listed.name);
            labels.push(KeyValue::new(names::TOKEN_METHOD, listed.tokens.method.name()));
            self.definition_tokens.record(listed.tokens.count, &labels);
        }
    }

    fn record_duration(&mut self, operation: &Operation) {
        // A call that becomes a task counts once, with the task's outcome and duration.
        if operation.ending.outcome == Outcome::Task {
            return;
        }
        let Some(seconds) = operation.seconds() else { return };
        let request = operation.request();
        let mut attributes = Attributes::default();
        operation::identify(&mut attributes, &self.header, operation);
        if operation.kind == OperationKind::Task && request.method() == "tools/call" {
            attributes.set(names::OPERATION, "execute_tool");
        }
        let durations = match (self.header.spans.role, request.from) {
            (Role::Server, Side::Client) => &mut self.server_duration,
            _ => &mut self.client_duration,
        };
        durations.measure(seconds, &attributes, &mut self.labels);
    }

    fn record_traffic(&mut self, method: &str, direction: &str, bytes: u64) {
        let mut attributes = Attributes::default();
        attributes.set(names::METHOD, method);
        attributes.set(names::DIRECTION, direction);
        self.traffic.measure(bytes, &attributes, &mut self.labels);
    }

    fn record_tokens(&mut self, tool: &str, kind: &str, tokens: Option<Tokens>) {
        let Some(Tokens { count, method }) = tokens else { return };
        let mut attributes = Attributes::default();
        attributes.set(names::TOOL_NAME, tool);
        attributes.set(names::TOKEN_KIND, kind);
        attributes.set(names::TOKEN_METHOD, method.name());
        self.tokens.measure(count, &attributes, &mut self.labels);
    }

    fn record_session(&mut self, session: &SessionSummary) {
        let mut attributes = Attributes::default();
        attributes.text(names::PROTOCOL_VERSION, session.handshake.protocol.as_deref());
        attributes.text(names::ERROR_TYPE, session.failed.then_some("server_exited"));
        attributes.transport(&self.header);
        attributes.upstream(&self.header);
        let mut labels = self.labels.bounded(&attributes);
        labels.retain(|label| label.key.as_str() != names::TRANSPORT);
        if let Some(seconds) = known_seconds(session.began, session.ended) {
            self.session_duration.record(seconds, &labels);
        }
    }
}

#[test]
fn an_unknown_duration_is_not_counted_as_zero() {
    use toolspan_core::record::header::Target;
    use toolspan_core::testing::{Transcript, call, text};

    let mut transcript: Transcript = Transcript::new();
    transcript.client(call(1, "stepped")).wait(jiff::SignedDuration::from_hours(-1));
    transcript.server(text(1, "")).client(call(2, "steady")).server(text(2, ""));
    let key = toolspan_core::ids::Key::ZERO;
    let header = Header::new("test".into(), Target::Command(Vec::new()), transcript.now, key);
    let registry = prometheus::Registry::new();
    let meters = meter::start(&header, None, Some(&registry)).unwrap();
    let mut metrics = Metrics::new(&meters.meter, header.into());
    for event in transcript.finish() {
        metrics.record(&event);
    }
    let scraped = prometheus::TextEncoder.encode_to_string(&registry.gather()).unwrap();
    let counts = Vec::from_iter(scraped.lines().filter(|line| line.contains("_count{")));
    assert!(matches!(counts[..], [only] if only.contains("steady")), "{scraped}");
}
