//! `toolspan prices update`, and the prices that the other commands then use.

use std::fs;

use serde_json::{Value, json};

use crate::support::sidecar::*;
use crate::support::*;

/// It was written by the first release, which priced `scripted-model` at $3 and $15.
const OLD_RUN: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1/agent-run.jsonl");

/// A list in which `new-model` costs so many dollars for a million tokens of input.
fn list(input: f64) -> String {
    let model = json!({"id": "new-model", "match": {"equals": "new-model"}, "prices": {"input_mtok": input}});
    format!(
        "{:#}",
        json!([{"id": "acme", "name": "Acme", "api_pattern": "https://acme", "model_match": {"starts_with": "new"}, "models": [model]}])
    )
}

fn update(home: &Home, list: impl AsRef<[u8]>) -> Finished {
    home.run(&["prices", "update", "--from", &home.write("list.json", list)])
}

/// Records a call of `new-model` with a million tokens of input.
fn call_new_model(bench: &Bench) {
    let usage = json!({"input_tokens": 1_000_000, "output_tokens": 0});
    bench.exchange(
        post("/v1/messages", "", &json!({"model": "new-model", "messages": []})),
        response("200 OK", "", json!({"content": [], "stop_reason": "end_turn", "usage": usage})),
    );
}

fn with_unpriced_call() -> Bench {
    let bench = Bench::of("model", "", &[]);
    call_new_model(&bench);
    wait_until("the call", || bench.home.report(&[])["missing_costs"][0]["calls"] == 1);
    bench
}

fn cost(home: &Home, options: &[&str]) -> Value {
    home.report(options)["agent_runs"][0]["cost_usd"].take()
}

#[test]
fn a_missing_cost_names_its_model_and_a_remedy_that_works() {
    let bench = with_unpriced_call();
    let home = &bench.home;
    let missing = &home.report(&[])["missing_costs"][0];
    assert_eq!([&missing["model"], &missing["cause"]], ["new-model", "no_price"]);
    let text = home.run(&["report"]).stdout;
    assert!(text.contains("1 call: no price is known for new-model"), "{text}");
    assert!(text.contains(missing["remedy"].as_str().unwrap()), "{text}");

    update(home, list(7.0)).assert_silent_success();
    assert_eq!(cost(home, &[]), 7.0);
    assert_eq!(home.report(&[])["missing_costs"], json!([]));
    assert_eq!(cost(home, &["--price=new-model=2,0"]), 2.0);
}

#[test]
fn a_stream_without_usage_has_its_own_remedy_and_a_refused_call_needs_none() {
    let bench = Bench::of("model", "", &[]);
    let request = post("/v1/chat/completions", "", &json!({"model": "m", "stream": true}));
    bench.exchange(&request, response("429 Too Many Requests", "", json!({"error": "later"})));
    let mut exchange = bench.open(&request).start_stream("");
    exchange.event(&json!({"choices": [{"finish_reason": "stop"}]}));
    exchange.stream("data: [DONE]\n\n");
    let rows = wait_for("the call", || {
        Some(bench.home.report(&[])["missing_costs"].take()).filter(|rows| *rows != json!([]))
    });
    assert_eq!((&rows[0]["cause"], &rows[1]), (&json!("usage_not_requested"), &Value::Null));
}

#[test]
fn a_tap_uses_the_stored_list_even_if_it_does_not_record() {
    let home = Home::new();
    update(&home, list(7.0)).assert_silent_success();
    let state = home.state();
    let bench = Bench::of("model", "", &["--no-record", "--state-dir", state.to_str().unwrap()]);
    call_new_model(&bench);
    bench.collector.await_span("chat new-model").assert_has(json!({"toolspan.cost.usd": 7.0}));
}

#[test]
fn bad_data_leaves_the_earlier_list_alone() {
    let home = Home::new();
    update(&home, list(7.0)).assert_silent_success();
    for (bad, reason) in [
        (String::new(), "EOF while parsing"),
        (list(1.0)[..100].into(), "EOF while parsing"),
        ("<html>".into(), "line 1 column 1"),
        ("{}".into(), "expected a provider array"),
        ("[]".into(), "it lists no models"),
        (list(-1.0), "input_mtok must be a finite non-negative number"),
        (list(1.0) + &" ".repeat(16 << 20), "larger than 16 MiB"),
    ] {
        let refused = update(&home, bad);
        refused.assert_one_notice(reason);
        assert_eq!(refused.status.code(), Some(2));
    }
    home.run(&["prices", "update", "--from=~/absent.json"]).assert_one_notice("absent.json");
    let stored = home.state().join("prices.json");
    assert_eq!(fs::read_to_string(&stored).unwrap(), list(7.0));
    assert_eq!(files_under(&home.state()), [stored]);
}

#[test]
fn a_byte_order_mark_and_crlf_make_no_difference() {
    let bench = with_unpriced_call();
    let from_windows = |input| format!("\u{feff}{}", list(input).replace('\n', "\r\n"));
    update(&bench.home, from_windows(3.0)).assert_silent_success();
    assert_eq!(cost(&bench.home, &[]), 3.0);
    let utf16 = Vec::from_iter(from_windows(4.0).encode_utf16().flat_map(u16::to_le_bytes));
    update(&bench.home, utf16).assert_silent_success();
    assert_eq!(cost(&bench.home, &[]), 4.0);
}

#[test]
fn a_damaged_list_gets_a_notice_but_a_wrapper_never_reads_it() {
    let bench = with_unpriced_call();
    fs::write(bench.home.state().join("prices.json"), "[{").unwrap();
    let report = bench.home.run(&["report"]);
    report.assert_one_notice("run `toolspan prices update`");
    assert!(report.status.success());
    let mut wrapper = bench.home.wrap(&["--no-otlp"], &ECHO_SERVER);
    wrapper.call_each([1]);
    wrapper.close().assert_silent_success();
}

#[test]
fn a_download_follows_redirects_and_is_stored_only_if_whole() {
    let (home, server) = (Home::new(), Upstream::bind());
    let fetch = |answers: &[&str]| {
        let url = format!("http://{}/list", server.address);
        let process = Wrapped::spawn(&mut home.toolspan(&["prices", "update", "--from", &url]));
        for answer in answers {
            let mut connection = server.accept();
            connection.read_head();
            connection.send(answer);
        }
        process.wait()
    };
    let moved = &*response("302 Found", "Location: /moved\r\n", "");
    fetch(&[moved, &response("200 OK", "", list(7.0))]).assert_silent_success();

    fetch(&[moved; 6]).assert_one_notice("redirected more than 5 times");
    fetch(&[&response("404 Not Found", "", list(1.0))]).assert_one_notice("404 Not Found");
    let padded = response("200 OK", "", list(1.0) + "\n\n");
    fetch(&[padded.trim_end()]).assert_one_notice("the download broke off");
    assert_eq!(fs::read_to_string(home.state().join("prices.json")).unwrap(), list(7.0));
}

#[test]
fn a_download_goes_through_the_users_proxy() {
    let (home, proxy) = (Home::new(), Upstream::bind());
    let mut command = home.toolspan(&["prices", "update", "--from=http://prices.test/list"]);
    let process =
        Wrapped::spawn(command.env("http_proxy", format!("http://me:pw@{}", proxy.address)));
    let mut connection = proxy.accept();
    let head = connection.read_head();
    assert!(head.starts_with("GET http://prices.test/list ") && head.contains("Basic bWU6cHc="));
    connection.send(response("200 OK", "", list(7.0)));
    assert!(process.wait().stdout.starts_with("Stored the prices of 1 model in ~"));
}

#[test]
fn the_first_releases_recording_takes_a_price_from_each_layer() {
    let home = Home::new();
    let mut recorded = home.report(&[OLD_RUN]);
    let run = recorded["agent_runs"][0].take();
    let tokens = run["input_tokens"].as_f64().unwrap();
    let carried = run["tools"][0]["carried_tokens"].as_f64().unwrap();
    let assert_rate = |rate: f64, variable: &str, options: &[&str]| {
        let mut command = home.toolspan(&[&["report", "--json", OLD_RUN], options].concat());
        let output = command.env("TOOLSPAN_PRICE", variable).output().unwrap();
        let run = &serde_json::from_slice::<Value>(&output.stdout).unwrap()["agent_runs"][0];
        let costs = [&run["cost_usd"], &run["tools"][0]["carried_cost_usd"]];
        assert_eq!(
            costs.map(|cost| cost.as_f64().unwrap().round()),
            [tokens * rate, carried * rate]
        );
    };
    let config = home.write("config.toml", "[price]\nscripted-model = [1000000, 0]");
    assert_rate(1.0, "", &["--config", &config]);
    assert_rate(2.0, "scripted-model=2000000,0", &["--config", &config]);
    assert_rate(3.0, "scripted-model=2000000,0", &["--price=scripted-*=3000000,0"]);
}
