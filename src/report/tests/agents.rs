//! The figures of agent runs, and the summary that follows a host's exit.

use jiff::SignedDuration;
use serde_json::json;
use toolspan_core::event::Event;
use toolspan_core::ids::SpanId;
use toolspan_core::testing::{Talk, Transcript};

use super::{column, header_of, json_of, tally_of};
use crate::report::Tally;
use crate::report::agents::{ContextCost, MAX_ROWS};
use crate::report::summary::Summary;

/// Plays a run of three turns, in which `search` adds 500 tokens and then `read` adds 40.
fn run_with_two_tools() -> Vec<Event> {
    let mut tap: Transcript = Transcript::tap();
    let mut talk = Talk::new("Find it.");
    talk.turn(&mut tap, 100, &[("t1", "search")]).results(&[("t1", "Found.")]);
    talk.turn(&mut tap, 610, &[("t2", "read")]).results(&[("t2", "Read.")]);
    talk.turn(&mut tap, 660, &[]);
    tap.finish()
}

#[test]
fn a_run_is_added_up_by_turn_and_by_tool() {
    let run = &json_of(&tally_of("agent", &run_with_two_tools()))["agent_runs"][0];
    assert_eq!(
        json!([run["input_tokens"], run["output_tokens"], run["cost_usd"]]),
        json!([1370, 30, null])
    );
    assert_eq!(column(&run["turns"], "after_tools"), json!([[], ["search"], ["read"]]));
    assert_eq!(column(&run["tools"], "tool"), json!(["search", "read"]));
    assert_eq!(column(&run["tools"], "context_tokens"), json!([500, 40]));
    assert_eq!(column(&run["tools"], "carried_tokens"), json!([1000, 40]));
}

#[test]
fn the_summary_says_how_often_each_tools_results_were_sent() {
    assert_eq!(
        Summary::of(&header_of("agent"), run_with_two_tools()).lines(),
        [
            "6.0 ms: 1 run, 3 model calls, 2 tool calls",
            "1,370 tokens in and 30 out, as reported",
            "no price is known for m; run `toolspan prices update`, or give it one with --price MODEL=IN,OUT",
            "time: the model 3.0 ms, the host or the user 3.0 ms",
            "search added 500 tokens to the context (measured), sent in 2 later model calls: 1,000 input tokens",
            "read added 40 tokens to the context (measured), sent in 1 later model call: 40 input tokens",
        ]
    );
}

#[test]
fn a_sum_has_no_cost_if_one_of_its_parts_has_none() {
    let part = |cost| ContextCost {
        carried_tokens: Some(10),
        carried_cost_usd: cost,
        ..ContextCost::default()
    };
    let mut sum = ContextCost::default();
    for (cost, expected) in
        [(Some(0.25), Some(0.25)), (Some(0.5), Some(0.75)), (None, None), (Some(1.0), None)]
    {
        sum.add(&part(cost));
        assert_eq!(sum.carried_cost_usd, expected);
    }
    assert_eq!(sum.carried_tokens, Some(40));
}

#[test]
fn the_oldest_runs_are_dropped_at_the_limit() {
    let run = run_with_two_tools().into_iter().find_map(|event| match event {
        Event::Agent(run) => Some(run),
        _ => None,
    });
    let mut run = run.unwrap();
    let mut tally = Tally::default();
    for number in 0..=MAX_ROWS as u64 {
        run.start.position.own.span = SpanId((u64::MAX - number).to_be_bytes());
        run.start.time += SignedDuration::from_secs(1);
        tally.add(&header_of("agent"), &Event::Agent(run.clone()));
    }
    let runs = tally.report(None).agent_runs;
    assert_eq!(runs.len(), MAX_ROWS / 2);
    assert!(runs.is_sorted_by_key(|run| run.started));
    assert_eq!(runs.last().unwrap().started, run.start.time);
}

#[test]
fn the_summary_of_a_resumed_conversation_blames_the_results_that_it_began_with() {
    let mut talk = Talk::new("Find it.");
    talk.offer(&["mcp__shelf__search"; 10]).turn(
        &mut Transcript::<Vec<Event>>::tap(),
        100,
        &[("t1", "search")],
    );
    talk.results(&[("t1", &super::words(5000))]);
    let mut tap: Transcript = Transcript::tap();
    talk.turn(&mut tap, 5100, &[("t2", "read")]).results(&[("t2", "Read.")]);
    talk.turn(&mut tap, 5150, &[]);
    let lines = Summary::of(&header_of("agent"), tap.finish()).lines();
    assert!(lines[4].starts_with("could save") && lines[4].contains("earlier results of search"));
    assert_eq!(lines.len(), 5, "no other tool is blamed, and no server called unused: {lines:?}");
}
