//! Formats the report for a terminal.

mod agents;
mod apis;
mod callers;
pub mod layout;
mod sessions;

use std::fmt;

use toolspan_core::record::message::Peer;
use toolspan_core::text::{counted, dollars, duration, grouped, printable};
use toolspan_core::tokens::Method;

use self::agents::carried;
use self::layout::{known, left_out, local_time, name, names, table};
use super::findings::FindingRow;
use super::servers::{Lookup, ServerRow};
use super::tools::ToolRow;
use super::{PendingRow, Report, missing_costs};

const MAX_TOOL_ROWS: usize = 40;
const MAX_FINDINGS: usize = 50;

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_empty() && self.lookup.is_none() {
            return write!(
                f,
                "No tool calls were found. Look further back with --since, wrap a server with `toolspan -- COMMAND`, or try `toolspan demo`."
            );
        }
        let called: Vec<_> =
            self.tools.iter().filter(|row| row.calls > 0 || row.result_tokens > 0).collect();
        // A tool that no server lists may be a host's own, or its listing may not have been seen.
        let has_data =
            !called.is_empty() || !self.agent_runs.is_empty() || !self.pending.is_empty();
        let always_failed = !called.is_empty() && called.iter().all(|row| row.errors >= row.calls);
        let is_useful = |lookup: &&Lookup| {
            !lookup.listed_by.is_empty()
                || !has_data
                || always_failed && !lookup.near_names.is_empty()
        };
        let mut sections = Vec::from_iter(self.lookup.as_ref().filter(is_useful).map(lookup));
        sections.extend(sessions::sections(&self.sessions));
        if !called.is_empty() {
            sections.extend([calls(&called), tokens(&called)]);
            sections.extend(apis::sections(&called));
        } else if self.agent_runs.is_empty() && self.pending.is_empty() {
            sections.push("No tool calls were found.".into());
        }
        sections.extend(callers::sections(&self.users, &self.clients));
        sections.extend(self.servers.iter().map(server));
        sections.extend(agents::sections(&self.agent_runs));
        sections.extend(missing_costs::section(&self.missing_costs));
        sections.extend((!self.pending.is_empty()).then(|| pending(&self.pending)));
        sections.push(findings(&self.findings));
        write!(f, "{}", sections.join("\n\n"))
    }
}

fn lookup(Lookup { tool, listed_by, near_names }: &Lookup) -> String {
    match (&listed_by[..], &near_names[..]) {
        ([], []) => format!("No server lists {}, or a name like it.", name(tool)),
        ([], near) => format!("No server lists {}. Similar names: {}.", name(tool), names(near)),
        (servers, _) => format!("{} is listed by {}.", name(tool), names(servers)),
    }
}

fn calls(tools: &[&ToolRow]) -> String {
    let mut tools = tools.to_vec();
    let badness = |row: &ToolRow| (row.errors as f64 / row.calls.max(1) as f64, row.p95_ms);
    tools.sort_by(|first, second| {
        badness(second).partial_cmp(&badness(first)).unwrap_or(std::cmp::Ordering::Equal)
    });
    let row = |row: &&ToolRow| {
        let times = [row.p50_ms, row.p95_ms, row.max_ms]
            .map(|millis| known(millis, |millis| duration(f64::from(millis) / 1e3)));
        [row.server.clone(), row.tool.clone(), grouped(row.calls), grouped(row.errors)]
            .into_iter()
            .chain(times)
            .collect()
    };
    let headings = ["SERVER ", "TOOL ", "CALLS", "ERRORS", "P50", "P95", "MAX"];
    let rows = table(&headings, tools.iter().take(MAX_TOOL_ROWS).map(row));
    format!(
        "Calls, failing and slow tools first\n{rows}{}",
        left_out(tools.len(), MAX_TOOL_ROWS, "tool")
    )
}

fn tokens(tools: &[&ToolRow]) -> String {
    let row = |row: &&ToolRow| {
        let tilde = if row.token_method == Method::O200kBase { "" } else { "~" };
        let estimate = |count: u64| format!("{tilde}{}", grouped(count));
        vec![
            row.server.clone(),
            row.tool.clone(),
            estimate(row.result_tokens),
            format!("{:.1}%", row.result_share * 100.0),
            known(row.mean_result_tokens, estimate),
            estimate(row.argument_tokens),
            known(row.definition_tokens, estimate),
            carried(&row.context_cost),
            known(row.context_cost.carried_cost_usd, dollars),
        ]
    };
    let mut headings =
        vec!["SERVER ", "TOOL ", "RESULTS", "SHARE", "MEAN", "ARGUMENTS", "DEFINITION"];
    let mut legend = String::from(
        "Tokens are counted with the o200k_base tokenizer. Your model may count them differently.",
    );
    legend += match tools.iter().map(|row| row.token_method).max() {
        Some(Method::Heuristic) => {
            "\n~ marks a count that is partly estimated from samples or by a rough heuristic."
        }
        Some(Method::Sampled) => "\n~ marks a count that is partly estimated from samples.",
        _ => "",
    };
    if tools.iter().any(|row| row.context_cost.carried_tokens.is_some()) {
        headings.push("CARRIED");
        headings.extend(
            tools.iter().any(|row| row.context_cost.carried_cost_usd.is_some()).then_some("COST"),
        );
        legend += "\nCARRIED is the input tokens that the results took up in all later model calls, from reported usage.";
    }
    for row in tools.iter().take(MAX_TOOL_ROWS) {
        if let Some(cut) = &row.cut_results {
            let (results, returned, sent) = (
                counted(cut.count, "result"),
                grouped(cut.returned_tokens),
                grouped(cut.sent_tokens),
            );
            legend += &format!(
                "\nThe host cut {results} of {} from {returned} tokens to {sent}, or moved the rest to a file.",
                name(&row.tool)
            );
        }
    }
    let rows = table(&headings, tools.iter().take(MAX_TOOL_ROWS).map(row));
    format!(
        "Tokens, largest results first\n{rows}{}\n{legend}",
        left_out(tools.len(), MAX_TOOL_ROWS, "tool")
    )
}

fn server(row: &ServerRow) -> String {
    let protocols = Vec::from_iter(row.protocols.iter().cloned());
    let protocol = (!protocols.is_empty()).then(|| format!(", on MCP {}", names(&protocols)));
    let tilde = if row.definition_method == Method::O200kBase { "" } else { "~" };
    let server = row.server_info.as_deref().map(|info| ("server", peer(info)));
    let clients = row.clients.iter().map(|info| ("client", peer(info)));
    let details = [
        (row.listed_tools > 0).then(|| {
            let tools = counted(row.listed_tools, "tool");
            let tokens = counted(row.definition_tokens, "token");
            (
                "definitions",
                format!(
                    "{tools}, at most {tilde}{tokens} per turn (a host may load them on demand)"
                ),
            )
        }),
        (!row.uncalled_tools.is_empty()).then(|| {
            (
                "never called",
                format!(
                    "{} ({tilde}{})",
                    names(&row.uncalled_tools),
                    counted(row.uncalled_tokens, "token")
                ),
            )
        }),
        apis::hosts(row).map(|hosts| ("APIs", hosts)),
        apis::model_use(row).map(|usage| ("models", usage)),
        (row.uncounted_results > 0).then(|| {
            (
                "not counted",
                format!("{}, too large to read", counted(row.uncounted_results, "result")),
            )
        }),
        (row.unobserved_bytes > 0 || row.unread_calls > 0).then(|| {
            let missing = match row.unread_calls {
                0 => "so calls may be missing".into(),
                calls => format!("with {} that no figure includes", counted(calls, "call")),
            };
            ("not read", format!("{}, {missing}", counted(row.unobserved_bytes, "byte")))
        }),
    ];
    let lines = server.into_iter().chain(clients).chain(details.into_iter().flatten());
    let lines: String = lines.map(|(label, text)| format!("\n  {label:<14}{text}")).collect();
    format!("Server {}{}{lines}", name(&row.server), protocol.unwrap_or_default())
}

fn peer(peer: &Peer) -> String {
    let said: Vec<_> = [&peer.name, &peer.version]
        .into_iter()
        .flatten()
        .filter(|text| !text.is_empty())
        .map(|text| name(text))
        .collect();
    let who = if said.is_empty() { "unnamed".into() } else { said.join(" ") };
    match peer.capabilities.as_deref() {
        None => who,
        Some([]) => format!("{who}; declares no capabilities"),
        Some(declared) => format!("{who}; declares {}", printable(&declared.join(", "))),
    }
}

fn pending(calls: &[PendingRow]) -> String {
    let row = |row: &PendingRow| {
        vec![
            row.server.clone(),
            row.name.clone(),
            local_time(row.started),
            known(row.seconds, duration),
        ]
    };
    let rows = table(
        &["SERVER ", "CALL ", "STARTED ", "WAITING"],
        calls.iter().take(MAX_TOOL_ROWS).map(row),
    );
    format!("Still waiting for an answer\n{rows}{}", left_out(calls.len(), MAX_TOOL_ROWS, "call"))
}

fn findings(rows: &[FindingRow]) -> String {
    if rows.is_empty() {
        return "No findings.".into();
    }
    let finding = |row: &FindingRow| {
        let last = local_time(row.last_seen);
        let when = if row.count == 1 {
            last
        } else {
            format!("{}, last {last}", counted(row.count, "time"))
        };
        format!(
            "\n{}{} in {} ({when})\n  {}.\n  {}",
            row.kind.name(),
            if row.inferred { ", inferred," } else { "" },
            name(&row.server),
            printable(&row.message),
            row.advice
        )
    };
    let shown: String = rows.iter().take(MAX_FINDINGS).map(finding).collect();
    format!("Findings{shown}{}", left_out(rows.len(), MAX_FINDINGS, "finding"))
}
