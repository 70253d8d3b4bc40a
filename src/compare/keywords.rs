//! Says what the change of one keyword does to a JSON Schema.

use serde_json::Value;
use toolspan_core::text::is_among;

use super::alternatives::Alternative;
use super::shape::quoted;

/// Each bound's keyword and its exclusive form, with the direction in which it narrows.
const BOUNDS: [(&str, &str, f64); 10] = [
    ("minimum", "exclusiveMinimum", 1.0),
    ("maximum", "exclusiveMaximum", -1.0),
    ("minLength", "", 1.0),
    ("maxLength", "", -1.0),
    ("minItems", "", 1.0),
    ("maxItems", "", -1.0),
    ("minProperties", "", 1.0),
    ("maxProperties", "", -1.0),
    ("minContains", "", 1.0),
    ("maxContains", "", -1.0),
];
/// Adding one of these narrows a schema. A changed one may narrow or widen it.
const RESTRICTIONS: &str = "pattern format multipleOf uniqueItems not if then else contains $ref \
    $dynamicRef additionalItems patternProperties propertyNames dependentRequired \
    dependentSchemas dependencies unevaluatedProperties unevaluatedItems allOf anyOf oneOf";

/// What a change does to the set of values that a schema allows.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Narrows,
    Widens,
    /// The change can break a caller, whether the schema is for input or for output.
    Both,
    Neither,
}

pub fn effect(narrows: bool, widens: bool) -> Effect {
    match (narrows, widens) {
        (true, true) => Effect::Both,
        (true, false) => Effect::Narrows,
        (false, true) => Effect::Widens,
        (false, false) => Effect::Neither,
    }
}

/// `keyword` differs between the two. `None` if it still means the same.
pub fn effect_of(keyword: &str, old: &Alternative, new: &Alternative) -> Option<Effect> {
    let is_bound = |bound: &&(&str, &str, f64)| keyword == bound.0 || keyword == bound.1;
    if let Some(bound) = BOUNDS.iter().find(is_bound) {
        let [old, new] = [old, new].map(|it| strictness(it, *bound));
        return (old != new).then(|| effect(new > old, new < old));
    }
    if !is_among(keyword, RESTRICTIONS) {
        return Some(Effect::Neither);
    }
    let is_in_force = |value: &&Value| keyword != "uniqueItems" || **value == true;
    Some(match [old, new].map(|it| it.get(keyword).filter(is_in_force).map(Value::as_f64)) {
        [None, None] => return None,
        [None, _] => Effect::Narrows,
        [_, None] => Effect::Widens,
        // Only `multipleOf` is a number.
        [Some(Some(old)), Some(Some(new))] => {
            effect((old / new).fract() != 0.0, (new / old).fract() != 0.0)
        }
        _ => Effect::Both,
    })
}

/// Ranks a bound, so that a stricter one compares as greater. The flag says that it is exclusive.
fn strictness(
    schema: &Alternative,
    (inclusive, exclusive, sign): (&str, &str, f64),
) -> (f64, bool) {
    let is_least_count = exclusive.is_empty() && sign > 0.0;
    let unbounded = if is_least_count { 0.0 } else { f64::NEG_INFINITY };
    let limit = |keyword| Some(schema.get(keyword)?.as_f64()? * sign);
    let closed = limit(inclusive).unwrap_or(unbounded);
    match limit(exclusive) {
        Some(open) if open >= closed => (open, true),
        _ => (closed, false),
    }
}

pub fn describe(keyword: &str, old: Option<&Value>, new: Option<&Value>) -> String {
    match (old, new) {
        _ if matches!(keyword, "description" | "title") => format!("changed its {keyword}"),
        (Some(old), Some(new)) => {
            format!("changed {keyword} from {} to {}", quoted(old), quoted(new))
        }
        (_, Some(new)) => format!("now has {keyword} {}", quoted(new)),
        (_, None) => format!("no longer has {keyword}"),
    }
}
