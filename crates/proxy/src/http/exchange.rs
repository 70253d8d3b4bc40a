//! Tracks each exchange for the observer. An exchange reports its end when it is dropped, so no way of
//! ending is missed.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use toolspan_core::ids::ExchangeId;
use toolspan_core::observation::{Direction, Loss, Observation, Stream};
use toolspan_core::record::CloseReason;
use toolspan_core::wire::heads::{RequestHead, ResponseHead};

use crate::queue::{QueueSender, StreamCopy};

/// What all exchanges share.
pub struct Traffic {
    queue: QueueSender,
    next_id: AtomicU64,
    open: AtomicUsize,
    /// How many of the open exchanges are event streams, which may never end by themselves.
    streams: AtomicUsize,
    /// This counts the requests that begin while the queue is full, as if
    /// they were one stream.
    unobserved: Mutex<Option<StreamCopy>>,
    last_challenge: Mutex<Option<Instant>>,
    /// Cancelling this ends the event streams.
    pub stopping: CancellationToken,
}

impl Traffic {
    pub fn new(queue: QueueSender) -> Arc<Self> {
        Arc::new(Self {
            queue,
            next_id: AtomicU64::new(0),
            open: AtomicUsize::new(0),
            streams: AtomicUsize::new(0),
            unobserved: Mutex::new(None),
            last_challenge: Mutex::new(None),
            stopping: CancellationToken::new(),
        })
    }

    pub fn open(&self) -> usize {
        self.open.load(Relaxed)
    }

    /// When the upstream last answered 401.
    pub fn last_challenge(&self) -> Option<Instant> {
        *self.last_challenge.lock()
    }

    pub fn has_only_streams(&self) -> bool {
        self.open() <= self.streams.load(Relaxed)
    }

    /// Tells the observer of a request that is not forwarded. Under overload it is left out.
    pub fn refused(&self, reason: &str) {
        if self.queue.has_room() {
            self.queue.send(Observation::Refused(reason.into()));
        }
    }

    pub fn begin(self: &Arc<Self>, head: RequestHead, request_bytes: u64) -> Arc<Exchange> {
        let id = ExchangeId(self.next_id.fetch_add(1, Relaxed));
        let is_observed = self.queue.has_room();
        let reports_sizes = head.copy_plan().wants_sizes();
        self.open.fetch_add(1, Relaxed);
        if is_observed {
            self.unobserved.lock().take();
            self.queue.send(Observation::Request(id, Box::new(head)));
        } else {
            let stream = Stream::Body(id, Direction::Request);
            self.unobserved
                .lock()
                .get_or_insert_with(|| self.queue.stream(stream))
                .lose(Loss { bytes: request_bytes, calls: head.is_call().into() });
        }
        Arc::new(Exchange {
            id,
            traffic: self.clone(),
            is_observed,
            reports_sizes: is_observed && reports_sizes,
            is_stream: AtomicBool::new(false),
            is_uploading: AtomicBool::new(false),
            end: OnceLock::new(),
        })
    }
}

pub struct Exchange {
    pub id: ExchangeId,
    pub traffic: Arc<Traffic>,
    is_observed: bool,
    reports_sizes: bool,
    is_stream: AtomicBool,
    is_uploading: AtomicBool,
    end: OnceLock<(CloseReason, Option<String>)>,
}

impl Exchange {
    pub fn copier(&self, direction: Direction) -> Option<StreamCopy> {
        self.is_observed.then(|| self.traffic.queue.stream(Stream::Body(self.id, direction)))
    }

    /// Notes bytes that are forwarded without a copy. Under overload they go uncounted.
    pub fn passed(&self, direction: Direction, bytes: usize) {
        if self.reports_sizes && self.traffic.queue.has_room() {
            self.traffic.queue.send(Observation::Passed(self.id, direction, bytes as u64));
        }
    }

    /// Notes that the client has closed its side of a connection. The other side may stay open.
    pub fn client_hung_up(&self) {
        self.ended(CloseReason::ClientLeft, None);
        if self.is_observed {
            self.traffic.queue.send(Observation::HungUp(self.id));
        }
    }

    /// Whether the client is still sending the request's body.
    pub fn is_uploading(&self) -> bool {
        self.is_uploading.load(Relaxed)
    }

    pub fn set_is_uploading(&self, is_uploading: bool) {
        self.is_uploading.store(is_uploading, Relaxed);
    }

    pub fn set_is_stream(&self, is_stream: bool) {
        match (self.is_stream.swap(is_stream, Relaxed), is_stream) {
            (false, true) => _ = self.traffic.streams.fetch_add(1, Relaxed),
            (true, false) => _ = self.traffic.streams.fetch_sub(1, Relaxed),
            _ => {}
        }
    }

    pub fn responded(&self, head: ResponseHead) {
        if head.status == http::StatusCode::UNAUTHORIZED {
            *self.traffic.last_challenge.lock() = Some(Instant::now());
        }
        if self.is_observed {
            self.traffic.queue.send(Observation::Response(self.id, head));
        }
    }

    /// Notes how the exchange ended. Only the first call counts.
    pub fn ended(&self, how: CloseReason, detail: Option<String>) {
        _ = self.end.set((how, detail));
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let Traffic { queue, open, stopping, .. } = &*self.traffic;
        open.fetch_sub(1, Relaxed);
        self.set_is_stream(false);
        let dropped =
            if stopping.is_cancelled() { CloseReason::Drained } else { CloseReason::ClientLeft };
        let (how, detail) = self.end.take().unwrap_or((dropped, None));
        if self.is_observed {
            queue.send(Observation::Closed(self.id, how, detail));
        }
    }
}
