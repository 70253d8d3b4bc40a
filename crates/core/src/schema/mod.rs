//! Checks a tool's arguments and results against its JSON Schemas.
//!
//! A [`Violation`] is made of the schema's own words and of array indices, so it never holds a value.
//! Nothing is fetched. What cannot be checked within the limits counts as valid.

mod cost;
#[cfg(test)]
mod tests;

use jsonschema::error::ValidationErrorKind;
use jsonschema::paths::LocationSegment;
use jsonschema::{PatternOptions, ValidationError, Validator};
use serde_json::Value;

pub use self::cost::local_target;
use crate::record::Violation;
use crate::text::clip;
use crate::wire::json::Object;

pub const MAX_SCHEMA_BYTES: usize = 64 << 10;
const MAX_VALUE_BYTES: usize = 1 << 20;
const MAX_PATH_BYTES: usize = 256;
const MAX_PATTERN_BYTES: usize = 256 << 10;
pub const MAX_PATTERNS: usize = 256;
/// This keeps the compiler, which recurses, within [`STACK_BYTES`].
const MAX_REFERENCE_DEPTH: usize = 512;
/// The stack that a thread needs to compile any schema, even in a debug build.
pub const STACK_BYTES: usize = 8 << 20;
const MAX_BACKTRACKING: usize = 10_000;

pub struct Schema {
    /// How many patterns it has compiled. They can take far more memory and time than their text.
    pub patterns: usize,
    source: Value,
    validator: Validator,
}

/// The work that checks have done. Its unit takes about as long as counting the tokens of one byte.
#[derive(Default)]
pub struct Work(pub usize);

impl Schema {
    /// `None` if the schema is too large or invalid, or refers to another document.
    pub fn compile(text: &str) -> Option<Self> {
        if text.len() > MAX_SCHEMA_BYTES {
            return None;
        }
        let source = serde_json::from_str(text).ok()?;
        let mut demand = cost::Demand::default();
        demand.add(&source, 1);
        if demand.patterns > MAX_PATTERNS || demand.reference_depth > MAX_REFERENCE_DEPTH {
            return None;
        }
        let patterns = PatternOptions::fancy_regex()
            .backtrack_limit(MAX_BACKTRACKING)
            .size_limit(MAX_PATTERN_BYTES)
            .dfa_size_limit(MAX_PATTERN_BYTES);
        // In the dialect that MCP prescribes, `format` is only an annotation.
        let options = jsonschema::options()
            .offline()
            .should_validate_formats(false)
            .with_pattern_options(patterns);
        Some(Self { validator: options.build(&source).ok()?, source, patterns: demand.patterns })
    }

    /// Gives the first rule that the JSON text breaks.
    pub fn check(&self, json: &str, work: &mut Work) -> Option<Violation> {
        if json.len() > MAX_VALUE_BYTES {
            return None;
        }
        let value = serde_json::from_str(json).ok()?;
        let steps = cost::steps(&self.source, &value);
        work.0 += json.len() + steps.unwrap_or(cost::MAX_STEPS);
        steps?;
        violation(&self.validator.validate(&value).err()?, &value)
    }

    /// Checks the result of a `tools/call`. A failure, a request for input and a new task owe no
    /// structured content.
    pub fn check_result(&self, result: &Object, work: &mut Work) -> Option<Violation> {
        let is_final = result.get("task").is_none()
            && result.get("inputRequests").is_none()
            && result.string("resultType").is_none_or(|kind| kind == "complete");
        if !is_final || result.is_true("isError") {
            return None;
        }
        match result.member("structuredContent") {
            Some(content) => self.check(content.text(), work),
            None => Some(Violation { path: String::new(), rule: Violation::NO_CONTENT.into() }),
        }
    }
}

fn violation(error: &ValidationError, value: &Value) -> Option<Violation> {
    let mut path = path_without_values(error, value);
    match error.kind() {
        ValidationErrorKind::BacktrackLimitExceeded { .. }
        | ValidationErrorKind::Referencing(_) => return None,
        ValidationErrorKind::Required { property } => path += &format!("/{}", property.as_str()?),
        _ => {}
    }
    let path = clip(&path, MAX_PATH_BYTES).into_owned();
    Some(Violation { path, rule: error.kind().keyword().into() })
}

/// The key of a map is a value too. So a key is shown only if the schema names it, and as `*` otherwise.
fn path_without_values(error: &ValidationError, mut value: &Value) -> String {
    let keywords: Vec<_> = error.evaluation_path().iter().map(|it| it.to_string()).collect();
    let is_declared = |key: &str| {
        keywords.array_windows().any(|[word, name]| word == "properties" && name == key)
    };
    let mut path = String::new();
    for segment in error.instance_path().iter() {
        let key = segment.to_string();
        let is_shown = value.is_array() || is_declared(&key);
        path += &format!("/{}", if is_shown { &key } else { "*" });
        value = match segment {
            LocationSegment::Index(index) if value.is_array() => &value[index],
            _ => &value[&key],
        };
    }
    path
}
