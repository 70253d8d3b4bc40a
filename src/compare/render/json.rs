//! Prints a comparison as JSON. The form is public: add fields, but never rename one.

use serde_json::{Map, Value, json};
use toolspan_core::text::printable_json;

use crate::compare::model::{Amount, Comparison, Figure, Item};

pub fn json(comparison: &Comparison) -> String {
    let whole = json!({
        "command": comparison.command,
        "title": comparison.title,
        "passed": !comparison.has_failed(),
        "items": items_as_json(&comparison.items),
    });
    printable_json(&format!("{whole:#}"))
}

pub fn items_as_json(items: &[Item]) -> Vec<Value> {
    items.iter().map(item).collect()
}

fn item(item: &Item) -> Value {
    let status = if item.has_failed() {
        "failed"
    } else if item.is_skipped() {
        "skipped"
    } else {
        "passed"
    };
    let figures: Map<_, _> = item.figures.iter().map(figure).collect();
    json!({"kind": item.kind, "name": item.name, "status": status, "figures": figures, "notes": item.notes})
}

fn figure(figure: &Figure) -> (String, Value) {
    let amounts = [figure.before, figure.after];
    let [before, after] = amounts.map(|amount| match amount {
        None => Value::Null,
        Some(Amount::Count(count)) => count.into(),
        Some(Amount::Tokens(tokens)) => tokens.count.into(),
        Some(Amount::Millis(millis)) => ((millis * 1e3).round() / 1e3).into(),
        Some(Amount::Word(word)) => word.into(),
    });
    let estimated = amounts.into_iter().flatten().any(Amount::is_estimated);
    (figure.name.into(), json!({"before": before, "after": after, "estimated": estimated}))
}
