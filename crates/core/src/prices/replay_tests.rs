use serde_json::json;

use super::Price;
use crate::analysis::Replay;
use crate::event::Event;
use crate::record::Record;
use crate::testing::{MESSAGES, Talk, Transcript};

/// Plays a run in which every call spans two segments. Gives its events and its segments.
fn play(prices: Vec<Price>) -> (Vec<Event>, Vec<String>) {
    let mut tap: Transcript = Transcript::tap_with(|setup| {
        setup.prices = prices;
        setup.segment_bytes = 1;
    });
    let mut talk = Talk::new("Go");
    for (turn, id) in [(1, "a"), (2, "b"), (3, "c")] {
        let exchange = tap.send_request(MESSAGES, &[], &talk.prompt);
        tap.flush();
        let content = json!([{"type": "tool_use", "id": id, "name": "read", "input": {}}]);
        let usage = json!({"input_tokens": turn * 1000, "output_tokens": 10});
        let reply = json!({"content": content, "stop_reason": "tool_use", "usage": usage});
        tap.reply(exchange, 200, &reply).flush();
        talk.add("assistant", content).results(&[(id, "some text")]);
    }
    (tap.finish(), tap.segments)
}

fn replay(segments: &[String]) -> Vec<Event> {
    let mut replay = Replay::default().with_prices(Some(prices().into()));
    let lines = segments.iter().flat_map(|segment| segment.lines());
    let records = lines.filter_map(|line| Record::parse(line).unwrap());
    records.flat_map(|record| replay.feed(record)).map(|replayed| replayed.event).collect()
}

fn prices() -> Vec<Price> {
    vec!["m=3,15".parse().unwrap()]
}

/// The cost of each model call, and each run's cost and carried cost.
fn costs(events: &[Event]) -> Vec<Option<f64>> {
    let of = |event: &Event| match event {
        Event::Model(call) => vec![call.response.cost.map(|cost| cost.total)],
        Event::Agent(run) => vec![run.totals.whole_cost(), run.totals.carried["read"].cost],
        _ => Vec::new(),
    };
    events.iter().flat_map(of).collect()
}

#[test]
fn a_run_priced_later_has_the_live_totals_across_segments() {
    let live = costs(&play(prices()).0);
    assert!(live.len() == 5 && live.iter().all(Option::is_some), "{live:?}");
    for recorded_with in [Vec::new(), vec!["m=1,1".parse().unwrap()]] {
        let segments = play(recorded_with).1;
        assert!(segments.len() > 6);
        assert_eq!(costs(&replay(&segments)), live);
    }
}

#[test]
fn a_call_is_priced_even_if_the_segment_with_its_request_is_gone() {
    let segments = play(Vec::new()).1;
    let first_reply = segments.iter().position(|it| it.contains("model_response")).unwrap();
    assert!(!segments[first_reply].contains("model_request"));
    assert_eq!(costs(&replay(&segments[first_reply..])), costs(&play(prices()).0));
}
