use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use super::*;

#[test]
fn a_call_prints_its_result_and_is_traced() {
    let author = Author::new();
    author
        .run("call half of=4")
        .ends(0, &["2\n\nok in ", "5 tokens in, 1 out (o200k_base); span "]);
    assert!(author.file("received").contains(r#""arguments":{"of":4}"#));
    let raw = author.run(r#"call half --args '{"of": 4}' --json"#).ends(0, &[]).as_json();
    assert_eq!(raw.to_string(), author.file("tools-call"));
    assert_eq!(author.home.report(&["--tool", "half"])["tools"][0]["calls"], 2);
    assert_eq!(author.home.findings(), [""; 0]);
}

#[test]
fn with_no_tool_every_page_of_tools_is_listed() {
    let author = Author::new();
    author.answer("first", json!({"tools": [half()], "nextCursor": "2"}));
    author.list(&[reset()]);
    author.before_answering("tools/list", "case $line in *cursor*) ;; *) file=first;; esac");
    author.run("call").ends(0, &["TOKENS", "half ", "Starts afresh.", "2 tools, "]);
}

#[test]
fn mistakes_are_named_and_nothing_is_called() {
    let author = Author::new();
    author.run("call halve").ends(1, &["unknown tool", "did you mean half?"]);
    author.run("call half of=four").ends(2, &["of must be of type number, and `four` is not"]);
    author.run("call half 4").ends(2, &["NAME=VALUE"]);
    author.run("call half --args [4]").ends(2, &["must be a JSON object"]);
    author.read("call half").ends(2, &["--url"]);
    author.read("call --no-otlp -- no-such-server").ends(1, &["command not found"]);
    let header =
        author.read("call --url http://127.0.0.1:1 --header hunter2").ends(2, &["--header"]);
    assert!(!header.stderr.contains("hunter2"));
    assert_eq!(author.calls_received(), 0);
}

#[test]
fn a_failure_exits_with_1_and_its_text_stays_text() {
    let author = Author::new();
    author.fails("no\u{1b}[2J");
    author.run("call half of=4").ends(1, &[r"no\u{1b}[2J", "tool_error in "]);
}

#[test]
fn a_schema_violation_is_found_without_recording_the_value() {
    let author = Author::new();
    author.returns(json!("marmalade"));
    let broken = "the result of half breaks its outputSchema at /is (rule type)";
    author.run(r#"call half --args '{"of": "marmalade"}'"#).ends(1, &[broken]);
    author.home.assert_finds(&format!("schema_violation: {broken}"));
    author.home.assert_finds("the arguments of half break its inputSchema at /of (rule type)");
    for segment in author.home.segments() {
        assert!(!std::fs::read_to_string(segment).unwrap().contains("marmalade"));
    }
}

#[test]
fn a_server_that_hangs_is_given_up_on_and_killed() {
    let author = Author::new();
    author.before_answering("tools/call", "trap '' TERM; echo $$ >pid; exec sleep 600");
    author.run("call half of=4 --timeout 5s").ends(1, &["did not answer half within 5s"]);
    let pid = rustix::process::Pid::from_raw(author.file("pid").trim().parse().unwrap()).unwrap();
    assert!(rustix::process::test_kill_process(pid).is_err());
    author
        .read("call --no-otlp --timeout 1s -- sleep 600")
        .ends(1, &["did not answer the handshake"]);
}

#[test]
fn a_crash_is_named_with_its_status() {
    let author = Author::new();
    author.before_answering("tools/call", "echo boom >&2; exit 3");
    author.run("call half of=4").ends(1, &["boom", "exited with code 3 before it answered half"]);
    author.home.assert_finds("server_failed");
}

#[test]
fn a_request_for_input_is_named() {
    let author = Author::new();
    let form = json!({"message": "Who?", "requestedSchema": {"type": "object", "properties": {}}});
    let ask = json!({"jsonrpc": "2.0", "id": "q", "method": "elicitation/create", "params": form});
    author
        .answer("tools/call", json!({"resultType": "input_required", "inputRequests": {"q": ask}}));
    author.run("call half of=4").ends(1, &["asked for input (elicitation/create)"]);
    author.returns(json!(2));
    author.before_answering("tools/call", &format!("echo '{ask}'; exec sleep 600"));
    author.run("call half of=4 --timeout 10m").ends(1, &["asked for input (elicitation/create)"]);
}

#[test]
fn a_server_that_exits_on_the_newest_handshake_gets_the_older_one() {
    let author = Author::new();
    author.before_answering("server/discover", "exit 1");
    author.run("call half of=4").ends(0, &["trying the older one", "ok in "]);
}

#[test]
fn output_that_spoils_an_answer_is_named() {
    let author = Author::new();
    author.before_answering("tools/call", "printf working...");
    author.run("call half of=4 --timeout 5s").ends(1, &["stray_output", "did not answer half"]);
}

#[test]
fn headers_reach_the_server_but_not_the_recording_and_a_refusal_is_named() {
    let author = Author::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        let (stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        (&stream).write_all(b"HTTP/1.1 401 Unauthorized\r\ncontent-length: 0\r\n\r\n").unwrap();
        (head, stream)
    });
    let call =
        format!("call --no-otlp --tee t.jsonl --url {url} --header 'X-Api-Key: k3y=9f8e7d6c'");
    author.read(&call).ends(1, &["HTTP 401", "--header"]);
    assert!(server.join().unwrap().0.contains(&"x-api-key: k3y=9f8e7d6c".into()));
    assert!(!author.home.everything_written().contains("9f8e7d6c"));
}

#[test]
fn a_malformed_result_fails_the_call() {
    let author = Author::new();
    for result in [Value::Null, json!({"content": "hello"})] {
        author.answer("tools/call", result);
        author.run("call half of=4").ends(1, &["the result of half is malformed"]);
    }
}

#[test]
fn an_authors_own_change_to_a_tool_is_no_finding() {
    let author = Author::new();
    author.run("call half of=4").ends(0, &[]);
    let mut reworded = half();
    reworded["description"] = json!("Divides by two.");
    author.list(&[reworded]);
    author.run("call half of=4").ends(0, &[]);
    assert_eq!(author.home.findings(), [""; 0]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_hung_servers_child_is_not_left_running() {
    let author = Author::new();
    author.before_answering("tools/call", "sleep 600 2>/dev/null & echo $! >child; wait");
    author.run("call half of=4 --timeout 3s").ends(1, &["did not answer"]);
    author.home.assert_finds("unanswered: half had no answer");
    let status = format!("/proc/{}/status", author.file("child").trim());
    crate::support::wait_until("the child's end", || {
        !std::fs::read_to_string(&status).is_ok_and(|status| status.contains("State:\tS"))
    });
}
