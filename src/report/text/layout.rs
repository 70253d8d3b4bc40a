//! Formats tables and cells. Text from traffic is made printable here, so that it cannot control
//! the terminal.

use comfy_table::{CellAlignment, presets};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use toolspan_core::text::{clip, counted, grouped, printable};

const MAX_CELL_BYTES: usize = 48;
const MAX_NAMED: usize = 12;

/// Lays out a table. A heading that ends in a space marks a column of text, which is aligned left.
/// The other columns hold figures, and are aligned right.
pub fn table(headings: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut table = comfy_table::Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(headings.iter().map(|heading| heading.trim_end()));
    for row in rows {
        table.add_row(row.iter().take(headings.len()).map(|cell| name(cell)));
    }
    for (heading, column) in headings.iter().zip(table.column_iter_mut()) {
        column.set_padding((0, 2));
        column.set_cell_alignment(if heading.ends_with(' ') {
            CellAlignment::Left
        } else {
            CellAlignment::Right
        });
    }
    table.trim_fmt()
}

pub fn name(text: &str) -> String {
    clip(&printable(text), MAX_CELL_BYTES).into_owned()
}

/// Lists names, as in "a, b, c and 4 more".
pub fn names(all: &[String]) -> String {
    let named: Vec<_> = all.iter().take(MAX_NAMED).map(|text| name(text)).collect();
    match all.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

/// Formats a value, or gives a dash if it is unknown.
pub fn known<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or("-".into(), show)
}

pub fn local_time(time: Timestamp) -> String {
    TimeZone::system().to_datetime(time).strftime("%b %-d %H:%M:%S").to_string()
}

/// Says how many rows a table left out, or nothing if it shows them all.
pub fn left_out(all: usize, shown: usize, noun: &str) -> String {
    match all.saturating_sub(shown) {
        0 => String::new(),
        more => {
            format!("\nNot shown: {}. Use --json to see everything.", counted(more as u64, noun))
        }
    }
}

/// Reported tokens. They are marked as a lower bound if some model calls had no usage.
pub fn billed(tokens: Option<u64>, calls_without_usage: u64) -> String {
    let mark = if calls_without_usage > 0 { ">" } else { "" };
    known(tokens, |count| format!("{mark}{}", grouped(count)))
}
