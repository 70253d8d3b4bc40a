//! An OTLP collector for HTTP and gRPC that keeps what it is sent, and misbehaves on request.

use std::collections::{BTreeSet, VecDeque};
use std::convert::Infallible;
use std::io::Read;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTracePartialSuccess, ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use opentelemetry_proto::tonic::logs::v1::LogRecord;
use opentelemetry_proto::tonic::metrics::v1::{metric, number_data_point};
use parking_lot::{Mutex, MutexGuard};
use prost::Message;
use serde_json::Value;
use tokio_rustls::TlsAcceptor;

use super::server::{Port, Server};
use super::wait_for;

#[derive(Clone, Copy, Default)]
pub enum Reply {
    #[default]
    Accept,
    Hang,
    /// An HTTP status, or a gRPC code.
    Refuse(u16),
    /// A partial success that rejects the first so many spans.
    RejectSpans(i64),
    /// Reads the request, and drops the connection or the stream without an answer.
    Disconnect,
    /// Takes only requests with at most so many spans.
    LimitSpans(usize),
}

#[derive(Default)]
pub struct State {
    /// For the next trace requests; after them, `otherwise`.
    pub script: VecDeque<Reply>,
    pub otherwise: Reply,
    pub refuses_metrics: bool,
    pub requests: Vec<(Instant, String, HeaderMap)>,
    pub spans: Vec<Span>,
    /// The spans that it has told the sender not to send again.
    pub rejected: Vec<Span>,
    pub metrics: Vec<ExportMetricsServiceRequest>,
    /// The answer to every request with logs.
    pub to_logs: Reply,
    pub logs: Vec<LogRecord>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    pub name: String,
    pub scope: String,
    pub trace: String,
    pub id: String,
    pub parent: String,
    pub links: Vec<String>,
    pub kind: i32,
    pub error: Option<String>,
    pub attributes: Value,
    pub resource: Arc<Value>,
}

pub struct Collector {
    pub url: String,
    state: Arc<Mutex<State>>,
    _server: Server,
}

impl Collector {
    pub fn start() -> Self {
        Self::on(Port::reserve(), None)
    }

    pub fn on(port: Port, tls: Option<TlsAcceptor>) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let server = Server::start(port, tls, move |request| answer(shared.clone(), request));
        Self { url: server.url.clone(), state, _server: server }
    }

    /// The options that export to it.
    pub fn and<'a>(&'a self, options: &[&'a str]) -> Vec<&'a str> {
        [&["--otlp-endpoint", &self.url], options].concat()
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// The spans of the traffic, without toolspan's own.
    pub fn spans(&self) -> Vec<Span> {
        self.state().spans.iter().filter(|span| span.scope == "toolspan").cloned().collect()
    }

    /// A counter's value in the last push of metrics.
    pub fn counter(&self, name: &str) -> Option<i64> {
        let state = self.state();
        let scopes = state.metrics.last()?.resource_metrics.iter().flat_map(|it| &it.scope_metrics);
        let counter = scopes.flat_map(|scope| &scope.metrics).find(|it| it.name == name)?;
        let metric::Data::Sum(sum) = counter.data.as_ref()? else { return None };
        let number_data_point::Value::AsInt(count) = sum.data_points.first()?.value? else {
            return None;
        };
        Some(count)
    }

    pub fn distinct_spans(&self) -> usize {
        self.state()
            .spans
            .iter()
            .filter(|span| span.scope == "toolspan")
            .map(|span| &span.id)
            .collect::<BTreeSet<_>>()
            .len()
    }

    #[track_caller]
    pub fn await_spans(&self, count: usize) -> Vec<Span> {
        wait_for(&format!("{count} spans"), || {
            (self.distinct_spans() >= count).then(|| self.spans())
        })
    }

    #[track_caller]
    pub fn await_span(&self, name: &str) -> Span {
        wait_for(name, || self.state().spans.iter().find(|span| span.name == name).cloned())
    }
}

impl Span {
    /// Checks some of its attributes, where `null` means absent.
    #[track_caller]
    pub fn assert_has(&self, expected: Value) {
        for (name, value) in expected.as_object().unwrap() {
            assert_eq!(&self.attributes[name], value, "{name} of {self:#?}");
        }
    }
}

async fn answer(
    state: Arc<Mutex<State>>,
    request: Request<Incoming>,
) -> Response<BoxBody<Bytes, Infallible>> {
    let (head, body) = request.into_parts();
    let Ok(body) = body.collect().await.map(|body| body.to_bytes()) else {
        return Response::default();
    };
    let is_grpc = head.headers["content-type"] == "application/grpc";
    let mut body = body[if is_grpc { 5 } else { 0 }..].to_vec();
    if head.headers.contains_key("content-encoding") || head.headers.contains_key("grpc-encoding") {
        flate2::read::GzDecoder::new(&std::mem::take(&mut body)[..])
            .read_to_end(&mut body)
            .unwrap();
    }
    let reply = state.lock().take_in(head, &body);
    let response = Response::builder();
    let mut message = ExportTraceServiceResponse::default();
    let refusal = match reply {
        Reply::Accept => None,
        Reply::Hang => std::future::pending().await,
        // This ends the task that owns the connection, and prints nothing.
        Reply::Disconnect => std::panic::resume_unwind(Box::new(())),
        Reply::Refuse(code) => Some(code),
        Reply::LimitSpans(_) => Some(if is_grpc { 8 } else { 413 }),
        Reply::RejectSpans(rejected_spans) => {
            message.partial_success =
                Some(ExportTracePartialSuccess { rejected_spans, error_message: "too old".into() });
            None
        }
    };
    let message = message.encode_to_vec();
    if !is_grpc {
        return response.status(refusal.unwrap_or(200)).body(Full::from(message).boxed()).unwrap();
    }
    let mut trailers =
        HeaderMap::from_iter([("grpc-status".parse().unwrap(), refusal.unwrap_or(0).into())]);
    if let Reply::LimitSpans(_) = reply {
        trailers.insert("grpc-message", "received message larger than max".parse().unwrap());
    }
    let framed = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
    let body = Full::from(framed).with_trailers(async { Some(Ok(trailers)) });
    response.header("content-type", "application/grpc").body(body.boxed()).unwrap()
}

impl State {
    fn take_in(&mut self, head: http::request::Parts, body: &[u8]) -> Reply {
        let (path, is_json) = (head.uri.path(), head.headers["content-type"] == "application/json");
        self.requests.push((Instant::now(), path.into(), head.headers));
        if path.contains("metrics") {
            if self.refuses_metrics {
                return Reply::Refuse(if path.contains("Export") { 12 } else { 404 });
            }
            self.metrics.extend(ExportMetricsServiceRequest::decode(body));
            return if let Reply::Hang = self.otherwise { Reply::Hang } else { Reply::Accept };
        }
        if path.contains("logs") {
            if let Reply::Accept = self.to_logs {
                let resources = ExportLogsServiceRequest::decode(body).unwrap().resource_logs;
                let scopes = resources.into_iter().flat_map(|resource| resource.scope_logs);
                self.logs.extend(scopes.flat_map(|scope| scope.log_records));
            }
            return self.to_logs;
        }
        let mut spans = flatten(if is_json {
            serde_json::from_slice(body).unwrap()
        } else {
            Message::decode(body).unwrap()
        });
        let reply = match self.script.pop_front().unwrap_or(self.otherwise) {
            Reply::LimitSpans(limit) if spans.len() <= limit => Reply::Accept,
            reply => reply,
        };
        match reply {
            Reply::Accept => self.spans.extend(spans),
            Reply::RejectSpans(count) => {
                self.spans.extend(spans.split_off(spans.len().min(count as usize)));
                self.rejected.extend(spans);
            }
            Reply::Refuse(400) => self.rejected.extend(spans),
            _ => {}
        }
        reply
    }

    pub fn trace_requests(&self) -> Vec<&(Instant, String, HeaderMap)> {
        self.requests.iter().filter(|(_, path, _)| !path.contains("metrics")).collect()
    }
}

fn flatten(request: ExportTraceServiceRequest) -> Vec<Span> {
    let mut spans = Vec::new();
    for run in request.resource_spans {
        let resource = Arc::new(json_of(&run.resource.unwrap().attributes));
        for scope in run.scope_spans {
            spans.extend(scope.spans.into_iter().map(|span| Span {
                scope: scope.scope.as_ref().unwrap().name.clone(),
                trace: const_hex::encode(span.trace_id),
                id: const_hex::encode(span.span_id),
                parent: const_hex::encode(span.parent_span_id),
                links: span.links.iter().map(|link| const_hex::encode(&link.span_id)).collect(),
                kind: span.kind,
                error: span.status.filter(|status| status.code == 2).map(|status| status.message),
                attributes: json_of(&span.attributes),
                resource: resource.clone(),
                name: span.name,
            }));
        }
    }
    spans
}

pub fn json_of(attributes: &[KeyValue]) -> Value {
    fn plain(value: &AnyValue) -> Value {
        match value.value.as_ref().unwrap() {
            any_value::Value::StringValue(text) => text.as_str().into(),
            any_value::Value::BoolValue(flag) => (*flag).into(),
            any_value::Value::IntValue(number) => (*number).into(),
            any_value::Value::DoubleValue(number) => (*number).into(),
            any_value::Value::ArrayValue(array) => array.values.iter().map(plain).collect(),
            other => panic!("toolspan sends no {other:?}"),
        }
    }
    attributes.iter().map(|pair| (pair.key.clone(), plain(pair.value.as_ref().unwrap()))).collect()
}
