//! Narrows a feed to one agent session, with the traffic of its servers.

use std::collections::BTreeSet;
use std::ops::Range;

use jiff::Timestamp;
use toolspan_core::event::Event;
use toolspan_core::ids::{Key, TraceId};
use toolspan_core::record::header::Header;

#[derive(Clone)]
pub struct SessionFilter {
    pub id: String,
    /// The traces of its runs.
    pub traces: BTreeSet<TraceId>,
    /// The seeds of its agent's and its servers' recordings, each with the times that belong to it.
    pub recordings: Vec<(Key, Range<Timestamp>)>,
}

impl SessionFilter {
    /// Learns of the runs that a session adds while it is being followed.
    pub(super) fn note(&mut self, event: &Event) {
        if let Event::Model(call) = event
            && call.opening.origin.session.as_ref() == Some(&self.id)
        {
            self.traces.insert(call.opening.position.own.trace);
        }
    }

    pub(super) fn keeps(&self, header: &Header, event: &Event) -> bool {
        let is_in_trace =
            || event.position().is_some_and(|position| self.traces.contains(&position.own.trace));
        let is_in_time = |times: &Range<_>| event.time().is_none_or(|time| times.contains(&time));
        match event {
            Event::Agent(run) => run.start.origin.session.as_ref() == Some(&self.id),
            Event::Model(call) if let Some(id) = &call.opening.origin.session => *id == self.id,
            Event::Tool(_) => is_in_trace(),
            // A finding on a span is made again from that span, if the span is kept.
            Event::Finding(finding) if finding.span.is_some() => false,
            _ => {
                is_in_trace()
                    || self
                        .recordings
                        .iter()
                        .any(|(seed, times)| *seed == header.seed && is_in_time(times))
            }
        }
    }
}
