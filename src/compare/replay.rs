//! Compares a recorded tool call with the same call, sent again.

use toolspan_core::event::Outcome;
use toolspan_core::text::clip;
use toolspan_core::tokens::Tokens;

use super::model::{Amount, Item, Level};
use super::shape::{shape_changes, value_changes};
use crate::client::Answer;

/// The most differences that are listed for one call.
const MAX_DIFFERENCES: usize = 10;
const MAX_ERROR_BYTES: usize = 300;

/// How a call went, then or now.
pub struct Attempt {
    pub outcome: Outcome,
    pub answer: Option<Answer>,
    pub tokens: Option<Tokens>,
    pub seconds: Option<f64>,
}

pub fn compare(item: &mut Item, old: &Attempt, new: &Attempt, is_exact: bool) {
    let both = [old, new];
    item.figure("outcome", both.map(|it| Some(Amount::Word(it.outcome.name()))));
    item.figure("result_tokens", both.map(|it| it.tokens.map(Amount::Tokens)));
    item.figure("time_ms", both.map(|it| Some(Amount::Millis(it.seconds? * 1e3))));

    let Some(answer) = &new.answer else { return };
    let error = answer.error_text().map(|text| format!(": {}", clip(text, MAX_ERROR_BYTES)));
    let error = error.unwrap_or_default();
    if old.outcome != new.outcome {
        // A cancellation was the client's doing.
        let level = if old.outcome == Outcome::Cancelled { Level::Changed } else { Level::Failed };
        let [old, new] = both.map(|it| it.outcome.name());
        return item.note(level, format!("the outcome was {old}, and is now {new}{error}"));
    }
    if new.outcome.is_failure() {
        item.note(Level::Noted, format!("it still fails{error}"));
    }
    let Some(recorded) = &old.answer else {
        return item.note(Level::Noted, "the recorded result was not kept, so it was not compared");
    };
    let of_shape = shape_changes(recorded.json(), answer.json());
    let (differences, what) = if of_shape.is_empty() && is_exact {
        (value_changes(recorded.json(), answer.json()), "value")
    } else {
        (of_shape, "shape")
    };
    for difference in differences.iter().take(MAX_DIFFERENCES) {
        item.note(Level::Failed, format!("the {what} differs: {difference}"));
    }
    if let more @ 1.. = differences.len().saturating_sub(MAX_DIFFERENCES) {
        item.note(Level::Noted, format!("{more} more differences are not shown"));
    }
}
