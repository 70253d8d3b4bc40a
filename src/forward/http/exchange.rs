//! One request and its response, from the forwarder's side. However it ends, the end is reported.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::queue::{Intake, Seen, Stream, StreamCopy};
use crate::recording::message::Side;
use crate::recording::record::Closure;
use crate::wire::headers::{RequestHead, ResponseHead};

/// What all exchanges share.
pub struct Traffic {
    intake: Intake,
    next_id: AtomicU64,
    open: AtomicUsize,
    /// Those of the open ones that are event streams, and may never end by themselves.
    streams: AtomicUsize,
    /// Accounts for the requests that begin while the queue is full, as if they were one stream.
    unobserved: Mutex<Option<StreamCopy>>,
    /// Tells the streams to end.
    pub stopping: CancellationToken,
}

impl Traffic {
    pub fn new(intake: Intake) -> Arc<Self> {
        let (next_id, open, streams, unobserved) = Default::default();
        Arc::new(Self {
            intake,
            next_id,
            open,
            streams,
            unobserved,
            stopping: CancellationToken::new(),
        })
    }

    pub fn open(&self) -> usize {
        self.open.load(Relaxed)
    }

    pub fn has_only_streams(&self) -> bool {
        self.open() <= self.streams.load(Relaxed)
    }

    pub fn begin(self: &Arc<Self>, head: RequestHead, request_bytes: u64) -> Arc<Exchange> {
        let (id, is_observed) = (self.next_id.fetch_add(1, Relaxed), self.intake.has_room());
        self.open.fetch_add(1, Relaxed);
        if is_observed {
            self.unobserved.lock().take();
            self.intake.send(Seen::Request(id, Box::new(head)));
        } else {
            let stream = Stream::Body(id, Side::Client);
            self.unobserved
                .lock()
                .get_or_insert_with(|| self.intake.stream(stream))
                .lose(request_bytes);
        }
        Arc::new(Exchange {
            id,
            traffic: self.clone(),
            is_observed,
            is_stream: AtomicBool::new(false),
            end: OnceLock::new(),
        })
    }
}

pub struct Exchange {
    pub id: u64,
    pub traffic: Arc<Traffic>,
    is_observed: bool,
    is_stream: AtomicBool,
    end: OnceLock<(Closure, Option<String>)>,
}

impl Exchange {
    pub fn copier(&self, from: Side) -> Option<StreamCopy> {
        self.is_observed.then(|| self.traffic.intake.stream(Stream::Body(self.id, from)))
    }

    pub fn set_is_stream(&self, is_stream: bool) {
        match (self.is_stream.swap(is_stream, Relaxed), is_stream) {
            (false, true) => _ = self.traffic.streams.fetch_add(1, Relaxed),
            (true, false) => _ = self.traffic.streams.fetch_sub(1, Relaxed),
            _ => {}
        }
    }

    pub fn responded(&self, head: ResponseHead) {
        if self.is_observed {
            self.traffic.intake.send(Seen::Response(self.id, head));
        }
    }

    /// The first account of its end stands.
    pub fn ended(&self, how: Closure, detail: Option<String>) {
        _ = self.end.set((how, detail));
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let Traffic { intake, open, stopping, .. } = &*self.traffic;
        open.fetch_sub(1, Relaxed);
        self.set_is_stream(false);
        let dropped = if stopping.is_cancelled() { Closure::Drained } else { Closure::ClientLeft };
        let (how, detail) = self.end.take().unwrap_or((dropped, None));
        if self.is_observed {
            intake.send(Seen::Closed(self.id, how, detail));
        }
    }
}
