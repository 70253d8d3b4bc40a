use super::*;

const FIXTURE: &str = include_str!("../../fixtures/snapshot-1/halves.json");

#[test]
fn a_snapshot_of_format_1_reads_the_same_however_it_was_saved() {
    let author = Author::new();
    let compact = serde_json::from_str::<Value>(FIXTURE).unwrap().to_string();
    let utf_16 = format!("\u{feff}{FIXTURE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}{}", FIXTURE.replace('\n', "\r\n"));
    author.home.write("fixture.json", FIXTURE);
    let expected = author.run("snapshot --check fixture.json").ends(0, &["Passed."]).stdout;
    for saved in [compact.into_bytes(), utf_16, windows.into_bytes()] {
        author.home.write("fixture.json", saved);
        assert_eq!(author.run("snapshot --check fixture.json").stdout, expected);
        author.read("diff fixture.json fixture.json --check").ends(0, &["Passed."]);
    }
}

#[test]
fn a_snapshot_does_not_depend_on_the_order_of_tools() {
    let author = Author::new();
    author.run("snapshot --out new/first.json").ends(0, &["2 tools"]);
    author.list(&[reset(), half()]);
    assert_eq!(author.run("snapshot").stdout, author.file("new/first.json"));
}

#[test]
fn a_check_fails_on_a_breaking_change_and_lists_the_others() {
    let author = Author::new();
    author.run("snapshot --out s.json").ends(0, &[]);
    let mut wordy = reset();
    wordy["description"] = "Starts afresh. It forgets all.".into();
    author.list(&[half(), wordy.clone()]);
    author.run("snapshot --check s.json").ends(0, &["tool reset: changed its description", "(+5)"]);
    author
        .run("snapshot --check s.json --max-definition-tokens 10")
        .ends(1, &["over the budget of 10"]);
    author.list(&[wordy]);
    author.run("snapshot --check s.json").ends(1, &["Breaking changes\n  tool half: was removed"]);
    author
        .run("snapshot --check s.json --format markdown")
        .ends(1, &["- tool `half`: `was removed`"]);
}

#[test]
fn an_order_that_differs_between_two_starts_fails_the_check() {
    let author = Author::new();
    author.answer("other", json!({"tools": [reset(), half()]}));
    author.before_answering("tools/list", "mv other swap; mv tools-list other; mv swap tools-list");
    author.run("snapshot --out s.json").ends(0, &["differs between two starts"]);
    author.run("snapshot --check s.json").ends(1, &["differs between two starts", "prompt caches"]);
}

#[test]
fn a_failure_leaves_the_old_snapshot_whole() {
    let author = Author::new();
    author.home.write("out/s.json", FIXTURE);
    author.before_answering("tools/list", "exit 1");
    author.run("snapshot --out out/s.json").ends(1, &["before it answered tools/list"]);
    assert_eq!(author.file("out/s.json"), FIXTURE);
    assert_eq!(crate::support::files_under(&author.home.path("out")).len(), 1);
}

#[test]
fn a_damaged_snapshot_is_refused_with_the_cause() {
    let author = Author::new();
    for (text, cause) in [
        (String::new(), "it is empty"),
        (FIXTURE[..300].into(), "not valid JSON: EOF"),
        ("[]".into(), "toolspan snapshot --out"),
        (FIXTURE.replace(r#""format_version": 1"#, r#""format_version": 2"#), "upgrade toolspan"),
        (FIXTURE.replace(r#""tools": {"#, r#""tols": {"#), "missing field `tools`"),
        (FIXTURE.replace(r#""tokens": "#, r#""tokens": -"#), "instructions.tokens"),
        (format!("<<<<<<< HEAD\n{FIXTURE}"), "merge conflict"),
    ] {
        author.home.write("s.json", text);
        author.run("snapshot --check s.json").ends(2, &["s.json", cause]);
    }
    author.read("diff s.json s.json").ends(2, &["merge conflict"]);
}
