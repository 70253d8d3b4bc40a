//! Tells the HTTP proxy how to treat each kind of upstream.

use std::net::SocketAddr;
use std::sync::Arc;

use http::{Uri, request};
use toolspan_core::wire::caller::CallerRules;
use toolspan_core::wire::channels;
use toolspan_core::wire::heads::Channel;
use toolspan_proxy::filter::Filter;
use toolspan_proxy::http::headers::Origins;
use toolspan_proxy::http::{Protocol, StreamRewrite};

use super::agent::Callers;
use super::endpoint::EndpointRewrite;

pub struct McpServer {
    /// The filter of `--propagate`.
    pub filter: Option<Filter>,
    pub caller_rules: CallerRules,
}

impl Protocol for McpServer {
    fn channel(&self, request: &request::Parts, upstream: &Uri, client: SocketAddr) -> Channel {
        let mut channel = channels::to_mcp_server(request, upstream, client);
        if let Channel::Mcp(head) = &mut channel {
            head.caller = self.caller_rules.read(&request.headers);
        }
        channel
    }

    fn request_filter(&self) -> Option<&Filter> {
        self.filter.as_ref()
    }

    fn stream_rewrite(&self, origins: Origins) -> Option<Box<dyn StreamRewrite>> {
        Some(Box::new(EndpointRewrite::new(origins)))
    }
}

#[derive(Default)]
pub struct ModelApi(pub Arc<Callers>);

impl Protocol for ModelApi {
    fn channel(&self, request: &request::Parts, upstream: &Uri, _client: SocketAddr) -> Channel {
        self.0.channel(request, upstream)
    }
}
