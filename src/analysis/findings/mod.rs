//! Names what is wrong, from facts alone.
//!
//! A finding is an event of its own at once, and later an event on a span: its call's, or the
//! next one if it is about no call.

mod finding;
mod offers;
mod repeats;
mod results;

use std::mem::discriminant;

pub use self::finding::{Finding, Kind, Leftover, Problem};
pub(super) use self::offers::Offers;
use super::Analysis;
use super::event::{Event, Opening};
use super::place::{Origin, Place};
use crate::recording::message::Message;
use crate::recording::record::{Body, Recall};
use crate::text::{clip, counted};

const MAX_QUOTED_BYTES: usize = 120;

impl Analysis {
    /// A finding that is about no call.
    pub(super) fn flag(&mut self, problem: Problem, evidence: String) {
        let finding = Finding { time: self.now, problem, evidence, tool: None, span: None };
        let waiting = &mut self.history.findings;
        if waiting.iter().all(|other| discriminant(&other.problem) != discriminant(&problem)) {
            waiting.push(finding.clone());
        }
        self.events.push(Event::Finding(Box::new(finding)));
    }

    /// Tells of a finding, and gives it back for its span.
    pub(super) fn tell(
        &mut self,
        place: &Place,
        tool: Option<&str>,
        problem: Problem,
        evidence: String,
    ) -> Finding {
        let (tool, span) = (tool.map(Into::into), Some(place.own.span));
        let finding = Finding { time: self.now, problem, evidence, tool, span };
        self.events.push(Event::Finding(Box::new(finding.clone())));
        finding
    }

    pub(super) fn flag_call(&mut self, call: &mut Opening, problem: Problem, evidence: String) {
        let finding = self.tell(&call.place, call.request.tool.as_deref(), problem, evidence);
        call.findings.push(finding);
    }

    pub(super) fn flag_malformed(&mut self, problem: Problem, line: &Message, body: Option<&Body>) {
        let text = body.and_then(Body::text);
        let evidence = format!(
            "the {} sent {} {}{}",
            line.from.name(),
            counted(line.bytes, "byte"),
            if problem == Problem::StrayOutput {
                "that are not JSON"
            } else {
                "of JSON that is not JSON-RPC"
            },
            text.map(|text| format!(": {}", clip(text, MAX_QUOTED_BYTES))).unwrap_or_default(),
        );
        self.flag(problem, evidence);
    }

    /// The findings that wait for a span, if the one at `place` will be exported.
    pub(super) fn waiting_findings(&mut self, place: &Place) -> Vec<Finding> {
        if place.own.sampled { std::mem::take(&mut self.history.findings) } else { Vec::new() }
    }

    pub(super) fn tell_leftovers(&mut self) {
        if !self.history.findings.is_empty() {
            let origin = Origin { seq: self.seq, index: Origin::LEFTOVER };
            let place = Place::root(&self.header, origin, None);
            let findings = std::mem::take(&mut self.history.findings);
            self.events.push(Event::Leftover(Box::new(Leftover {
                time: self.now,
                place,
                findings,
            })));
        }
    }

    /// What the server's next run should know of this one.
    pub(super) fn to_recall(&self) -> Recall {
        let doubts = self.doubts.iter().map(|(.., doubt)| doubt.clone()).collect();
        Recall { tools: self.offers.all_tools(), doubts }
    }

    pub(super) fn recall(&mut self, Recall { tools, doubts }: Recall) {
        self.offers.recall(tools);
        doubts.into_iter().for_each(|doubt| self.doubt(doubt));
    }
}

/// The tool, prompt or method, as the subject of a sentence.
fn subject(request: &Message) -> &str {
    request.target().unwrap_or(request.method())
}
