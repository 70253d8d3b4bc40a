//! A scripted model that speaks Anthropic's API on loopback. The usage that it reports is a real
//! count of the tokens that it receives and sends.

use std::time::Duration;

use anyhow::Result;
use http::{Request, Response, Uri, header};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use serde_json::{Value, json};
use toolspan_core::tokens::Counter;

use super::local;

pub const NAME: &str = "scripted-model";
/// A made-up price, so that the demo shows costs.
pub const PRICE: &str = "scripted-model=3,15";
const THINKING_TIME: Duration = Duration::from_millis(120);

/// Starts the model and returns its URL. It serves until the process ends.
pub fn start() -> Result<Uri> {
    Ok(format!("http://{}", local::serve(answer)?).parse()?)
}

async fn answer(request: Request<Incoming>) -> Response<Full<Bytes>> {
    let body = request.into_body().collect().await.map(|body| body.to_bytes()).unwrap_or_default();
    let prompt: Value = serde_json::from_slice(&body).unwrap_or_default();
    let turn = prompt["messages"].as_array().map_or(0, Vec::len) / 2;
    let (content, stop_reason) = match script().get(turn) {
        Some((purpose, tool, input)) => {
            let call = json!({"type": "tool_use", "id": format!("toolu_demo_{turn}"), "name": tool, "input": input});
            (json!([{"type": "text", "text": purpose}, call]), "tool_use")
        }
        None => (
            json!([{"type": "text", "text": "An empty cart breaks checkout. Filed STORE-311."}]),
            "end_turn",
        ),
    };
    let counter = Counter::unlimited();
    let usage = json!({"input_tokens": tokens(&prompt, &counter), "output_tokens": tokens(&content, &counter)});
    let reply = json!({"type": "message", "id": format!("msg_demo_{turn}"), "model": NAME, "role": "assistant", "content": content, "stop_reason": stop_reason, "usage": usage});
    tokio::time::sleep(THINKING_TIME).await;
    let mut response = Response::new(Full::from(reply.to_string()));
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, header::HeaderValue::from_static("application/json"));
    response
}

/// What the model says in each turn, and the call that it makes.
fn script() -> [(&'static str, &'static str, Value); 6] {
    let title = "Checkout fails when the cart is empty";
    [
        ("search today's errors", "search_errors", json!({"query": "checkout", "hours": 24})),
        ("narrow the search", "search_errors", json!({"query": "checkout TypeError", "hours": 1})),
        ("fetch the events (a bloated result)", "get_error_events", json!({"error": "ERR-1042"})),
        ("look for an issue (a slow call)", "search_issues", json!({"query": "empty cart"})),
        ("file one (a failure)", "create_issue", json!({"project": "billing", "title": title})),
        (
            "file it in the right project",
            "create_issue",
            json!({"project": "storefront", "title": title}),
        ),
    ]
}

/// Counts the strings without their JSON escapes, as a model would read them.
fn tokens(value: &Value, counter: &Counter) -> u64 {
    match value {
        Value::String(text) => counter.count(text).count,
        Value::Array(items) => items.iter().map(|item| tokens(item, counter)).sum(),
        Value::Object(members) => members.values().map(|member| tokens(member, counter)).sum(),
        _ => 1,
    }
}
