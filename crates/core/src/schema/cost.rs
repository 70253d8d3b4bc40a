//! Bounds the work of a validation before it starts, since the validator cannot be interrupted.
//!
//! References let a short schema take exponential time. This walks every pair of a subschema and a
//! value that a validator could visit, and gives up at a limit.

use serde_json::Value;

pub const MAX_STEPS: usize = 200_000;
const MAX_DEPTH: usize = 96;
/// What one match of a pattern is charged, besides the length of its text.
const PATTERN_STEPS: usize = 100;

/// The keywords whose subschemas apply to the value itself.
const IN_PLACE: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];
const FOR_ITEMS: [&str; 4] = ["items", "additionalItems", "contains", "unevaluatedItems"];
const FOR_MEMBERS: [&str; 3] = ["additionalProperties", "unevaluatedProperties", "propertyNames"];

/// `None` if there are too many steps, or a reference that this walk cannot follow.
pub fn steps(schema: &Value, value: &Value) -> Option<usize> {
    let mut walk = Walk { root: schema, steps: 0 };
    walk.visit(schema, value, 0)?;
    Some(walk.steps)
}

/// What a schema asks of the compiler.
#[derive(Default)]
pub struct Demand {
    pub patterns: usize,
    /// The depths of all references, added up. The compiler recurses at most this much deeper than the
    /// schema is nested, since it follows each reference once.
    pub reference_depth: usize,
}

impl Demand {
    pub fn add(&mut self, schema: &Value, depth: usize) {
        for (keyword, operand) in schema.as_object().into_iter().flatten() {
            match (keyword.as_str(), operand) {
                ("$ref" | "$dynamicRef" | "$recursiveRef", Value::String(_)) => {
                    self.reference_depth += depth
                }
                ("pattern", Value::String(_)) => self.patterns += 1,
                ("patternProperties", Value::Object(patterns)) => self.patterns += patterns.len(),
                _ => {}
            }
            self.add(operand, depth + 1);
        }
        for item in schema.as_array().into_iter().flatten() {
            self.add(item, depth);
        }
    }
}

/// Follows a `$ref` such as `#/$defs/Book`, which points into the schema itself.
pub fn local_target<'a>(root: &'a Value, reference: &Value) -> Option<&'a Value> {
    let pointer = reference.as_str()?.strip_prefix('#')?;
    root.pointer(&percent_encoding::percent_decode_str(pointer).decode_utf8().ok()?)
}

struct Walk<'a> {
    root: &'a Value,
    steps: usize,
}

impl Walk<'_> {
    fn charge(&mut self, steps: usize) -> Option<()> {
        self.steps += steps;
        (self.steps <= MAX_STEPS).then_some(())
    }

    fn visit(&mut self, schema: &Value, value: &Value, depth: usize) -> Option<()> {
        self.charge(1)?;
        let Some(keywords) = schema.as_object() else { return Some(()) };
        let has = |keyword| keywords.contains_key(keyword);
        let changes_base =
            depth > 0 && (has("$id") || has("id")) && !std::ptr::eq(schema, self.root);
        if depth > MAX_DEPTH || changes_base || has("$dynamicRef") || has("$recursiveRef") {
            return None;
        }
        // To learn what is unevaluated, a validator goes through the other keywords a second time.
        let passes = 1 + usize::from(has("unevaluatedProperties") || has("unevaluatedItems"));
        for _ in 0..passes {
            for (keyword, operand) in keywords {
                self.apply(keyword, operand, value, depth + 1)?;
            }
        }
        Some(())
    }

    fn apply(&mut self, keyword: &str, operand: &Value, value: &Value, depth: usize) -> Option<()> {
        let listed = operand.as_array().map_or(std::slice::from_ref(operand), Vec::as_slice);
        let named = || operand.as_object().into_iter().flatten();
        let items = || value.as_array().into_iter().flatten();
        let members = || value.as_object().into_iter().flatten();
        match keyword {
            "$ref" => self.visit(local_target(self.root, operand)?, value, depth),
            "pattern" => self.charge(PATTERN_STEPS + value.as_str().map_or(0, str::len)),
            "minLength" | "maxLength" => self.charge(value.as_str().map_or(0, str::len) / 64),
            "enum" | "required" => self.charge(listed.len() / 8),
            "uniqueItems" => self.charge(value.to_string().len() / 8),
            "properties" => named().try_for_each(|(name, schema)| match value.get(name) {
                Some(member) => self.visit(schema, member, depth),
                None => self.charge(1),
            }),
            "patternProperties" => named().try_for_each(|(_, schema)| {
                members().try_for_each(|(key, member)| {
                    self.charge(PATTERN_STEPS + key.len())?;
                    self.visit(schema, member, depth)
                })
            }),
            "dependentSchemas" | "dependencies" => {
                named().try_for_each(|(_, schema)| self.visit(schema, value, depth))
            }
            "prefixItems" | "items" if operand.is_array() => listed
                .iter()
                .zip(items())
                .try_for_each(|(schema, item)| self.visit(schema, item, depth)),
            _ if IN_PLACE.contains(&keyword) => {
                listed.iter().try_for_each(|schema| self.visit(schema, value, depth))
            }
            _ if FOR_ITEMS.contains(&keyword) => {
                items().try_for_each(|item| self.visit(operand, item, depth))
            }
            _ if FOR_MEMBERS.contains(&keyword) => {
                members().try_for_each(|(_, member)| self.visit(operand, member, depth))
            }
            _ => Some(()),
        }
    }
}
