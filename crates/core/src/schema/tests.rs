use serde_json::json;

use super::*;

fn broken(schema: &Value, value: Value) -> Option<String> {
    let schema = Schema::compile(&schema.to_string())?;
    let Violation { path, rule } = schema.check(&value.to_string(), &mut Work::default())?;
    Some(format!("{rule} at {path}"))
}

#[test]
fn a_violation_names_the_path_and_the_rule() {
    let book = json!({"properties": {"year": {"type": "integer"}}, "required": ["title"]});
    let schema =
        json!({"properties": {"books": {"items": {"$ref": "#/$defs/b"}}}, "$defs": {"b": book}});
    let shelf = |book| broken(&schema, json!({"books": [{"title": "Emma"}, book]}));
    assert_eq!(shelf(json!({"title": "", "year": 1815.0})), None);
    assert_eq!(shelf(json!({"title": "", "year": "1815"})).unwrap(), "type at /books/1/year");
    assert_eq!(shelf(json!({})).unwrap(), "required at /books/1/title");
}

#[test]
fn a_key_that_the_schema_does_not_name_is_hidden() {
    let person = json!({"properties": {"age": {"minimum": 0}}});
    for key in ["ann@example.com", "4111111111111111", "a/b~c", ""] {
        let value = json!({key: {"age": -1}});
        for map in
            [json!({"additionalProperties": person}), json!({"patternProperties": {".*": person}})]
        {
            assert_eq!(broken(&map, value.clone()).unwrap(), "minimum at /*/age", "{key}");
        }
        let closed = json!({"properties": {"x": {}}, "additionalProperties": false});
        assert_eq!(broken(&closed, value).unwrap(), "additionalProperties at ");
    }
}

#[test]
fn formats_are_not_asserted_and_lookahead_is_understood() {
    let draft_7 = "http://json-schema.org/draft-07/schema#";
    assert_eq!(broken(&json!({"$schema": draft_7, "format": "date-time"}), json!("noon")), None);
    assert_eq!(broken(&json!({"pattern": "^(?!\\.)"}), json!(".a")).unwrap(), "pattern at ");
}

#[test]
fn another_document_is_never_read() {
    let this_crate = concat!("file://", env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    for reference in [this_crate, "other.json"] {
        assert!(Schema::compile(&json!({"$ref": reference}).to_string()).is_none());
    }
}

#[test]
fn work_beyond_the_limits_is_not_done() {
    let doubling = |level: usize| {
        let next = json!({"$ref": format!("#/$defs/{}", level + 1)});
        (level.to_string(), json!({"anyOf": [next, next]}))
    };
    let mut levels: serde_json::Map<_, _> = (0..40).map(doubling).collect();
    levels.insert("40".into(), json!(false));
    assert_eq!(broken(&json!({"$ref": "#/$defs/0", "$defs": levels}), json!(1)), None);
    assert_eq!(broken(&json!({"allOf": [{"$ref": "#"}], "type": "string"}), json!(1)), None);
    let backtracking = json!({"pattern": "^(?=a)(a*)*\\1b$"});
    assert_eq!(broken(&backtracking, json!("a".repeat(60))), None);

    let padded = |bytes| json!({"type": "null", "title": "x".repeat(bytes)});
    assert!(broken(&padded(0), json!("x".repeat(MAX_VALUE_BYTES - 2))).is_some());
    assert_eq!(broken(&padded(0), json!("x".repeat(MAX_VALUE_BYTES))), None);
    assert_eq!(broken(&padded(MAX_SCHEMA_BYTES), json!(1)), None);
}

#[test]
#[expect(clippy::disallowed_types, reason = "the size of the stack is what is tested")]
fn a_chain_of_references_cannot_overflow_the_stack() {
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    thread.spawn(compile_chains).unwrap().join().unwrap();
}

fn compile_chains() {
    for (open, close) in [
        (r#"{"not":"#, "}"),
        (r#"{"items":"#, "}"),
        (r#"{"additionalProperties":"#, "}"),
        (r#"{"unevaluatedProperties":false,"if":"#, "}"),
    ] {
        let chain = |links: usize, nesting| {
            let (open, close) = (open.repeat(nesting), close.repeat(nesting));
            let link = |at| format!(r##""{at}":{open}{{"$ref":"#/$defs/{}"}}{close},"##, at + 1);
            let all: String = (0..links).map(link).collect();
            Schema::compile(&format!(r##"{{"$ref":"#/$defs/0","$defs":{{{all}"{links}":{{}}}}}}"##))
        };
        assert!(chain(MAX_REFERENCE_DEPTH / 100, 97).is_some(), "{open}");
        assert!(chain(MAX_REFERENCE_DEPTH / 4 - 1, 1).is_some(), "{open}");
        assert!(chain(60, 97).is_none(), "{open}");
    }
}
