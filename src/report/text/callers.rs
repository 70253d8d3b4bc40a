//! Formats the tables of users and of clients.

use toolspan_core::text::grouped;
use toolspan_core::tokens::Method;

use super::layout::{left_out, local_time, table};
use crate::report::callers::CallerRow;

const MAX_ROWS: usize = 40;

/// A lone client gets no table, which would only repeat the tools' totals.
pub fn sections(users: &[CallerRow], clients: &[CallerRow]) -> impl Iterator<Item = String> {
    let users = (!users.is_empty()).then(|| section("user", users));
    users.into_iter().chain((clients.len() > 1).then(|| section("client", clients)))
}

fn section(noun: &str, callers: &[CallerRow]) -> String {
    let row = |row: &CallerRow| {
        let tilde = if row.token_method == Method::O200kBase { "" } else { "~" };
        vec![
            row.name.clone().unwrap_or("(unknown)".into()),
            grouped(row.calls),
            grouped(row.errors),
            format!("{tilde}{}", grouped(row.result_tokens)),
            format!("{tilde}{}", grouped(row.argument_tokens)),
            local_time(row.last_call),
        ]
    };
    let first = format!("{} ", noun.to_uppercase());
    let headings = [&first, "CALLS", "ERRORS", "RESULTS", "ARGUMENTS", "LAST CALL "];
    let rows = table(&headings, callers.iter().take(MAX_ROWS).map(row));
    format!("Calls and tokens by {noun}\n{rows}{}", left_out(callers.len(), MAX_ROWS, noun))
}
