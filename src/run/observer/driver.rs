//! Drives the observer: supplies what it needs, and passes on its records, notices and events.
//!
//! A record is written before its events go anywhere, so delivery can always read them from the file.

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use log::warn;
use toolspan_core::ids::{Key, RecordingId};
use toolspan_core::observation::{Load, Observation};
use toolspan_core::observer::{Config, Need, Observer, Output};
use toolspan_core::prices::Prices;
use toolspan_core::record::EventOffset;
use toolspan_core::record::header::{Header, Target};
use toolspan_export::delivery::{Delivery, Sweeper};
use toolspan_store::folder::{Recording, Store};
use toolspan_store::previous::{earlier_call, previous_state};
use toolspan_store::taps;
use toolspan_store::tee::Tee;
use toolspan_store::writer::Writer;

use super::event_sinks::EventSinks;
use super::lineage::own_and_ancestors;
use super::record_sinks::{RecordSinks, lines_of};
use super::settings::Settings;
use super::siblings::Siblings;
use crate::run::random::random;

/// A segment that is due cannot begin while records are held back. This keeps the thread from spinning.
const MIN_RETRY_WAIT: Duration = Duration::from_millis(10);

pub struct Driver {
    observer: Observer,
    header: Arc<Header>,
    key: Key,
    stored: Option<(Store, Recording)>,
    recalls: bool,
    siblings: Option<Arc<Siblings>>,
    records: RecordSinks,
    events: EventSinks,
    sweeper: Option<Sweeper>,
}

impl Driver {
    pub fn new(settings: Settings) -> Self {
        let id = random();
        let (stored, lock) = create_recording(&settings, id).unzip();
        let key = stored.as_ref().and_then(|(store, _)| shared_key(store));
        let key =
            key.or(settings.siblings.as_ref().map(|shared| shared.key)).unwrap_or_else(random);
        let header = Arc::new(header_to_record(&settings, &key));
        let observer = Observer::new(Config {
            recording: id,
            header: header.clone(),
            key,
            redactor: settings.redactor.clone(),
            keeps_bodies: settings.keeps_bodies(),
            prices: settings.prices.clone(),
        });

        let opening = lines_of(&observer.segment_opening(header.began).unwrap_or_default());
        let tee = settings.tee.as_deref().and_then(Tee::open);
        if let Some(tee) = &tee {
            tee.write(opening.clone());
        }
        let writer = stored.as_ref().zip(lock).map(|((_, recording), lock)| {
            Writer::start(recording.clone(), lock, settings.retention, &opening)
        });
        if let Some((_, recording)) = &stored {
            mark_if_not_exported(recording, &header);
        }
        let sweeper = stored.as_ref().and_then(|(store, _)| {
            let health = settings.health.clone();
            Sweeper::start(store.clone(), settings.retention, header.destination, health)
        });
        let prices = settings.prices.clone();
        let mut driver = Self {
            observer,
            recalls: settings.recalls,
            siblings: settings.siblings.clone(),
            records: RecordSinks::new(writer, tee, header.spans.capture_content),
            events: EventSinks::open(settings, &header, stored.clone()),
            header,
            stored,
            key,
            sweeper,
        };
        if let Target::ModelApis = driver.header.target {
            driver.prepare_for_model_calls(prices);
        }
        driver
    }

    /// Call this before a batch of traffic, so that none of it is written to a deleted recording.
    pub fn begin_batch(&mut self, now: Timestamp) {
        self.records.check_for_deletion();
        if self.records.retry_wait().is_some() {
            self.contain_panic(now, 0, |driver| driver.start_segment_if_due(now));
        }
    }

    pub fn handle(&mut self, time: Timestamp, observation: Observation, load: Load) {
        self.tell_siblings(true);
        let bytes = if let Observation::Bytes(_, bytes) = &observation { bytes.len() } else { 0 };
        self.contain_panic(time, bytes as u64, |driver| {
            driver.observer.handle(time, observation, load);
            driver.poll(time);
        });
    }

    /// Writes and sends all that is ready. Says how soon it must be called again if no traffic comes.
    pub fn end_batch(&mut self, now: Timestamp) -> Option<Duration> {
        self.contain_panic(now, 0, |driver| {
            driver.settle_joins(now, driver.records.wants_new_segment());
            driver.observer.handle_timeout(now);
            driver.poll(now);
            driver.flush();
            driver.start_segment_if_due(now);
        });
        self.tell_siblings(false);
        let until =
            |deadline: Timestamp| deadline.duration_since(now).try_into().unwrap_or_default();
        let retry_wait = self.records.retry_wait().map(|wait| wait.max(MIN_RETRY_WAIT));
        self.observer.next_deadline().map(until).into_iter().chain(retry_wait).min()
    }

    /// Call this after the exit has been handled.
    pub fn finish(mut self, now: Timestamp) -> Option<Delivery> {
        self.contain_panic(now, 0, |driver| {
            driver.settle_joins(now, true);
            driver.flush();
            if driver.records.retry_wait().is_some() {
                driver.start_segment(now);
            }
            driver.observer.finish(now);
            driver.poll(now);
        });
        self.flush();
        let delivery = self.events.finish(self.records.take_lock());
        self.records.finish();
        if let Some((sweeper, (_, recording))) = self.sweeper.zip(self.stored) {
            sweeper.finish(&recording);
        }
        delivery
    }

    /// A panic loses only the `work` in hand, and is recorded as a gap of so many `bytes`.
    pub(super) fn contain_panic(
        &mut self,
        time: Timestamp,
        bytes: u64,
        work: impl FnOnce(&mut Self),
    ) {
        if catch_unwind(AssertUnwindSafe(|| work(self))).is_err() {
            _ = catch_unwind(AssertUnwindSafe(|| {
                self.observer.handle_panic(time, bytes);
                self.poll(time);
            }));
        }
    }

    /// Wrappers wait for a model call's records, so what those need is loaded before the first call.
    fn prepare_for_model_calls(&mut self, prices: Prices) {
        self.events.open_tap_file();
        _ = thread::Builder::new().name("prices".into()).spawn(move || prices.load());
    }

    fn poll(&mut self, now: Timestamp) {
        let mut is_segment_due = false;
        while let Some(output) = self.observer.poll() {
            match output {
                Output::Record(record) => self.records.add(record),
                Output::Notice(notice) => warn!("{notice}"),
                Output::Need(need) => self.supply(need),
            }
            if self.records.wants_flush() {
                self.flush();
                is_segment_due = self.records.wants_new_segment();
            }
        }
        if is_segment_due {
            self.flush();
            self.start_segment_if_due(now);
        }
    }

    fn supply(&mut self, need: Need) {
        let stored = self.stored.as_ref();
        match need {
            Need::PreviousState if !self.recalls => self.observer.handle_previous_state(None),
            Need::PreviousState => {
                // If reading the old recording panics, the observer must not ask for it again.
                self.observer.handle_previous_state(None);
                self.observer.handle_previous_state(
                    stored.and_then(|(store, own)| previous_state(store, own, &self.header.server)),
                );
            }
            Need::EarlierCall(thread) => self.observer.handle_earlier_call(
                stored.and_then(|(store, own)| earlier_call(store, own, thread)),
            ),
            Need::TapPresence => self.observer.handle_tap_presence(
                self.siblings.is_some()
                    || stored.is_some_and(|(store, _)| taps::is_any_running(store)),
            ),
        }
    }

    fn tell_siblings(&self, is_busy: bool) {
        if let (Some(siblings), Target::ModelApis) = (&self.siblings, &self.header.target) {
            siblings.set_agent_is_busy(is_busy);
        }
    }

    fn settle_joins(&mut self, now: Timestamp, decide_now: bool) {
        let must_wait =
            || !decide_now && self.siblings.as_ref().is_some_and(|it| it.agent_is_busy());
        if self.observer.awaits_joins() && !must_wait() {
            let pending = match (&self.stored, &self.siblings) {
                (Some((store, _)), _) => taps::pending_tool_calls(store),
                (None, Some(shared)) => shared.pending_tool_calls.lock().clone(),
                (None, None) => Vec::new(),
            };
            self.observer.handle_pending_tool_calls(now, &pending, decide_now);
            self.poll(now);
        }
    }

    fn flush(&mut self) {
        if let Some(sweeper) = &mut self.sweeper {
            sweeper.make_room(self.records.unwritten_bytes());
            self.records.share_space_among(sweeper.writers());
        }
        self.records.flush();
        self.events.send(&self.observer.take_events(), self.observer.calls_in_flight());
        self.events.send_logs(self.observer.take_logs());
    }

    fn start_segment_if_due(&mut self, now: Timestamp) {
        if self.records.wants_new_segment() {
            self.start_segment(now);
        }
    }

    fn start_segment(&mut self, now: Timestamp) {
        let Some(opening) = self.observer.segment_opening(now) else { return };
        let was_interrupted = self.records.retry_wait().is_some();
        let (seq, lines) = (opening[0].seq, lines_of(&opening));
        if let Some(sweeper) = &mut self.sweeper {
            sweeper.make_room(lines.len() as u64);
        }
        self.records.start_segment(seq, &lines);
        self.events.note_segment(seq);
        if let Some(sweeper) = &self.sweeper {
            sweeper.sweep_again();
        }
        if was_interrupted && self.records.retry_wait().is_none() {
            self.resume_recording(now);
        }
    }

    /// Restores what a deletion may have taken, and records what the interruption cost.
    fn resume_recording(&mut self, now: Timestamp) {
        if let Some((store, recording)) = &self.stored {
            _ = store.key(self.key);
            mark_if_not_exported(recording, &self.header);
        }
        if let Some(gap) = self.records.take_gap() {
            self.observer.handle_unrecorded(now, gap);
            self.poll(now);
            self.flush();
        }
    }
}

fn shared_key(store: &Store) -> Option<Key> {
    let report = |error: &_| {
        let path = store.0.join("key");
        let effect = "No later process will send the spans that this one leaves unsent.";
        warn!("cannot use {}: {error}. {effect}", path.display());
    };
    store.key(random()).inspect_err(report).ok()
}

/// A recording that has no collector has no unsent spans.
fn mark_if_not_exported(recording: &Recording, header: &Header) {
    if header.destination.is_none() {
        _ = recording.set_sent(EventOffset::END);
    }
}

/// Gives the new recording's folder, and the lock on it.
fn create_recording(settings: &Settings, id: RecordingId) -> Option<((Store, Recording), File)> {
    let store = settings.store.clone()?;
    match store.create_recording(id, settings.header.began) {
        Ok((recording, lock)) => Some(((store, recording), lock)),
        Err(error) => {
            let remedy = "Choose another --state-dir, or pass --no-record.";
            warn!("cannot record to {}: {error}. {remedy}", store.0.display());
            None
        }
    }
}

/// The header with its command line masked, and with a hash of the collector that its spans go to.
fn header_to_record(settings: &Settings, key: &Key) -> Header {
    let mut header = Header { pids: own_and_ancestors(), ..settings.header.clone() };
    if let Target::Command(command) = &mut header.target {
        *command = settings.redactor.command(command);
    }
    let collector = settings.collectors.as_ref().and_then(|collectors| collectors.traces.as_ref());
    header.destination = collector.map(|collector| collector.digest(key));
    header
}
