//! The remote MCP servers of one host. Each gets an observer of its own at its first request, and so has
//! its own recording, spans and metrics, as if `toolspan http` stood in front of it.

use std::cell::LazyCell;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use http::{Method, Uri, request};
use parking_lot::Mutex;
use toolspan_core::record::header::Target;
use toolspan_core::url::{bare_host, is_same_origin, port_of};
use toolspan_core::wire::heads::Channel;
use toolspan_core::wire::mcp_head::{McpHead, is_to_endpoint, session};
use toolspan_core::wire::oauth::{OAuthHead, Step};
use toolspan_proxy::filter::Filter;
use toolspan_proxy::http::Traffic;
use toolspan_proxy::intercept::Route;
use toolspan_proxy::queue;

use super::announcements::Announcements;
use super::service::Service;
use crate::run::observer::Settings;
use crate::run::propagate;

/// The most servers that are traced besides those in the host's configs. Further ones pass unread.
const MAX_UNCONFIGURED: usize = 100;

pub struct RemoteServers {
    /// Each server's settings are made from these.
    agent_settings: Settings,
    propagates: bool,
    max_servers: usize,
    servers: Mutex<Servers>,
}

struct Servers(Vec<Server>);

struct Server {
    name: String,
    url: Uri,
    announcements: Announcements,
    last_oauth_step: Option<Instant>,
    observed: Option<Observed>,
}

struct Observed {
    traffic: Arc<Traffic>,
    filter: Option<Filter>,
    service: Service,
}

impl RemoteServers {
    pub fn new(configured: Vec<(String, Uri)>, agent_settings: Settings, propagates: bool) -> Self {
        let servers =
            Vec::from_iter(configured.into_iter().map(|(name, url)| Server::new(name, url)));
        let max_servers = servers.len() + MAX_UNCONFIGURED;
        let servers = Mutex::new(Servers(servers));
        Self { agent_settings, propagates, max_servers, servers }
    }

    pub fn has_any_at(&self, origin: &Uri) -> bool {
        self.servers.lock().at(origin).next().is_some()
    }

    pub fn is_to_known_url(&self, request: &request::Parts, origin: &Uri) -> bool {
        self.servers.lock().with_url_of(request, origin).is_some()
    }

    /// Routes a request to the URL of a known server.
    pub fn route_known(
        &self,
        request: &request::Parts,
        origin: &Uri,
        client: SocketAddr,
    ) -> Option<Route> {
        let mut servers = self.servers.lock();
        let index = servers.with_url_of(request, origin)?;
        let server = &mut servers.0[index];
        let may_be_legacy = request.method == Method::GET && session(&request.headers).is_none();
        let watch = may_be_legacy.then(|| server.announcements.watch());
        Some(Route { watch, ..self.route_mcp(server, request, client) })
    }

    /// Routes an MCP request to a URL that is in no config, and remembers that URL as the server `name`.
    pub fn route_new(
        &self,
        name: String,
        request: &request::Parts,
        origin: &Uri,
        client: SocketAddr,
    ) -> Option<Route> {
        let url = format!("https://{}{}", origin.authority()?, request.uri.path()).parse().ok()?;
        let mut servers = self.servers.lock();
        if servers.0.len() >= self.max_servers {
            return None;
        }
        servers.0.push(Server::new(name, url));
        Some(self.route_mcp(servers.0.last_mut()?, request, client))
    }

    /// Routes a post to the URL that a legacy server has announced.
    pub fn route_legacy(
        &self,
        request: &request::Parts,
        origin: &Uri,
        client: SocketAddr,
    ) -> Option<Route> {
        let mut servers = self.servers.lock();
        // Most requests are model calls, to hosts with no server, and need no MCP head.
        let post = LazyCell::new(|| McpHead::new(request, "", client));
        let (index, _) =
            servers.at(origin).find(|(_, server)| server.announcements.has_url_of(&post))?;
        Some(self.route_mcp(&mut servers.0[index], request, client))
    }

    /// Gives the head back if the step belongs to no server.
    pub fn route_oauth(&self, head: OAuthHead, origin: &Uri) -> Result<Route, Box<OAuthHead>> {
        let mut servers = self.servers.lock();
        let Some(index) = servers.owner_of(&head, origin) else { return Err(Box::new(head)) };
        servers.0[index].last_oauth_step = Some(Instant::now());
        let traffic = self.observed(&mut servers.0[index]).traffic.clone();
        Ok(Route::new(traffic, Channel::OAuth(head)))
    }

    /// Takes the observers that were started, each with its server's name.
    pub fn take_services(&self) -> Vec<(String, Service)> {
        let servers = std::mem::take(&mut self.servers.lock().0);
        servers.into_iter().filter_map(|it| Some((it.name, it.observed?.service))).collect()
    }

    fn route_mcp(
        &self,
        server: &mut Server,
        request: &request::Parts,
        client: SocketAddr,
    ) -> Route {
        let channel = Channel::Mcp(McpHead::new(request, server.url.path(), client));
        let Observed { traffic, filter, .. } = self.observed(server);
        Route { filter: filter.clone(), ..Route::new(traffic.clone(), channel) }
    }

    fn observed<'a>(&self, Server { name, url, observed, .. }: &'a mut Server) -> &'a Observed {
        observed.get_or_insert_with(|| {
            let host = bare_host(url.host().unwrap_or_default()).into();
            let target = Target::Upstream { host, port: port_of(url) };
            let settings = self.agent_settings.for_service(name.clone(), target);
            let (queue, receiver) = queue::channel();
            let propagate = || {
                propagate::filter(settings.header.clone(), Some(url.path().into()), queue.clone())
            };
            Observed {
                filter: self.propagates.then(propagate),
                traffic: Traffic::new(queue.clone()),
                service: Service::start(settings, queue, receiver),
            }
        })
    }
}

impl Servers {
    fn at(&self, origin: &Uri) -> impl DoubleEndedIterator<Item = (usize, &Server)> {
        self.0.iter().enumerate().filter(|(_, server)| is_same_origin(&server.url, origin))
    }

    /// Two entries may differ only in their query.
    fn with_url_of(&self, request: &request::Parts, origin: &Uri) -> Option<usize> {
        let same_path = self.at(origin).filter(|(_, it)| is_to_endpoint(request, it.url.path()));
        Some(same_path.min_by_key(|(_, server)| server.url.query() != request.uri.query())?.0)
    }

    /// A step belongs to the server that it names as its resource, or else to one on its own host. On any
    /// other host, it belongs to the server that last asked for a sign-in.
    fn owner_of(&self, head: &OAuthHead, origin: &Uri) -> Option<usize> {
        let best_at = |origin: &Uri, path: &str| {
            let rank = |(_, server): &(usize, &Server)| {
                let is_named =
                    server.url.path().trim_end_matches('/') == path.trim_end_matches('/');
                (is_named, server.last_sign_in(), server.shared_path(path))
            };
            Some(self.at(origin).rev().max_by_key(rank)?.0)
        };
        let signing_in = || {
            let (index, latest) =
                self.0.iter().enumerate().max_by_key(|(_, it)| it.last_sign_in())?;
            (latest.last_sign_in().is_some() || self.0.len() == 1).then_some(index)
        };
        match &head.resource {
            // A token for a resource on another origin belongs to none of these servers.
            Some(resource) if head.step != Step::Discovery => best_at(resource, resource.path()),
            Some(resource) => best_at(origin, resource.path()).or_else(signing_in),
            None => best_at(origin, "").or_else(signing_in),
        }
    }
}

impl Server {
    fn new(name: String, url: Uri) -> Self {
        Self {
            name,
            url,
            announcements: Announcements::default(),
            last_oauth_step: None,
            observed: None,
        }
    }

    /// When the server last answered 401, or had a step of a sign-in.
    fn last_sign_in(&self) -> Option<Instant> {
        self.last_oauth_step.max(self.observed.as_ref().and_then(|it| it.traffic.last_challenge()))
    }

    /// How many leading segments `path` has in common with the server's URL.
    fn shared_path(&self, path: &str) -> usize {
        self.url
            .path()
            .split('/')
            .zip(path.split('/'))
            .take_while(|(ours, its)| ours == its)
            .count()
    }
}
