//! Misses of the prompt cache, with their causes and their cost.

use toolspan_core::record::layout::MissCause;

use super::*;

const TOOLS: [&str; 4] = ["Bash", "mcp__github__list", "mcp__github__file", "mcp__files__read"];
const SESSION: (&str, &str) = ("x-claude-code-session-id", "s1");
const CAUSE: &str = "toolspan.cache.miss_cause";

/// A cache read costs $1 for a million tokens, and a write costs $11.
fn tap(earlier_recording: String) -> Transcript {
    Transcript::tap_with(|setup| {
        setup.prices = vec!["m*=10,50,1,11".parse().unwrap()];
        setup.earlier_recording = earlier_recording;
        setup.segment_bytes = 0;
    })
}

/// Two turns that leave 100,000 tokens in the cache, and the user's next prompt.
fn warmed(tap: &mut Transcript) -> Talk {
    let mut talk = Talk::with_headers("Hello", &[SESSION]);
    talk.offer(&TOOLS).cached_turn(tap, (90_000, 0), &[("t1", "Bash")]).results(&[("t1", "ok")]);
    talk.cached_turn(tap, (100_000, 90_000), &[]).add("user", json!("More"));
    tap.flush();
    talk
}

/// The spans after `change`, if the next turn reads so many tokens from the cache.
fn after(change: impl FnOnce(&mut Talk, &mut Transcript), read: u64) -> Observed {
    let mut tap = tap(String::new());
    let mut talk = warmed(&mut tap);
    change(&mut talk, &mut tap);
    talk.cached_turn(&mut tap, (100_100, read), &[]);
    let seen = tap.finish();
    assert_eq!(Observed::of_recording(&tap.segments.concat()), seen);
    seen
}

#[test]
fn a_miss_names_what_changed_and_what_it_cost() {
    type Change = fn(&mut Value);
    let changes: [(Change, _); 5] = [
        (|prompt| prompt["system"] = json!("It is noon."), MissCause::Instructions),
        (|prompt| prompt["messages"][0]["content"] = json!("Hi"), MissCause::Messages),
        (|prompt| prompt["model"] = json!("m2"), MissCause::Model),
        (|prompt| prompt["thinking"] = json!({"type": "adaptive"}), MissCause::Settings),
        (|_| {}, MissCause::Unknown),
    ];
    for (change, cause) in changes {
        let seen = after(|talk, _| change(&mut talk.prompt), 20_000);
        assert_eq!(seen.values(CAUSE), [cause.name()]);
        assert_eq!(seen.problems, [Problem::CacheMiss { cause, tokens: 80_000 }]);
        let cost: f64 = seen.values("toolspan.cache.lost_cost_usd")[0].parse().unwrap();
        assert!((cost - 0.8).abs() < 1e-9, "{cost}");
    }
}

#[test]
fn a_change_of_tools_names_the_server() {
    let [bash, list, file, read] = TOOLS;
    for (tools, expected) in [
        (&[bash, file, list, read][..], ["github", "reordered"]),
        (&[bash, read, list, file], ["github", "reordered"]),
        (&[bash, list, file], ["files", "removed"]),
        (&[bash, list, read], ["github", "removed"]),
        (&[bash, list, file, read, "mcp__db__query"], ["db", "added"]),
        (&[bash, list, file, "mcp__files__write"], ["files", "changed"]),
    ] {
        let seen = after(|talk, _| _ = talk.offer(tools), 0);
        let named = ["toolspan.cache.server", "toolspan.cache.tools_change"]
            .map(|name| seen.values(name).concat());
        assert_eq!((named, seen.values(CAUSE)), (expected.map(String::from), vec!["tools".into()]));
    }
}

#[test]
fn a_change_that_costs_nothing_is_no_miss() {
    assert_eq!(after(|talk, _| _ = talk.offer(&["Bash"]), 100_000).values(CAUSE), [""; 0]);
    assert_eq!(after(|_, _| {}, 99_000).values(CAUSE), [""; 0]);
}

#[test]
fn expiry_shows_its_cost_but_is_no_finding_and_a_longer_lifetime_is_honoured() {
    for (ttl, minutes, cause) in
        [(None, 6, "expired"), (Some("1h"), 6, "tools"), (Some("1h"), 61, "expired")]
    {
        let mut tap = tap(String::new());
        let mut talk = Talk::with_headers("Hello", &[SESSION]);
        talk.prompt["cache_control"] = json!({"type": "ephemeral", "ttl": ttl});
        talk.offer(&TOOLS).cached_turn(&mut tap, (50_000, 0), &[]).add("user", json!("More"));
        tap.wait(SignedDuration::from_mins(minutes));
        talk.offer(&["Bash"]).cached_turn(&mut tap, (50_100, 0), &[]);
        let seen = tap.finish();
        assert_eq!(
            [seen.values(CAUSE), seen.values("toolspan.cache.lost_tokens")],
            [[cause], ["50000"]]
        );
        assert_eq!(seen.problems.is_empty(), cause == "expired");
    }
}

#[test]
fn a_sub_agents_start_a_side_call_and_a_compaction_are_no_faults() {
    let class = |name| ("x-claude-code-request-class", name);
    let mut tap = tap(String::new());
    let mut main = warmed(&mut tap);
    Talk::with_headers("Look", &[SESSION, ("x-claude-code-agent-id", "a")])
        .offer(&["Bash"])
        .cached_turn(&mut tap, (9000, 0), &[]);
    Talk::with_headers("A title?", &[SESSION, class("auxiliary")]).cached_turn(
        &mut tap,
        (5000, 0),
        &[],
    );
    main.cached_turn(&mut tap, (100_100, 100_000), &[]).add("user", json!("Summarise"));
    main.headers.push(class("compaction"));
    main.cached_turn(&mut tap, (101_000, 20_000), &[]);
    let mut compacted = Talk::with_headers(
        "The summary is long, and says a great deal about all that was done so far.",
        &[SESSION],
    );
    compacted.offer(&TOOLS).add("assistant", json!("Ok")).add("user", json!("Go on")).cached_turn(
        &mut tap,
        (80_000, 20_000),
        &[],
    );
    let seen = tap.finish();
    assert_eq!((seen.values(CAUSE), &seen.problems), (vec![], &vec![]));
    assert_eq!(seen.values("toolspan.compaction"), ["summary", "applied"]);
    assert!(seen.values("session.id").iter().all(|id| id == "s1"));
}

#[test]
fn a_miss_is_found_across_a_restart_of_the_host() {
    let mut first = tap(String::new());
    let mut talk = warmed(&mut first);
    first.finish();
    let mut second = tap(first.segments.last().unwrap().clone());
    talk.prompt["system"] = json!("It is noon.");
    talk.cached_turn(&mut second, (100_100, 0), &[]);
    assert_eq!(
        second.finish().problems,
        [Problem::CacheMiss { cause: MissCause::Instructions, tokens: 100_000 }]
    );
}

#[test]
fn a_best_effort_cache_is_blamed_only_with_a_cause_and_the_providers_own_comes_first() {
    for (reason, cause, is_finding) in
        [(None, "unknown", false), (Some("verbosity_changed"), "settings", true)]
    {
        let mut tap = tap(String::new());
        let reply = |id, input, reason: Option<&str>| {
            let usage = json!({"input_tokens": input, "input_tokens_details": {"cached_tokens": 0}, "output_tokens": 10});
            json!({"id": id, "status": "completed", "usage": usage, "prompt_cache_diagnostics": {"reason": reason}})
        };
        let url = "https://api.openai.com/v1/responses";
        tap.exchange(url, &[], &json!({"model": "m", "input": "Hi"}), &reply("r1", 10_000, None));
        tap.exchange(
            url,
            &[],
            &json!({"model": "m", "input": "More", "previous_response_id": "r1"}),
            &reply("r2", 10_100, reason),
        );
        let seen = tap.finish();
        assert_eq!(
            [seen.values(CAUSE), seen.values("toolspan.cache.lost_tokens")],
            [[cause], ["10000"]]
        );
        assert_eq!(seen.problems.len(), usize::from(is_finding));
    }
}

#[test]
fn a_subscriptions_quota_is_kept() {
    let mut tap = tap(String::new());
    let id = tap.send_request(MESSAGES, &[], &Talk::new("Hi").prompt);
    tap.respond_with(id, 200, &[("anthropic-ratelimit-unified-5h-utilization", "0.42")]).end(id);
    assert_eq!(tap.finish().values("toolspan.quota.5h.utilization"), ["0.42"]);
}

#[test]
fn shorter_instructions_in_a_resumed_conversation_are_a_miss() {
    let headers = [("x-claude-code-session-id", "s1")];
    let mut first: toolspan_core::testing::Transcript = toolspan_core::testing::Transcript::tap();
    let mut talk = Talk::with_headers("Hello", &headers);
    talk.offer(&["Read"]).prompt["messages"][0] = json!({"role": "system", "content": "Be slow."});
    talk.add("user", json!("word ".repeat(8000))).cached_turn(&mut first, (12_000, 0), &[]);
    first.finish();
    let mut second =
        Transcript::tap_with(|setup| setup.earlier_recording = first.segments.concat());
    talk.prompt["messages"][0]["content"] = json!("Go.");
    talk.add("user", json!("More")).cached_turn(&mut second, (10_000, 2000), &[]);
    let seen = second.finish();
    assert_eq!(
        [seen.values("toolspan.cache.miss_cause"), seen.values("toolspan.cache.lost_tokens")],
        [["instructions"], ["8000"]]
    );
}
