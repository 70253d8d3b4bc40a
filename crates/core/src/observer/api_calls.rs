//! Records a wrapped server's own API calls.
//!
//! The bytes of a connection are added up into bursts. A burst is recorded before the next MCP message, so
//! that the analysis sees it while the calls that it belongs to are still in flight.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use jiff::{SignedDuration, Timestamp};

use super::recorder::Recorder;
use crate::ids::ExchangeId;
use crate::observation::Direction;
use crate::record::api::{ApiProgress, ApiRequest, ApiStart, MAX_HOUSEKEEPING_BYTES};
use crate::record::{CloseReason, Entry};
use crate::text::clip;
use crate::wire::api_head::ApiHead;
use crate::wire::heads::ResponseHead;

/// If the server sends again after a pause of this length, the pause was its own time, and a new burst begins.
const PAUSE: SignedDuration = SignedDuration::from_millis(10);
/// A burst is recorded at the first timeout after this age, in case toolspan is killed.
const MAX_BURST_AGE: SignedDuration = SignedDuration::from_secs(1);
const MAX_METHOD_BYTES: usize = 32;
const MAX_PATH_BYTES: usize = 2 << 10;

#[derive(Default)]
pub struct ApiCalls {
    open: BTreeMap<ExchangeId, OpenCall>,
    /// The connections that have a burst to record.
    unrecorded: BTreeSet<ExchangeId>,
}

struct OpenCall {
    is_connection: bool,
    /// The bytes that the server has sent since it last received any.
    unanswered: u64,
    progress: ApiProgress,
}

impl ApiCalls {
    pub fn has(&self, id: ExchangeId) -> bool {
        self.open.contains_key(&id)
    }

    pub fn begin(&mut self, exchange: ExchangeId, head: ApiHead, recorder: &mut Recorder) {
        let ApiHead { host, port, request: line } = head;
        let request = line.as_ref().map(|line| ApiRequest {
            method: clip(line.method.as_str(), MAX_METHOD_BYTES).into_owned(),
            https: line.is_https,
            http2: line.is_http2,
        });
        let path = match &line {
            Some(line) if recorder.keeps_bodies() => Some(masked_path(&host, &line.path, recorder)),
            _ => None,
        };
        let call = OpenCall {
            is_connection: line.is_none(),
            unanswered: 0,
            progress: ApiProgress::default(),
        };
        self.open.insert(exchange, call);
        let start = ApiStart { exchange, host, port, request };
        recorder.record_with_text(Entry::ApiStart(Box::new(start)), path);
    }

    /// The status is recorded at once, since a server may fail its call without reading the body.
    pub fn respond(&mut self, id: ExchangeId, head: &ResponseHead, recorder: &mut Recorder) {
        self.record(id, recorder, |progress| {
            progress.status = Some(head.status);
            progress.rate_limited = head.is_rate_limited;
        });
    }

    pub fn count(
        &mut self,
        id: ExchangeId,
        direction: Direction,
        bytes: u64,
        recorder: &mut Recorder,
    ) {
        let now = recorder.now;
        let has_paused = |call: &OpenCall| {
            call.is_connection
                && call.unanswered <= MAX_HOUSEKEEPING_BYTES
                && call.progress.last_byte.is_some_and(|last| now.duration_since(last) > PAUSE)
        };
        if direction == Direction::Request && self.open.get(&id).is_some_and(has_paused) {
            self.record(id, recorder, |_| {});
        }
        let Some(OpenCall { is_connection, unanswered, progress }) = self.open.get_mut(&id) else {
            return;
        };
        match direction {
            Direction::Request => {
                progress.sent += bytes;
                *unanswered += bytes;
            }
            Direction::Response => {
                progress.received += bytes;
                *unanswered = 0;
            }
        }
        if *is_connection {
            progress.first_byte.get_or_insert(now);
            progress.last_byte = Some(now);
            self.unrecorded.insert(id);
        }
    }

    pub fn hang_up(&mut self, id: ExchangeId, recorder: &mut Recorder) {
        self.record(id, recorder, |progress| progress.hung_up = true);
    }

    pub fn close(
        &mut self,
        id: ExchangeId,
        how: CloseReason,
        detail: Option<String>,
        recorder: &mut Recorder,
    ) {
        let detail = detail.map(|detail| recorder.masked(&detail));
        self.record(id, recorder, |progress| {
            progress.end = Some(how);
            progress.detail = detail;
        });
        self.open.remove(&id);
    }

    pub fn record_bursts(&mut self, recorder: &mut Recorder) {
        while let Some(&id) = self.unrecorded.first() {
            self.record(id, recorder, |_| {});
        }
    }

    pub fn record_old_bursts(&mut self, recorder: &mut Recorder) {
        let is_old = |first: Timestamp| recorder.now.duration_since(first) >= MAX_BURST_AGE;
        if self.unrecorded.iter().filter_map(|id| self.open[id].progress.first_byte).any(is_old) {
            self.record_bursts(recorder);
        }
    }

    /// Records what has been counted for a call, together with what `add` sets.
    fn record(
        &mut self,
        exchange: ExchangeId,
        recorder: &mut Recorder,
        add: impl FnOnce(&mut ApiProgress),
    ) {
        self.unrecorded.remove(&exchange);
        let Some(call) = self.open.get_mut(&exchange) else { return };
        let awaits_answer = call.is_connection && call.unanswered > MAX_HOUSEKEEPING_BYTES;
        let mut progress = ApiProgress { exchange, awaits_answer, ..take(&mut call.progress) };
        add(&mut progress);
        recorder.record(Entry::ApiProgress(Box::new(progress)));
    }
}

/// Some paths, such as a webhook's, can be recognised as secrets only by their host.
fn masked_path(host: &str, path: &str, recorder: &Recorder) -> String {
    let origin = format!("https://{host}");
    let masked = recorder.masked(&format!("{origin}{path}"));
    clip(masked.strip_prefix(&origin).unwrap_or(&masked), MAX_PATH_BYTES).into_owned()
}
