//! The server behind `toolspan ui`. `interop/test_ui.py` checks the page, in a browser.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::*;

const AGENT_RUN: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1/agent-run.jsonl");

struct Ui {
    _process: Wrapped,
    address: String,
    token: String,
}

impl Ui {
    fn start(home: &Home, options: &[&str]) -> Self {
        let mut process =
            Wrapped::spawn(&mut home.toolspan(&[&["ui", "--port=0"], options].concat()));
        let url = process.read_line();
        let (address, token) = url.strip_prefix("http://").unwrap().split_once("/?token=").unwrap();
        Self { address: address.into(), token: token.into(), _process: process }
    }

    fn send(&self, path: &str, headers: &str) -> String {
        let mut connection = TcpStream::connect(&self.address).unwrap();
        write!(connection, "GET {path} HTTP/1.1\r\nConnection: close\r\n{headers}\r\n\r\n")
            .unwrap();
        let mut response = String::new();
        connection.read_to_string(&mut response).unwrap();
        response
    }

    fn cookie(&self) -> String {
        format!("toolspan-{}={}", self.address.split_once(':').unwrap().1, self.token)
    }

    fn get(&self, path: &str) -> Value {
        let response = self.send(path, &format!("Host: localhost\r\nCookie: {}", self.cookie()));
        serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
    }
}

#[test]
fn it_answers_only_its_own_host_and_only_with_the_secret() {
    let home = Home::new();
    let ui = Ui::start(&home, &[]);
    let (cookie, with_token) = (ui.cookie(), format!("/?token={}", ui.token));
    let welcome = ui.send(&with_token, "Host: localhost");
    assert!(
        welcome.contains(&format!("{cookie}; Path=/; HttpOnly"))
            && welcome.contains("location: /\r")
    );
    for (path, headers, status) in [
        ("/", format!("Host: {}\r\nCookie: a=b; {cookie}", ui.address), "200"),
        ("/", "Host: localhost".into(), "401"),
        ("/main.js", "Host: localhost".into(), "401"),
        ("/api/status?token=0", format!("Host: localhost\r\nCookie: {cookie}0"), "401"),
        ("/api/status", format!("Host: evil.test\r\nCookie: {cookie}"), "403"),
        (&with_token, "Host: evil.test".into(), "403"),
        (
            "/api/status",
            format!("Host: localhost\r\nOrigin: http://evil.test\r\nCookie: {cookie}"),
            "403",
        ),
        ("/../Cargo.toml", format!("Host: localhost\r\nCookie: {cookie}"), "404"),
    ] {
        let response = ui.send(path, &headers);
        assert_eq!(&response[9..12], status, "{path} with {headers}");
        assert!(response.contains("content-security-policy: default-src 'none'"));
    }
}

#[test]
fn each_call_shows_its_own_bodies_from_any_segment_or_a_shared_tee_log() {
    let home = Home::new();
    let tee = home.path("tee.jsonl");
    let options =
        ["--no-otlp", "--capture-content", "--retain-size=1MB", "--tee", tee.to_str().unwrap()];
    let mut proxies = [0, 1].map(|_| home.wrap(&options, &ECHO_SERVER));
    for id in 0..500 {
        proxies[id as usize % 2].call_each([id]);
    }
    proxies.into_iter().for_each(|proxy| proxy.close().assert_silent_success());

    for inputs in [&[][..], &[tee.to_str().unwrap()]] {
        let ui = Ui::start(&home, inputs);
        wait_until("all calls", || ui.get("/api/status")["calls"] == 500);
        for id in [0, 1, 250, 499] {
            let row = &ui.get(&format!("/api/calls?from={id}&count=1"))["rows"][0];
            let detail = &ui.get(&format!("/api/calls/{}", row["id"].as_str().unwrap()))["detail"];
            assert_eq!(detail["request"], call(id, "weather").to_string());
            assert!(detail["response"].as_str().unwrap().contains(&format!(r#""id":{id},"#)));
        }
    }
}

#[test]
fn a_search_finds_old_and_new_calls_until_it_is_stopped() {
    let home = Home::new();
    let mut proxy = home.wrap(&["--no-otlp", "--capture-content"], &ECHO_SERVER);
    proxy.call_each(0..3);
    let mut ask = |id, city: &str| {
        proxy.send(call(id, "weather").to_string().replace("Oslo", city));
        proxy.read_line();
    };
    ask(3, r"Troms\u00f8");
    let ui = Ui::start(&home, &[]);
    let text = "TROMS%C3%98";
    let search = || ui.get(&format!("/api/search?text={text}"));
    let listed = |text| ui.get(&format!("/api/calls?count=9&grep={text}"))["total"].clone();
    wait_until("a match", || {
        search() == json!({"progress": 1.0, "done": true}) && listed(text) == 1
    });
    assert_eq!(listed("other"), 0);
    // Another page's search does not replace this one.
    wait_until("another search", || ui.get("/api/search?text=oslo")["done"] == true);
    assert_eq!([listed(text), listed("oslo")], [1, 3]);
    ask(4, "tromsø");
    wait_until("the new call", || listed(text) == 2);

    ui.get(&format!("/api/search?text={text}&stop=true"));
    ask(5, "tromsø");
    wait_until("all calls", || ui.get("/api/status")["calls"] == 6);
    assert_eq!(listed(text), 2);
    wait_until("a new search", || search()["done"] == true);
    assert_eq!(listed(text), 3);

    for other in ["a", "b", "c", "d"] {
        ui.get(&format!("/api/search?text={other}"));
    }
    assert_eq!(listed("oslo"), 0, "only four searches are kept");
}

#[test]
fn the_released_routes_give_every_span_of_a_trace_or_a_session() {
    let home = Home::new();
    let ui = Ui::start(&home, &[AGENT_RUN]);
    wait_until("the first read", || ui.get("/api/status")["loading"].is_null());
    let all = ui.get("/api/calls?count=500");
    assert_eq!(all["total"], ui.get("/api/status")["calls"]);
    let rows = all["rows"].as_array().unwrap();
    let first_of = |kind| rows.iter().find(|row| row["kind"] == kind).unwrap();
    for (kind, scope, other_kind) in [("agent", "trace", "tool"), ("tool", "session", "request")] {
        let id = first_of(kind)["id"].as_str().unwrap();
        let waterfall = ui.get(&format!("/api/calls/{id}/{scope}"));
        let members = waterfall["rows"].as_array().unwrap();
        assert_eq!(waterfall["total"], members.len());
        assert!(members.contains(first_of(kind)) && members.contains(first_of(other_kind)));
    }
}

#[test]
fn the_preview_of_the_newest_calls_gives_way_to_each_call_once() {
    let home = Home::new();
    for ids in [0..3, 3..5] {
        let mut proxy = home.wrap(&["--no-otlp", "--capture-content"], &ECHO_SERVER);
        proxy.call_each(ids);
        proxy.close();
    }
    let newest =
        home.segments().into_iter().max_by_key(|it| it.metadata().unwrap().modified().ok());
    let mut newest = std::fs::File::options().append(true).open(newest.unwrap()).unwrap();
    newest.write_all(&vec![b' '; 4 << 20]).unwrap();
    let ui = Ui::start(&home, &[]);
    wait_until("the first read", || ui.get("/api/status")["loading"].is_null());
    let page = ui.get("/api/calls?count=9");
    assert_eq!([&page["total"], &ui.get("/api/report")["tools"][0]["calls"]], [5, 5]);
    let last = ui.get(&format!("/api/calls/{}", page["rows"][4]["id"].as_str().unwrap()));
    assert_eq!(last["detail"]["request"], call(4, "weather").to_string());
}

#[test]
fn it_prices_a_recording_again() {
    let home = Home::new();
    let ui = Ui::start(&home, &[AGENT_RUN, "--price=scripted-model=1000000,0"]);
    let run = wait_for("the run", || {
        ui.get("/api/report")["agent_runs"].get(0).filter(|run| run["outcome"] == "ok").cloned()
    });
    assert_eq!(run["cost_usd"].as_f64().map(f64::round), run["input_tokens"].as_f64());
    for span in [&run, &run["turns"][1]] {
        let call = ui.get(&format!("/api/calls/{}", span["span_id"].as_str().unwrap()));
        let cost = json!(["toolspan.cost.usd", span["cost_usd"].as_f64().unwrap().to_string()]);
        assert!(call["detail"]["attributes"].as_array().unwrap().contains(&cost), "{call}");
    }
}

#[test]
fn a_clock_that_steps_back_gives_an_unknown_duration_everywhere() {
    let (home, collector) = (Home::new(), Collector::start());
    let tee = home.path("tee.jsonl").display().to_string();
    let mut proxy = home.wrap(&["--no-otlp", "--no-record", "--tee", &tee], &ECHO_SERVER);
    proxy.call_each([1]);
    proxy.close();
    let step_back = |line: &str| {
        let mut record: Value = line.parse().unwrap();
        if record["from"] == "server" {
            record["time"] = "2020-01-01T00:00:00Z".into();
        }
        format!("{record}\n")
    };
    let log: String = std::fs::read_to_string(&tee).unwrap().lines().map(step_back).collect();
    let log = home.write("stepped.jsonl", log);

    home.run(&[&["export", &log][..], &collector.and(&[])].concat());
    let span = collector.await_span("execute_tool weather");
    assert_eq!(span.attributes["toolspan.duration_unknown"], true);
    let line = Wrapped::spawn(&mut home.toolspan(&["tail", &log])).read_line();
    assert_eq!(Vec::from_iter(line.split_whitespace())[2..5], ["weather", "ok", "-"]);
    let ui = Ui::start(&home, &[&log]);
    let row = wait_for("the call", || ui.get("/api/calls?count=1")["rows"].get(0).cloned());
    assert_eq!(row["duration"], Value::Null);
}

#[test]
fn it_gives_latencies_with_the_same_digits_as_the_report() {
    let home = Home::new();
    let mut proxy = home.wrap(&["--no-otlp"], &ECHO_SERVER);
    proxy.call_each(0..3);
    proxy.close();
    let ui = Ui::start(&home, &[]);
    wait_until("the calls", || ui.get("/api/report")["tools"][0]["calls"] == 3);
    assert_eq!(ui.get("/api/report")["tools"], home.report(&[])["tools"]);
}
