//! One observer of `toolspan agent`, with the summary of all that it has seen.

use std::sync::mpsc::channel;
use std::thread::{self, JoinHandle};

use toolspan_core::record::Exit;
use toolspan_core::record::header::Header;
use toolspan_proxy::queue::{QueueReceiver, QueueSender};

use crate::report::summary::Summary;
use crate::run::observer::{ObserverThread, Settings, Stopped};

pub struct Service {
    observer: ObserverThread,
    summary: Option<JoinHandle<Summary>>,
}

impl Service {
    pub fn start(settings: Settings, queue: QueueSender, receiver: QueueReceiver) -> Self {
        let (watcher, events) = channel();
        let summary = thread::Builder::new().name("summary".into());
        let header = Header { pids: vec![std::process::id()], ..settings.header.clone() };
        let settings = Settings { watcher: Some(watcher), ..settings };
        Self {
            summary: summary.spawn(move || Summary::of(&header, events)).ok(),
            observer: ObserverThread::start(settings, queue, receiver),
        }
    }

    /// `None` means that some traffic was left unread.
    pub fn stop(self, exit: Exit) -> Option<(Summary, Stopped)> {
        let stopped = self.observer.stop(exit)?;
        Some((self.summary?.join().ok()?, stopped))
    }
}
