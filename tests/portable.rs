//! The way from a host's config to a recorded call, with nothing that only some platforms have.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

const TOOLSPAN: &str = env!("CARGO_BIN_EXE_toolspan");

fn command(program: &str, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.env("HOME", folder).env("USERPROFILE", folder).env("TOOLSPAN_NO_OTLP", "true");
    command.current_dir(folder);
    command
}

fn toolspan(arguments: &[&str], folder: &Path) -> Vec<u8> {
    let output = command(TOOLSPAN, folder).args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    output.stdout
}

#[test]
fn an_installed_entry_runs_and_is_recorded() {
    let home = tempfile::tempdir().unwrap();
    let (folder, config) = (home.path(), home.path().join("mcp.json"));
    let original = json!({"mcpServers": {"demo": {"command": TOOLSPAN, "args": ["demo-server"]}}});
    fs::write(&config, original.to_string()).unwrap();
    toolspan(&["install", "--yes", "--file", "mcp.json"], folder);

    let installed: Value = serde_json::from_slice(&fs::read(&config).unwrap()).unwrap();
    let entry = &installed["mcpServers"]["demo"];
    let mut server = command(entry["command"].as_str().unwrap(), folder)
        .args(entry["args"].as_array().unwrap().iter().filter_map(Value::as_str))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let params = json!({"name": "search_errors", "arguments": {"query": "x"}});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    writeln!(server.stdin.as_mut().unwrap(), "{call}").unwrap();
    let reply = BufReader::new(server.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert!(reply.contains("result") && server.wait().unwrap().success(), "{reply}");

    let report: Value = serde_json::from_slice(&toolspan(&["report", "--json"], folder)).unwrap();
    let tool = &report["tools"][0];
    assert_eq!((&tool["server"], &tool["calls"]), (&json!("demo"), &json!(1)), "{report}");
    toolspan(&["uninstall", "--yes", "--file", "mcp.json"], folder);
    assert_eq!(fs::read_to_string(config).unwrap(), original.to_string());
}
