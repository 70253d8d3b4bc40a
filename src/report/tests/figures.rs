//! The figures of tools, servers and findings.

use jiff::Timestamp;
use serde_json::json;
use toolspan_core::event::{Event, Finding, Problem};
use toolspan_core::observation::Load;
use toolspan_core::testing::{Transcript, call, error, request, result};

use super::{Session, add_all, column, json_of, tally_of};
use crate::report::Tally;
use crate::report::findings::MAX_GROUPS;
use crate::report::maps::{MAX_TOOLS, tool_entry};

#[test]
fn percentiles_are_durations_that_occurred() {
    for (calls, expected) in [(1, [10.0; 3]), (2, [10.0, 20.0, 20.0]), (20, [100.0, 190.0, 200.0])]
    {
        let mut session = Session::default();
        for number in (1..=calls).rev() {
            session.succeed("read", number * 10, 1);
        }
        let row = &json_of(&session.tally())["tools"][0];
        assert_eq!(row["calls"], calls);
        assert_eq!(json!([row["p50_ms"], row["p95_ms"], row["max_ms"]]), json!(expected));
    }
}

#[test]
fn tool_errors_and_protocol_errors_both_count() {
    let mut session = Session::default();
    session.succeed("read", 5, 1).fail("read", 5).call("read", 5, error(1, -32603, "broken"));
    let row = &json_of(&session.tally())["tools"][0];
    assert_eq!(json!([row["calls"], row["errors"]]), json!([3, 2]));
}

#[test]
fn an_unanswered_call_is_an_error_without_a_latency() {
    let mut session = Session::default();
    session.0.client(call(1, "read"));
    let row = &json_of(&session.tally())["tools"][0];
    assert_eq!(json!([row["calls"], row["errors"], row["max_ms"]]), json!([1, 1, null]));
}

#[test]
fn a_call_with_two_input_rounds_counts_once() {
    let mut session = Session::default();
    session.call(
        "read",
        5,
        result(1, json!({"resultType": "input_required", "requestState": "s"})),
    );
    let mut second = call(2, "read");
    second["params"]["requestState"] = json!("s");
    session.0.client(second).server(result(2, json!({"content": []})));
    let row = &json_of(&session.tally())["tools"][0];
    assert_eq!(json!([row["calls"], row["errors"]]), json!([1, 0]));
}

#[test]
fn tools_are_ranked_by_result_tokens_with_a_share_and_a_rounded_mean() {
    let mut session = Session::default();
    session.succeed("a", 5, 12).succeed("a", 5, 13).succeed("b", 5, 75);
    let tools = &json_of(&session.tally())["tools"];
    assert_eq!(column(tools, "tool"), json!(["b", "a"]));
    assert_eq!(column(tools, "result_tokens"), json!([75, 25]));
    assert_eq!(column(tools, "result_share"), json!([0.75, 0.25]));
    assert_eq!(column(tools, "mean_result_tokens"), json!([75, 13]));
}

#[test]
fn uncalled_tools_are_listed_with_the_largest_definition_first() {
    let mut session = Session::default();
    session.list(&[("a", "Short."), ("b", "This one is a good deal longer."), ("used", "")]);
    let report = json_of(&session.succeed("used", 5, 1).tally());
    let server = &report["servers"][0];
    assert_eq!(server["listed_tools"], 3);
    assert_eq!(server["uncalled_tools"], json!(["b", "a"]));
    let used = report["tools"][0]["definition_tokens"].as_u64().unwrap();
    assert_eq!(server["definition_tokens"], server["uncalled_tokens"].as_u64().unwrap() + used);
}

#[test]
fn a_report_on_one_tool_says_who_lists_it_or_suggests_a_name() {
    let tally = Session::default().list(&[("read_file", ""), ("search", "")]).tally();
    let found = json!(tally.report(Some("search")));
    assert_eq!(column(&found["tools"], "tool"), json!(["search"]));
    assert_eq!(
        found["lookup"],
        json!({"tool": "search", "listed_by": ["files"], "near_names": []})
    );
    let misspelt = json!(tally.report(Some("read_fil")));
    assert_eq!(misspelt["servers"], json!([]));
    assert_eq!(misspelt["lookup"]["near_names"], json!(["read_file"]));
}

#[test]
fn tools_beyond_the_limit_share_one_entry() {
    let mut calls = std::collections::BTreeMap::<String, u64>::new();
    for number in (0..MAX_TOOLS + 2).chain([0]) {
        *tool_entry(&mut calls, &number.to_string()) += 1;
    }
    assert_eq!((calls.len(), calls["0"], calls["(other)"]), (MAX_TOOLS + 1, 2, 2));
}

#[test]
fn repeated_findings_share_a_row_that_shows_the_worst() {
    let mut session = Session::default();
    session.succeed("read", 5, 10_001).succeed("read", 5, 10_500).succeed("read", 5, 10_002);
    let report = session.tally().report(None);
    let rows =
        Vec::from_iter(report.findings.iter().filter(|row| row.kind.name() == "large_result"));
    let [row] = rows[..] else { panic!("{report}") };
    assert_eq!(row.count, 3);
    assert!(row.message.contains("10,500"), "{}", row.message);
    assert_eq!(row.last_seen.duration_since(row.first_seen).as_millis(), 12);
}

#[test]
fn the_most_serious_finding_comes_first() {
    let mut session = Session::default();
    session.succeed("read", 5, 10_001).0.client(call(2, "write"));
    let findings = &json_of(&session.tally())["findings"];
    assert_eq!(column(findings, "kind"), json!(["unanswered", "large_result"]));
}

#[test]
fn findings_beyond_the_limit_are_still_counted() {
    let gap = |number: usize| {
        let finding = Finding {
            problem: Problem::Gap { bytes: 2, calls: 1 },
            time: Timestamp::UNIX_EPOCH,
            tool: Some(number.to_string()),
            span: None,
            evidence: String::new(),
        };
        Event::Finding(finding.into())
    };
    let report = tally_of("files", &Vec::from_iter((0..MAX_GROUPS + 5).map(gap))).report(None);
    assert_eq!(report.findings.len(), MAX_GROUPS + 1);
    let total = MAX_GROUPS as u64 + 5;
    assert_eq!(report.findings.iter().map(|row| row.count).sum::<u64>(), total);
    assert_eq!(report.servers[0].unobserved_bytes, 2 * total);
    assert_eq!(report.servers[0].unread_calls, total);
}

#[test]
fn a_whole_listing_replaces_the_last() {
    let mut session = Session::default();
    session.list(&[("a", ""), ("b", "")]).list(&[("a", "")]);
    let report = json_of(&session.tally());
    assert_eq!(report["servers"][0]["listed_tools"], 1);
    assert_eq!(column(&report["tools"], "tool"), json!(["a"]));
}

#[test]
fn every_client_of_a_server_is_listed_with_what_it_said_itself() {
    let mut tally = Tally::default();
    let (first, second) = (json!({"name": "a", "version": "1"}), json!({"name": "b"}));
    for client in [&first, &second, &first, &second] {
        let mut session = Session::default();
        session.0.client(request(1, "initialize", json!({"clientInfo": client})));
        add_all(&mut tally, "files", &session.0.server(result(1, json!({}))).finish());
    }
    let server = &json_of(&tally)["servers"][0];
    assert_eq!((&server["clients"], &server["client_info"]), (&json!([first, second]), &second));
    assert_eq!(tally.report(None).to_string().matches("\n  client ").count(), 2);
}

#[test]
fn estimated_definitions_are_marked_until_they_are_counted_exactly() {
    let listing = |load| {
        let mut transcript = Transcript::new();
        transcript.load = load;
        Session(transcript).list(&[("read", "Reads a file")]).0.finish()
    };
    let mut tally = tally_of("files", &listing(Load::Heavy));
    assert_eq!(json_of(&tally)["servers"][0]["definition_method"], "heuristic");
    assert!(tally.report(None).to_string().contains("at most ~"));
    add_all(&mut tally, "files", &listing(Load::Light));
    add_all(&mut tally, "files", &listing(Load::Heavy));
    assert_eq!(
        json_of(&tally)["servers"],
        json_of(&tally_of("files", &listing(Load::Light)))["servers"]
    );
}

#[test]
fn a_tool_that_was_called_is_not_said_to_be_missing() {
    let tally = Session::default().succeed("read", 5, 1).tally();
    assert!(tally.report(Some("read")).to_string().starts_with("Calls"));
    assert!(tally.report(Some("dry_read")).to_string().starts_with("No server lists"));
}
