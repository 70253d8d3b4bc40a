//! Prints a comparison as JUnit XML, with a test case for each item.

use toolspan_core::text::printable;

use super::outline::{cell, heading};
use crate::compare::model::{Comparison, Item, Level};

pub fn junit(comparison: &Comparison) -> String {
    let items = &comparison.items;
    let suite = format!(
        r#"name="toolspan {}" tests="{}" failures="{}" errors="0" skipped="{}""#,
        comparison.command,
        items.len(),
        items.iter().filter(|item| item.has_failed()).count(),
        items.iter().filter(|item| item.is_skipped()).count(),
    );
    let cases: String = items.iter().map(|item| test_case(comparison, item)).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {suite}>\n  <testsuite {suite}>\n{cases}  </testsuite>\n</testsuites>"
    )
}

fn test_case(comparison: &Comparison, item: &Item) -> String {
    let notes = |is_wanted: fn(Level) -> bool| -> Vec<_> {
        let wanted = item.notes.iter().filter(|note| is_wanted(note.level));
        wanted.map(|note| escaped(&note.text)).collect()
    };
    let mut body = String::new();
    if item.has_failed() {
        let failures = notes(Level::is_failure);
        let (message, text) = (failures.join("; "), failures.join("\n"));
        body += &format!("      <failure message=\"{message}\">{text}</failure>\n");
    } else if item.is_skipped() {
        let message = notes(|level| level == Level::Skipped).join("; ");
        body += &format!("      <skipped message=\"{message}\"/>\n");
    }
    let figures = item
        .figures
        .iter()
        .map(|figure| format!("{}: {}", heading(figure.name), cell(figure, comparison.has_before)));
    let output: Vec<_> = figures.chain(notes(|level| level > Level::Skipped)).collect();
    if !output.is_empty() {
        body += &format!("      <system-out>{}</system-out>\n", output.join("\n"));
    }
    let (class, name) = (comparison.command, escaped(&item.label()));
    format!(
        "    <testcase classname=\"toolspan.{class}\" name=\"{name}\">\n{body}    </testcase>\n"
    )
}

fn escaped(text: &str) -> String {
    let escape = |character: char| match character {
        '&' => "&amp;".into(),
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '"' => "&quot;".into(),
        // XML has no way to write these two.
        '\u{fffe}' | '\u{ffff}' => character.escape_default().to_string(),
        _ => character.to_string(),
    };
    printable(text).chars().map(escape).collect()
}
