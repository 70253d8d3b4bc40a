//! What a tracing command has decided about recording and export.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use jiff::Timestamp;
use toolspan_core::event::Event;
use toolspan_core::ids::Key;
use toolspan_core::prices::Prices;
use toolspan_core::record::header::{Header, Target};
use toolspan_core::redact::Redactor;
use toolspan_core::time::whole_microseconds;
use toolspan_export::health::Health;
use toolspan_export::names;
use toolspan_export::otlp::Collectors;
use toolspan_store::folder::Store;
use toolspan_store::retention::Retention;

use super::siblings::Siblings;
use crate::run::random::random;

#[derive(Clone)]
pub struct Settings {
    /// The driver masks its command line, and fills in its destination.
    pub header: Header,
    pub store: Option<Store>,
    pub retention: Retention,
    pub tee: Option<PathBuf>,
    pub redactor: Redactor,
    pub prices: Prices,
    pub collectors: Option<Collectors>,
    pub health: Arc<Health>,
    /// Where metrics are kept for Prometheus to scrape.
    pub scrape: Option<prometheus::Registry>,
    /// Gets a copy of every event.
    pub watcher: Option<Sender<Event>>,
    /// Whether the server is compared with its previous run.
    pub recalls: bool,
    pub siblings: Option<Arc<Siblings>>,
}

impl Settings {
    /// Lets the services that are made from these settings join their calls.
    pub fn shared_between_services(self) -> Self {
        Self { siblings: Some(Arc::new(Siblings::new())), ..self }
    }

    /// The settings for another service that the same process observes.
    pub fn for_service(&self, name: String, target: Target) -> Self {
        let mut resource = self.header.resource.clone();
        resource.insert(names::SERVICE_INSTANCE_ID.into(), random::<_, Key>().to_string());
        let header = Header {
            resource,
            spans: self.header.spans.clone(),
            ..Header::new(name, target, whole_microseconds(Timestamp::now()), random())
        };
        Self { header, health: Arc::default(), scrape: None, watcher: None, ..self.clone() }
    }

    pub fn keeps_bodies(&self) -> bool {
        self.tee.is_some() || self.header.spans.capture_content
    }
}
