//! Decides what a request on an opened connection is. Anything but a model call, MCP or a step of a sign-in
//! passes unread.

use std::net::SocketAddr;
use std::sync::Arc;

use http::{Method, Uri, request};
use toolspan_core::wire::heads::Channel;
use toolspan_core::wire::json::Object;
use toolspan_core::wire::mcp_head::looks_like_mcp;
use toolspan_core::wire::oauth::OAuthHead;
use toolspan_proxy::http::Traffic;
use toolspan_proxy::intercept::{HostPattern, Route, Router};

use super::callers::Callers;
use super::servers::RemoteServers;

pub struct AgentRouter {
    /// The traffic of the agent's own observer.
    pub agent: Arc<Traffic>,
    pub callers: Arc<Callers>,
    pub servers: Arc<RemoteServers>,
    pub model_hosts: Vec<HostPattern>,
    /// The hosts that `--intercept` names. Any of the three kinds of traffic may go to them.
    pub intercepted: Vec<HostPattern>,
}

impl Router for AgentRouter {
    fn needs_body(&self, request: &request::Parts, origin: &Uri) -> bool {
        request.method == Method::POST
            && (self.may_have_oauth(origin) || looks_like_mcp(&request.headers))
            && !self.servers.is_to_known_url(request, origin)
    }

    fn route(
        &self,
        request: &request::Parts,
        body: Option<&[u8]>,
        origin: &Uri,
        client: SocketAddr,
    ) -> Option<Route> {
        let to_agent = |channel| Route::new(self.agent.clone(), channel);
        let legacy = self.servers.route_legacy(request, origin, client);
        if let Some(route) = legacy.or_else(|| self.servers.route_known(request, origin, client)) {
            return Some(route);
        }
        if self.may_have_oauth(origin)
            && let Some(head) = OAuthHead::new(request, body.unwrap_or_default(), origin)
        {
            let route = self.servers.route_oauth(head, origin);
            return Some(route.unwrap_or_else(|head| to_agent(Channel::OAuth(*head))));
        }
        if is_listed(&self.model_hosts, origin) || is_listed(&self.intercepted, origin) {
            match self.callers.channel(request, origin) {
                Channel::Http => {}
                channel => return Some(to_agent(channel)),
            }
        }
        if request.method != Method::POST {
            return None;
        }
        self.servers.route_new(unconfigured_server(request, body, origin)?, request, origin, client)
    }
}

impl AgentRouter {
    /// A model API's host has the sign-in of the user's own account, which is not traced.
    fn may_have_oauth(&self, origin: &Uri) -> bool {
        is_listed(&self.intercepted, origin)
            || self.servers.has_any_at(origin) && !is_listed(&self.model_hosts, origin)
    }
}

fn is_listed(hosts: &[HostPattern], origin: &Uri) -> bool {
    origin.host().is_some_and(|host| hosts.iter().any(|pattern| pattern.matches(host)))
}

/// The name for the MCP server that a post goes to, if it goes to one that is in no config.
fn unconfigured_server(
    request: &request::Parts,
    body: Option<&[u8]>,
    origin: &Uri,
) -> Option<String> {
    let (host, path) = (origin.host()?, request.uri.path().trim_end_matches('/'));
    match (host, path) {
        ("chatgpt.com", "/backend-api/ps/mcp") => Some("codex_apps".into()),
        _ if !looks_like_mcp(&request.headers) || !is_json_rpc(body?) => None,
        ("mcp-proxy.anthropic.com", _) => Some(format!("claude.ai {}", path.rsplit('/').next()?)),
        _ => Some(host.into()),
    }
}

fn is_json_rpc(body: &[u8]) -> bool {
    Object::parse(String::from_utf8_lossy(body).trim())
        .is_some_and(|message| message.get("jsonrpc").is_some())
}
