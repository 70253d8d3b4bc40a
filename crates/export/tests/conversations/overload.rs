//! What is given up when the observer falls behind.

use toolspan_core::observation::{Load, Loss, Observation, Stream};

use super::*;

#[test]
fn overload_gives_up_exact_counts_and_then_bodies() {
    let mut talk = Transcript::with(|setup| setup.header.spans.capture_content = true);
    for load in [Load::Light, Load::Heavy, Load::Critical] {
        talk.load = load;
        talk.client(call(1, "t")).server(text(1, "words"));
    }
    let seen = talk.finish();
    let expected = |method, content: Option<&str>| json!({"toolspan.tokens.method": method, "gen_ai.tool.call.arguments": content});
    seen.assert_has(0, expected("o200k_base", Some(r#"{"city":"Oslo"}"#)));
    seen.assert_has(1, expected("heuristic", Some(r#"{"city":"Oslo"}"#)));
    seen.assert_has(2, expected("heuristic", None));
}

#[test]
fn a_flood_of_large_results_is_skimmed_and_every_call_is_still_counted() {
    let mut talk = Transcript::new();
    let prose = include_str!("../../LICENSE-APACHE").repeat(6);
    for id in 0..100 {
        talk.client(call(id, "t")).server(text(id, &prose));
    }
    let seen = talk.finish();
    let count = |index: usize| attribute(&seen.spans[index], "toolspan.tokens.result").unwrap();
    let [exact, skimmed] = [0, 99].map(|index| count(index).parse::<f64>().unwrap());
    assert!((skimmed / exact - 1.0).abs() < 0.25);
    seen.assert_has(0, json!({"toolspan.tokens.method": "o200k_base"}));
    seen.assert_has(99, json!({"toolspan.tokens.method": "heuristic"}));
    let bytes = text(99, &prose).to_string().len();
    seen.assert_has(99, json!({"toolspan.response.bytes": bytes, "toolspan.truncated": null}));
}

#[test]
fn what_cannot_be_skimmed_is_cut_only_when_the_queue_is_nearly_full() {
    let mut talk = Transcript::new();
    let rows =
        json!({"jsonrpc": "2.0", "id": 1, "result": {"structuredContent": vec!["row"; 9999]}});
    for load in [Load::Heavy, Load::Critical] {
        talk.load = load;
        talk.client(call(1, "t")).server(rows.clone());
    }
    let seen = talk.finish();
    seen.assert_has(0, json!({"toolspan.outcome": "ok", "toolspan.truncated": null}));
    seen.assert_has(1, json!({"toolspan.outcome": "ok", "toolspan.truncated": true}));
    assert_eq!(seen.problems.len(), 1, "only the one that was counted is known to be large");
}

#[test]
fn overload_blames_no_peer_for_a_batch_or_a_broken_line() {
    let mut talk = Transcript::new();
    talk.load = Load::Critical;
    talk.client(call(1, "t")).server(json!([text(1, &"x".repeat(20_000))]));
    let stream = Stream::Stdout;
    talk.see(Observation::Bytes(stream, br#"{"json"#.into()))
        .see(Observation::Lost(stream, Loss::of_bytes(9)));
    let seen = talk.finish();
    assert_eq!(seen.outline(), ["execute_tool t #1: ok", "findings"]);
    assert_eq!(seen.problems, [Problem::Gap { bytes: 9, calls: 0 }]);
}

fn unread_calls(problems: &[Problem]) -> u64 {
    let calls =
        |problem: &Problem| if let Problem::Gap { calls, .. } = problem { *calls } else { 0 };
    problems.iter().map(calls).sum()
}

#[test]
fn calls_whose_replies_were_lost_do_not_pile_up() {
    let mut talk = Transcript::new();
    talk.load = Load::Critical;
    for id in 0..1500 {
        talk.client(call(id, "t"));
        if id % 500 == 499 {
            talk.see(Observation::Lost(Stream::Stdout, Loss::of_bytes(9)));
        }
    }
    let ended = talk.so_far().outline();
    assert_eq!(ended.len(), 500);
    assert_eq!(ended[499], "execute_tool t #499: unobserved");
    talk.server(text(500, "")).server(text(0, ""));
    let seen = talk.so_far();
    assert_eq!(seen.outline(), ["execute_tool t #500: ok"]);
    assert_eq!(seen.problems, []);
}

#[test]
fn out_of_time_the_line_in_hand_is_read_and_later_calls_are_counted() {
    let mut talk = Transcript::new();
    let lines = (1..=3).map(|id| format!("{}\n", call(id, "t"))).collect::<String>();
    for chunk in lines.as_bytes().chunks(20) {
        talk.see(Observation::Bytes(Stream::Stdin, chunk.into()));
        talk.load = Load::OutOfTime;
    }
    talk.server(text(1, "")).server(request(1, "ping", json!({})));
    talk.see(Observation::Lost(Stream::Stdin, Loss { bytes: 900, calls: 10 }));
    let seen = talk.finish();
    assert_eq!(seen.outline(), ["execute_tool t #1: unobserved"]);
    assert_eq!(unread_calls(&seen.problems), 13);
    let recorded = Observed::of_recording(&talk.segments.concat());
    assert_eq!(unread_calls(&recorded.problems), 13);
}
