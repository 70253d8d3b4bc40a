//! Adds up tool calls by the user and by the client that made them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;
use toolspan_core::event::{Operation, OperationKind};
use toolspan_core::tokens::{Method, Tokens};

/// The most combinations of server, tool, user and client that are counted separately.
const MAX_COMBINATIONS: usize = 100_000;
const OTHER: &str = "(other)";

/// The totals are kept by tool, so that a report on one tool can say who called it.
#[derive(Default)]
pub struct Callers(BTreeMap<Combination, Totals>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Combination {
    server: String,
    tool: String,
    user: Option<String>,
    client: Option<String>,
    version: Option<String>,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    calls: u64,
    errors: u64,
    arguments: Tokens,
    results: Tokens,
    last_call: Timestamp,
}

/// The totals of one user or one client.
#[derive(Serialize)]
pub struct CallerRow {
    /// The calls whose user or client is not known share a row without a name.
    pub name: Option<String>,
    /// The versions of a client. A user has none.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub versions: BTreeSet<String>,
    pub calls: u64,
    pub errors: u64,
    pub argument_tokens: u64,
    pub result_tokens: u64,
    pub token_method: Method,
    pub last_call: Timestamp,
}

impl Callers {
    /// A call counts once, however many input rounds or polls it takes.
    pub fn add(&mut self, server: &str, operation: &Operation) {
        let request = operation.request();
        let does_the_work = operation.is_tool_call() || operation.kind == OperationKind::Task;
        let Some(tool) = &request.tool else { return };
        let mut combination = Combination {
            server: server.into(),
            tool: tool.clone(),
            user: operation.user().map(Into::into),
            client: operation.client_name().map(Into::into),
            version: operation.handshake.client.as_ref().and_then(|client| client.version.clone()),
        };
        if self.0.len() >= MAX_COMBINATIONS && !self.0.contains_key(&combination) {
            combination = combination.overflowed();
        }
        let is_first = operation.is_tool_call() && operation.opening.earlier_rounds == 0;
        self.0.entry(combination).or_default().add(Totals {
            calls: is_first.into(),
            errors: (does_the_work && operation.ending.outcome.is_failure()).into(),
            arguments: if is_first {
                request.tokens.unwrap_or_default()
            } else {
                Tokens::default()
            },
            results: operation.response().and_then(|it| it.tokens).unwrap_or_default(),
            last_call: operation.opening.time,
        });
    }

    /// Gives the users' rows and the clients' rows, for each server and tool that `includes` accepts.
    pub fn rows(&self, includes: impl Fn(&str, &str) -> bool) -> [Vec<CallerRow>; 2] {
        let (mut users, mut clients) = (Groups::default(), Groups::default());
        for (who, totals) in self.0.iter().filter(|(who, _)| includes(&who.server, &who.tool)) {
            users.add(who.user.as_deref(), None, *totals);
            clients.add(who.client.as_deref(), who.version.as_deref(), *totals);
        }
        [users, clients].map(Groups::into_rows)
    }
}

impl Combination {
    fn overflowed(self) -> Self {
        let other = |_| OTHER.into();
        let (user, client) = (self.user.map(other), self.client.map(other));
        Self { server: self.server, tool: OTHER.into(), user, client, version: None }
    }
}

impl Totals {
    fn add(&mut self, more: Self) {
        self.calls += more.calls;
        self.errors += more.errors;
        self.arguments = self.arguments + more.arguments;
        self.results = self.results + more.results;
        self.last_call = self.last_call.max(more.last_call);
    }
}

/// The totals and the versions under each name.
#[derive(Default)]
struct Groups<'a>(BTreeMap<Option<&'a str>, (Totals, BTreeSet<&'a str>)>);

impl<'a> Groups<'a> {
    fn add(&mut self, name: Option<&'a str>, version: Option<&'a str>, more: Totals) {
        let (totals, versions) = self.0.entry(name).or_default();
        totals.add(more);
        versions.extend(version);
    }

    /// The busiest comes first. There are no rows if no call had a name.
    fn into_rows(self) -> Vec<CallerRow> {
        if self.0.keys().all(Option::is_none) {
            return Vec::new();
        }
        let mut rows =
            Vec::from_iter(self.0.into_iter().map(|(name, (totals, versions))| CallerRow {
                name: name.map(Into::into),
                versions: versions.into_iter().map(Into::into).collect(),
                calls: totals.calls,
                errors: totals.errors,
                argument_tokens: totals.arguments.count,
                result_tokens: totals.results.count,
                token_method: (totals.arguments + totals.results).method,
                last_call: totals.last_call,
            }));
        rows.sort_by_key(|row| Reverse(row.calls));
        rows
    }
}
