use serde_json::{Value, json};

use crate::compare::shape::{shape_changes, value_changes};

fn structured(content: Value) -> Value {
    json!({"content": [], "structuredContent": content})
}

fn text(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

#[test]
fn values_lengths_and_envelopes_are_no_part_of_a_shape() {
    for (old, new) in [
        (
            text("noon"),
            json!({"content": [{"type": "text", "text": "one"}], "isError": false, "resultType": "complete", "_meta": {}}),
        ),
        (structured(json!({"n": 1})), structured(json!({"n": 2.5}))),
        (structured(json!({"rows": [{"id": 1}, {"id": 2}]})), structured(json!({"rows": []}))),
        (structured(json!({"pin": "[masked]"})), structured(json!({"pin": 1234}))),
    ] {
        assert_eq!(shape_changes(&old, &new), [""; 0]);
    }
}

#[test]
fn keys_types_and_kinds_of_content_are() {
    let rows = |row| structured(json!({"rows": [row]}));
    assert_eq!(
        shape_changes(&rows(json!({"id": 1, "a": 1})), &rows(json!({"id": "1", "b": 1}))),
        [
            "structuredContent.rows[].a is gone",
            "structuredContent.rows[].b is new",
            "structuredContent.rows[].id was number, and is now string"
        ]
    );
    assert_eq!(shape_changes(&text(r#"{"a":1}"#), &text("{}")), ["content.text.a is gone"]);
    let image = json!({"content": [{"type": "image"}]});
    assert_eq!(shape_changes(&text("a"), &image), ["content.image is new", "content.text is gone"]);
}

#[test]
fn exact_comparison_names_the_place_and_both_values() {
    assert_eq!(value_changes(&text(r#"{"a": 1.0}"#), &text(r#"{"a":1}"#)), [""; 0]);
    assert_eq!(
        value_changes(&text("a"), &text("b")),
        [r#"content[0].text was "a", and is now "b""#]
    );
}
