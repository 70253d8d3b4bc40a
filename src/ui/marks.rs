//! What a row says about a span beyond its figures.

use serde::{Deserialize, Serialize};
use toolspan_core::event::Event;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Marks {
    /// The turn of an agent's model call.
    turn: Option<u32>,
    side_call: bool,
    /// Whether some of a run's model calls had no usage, so that its tokens are lower bounds.
    at_least: bool,
    /// Whether the result was too large to count.
    uncounted: bool,
}

impl Marks {
    pub fn of(event: &Event) -> Self {
        let none = Self::default();
        match event {
            Event::Agent(run) => Self { at_least: run.totals.without_usage > 0, ..none },
            Event::Model(call) if call.opening.callers.is_none() => Self {
                turn: call.opening.turn.try_into().ok(),
                side_call: call.request().is_side_call(),
                ..none
            },
            Event::Operation(operation) => {
                Self { uncounted: operation.response().is_some_and(|it| it.cut), ..none }
            }
            _ => none,
        }
    }
}
