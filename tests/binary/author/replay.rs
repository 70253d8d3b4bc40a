use super::*;

#[test]
fn shapes_are_compared_and_values_only_on_request() {
    let author = Author::new();
    author.run("call half of=4 --tee calls.jsonl").ends(0, &[]);
    author.run("replay calls.jsonl --exact").ends(0, &["ok → ok", "Passed."]);
    author.returns(json!(3));
    author.run("replay calls.jsonl").ends(0, &[]);
    author.run("replay calls.jsonl --exact").ends(1, &["structuredContent.is was 2, and is now 3"]);
    author.returns(json!([2]));
    author
        .run("replay calls.jsonl")
        .ends(1, &["structuredContent.is was number, and is now array"]);
    author.fails("no more");
    author
        .run("replay calls.jsonl")
        .ends(1, &["the outcome was ok, and is now tool_error: no more"]);
    author.list(&[]);
    author.run("replay calls.jsonl").ends(1, &["no longer lists this tool"]);
}

#[test]
fn only_read_only_and_allowed_tools_are_sent() {
    let author = Author::new();
    for call in ["half of=4", "reset"] {
        author.run(&format!("call {call} --tee calls.jsonl")).ends(0, &[]);
    }
    author.run("replay calls.jsonl").ends(0, &["1 skipped call", "--allow reset"]);
    assert_eq!(author.calls_received(), 3);
    author.run("replay calls.jsonl --allow reset").ends(0, &["Passed."]);
    assert_eq!(author.calls_received(), 5);
}

#[test]
fn arguments_that_were_masked_or_not_kept_are_refused() {
    let author = Author::new();
    author.run("call half of=4").ends(0, &[]);
    author.run("replay").ends(2, &["were not kept", "--capture-content", "no call was sent"]);
    author.run("call half of=4 password=hunter2hunter2 --tee masked.jsonl").ends(0, &[]);
    author.run("replay masked.jsonl").ends(2, &["were masked", "--no-redact"]);
    assert_eq!(author.calls_received(), 2);
}

#[test]
fn a_span_picks_one_call_and_replays_are_not_replayed() {
    let author = Author::new();
    let called = author.run("call half of=4 --capture-content").ends(0, &[]);
    author.run("call half of=6 --capture-content").ends(0, &[]);
    let span = called.stdout.trim().rsplit(' ').next().unwrap();
    let replayed =
        author.run(&format!("replay --span {} --json --capture-content", &span[..8])).as_json();
    assert_eq!(replayed["items"].as_array().unwrap().len(), 1);
    assert_eq!(replayed["items"][0]["name"], format!("half {span}"));
    author.run("replay").ends(0, &["2 calls"]);
    author.run("replay --span zz").ends(2, &["no such tool call"]);
}

#[test]
fn a_crash_fails_its_call_and_skips_the_rest() {
    let author = Author::new();
    for _ in 0..2 {
        author.run("call half of=4 --tee calls.jsonl").ends(0, &[]);
    }
    author.before_answering("tools/call", "exit 3");
    author
        .run("replay calls.jsonl --format junit")
        .ends(1, &[r#"tests="2" failures="1" errors="0" skipped="1""#]);
}
