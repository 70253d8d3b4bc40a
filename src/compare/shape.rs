//! Compares two results of a tool, by their shape or by their values.
//!
//! A masked value could have been anything, so it matches any other.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};
use toolspan_core::redact::MASK;
use toolspan_core::text::clip;

use super::alternatives::Type;

const MAX_QUOTED_BYTES: usize = 120;

/// The types that are found at one place in a result. The items of an array share one place.
#[derive(Default)]
struct Shape {
    types: BTreeSet<&'static str>,
    is_masked: bool,
    members: BTreeMap<String, Shape>,
    items: Option<Box<Shape>>,
}

pub fn quoted(value: &Value) -> String {
    clip(&value.to_string(), MAX_QUOTED_BYTES).into_owned()
}

pub fn shape_changes(old: &Value, new: &Value) -> Vec<String> {
    let mut found = Vec::new();
    Shape::of_result(old).compare(&Shape::of_result(new), "", &mut found);
    found
}

pub fn value_changes(old: &Value, new: &Value) -> Vec<String> {
    let mut found = Vec::new();
    compare_values(&payload(old), &payload(new), "", &mut found);
    found
}

/// A result without the members that depend on the revision or the run, and with JSON text parsed.
fn payload(result: &Value) -> Value {
    let mut payload = result.as_object().cloned().unwrap_or_default();
    let is_envelope = |key: &str| matches!(key, "_meta" | "resultType" | "isError");
    payload.retain(|key, value| !is_envelope(key) && !value.is_null());
    let blocks = payload.get_mut("content").and_then(Value::as_array_mut);
    for text in blocks.into_iter().flatten().filter_map(|block| block.get_mut("text")) {
        if let Some(Ok(json @ (Value::Object(_) | Value::Array(_)))) =
            text.as_str().map(serde_json::from_str)
        {
            *text = json;
        }
    }
    payload.into()
}

impl Shape {
    /// Content blocks are grouped by their type, so that an image in place of a text is a change.
    fn of_result(result: &Value) -> Self {
        let mut payload = payload(result);
        let blocks = payload.as_object_mut().and_then(|payload| payload.remove("content"));
        let mut shape = Self::default();
        shape.add(&payload);
        let content = shape.members.entry("content".into()).or_default();
        for block in blocks.iter().filter_map(Value::as_array).flatten() {
            let kind = block["type"].as_str().unwrap_or("untyped");
            content.add(&Map::from_iter([(kind.into(), block["text"].clone())]).into());
        }
        shape
    }

    fn add(&mut self, value: &Value) {
        self.is_masked |= value == MASK;
        self.types.insert(if value.is_number() { "number" } else { Type::of(value).name() });
        for (key, member) in value.as_object().into_iter().flatten() {
            self.members.entry(key.clone()).or_default().add(member);
        }
        for item in value.as_array().into_iter().flatten() {
            self.items.get_or_insert_default().add(item);
        }
    }

    /// An empty array says nothing about its items, so it matches any other.
    fn compare(&self, new: &Self, path: &str, found: &mut Vec<String>) {
        if self.is_masked || new.is_masked || self.types.is_empty() || new.types.is_empty() {
            return;
        }
        if self.types != new.types {
            let [old, new] = [self, new].map(|it| Vec::from_iter(it.types.clone()).join(" or "));
            return found.push(format!("{path} was {old}, and is now {new}"));
        }
        for key in BTreeSet::from_iter(self.members.keys().chain(new.members.keys())) {
            let path = member_path(path, key);
            match (self.members.get(key), new.members.get(key)) {
                (Some(old), Some(new)) => old.compare(new, &path, found),
                (Some(_), None) => found.push(format!("{path} is gone")),
                (None, _) => found.push(format!("{path} is new")),
            }
        }
        if let (Some(old), Some(new)) = (&self.items, &new.items) {
            old.compare(new, &format!("{path}[]"), found);
        }
    }
}

fn compare_values(old: &Value, new: &Value, path: &str, found: &mut Vec<String>) {
    match (old, new) {
        _ if old == new || old == MASK || new == MASK => {}
        (Value::Number(old), Value::Number(new))
            if old.is_f64() != new.is_f64() && old.as_f64() == new.as_f64() => {}
        (Value::Object(olds), Value::Object(news)) => {
            for key in BTreeSet::from_iter(olds.keys().chain(news.keys())) {
                compare_values(&old[key], &new[key], &member_path(path, key), found);
            }
        }
        (Value::Array(olds), Value::Array(news)) if olds.len() == news.len() => {
            for (index, (old, new)) in olds.iter().zip(news).enumerate() {
                compare_values(old, new, &format!("{path}[{index}]"), found);
            }
        }
        _ => found.push(format!("{path} was {}, and is now {}", quoted(old), quoted(new))),
    }
}

fn member_path(path: &str, key: &str) -> String {
    if path.is_empty() { key.into() } else { format!("{path}.{key}") }
}
