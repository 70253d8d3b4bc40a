//! The running totals of the user or client that `tail` is following.

use toolspan_core::analysis::Replayed;
use toolspan_core::event::Event;
use toolspan_core::text::{counted, grouped, printable};
use toolspan_core::tokens::Method;
use toolspan_store::feed::CallerFilter;

use crate::report::callers::{CallerRow, Callers};

pub struct Totals {
    callers: Callers,
    is_by_user: bool,
}

impl Totals {
    /// Gives `None` unless the feed is narrowed to a user or a client.
    pub fn of(filter: &CallerFilter) -> Option<Self> {
        let is_by_user = filter.user.is_some();
        filter.is_set().then(|| Self { callers: Callers::default(), is_by_user })
    }

    pub fn add(&mut self, Replayed { header, event, .. }: &Replayed) {
        if let Event::Operation(operation) = event {
            self.callers.add(&header.server, operation);
        }
    }

    pub fn lines(&self) -> Vec<String> {
        let [users, clients] = self.callers.rows(|_, _| true);
        (if self.is_by_user { users } else { clients }).iter().map(line).collect()
    }
}

fn line(row: &CallerRow) -> String {
    format!(
        "{} so far: {}, {} failed, {}{} in results",
        printable(row.name.as_deref().unwrap_or_default()),
        counted(row.calls, "tool call"),
        grouped(row.errors),
        if row.token_method == Method::O200kBase { "" } else { "~" },
        counted(row.result_tokens, "token")
    )
}
