//! The context that every part of the analysis is given. It has the current record's number and
//! time, and collects events and findings.
//!
//! A finding is emitted twice. It is an event of its own at once, and it goes on a span when that
//! span ends. A finding about a call goes on the call's span. Any other finding is *unattached*, and
//! goes on the next span that ends.

use std::mem::{discriminant, take};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::event::log::ExportedLog;
use crate::event::position::{SpanKey, SpanPosition};
use crate::event::{Ending, Event, Finding, Opening, Problem, UnattachedFindings};
use crate::record::header::Header;

pub struct Context {
    pub header: Arc<Header>,
    /// The number of the record that is being analysed.
    pub seq: u64,
    /// The time of that record.
    pub now: Timestamp,
    pub events: Vec<Event>,
    /// Logs are not events, so that exporting them does not change any event's offset.
    pub logs: Vec<ExportedLog>,
    /// The findings that wait for a span. It holds at most one for each problem.
    pub unattached: Vec<Finding>,
}

impl Context {
    pub fn new(header: Arc<Header>) -> Self {
        Self {
            seq: 0,
            now: header.began,
            header,
            events: Vec::new(),
            logs: Vec::new(),
            unattached: Vec::new(),
        }
    }

    pub fn after(&self, wait: SignedDuration) -> Timestamp {
        self.now.checked_add(wait).unwrap_or(Timestamp::MAX)
    }

    /// The key of one of the spans that the current record opens.
    pub fn span_key(&self, index: u32) -> SpanKey {
        SpanKey { seq: self.seq, index }
    }

    /// The ending of a call that is dropped because of a time or size limit.
    pub fn ending_at_limit(&self) -> Ending {
        Ending::unobserved(self.now, "toolspan stopped waiting for its end")
    }

    pub fn emit(&mut self, event: Event) {
        self.events.push(event);
    }

    /// Reports a finding that is not about any one call.
    pub fn report(&mut self, problem: Problem, evidence: String) {
        let finding = Finding { time: self.now, problem, evidence, tool: None, span: None };
        let is_alike = |other: &Finding| discriminant(&other.problem) == discriminant(&problem);
        if !self.unattached.iter().any(is_alike) {
            self.unattached.push(finding.clone());
        }
        self.emit(Event::Finding(Box::new(finding)));
    }

    /// Reports a finding about the span at `position`. The caller puts the result on that span.
    #[must_use]
    pub fn report_on_span(
        &mut self,
        position: &SpanPosition,
        tool: Option<&str>,
        problem: Problem,
        evidence: String,
    ) -> Finding {
        let tool = tool.map(Into::into);
        let span = Some(position.own.span);
        let finding = Finding { time: self.now, problem, evidence, tool, span };
        self.emit(Event::Finding(Box::new(finding.clone())));
        finding
    }

    pub fn report_on_call(&mut self, call: &mut Opening, problem: Problem, evidence: String) {
        let tool = call.request.tool.as_deref();
        let finding = self.report_on_span(&call.position, tool, problem, evidence);
        call.findings.push(finding);
    }

    /// Takes the unattached findings for the span at `position`, unless the sampler drops that span.
    pub fn take_unattached(&mut self, position: &SpanPosition) -> Vec<Finding> {
        if position.own.sampled { take(&mut self.unattached) } else { Vec::new() }
    }

    /// Gives the unattached findings a span of their own, since no other span will end.
    pub fn emit_unattached(&mut self) {
        if self.unattached.is_empty() {
            return;
        }
        let key = self.span_key(SpanKey::UNATTACHED_FINDINGS);
        let unattached = UnattachedFindings {
            time: self.now,
            position: SpanPosition::root(&self.header, key, None),
            findings: take(&mut self.unattached),
        };
        self.emit(Event::UnattachedFindings(Box::new(unattached)));
    }
}
