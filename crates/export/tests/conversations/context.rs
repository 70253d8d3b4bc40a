//! What fills a model's input, and which tool is blamed for it.

use toolspan_core::event::Event;
use toolspan_core::event::agent::ModelCall;

use super::*;

type Tap = toolspan_core::testing::Transcript;

const SESSION: (&str, &str) = ("x-claude-code-session-id", "s1");

fn model_calls(events: &[Event]) -> Vec<&ModelCall> {
    events
        .iter()
        .filter_map(|event| if let Event::Model(call) = event { Some(&**call) } else { None })
        .collect()
}

#[test]
fn the_parts_add_up_to_the_bill_and_a_deferred_definition_counts_once_it_is_loaded() {
    let (mut tap, mut talk) = (Tap::tap(), Talk::new("Hello"));
    talk.offer(&["Bash", "mcp__github__list", "mcp__files__read"]).prompt["tools"][2]["defer_loading"] =
        json!(true);
    talk.turn(&mut tap, 1000, &[("t1", "ToolSearch")]);
    let reference = json!([{"type": "tool_reference", "tool_name": "mcp__files__read"}]);
    talk.add("user", json!([{"type": "tool_result", "tool_use_id": "t1", "content": reference}]))
        .turn(&mut tap, 1500, &[]);
    let events = tap.finish();
    let servers = model_calls(&events).into_iter().map(|call| {
        let parts = call.context.as_ref().unwrap();
        let sum =
            parts.instructions + parts.definition_tokens() + parts.results + parts.conversation;
        assert_eq!(Some(sum), call.response.usage.input);
        Vec::from_iter(parts.definitions.keys().cloned()).join(" ")
    });
    assert_eq!(Vec::from_iter(servers), ["(host) github", "(host) files github"]);
}

#[test]
fn a_resumed_conversation_still_carries_its_earlier_results() {
    let (mut first, mut talk) = (Tap::tap(), Talk::with_headers("Hello", &[SESSION]));
    talk.offer(&["huge", "small"]).turn(&mut first, 400, &[("t1", "huge")]);
    talk.results(&[("t1", &"word ".repeat(20_000))])
        .turn(&mut first, 20_410, &[])
        .add("user", json!("More"));
    first.finish();
    for is_recorded in [true, false] {
        let mut second = Tap::tap_with(|setup| {
            if is_recorded {
                setup.earlier_recording = first.segments.concat();
            }
        });
        let mut talk = talk.clone();
        talk.turn(&mut second, 20_430, &[("t2", "small")]).results(&[("t2", "ok")]).turn(
            &mut second,
            20_490,
            &[],
        );
        let events = second.finish();
        let carried = &model_calls(&events)[1].carried;
        assert_eq!((carried["small"].tokens, carried["huge"].is_estimated), (50, !is_recorded));
        assert!(
            carried["huge"].tokens.abs_diff(20_000) <= if is_recorded { 0 } else { 400 },
            "{carried:?}"
        );
    }
}

#[test]
fn each_sub_agents_cost_goes_to_the_call_that_started_it() {
    let mut tap = Transcript::tap_with(|setup| setup.prices = vec!["m=1000000,0".parse().unwrap()]);
    let mut main = Talk::with_headers("Hello", &[SESSION]);
    let calls = json!(["North", "South"].map(
        |task| json!({"type": "tool_use", "id": task, "name": "Agent", "input": {"prompt": task}})
    ));
    let reply = json!({"content": calls, "stop_reason": "tool_use", "usage": {"input_tokens": 100, "output_tokens": 10}});
    tap.exchange(MESSAGES, &main.offer(&["Agent"]).headers.clone(), &main.prompt, &reply);
    for (task, input) in [("South", 7), ("North", 3)] {
        Talk::with_headers(task, &[SESSION, ("x-claude-code-agent-id", task)])
            .offer(&["Bash"])
            .turn(&mut tap, input, &[]);
    }
    main.add("assistant", calls).results(&[("North", "Cold"), ("South", "Warm")]).turn(
        &mut tap,
        200,
        &[],
    );
    let seen = tap.finish();
    assert_eq!(
        [seen.values("gen_ai.tool.call.id"), seen.values("toolspan.cost.sub_agent.usd")],
        [["North", "South"], ["3", "7"]]
    );
}

#[test]
fn the_same_read_with_the_same_large_result_is_a_finding() {
    let (page, other) = ("word ".repeat(500), "other ".repeat(500));
    for (tool, results, is_repeat) in [
        ("mcp__docs__page", [&*page, &page], true),
        ("mcp__docs__page", [&page, &other], false),
        ("mcp__docs__page", ["ok", "ok"], false),
        ("Bash", [&page, &page], false),
        ("mcp__browser__browser_click", [&page, &page], false),
    ] {
        let (mut tap, mut talk) = (Transcript::tap(), Talk::new("Hello"));
        talk.turn(&mut tap, 100, &[("t1", tool)]).results(&[("t1", results[0])]);
        talk.turn(&mut tap, 700, &[("t2", tool)]).results(&[("t2", results[1])]).turn(
            &mut tap,
            1300,
            &[],
        );
        assert_eq!(
            matches!(tap.finish().problems[..], [Problem::RepeatedRead { .. }]),
            is_repeat,
            "{tool}"
        );
    }
}

#[test]
fn a_servers_start_is_measured_from_the_first_request_though_the_client_gave_up_on_it() {
    for (seconds, problems) in [(13, vec![Problem::SlowStart]), (2, vec![])] {
        let mut talk = Transcript::new();
        talk.client(request(0, "server/discover", json!({})))
            .wait(SignedDuration::from_secs(seconds));
        talk.client(request(1, "initialize", json!({}))).server(result(1, json!({})));
        let seen = talk.finish();
        assert_eq!(
            (seen.values("toolspan.time.start_up"), seen.problems),
            (vec![format!("{seconds}.002")], problems)
        );
    }
}

#[test]
fn the_records_of_a_long_session_do_not_grow_with_its_history() {
    let (mut tap, mut talk) = (Tap::tap(), Talk::new("Hello"));
    let mut sizes = Vec::new();
    for turn in 100..600 {
        let id = format!("t{turn}");
        talk.cached_turn(&mut tap, (turn * 100, turn * 100 - 100), &[(&id, "Bash")])
            .results(&[(&id, "ok")]);
        sizes.push(tap.segments[0].len());
    }
    let (early, late) = (sizes[11] - sizes[10], sizes[499] - sizes[498]);
    assert!(late < early + early / 10, "{early} and {late}");
    let state = tap.observer.segment_opening(tap.now).unwrap();
    assert!(state.len() < 20, "{} records", state.len());
}

#[test]
fn a_sub_agent_that_is_still_at_work_has_no_cost_on_its_tool_call() {
    let mut tap = Transcript::tap_with(|setup| setup.prices = vec!["m=1,1".parse().unwrap()]);
    let mut main = Talk::with_headers("Hello", &[SESSION]);
    main.offer(&["Agent"]).turn(&mut tap, 100, &[("t1", "Agent")]);
    let mut sub_agent = Talk::with_headers("Look", &[SESSION, ("x-claude-code-agent-id", "a1")]);
    sub_agent.offer(&["Bash"]).turn(&mut tap, 50, &[("s1", "Bash")]);
    main.results(&[("t1", "Started.")]).turn(&mut tap, 200, &[]);
    assert_eq!(tap.finish().values("toolspan.cost.sub_agent.usd"), [""; 0]);
}

#[test]
fn a_message_between_agents_is_not_taken_for_an_image() {
    let content = json!([
        {"type": "input_text", "text": "Payload:"},
        {"type": "encrypted_content", "encrypted_content": "gAAAA"},
    ]);
    let input = json!([{"type": "agent_message", "content": content}]);
    let request = json!({"model": "m", "instructions": "word ".repeat(1000), "input": input});
    let reply = json!({"status": "completed", "usage": {"input_tokens": 1010, "output_tokens": 1}});
    let mut tap = Tap::tap();
    tap.exchange(toolspan_core::testing::RESPONSES, &[], &request, &reply);
    let events = tap.finish();
    assert!(model_calls(&events)[0].context.as_ref().unwrap().conversation < 20);
}

#[test]
fn a_tool_that_the_host_adds_by_itself_counts_as_its_definition() {
    let (mut tap, mut talk) = (Tap::tap(), Talk::new("Hello"));
    talk.offer(&["mcp__files__read"]).prompt["tools"][0]["defer_loading"] = json!(true);
    let reference = json!({"type": "tool_reference", "name": "mcp__files__read"});
    talk.add("system", json!([{"type": "tool_addition", "tool": reference}]));
    talk.turn(&mut tap, 200, &[]);
    let events = tap.finish();
    assert!(model_calls(&events)[0].context.as_ref().unwrap().definitions["files"].tokens > 150);
}
