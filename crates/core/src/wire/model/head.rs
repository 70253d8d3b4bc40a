//! Reads the head of a request to a model API. Its query and its credentials are never copied.

use http::{Uri, request};

use super::api::Api;
use super::route::Route;
use crate::url::{bare_host, port_of};
use crate::wire::headers::text;
use crate::wire::json::Object;

#[derive(Clone, Default)]
pub struct ModelHead {
    pub route: Route,
    pub host: String,
    pub port: u16,
    pub conversation: Option<String>,
    pub sub_agent: Option<String>,
    /// The id of the agent session, if that is not the conversation's.
    pub session: Option<String>,
    pub prompt_id: Option<String>,
    pub is_compaction: bool,
    /// Whether this is a side call, if the host says.
    pub is_side_call: Option<bool>,
}

impl ModelHead {
    /// `None` unless the request's path is for inference.
    pub fn new(head: &request::Parts, upstream: &Uri) -> Option<Self> {
        let route = Route::of_path(head.uri.path())?;
        let header = |name| text(&head.headers, name).filter(|id| !id.is_empty()).map(String::from);
        // Each of Codex's sub-agents has a thread of its own, in the session of its root.
        let own_thread =
            header("thread-id").filter(|id| header("session-id").is_some_and(|it| it != *id));
        let class = text(&head.headers, "x-claude-code-request-class");
        Some(Self {
            session: own_thread.as_ref().and(header("session-id")),
            is_compaction: class == Some("compaction"),
            host: bare_host(upstream.host()?).into(),
            port: port_of(upstream),
            conversation: match route.api {
                Api::Responses => header("thread-id").or_else(|| header("session-id")),
                _ => header("x-claude-code-session-id"),
            },
            sub_agent: header("x-claude-code-agent-id").or(own_thread),
            prompt_id: header("x-claude-code-prompt-id"),
            is_side_call: match class {
                Some("auxiliary" | "compaction") => Some(true),
                Some("main" | "subagent" | "workflow") => Some(false),
                _ => None,
            },
            route,
        })
    }

    /// The id of an inference profile on Bedrock does not name its vendor. Then only the request's
    /// body shows that it is for Claude.
    pub fn settle_api(&mut self, body: &str) {
        if self.route.api == Api::Invoke
            && Object::parse(body.trim_ascii())
                .is_some_and(|it| it.get("anthropic_version").is_some())
        {
            self.route.api = Api::Anthropic;
        }
    }
}
