//! A small MCP server on stdio, with invented data.

use std::io::{self, Write};
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

pub fn serve() -> Result<()> {
    for line in io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        let Some(id) = request.get("id") else { continue };
        let result = match request["method"].as_str() {
            Some("initialize") => json!({
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "demo-tracker", "version": env!("CARGO_PKG_VERSION")},
            }),
            Some("tools/list") => json!({"tools": tools()}),
            Some("tools/call") => call(&request["params"])?,
            _ => json!({}),
        };
        send(&json!({"jsonrpc": "2.0", "id": id, "result": result}))?;
    }
    Ok(())
}

fn send(message: &Value) -> io::Result<()> {
    io::stdout().write_all(format!("{message}\n").as_bytes())
}

fn tools() -> [Value; 5] {
    let tool = |name: &str, description: &str, parameters: &[&str]| {
        let properties: Value = parameters
            .iter()
            .map(|name| {
                (*name, json!({"type": if *name == "hours" { "integer" } else { "string" }}))
            })
            .collect();
        json!({
            "name": name,
            "description": description,
            "inputSchema": {"type": "object", "properties": properties, "required": parameters},
            "annotations": {"readOnlyHint": !name.ends_with("_issue")},
        })
    };
    [
        tool(
            "search_errors",
            "Search production errors by message, newest first.",
            &["query", "hours"],
        ),
        tool(
            "get_error_events",
            "Fetch every event of one error, with its stack trace.",
            &["error"],
        ),
        tool("search_issues", "Search open and closed issues in all projects.", &["query"]),
        tool("create_issue", "Create an issue in a project.", &["project", "title"]),
        tool("close_issue", "Close an issue, with a comment that says why.", &["issue", "comment"]),
    ]
}

fn call(params: &Value) -> Result<Value> {
    let arguments = &params["arguments"];
    let (millis, answer) = match params["name"].as_str().unwrap_or_default() {
        "search_errors" => (
            20 + arguments["hours"].as_u64().unwrap_or(0),
            Ok("ERR-1042 TypeError: cannot read 'total' of undefined, in checkout.ts:88. \
                120 events, 37 users."
                .into()),
        ),
        "get_error_events" => (90, Ok(events())),
        "search_issues" => {
            for project in 1..=4 {
                sleep(Duration::from_millis(300));
                let progress = json!({"progressToken": params["_meta"]["progressToken"], "progress": project, "total": 4});
                send(
                    &json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": progress}),
                )?;
            }
            (0, Ok("No issue matches.".into()))
        }
        "create_issue" if arguments["project"] == "storefront" => {
            (60, Ok("Created STORE-311.".into()))
        }
        _ => (15, Err("Project not found. The projects are storefront and platform.".into())),
    };
    sleep(Duration::from_millis(millis));
    let (Ok(text) | Err(text)): &Result<String, String> = &answer;
    Ok(json!({"content": [{"type": "text", "text": text}], "isError": answer.is_err()}))
}

/// The same stack trace over and over, as trackers really return it.
fn events() -> String {
    let event = |number: u32| {
        json!({
            "event": format!("{:08x}", number.wrapping_mul(2_654_435_761)),
            "message": "TypeError: cannot read 'total' of undefined",
            "browser": if number.is_multiple_of(3) { "Firefox" } else { "Chrome" },
            "stack": ["computeTotal (src/checkout.ts:88:17)", "submitOrder (src/checkout.ts:141:9)", "onClick (src/components/PayButton.tsx:23:5)"],
        })
    };
    format!("{:#}", (1..=120).map(event).collect::<Value>())
}
