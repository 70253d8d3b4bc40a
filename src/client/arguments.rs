//! Gives the values of `NAME=VALUE` words the types that a tool's schema asks for.

use anyhow::{Result, bail};
use log::warn;
use serde_json::Value;
use toolspan_core::text::{near_names, printable};

use crate::compare::alternatives::{Type, alternatives};

/// Reads `text` as the argument `name` of a tool whose input schema is `schema`.
pub fn typed(schema: &Value, name: &str, text: &str) -> Result<Value> {
    let objects = alternatives(schema, schema);
    let properties = || objects.iter().filter_map(|object| object.get("properties")?.as_object());
    let declared = properties().find_map(|properties| properties.get(name));
    let extra = schema.get("additionalProperties").filter(|extra| **extra != false);
    let json = serde_json::from_str::<Value>(text).ok();
    let Some(property) = declared.or(extra) else {
        let names = properties().flat_map(|properties| properties.keys().map(String::as_str));
        let near = near_names(name, names).first().map(|near| format!(" (is it {near}?)"));
        warn!("the tool's schema has no argument {name}{}", printable(&near.unwrap_or_default()));
        return Ok(json.unwrap_or_else(|| text.into()));
    };
    let mut types: Vec<_> = alternatives(schema, property).iter().map(|it| it.kind).collect();
    let accepts = |found: Type| types.iter().any(|kind| kind.covers(found));
    match json {
        // Where only a string will do, quotes are part of the text.
        Some(json) if accepts(Type::of(&json)) && (!json.is_string() || types == [Type::Any]) => {
            Ok(json)
        }
        _ if accepts(Type::String) => Ok(text.into()),
        _ if accepts(Type::Boolean)
            && let Ok(truth) = text.to_lowercase().parse::<bool>() =>
        {
            Ok(truth.into())
        }
        _ => {
            types.dedup();
            let is_nested = types.contains(&Type::Array) || types.contains(&Type::Object);
            let names: Vec<_> = types.iter().map(|kind| kind.name()).collect();
            let hint = if is_nested { ", written as JSON" } else { "" };
            bail!("{name} must be of type {}{hint}, and `{text}` is not", names.join(" or "))
        }
    }
}

#[test]
fn values_take_their_types_from_the_schema() {
    use serde_json::json;

    let read = |property: Value, text| {
        let schema = json!({"properties": {"x": property}, "$defs": {"n": {"type": "integer"}}});
        typed(&schema, "x", text).map_err(|error| error.to_string())
    };
    let optional = json!({"anyOf": [{"$ref": "#/$defs/n"}, {"type": "null"}]});
    for (property, text, value) in [
        (json!({"type": "string"}), "007", json!("007")),
        (json!({"type": "string"}), "true", json!("true")),
        (json!({"type": "string"}), "\"a=b\"", json!("\"a=b\"")),
        (json!({"type": "string"}), "", json!("")),
        (json!({"type": ["string", "null"]}), "12", json!("12")),
        (json!({"type": "number"}), "-1.5", json!(-1.5)),
        (json!({"type": "boolean"}), "True", json!(true)),
        (json!({"type": "array"}), "[1, 2]", json!([1, 2])),
        (json!({"enum": [1, 2]}), "2", json!(2)),
        (json!({"enum": ["1", "2"]}), "2", json!("2")),
        (optional.clone(), "3", json!(3)),
        (optional.clone(), "null", json!(null)),
        (json!({}), "3", json!(3)),
        (json!({}), "three", json!("three")),
    ] {
        assert_eq!(read(property, text), Ok(value));
    }
    assert_eq!(
        read(optional, "1.5").unwrap_err(),
        "x must be of type integer or null, and `1.5` is not"
    );
}
