//! Counts how often a session's tool results were sent again, and at what price.
//!
//! A result stays in one history: the main agent's or a sub-agent's, until that is compacted. So it is not
//! charged for the model calls of any other.

use std::collections::BTreeMap;

use toolspan_core::event::agent::{ModelCall, ToolCall};
use toolspan_core::event::context::Compaction;
use toolspan_core::ids::SpanId;

use crate::report::maps::tool_entry;

#[derive(Default)]
pub struct Histories {
    all: Vec<BTreeMap<String, Sendings>>,
    /// The index of each agent's latest history. The main agent has no id.
    of_agent: BTreeMap<Option<String>, usize>,
    of_run: BTreeMap<SpanId, usize>,
}

/// How often one tool's results were sent in one history.
#[derive(Clone, Copy, Default)]
struct Sendings {
    times: u64,
    /// What one token has cost over all those times.
    rate: f64,
    /// The main agent's history, if a sub-agent began with a copy of its results.
    copied_from: Option<usize>,
}

/// The point at which a result joined a history.
#[derive(Clone, Copy)]
pub struct Arrival {
    history: usize,
    before: Sendings,
}

impl Histories {
    /// Gives the results that the call carried although no tool call was seen for them, by tool and size.
    /// A resumed conversation begins with such results.
    pub fn add_model_call<'a>(&mut self, call: &'a ModelCall) -> Vec<(&'a str, u64, Arrival)> {
        let starter = || call.opening.origin.started_by.as_ref().map(|(span, _)| span.to_string());
        let agent = call.request().sub_agent.clone().or_else(starter);
        let main = agent.as_ref().and(self.of_agent.get(&None).copied());
        if call.compaction == Some(Compaction::Applied) {
            self.of_agent.remove(&agent);
        }
        let history = *self.of_agent.entry(agent).or_insert_with(|| {
            self.all.push(BTreeMap::new());
            self.all.len() - 1
        });
        self.of_run.extend(call.opening.position.parent.map(|run| (run, history)));

        let mut earlier = Vec::new();
        for (tool, carried) in &call.carried {
            if !self.all[history].contains_key(tool) {
                let copied_from = main.filter(|main| self.all[*main].contains_key(tool));
                tool_entry(&mut self.all[history], tool).copied_from = copied_from;
                if copied_from.is_none() {
                    let arrival = Arrival { history, before: Sendings::default() };
                    earlier.push((tool.as_str(), carried.tokens, arrival));
                }
            }
            let copied_from = tool_entry(&mut self.all[history], tool).copied_from;
            for history in copied_from.into_iter().chain([history]) {
                let sendings = tool_entry(&mut self.all[history], tool);
                sendings.times += 1;
                sendings.rate += call.result_rates.resent;
            }
        }
        earlier
    }

    /// A tool call's event comes just before that of the model call that brought its result.
    pub fn add_result(&mut self, call: &ToolCall) -> Option<Arrival> {
        let history = *self.of_run.get(&call.opening.position.parent?)?;
        let before = *tool_entry(&mut self.all[history], &call.opening.tool.name);
        Some(Arrival { history, before })
    }

    /// How often a result of `tool` has been sent, and what one of its tokens has cost at the resent rates.
    pub fn since(&self, tool: &str, Arrival { history, before }: Arrival) -> (u64, f64) {
        let now = self.all[history].get(tool).unwrap_or(&before);
        (now.times.saturating_sub(before.times), now.rate - before.rate)
    }
}
