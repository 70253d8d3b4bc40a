//! Decides what a wrapped server's own request is: a model call, which is read, or any other API call.

use std::net::SocketAddr;
use std::sync::Arc;

use http::{Uri, request};
use toolspan_core::wire::api_head::ApiHead;
use toolspan_core::wire::channels::{is_surely_to_model, to_model_api};
use toolspan_core::wire::heads::Channel;
use toolspan_proxy::http::Traffic;
use toolspan_proxy::intercept::{HostPattern, Route, Router};

pub struct ApiRouter {
    pub traffic: Arc<Traffic>,
    /// Only on these hosts is a body ever read.
    pub opened: Vec<HostPattern>,
}

impl Router for ApiRouter {
    fn needs_body(&self, request: &request::Parts, origin: &Uri) -> bool {
        matches!(self.by_path(request, origin), Channel::Model(model) if !is_surely_to_model(request, &model, None))
    }

    fn route(
        &self,
        request: &request::Parts,
        body: Option<&[u8]>,
        origin: &Uri,
        _: SocketAddr,
    ) -> Option<Route> {
        let mut channel = self.by_path(request, origin);
        if !matches!(&channel, Channel::Model(model) | Channel::ModelWebSocket(model) if is_surely_to_model(request, model, body))
        {
            channel = Channel::Api(ApiHead::of_request(request, origin));
        }
        Some(Route::new(self.traffic.clone(), channel))
    }
}

impl ApiRouter {
    fn by_path(&self, request: &request::Parts, origin: &Uri) -> Channel {
        let host = origin.host().unwrap_or_default();
        let is_opened = self.opened.iter().any(|pattern| pattern.matches(host));
        if is_opened { to_model_api(request, origin) } else { Channel::Http }
    }
}
