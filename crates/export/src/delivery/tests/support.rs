//! A scripted collector, and a state folder with recordings of numbered calls.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use prost::Message;
use tempfile::TempDir;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use toolspan_core::ids::{Digest, RecordingId};
use toolspan_core::record::EventOffset;
use toolspan_core::testing::{Transcript, call, text};
use toolspan_store::folder::{Recording, Store};
use toolspan_store::replay::{events_after, header_of};

use crate::delivery::{DeliverySettings, RetryPolicy, RetryingExporter};
use crate::health::Health;
use crate::names;
use crate::otlp::batch::{EncodedSpan, SpanRequest, encode};
use crate::otlp::{
    Acknowledgement, Cause, Closing, Collector, Collectors, ExportError, Protocol, Signal,
    Transport,
};

pub const DESTINATION: Digest = Digest([1; 8]);
pub const BUSY: Cause = Cause::Temporary { retry_after: None };
pub const WRAPPER: Closing = Closing { silence: ms(300), retries: false };
pub const SIDECAR: Closing = Closing { retries: true, ..WRAPPER };

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

#[derive(Clone, Copy)]
pub enum Reply {
    Accept,
    AcceptAfter(Duration),
    /// A partial success that rejects this many spans.
    Reject(usize),
    Fail(Cause),
    FailAfter(Duration, Cause),
    /// Refuses a request with more spans than this as too large.
    LimitSpans(usize),
    Hang,
}

struct Request {
    time: Duration,
    /// The JSON-RPC id of each span.
    calls: Vec<u64>,
    /// How many of the calls were rejected. The rest were accepted, if the request `was_answered`.
    rejected: usize,
    was_answered: bool,
}

pub struct FakeCollector {
    pub settings: Collector,
    began: Instant,
    script: RefCell<VecDeque<Reply>>,
    requests: RefCell<Vec<Request>>,
}

impl FakeCollector {
    /// The script has one reply for each request. Its last reply repeats.
    pub fn new(script: impl IntoIterator<Item = Reply>) -> Self {
        let settings = Collector {
            url: "http://collector.invalid/v1/traces".parse().unwrap(),
            protocol: Protocol::HttpProtobuf,
            headers: Default::default(),
            gzip: false,
            timeout: secs(10),
            tls: Default::default(),
            is_default: false,
        };
        Self {
            settings,
            began: Instant::now(),
            script: RefCell::new(script.into_iter().collect()),
            requests: RefCell::default(),
        }
    }

    /// Makes an exporter for a process that begins to exit when the token is cancelled.
    pub fn exporter(
        &self,
        then: Closing,
        health: &Arc<Health>,
    ) -> (RetryingExporter<&Self>, CancellationToken) {
        let closing = CancellationToken::new();
        let policy = RetryPolicy::UntilClosed { closing: closing.clone(), then };
        (RetryingExporter::new(self, policy, health.clone()), closing)
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// When each request came.
    pub fn times(&self) -> Vec<Duration> {
        self.requests.borrow().iter().map(|request| request.time).collect()
    }

    /// The time between each request and the next.
    pub fn waits(&self) -> Vec<Duration> {
        self.times().windows(2).map(|pair| pair[1] - pair[0]).collect()
    }

    /// The calls in each request, whatever the reply was.
    pub fn batches(&self) -> Vec<Vec<u64>> {
        self.requests.borrow().iter().map(|request| request.calls.clone()).collect()
    }

    pub fn accepted(&self) -> Vec<u64> {
        let requests = self.requests.borrow();
        let answered = requests.iter().filter(|it| it.was_answered);
        answered.flat_map(|it| it.calls[it.rejected..].to_vec()).collect()
    }

    /// The calls in requests that were rejected for good. A partial success rejects the first ones.
    pub fn rejected(&self) -> Vec<u64> {
        self.requests.borrow().iter().flat_map(|it| it.calls[..it.rejected].to_vec()).collect()
    }

    fn receive<S: Signal>(&self, request: &S) -> Reply {
        let calls = if S::GRPC_PATH == SpanRequest::GRPC_PATH {
            calls_in(&request.encode_to_vec())
        } else {
            Vec::new()
        };
        let mut script = self.script.borrow_mut();
        let reply = match script[0] {
            Reply::LimitSpans(limit) if calls.len() <= limit => Reply::Accept,
            reply => reply,
        };
        if script.len() > 1 {
            script.pop_front();
        }
        let (was_answered, rejected) = match reply {
            Reply::Accept | Reply::AcceptAfter(_) => (true, 0),
            Reply::Reject(rejected) => (true, rejected.min(calls.len())),
            Reply::Fail(Cause::BadData) => (true, calls.len()),
            _ => (false, 0),
        };
        let time = self.elapsed();
        self.requests.borrow_mut().push(Request { time, calls, rejected, was_answered });
        reply
    }
}

impl Transport for &FakeCollector {
    fn collector(&self) -> &Collector {
        &self.settings
    }

    async fn send<S: Signal>(&self, request: &S) -> Result<Acknowledgement, ExportError> {
        let reply = self.receive(request);
        if let Reply::AcceptAfter(delay) | Reply::FailAfter(delay, _) = reply {
            sleep(delay).await;
        }
        match reply {
            Reply::Accept | Reply::AcceptAfter(_) => Ok(Acknowledgement::default()),
            Reply::Reject(rejected) => Ok(Acknowledgement { rejected, reason: "too old".into() }),
            Reply::Fail(cause) | Reply::FailAfter(_, cause) => Err(ExportError::new(cause, "no")),
            Reply::LimitSpans(_) => Err(ExportError::new(Cause::TooLarge, "no")),
            Reply::Hang => std::future::pending().await,
        }
    }
}

fn calls_in(request: &[u8]) -> Vec<u64> {
    let resources = ExportTraceServiceRequest::decode(request).unwrap().resource_spans;
    let spans = resources.into_iter().flat_map(|it| it.scope_spans).flat_map(|it| it.spans);
    let ids = spans.flat_map(|it| it.attributes).filter(|it| it.key == names::REQUEST_ID);
    ids.map(|id| match id.value.and_then(|id| id.value) {
        Some(Value::StringValue(id)) => id.parse().unwrap(),
        other => panic!("the id is {other:?}"),
    })
    .collect()
}

pub struct StateFolder {
    pub store: Store,
    _folder: TempDir,
}

impl StateFolder {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { store: Store(folder.path().into()), _folder: folder }
    }

    /// Records one answered call for each id. The process counts as running while the lock is held.
    pub fn record_for(&self, destination: Digest, calls: Range<u64>) -> (Recording, File) {
        let mut transcript: Transcript = Transcript::with(|setup| {
            setup.header.destination = Some(destination);
        });
        for id in calls {
            transcript.client(call(id, "weather")).server(text(id, "Sunny"));
        }
        transcript.flush();
        let id = RecordingId([self.store.recordings().len() as u8; 8]);
        let (recording, lock) = self.store.create_recording(id, transcript.now).unwrap();
        recording.create_segment(0).unwrap().write_all(transcript.segments[0].as_bytes()).unwrap();
        (recording, lock)
    }

    /// Makes the recording of a process that was killed before it sent anything.
    pub fn record(&self, calls: Range<u64>) -> Recording {
        self.record_for(DESTINATION, calls).0
    }

    /// The settings of the process that owns `recording`. Its batches hold three spans.
    pub fn settings(&self, recording: &Recording) -> DeliverySettings {
        DeliverySettings {
            collectors: Collectors {
                logs: None,
                traces: None,
                metrics: None,
                batch_delay: ms(200),
                batch_spans: 3,
                closing: WRAPPER,
            },
            header: header_of(recording).unwrap(),
            stored: Some((self.store.clone(), recording.clone())),
            health: Arc::default(),
            metrics: None,
        }
    }
}

pub fn spans_of(recording: &Recording) -> Vec<EncodedSpan> {
    events_after(recording, EventOffset::default(), false).filter_map(encode).collect()
}

pub fn spans(calls: Range<u64>) -> Vec<EncodedSpan> {
    spans_of(&StateFolder::new().record(calls))
}

/// Pads the span to about `size` bytes, with a field that decoders skip.
pub fn pad(span: &mut EncodedSpan, size: usize) {
    let mut bytes = span.bytes.to_vec();
    prost::encoding::bytes::encode(1000, &vec![0; size - bytes.len()], &mut bytes);
    span.bytes = bytes.into();
}

pub fn set_age(recording: &Recording, age: Duration) {
    let segment = File::options().append(true).open(&recording.segments()[0].path).unwrap();
    segment.set_modified(SystemTime::now() - age).unwrap();
}
