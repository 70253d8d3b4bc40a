//! A model's tool call and the MCP call that carried it out are one call to a reader. So a list leaves out
//! the model's side, unless it has a failure or a finding of its own.

use std::collections::HashMap;

use toolspan_core::ids::SpanId;

use crate::report::call::CallKind;

/// What decides whether a call is half of a pair.
#[derive(Clone, Copy)]
pub struct Half {
    pub kind: CallKind,
    pub span: SpanId,
    pub parent: Option<SpanId>,
    pub has_failed: bool,
    pub has_findings: bool,
}

/// The parents of the listed MCP tool calls, each with whether its call failed.
#[derive(Default)]
pub struct Pairs(HashMap<SpanId, bool>);

impl Pairs {
    pub fn add(&mut self, call: Half) {
        if let (CallKind::Tool, Some(parent)) = (call.kind, call.parent) {
            *self.0.entry(parent).or_default() |= call.has_failed;
        }
    }

    /// Whether an added call already says all that `call` does.
    pub fn repeats(&self, call: Half) -> bool {
        call.kind == CallKind::ModelTool
            && !call.has_findings
            && self.0.get(&call.span).is_some_and(|failed| *failed || !call.has_failed)
    }
}
