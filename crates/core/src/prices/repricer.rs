//! Prices a recording's model calls again, before the analysis sees their records. So every figure
//! that derives from a cost follows.

use std::collections::BTreeMap;

use super::Prices;
use crate::ids::ModelCallId;
use crate::record::carry::State;
use crate::record::model::{Cost, ModelRequest, ModelResponse};
use crate::record::{Entry, Record};

/// The most requests that are kept until their responses come. Beyond it, the oldest is dropped.
pub(super) const MAX_OPEN_CALLS: usize = 10_000;
/// Two costs that differ by less than this many dollars were worked out from the same rates.
const ROUNDING: f64 = 1e-9;

/// Takes the records of one recording, in order.
///
/// The user's price replaces a recorded cost. A list price only fills in a missing one, since the
/// recorded cost was right at the time.
pub struct Repricer {
    prices: Prices,
    open_calls: BTreeMap<ModelCallId, ModelRequest>,
    last_seq: u64,
    has_changed_a_cost: bool,
    skips_opening: bool,
}

impl Repricer {
    pub fn new(prices: Prices) -> Self {
        Self {
            prices,
            open_calls: BTreeMap::new(),
            last_seq: 0,
            has_changed_a_cost: false,
            skips_opening: false,
        }
    }

    /// Gives the record that the analysis should see in this one's place, if any.
    pub fn reprice(&mut self, mut record: Record) -> Option<Record> {
        let last_seq = std::mem::replace(&mut self.last_seq, record.seq);
        match &mut record.entry {
            // A segment opens with totals of the recorded costs. An analysis that has seen the
            // whole segment before has the same state, but with the new costs.
            Entry::Start(_) => {
                self.skips_opening = self.has_changed_a_cost && record.seq == last_seq;
                return (!self.skips_opening).then_some(record);
            }
            Entry::Carry(_) if self.skips_opening => return None,
            Entry::Carry(carry) => match carry.state() {
                Some(State::AgentRun(_, _, run)) => {
                    for call in run.calls.values() {
                        self.open(&call.opening.request);
                    }
                }
                Some(State::ServersModelCall(opening)) => self.open(&opening.request),
                _ => {}
            },
            Entry::ModelRequest(request) => self.open(request),
            Entry::ModelResponse(response) => self.close(response),
            _ => {}
        }
        Some(record)
    }

    fn open(&mut self, request: &ModelRequest) {
        let needed = ModelRequest {
            platform: request.platform,
            host: request.host.clone(),
            began: request.began,
            model: request.model.clone(),
            ..ModelRequest::default()
        };
        self.open_calls.insert(request.call_id(), needed);
        if self.open_calls.len() > MAX_OPEN_CALLS {
            self.open_calls.pop_first();
        }
    }

    fn close(&mut self, response: &mut ModelResponse) {
        let Some(request) = self.open_calls.remove(&response.call_id()) else { return };
        let recorded = response.cost;
        let is_overridden = self.prices.has_own_price(&request, response);
        if !is_overridden && recorded.is_some_and(|cost| cost.if_cached.is_some()) {
            return;
        }
        self.prices.price(&request, response);
        if let Some(recorded) = recorded {
            response.unpriced_advisor = None;
            response.cost = Some(match response.cost {
                Some(cost) if is_overridden => cost,
                // An older recording lacks these figures, and only the same rates can supply them.
                Some(Cost { input, if_cached, if_uncached, .. })
                    if (input - recorded.input).abs() < ROUNDING =>
                {
                    Cost { if_cached, if_uncached, ..recorded }
                }
                _ => recorded,
            });
        }
        self.has_changed_a_cost |= response.cost != recorded;
    }
}
