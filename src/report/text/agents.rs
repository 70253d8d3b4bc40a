//! The report's sections on agent runs. They list the last few runs, and break the latest one down
//! by turn and by tool.

use toolspan_core::text::{counted, dollars, duration, grouped};

use super::layout::{billed, known, left_out, local_time, name, names, table};
use crate::report::agents::{AgentRunRow, AgentToolRow, ContextCost};
use crate::report::turns::TurnRow;

const MAX_RUNS: usize = 10;
const MAX_ROWS: usize = 40;

pub fn sections(runs: &[AgentRunRow]) -> Vec<String> {
    // A run with tools is preferred. Hosts often end with a small side call, such as one for a
    // title, and its breakdown is of no interest.
    let with_tools = runs.iter().rfind(|run| !run.tools.is_empty() && run.started_by.is_none());
    let Some(last) = with_tools.or(runs.last()) else { return Vec::new() };
    let headings = ["AGENT ", "STARTED ", "OUTCOME ", "TIME", "TURNS", "INPUT", "OUTPUT", "COST"];
    let all = table(&headings, runs.iter().rev().take(MAX_RUNS).rev().map(run));
    let mut sections = vec![format!(
        "Agent runs, with tokens as reported and cost at list price\n{all}{}",
        left_out(runs.len(), MAX_RUNS, "run")
    )];

    let title = format!("{} at {}", name(&last.agent), local_time(last.started));
    let headings = ["TURN", "MODEL ", "INPUT", "CACHED", "OUTPUT", "COST", "AFTER "];
    let turns = table(&headings, last.turns.iter().rev().take(MAX_ROWS).rev().map(turn));
    sections
        .push(format!("{title}, by turn\n{turns}{}", left_out(last.turns.len(), MAX_ROWS, "turn")));
    sections.extend(
        context(&last.turns).map(|context| format!("{title}, what filled the input\n{context}")),
    );
    if !last.tools.is_empty() {
        let mut headings =
            vec!["TOOL ", "CALLS", "ERRORS", "CONTEXT", "METHOD ", "CARRIED", "COST"];
        headings.extend(
            last.tools.iter().any(|tool| tool.sub_agent_tokens.is_some()).then_some("SUB-AGENTS"),
        );
        sections.push(format!(
            "{title}, by tool\n{}{}\nCONTEXT is the tokens that the tool's results added to the model's input.\nCARRIED adds them up over every model call that sent those results.",
            table(&headings, last.tools.iter().take(MAX_ROWS).map(tool)),
            left_out(last.tools.len(), MAX_ROWS, "tool")
        ));
    }
    sections
}

fn run(run: &AgentRunRow) -> Vec<String> {
    vec![
        run.agent.clone(),
        local_time(run.started),
        run.outcome.map_or("running", |outcome| outcome.name()).into(),
        known(run.seconds, duration),
        known(run.turns.iter().map(|turn| turn.turn).max(), grouped),
        billed(run.input_tokens, run.calls_without_usage),
        billed(run.output_tokens, run.calls_without_usage),
        known(run.cost_usd, dollars),
    ]
}

fn turn(turn: &TurnRow) -> Vec<String> {
    let failure = turn.outcome.is_failure().then(|| format!(" ({})", turn.outcome.name()));
    vec![
        grouped(turn.turn),
        known(turn.model.clone(), |model| model) + &failure.unwrap_or_default(),
        known(turn.input_tokens, grouped),
        known(turn.cache_read_tokens, grouped),
        known(turn.output_tokens, grouped),
        known(turn.cost_usd, dollars),
        turn.after_tools.join(", "),
    ]
}

fn context(turns: &[TurnRow]) -> Option<String> {
    let shown = &turns[turns.len().saturating_sub(MAX_ROWS)..];
    let row = |turn: &TurnRow| {
        let parts = turn.context.as_ref()?;
        let sizes = [
            turn.turn,
            parts.instructions,
            parts.definitions.values().sum(),
            parts.results,
            parts.conversation,
        ];
        let miss = turn.cache_miss.as_ref().map(|miss| {
            let cost = miss.lost_cost_usd.map(|cost| format!(", {}", dollars(cost)));
            format!("cache miss ({}){}", miss.cause, cost.unwrap_or_default())
        });
        let compaction = turn.compaction.map(|step| format!("compaction ({step})"));
        Some(sizes.map(grouped).into_iter().chain(miss.or(compaction)).collect())
    };
    let last = shown
        .iter()
        .rev()
        .filter_map(|turn| turn.context.as_ref())
        .max_by_key(|parts| parts.definitions.len())?;
    let mut servers: Vec<_> = last.definitions.iter().collect();
    servers.sort_by_key(|(_, tokens)| std::cmp::Reverse(**tokens));
    let servers: Vec<_> =
        servers.iter().map(|(server, tokens)| format!("{server} {}", grouped(**tokens))).collect();
    let mut headings = vec!["TURN", "INSTRUCTIONS", "DEFINITIONS", "RESULTS", "CONVERSATION"];
    headings.extend(
        shown
            .iter()
            .any(|turn| turn.cache_miss.is_some() || turn.compaction.is_some())
            .then_some("NOTE "),
    );
    let by_server = if servers.len() > 1 {
        format!("\nDefinitions by server: {}.", names(&servers))
    } else {
        String::new()
    };
    Some(format!(
        "{}\nThe parts are estimates, scaled to the billed input.{by_server}",
        table(&headings, shown.iter().filter_map(row))
    ))
}

/// A tilde marks a count that is partly estimated.
pub fn carried(cost: &ContextCost) -> String {
    let tilde = if cost.carried_is_estimated { "~" } else { "" };
    known(cost.carried_tokens, |tokens| format!("{tilde}{}", grouped(tokens)))
}

fn tool(row: &AgentToolRow) -> Vec<String> {
    let AgentToolRow { tool, calls, errors, context_cost, .. } = row;
    let sub_agents = row
        .sub_agent_cost_usd
        .map(dollars)
        .or(row.sub_agent_tokens.map(|tokens| counted(tokens, "token")));
    vec![
        tool.clone(),
        grouped(*calls),
        grouped(*errors),
        known(context_cost.context_tokens, grouped),
        known(context_cost.context_method, Into::into),
        carried(context_cost),
        known(context_cost.carried_cost_usd, dollars),
        known(sub_agents, |amount| amount),
    ]
}
