mod callers;
mod correlation;
mod networks;
mod operation;
mod pooling;
mod safety;
mod transparency;

use serde_json::json;

use crate::support::sidecar::*;
use crate::support::*;

const SESSION: &str = "Mcp-Session-Id: s1\r\n";
const STATELESS: &str = "MCP-Protocol-Version: 2026-07-28\r\n";

fn outcomes(spans: &[Span]) -> Vec<String> {
    spans
        .iter()
        .map(|span| {
            format!("{}: {}", span.name, span.attributes["toolspan.outcome"].as_str().unwrap())
        })
        .collect()
}
