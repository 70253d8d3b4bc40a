//! Lists the changes between two versions of a tool's schema, and says which can break a caller.
//!
//! An input schema must still accept all that it did. An output schema must not allow anything new.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use toolspan_core::text::is_among;

use super::alternatives::{Alternative, alternatives};
use super::keywords::{Effect, describe, effect, effect_of};
use super::model::Level;
use super::shape::quoted;

/// The most pairs of subschemas that are compared for one schema, and the deepest.
const MAX_STEPS: usize = 50_000;
const MAX_DEPTH: usize = 64;

/// These are compared by their own rules, or where they are referred to.
const STRUCTURE: &str =
    "properties required additionalProperties items prefixItems enum $defs definitions";

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Input,
    Output,
}

type Changes = Vec<(Level, String)>;

pub fn changes(role: Role, old: &Value, new: &Value) -> Changes {
    let mut walk = Walk { role, roots: [old, new], open: Vec::new(), steps: 0, found: Vec::new() };
    if old != new {
        walk.schemas("", old, new);
    }
    let mut seen = BTreeSet::new();
    walk.found.retain(|change| seen.insert(change.clone()));
    if walk.steps > MAX_STEPS {
        walk.note("", Effect::Both, "changed, and is too complex to compare in full");
    }
    walk.found
}

struct Walk<'a> {
    role: Role,
    roots: [&'a Value; 2],
    /// The pairs that are being compared. A recursive schema comes back to one of them.
    open: Vec<[Value; 2]>,
    steps: usize,
    found: Changes,
}

impl Walk<'_> {
    fn note(&mut self, path: &str, effect: Effect, text: impl std::fmt::Display) {
        let (harmful, whole, part) = match self.role {
            Role::Input => (Effect::Narrows, "inputSchema", "argument"),
            Role::Output => (Effect::Widens, "outputSchema", "result field"),
        };
        let subject = match path.trim_start_matches('.') {
            "" => whole.into(),
            path => format!("{part} {path}"),
        };
        let level = Level::breaking_if(effect == harmful || effect == Effect::Both);
        self.found.push((level, format!("{subject} {text}")));
    }

    fn schemas(&mut self, path: &str, old: &Value, new: &Value) {
        self.steps += if self.open.len() < MAX_DEPTH { 1 } else { MAX_STEPS };
        if self.steps > MAX_STEPS || self.open.iter().any(|[a, b]| a == old && b == new) {
            return;
        }
        self.open.push([old.clone(), new.clone()]);
        let (olds, news) = (alternatives(self.roots[0], old), alternatives(self.roots[1], new));
        let exceeds = |some: &[Alternative], others: &[Alternative]| {
            some.iter().any(|it| !others.iter().any(|other| other.kind.covers(it.kind)))
        };
        let retyped = effect(exceeds(&olds, &news), exceeds(&news, &olds));
        if retyped != Effect::Neither {
            let text = format!("changed type from {} to {}", types(&olds), types(&news));
            self.note(path, retyped, text);
        }
        // A new input schema must cover each old alternative. For an output schema, it is the reverse.
        let (needed, offered, extra) = match self.role {
            Role::Input => (&olds, &news, "has a new alternative"),
            Role::Output => (&news, &olds, "has lost an alternative"),
        };
        let mut unmatched: BTreeSet<_> = (0..offered.len()).collect();
        for one in needed {
            if let Some(index) = self.closest(path, one, offered) {
                unmatched.remove(&index);
            }
        }
        let is_needed_anyway = |extra: &Alternative| {
            needed.iter().any(|it| it.keywords.is_empty() && it.kind.covers(extra.kind))
        };
        if retyped == Effect::Neither
            && unmatched.iter().any(|&index| !is_needed_anyway(&offered[index]))
        {
            self.note(path, Effect::Neither, extra);
        }
        self.open.pop();
    }

    /// Compares `one` with the alternative that suits it best, and gives that one's index.
    fn closest(&mut self, path: &str, one: &Alternative, offered: &[Alternative]) -> Option<usize> {
        let covers = |other: &Alternative| other.kind.covers(one.kind);
        let is_covered = offered.iter().any(covers);
        let fits = |other: &Alternative| {
            if is_covered { covers(other) } else { one.kind.covers(other.kind) }
        };
        let trials =
            offered.iter().enumerate().filter(|(_, other)| fits(other)).map(|(index, other)| {
                let start = self.found.len();
                match self.role {
                    Role::Input => self.keywords(path, one, other),
                    Role::Output => self.keywords(path, other, one),
                }
                (index, self.found.split_off(start))
            });
        let breaks = |changes: &Changes| changes.iter().any(|(level, _)| level.is_failure());
        let (index, changes) =
            trials.min_by_key(|(_, changes)| (breaks(changes), changes.len()))?;
        self.found.extend(changes);
        Some(index)
    }

    fn keywords(&mut self, path: &str, old: &Alternative, new: &Alternative) {
        self.steps += 1;
        self.values(path, old.list("enum"), new.list("enum"));
        self.properties(path, old, new);
        self.items(path, old, new);
        for keyword in BTreeSet::from_iter(old.keywords.keys().chain(new.keywords.keys())) {
            if old.get(keyword) != new.get(keyword)
                && !is_among(keyword, STRUCTURE)
                && let Some(effect) = effect_of(keyword, old, new)
            {
                self.note(path, effect, describe(keyword, old.get(keyword), new.get(keyword)));
            }
        }
    }

    /// Before draft 2020-12, a tuple's `prefixItems` were written as an array in `items`.
    fn items(&mut self, path: &str, old: &Alternative, new: &Alternative) {
        let any = Value::Bool(true);
        let tuples =
            [old, new].map(|it| it.list("prefixItems").or(it.list("items")).unwrap_or_default());
        let rests =
            [old, new].map(|it| it.get("items").filter(|it| !it.is_array()).unwrap_or(&any));
        for index in 0..tuples[0].len().max(tuples[1].len()) {
            let [old, new] = [0, 1].map(|side| tuples[side].get(index).unwrap_or(rests[side]));
            self.schemas(&format!("{path}[{index}]"), old, new);
        }
        if rests != [&any; 2] {
            self.schemas(&format!("{path}[]"), rests[0], rests[1]);
        }
    }

    fn values(&mut self, path: &str, old: Option<&[Value]>, new: Option<&[Value]>) {
        match (old, new) {
            (None, None) => {}
            (None, Some(new)) => {
                self.note(
                    path,
                    Effect::Narrows,
                    format!("is now limited to {}", quoted(&new.into())),
                );
            }
            (Some(_), None) => self.note(path, Effect::Widens, "is no longer limited to an enum"),
            (Some(old), Some(new)) => {
                for value in old.iter().filter(|value| !new.contains(value)) {
                    self.note(path, Effect::Narrows, format!("can no longer be {}", quoted(value)));
                }
                for value in new.iter().filter(|value| !old.contains(value)) {
                    self.note(path, Effect::Widens, format!("can now be {}", quoted(value)));
                }
            }
        }
    }

    fn properties(&mut self, path: &str, old: &Alternative, new: &Alternative) {
        let none = Map::new();
        let [olds, news] =
            [old, new].map(|it| it.get("properties").and_then(Value::as_object).unwrap_or(&none));
        let [was_required, is_required] = [old, new].map(|it| {
            let names = it.list("required").unwrap_or_default();
            names.iter().filter_map(Value::as_str).collect::<BTreeSet<_>>()
        });
        let declared = olds.keys().chain(news.keys()).map(String::as_str);
        for name in BTreeSet::from_iter(declared.chain(&was_required ^ &is_required)) {
            let path = &format!("{path}.{name}");
            let required = (was_required.contains(name), is_required.contains(name));
            match (olds.get(name), news.get(name), required) {
                (Some(_), None, _) => self.note(path, Effect::Both, "was removed"),
                (None, Some(_), (false, true)) => {
                    self.note(path, Effect::Narrows, "is new and required");
                }
                (None, Some(_), _) => self.note(path, Effect::Neither, "is new and optional"),
                (.., (false, true)) => self.note(path, Effect::Narrows, "is now required"),
                (.., (true, false)) => self.note(path, Effect::Widens, "is no longer required"),
                _ => {}
            }
            if let Some((old, new)) = olds.get(name).zip(news.get(name)) {
                self.schemas(path, old, new);
            }
        }
        let any = Value::Bool(true);
        match [old, new].map(|it| it.get("additionalProperties").unwrap_or(&any)) {
            [Value::Bool(old), Value::Bool(new)] if old == new => {}
            [_, Value::Bool(false)] => {
                self.note(path, Effect::Narrows, "no longer allows other properties");
            }
            // A field that a reader does not know does it no harm.
            [Value::Bool(false), _] => {
                self.note(path, Effect::Neither, "now allows other properties")
            }
            [old, new] => self.schemas(&format!("{path}.*"), old, new),
        }
    }
}

fn types(alternatives: &[Alternative]) -> String {
    let names = BTreeSet::from_iter(alternatives.iter().map(|it| it.kind.name()));
    if names.is_empty() { "nothing".into() } else { Vec::from_iter(names).join(" or ") }
}
