//! Prints a comparison as GitHub's Markdown, for a pull request or a job's summary.
//!
//! Text from traffic goes in code spans. Escaping alone would leave links and @mentions alive.

use toolspan_core::text::printable;

use super::outline::Outline;
use crate::compare::model::{Comparison, Item};

pub fn markdown(comparison: &Comparison) -> String {
    let Outline { headings, rows, legend, sections, verdict } = Outline::of(comparison);
    let title = code(&comparison.title);
    let mut parts = vec![format!("### toolspan {}\n\n**{verdict}** {title}", comparison.command)];
    for (heading, notes) in sections {
        let line = |(item, text): &(&Item, &str)| format!("\n- {}: {}", label(item), code(text));
        parts.push(format!("#### {heading}\n{}", notes.iter().map(line).collect::<String>()));
    }
    if !rows.is_empty() {
        let alignments = "---: | ".repeat(headings.len());
        let mut table =
            format!("| | {} |\n| --- | {}", headings.join(" | "), alignments.trim_end());
        for (item, cells) in rows {
            // A bar ends a cell even inside a code span, and two tildes would strike text through.
            let name = label(item).replace("\\|", "\\\u{200b}|").replace('|', "\\|");
            table += &format!("\n| {name} | {} |", cells.join(" | ").replace('~', "\\~"));
        }
        parts.push(table);
        parts.extend(legend.map(String::from));
    }
    parts.join("\n\n")
}

fn label(item: &Item) -> String {
    if item.name.is_empty() {
        item.kind.into()
    } else {
        format!("{} {}", item.kind, code(&item.name))
    }
}

/// The fence is longer than any run of backticks in the text, so the text cannot end the span.
fn code(text: &str) -> String {
    let text = printable(text);
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let padding = if longest_run > 0 { " " } else { "" };
    format!("{fence}{padding}{text}{padding}{fence}")
}
