//! Opens the places that a run's records and events go to. Any of them may fail on its own.

use std::fs::File;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use opentelemetry_sdk::metrics::SdkMeterProvider;

use super::Settings;
use super::last_run::LastRun;
use crate::analysis::event::Event;
use crate::delivery::{self, Delivery, Sweeper};
use crate::digest::{Key, RunId};
use crate::health::Health;
use crate::join::{Board, Joiner};
use crate::notice::notice;
use crate::otel::meter::{self, Meters};
use crate::otel::metrics::Metrics;
use crate::recording::header::{Header, Target};
use crate::recording::record::{Entry, Position, Record};
use crate::recording::tee::Tee;
use crate::recording::writer::Writer;

pub struct Outputs {
    pub run: RunId,
    pub recording: Option<Writer>,
    pub tee: Option<Tee>,
    /// A tap has the one, and a wrapper the other.
    board: Option<Board>,
    pub joiner: Option<Joiner>,
    pub last_run: Option<LastRun>,
    delivery: Option<Delivery>,
    sweeper: Option<Sweeper>,
    health: Arc<Health>,
    metrics: Option<(Metrics, SdkMeterProvider)>,
    watcher: Option<Sender<Event>>,
    /// Tells other processes that this run is alive.
    lock: Option<File>,
}

impl Outputs {
    /// Also gives the finished header, and the key for hashing what may be secret.
    pub fn open(settings: Settings) -> (Self, Arc<Header>, Key) {
        let Settings {
            mut header,
            store,
            retention,
            tee,
            redactor,
            collectors,
            health,
            scrape,
            watcher,
            prices: _,
        } = settings;
        let run = RunId::random();
        let created = store.and_then(|store| match store.create_run(run, header.began) {
            Ok((folder, lock)) => Some(((store, folder), lock)),
            Err(error) => {
                let remedy = "Choose another --state-dir, or pass --no-record.";
                notice!("cannot record to {}: {error}. {remedy}", store.0.display());
                None
            }
        });
        let (stored, lock) = created.unzip();
        let key =
            stored.as_ref().and_then(|(store, _)| store.key().ok()).unwrap_or_else(Key::random);
        if let Target::Command(command) = &mut header.target {
            *command = redactor.command(command);
        }
        header.destination = collectors
            .as_ref()
            .and_then(|collectors| Some(collectors.traces.as_ref()?.digest(&key)));
        let header = Arc::new(header);

        let mut opening = Vec::new();
        Record { time: header.began, run, seq: 0, entry: Entry::Start(header.clone()), body: None }
            .write_line(&mut opening, false);
        let tee = tee.as_deref().and_then(Tee::open);
        tee.iter().for_each(|tee| tee.write(opening.clone()));
        let recording =
            stored.as_ref().map(|(_, folder)| Writer::start(folder.clone(), retention, &opening));
        if let (Some((_, folder)), None) = (&stored, header.destination) {
            _ = folder.set_sent(Position::END);
        }

        let (board, joiner) = match &stored {
            Some((store, folder)) if header.is_tap() => (Some(Board::put_up(store, folder)), None),
            Some((store, _)) => {
                (None, Some(Joiner::new(store.clone(), !header.spans.ignore_parents)))
            }
            None => (None, None),
        };

        let last_run = stored.clone().map(|(store, own)| LastRun {
            store,
            own,
            server: header.server.clone(),
        });

        let temporality = collectors
            .as_ref()
            .and_then(|collectors| Some(collectors.metrics.as_ref()?.temporality));
        let mut meters = meter::start(&header, temporality, scrape.as_ref());
        let pushed = meters.as_mut().and_then(|meters| meters.push.take());
        let metrics = meters.map(|Meters { meter, provider, .. }| {
            health.publish(&meter);
            (Metrics::new(&meter, header.clone()), provider)
        });
        let sweeper = stored.as_ref().and_then(|(store, _)| {
            Sweeper::start(store.clone(), retention, header.destination, health.clone())
        });
        let delivery = collectors.and_then(|collectors| {
            Delivery::start(delivery::Settings {
                collectors,
                header: header.clone(),
                stored,
                health: health.clone(),
                metrics: pushed,
            })
        });
        (
            Self {
                run,
                recording,
                tee,
                board,
                joiner,
                last_run,
                delivery,
                sweeper,
                health,
                metrics,
                watcher,
                lock,
            },
            header,
            key,
        )
    }

    pub fn hand_on(&mut self, events: Vec<(Position, Event)>, calls_in_flight: usize) {
        self.health.calls_in_flight.set(calls_in_flight as u64);
        if let Some(board) = &mut self.board {
            let asks = events.iter().filter_map(|(_, event)| {
                if let Event::Ask(ask) = event { Some(&**ask) } else { None }
            });
            board.post(asks);
        }
        if let Some((metrics, _)) = &mut self.metrics {
            events.iter().for_each(|(_, event)| metrics.record(event));
        }
        if let Some(watcher) = &self.watcher {
            events.iter().for_each(|(_, event)| _ = watcher.send(event.clone()));
        }
        if let Some(delivery) = &self.delivery {
            delivery.post(&events);
        }
    }

    pub fn start_segment(&mut self, after_seq: u64, opening: &[u8]) {
        self.recording.iter_mut().for_each(|recording| recording.start_segment(after_seq, opening));
        self.sweeper.iter().for_each(Sweeper::sweep_again);
    }

    pub fn finish(self) -> Option<Delivery> {
        let delivery = self.delivery.map(|delivery| delivery.close(self.lock));
        self.tee.into_iter().for_each(Tee::finish);
        self.sweeper.into_iter().for_each(Sweeper::finish);
        delivery
    }
}
