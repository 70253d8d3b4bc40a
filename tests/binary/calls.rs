//! `toolspan calls` and `toolspan show`.

use serde_json::{Value, json};

use crate::support::*;

const AGENT_RUN: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1/agent-run.jsonl");
/// The tool `broken` logs and fails, `slow` never answers, and any other gives a long result.
const SERVER: &str = r#"while read -r line; do
    id=$(echo "$line" | sed -E 's/.*"id":([0-9]+).*/\1/')
    case $line in
      *broken*) printf '\033[31mDisk\033[0m on fire\n' >&2
        printf '{"jsonrpc":"2.0","id":%s,"error":{"code":1,"message":"No \\u001b[2J room"}}\n' $id;;
      *slow*) ;;
      *) printf '{"jsonrpc":"2.0","id":%s,"result":{"text":"Caf\\u00e9 %20000s the end"}}\n' $id '';;
    esac
  done"#;

fn objects(home: &Home, arguments: &[&str]) -> Vec<Value> {
    let finished = home.run(&[arguments, &["--json"]].concat());
    assert!(finished.status.success(), "{finished:?}");
    finished.stdout.lines().map(|line| line.parse().unwrap()).collect()
}

fn listed(home: &Home, options: &[&str]) -> Vec<String> {
    let describe = |row: &Value| format!("{} {}", text_of(&row["tool"]), text_of(&row["outcome"]));
    objects(home, &[&["calls"], options].concat()).iter().map(describe).collect()
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// Gives the wrapper too, in which the last call is still pending.
fn three_calls() -> (Home, Wrapped) {
    let home = Home::new();
    let mut proxy =
        home.wrap(&["--no-otlp", "--capture-content", "--name=cafe"], &["sh", "-c", SERVER]);
    for (id, tool) in [(1, "broken"), (2, "menu")] {
        proxy.send(call(id, tool));
        proxy.read_line();
        // A call's span waits for late log lines.
        wait_until("the call", || {
            listed(&home, &["--tool", tool]).iter().any(|it| !it.ends_with("pending"))
        });
    }
    proxy.send(call(3, "slow"));
    wait_until("all calls", || listed(&home, &[]) == ["broken error", "menu ok", "slow pending"]);
    (home, proxy)
}

#[test]
fn calls_filters_and_searches() {
    let (home, proxy) = three_calls();
    assert_eq!(listed(&home, &["--failed"]), ["broken error"]);
    assert_eq!(listed(&home, &["--grep=oslo", "--tool=slow"]), ["slow pending"]);
    proxy.close();
    for (options, expected) in [
        (&["--failed"][..], &["broken error", "slow unanswered"][..]),
        (&["--grep", "CAFÉ"], &["menu ok"]),
        (&["--grep", "disk on FIRE"], &["broken error"]),
        (&["--grep", "room", "--server=cafe"], &["broken error"]),
        (&["--grep", "café", "--failed"], &[]),
        (&["--grep", "u00e9"], &[]),
        (&["--server=other"], &[]),
    ] {
        assert_eq!(listed(&home, options), expected, "{options:?}");
    }
    let text = home.run(&["calls", "--failed"]);
    text.assert_silent_success();
    assert!(
        text.stdout.contains(r"No \u{1b}[2J room") && !text.stdout.contains('\x1b'),
        "{text:?}"
    );
}

#[test]
fn calls_prints_the_newest_and_says_what_it_left_out() {
    let home = Home::new();
    let mut proxy = home.wrap(&["--no-otlp"], &ECHO_SERVER);
    proxy.call_each(0..130);
    proxy.close();
    let all = objects(&home, &["calls", "--all"]);
    assert_eq!(all.len(), 130);
    assert_eq!(objects(&home, &["calls"]), all[30..]);
    assert_eq!(objects(&home, &["calls", "-n1"]), all[129..]);
    home.run(&["calls"]).assert_one_notice("left out 30 older calls");
    let search = home.run(&["calls", "--grep=oslo"]);
    assert!(
        search.stdout.is_empty() && search.stderr.contains("bodies of 130 calls"),
        "{search:?}"
    );
    home.run(&["show", text_of(&all[0]["span_id"])]).assert_one_notice("bodies were not kept");

    // Of 130 calls and their traces, many share a first digit.
    let refusals = ('0'..='9').map(|digit| home.run(&["show", &digit.to_string()]));
    let ambiguous = refusals.into_iter().find(|it| it.stderr.contains("is ambiguous")).unwrap();
    assert!(ambiguous.status.code() == Some(2) && ambiguous.stdout.is_empty());
}

#[test]
fn show_prints_a_call_and_says_what_it_cut() {
    let (home, _proxy) = three_calls();
    let rows = objects(&home, &["calls"]);
    let [broken, menu, slow] = [0, 1, 2].map(|at| text_of(&rows[at]["span_id"]));
    let shown = home.run(&["show", &broken[..10].to_uppercase()]);
    shown.assert_silent_success();
    for part in ["Oslo", r"No \u{1b}[2J room", "Disk on fire", text_of(&rows[0]["trace_id"])] {
        assert!(shown.stdout.contains(part), "{part} in {shown:?}");
    }
    let cut = home.run(&["show", menu]);
    cut.assert_one_notice("--full");
    assert!(cut.stdout.len() < 12_000 && cut.stdout.contains("bytes left out]"), "{cut:?}");
    let whole = &objects(&home, &["show", menu, "--full"])[0];
    assert!(
        text_of(&whole["response"]).contains("the end") && whole["bytes_left_out"] == json!({})
    );
    assert_eq!(objects(&home, &["show", slow])[0]["outcome"], "pending");

    for (id, reason) in
        [("0123456789abcdef0", "found no call"), ("xyz", "hex digits"), ("", "hex digits")]
    {
        let refused = home.run(&["show", id]);
        assert!(refused.status.code() == Some(2) && refused.stderr.contains(reason), "{refused:?}");
    }
}

#[test]
fn show_prints_a_trace_as_a_tree() {
    let home = Home::new();
    let rows = objects(&home, &["calls", AGENT_RUN]);
    let run = rows.iter().find(|row| row["kind"] == "agent").unwrap();
    let trace = &text_of(&run["trace_id"])[..20];
    let calls = objects(&home, &["show", trace, AGENT_RUN])[0]["calls"].take();
    let count = |field: &str, value: &Value| {
        calls.as_array().unwrap().iter().filter(|call| call[field] == *value).count()
    };
    // The list has only the MCP side of each of the model's tool calls.
    assert!(rows.iter().all(|row| row["kind"] != "model_tool"));
    assert_eq!(
        count("trace_id", &run["trace_id"]) - count("kind", &json!("model_tool")),
        rows.iter().filter(|row| row["trace_id"] == run["trace_id"]).count()
    );
    assert_eq!(calls[0]["span_id"], run["span_id"]);
    let text = home.run(&["show", trace, AGENT_RUN]).stdout;
    assert!(text.contains(&format!("\n    {}  ", text_of(&calls[1]["span_id"]))), "{text}");
    let alone = &objects(&home, &["show", text_of(&run["span_id"]), AGENT_RUN])[0];
    assert_eq!(
        alone["children"].as_array().unwrap().len(),
        count("parent_span_id", &run["span_id"])
    );
}

#[test]
fn show_prints_the_first_100_calls_of_a_trace() {
    const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
    let home = Home::new();
    let mut proxy = home.wrap(&["--no-otlp", "--capture-content"], &ECHO_SERVER);
    for id in 0..103 {
        let mut request = call(id, "weather");
        request["params"]["_meta"] =
            json!({"traceparent": format!("00-{TRACE}-b7ad6b7169203331-01")});
        proxy.send(request);
        proxy.read_line();
    }
    proxy.close();
    assert!(home.run(&["show", TRACE]).stdout.ends_with("[3 later calls left out]\n"));
    let whole = &objects(&home, &["show", TRACE, "--full"])[0];
    assert!(text_of(&whole["calls"][102]["request"]).contains(r#""id":102"#));
}

#[test]
fn calls_that_came_in_one_write_keep_their_order() {
    let home = Home::new();
    let backwards = r#"read -r _; read -r _
        for id in 2 1; do echo '{"jsonrpc":"2.0","id":'$id',"result":{"content":[]}}'; done; cat"#;
    let mut proxy = home.wrap(&["--no-otlp"], &["sh", "-c", backwards]);
    proxy.send(format!("{}\n{}", call(1, "first"), call(2, "second")));
    proxy.close();
    assert_eq!(listed(&home, &[]), ["first ok", "second ok"]);
}

#[test]
fn the_end_of_a_huge_body_is_searched_and_shown() {
    let home = Home::new();
    let huge =
        r#"read -r _; printf '{"jsonrpc":"2.0","id":1,"result":{"text":"%4200000s needle"}}\n' ''"#;
    let mut proxy = home.wrap(&["--no-otlp", "--capture-content"], &["sh", "-c", huge]);
    proxy.send(call(1, "haystack"));
    proxy.read_line();
    proxy.close();
    let found = objects(&home, &["calls", "--grep=NEEDLE"]);
    let whole = &objects(&home, &["show", text_of(&found[0]["span_id"]), "--full"])[0];
    assert!(text_of(&whole["response"]).ends_with(r#"needle"}}"#));
}

#[test]
fn a_run_with_calls_that_had_no_usage_is_marked_as_a_lower_bound() {
    let home = Home::new();
    let log = std::fs::read_to_string(AGENT_RUN).unwrap().replacen(r#""usage":"#, r#""lost":"#, 1);
    let log = home.write("unbilled.jsonl", log);
    let rows = objects(&home, &["calls", &log]);
    let marked = Vec::from_iter(rows.iter().filter(|row| row["tokens_at_least"] == true));
    assert!(matches!(marked[..], [run] if run["kind"] == "agent"), "{marked:?}");
    assert_eq!(home.run(&["calls", &log]).stdout.matches(" >").count(), 2);
}
