//! Narrows a feed to the calls of one user or one client.

use toolspan_core::event::{Event, Operation, Problem};

#[derive(Clone, Default)]
pub struct CallerFilter {
    pub user: Option<String>,
    /// A client's name, alone or followed by a space and its version.
    pub client: Option<String>,
}

impl CallerFilter {
    pub fn is_set(&self) -> bool {
        self.user.is_some() || self.client.is_some()
    }

    pub(super) fn keeps(&self, event: &Event) -> bool {
        match event {
            Event::Operation(operation) => self.made(operation),
            // A gap may hide anybody's calls, and the listed tools are everybody's.
            Event::Finding(finding) if matches!(finding.problem, Problem::Gap { .. }) => true,
            Event::Listing(_) => true,
            _ => !self.is_set(),
        }
    }

    fn made(&self, operation: &Operation) -> bool {
        let is_client = |wanted: &String| {
            let Some(client) = &operation.handshake.client else { return false };
            let Some(name) = &client.name else { return false };
            let is_version = |version| wanted.eq_ignore_ascii_case(&format!("{name} {version}"));
            wanted.eq_ignore_ascii_case(name) || client.version.as_ref().is_some_and(is_version)
        };
        self.user.as_deref().is_none_or(|user| operation.user() == Some(user))
            && self.client.as_ref().is_none_or(is_client)
    }
}
