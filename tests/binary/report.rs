//! `toolspan report` and `toolspan demo`.

use std::fs;
use std::io::Write;

use serde_json::{Value, json};

use crate::support::sidecar::{Bench, answer, post, response};
use crate::support::*;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

#[test]
fn the_demo_exports_and_prints_what_report_does() {
    let (home, collector) = (Home::new(), Collector::start());
    let demo = home.run(&[&["demo"][..], &collector.and(&[])].concat());
    demo.assert_silent_success();
    assert!(
        demo.stdout.contains(&home.run(&["report"]).stdout)
            && demo.stdout.contains("accepted 34 spans"),
        "{demo:?}"
    );
    let bloated = &home.report(&[])["tools"][0];
    assert_eq!(bloated["tool"], "get_error_events");
    let [asked, called] = ["execute_tool", "tools/call"]
        .map(|verb| collector.await_span(&format!("{verb} get_error_events")));
    assert!(called.parent == asked.id && demo.stdout.contains("scripted"));
    called.assert_has(json!({"toolspan.tokens.result": bloated["result_tokens"]}));
    asked.assert_has(json!({"toolspan.tokens.context_method": "measured"}));
    assert_eq!(collector.await_span("upstream connect").resource, asked.resource);
}

#[test]
fn the_demo_says_when_nothing_took_its_spans() {
    let (home, nobody) = (Home::new(), Port::reserve());
    let demo = home.run(&["demo", "--no-record", "--otlp-endpoint", &nobody.url()]);
    assert!(
        demo.stdout.contains("34 spans did not reach a collector")
            && demo.stdout.contains("create_issue"),
        "{demo:?}"
    );
}

#[test]
fn format_1_opens_whole() {
    let home = Home::new();
    let expected: serde_json::Value =
        serde_json::from_slice(&fs::read(format!("{FIXTURES}/format-1/report.json")).unwrap())
            .unwrap();
    for input in ["tee.jsonl", "recording"] {
        let path = format!("{FIXTURES}/format-1/{input}");
        home.run(&["report", &path]).assert_silent_success();
        for (row, expected) in home.report(&[&path])["tools"]
            .as_array()
            .unwrap()
            .iter()
            .zip(expected["tools"].as_array().unwrap())
        {
            expected
                .as_object()
                .unwrap()
                .iter()
                .for_each(|(field, value)| assert_eq!(&row[field], value, "{input}: {field}"));
        }
    }
    let config = format!("{FIXTURES}/format-1/config.toml");
    home.wrap(&["--config", &config, "--no-otlp"], &["cat"]).close().assert_silent_success();
}

#[test]
fn format_1_gives_the_spans_that_it_gave_when_written() {
    let spans = |text: &str| {
        let request: Value = serde_json::from_str(text).unwrap();
        let list = |value: &Value, key: &str| value[key].as_array().unwrap().clone();
        let scopes =
            list(&request, "resourceSpans").into_iter().flat_map(|it| list(&it, "scopeSpans"));
        let mut spans: Vec<_> = scopes.flat_map(|it| list(&it, "spans")).collect();
        spans.sort_by_key(|span| span["spanId"].to_string());
        spans
    };
    let event_names = |span: &Value| -> Vec<Value> {
        span["events"].as_array().into_iter().flatten().map(|it| it["name"].clone()).collect()
    };
    // Between them, the segments open with every kind of carried state.
    for name in ["http-segment", "stdio-segment", "agent-segment", "agent-run"] {
        let path = format!("{FIXTURES}/format-1/{name}");
        let exported = Home::new().run(&["export", "--out=-", &format!("{path}.jsonl")]);
        exported.assert_silent_success();
        let (now, then) =
            (spans(&exported.stdout), spans(&fs::read_to_string(path + ".otlp.json").unwrap()));
        assert_eq!(now.len(), then.len());
        for (now, then) in now.iter().zip(then) {
            for field in "name traceId spanId parentSpanId startTimeUnixNano endTimeUnixNano status"
                .split(' ')
            {
                assert_eq!(now[field], then[field], "{field} of {}", then["name"]);
            }
            assert!(event_names(now).ends_with(&event_names(&then)), "{now}");
            for attribute in then["attributes"].as_array().unwrap() {
                assert!(now["attributes"].as_array().unwrap().contains(attribute), "{attribute}");
            }
        }
    }
}

#[test]
fn a_log_reads_the_same_however_it_was_saved_or_extended() {
    let home = Home::new();
    let original = format!("{FIXTURES}/format-1/tee.jsonl");
    let log = fs::read_to_string(&original).unwrap();
    let unknown = r#"{"type":"future","time":"2030-01-01T00:00:00Z","run":"0000000000000000"}"#;
    let records = Vec::from_iter(log.lines().map(|line| line.parse::<Value>().unwrap()));
    let indented: String = records.iter().map(|record| format!("{record:#}\n")).collect();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(log.as_bytes()).unwrap();
    for saved in [
        gzip.finish().unwrap(),
        zstd::encode_all(indented.as_bytes(), 1).unwrap(),
        indented.into_bytes(),
        format!("{:#}", json!(records)).into_bytes(),
        format!("\u{feff}{}", log.replace('\n', "\r\n\r\n")).into_bytes(),
        format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("{unknown}\n{}", log.trim_end().replace(r#""seq":"#, r#""novel":[1],"seq":"#))
            .into_bytes(),
        log.repeat(2).into_bytes(),
    ] {
        let path = home.write("saved.jsonl", saved);
        home.run(&["report", &path]).assert_silent_success();
        assert_eq!(home.report(&[&path]), home.report(&[&original]));
    }
}

#[test]
fn a_rotated_log_reads_whole_in_any_order() {
    let home = Home::new();
    let original = format!("{FIXTURES}/format-1/tee.jsonl");
    let log = fs::read_to_string(&original).unwrap();
    let (older, newer) = log.split_at(log.match_indices('\n').nth(8).unwrap().0 + 1);
    assert_eq!(
        home.report(&[&home.write("log", newer), &home.write("log.1", older)]),
        home.report(&[&original])
    );
}

#[test]
fn a_damaged_file_gives_what_it_can_and_one_line_about_the_rest() {
    let home = Home::new();
    let log = fs::read_to_string(format!("{FIXTURES}/format-1/tee.jsonl")).unwrap();
    for (content, notice, has_calls) in [
        (&log[..log.len() - 20], "skipped 1 unreadable line", true),
        (&format!("{log}{{\n  \"type\": \"tick\",\n"), "skipped 1 unreadable line", true),
        ("", "is empty", false),
        (&format!("{}\n", call(1, "weather")), "this is raw JSON-RPC", false),
        (&format!("{:#}", call(1, "weather")), "this is raw JSON-RPC", false),
        ("a,b\n1,2\n", "not a toolspan recording", false),
        (&log.replace(r#""format":1"#, r#""format":2"#), "needs a newer toolspan", false),
    ] {
        let finished = home.run(&["report", &home.write("damaged", content)]);
        finished.assert_one_notice(notice);
        assert_eq!(finished.stdout.contains("CALLS"), has_calls);
        assert_eq!(finished.status.success(), has_calls || content.is_empty(), "{notice}");
        assert!(!finished.stdout.contains("--since"));
    }
    let missing = home.run(&["report", "/missing.jsonl"]);
    assert!(!missing.status.success() && missing.stderr.contains("/missing.jsonl"));
}

#[test]
fn a_call_in_flight_is_not_reported_as_failed() {
    let home = Home::new();
    let mut proxy = home.wrap(&["--no-otlp"], &ECHO_SERVER);
    proxy.send(json!({"jsonrpc": "2.0", "id": "unheard", "method": "tools/call", "params": {"name": "weather"}}));
    proxy.call_each([1]);
    let errors = || home.report(&[])["tools"][0]["errors"].as_u64();
    assert_eq!(wait_for("the answered call", errors), 0);
    drop(proxy);
    assert_eq!(errors(), Some(1));
}

#[test]
fn escape_codes_in_names_stay_text() {
    let home = Home::new();
    let mut proxy = home.wrap(&["--no-otlp"], &ECHO_SERVER);
    proxy.send(call(1, "evil\x1b[2J\nname"));
    proxy.close();
    assert!(home.run(&["report"]).stdout.contains(r"evil\u{1b}[2J\nname"));
}

#[test]
fn escape_codes_are_escaped_in_json_and_in_metric_labels() {
    const NAME: &str = "a\x1b\u{9b}\x7f\u{202e}\u{200f}z";
    let bench = Bench::start(&[]);
    bench.exchange(post("/mcp", "", &call(1, NAME)), response("200 OK", "", answer(1, "")));
    let metrics = wait_for("the metric", || {
        Some(bench.sidecar.admin_get("/metrics").1).filter(|text| text.contains("gen_ai_tool_name"))
    });
    assert!(metrics.is_ascii() && metrics.contains(r"a\\u{1b}\\u{9b}\\u{7f}"), "{metrics}");
    bench.sidecar.stop();
    assert_eq!(bench.home.report(&[])["tools"][0]["tool"], NAME);
    for command in [&["report", "--json"][..], &["export", "--out", "-"]] {
        let json = bench.home.run(command).stdout;
        assert!(json.contains(r"a\u001b\u009b\u007f\u202e\u200fz"), "{json}");
    }
}

#[test]
fn a_server_or_the_models_name_for_a_tool_selects_the_same_row() {
    let home = Home::new();
    home.run(&["demo", "--no-otlp"]);
    let row = home.report(&[])["tools"][0].clone();
    assert!(row["carried_tokens"].as_u64() > Some(0));
    let [server, tool] = ["server", "tool"].map(|field| row[field].as_str().unwrap());
    let of_server = home.report(&["--server", server]);
    assert_eq!((&of_server["tools"][0], &of_server["agent_runs"]), (&row, &json!([])));
    let known_as = format!("mcp__{server}__{tool}");
    let of_tool = home.report(&["--tool", &known_as]);
    assert_eq!(of_tool["tools"], json!([row]));
    assert_eq!(of_tool["findings"], home.report(&["--tool", tool])["findings"]);
    assert!(!home.run(&["report", "--tool", &known_as]).stdout.contains("No server lists"));
    // The tool's API request ends before its call does.
    let mut tail = Wrapped::spawn(&mut home.toolspan(&["tail", "--tool", &known_as]));
    let [request, line] = [tail.read_line(), tail.read_line()];
    assert!(request.contains("GET 127.0.0.1") && line.contains(tool), "{request}\n{line}");
}
