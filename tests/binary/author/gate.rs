use super::*;

/// `good.jsonl` has one call that went well. `bad.jsonl` has a slow failure and an invalid result.
fn recorded() -> Author {
    let author = Author::new();
    author.run("call half of=4 --tee good.jsonl").ends(0, &[]);
    author.returns(json!("2"));
    author.run("call half of=4 --tee bad.jsonl").ends(1, &[]);
    author.fails("no");
    author.before_answering("tools/call", "sleep 0.3");
    author.run("call half of=4 --tee bad.jsonl").ends(1, &[]);
    author
}

#[test]
fn a_report_fails_on_any_finding_on_errors_and_on_latency() {
    let author = recorded();
    let gate = "--fail-on all --max-errors 0 --max-p95 10m";
    author.read(&format!("report good.jsonl {gate}")).ends(0, &[]);
    author.read("report bad.jsonl --max-errors 1").ends(0, &[]);
    author.read("report bad.jsonl --max-errors 50%").ends(0, &[]);
    author.read("report bad.jsonl --max-errors 49%").ends(1, &["1 of 2 tool calls failed"]);
    author
        .read("report bad.jsonl --fail-on all")
        .ends(1, &["failed on 1 finding: schema_violation"]);
    author.read("report bad.jsonl --max-p95 200ms").ends(1, &["half has a p95 of"]);
    author.read("report bad.jsonl --max-p95 200").ends(2, &["with its unit"]);
    author.read("report bad.jsonl --server other --max-errors 0").ends(2, &["no traffic to check"]);

    let failing = |format| author.read(&format!("report bad.jsonl {gate} --format {format}"));
    failing("junit").ends(1, &[r#"tests="4" failures="2""#]);
    failing("markdown").ends(1, &["**Failed: 2 failures.**", "| calls | errors |"]);
    assert_eq!(failing("json").as_json()["checks"][1]["status"], "failed");
}

#[test]
fn a_diff_gives_each_figure_before_and_after() {
    let author = recorded();
    author
        .read("diff good.jsonl bad.jsonl")
        .ends(0, &["fails more often", "schema_violation 0 → 1"]);
    author.read("diff bad.jsonl good.jsonl --check").ends(0, &["schema_violation 1 → 0"]);
    let diff = author.read("diff good.jsonl bad.jsonl --check --json").ends(1, &[]).as_json();
    let figures = &diff["items"][0]["figures"];
    for (name, before, after) in [("calls", 1, 2), ("errors", 0, 1), ("findings", 0, 1)] {
        assert_eq!(figures[name], json!({"before": before, "after": after, "estimated": false}));
    }
    assert!(figures["p95_ms"]["after"].as_f64().unwrap() >= 300.0);

    author.list(&[half()]);
    author.run("snapshot --out s.json").ends(0, &[]);
    author.read("diff good.jsonl s.json").ends(0, &["tool reset: was removed"]);
    author.read("diff good.jsonl missing").ends(2, &["missing: there is no such file"]);
}

#[test]
fn a_diff_takes_agent_sessions() {
    let author = Author::new();
    author.read("demo --no-otlp").ends(0, &[]);
    author.read("diff last last --check").ends(0, &["get_error_events", "Passed"]);
}
