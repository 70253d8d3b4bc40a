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
use toolspan_store::feed::{Feed, Needs, POLL_INTERVAL, Settings};

use crate::report::grep::Grep;

/// A search ends when it has found this many calls.
const MAX_MATCHES: usize = 2_000_000;

/// The one search of a site. Starting another replaces it.
pub struct Search {
    settings: Settings,
    text: String,
    matches: HashSet<SpanId>,
    progress: ProgressBar,
    is_done: bool,
    /// The thread ends when this is dropped.
    running: Option<Arc<Mutex<Found>>>,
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
    done: bool,
    matches: usize,
}

impl Search {
    pub fn new(settings: &Settings) -> Self {
        Self {
            settings: settings.clone(),
            text: String::new(),
            matches: HashSet::new(),
            progress: ProgressBar::hidden(),
            is_done: true,
            running: None,
        }
    }

    /// Starts to search for `text`, unless that search is running. Says whether it started one.
    pub fn start(&mut self, text: &str) -> Result<bool> {
        if self.running.is_some() && self.text == text {
            return Ok(false);
        }
        let grep = Grep::new(text).map_err(Error::msg)?;
        let progress = ProgressBar::hidden();
        progress.set_length(0);
        let settings = Settings {
            needs: Needs::Everything,
            progress: progress.clone(),
            ..self.settings.clone()
        };
        let found = Arc::<Mutex<Found>>::default();
        let shared = Arc::downgrade(&found);
        thread::Builder::new().name("search".into()).spawn(move || {
            search(settings, &grep, &shared);
            if let Some(found) = shared.upgrade() {
                found.lock().is_done = true;
            }
        })?;
        *self = Self {
            text: text.into(),
            progress,
            is_done: false,
            running: Some(found),
            ..Self::new(&self.settings)
        };
        Ok(true)
    }

    /// The matches so far are kept.
    pub fn stop(&mut self) {
        self.running = None;
    }

    /// Takes over what the thread has found, and says whether any of it is new.
    pub fn collect(&mut self) -> bool {
        let Some(found) = &self.running else { return false };
        let mut found = found.lock();
        let known = self.matches.len();
        self.matches.extend(found.spans.drain().take(MAX_MATCHES - known));
        self.is_done = found.is_done;
        drop(found);
        if self.matches.len() == MAX_MATCHES {
            // The thread's end of it is dropped, but the search must not start again.
            let done = Found { is_done: true, ..Found::default() };
            self.running = Some(Arc::new(Mutex::new(done)));
        }
        self.matches.len() > known
    }

    pub fn has_found(&self, text: &str, span: SpanId) -> bool {
        self.text == text && self.matches.contains(&span)
    }

    /// Only the `listed` spans count as matches, since the page may leave others out. So a search is
    /// not done until the list is whole.
    pub fn status(&self, listed: impl Iterator<Item = SpanId>, is_whole: bool) -> SearchStatus {
        let length = self.progress.length().unwrap_or(0).max(1);
        let read = (self.progress.position() as f64 / length as f64).min(1.0);
        SearchStatus {
            progress: if self.is_done { 1.0 } else { read },
            done: self.is_done && is_whole || self.running.is_none(),
            matches: listed.filter(|span| self.matches.contains(span)).count(),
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
