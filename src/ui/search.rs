//! Searches the calls' bodies, errors and logs. Those are not in memory, so a thread reads the
//! recordings again. It then follows them, so that new calls match too.

use std::collections::HashSet;
use std::sync::{Arc, Weak};
use std::thread;

use anyhow::{Error, Result};
use indicatif::ProgressBar;
use parking_lot::Mutex;
use serde::Serialize;
use toolspan_core::analysis::Replayed;
use toolspan_core::ids::SpanId;
use toolspan_store::feed::{Feed, POLL_INTERVAL, Settings};

use crate::calls::grep::Grep;

/// Each open page has a search of its own. This many are kept.
const MAX_SEARCHES: usize = 4;
/// A search ends when it has found this many calls.
const MAX_MATCHES: usize = 2_000_000;

pub struct Searches {
    settings: Settings,
    /// The one that was polled last comes last.
    all: Vec<Search>,
}

struct Search {
    text: String,
    matches: HashSet<SpanId>,
    /// This is `None` once the search has been stopped. Dropping it ends the thread.
    running: Option<Running>,
}

struct Running {
    found: Arc<Mutex<Found>>,
    progress: ProgressBar,
    /// Whether `Search::matches` has all that was recorded when the search began.
    is_done: bool,
}

/// What the thread has found since it was last asked.
#[derive(Default)]
struct Found {
    spans: HashSet<SpanId>,
    is_done: bool,
}

#[derive(Serialize)]
pub struct SearchStatus {
    /// From 0 to 1.
    progress: f64,
    pub done: bool,
}

impl Searches {
    pub fn new(settings: &Settings) -> Self {
        Self { settings: settings.clone().with_uncut_bodies(), all: Vec::new() }
    }

    /// Says how far the search for `text` is, and starts it if it is not running.
    pub fn poll(&mut self, text: &str) -> Result<SearchStatus> {
        let known = self.all.extract_if(.., |search| search.text == text).next();
        let Search { text, matches, running } = known.unwrap_or_else(|| Search {
            text: text.into(),
            matches: HashSet::new(),
            running: None,
        });
        let running = running.map_or_else(|| Running::start(&text, &self.settings), Ok)?;
        if self.all.len() == MAX_SEARCHES {
            let stopped = self.all.iter().position(|search| search.running.is_none());
            self.all.remove(stopped.unwrap_or(0));
        }
        let status = running.status();
        self.all.push(Search { text, matches, running: Some(running) });
        Ok(status)
    }

    /// The matches so far are kept.
    pub fn stop(&mut self, text: &str) {
        if let Some(search) = self.all.iter_mut().find(|search| search.text == text) {
            search.running = None;
        }
    }

    /// Takes over what the threads have found, and says whether any of it is new.
    pub fn collect(&mut self) -> bool {
        let mut is_new = false;
        for search in &mut self.all {
            is_new |= search.collect();
        }
        is_new
    }

    pub fn matches(&self, text: &str) -> Option<&HashSet<SpanId>> {
        self.all.iter().find(|search| search.text == text).map(|search| &search.matches)
    }
}

impl Search {
    fn collect(&mut self) -> bool {
        let Some(running) = &mut self.running else { return false };
        let known = self.matches.len();
        let mut found = running.found.lock();
        self.matches.extend(found.spans.drain().take(MAX_MATCHES - known));
        running.is_done |= found.is_done;
        drop(found);
        if self.matches.len() == MAX_MATCHES {
            // This ends the thread, and the next poll does not start another.
            running.found = Arc::default();
            running.is_done = true;
        }
        self.matches.len() > known
    }
}

impl Running {
    fn start(text: &str, settings: &Settings) -> Result<Self> {
        let grep = Grep::new(text).map_err(Error::msg)?;
        let progress = ProgressBar::hidden();
        progress.set_length(0);
        let settings = Settings { progress: progress.clone(), ..settings.clone() };
        let found = Arc::<Mutex<Found>>::default();
        let shared = Arc::downgrade(&found);
        thread::Builder::new().name("search".into()).spawn(move || {
            search(settings, &grep, &shared);
            if let Some(found) = shared.upgrade() {
                found.lock().is_done = true;
            }
        })?;
        Ok(Self { found, progress, is_done: false })
    }

    fn status(&self) -> SearchStatus {
        let read =
            self.progress.position() as f64 / self.progress.length().unwrap_or(0).max(1) as f64;
        SearchStatus {
            progress: if self.is_done { 1.0 } else { read.min(1.0) },
            done: self.is_done,
        }
    }
}

/// Returns when nobody wants the matches any more, or when there is nothing to read.
fn search(mut settings: Settings, grep: &Grep, found: &Weak<Mutex<Found>>) -> Option<()> {
    if !settings.paths.is_empty() {
        // A pipe cannot be read twice.
        settings.paths.retain(|path| path.is_file() || path.is_dir());
        settings.paths.first()?;
    }
    let mut feed = Feed::open(settings).ok()?;
    let check = |Replayed { header, event, .. }| {
        let found = found.upgrade()?;
        if grep.find(&header, &event).is_some() {
            found.lock().spans.extend(event.position().map(|position| position.own.span));
        }
        Some(())
    };
    loop {
        feed.by_ref().try_for_each(check)?;
        feed.pending().try_for_each(check)?;
        found.upgrade()?.lock().is_done = true;
        thread::sleep(POLL_INTERVAL);
        feed.refresh();
    }
}
