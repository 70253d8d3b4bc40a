//! Compares two stretches of traffic, tool by tool. Either may be a snapshot, which has no calls.

use std::collections::{BTreeMap, BTreeSet};

use toolspan_core::event::FindingKind;
use toolspan_core::ids::Digest;
use toolspan_core::tokens::{Method, Tokens};

use super::model::{Amount, Item, Level};
use crate::report::findings::FindingRow;
use crate::report::{Report, ToolRow};
use crate::snapshot::Snapshot;

/// One side of a comparison. What belongs to no tool is under `None`.
#[derive(Default)]
pub struct Side<'a> {
    tools: BTreeMap<Option<String>, Tool<'a>>,
    has_traffic: bool,
}

#[derive(Default)]
struct Tool<'a> {
    row: Option<&'a ToolRow>,
    definition: Option<Tokens>,
    findings: Vec<&'a FindingRow>,
}

impl<'a> Side<'a> {
    /// With one server on each side, tools are matched by name alone, since a server's name may
    /// come from its command. Otherwise `names_servers` must be set for both.
    pub fn of_report(report: &'a Report, names_servers: bool) -> Self {
        let key = |server: &str, tool: &str| {
            if names_servers { format!("{server}/{tool}") } else { tool.into() }
        };
        let mut side = Self { has_traffic: true, ..Self::default() };
        for row in &report.tools {
            let tool = side.tools.entry(Some(key(&row.server, &row.tool))).or_default();
            tool.row = Some(row);
            tool.definition = row.definition.map(|(_, tokens)| tokens);
        }
        for finding in &report.findings {
            let key = finding.tool.as_ref().map(|tool| key(&finding.server, tool));
            side.tools.entry(key).or_default().findings.push(finding);
        }
        side
    }

    pub fn of_snapshot(snapshot: &Snapshot) -> Self {
        let tools = snapshot.tools.iter().map(|(name, entry)| {
            let definition = Some(Tokens { count: entry.tokens, method: Method::O200kBase });
            (Some(name.clone()), Tool { definition, ..Tool::default() })
        });
        Self { tools: tools.collect(), has_traffic: false }
    }

    fn lists_tools(&self) -> bool {
        self.tools.values().any(|tool| tool.definition.is_some())
    }
}

pub fn changes(old: &Side, new: &Side) -> Vec<Item> {
    let absent = Tool::default();
    let both_list_tools = old.lists_tools() && new.lists_tools();
    let item = |key: &Option<String>| {
        let tools = [old, new].map(|side| side.tools.get(key).unwrap_or(&absent));
        let mut item = match key {
            Some(name) => Item::new("tool", name),
            None => Item::new("server", ""),
        };
        add_figures(&mut item, tools.map(|tool| tool.row));
        item.figure("definition_tokens", tools.map(|tool| tool.definition.map(Amount::Tokens)));
        let findings = [(old, tools[0]), (new, tools[1])]
            .map(|(side, tool)| side.has_traffic.then(|| Amount::Count(tool.count(None))));
        item.figure("findings", findings);
        if both_list_tools {
            definitions(&mut item, tools);
        }
        if old.has_traffic && new.has_traffic {
            errors(&mut item, tools.map(|tool| tool.row));
            kinds_of_findings(&mut item, tools);
        }
        item
    };
    BTreeSet::from_iter(old.tools.keys().chain(new.tools.keys())).into_iter().map(item).collect()
}

/// Adds the figures of a tool's calls.
pub fn add_figures(item: &mut Item, rows: [Option<&ToolRow>; 2]) {
    let mut add = |name, amount: fn(&ToolRow) -> Option<Amount>| {
        item.figure(name, rows.map(|row| row.and_then(amount)));
    };
    add("calls", |row| Some(Amount::Count(row.calls)));
    add("errors", |row| Some(Amount::Count(row.errors)));
    add("p50_ms", |row| Some(Amount::Millis(row.p50_ms?.into())));
    add("p95_ms", |row| Some(Amount::Millis(row.p95_ms?.into())));
    add("mean_result_tokens", |row| {
        Some(Amount::Tokens(Tokens { count: row.mean_result_tokens?, method: row.token_method }))
    });
}

fn definitions(item: &mut Item, tools: [&Tool; 2]) {
    let is_changed = match tools.map(Tool::hash) {
        [Some(old), Some(new)] => old != new,
        _ => false,
    };
    match tools.map(|tool| tool.definition) {
        [Some(_), None] => item.note(Level::Breaking, "was removed"),
        [None, Some(_)] => item.note(Level::Changed, "is new"),
        _ if is_changed => item.note(Level::Changed, "changed its description or a schema"),
        _ => {}
    }
}

fn errors(item: &mut Item, rows: [Option<&ToolRow>; 2]) {
    let [Some(old), Some(new)] = rows else { return };
    let rate = |row: &ToolRow| row.errors as f64 / row.calls as f64;
    if old.calls > 0 && rate(new) > rate(old) {
        let [old, new] = [old, new].map(|row| format!("{} of {}", row.errors, row.calls));
        item.note(Level::Failed, format!("fails more often: {old} calls before, {new} after"));
    }
}

fn kinds_of_findings(item: &mut Item, tools: [&Tool; 2]) {
    let latest_of_kind: BTreeMap<_, _> =
        tools.iter().flat_map(|tool| &tool.findings).map(|row| (row.kind, &row.message)).collect();
    for (kind, message) in latest_of_kind {
        let [before, after] = tools.map(|tool| tool.count(Some(kind)));
        let level = match before {
            // This finding only says again that a definition changed.
            0 if kind != FindingKind::ToolChanged => Level::Failed,
            _ if before == after => Level::Noted,
            _ => Level::Changed,
        };
        item.note(level, format!("{} {before} → {after}: {message}", kind.name()));
    }
}

impl Tool<'_> {
    fn hash(&self) -> Option<Digest> {
        Some(self.row?.definition?.0)
    }

    fn count(&self, kind: Option<FindingKind>) -> u64 {
        let rows = self.findings.iter().filter(|row| kind.is_none_or(|kind| row.kind == kind));
        rows.map(|row| row.count).sum()
    }
}
