//! The table of changes to a tool, each marked as breaking or not.

use serde_json::{Value, json};

use crate::compare::{Item, Level, surface};
use crate::snapshot::Snapshot;

const BREAKS: Option<Level> = Some(Level::Breaking);
const SAFE: Option<Level> = Some(Level::Changed);
const SAME: Option<Level> = None;

/// Two versions of the schema of `x`. Then what the change is for an argument, and for a result's field.
#[rustfmt::skip]
const SCHEMAS: &[(&str, &str, Option<Level>, Option<Level>)] = &[
    (r#"{"type":"string"}"#, r#"{"type":"integer"}"#, BREAKS, BREAKS),
    (r#"{"type":"number"}"#, r#"{"type":"integer"}"#, BREAKS, SAFE),
    (r#"{"type":"integer"}"#, r#"{"type":"number"}"#, SAFE, BREAKS),
    (r#"{}"#, r#"{"type":"string"}"#, BREAKS, SAFE),
    (r#"{"type":"string"}"#, "true", SAFE, BREAKS),
    (r#"{"type":"string"}"#, "false", BREAKS, SAFE),
    (r#"{"type":["string","null"]}"#, r#"{"type":"string"}"#, BREAKS, SAFE),
    (r#"{"type":"string"}"#, r#"{"anyOf":[{"type":"string"},{"type":"null"}]}"#, SAFE, BREAKS),
    (r#"{"type":["null","string"]}"#, r#"{"anyOf":[{"type":"string"},{"type":"null"}]}"#, SAME, SAME),
    (r#"{"type":["integer","number"]}"#, r#"{"type":"number"}"#, SAME, SAME),
    (r#"{"type":"number"}"#, r#"{"type":["integer","number"]}"#, SAME, SAME),
    (r#"{"enum":["a","b"]}"#, r#"{"enum":["a"]}"#, BREAKS, SAFE),
    (r#"{"enum":["a"]}"#, r#"{"enum":["a","b"]}"#, SAFE, BREAKS),
    (r#"{"enum":["a","b"]}"#, r#"{"oneOf":[{"const":"b"},{"const":"a"}]}"#, SAME, SAME),
    (r#"{"type":"string"}"#, r#"{"type":"string","enum":["a"]}"#, BREAKS, SAFE),
    (r#"{"const":"a"}"#, r#"{"type":"string"}"#, SAFE, BREAKS),
    (r#"{"const":"a"}"#, r#"{"const":"b"}"#, BREAKS, BREAKS),
    (r#"{"minimum":0}"#, r#"{"minimum":1}"#, BREAKS, SAFE),
    (r#"{"minimum":1}"#, r#"{"minimum":0}"#, SAFE, BREAKS),
    (r#"{"minimum":0}"#, r#"{"exclusiveMinimum":0}"#, BREAKS, SAFE),
    (r#"{"exclusiveMinimum":0}"#, r#"{"minimum":0}"#, SAFE, BREAKS),
    (r#"{"maximum":10}"#, r#"{"maximum":10.0}"#, SAME, SAME),
    (r#"{"maxLength":9}"#, r#"{"maxLength":5}"#, BREAKS, SAFE),
    (r#"{"maxItems":5}"#, r#"{}"#, SAFE, BREAKS),
    (r#"{}"#, r#"{"minLength":0,"uniqueItems":false}"#, SAME, SAME),
    (r#"{"multipleOf":2}"#, r#"{"multipleOf":4}"#, BREAKS, SAFE),
    (r#"{}"#, r#"{"pattern":"^a"}"#, BREAKS, SAFE),
    (r#"{"pattern":"^a"}"#, r#"{"pattern":"^b"}"#, BREAKS, BREAKS),
    (r#"{"format":"date"}"#, r#"{}"#, SAFE, BREAKS),
    (r#"{}"#, r#"{"not":{"const":1}}"#, BREAKS, SAFE),
    (r#"{"description":"a","default":1}"#, r#"{"description":"b","default":2}"#, SAFE, SAFE),
    (r#"{"items":{"type":"number"}}"#, r#"{"items":{"type":"integer"}}"#, BREAKS, SAFE),
    (r#"{"prefixItems":[{"type":"integer"}]}"#, r#"{"prefixItems":[{"type":"number"}]}"#, SAFE, BREAKS),
    (r#"{"properties":{}}"#, r#"{"properties":{"y":{}}}"#, SAFE, SAFE),
    (r#"{"properties":{}}"#, r#"{"properties":{"y":{}},"required":["y"]}"#, BREAKS, SAFE),
    (r#"{"properties":{"y":{}}}"#, r#"{"properties":{"y":{}},"required":["y"]}"#, BREAKS, SAFE),
    (r#"{"properties":{"y":{}},"required":["y"]}"#, r#"{"properties":{"y":{}}}"#, SAFE, BREAKS),
    (r#"{"properties":{"y":{}}}"#, r#"{"properties":{}}"#, BREAKS, BREAKS),
    (r#"{"required":["y","z"]}"#, r#"{"required":["z","y"]}"#, SAME, SAME),
    (r#"{}"#, r#"{"additionalProperties":false}"#, BREAKS, SAFE),
    (r#"{"additionalProperties":false}"#, r#"{}"#, SAFE, SAFE),
    (r#"{"additionalProperties":{"type":"number"}}"#, r#"{"additionalProperties":{"type":"integer"}}"#, BREAKS, SAFE),
    (r#"{"type":"integer"}"#, r##"{"$ref":"#/$defs/count"}"##, SAME, SAME),
    (r#"{"type":"number"}"#, r##"{"allOf":[{"$ref":"#/$defs/count"}]}"##, BREAKS, SAFE),
    (r#"{"$ref":"a.json"}"#, r#"{"$ref":"b.json"}"#, BREAKS, BREAKS),
    (r#"{"oneOf":[{"properties":{"k":{"const":1}}},{"properties":{"k":{"const":2}}}]}"#, r#"{"properties":{"k":{"const":2}}}"#, BREAKS, SAFE),
    (r#"{"properties":{"k":{"const":2}}}"#, r#"{"oneOf":[{"properties":{"k":{"const":1}}},{"properties":{"k":{"const":2}}}]}"#, SAFE, BREAKS),
];

/// Two versions of a tool's definition, and what the change is.
#[rustfmt::skip]
const TOOLS: &[(&str, &str, Option<Level>)] = &[
    ("{}", "null", BREAKS),
    ("null", "{}", SAFE),
    (r#"{"description":"a"}"#, r#"{"description":"b"}"#, SAFE),
    ("{}", r#"{"outputSchema":{}}"#, SAFE),
    (r#"{"outputSchema":{}}"#, "{}", BREAKS),
    (r#"{"annotations":{"readOnlyHint":true}}"#, r#"{"annotations":{"readOnlyHint":false}}"#, BREAKS),
    (r#"{"annotations":{"readOnlyHint":true}}"#, "{}", BREAKS),
    ("{}", r#"{"annotations":{"readOnlyHint":true}}"#, SAFE),
    (r#"{"annotations":{"destructiveHint":false}}"#, "{}", BREAKS),
    (r#"{"annotations":{"destructiveHint":false}}"#, r#"{"annotations":{"readOnlyHint":true}}"#, SAFE),
    (r#"{"annotations":{"destructiveHint":true}}"#, "{}", SAFE),
    ("{}", r#"{"annotations":{"destructiveHint":true}}"#, SAFE),
    (r#"{"annotations":{"readOnlyHint":true}}"#, r#"{"annotations":{"readOnlyHint":true,"destructiveHint":true}}"#, SAFE),
    (r#"{"annotations":{"idempotentHint":true}}"#, r#"{"annotations":{"idempotentHint":false}}"#, BREAKS),
    (r#"{"annotations":{"openWorldHint":false}}"#, r#"{"annotations":{"openWorldHint":true}}"#, BREAKS),
    ("{}", r#"{"execution":{"taskSupport":"required"}}"#, BREAKS),
    ("{}", r#"{"execution":{"taskSupport":"optional"}}"#, SAFE),
];

fn snapshot(member: &str, content: &Value) -> Snapshot {
    let mut file = json!({
        "format": "toolspan-snapshot", "format_version": 1, "protocol": "2025-11-25", "capabilities": {},
        "tools": {}, "prompts": {}, "resources": {}, "resource_templates": {},
    });
    match member {
        "capabilities" => file[member] = content.clone(),
        _ if content.is_null() => {}
        _ => file[member]["it"] = json!({"tokens": 1, "definition": content}),
    }
    Snapshot::parse(&file.to_string()).unwrap()
}

fn changes(member: &str, [old, new]: [Value; 2]) -> Vec<Item> {
    surface::changes(&snapshot(member, &old), &snapshot(member, &new))
}

fn worst(member: &str, versions: [Value; 2]) -> Option<Level> {
    changes(member, versions).iter().flat_map(|item| &item.notes).map(|note| note.level).min()
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn each_change_of_a_schema_is_breaking_or_not() {
    let mut wrong = Vec::new();
    for &(old, new, as_input, as_output) in SCHEMAS {
        for (role, expected) in [("inputSchema", as_input), ("outputSchema", as_output)] {
            let tool = |x| json!({role: {"properties": {"x": parsed(x)}, "$defs": {"count": {"type": "integer"}}}});
            let found = worst("tools", [old, new].map(tool));
            if found != expected {
                wrong.push(format!("{role}: {old} to {new} is {found:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn each_change_of_a_tool_is_breaking_or_not() {
    for &(old, new, expected) in TOOLS {
        assert_eq!(worst("tools", [old, new].map(parsed)), expected, "{old} to {new}");
    }
}

#[test]
fn prompts_resources_and_capabilities_can_break_too() {
    let topic =
        |is_required: bool| json!({"arguments": [{"name": "topic", "required": is_required}]});
    assert_eq!(worst("prompts", [json!({}), topic(false)]), SAFE);
    assert_eq!(worst("prompts", [topic(false), topic(true)]), BREAKS);
    assert_eq!(worst("resources", [json!({}), Value::Null]), BREAKS);
    let resources = |can: bool| json!({"resources": {"subscribe": can}});
    assert_eq!(worst("capabilities", [resources(true), resources(false)]), BREAKS);
    assert_eq!(worst("capabilities", [resources(false), resources(true)]), SAFE);
}

#[test]
fn a_change_behind_a_recursive_reference_is_found_once() {
    let tree = |kind: &str| {
        let node = json!({"properties": {"size": {"type": kind}, "parts": {"items": {"$ref": "#/$defs/node"}}}});
        json!({"inputSchema": {"properties": {"tree": {"$ref": "#/$defs/node"}}, "$defs": {"node": node}}})
    };
    let items = changes("tools", ["number", "integer"].map(tree));
    let notes: Vec<_> = items[0].notes.iter().map(|note| &note.text).collect();
    assert_eq!(notes, ["argument tree.size changed type from number to integer"]);
}

#[test]
fn a_reference_to_itself_ends() {
    let tool = |title: &str| json!({"inputSchema": {"title": title, "anyOf": [{"$ref": "#"}, {"$ref": "#"}]}});
    assert!(worst("tools", ["a", "b"].map(tool)).is_some());
}
