//! Picks the recorded calls that `toolspan replay` is to send again.

use std::collections::{BTreeMap, VecDeque};

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use log::warn;
use serde_json::{Map, Value};
use toolspan_core::event::{Event, Operation, Outcome};
use toolspan_core::ids::SpanId;
use toolspan_core::redact::MASK;
use toolspan_core::text::printable;
use toolspan_store::feed::Feed;

use crate::cli::inputs::note_unknown_names;
use crate::client::{Answer, weight};
use crate::compare::replay::Attempt;

/// The name by which `replay` introduces itself to servers.
pub const CLIENT: &str = "toolspan-replay";
/// The most calls that are replayed. The latest are kept.
const MAX_CALLS: usize = 1000;

pub struct RecordedCall {
    pub tool: String,
    pub span: SpanId,
    /// Its arguments, or why it cannot be sent again.
    pub arguments: Result<Map<String, Value>, &'static str>,
    pub attempt: Attempt,
    time: Timestamp,
}

#[derive(Default)]
struct Group {
    calls: VecDeque<RecordedCall>,
    left_out: u64,
}

/// Gives one server's calls, in the order that they began. `live` is the name of the server to send to.
pub fn read(
    mut feed: Feed,
    tool: Option<&str>,
    span: Option<&str>,
    live: &str,
) -> Result<Vec<RecordedCall>> {
    // For each server, the calls of other clients, and those of earlier replays.
    let mut servers = BTreeMap::<String, [Group; 2]>::new();
    for replayed in &mut feed {
        let Event::Operation(operation) = &replayed.event else { continue };
        let Some(call) = RecordedCall::of(operation) else { continue };
        if tool.is_none_or(|tool| call.tool == tool)
            && span.is_none_or(|span| call.span.to_string().starts_with(&span.to_lowercase()))
        {
            let groups = servers.entry(replayed.header.server.clone()).or_default();
            groups[usize::from(operation.client_name() == Some(CLIENT))].add(call);
        }
    }
    feed.settings.progress.finish_and_clear();
    let names = printable(&Vec::from_iter(servers.keys().cloned()).join(", "));
    let [others, replays] = match (servers.remove(live), servers.pop_first(), span) {
        (Some(groups), ..) => groups,
        (None, Some((_, groups)), _) if servers.is_empty() => groups,
        (None, Some(_), _) => bail!("there are calls to {names}; choose one with --server"),
        (None, None, Some(span)) => bail!("--span {span}: found no such tool call"),
        (None, None, None) => {
            note_unknown_names(&feed);
            bail!("found no tool call to replay; name a tee log, or look further back with --since")
        }
    };
    // Replaying the replays too would double the calls each time.
    let Group { calls, left_out } = if others.calls.is_empty() { replays } else { others };
    if let Some(span) = span {
        ensure!(calls.len() == 1, "--span {span} matches several calls; give more of the id");
    }
    if left_out > 0 {
        warn!("replaying the last {MAX_CALLS} calls, and not the {left_out} before them");
    }
    let mut calls = Vec::from(calls);
    calls.sort_by_key(|call| call.time);
    Ok(calls)
}

impl Group {
    fn add(&mut self, call: RecordedCall) {
        if self.calls.len() == MAX_CALLS {
            self.calls.pop_front();
            self.left_out += 1;
        }
        self.calls.push_back(call);
    }
}

impl RecordedCall {
    fn of(operation: &Operation) -> Option<Self> {
        let Operation { opening, ending, .. } = operation;
        if !operation.is_tool_call() || opening.earlier_rounds > 0 {
            return None;
        }
        let answer = ending.content.as_deref().and_then(Answer::parse);
        // The recording may hold only an estimate, which would look like a change beside an exact count.
        let tokens = answer.as_ref().and_then(|answer| weight::of_result(answer.json()));
        Some(Self {
            tool: opening.request.tool.clone()?,
            span: opening.position.own.span,
            arguments: arguments(operation),
            attempt: Attempt {
                outcome: ending.outcome,
                answer,
                tokens: tokens.or(operation.response().and_then(|response| response.tokens)),
                seconds: operation.seconds(),
            },
            time: opening.time,
        })
    }
}

fn arguments(call: &Operation) -> Result<Map<String, Value>, &'static str> {
    match call.ending.outcome {
        Outcome::InputRequired => return Err("it asked for input, which toolspan cannot give"),
        Outcome::Task => return Err("it ran as a task, so it has no result to compare"),
        Outcome::Unobserved => return Err("toolspan did not see how it ended"),
        _ => {}
    }
    let Some(body) = &call.opening.content else {
        return Err("its arguments were not kept; record with --capture-content or --tee FILE");
    };
    let Ok(request) = serde_json::from_str::<Value>(body) else {
        return Err("its arguments were not kept whole; send them with `toolspan call --args`");
    };
    match &request["params"]["arguments"] {
        arguments if arguments.to_string().contains(MASK) => {
            Err("its arguments were masked; to keep them, record with --no-redact too")
        }
        Value::Object(arguments) => Ok(arguments.clone()),
        Value::Null => Ok(Map::new()),
        _ => Err("its arguments are not a JSON object"),
    }
}
