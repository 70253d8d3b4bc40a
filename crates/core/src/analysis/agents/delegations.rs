//! Finds the tool call that started a sub-agent, so that the sub-agent's cost counts towards it.

use std::collections::VecDeque;

use crate::analysis::storable::{Storable, mirrored};
use crate::event::agent::ToolOpening;
use crate::ids::{Digest, SpanId};
use crate::record::carry::State;
use crate::record::model::ModelRequest;
use crate::text::is_among;
use crate::wire::traceparent::TraceContext;

/// The tools with which the hosts start a sub-agent.
const SPAWNING_TOOLS: &str = "Agent Task spawn_agent invoke_agent";
/// The most tool calls that are remembered. The oldest is forgotten first.
const MAX_DELEGATIONS: usize = 256;

#[derive(Default)]
pub struct Delegations(VecDeque<Delegation>);

/// A tool call that may have started a sub-agent.
pub struct Delegation {
    pub span: TraceContext,
    pub tool: String,
    session: Option<String>,
    task: Option<Digest>,
    /// The sub-agent's thread, once it has begun.
    thread: Option<Digest>,
    cost: Option<f64>,
}

mirrored!(struct Delegation { span, tool, session, task, thread, cost });

impl Delegations {
    pub fn add(
        &mut self,
        ToolOpening { tool, position, .. }: &ToolOpening,
        session: &Option<String>,
    ) {
        if tool.task.is_some() || is_among(&tool.name, SPAWNING_TOOLS) {
            if self.0.len() == MAX_DELEGATIONS {
                self.0.pop_front();
            }
            let (span, session) = (position.own.clone(), session.clone());
            self.0.push_back(Delegation {
                span,
                tool: tool.name.clone(),
                session,
                task: tool.task,
                thread: None,
                cost: None,
            });
        }
    }

    /// The call whose argument is the request's prompt. If the host has reworded the prompt but says that the
    /// request is a sub-agent's, it is the oldest call to a spawning tool that has no sub-agent yet.
    pub fn claim(&mut self, request: &ModelRequest, session: &str) -> Option<&Delegation> {
        let layout = request.layout()?;
        let is_free =
            |it: &Delegation| it.thread.is_none() && it.session.as_deref() == Some(session);
        let by_task = || {
            self.0.iter().position(|it| is_free(it) && it.task.is_some() && it.task == layout.task)
        };
        let by_order = || {
            if request.sub_agent.is_none() || request.is_side_call() {
                return None;
            }
            self.0.iter().position(|it| is_free(it) && is_among(&it.tool, SPAWNING_TOOLS))
        };
        let known = || self.0.iter().rposition(|it| it.thread == Some(layout.thread));
        let at = by_task().or_else(known).or_else(by_order)?;
        self.0[at].thread = Some(layout.thread);
        Some(&self.0[at])
    }

    pub fn add_cost(&mut self, span: SpanId, cost: f64) {
        if let Some(delegation) = self.0.iter_mut().rfind(|it| it.span.span == span) {
            *delegation.cost.get_or_insert_default() += cost;
        }
    }

    pub fn cost_of(&self, span: SpanId) -> Option<f64> {
        self.0.iter().rfind(|it| it.span.span == span)?.cost
    }

    pub fn store(&self) -> impl Iterator<Item = State> {
        self.0.iter().map(|delegation| State::Delegation(delegation.store()))
    }

    pub fn restore(&mut self, state: &State) {
        if let State::Delegation(stored) = state
            && self.0.len() < MAX_DELEGATIONS
        {
            self.0.push_back(Delegation::restore(stored));
        }
    }
}
