//! Writes chosen calls as one HTML file, which opens as the page with no server and no network.

mod document;
mod mask;
mod snapshot;

use std::collections::HashSet;

use anyhow::{Result, ensure};
use toolspan_core::analysis::{DisplayOptions, Replayed};
use toolspan_core::event::Event;
use toolspan_core::ids::{SpanId, TraceId};
use toolspan_core::redact::Redactor;
use toolspan_store::feed::{Feed, Needs, Settings};

use self::snapshot::Snapshot;
use crate::report::Tally;

pub struct Export {
    pub settings: Settings,
    pub tool: Option<String>,
    pub choice: Choice,
    pub with_content: bool,
    pub redactor: Redactor,
}

/// Which of the feed's spans are wanted.
pub enum Choice {
    All,
    Trace(TraceId),
    Spans(HashSet<SpanId>),
}

impl Export {
    /// Gives the file's text, and the number of spans in it.
    pub fn html(self) -> Result<(String, usize)> {
        let Self { settings, tool, choice, with_content, redactor } = self;
        let display = Some(DisplayOptions { hides_content: !with_content, ..Default::default() });
        let mut feed =
            Feed::open(Settings { display, needs: Needs::Everything, follows: false, ..settings })?;
        let mut tally = Tally::new(&feed.settings);
        let mut snapshot = Snapshot::new(tool.clone(), with_content);
        while let Some(replayed) = feed.next_of_any_server() {
            if choice.keeps(&replayed.event) {
                choice.add_to(&mut tally, &replayed);
                if feed.wants(&replayed.header) {
                    snapshot.add(&feed, &replayed, false)?;
                }
            }
        }
        for replayed in feed.pending().filter(|replayed| choice.keeps(&replayed.event)) {
            snapshot.add(&feed, &replayed, true)?;
        }
        let spans = snapshot.spans();
        ensure!(spans > 0, "there are no spans to export");
        let mut data = snapshot.finish(&tally.report(tool.as_deref()));
        mask::mask(&mut data, &redactor);
        Ok((document::document(&data), spans))
    }
}

impl Choice {
    pub fn keeps(&self, event: &Event) -> bool {
        let own = event.position().map(|position| &position.own);
        match self {
            Self::All => true,
            Self::Trace(trace) => own.is_some_and(|own| own.trace == *trace),
            Self::Spans(spans) => own.is_some_and(|own| spans.contains(&own.span)),
        }
    }

    fn add_to(&self, tally: &mut Tally, Replayed { header, event, .. }: &Replayed) {
        if !self.lacks_run_of(event) {
            tally.add(header, event);
        }
        // A finding's own event has no span, so only `All` keeps it. Otherwise it is made again from its call.
        if !matches!(self, Self::All) {
            for finding in event.own_findings() {
                tally.add(header, &Event::Finding(Box::new(finding.clone())));
            }
        }
    }

    /// A step whose run is left out must not count, or the run would seem never to have ended.
    fn lacks_run_of(&self, event: &Event) -> bool {
        let run = match event {
            Event::Model(call) if call.opening.callers.is_none() => call.opening.position.parent,
            Event::Tool(call) => call.opening.position.parent,
            _ => None,
        };
        matches!((self, run), (Self::Spans(spans), Some(run)) if !spans.contains(&run))
    }
}
