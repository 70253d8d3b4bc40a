//! Decides which channel an HTTP request is on, from its head and the kind of upstream that it goes to.

use std::net::SocketAddr;

use http::header::UPGRADE;
use http::{Method, Uri, request};

use super::headers::{dialled, forwarded_host, text};
use super::heads::Channel;
use super::json::Object;
use super::mcp_head::McpHead;
use super::model::{Api, ModelHead, Platform};
use super::oauth::RESOURCE_METADATA_PATH;

/// A request to any path may be MCP, because a legacy server announces a second URL for posts. The
/// observer tells from the body whether it is.
pub fn to_mcp_server(head: &request::Parts, upstream: &Uri, client: SocketAddr) -> Channel {
    if head.method == Method::GET && head.uri.path().contains(RESOURCE_METADATA_PATH) {
        let dialled = forwarded_host(head).unwrap_or_else(|| dialled(head));
        return Channel::OAuthMetadata { dialled: dialled.into() };
    }
    Channel::Mcp(McpHead::new(head, upstream.path(), client))
}

/// Whether a request that [`to_model_api`] takes for a model call is surely one. Other APIs have paths such as
/// `/v1/messages` and `/responses` too, and their bodies must not be read.
pub fn is_surely_to_model(head: &request::Parts, model: &ModelHead, body: Option<&[u8]>) -> bool {
    let names_model = |body: &[u8]| {
        Object::parse(String::from_utf8_lossy(body).trim())
            .is_some_and(|body| body.string("model").is_some())
    };
    match (model.route.platform, model.route.api) {
        (Some(Platform::Bedrock), _) => model.host.contains("bedrock"),
        (None, Api::Anthropic) => {
            head.headers.contains_key("anthropic-version") || body.is_some_and(names_model)
        }
        (None, Api::Responses) => {
            head.uri.path().ends_with("/v1/responses") || body.is_some_and(names_model)
        }
        _ => true,
    }
}

pub fn to_model_api(head: &request::Parts, upstream: &Uri) -> Channel {
    let is_websocket =
        || text(&head.headers, UPGRADE).is_some_and(|it| it.eq_ignore_ascii_case("websocket"));
    match ModelHead::new(head, upstream) {
        Some(model) if head.method == Method::POST => Channel::Model(model),
        Some(model) if model.route.api == Api::Responses && is_websocket() => {
            Channel::ModelWebSocket(model)
        }
        _ => Channel::Http,
    }
}
