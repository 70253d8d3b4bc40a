//! The HTTP API of a made-up error tracker, which the demo's server calls.

use std::time::Duration;

use http::{Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use serde_json::{Value, json};

pub async fn answer(request: Request<Incoming>) -> Response<Full<Bytes>> {
    let path: Vec<_> = request.uri().path().split('/').skip(1).collect();
    let (millis, status, text) = match path[..] {
        ["errors"] => {
            let found = "ERR-1042 TypeError: cannot read 'total' of undefined, in checkout.ts:88. 120 events, 37 users.";
            (30, StatusCode::OK, found.into())
        }
        ["errors", _, "events"] => (90, StatusCode::OK, events()),
        ["projects", _, "search"] => (300, StatusCode::OK, "No issue matches.".into()),
        ["projects", "storefront", "issues"] => {
            (60, StatusCode::CREATED, "Created STORE-311.".into())
        }
        _ => (
            15,
            StatusCode::NOT_FOUND,
            "Project not found. The projects are storefront and platform.".into(),
        ),
    };
    tokio::time::sleep(Duration::from_millis(millis)).await;
    let mut response = Response::new(Full::from(text));
    *response.status_mut() = status;
    response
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
