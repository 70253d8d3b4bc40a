//! Prints a comparison for a terminal.

use toolspan_core::text::printable;

use super::outline::Outline;
use crate::compare::model::{Comparison, Item};
use crate::report::table;

pub fn text(comparison: &Comparison) -> String {
    let Outline { headings, rows, legend, sections, verdict } = Outline::of(comparison);
    let mut parts = vec![printable(&comparison.title)];
    if !rows.is_empty() {
        let headings: Vec<_> = headings.iter().map(|heading| heading.to_uppercase()).collect();
        let headings: Vec<_> = [" "].into_iter().chain(headings.iter().map(|it| &it[..])).collect();
        let rows = rows.into_iter().map(|(item, cells)| [vec![item.label()], cells].concat());
        let legend = legend.map(|legend| format!("\n{legend}")).unwrap_or_default();
        parts.push(table(&headings, rows) + &legend);
    }
    for (heading, notes) in sections {
        let line = |(item, text): &(&Item, &str)| {
            format!("\n  {}: {}", printable(&item.label()), printable(text))
        };
        parts.push(format!("{heading}{}", notes.iter().map(line).collect::<String>()));
    }
    parts.push(verdict);
    parts.join("\n\n")
}
