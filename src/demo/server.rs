//! A small MCP server on stdio, in front of a made-up error tracker's API.

use std::io::{self, Write};

use anyhow::Result;
use http::Method;
use serde_json::{Value, json};

use super::tracker_client::TrackerClient;

pub fn serve() -> Result<()> {
    let tracker = TrackerClient::new()?;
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
            Some("tools/call") => call(&request["params"], &tracker)?,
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

fn call(params: &Value, tracker: &TrackerClient) -> Result<Value> {
    let (status, text) = match params["name"].as_str().unwrap_or_default() {
        "search_errors" => tracker.send(Method::GET, "/errors")?,
        "get_error_events" => tracker.send(Method::GET, "/errors/ERR-1042/events")?,
        "search_issues" => {
            let mut found = Default::default();
            for project in 1..=4 {
                found = tracker.send(Method::GET, &format!("/projects/{project}/search"))?;
                let progress = json!({"progressToken": params["_meta"]["progressToken"], "progress": project, "total": 4});
                send(
                    &json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": progress}),
                )?;
            }
            found
        }
        "create_issue" if params["arguments"]["project"] == "storefront" => {
            tracker.send(Method::POST, "/projects/storefront/issues")?
        }
        _ => tracker.send(Method::POST, "/projects/unknown/issues")?,
    };
    Ok(json!({"content": [{"type": "text", "text": text}], "isError": !status.is_success()}))
}
