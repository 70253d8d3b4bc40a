//! What `toolspan export` chooses, and what its HTML file holds. `interop/test_ui_export.py` opens the file.

use serde_json::{Value, json};

use crate::support::*;

/// It logs, fails and prints stray text, each with a word that is content.
const CHATTY_SERVER: &str = r#"read -r _; echo 'Error: logged-word' >&2; echo stray-word; sleep 0.3
echo '{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,"progress":1,"message":"progress-word"}}'
echo '{"jsonrpc":"2.0","id":1,"result":{"isError":true,"content":[{"type":"text","text":"401 Unauthorized result-word"}]}}'
read -r _; echo 'Error: dying-word' >&2; exit 3"#;

fn snapshot(home: &Home, options: &[&str]) -> Value {
    let html = home.run(&[&["export", "--html=-"], options].concat()).stdout;
    let (_, data) = html.split_once(r#"id="snapshot">"#).unwrap();
    data.split_once("</script>").unwrap().0.parse().unwrap()
}

fn names(snapshot: &Value) -> Vec<&str> {
    let calls = snapshot["calls"].as_array().unwrap();
    calls.iter().map(|call| call["call"]["name"].as_str().unwrap()).collect()
}

fn call_with(arguments: Value) -> Value {
    let params = json!({"name": "weather", "arguments": arguments, "_meta": {"progressToken": 1}});
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
}

#[test]
fn the_file_has_content_only_when_asked() {
    let home = Home::new();
    let script = home.write("server.sh", CHATTY_SERVER);
    let mut proxy = home.wrap(&["--no-otlp", "--capture-content"], &["sh", &script]);
    proxy.send(call_with(json!({"city": "argument-word"})));
    while !proxy.read_line().contains("result-word") {}
    proxy.send(call(2, "weather"));
    proxy.close();

    let [without, with] = [&[][..], &["--with-content"]].map(|it| snapshot(&home, it).to_string());
    for word in ["argument", "result", "logged", "stray", "progress", "dying"] {
        assert!(with.contains(&format!("{word}-word")), "{word}");
    }
    assert!(!without.contains("-word"), "{without}");
    assert!(without.contains("stray_output") && without.contains("tool_error"));
}

#[test]
fn the_file_is_masked_again() {
    let home = Home::new();
    let token = format!("ghp_{}", "Zq7xK2mVb9Tn".repeat(3));
    let options = ["--no-otlp", "--capture-content", "--no-redact", "--name=acme-7"];
    let mut proxy = home.wrap(&options, &ECHO_SERVER);
    proxy.send(call_with(json!({"password": "hunter2-hunter2", "note": token, "plain": "kept"})));
    proxy.read_line();
    proxy.close();

    let masked = snapshot(&home, &["--with-content", r"--redact=acme-\d"]).to_string();
    for secret in ["hunter2", &token, "acme-7"] {
        assert!(!masked.contains(secret), "{secret} is in {masked}");
    }
    assert!(masked.contains(r#"\"plain\":\"kept\""#));
}

#[test]
fn filters_and_a_span_choose_the_calls_of_either_format() {
    let home = Home::new();
    for (server, tools) in [("--name=sky", ["rain", "snow"]), ("--name=sea", ["tide", "wave"])] {
        let mut proxy = home.wrap(&["--no-otlp", server], &ECHO_SERVER);
        for (id, tool) in (1..).zip(tools) {
            proxy.send(call(id, tool));
            proxy.read_line();
        }
        proxy.close();
    }
    let all = snapshot(&home, &[]);
    assert_eq!(names(&all), ["rain", "snow", "tide", "wave"]);
    let span = format!("--span={}", &all["calls"][1]["call"]["id"].as_str().unwrap()[..10]);
    for (option, expected) in
        [("--server=sea", &["tide", "wave"][..]), ("--tool=rain", &["rain"]), (&span, &["snow"])]
    {
        let chosen = snapshot(&home, &[option]);
        assert_eq!(names(&chosen), expected);
        assert_eq!(chosen["report"]["tools"].as_array().unwrap().len(), expected.len());
        let otlp = home.run(&["export", "--out=-", option]).stdout;
        assert_eq!(otlp.matches(r#""name":"execute_tool "#).count(), expected.len());
    }
    for (option, error) in [
        ("--span=", "could mean several traces"),
        ("--span=nothing", "found no such span"),
        ("--tool=hail", "there are no spans to export"),
    ] {
        let file = home.path("none.html");
        let failed = home.run(&["export", "--html", file.to_str().unwrap(), option]);
        assert!(failed.stderr.contains(error) && !file.exists(), "{}", failed.stderr);
    }
}
