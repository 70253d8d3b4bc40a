//! Who called: the user, the client and the client's address.

use std::io::{BufRead, BufReader};

use super::*;

/// Its claims are `{"sub":"alice"}`.
const TOKEN: &str = "eyJhbGciOiJub25lIn0.eyJzdWIiOiJhbGljZSJ9.c2lnbmF0dXJlMTIz";

fn call_with(bench: &Bench, headers: &str, tool: &str, text: &str) {
    bench.exchange(post("/mcp", headers, &call(2, tool)), response("200 OK", "", answer(2, text)));
}

fn begin_session(bench: &Bench, session: &str, client: &str) {
    let params = json!({"clientInfo": {"name": client, "version": "1.0"}});
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params});
    let result = json!({"jsonrpc": "2.0", "id": 1, "result": {}});
    bench.exchange(post("/mcp", "", &request), response("200 OK", session, result));
}

#[test]
fn a_span_says_who_called_but_no_metric_does_and_the_token_is_not_kept() {
    let bench = Bench::start(&["--user-from=jwt:sub", "--trusted-proxies=1", "--capture-content"]);
    begin_session(&bench, SESSION, "editor");
    let forwarded = "X-Forwarded-For: 198.51.100.9, 192.0.2.1\r\n";
    call_with(&bench, &format!("{SESSION}{forwarded}Authorization: Bearer {TOKEN}\r\n"), "pay", "");
    bench.collector.await_span("execute_tool pay").assert_has(json!({
        "user.id": "alice", "client.address": "192.0.2.1",
        "toolspan.client.name": "editor", "toolspan.client.version": "1.0",
    }));
    let metrics = wait_for("the metric", || {
        Some(bench.sidecar.admin_get("/metrics").1).filter(|text| text.contains("\"pay\""))
    });
    assert!(["alice", "192.0.2.1", "editor"].iter().all(|who| !metrics.contains(who)), "{metrics}");
    bench.sidecar.stop();
    let written = bench.home.everything_written();
    assert!(written.contains("alice") && TOKEN.split('.').all(|part| !written.contains(part)));
}

#[test]
fn nobody_is_identified_by_default() {
    let bench = Bench::start(&["--role=server"]);
    let headers = format!("X-Forwarded-For: 192.0.2.1\r\nAuthorization: Bearer {TOKEN}\r\n");
    call_with(&bench, &headers, "pay", "");
    let attributes = bench.collector.await_span("execute_tool pay").attributes;
    assert!(attributes["user.id"].is_null() && attributes["client.address"] == "127.0.0.1");
}

#[test]
fn a_credential_becomes_a_hash_even_with_masking_off() {
    for (header, secret) in [("X-Api-Key", "open-sesame"), ("X-User", TOKEN)] {
        let bench = Bench::start(&[&format!("--user-from=header:{header}"), "--no-redact"]);
        for value in [secret, secret, &format!("{secret}2")] {
            call_with(&bench, &format!("{header}: {value}\r\n"), "pay", "");
        }
        bench.sidecar.stop();
        let users = &bench.home.report(&[])["users"];
        assert!(users[0]["name"].as_str().unwrap().starts_with("hash:"), "{users}");
        assert_eq!([&users[0]["calls"], &users[1]["calls"]], [2, 1]);
        assert!(!bench.home.everything_written().contains(secret));
    }
}

#[test]
fn calls_are_totalled_and_filtered_by_user_and_by_client() {
    let bench = Bench::start(&["--user-from=header:X-User", "--max-result-tokens=3"]);
    let other_session = "Mcp-Session-Id: s2\r\n";
    begin_session(&bench, SESSION, "editor");
    begin_session(&bench, other_session, "robot");
    call_with(&bench, &format!("{SESSION}X-User: alice\r\n"), "read", "");
    call_with(&bench, &format!("{SESSION}X-User: alice\r\n"), "read", "");
    call_with(&bench, &format!("{other_session}X-User: bob\r\n"), "erase", "a b c d e");
    let Bench { sidecar, home, collector: _collector, .. } = bench;
    sidecar.stop();
    let totals = |options: &[&str], list: &str| {
        let rows = home.report(options)[list].as_array().unwrap().clone();
        json!(Vec::from_iter(rows.iter().map(|row| [&row["name"], &row["calls"]])))
    };
    assert_eq!(totals(&[], "users"), json!([["alice", 2], ["bob", 1]]));
    assert_eq!(totals(&[], "clients"), json!([["editor", 2], ["robot", 1]]));
    assert_eq!(totals(&["--tool=erase"], "users"), json!([["bob", 1]]));
    assert_eq!(totals(&["--client=Robot"], "users"), json!([["bob", 1]]));
    assert_eq!(totals(&["--user=alice"], "clients"), json!([["editor", 2]]));
    assert_eq!(home.report(&["--user=bob"])["findings"], home.report(&[])["findings"]);
    assert_eq!(home.report(&["--user=bob"])["findings"][0]["kind"], "large_result");
    assert_eq!(home.report(&["--user=alice"])["findings"], json!([]));
    home.run(&["report", "--user=carol"]).assert_one_notice("no call by that user");
    let text = home.run(&["report"]).stdout;
    assert!(text.contains("by user\nUSER") && text.contains("by client\nCLIENT"), "{text}");
    let mut tail = Wrapped::spawn(&mut home.toolspan(&["tail", "--user=alice"]));
    let line = tail.read_line();
    assert!(line.contains("read") && line.contains("alice via editor"), "{line}");
    let notice = BufReader::new(tail.child.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(notice.contains("alice so far: 2 tool calls, 0 failed"), "{notice}");
}

#[test]
fn the_options_are_read_from_a_variable_and_from_the_config_file() {
    let (home, upstream) = (Home::new(), Port::reserve());
    let config = home.write("config.toml", "[http]\ntrusted-proxies = true");
    let refusal = |command: &mut std::process::Command| Finished::from(command.output().unwrap());
    let sidecar = || Sidecar::command(&home, &upstream.url(), &["--no-otlp"]);
    refusal(sidecar().env("TOOLSPAN_USER_FROM", "sub"))
        .assert_one_notice("header:NAME or jwt:CLAIM");
    refusal(sidecar().args(["--config", &config])).assert_one_notice("how many proxies");
}
