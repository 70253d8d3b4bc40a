//! Rewrites a JSON Schema as a list of alternatives, each of one type.
//!
//! Generators spell the same thing in many ways, such as `type: [a, b]`, `anyOf` and `$ref`. They all
//! come out alike here.

use serde_json::{Map, Value};
use toolspan_core::schema::local_target;

/// The most references and combinations that are unfolded for one schema. The rest stay as keywords.
const MAX_UNFOLDED: usize = 256;
const MAX_ALTERNATIVES: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Type {
    Any,
    Array,
    Boolean,
    Integer,
    Null,
    Number,
    Object,
    String,
}

type Keywords = Map<String, Value>;

pub struct Alternative {
    pub kind: Type,
    /// Its keywords apart from `type`. A `const` is written as an `enum`.
    pub keywords: Keywords,
}

impl Type {
    const NAMED: [Self; 7] = [
        Self::Array,
        Self::Boolean,
        Self::Integer,
        Self::Null,
        Self::Number,
        Self::Object,
        Self::String,
    ];

    pub fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(_) => Self::Boolean,
            Value::Number(_) if value.as_f64().is_some_and(|it| it.fract() == 0.0) => Self::Integer,
            Value::Number(_) => Self::Number,
            Value::String(_) => Self::String,
            Value::Array(_) => Self::Array,
            Value::Object(_) => Self::Object,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Any => "any",
            Self::Array => "array",
            Self::Boolean => "boolean",
            Self::Integer => "integer",
            Self::Null => "null",
            Self::Number => "number",
            Self::Object => "object",
            Self::String => "string",
        }
    }

    /// Whether every value of type `other` is also of this type.
    pub fn covers(self, other: Self) -> bool {
        self == other || self == Self::Any || (self, other) == (Self::Number, Self::Integer)
    }
}

impl Alternative {
    pub fn get(&self, keyword: &str) -> Option<&Value> {
        self.keywords.get(keyword)
    }

    pub fn list(&self, keyword: &str) -> Option<&[Value]> {
        self.get(keyword)?.as_array().map(Vec::as_slice)
    }
}

/// `schema` is a part of `root`, into which its references point.
pub fn alternatives(root: &Value, schema: &Value) -> Vec<Alternative> {
    let mut all = Vec::<Alternative>::new();
    for new in unfold(root, schema, &mut { MAX_UNFOLDED }).into_iter().flat_map(by_type) {
        let is_same_enum =
            |old: &&mut Alternative| old.kind == new.kind && old.list("enum").is_some();
        match (all.iter_mut().find(is_same_enum), new.list("enum")) {
            (Some(old), Some(values)) => {
                old.keywords["enum"] =
                    [old.list("enum").unwrap_or_default(), values].concat().into();
            }
            _ => all.push(new),
        }
    }
    all
}

fn unfold(root: &Value, schema: &Value, steps_left: &mut usize) -> Vec<Keywords> {
    let mut own = match schema {
        Value::Bool(false) => return Vec::new(),
        _ => schema.as_object().cloned().unwrap_or_default(),
    };
    if *steps_left == 0 {
        return vec![own];
    }
    *steps_left -= 1;
    // A value must satisfy one choice from each of these.
    let mut factors = Vec::new();
    if let Some(target) = own.get("$ref").and_then(|reference| local_target(root, reference)) {
        own.remove("$ref");
        factors.push(unfold(root, target, steps_left));
    }
    for keyword in ["allOf", "anyOf", "oneOf"] {
        let Some(Value::Array(parts)) = own.remove(keyword) else { continue };
        let parts = parts.iter().map(|part| unfold(root, part, steps_left));
        if keyword == "allOf" {
            factors.extend(parts);
        } else {
            factors.push(parts.flatten().collect());
        }
    }
    factors.into_iter().fold(vec![own], |so_far, choices| {
        let pairs = so_far.iter().flat_map(|base| choices.iter().map(|choice| both(base, choice)));
        pairs.take(MAX_ALTERNATIVES).collect()
    })
}

fn both(base: &Keywords, more: &Keywords) -> Keywords {
    let mut merged = base.clone();
    for (keyword, value) in more.clone() {
        match (&keyword[..], merged.get_mut(&keyword), value) {
            ("properties", Some(Value::Object(known)), Value::Object(more)) => {
                for (name, property) in more {
                    let property = match known.remove(&name) {
                        Some(first) => serde_json::json!({"allOf": [first, property]}),
                        None => property,
                    };
                    known.insert(name, property);
                }
            }
            ("required", Some(Value::Array(known)), Value::Array(more)) => known.extend(more),
            ("title" | "description" | "default", Some(_), _) => {}
            (.., value) => _ = merged.insert(keyword, value),
        }
    }
    merged
}

fn by_type(mut keywords: Keywords) -> Vec<Alternative> {
    if let Some(value) = keywords.remove("const") {
        keywords.insert("enum".into(), vec![value].into());
    }
    let named = |name: &Value| Type::NAMED.into_iter().find(|kind| name == kind.name());
    let mut types: Vec<_> = match keywords.remove("type") {
        Some(Value::Array(names)) => names.iter().filter_map(named).collect(),
        Some(name) => vec![named(&name).unwrap_or(Type::Any)],
        None if keywords.contains_key("properties") => vec![Type::Object],
        None => vec![Type::Any],
    };
    if keywords.remove("nullable") == Some(true.into()) {
        types.push(Type::Null);
    }
    let values = keywords.get("enum").and_then(Value::as_array);
    if let Some(values) = values {
        let is_allowed = |kind: &Type| types.iter().any(|allowed| allowed.covers(*kind));
        types = values.iter().map(Type::of).filter(is_allowed).collect();
        types.sort();
        types.dedup();
    }
    let alternative = |kind| {
        let mut keywords = if kind == Type::Null { Keywords::new() } else { keywords.clone() };
        if let Some(Value::Array(values)) = keywords.get_mut("enum") {
            values.retain(|value| Type::of(value) == kind);
        }
        Alternative { kind, keywords }
    };
    types.into_iter().map(alternative).collect()
}
