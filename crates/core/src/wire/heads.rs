//! What the observer is told about an HTTP request's head and its response's head.
//!
//! Only these few facts are copied, so no other header can leak into a record.

use http::header::WWW_AUTHENTICATE;
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, request, response};

use super::api_head::{ApiHead, is_rate_limited};
use super::headers::{BodyType, Media, trace_context};
use super::mcp_head::{self, McpHead, SessionId};
use super::model::cache::{Quota, quota_in_headers};
use super::model::{BedrockHead, ModelHead, Platform};
use super::oauth::OAuthHead;
use super::traceparent::TraceContext;
use super::websocket::Deflate;

/// What an HTTP exchange carries. Each exchange has its own, so one process can observe all of them.
pub enum Channel {
    Mcp(McpHead),
    /// A request for inference.
    Model(ModelHead),
    /// A request to open a WebSocket to the Responses API.
    ModelWebSocket(ModelHead),
    /// A request for OAuth's protected resource metadata.
    OAuthMetadata {
        /// The host and port that the client asked for.
        dialled: String,
    },
    /// A step of an OAuth sign-in.
    OAuth(OAuthHead),
    /// A wrapped server's own request or connection. Its bodies are counted, but not read.
    Api(ApiHead),
    /// Any other HTTP. Nothing of it is read.
    Http,
}

pub struct RequestHead {
    pub channel: Channel,
    pub parent: Option<TraceContext>,
    pub body: BodyType,
}

pub struct ResponseHead {
    pub status: u16,
    /// The MCP session that the response begins.
    pub session: Option<Box<SessionId>>,
    /// Whether it is a 401 that asks for a bearer token.
    pub wants_token: bool,
    pub is_rate_limited: bool,
    pub challenge: Option<Box<Challenge>>,
    pub bedrock: Option<Box<BedrockHead>>,
    pub quota: Quota,
    /// The compression of the WebSocket that the response opens.
    pub deflate: Deflate,
    pub body: BodyType,
}

/// An OAuth challenge, from a `WWW-Authenticate` header.
pub struct Challenge {
    /// Where the protected resource metadata is.
    pub metadata_url: String,
    /// The host and port that the client asked for.
    pub dialled: String,
}

/// Which parts of an exchange the observer wants. With this plan, a forwarder need not know the
/// channel.
#[derive(Clone, Copy, Default)]
pub struct CopyPlan {
    request_body: bool,
    response_body: Wanted,
    /// Servers repeat the session id in every response, but only a new one is worth copying.
    new_session: bool,
    bedrock_headers: bool,
    quota: bool,
    upgraded_bytes: bool,
    sizes: bool,
}

#[derive(Clone, Copy, Default)]
enum Wanted {
    #[default]
    Never,
    IfJsonOrEvents,
    Always,
}

impl RequestHead {
    pub fn new(head: &request::Parts, channel: Channel) -> Self {
        Self { channel, parent: trace_context(&head.headers), body: BodyType::of(&head.headers) }
    }

    pub fn of_connection(origin: &Uri) -> Self {
        let channel = Channel::Api(ApiHead::of_connection(origin));
        Self { channel, parent: None, body: BodyType::of(&HeaderMap::new()) }
    }

    pub fn credentials(&self) -> impl Iterator<Item = &str> {
        let mcp = if let Channel::Mcp(mcp) = &self.channel { Some(mcp) } else { None };
        mcp.into_iter().flat_map(|mcp| {
            let user = mcp.caller.user.iter().filter(|user| user.is_credential);
            mcp.credentials.iter().chain(user.map(|user| &user.id)).map(|text| &**text)
        })
    }

    /// Whether the exchange would have a span, as far as its head shows. A post to an MCP server is taken
    /// to hold one request or notification.
    pub fn is_call(&self) -> bool {
        match &self.channel {
            Channel::Mcp(_) => self.copy_plan().request_body,
            Channel::Model(_) | Channel::OAuth(_) => true,
            Channel::Api(api) => api.request.is_some(),
            Channel::ModelWebSocket(_) | Channel::OAuthMetadata { .. } | Channel::Http => false,
        }
    }

    pub fn copy_plan(&self) -> CopyPlan {
        let nothing = CopyPlan::default();
        match &self.channel {
            Channel::Mcp(mcp) => CopyPlan {
                request_body: mcp.method == Method::POST
                    && (mcp.is_to_endpoint || self.body.media == Media::Json),
                response_body: Wanted::IfJsonOrEvents,
                new_session: mcp.session.is_none(),
                ..nothing
            },
            Channel::Model(model) => CopyPlan {
                request_body: true,
                response_body: Wanted::Always,
                quota: true,
                bedrock_headers: model.route.platform == Some(Platform::Bedrock),
                ..nothing
            },
            // If the upgrade is refused, the response's body says why.
            Channel::ModelWebSocket(_) => {
                CopyPlan { response_body: Wanted::Always, upgraded_bytes: true, ..nothing }
            }
            Channel::OAuthMetadata { .. } => {
                CopyPlan { response_body: Wanted::IfJsonOrEvents, ..nothing }
            }
            Channel::OAuth(_) => CopyPlan { response_body: Wanted::Always, ..nothing },
            Channel::Api(_) => CopyPlan { sizes: true, ..nothing },
            Channel::Http => nothing,
        }
    }
}

impl CopyPlan {
    pub fn wants_request_body(self) -> bool {
        self.request_body
    }

    /// Whether all bytes after a `101 Switching Protocols` are copied, as the exchange's two bodies.
    pub fn wants_upgraded_bytes(self) -> bool {
        self.upgraded_bytes
    }

    /// Whether the bytes that are not copied are counted.
    pub fn wants_sizes(self) -> bool {
        self.sizes
    }

    pub fn wants_response_body(self, media: Media) -> bool {
        match self.response_body {
            Wanted::Never => false,
            Wanted::IfJsonOrEvents => matches!(media, Media::Json | Media::EventStream),
            Wanted::Always => true,
        }
    }
}

impl ResponseHead {
    /// `stand_in` is the host and port that the client dialled in place of the upstream's, if it did.
    pub fn new(head: &response::Parts, plan: CopyPlan, stand_in: Option<&str>) -> Self {
        let session = if plan.new_session { mcp_head::session(&head.headers) } else { None };
        let metadata_url = head.headers.get_all(WWW_AUTHENTICATE).iter().find_map(metadata_url);
        Self {
            status: head.status.as_u16(),
            session: session.map(Box::new),
            wants_token: head.status == StatusCode::UNAUTHORIZED
                && head.headers.get_all(WWW_AUTHENTICATE).iter().any(is_bearer),
            is_rate_limited: is_rate_limited(head),
            challenge: metadata_url.zip(stand_in).map(|(metadata_url, dialled)| {
                Box::new(Challenge { metadata_url, dialled: dialled.into() })
            }),
            bedrock: plan.bedrock_headers.then(|| Box::new(BedrockHead::new(&head.headers))),
            quota: if plan.quota { quota_in_headers(&head.headers) } else { Quota::new() },
            deflate: match head.status {
                StatusCode::SWITCHING_PROTOCOLS => Deflate::negotiated(&head.headers),
                _ => Deflate::default(),
            },
            body: BodyType::of(&head.headers),
        }
    }
}

fn is_bearer(challenge: &HeaderValue) -> bool {
    challenge.to_str().is_ok_and(|challenge| challenge.to_ascii_lowercase().contains("bearer"))
}

fn metadata_url(challenge: &HeaderValue) -> Option<String> {
    let (_, rest) = challenge.to_str().ok()?.split_once("resource_metadata=")?;
    rest.trim_start_matches('"').split(['"', ',']).next().map(String::from)
}
