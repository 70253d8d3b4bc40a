//! What a feed reads, and which events it gives.

use std::path::PathBuf;
use std::sync::Arc;

use indicatif::ProgressBar;
use jiff::Timestamp;
use toolspan_core::analysis::{DisplayOptions, Replayed};
use toolspan_core::event::Event;
use toolspan_core::prices::Prices;
use toolspan_core::record::header::Header;

use super::callers::CallerFilter;
use super::session::SessionFilter;
use crate::folder::Store;

#[derive(Clone)]
pub struct Settings {
    /// The files, recordings or state folders to read. If there are none, `store` is read.
    pub paths: Vec<PathBuf>,
    pub store: Option<Store>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub session: Option<SessionFilter>,
    pub server: Option<String>,
    pub caller: CallerFilter,
    pub display: Option<DisplayOptions>,
    pub needs: Needs,
    /// Without these, every cost stays as it was recorded.
    pub prices: Option<Prices>,
    /// Whether the feed will be refreshed.
    pub follows: bool,
    /// The feed advances this bar by the bytes that it reads.
    pub progress: ProgressBar,
}

/// How much of each event a command needs. That decides whether indexes can be used.
#[derive(Clone)]
pub enum Needs {
    Everything,
    /// What lists and totals show. An MCP call may lack its bodies, its progress updates, and its
    /// messages' ids and HTTP details. It may also lack its logs, unless it failed.
    Figures,
    /// Everything of the events that this accepts by their figures. Other events may be left out.
    Only(Arc<dyn Fn(&Event) -> bool + Send + Sync>),
}

impl Settings {
    /// Asks for every event with all of its bodies, however large they are.
    pub fn with_uncut_bodies(self) -> Self {
        let display = DisplayOptions { uncut_bodies: true, ..self.display.unwrap_or_default() };
        Self { display: Some(display), needs: Needs::Everything, ..self }
    }

    pub(super) fn includes(&self, time: Timestamp) -> bool {
        Some(time) >= self.since && self.until.is_none_or(|until| time <= until)
    }

    pub(super) fn keeps(&self, header: &Header, event: &Event) -> bool {
        self.caller.keeps(event)
            && self.session.as_ref().is_none_or(|session| session.keeps(header, event))
    }

    /// A finding's own event does not say whose call it is about. So those are dropped, and made again from
    /// the calls that are kept.
    pub(super) fn narrow(&mut self, mut events: Vec<Replayed>) -> Vec<Replayed> {
        // Some events, such as a listing, have no time of their own.
        events.retain(|replayed| self.until.is_none_or(|until| replayed.header.began <= until));
        if !self.caller.is_set() && self.session.is_none() {
            return events;
        }
        let mut kept = Vec::new();
        for replayed in events {
            let Replayed { recording, header, offset, event } = &replayed;
            if let Some(session) = &mut self.session {
                session.note(event);
            }
            if !self.keeps(header, event) {
                continue;
            }
            kept.extend(event.own_findings().map(|finding| Replayed {
                recording: *recording,
                header: header.clone(),
                offset: *offset,
                event: Event::Finding(Box::new(finding.clone())),
            }));
            kept.push(replayed);
        }
        kept
    }
}
