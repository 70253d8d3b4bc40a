//! Text from traffic stays text in each format.

use crate::compare::model::Amount;
use crate::compare::{Comparison, Item, Level, render};

const HOSTILE: &str = "a|b `c` <i>&\"]]> @all\n# \u{1b}[2J\u{ffff}";

fn comparison() -> Comparison {
    let mut item = Item::new("tool", HOSTILE);
    item.figure("definition_tokens", [10, 25].map(|count| Some(Amount::exact_tokens(count))));
    item.note(Level::Breaking, HOSTILE);
    Comparison { command: "diff", title: HOSTILE.into(), has_before: true, items: vec![item] }
}

#[test]
fn no_format_lets_a_line_end_or_a_control_character_through() {
    for render in [render::text, render::json, render::markdown, render::junit] {
        let printed = render(&comparison());
        assert!(!printed.contains('\u{1b}') && !printed.contains("\n# "), "{printed}");
    }
}

#[test]
fn markdown_keeps_it_in_a_code_span_and_in_its_cell() {
    let markdown = render::markdown(&comparison());
    let row = markdown.lines().last().unwrap();
    assert!(
        row.starts_with(r"| tool `` a\|b `c` <i>") && row.ends_with(" `` | 10 → 25 (+15) |"),
        "{row}"
    );
}

#[test]
fn junit_escapes_it() {
    let failure = r"a|b `c` &lt;i&gt;&amp;&quot;]]&gt; @all\n# \u{1b}[2J\u{ffff}";
    let junit = render::junit(&comparison());
    assert!(
        junit.contains(&format!("<failure message=\"{failure}\">{failure}</failure>")),
        "{junit}"
    );
}

#[test]
fn json_keeps_it_whole() {
    let json: serde_json::Value = serde_json::from_str(&render::json(&comparison())).unwrap();
    assert_eq!(json["items"][0]["name"], HOSTILE);
    assert_eq!(json["items"][0]["figures"]["definition_tokens"]["after"], 25);
    assert_eq!(json["passed"], false);
}
