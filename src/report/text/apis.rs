//! The report's sections on what servers had from their own APIs.

use toolspan_core::observer::NO_API_CALLS;
use toolspan_core::text::{counted, dollars, duration, grouped};

use super::layout::{known, left_out, names, table};
use crate::report::apis::{HostRow, TimeRow};
use crate::report::servers::ServerRow;
use crate::report::tools::ToolRow;

const MAX_TOOLS: usize = 20;
const MAX_HOSTS_PER_TOOL: usize = 5;

pub fn sections(tools: &[&ToolRow]) -> impl Iterator<Item = String> {
    [time(tools), models(tools)].into_iter().flatten()
}

/// Says which hosts a server called, if that was watched.
pub fn hosts(server: &ServerRow) -> Option<String> {
    let hosts: Vec<_> = server.api_hosts.as_ref()?.iter().map(|row| row.host.clone()).collect();
    Some(if hosts.is_empty() { NO_API_CALLS.into() } else { names(&hosts) })
}

pub fn model_use(server: &ServerRow) -> Option<String> {
    let usage = server.model_calls.as_ref()?;
    let cost = usage.cost_usd.map(|cost| format!(", {}", dollars(cost)));
    Some(counted(usage.calls, "call") + &cost.unwrap_or_default())
}

fn time(tools: &[&ToolRow]) -> Option<String> {
    let total = |time: &TimeRow| time.own_seconds + time.api_seconds + time.unclear_seconds;
    let mut timed: Vec<_> =
        tools.iter().filter_map(|row| Some((row, row.time.as_ref()?))).collect();
    timed.sort_by(|(_, first), (_, second)| total(second).total_cmp(&total(first)));
    let is_unclear = timed.iter().any(|(_, time)| time.unclear_seconds > 0.0);
    if !is_unclear && timed.iter().all(|(_, time)| time.hosts.is_empty()) {
        return None;
    }
    let mut headings = vec!["SERVER ", "TOOL ", "TOTAL", "OWN"];
    headings.extend(is_unclear.then_some("UNCLEAR"));
    let mut rows = Vec::new();
    for (row, time) in timed.iter().take(MAX_TOOLS) {
        let mut cells = vec![
            row.server.clone(),
            row.tool.clone(),
            duration(total(time)),
            duration(time.own_seconds),
        ];
        cells.extend(is_unclear.then(|| duration(time.unclear_seconds)));
        let mut hosts = time.hosts.iter().take(MAX_HOSTS_PER_TOOL).map(host_cells);
        cells.extend(hosts.next().into_iter().flatten());
        rows.push(cells);
        rows.extend(hosts.map(|host| [&vec![String::new(); headings.len()][..], &host].concat()));
    }
    headings.extend(["API ", "WAITED", "REQUESTS", "ERRORS"]);
    let legend = "\nUNCLEAR is time in which the server may have waited for an API, for this call or for another.";
    Some(format!(
        "Time in the server and in its APIs, longest first\n{}{}{}",
        table(&headings, rows.into_iter()),
        left_out(timed.len(), MAX_TOOLS, "tool"),
        if is_unclear { legend } else { "" }
    ))
}

fn host_cells(row: &HostRow) -> [String; 4] {
    let requests = known((row.requests > 0).then_some(row.requests), grouped);
    [row.host.clone(), duration(row.seconds), requests, grouped(row.errors)]
}

fn models(tools: &[&ToolRow]) -> Option<String> {
    let row = |row: &&ToolRow| {
        let usage = row.model_calls.as_ref()?;
        let [input, output] =
            [usage.input_tokens, usage.output_tokens].map(|tokens| known(tokens, grouped));
        Some(vec![
            row.server.clone(),
            row.tool.clone(),
            grouped(usage.calls),
            input,
            output,
            known(usage.cost_usd, dollars),
        ])
    };
    let rows: Vec<_> = tools.iter().filter_map(row).collect();
    let omitted = left_out(rows.len(), MAX_TOOLS, "tool");
    (!rows.is_empty()).then(|| {
        let rows = table(&["SERVER ", "TOOL ", "CALLS", "INPUT", "OUTPUT", "COST"], rows.into_iter().take(MAX_TOOLS));
        format!("Model calls that servers made, with tokens as reported and cost at list price\n{rows}{omitted}")
    })
}
