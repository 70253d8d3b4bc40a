//! Agent sessions, whose figures come from an agent's recording and its servers' together.

use jiff::SignedDuration;
use serde_json::{Value, json};
use toolspan_core::ids::Key;
use toolspan_core::record::header::{Header, Target};
use toolspan_core::testing::{MESSAGES, Talk, Transcript, request, result, text};

use super::{column, header_of, json_of, words};
use crate::report::Tally;

/// An agent whose process has the id 7. A token of input costs $10 a million, or $1 from the cache.
struct Scene {
    tap: Transcript,
    talk: Talk,
    tally: Tally,
}

impl Scene {
    fn new(tools: &[&str]) -> Self {
        let tap = Transcript::tap_with(|setup| setup.prices = vec!["m=10,0,1,10".parse().unwrap()]);
        let mut talk = Talk::with_headers("Hello", &[("x-claude-code-session-id", "s1")]);
        talk.offer(tools);
        Self { tap, talk, tally: Tally::default() }
    }

    /// Runs a server under the agent. The agent's clock then goes on from the server's.
    fn serve(&mut self, name: &str, play: impl FnOnce(&mut Transcript)) {
        let header = Header { pids: vec![9, 8, 7], ..header_of(name) };
        let mut server = Transcript::with(|setup| setup.header = header.clone());
        server.now = self.tap.now;
        server.other_taps = Some(self.tap.flush().published());
        play(&mut server);
        self.tap.now = server.now;
        for event in server.finish() {
            self.tally.add(&header, &event);
        }
    }

    fn finish(mut self) -> (Value, String) {
        let header = Header {
            pids: vec![7],
            target: Target::ModelApis,
            seed: Key::ZERO,
            ..header_of("agent")
        };
        for event in self.tap.finish() {
            self.tally.add(&header, &event);
        }
        (json_of(&self.tally), self.tally.report(None).to_string())
    }
}

fn call_for(server: &mut Transcript, tool: &str, model_id: &str, tokens: usize) {
    server
        .client(request(
            1,
            "tools/call",
            json!({"name": tool, "_meta": {"claudecode/toolUseId": model_id}}),
        ))
        .flush();
    server.wait(SignedDuration::from_secs(2)).server(text(1, &words(tokens))).flush();
}

#[test]
fn the_report_leads_with_the_cost_the_time_and_the_largest_savings() {
    let mut scene = Scene::new(&["mcp__github__list", "mcp__github__file", "mcp__idle__wait"]);
    scene.serve("idle", |server| {
        server
            .client(request(0, "initialize", json!({})))
            .wait(SignedDuration::from_secs(13))
            .server(result(0, json!({})));
    });
    let Scene { tap, talk, .. } = &mut scene;
    let id = tap.send_request(MESSAGES, &talk.headers, &talk.prompt);
    tap.reply(id, 429, &json!({"error": {"type": "rate_limit_error"}}))
        .wait(SignedDuration::from_secs(1));
    talk.cached_turn(tap, (30_000, 0), &[("t1", "mcp__github__list")]);
    scene.serve("github", |server| call_for(server, "list", "t1", 5));
    let Scene { tap, talk, .. } = &mut scene;
    talk.results(&[("t1", "ok")])
        .offer(&["mcp__github__file", "mcp__github__list", "mcp__idle__wait"])
        .cached_turn(tap, (30_100, 0), &[]);

    let (report, shown) = scene.finish();
    let [session] = &report["sessions"].as_array().unwrap()[..] else { panic!("{report:#}") };
    assert_eq!(
        (&session["input_tokens"], &session["cache_lost_tokens"]),
        (&json!(60_100), &json!(30_000))
    );
    assert_eq!(
        column(&session["savings"], "kind"),
        json!(["slow_start", "cache_miss", "unused_server"])
    );
    let time = &session["time"];
    let seconds = [
        &time["start_up_seconds"]["idle"],
        &time["retry_seconds"],
        &time["tool_seconds"]["github"],
    ];
    assert_eq!(seconds.map(|seconds| seconds.as_f64().unwrap().round()), [13.0, 1.0, 2.0]);
    assert!(shown.starts_with("Session s1 of agent"), "{shown}");
    assert!(
        shown.contains("could save $0.2700 (45%): tools of the github server were reordered"),
        "{shown}"
    );
}

#[test]
fn the_tools_that_one_script_calls_share_its_result_and_a_cut_result_shows_both_sizes() {
    let mut scene = Scene::new(&["exec"]);
    scene.talk.turn(&mut scene.tap, 1000, &[("t1", "exec")]);
    scene.serve("shelf", |server| {
        call_for(server, "large", "t1", 30_000);
        call_for(server, "small", "t1", 10_000);
    });
    let Scene { tap, talk, .. } = &mut scene;
    talk.results(&[("t1", &words(4000))]).turn(tap, 5010, &[]).add("user", json!("More")).turn(
        tap,
        5030,
        &[],
    );

    let (report, _) = scene.finish();
    assert_eq!(column(&report["tools"], "context_tokens"), json!([3000, 1000]));
    assert_eq!(column(&report["tools"], "carried_tokens"), json!([6000, 2000]));
    assert_eq!(
        report["tools"][0]["cut_results"],
        json!({"count": 1, "returned_tokens": 30_000, "sent_tokens": 3000})
    );
    let message = report["findings"][0]["message"].as_str().unwrap();
    assert!(
        message.starts_with("the model was sent 3,000 tokens of large's result of 30,000"),
        "{message}"
    );
}

#[test]
fn a_result_costs_a_cache_write_once_and_a_cache_read_after_that() {
    let mut scene = Scene::new(&["big"]);
    let Scene { tap, talk, .. } = &mut scene;
    talk.cached_turn(tap, (50_000, 0), &[("t1", "big")]).results(&[("t1", &words(10_000))]);
    talk.cached_turn(tap, (60_010, 50_000), &[]).add("user", json!("More"));
    talk.cached_turn(tap, (60_500, 60_010), &[]);

    let (report, _) = scene.finish();
    let cost = |cost: &Value| (cost.as_f64().unwrap() * 1e6).round();
    let by_run = report["agent_runs"].as_array().unwrap().iter();
    let by_run = by_run.map(|run| cost(&run["tools"][0]["carried_cost_usd"]));
    assert_eq!(Vec::from_iter(by_run), [100_000.0, 10_000.0]);
    assert_eq!(cost(&report["sessions"][0]["savings"][0]["cost_usd"]), 110_000.0);
}

#[test]
fn a_sub_agents_result_is_not_charged_for_the_main_agents_turns() {
    let mut scene = Scene::new(&["Read"]);
    let Scene { tap, talk, .. } = &mut scene;
    let headers = [("x-claude-code-session-id", "s1"), ("x-claude-code-agent-id", "a1")];
    let mut sub_agent = Talk::with_headers("Look", &headers);
    sub_agent.offer(&["Read"]).turn(tap, 100, &[("s1", "Read")]);
    sub_agent.results(&[("s1", &words(5000))]).turn(tap, 5110, &[]);
    for turn in 0..10 {
        let id = format!("t{turn}");
        talk.turn(tap, 100 + turn * 510, &[(&id, "Read")])
            .results(&[(&id, &words(500 + turn as usize))]);
    }

    let (report, _) = scene.finish();
    assert_eq!(column(&report["sessions"][0]["savings"], "tokens"), json!([5000]));
}

#[test]
fn a_miss_with_no_known_cause_is_shown_as_a_loss() {
    let mut scene = Scene::new(&["Bash"]);
    let Scene { tap, talk, .. } = &mut scene;
    talk.cached_turn(tap, (30_000, 0), &[("t1", "Bash")]).results(&[("t1", "ok")]);
    talk.cached_turn(tap, (30_100, 0), &[]);
    let (_, shown) = scene.finish();
    assert!(shown.contains("lost $0.2700 (45%): the cache was not read"), "{shown}");
}

#[test]
fn the_fresh_tail_of_a_cache_that_is_read_in_blocks_does_not_raise_a_results_price() {
    let mut scene = Scene::new(&["big"]);
    let Scene { tap, talk, .. } = &mut scene;
    talk.cached_turn(tap, (1000, 0), &[("t1", "big")]).results(&[("t1", &words(10_000))]);
    talk.cached_turn(tap, (11_010, 1000), &[]).add("user", json!("More"));
    talk.cached_turn(tap, (11_030, 10_900), &[]);
    let cost = &scene.finish().0["agent_runs"][1]["tools"][0]["carried_cost_usd"];
    assert_eq!((cost.as_f64().unwrap() * 1e6).round(), 10_000.0);
}
