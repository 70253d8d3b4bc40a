//! Notes what each MCP call in flight has had from its server's APIs, and divides its time when it ends.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::analysis::storable::{Storable, mirrored};
use crate::event::api::{ApiRefusal, Callers, TimeSplit};
use crate::event::{Inside, Operation};
use crate::ids::SpanId;
use crate::record::carry::State;
use crate::time::divide;

/// The most waits that one call keeps apart. Beyond it, the last one is extended, and its time is unclear.
const MAX_WAITS: usize = 1024;

/// A call has a ledger from its first API call until its own end.
#[derive(Default)]
pub struct Ledgers(BTreeMap<SpanId, Ledger>);

#[derive(Default)]
pub struct Ledger {
    waits: Vec<Wait>,
    refusal: Option<ApiRefusal>,
    model_cost: Option<f64>,
}

#[derive(Clone)]
pub struct Wait {
    pub host: String,
    pub began: Timestamp,
    pub ended: Timestamp,
    pub certainty: Certainty,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Certainty {
    Certain,
    /// The wait may have been for another call.
    Shared,
    /// A connection was open and silent. If the call then failed, the server may have been waiting on it.
    IfFailed,
}

/// An API's answer to a request that began at `asked`.
pub struct Answer<'a> {
    pub host: &'a str,
    pub asked: Timestamp,
    pub time: Timestamp,
    pub status: u16,
    pub is_rate_limit: bool,
}

mirrored!(struct Ledger { waits, refusal, model_cost });
mirrored!(struct Wait { host, began, ended, certainty });
mirrored!(
    enum Certainty {
        Certain,
        Shared,
        IfFailed,
    }
);

impl Ledgers {
    pub fn open(&mut self, callers: &Callers) {
        for span in &callers.spans {
            self.0.entry(*span).or_default();
        }
    }

    pub fn is_open(&self, call: SpanId) -> bool {
        self.0.contains_key(&call)
    }

    pub fn add_wait(&mut self, callers: &Callers, mut wait: Wait) {
        if callers.are_several() && wait.certainty == Certainty::Certain {
            wait.certainty = Certainty::Shared;
        }
        self.for_each(callers, |Ledger { waits, .. }| match waits.get_mut(MAX_WAITS - 1) {
            Some(last) => {
                last.ended = last.ended.max(wait.ended);
                last.certainty = Certainty::Shared;
            }
            None => waits.push(wait.clone()),
        });
    }

    pub fn add_answer(&mut self, callers: &Callers, answer: Answer) {
        let Answer { host, asked, time, status, is_rate_limit } = answer;
        let is_shared = callers.are_several();
        self.for_each(callers, |ledger| match status {
            _ if status == 401 || is_rate_limit => {
                let host = host.into();
                ledger.refusal = Some(ApiRefusal { time, host, status, is_rate_limit, is_shared });
            }
            // OAuth refuses a refresh with this status, so an earlier refusal still stands.
            400 => {}
            _ => {
                _ = ledger.refusal.take_if(|refusal| refusal.host == host && refusal.time <= asked)
            }
        });
    }

    pub fn add_model_cost(&mut self, callers: &Callers, cost: f64) {
        if !callers.are_several() {
            self.for_each(callers, |ledger| *ledger.model_cost.get_or_insert_default() += cost);
        }
    }

    pub fn close(&mut self, call: &Operation) -> Inside {
        let ledger = self.0.remove(&call.opening.position.own.span).unwrap_or_default();
        let Ledger { waits, refusal, model_cost } = ledger;
        Inside { time: Some(split(call, &waits)), refusal, model_cost, ..Inside::default() }
    }

    pub fn store(&self) -> impl Iterator<Item = State> {
        self.0.iter().map(|(span, ledger)| State::ApiLedger(*span, ledger.store()))
    }

    pub fn restore(&mut self, state: &State) {
        if let State::ApiLedger(span, stored) = state {
            self.0.insert(*span, Ledger::restore(stored));
        }
    }

    fn for_each(&mut self, callers: &Callers, mut change: impl FnMut(&mut Ledger)) {
        for span in &callers.spans {
            if let Some(ledger) = self.0.get_mut(span) {
                change(ledger);
            }
        }
    }
}

/// A wait that is certainly for this call counts before one that may not be.
fn split(call: &Operation, waits: &[Wait]) -> TimeSplit {
    let has_failed = call.ending.outcome.is_failure();
    let waits = waits.iter().filter(|wait| has_failed || wait.certainty != Certainty::IfFailed);
    let stretches = waits.map(|wait| {
        (wait.began, wait.ended, (wait.certainty == Certainty::Certain).then_some(&wait.host))
    });
    let mut split = TimeSplit::default();
    for (part, seconds) in
        divide((call.opening.time, call.end()), stretches, |host| host.is_none().into())
    {
        match part {
            Some(Some(host)) => _ = split.apis.insert(host.clone(), seconds),
            Some(None) => split.unclear = seconds,
            None => split.own = seconds,
        }
    }
    split
}
