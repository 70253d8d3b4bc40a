//! The server that a command talks to, behind a wrapper or a sidecar in this process.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::mpsc::channel;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use http::{HeaderMap, HeaderName, HeaderValue, Uri};
use log::warn;
use rmcp::model::ProtocolVersion;
use toolspan_core::event::{Event, Problem};
use toolspan_core::record::Exit;
use toolspan_core::record::header::Target;
use toolspan_core::text::printable;
use toolspan_core::url::parse_url;
use toolspan_proxy::net::tls::ClientTls;
use toolspan_proxy::queue;
use tracing::subscriber::NoSubscriber;

use crate::cli::folders::parse_path;
use crate::cli::options::{Folders, Tracing, parse_limit};
use crate::cli::pem::read_certificates;
use crate::cli::server_name::{server_name, upstream_target};
use crate::cli::settings::{lossy_words, settings};
use crate::cli::sources::Sources;
use crate::cli::{choices, wrap};
use crate::client::{Fault, Link, Options, Session};
use crate::run::listeners::Listeners;
use crate::run::observer::{ObserverThread, Settings};
use crate::run::propagate;
use crate::run::protocols::McpServer;

/// How long a server gets to exit after the end of its input, and again after SIGTERM.
const EXIT_GRACE: Duration = Duration::from_secs(2);
/// The most findings that are printed for one connection.
const MAX_NOTED: usize = 10;

#[derive(clap::Args)]
#[group(skip)]
#[command(about = None, long_about = None)]
pub struct ServerArgs {
    /// The stdio server to run, and its arguments
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    /// The server's URL, instead of a command
    #[arg(long, value_name = "URL", help_heading = "Server")]
    url: Option<String>,
    /// A header to send to --url; may be repeated
    #[arg(long, short = 'H', value_name = "NAME: VALUE", help_heading = "Server")]
    header: Vec<String>,
    /// Trust these PEM root certificates for --url, besides the system's
    #[arg(long, value_name = "FILE", value_parser = parse_path, help_heading = "Server")]
    ca_file: Option<PathBuf>,
    /// The MCP revision to ask for [default: the newest that the server has]
    #[arg(long, value_name = "REVISION", value_parser = choices::revision(), help_heading = "Server")]
    protocol: Option<ProtocolVersion>,
    /// How long the server may take to start, and to answer each request
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = parse_limit, help_heading = "Server")]
    timeout: Duration,
    #[command(flatten)]
    tracing: Tracing,
}

pub struct Server {
    pub settings: Settings,
    /// What the observer made of the last connection.
    pub events: Vec<Event>,
    address: Address,
    options: Options,
    propagates: bool,
}

enum Address {
    Command(Vec<OsString>),
    Url(Uri, HeaderMap, ClientTls),
}

impl ServerArgs {
    /// `client` is the name by which toolspan introduces itself.
    pub fn check(
        self,
        client: &'static str,
        folders: &Folders,
        sources: &Sources,
    ) -> Result<Server> {
        ensure!(!self.timeout.is_zero(), "--timeout must be more than 0");
        let (address, (target, name)) = match (self.url, self.command.is_empty()) {
            (None, true) => {
                bail!("name the server: put `--` before its command, or give --url URL")
            }
            (Some(_), false) => bail!("give either --url or a command, not both"),
            (None, false) => {
                ensure!(
                    self.header.is_empty() && self.ca_file.is_none(),
                    "--header and --ca-file go with --url"
                );
                let words = lossy_words(&self.command);
                let name = server_name(&words);
                (Address::Command(self.command), (Target::Command(words), name))
            }
            (Some(url), true) => {
                // These are parsed here because clap's errors would quote them, with any secret.
                let url = parse_url(&url).map_err(anyhow::Error::msg).context("--url")?;
                let headers =
                    self.header.iter().map(|text| parse_header(text)).collect::<Option<_>>();
                let headers =
                    headers.context("--header: write it as 'Name: value', on one line")?;
                let roots = self.ca_file.as_deref().map(read_certificates).transpose()?;
                let tls = ClientTls { extra_roots: roots.unwrap_or_default(), identity: None };
                let target = upstream_target(&url);
                (Address::Url(url, headers, tls), target)
            }
        };
        Ok(Server {
            propagates: self.tracing.propagate,
            settings: settings(self.tracing, folders, sources, target, name)?,
            events: Vec::new(),
            address,
            options: Options { name: client, revision: self.protocol, timeout: self.timeout },
        })
    }
}

impl Server {
    /// Starts the server or connects to it, does `work`, and ends the connection and its recording.
    pub fn session<T>(&mut self, mut work: impl FnMut(&mut Session) -> Result<T>) -> Result<T> {
        let mut has_opened = false;
        let done = self.connect(|session| {
            has_opened = true;
            work(session)
        });
        // Some older servers exit, or answer nonsense, if their first request is not `initialize`.
        let may_be_older = !has_opened && self.options.revision.is_none();
        match done.as_ref().map_err(anyhow::Error::downcast_ref) {
            Err(Some(Fault::Closed(_) | Fault::Exited { .. } | Fault::Other(_)))
                if may_be_older =>
            {
                warn!(
                    "the handshake of MCP {} failed; trying the older one",
                    ProtocolVersion::LATEST
                );
                self.options.revision = Some(ProtocolVersion::LATEST_WITH_INITIALIZE);
                self.connect(work)
            }
            _ => done,
        }
    }

    /// Prints the last connection's findings, once for each message.
    pub fn note_findings(&self, is_wanted: impl Fn(Problem) -> bool) {
        let mut seen = BTreeSet::new();
        for event in &self.events {
            if let Event::Finding(finding) = event
                && is_wanted(finding.problem)
                && seen.len() < MAX_NOTED
                && seen.insert(&finding.evidence)
            {
                warn!("{}: {}", finding.problem.kind().name(), printable(&finding.evidence));
            }
        }
    }

    fn connect<T>(&mut self, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
        // Each connection is a recording of its own.
        let header = &self.settings.header;
        let mut settings = self.settings.for_service(header.server.clone(), header.target.clone());
        let (watcher, events) = channel();
        settings.watcher = Some(watcher);
        // An author changes the server between two runs on purpose.
        settings.recalls = false;
        let talk = |link| {
            // The spans that `rmcp` makes of its own work would hold content.
            let _quiet = tracing::subscriber::set_default(NoSubscriber::default());
            let mut session = Session::open(link, &self.options)?;
            let done = work(&mut session);
            session.close();
            done
        };
        let done = match &self.address {
            Address::Command(command) => self.through_wrapper(command, settings, talk),
            Address::Url(url, headers, tls) => self
                .through_sidecar(url, tls, settings, |url| talk(Link::Http(url, headers.clone()))),
        };
        self.events = events.try_iter().collect();
        // Output that is no message is a common reason why a server seems to hang.
        if done.is_err() {
            self.note_findings(|problem| {
                matches!(
                    problem,
                    Problem::StrayOutput | Problem::NotJsonRpc | Problem::ResponseToNothing
                )
            });
        }
        done
    }

    fn through_wrapper<T>(
        &self,
        command: &[OsString],
        settings: Settings,
        talk: impl FnOnce(Link) -> Result<T>,
    ) -> Result<T> {
        let ((requests, replies), host) = wrap::pipes()?;
        let mut input = Some(requests.try_clone()?);
        let mut done = None;
        let extras = wrap::Extras { propagates: self.propagates, api_calls: None };
        let (exit, _) = wrap::trace(command, host, Default::default(), settings, extras, |relay| {
            done = Some(talk(Link::Stdio(requests, replies)));
            // Closing the input of a server that has crashed would make its exit look requested.
            if !relay.has_closed_output() {
                input.take();
            }
            relay.stop(EXIT_GRACE)
        });
        done.ok_or(Fault::NotStarted)?.map_err(|error| match error.downcast_ref() {
            Some(Fault::Closed(what)) if !exit.requested => {
                Fault::Exited { how: printable(&exit.describe()), what: what.clone() }.into()
            }
            _ => error,
        })
    }

    fn through_sidecar<T>(
        &self,
        url: &Uri,
        tls: &ClientTls,
        settings: Settings,
        talk: impl FnOnce(Uri) -> Result<T>,
    ) -> Result<T> {
        let (queue, receiver) = queue::channel();
        let filter = self.propagates.then(|| {
            propagate::filter(settings.header.clone(), Some(url.path().into()), queue.clone())
        });
        let listeners = Listeners::new(queue.clone())?;
        let protocol = McpServer { filter, caller_rules: Default::default() };
        let stand_in = listeners.add_tap(url, tls, protocol)?.parse()?;
        let serving = listeners.start()?;
        let export_limit = wrap::export_limit(&settings);
        let observer = ObserverThread::start(settings, queue, receiver);
        let done = talk(stand_in);
        serving.stop();
        observer.finish(Exit { requested: true, ..Exit::default() }, export_limit);
        done
    }
}

/// Takes curl's `Name: value`, and the `NAME=VALUE` of toolspan's other options.
fn parse_header(text: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = text.split_once([':', '='])?;
    Some((name.trim().parse().ok()?, value.trim().parse().ok()?))
}
