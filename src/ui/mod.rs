//! Serves a local web page that shows a feed. The `/api/` routes exist only for that page, and are
//! not a public interface.

mod access;
mod api;
mod commands;
mod detail;
mod download;
pub mod export;
mod index;
mod page;
pub mod query;
mod reply;
pub mod row;
mod row_maker;
mod search;
mod waterfall;

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::thread;

use http::header::{self, HeaderValue};
use http::{Method, Request, StatusCode};
use parking_lot::Mutex;
use toolspan_core::redact::Redactor;
use toolspan_proxy::http::plain_text;
use toolspan_store::feed::{Feed, POLL_INTERVAL};

use self::access::Access;
use self::api::Setup;
use self::commands::Commands;
use self::download::Exporter;
use self::index::Index;
use self::reply::Reply;

/// The page loads nothing from elsewhere, runs no inline script, and cannot set markup from text.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";
/// The index is unlocked after this many events, so that the page gets answers during a long read.
const EVENTS_PER_LOCK: usize = 256;

pub struct Site {
    access: Access,
    index: Mutex<Index>,
    setup: Setup,
}

impl Site {
    pub fn start(
        feed: Feed,
        tool: Option<String>,
        address: SocketAddr,
        state_dir: Option<&Path>,
        redactor: Redactor,
    ) -> std::io::Result<Arc<Self>> {
        let setup = Setup {
            commands: Commands::new(&feed.settings, state_dir),
            exporter: Exporter { settings: feed.settings.clone(), tool: tool.clone(), redactor },
        };
        let index = Mutex::new(Index::new(&feed, tool));
        let site = Arc::new(Self { access: Access::new(address), index, setup });
        let reading = site.clone();
        thread::Builder::new().name("feed".into()).spawn(move || reading.follow(feed))?;
        Ok(site)
    }

    /// Returns the page's URL, with the secret that lets a browser in.
    pub fn url(&self) -> String {
        self.access.url()
    }

    pub async fn answer<B>(self: Arc<Self>, request: Request<B>) -> Reply {
        let (head, _) = request.into_parts();
        let mut reply = match self.access.check(&head) {
            Some(reply) => reply,
            None if head.method != Method::GET => {
                plain_text(StatusCode::METHOD_NOT_ALLOWED, "only GET\n")
            }
            None if head.uri.path().starts_with("/api/") => {
                let answering = tokio::task::spawn_blocking(move || {
                    api::answer(&self.index, &self.setup, &head.uri)
                });
                answering.await.unwrap_or_else(|_| {
                    plain_text(StatusCode::INTERNAL_SERVER_ERROR, "internal error\n")
                })
            }
            None => page::file(head.uri.path()),
        };
        for (name, value) in [
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::CACHE_CONTROL, "no-store"),
            (header::REFERRER_POLICY, "no-referrer"),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ] {
            reply.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        reply
    }

    fn follow(&self, mut feed: Feed) {
        if let Some(newest) = feed.newest() {
            self.index.lock().preview(newest);
        }
        loop {
            let mut index = self.index.lock();
            let is_caught_up = index.read(&mut feed, EVENTS_PER_LOCK);
            parking_lot::MutexGuard::unlock_fair(index);
            if is_caught_up {
                thread::sleep(POLL_INTERVAL);
                feed.refresh();
            }
        }
    }
}
