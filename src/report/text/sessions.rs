//! The top of the report: what the latest agent session cost and what to change, and a list of the sessions.

use toolspan_core::text::{counted, dollars, duration, grouped, printable};

use super::layout::{billed, known, left_out, local_time, name, table};
use crate::report::sessions::SessionRow;

const MAX_SESSIONS: usize = 10;

pub fn sections(sessions: &[SessionRow]) -> impl Iterator<Item = String> {
    sessions.last().map(answer).into_iter().chain((sessions.len() > 1).then(|| list(sessions)))
}

fn answer(session: &SessionRow) -> String {
    let counts = [
        (session.runs, "run"),
        (session.sub_agents, "sub-agent"),
        (session.model_calls, "model call"),
        (session.compactions, "compaction"),
    ];
    let counts: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, noun)| counted(*count, noun))
        .collect();
    let quota = session.quota.iter().map(|(window, used)| {
        format!("{:.0}% of the account's {window} quota is used", used * 100.0)
    });
    let cost = session.cost_usd.map(|cost| format!("{} at list price, in ", dollars(cost)));
    let time = format!("{}: {}", duration(session.seconds), session.time.describe());
    let savings = session.largest_savings().iter();
    let lines: String = [cost.unwrap_or_default() + &time]
        .into_iter()
        .chain(savings.flat_map(|it| [it.describe(), format!("  {}", it.advice)]))
        .chain(quota)
        .map(|line| format!("\n  {}", printable(&line)))
        .collect();
    format!(
        "Session {} of {} at {}: {}{lines}",
        name(&session.id),
        name(&session.agent),
        local_time(session.started),
        counts.join(", ")
    )
}

fn list(sessions: &[SessionRow]) -> String {
    let row = |row: &SessionRow| {
        vec![
            row.id.clone(),
            row.agent.clone(),
            local_time(row.started),
            duration(row.seconds),
            grouped(row.runs),
            billed(row.input_tokens, row.calls_without_usage),
            billed(row.output_tokens, row.calls_without_usage),
            known(row.cost_usd, dollars),
            known(row.cache_lost_cost_usd, dollars),
        ]
    };
    let headings = [
        "SESSION ",
        "AGENT ",
        "STARTED ",
        "TIME",
        "RUNS",
        "INPUT",
        "OUTPUT",
        "COST",
        "CACHE MISSES",
    ];
    format!(
        "Agent sessions; choose one with --session\n{}{}",
        table(&headings, sessions.iter().rev().take(MAX_SESSIONS).rev().map(row)),
        left_out(sessions.len(), MAX_SESSIONS, "session")
    )
}
