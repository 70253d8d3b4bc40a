//! An OTLP collector that only keeps what it gets. It is decoded later, since a real collector
//! would not take its time from the cores that are being measured.

use std::collections::{HashMap, HashSet};
use std::io::{ErrorKind, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value;
use opentelemetry_proto::tonic::metrics::v1::{metric, number_data_point};
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;

use crate::http::{self, Connection};

const SLOW_ANSWER: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Default)]
pub enum Mood {
    #[default]
    Up,
    Slow,
    /// It hangs up on every request.
    Down,
}

enum Export {
    Traces(Vec<u8>),
    Metrics(Vec<u8>),
}

pub struct Sink {
    pub address: SocketAddr,
    mood: Arc<Mutex<Mood>>,
    exports: Receiver<Export>,
    pub tally: Tally,
}

#[derive(Default)]
pub struct Tally {
    /// Every span's id, since delivery may repeat one.
    seen: HashSet<[u8; 8]>,
    pub calls: u64,
    /// Those of the calls whose end toolspan did not see.
    pub unobserved: u64,
    pub notifications: u64,
    /// toolspan's own spans, of the server's start and of its connections to the upstream.
    pub own: u64,
    pub counted: u64,
    pub counted_exactly: u64,
    /// The latest value of each counter, by its name and its encoded resource.
    counters: HashMap<(String, Vec<u8>), i64>,
}

impl Sink {
    pub fn start() -> Result<Self> {
        let ((keep, exports), mood) = (channel(), Arc::<Mutex<Mood>>::default());
        let shared = mood.clone();
        let address = http::listen(move |tcp| {
            let mut connection = Connection::new(tcp.try_clone()?);
            while connection.receive()? {
                let mood = *shared.lock().expect("no holder panics");
                match mood {
                    Mood::Up => {}
                    Mood::Slow if stays_connected(&tcp, SLOW_ANSWER)? => {}
                    Mood::Slow | Mood::Down => break,
                }
                let is_traces = connection.head.starts_with("post /v1/traces");
                let body = std::mem::take(&mut connection.body);
                keep.send(if is_traces { Export::Traces(body) } else { Export::Metrics(body) })?;
                connection.output().write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")?;
            }
            Ok(())
        })?;
        Ok(Self { address, mood, exports, tally: Tally::default() })
    }

    pub fn set_mood(&self, mood: Mood) {
        *self.mood.lock().expect("no holder panics") = mood;
    }

    /// Adds what has come to the tally.
    pub fn read(&mut self) -> Result<()> {
        self.exports.try_iter().try_for_each(|export| match export {
            Export::Traces(body) => self.tally.add_spans(Message::decode(&body[..])?),
            Export::Metrics(body) => {
                self.tally.add_metrics(Message::decode(&body[..])?);
                Ok(())
            }
        })
    }
}

impl Tally {
    pub fn counter(&self, name: &str) -> u64 {
        let of_name = self.counters.iter().filter(|((counter, _), _)| counter == name);
        of_name.map(|(_, count)| count.unsigned_abs()).sum()
    }

    fn add_spans(&mut self, request: ExportTraceServiceRequest) -> Result<()> {
        let scopes = request.resource_spans.into_iter().flat_map(|run| run.scope_spans);
        for span in scopes.flat_map(|scope| scope.spans) {
            if !self.seen.insert(span.span_id[..].try_into()?) {
                continue;
            }
            let is_call =
                text(&span, "jsonrpc.request.id").is_some() || span.name.starts_with("chat");
            self.calls += u64::from(is_call);
            self.unobserved += u64::from(text(&span, "toolspan.outcome") == Some("unobserved"));
            self.notifications += u64::from(span.name.starts_with("notifications/"));
            self.own += u64::from(matches!(&*span.name, "start server" | "upstream connect"));
            if let Some(method) = text(&span, "toolspan.tokens.method") {
                self.counted += 1;
                self.counted_exactly += u64::from(method == "o200k_base");
            }
        }
        Ok(())
    }

    fn add_metrics(&mut self, request: ExportMetricsServiceRequest) {
        for run in request.resource_metrics {
            let mut resource = run.resource.unwrap_or_default();
            resource.attributes.sort_by(|first, second| first.key.cmp(&second.key));
            for metric in run.scope_metrics.into_iter().flat_map(|scope| scope.metrics) {
                if let Some(metric::Data::Sum(sum)) = metric.data
                    && let [point] = &sum.data_points[..]
                    && let Some(number_data_point::Value::AsInt(count)) = point.value
                {
                    self.counters.insert((metric.name, resource.encode_to_vec()), count);
                }
            }
        }
    }
}

/// Waits, unless the peer hangs up. toolspan counts a request that it gave up on as unsent, so the sink must too.
fn stays_connected(tcp: &TcpStream, time: Duration) -> Result<bool> {
    tcp.set_read_timeout(Some(time))?;
    let peeked = tcp.peek(&mut [0]);
    tcp.set_read_timeout(None)?;
    Ok(peeked.is_err_and(|error| error.kind() == ErrorKind::WouldBlock))
}

fn text<'a>(span: &'a Span, name: &str) -> Option<&'a str> {
    match span.attributes.iter().find(|pair| pair.key == name)?.value.as_ref()?.value.as_ref()? {
        any_value::Value::StringValue(text) => Some(text),
        _ => None,
    }
}
