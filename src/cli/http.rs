//! `toolspan http` and `toolspan model` check their options here, and serve a reverse proxy until a
//! signal stops it.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::process::ExitCode;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use http::Uri;
use log::warn;
use signal_hook::consts::{SIGINT, SIGTERM};
use toolspan_core::record::Exit;
use toolspan_core::record::header::{Role, Target};
use toolspan_core::url::{leads_to, parse_url, stand_in_url};
use toolspan_core::wire::caller::{CallerRules, UserSource};
use toolspan_export::otlp::Closing;
use toolspan_proxy::http::guard::Guard;
use toolspan_proxy::http::listener::Listener;
use toolspan_proxy::http::{Protocol, Proxy, Traffic, Upstream};
use toolspan_proxy::net::tls::{ClientTls, acceptor};
use toolspan_proxy::{child, queue};

use super::choices;
use super::folders::parse_path;
use super::options::{Folders, Tracing, parse_limit};
use super::pem::{read_certificates, read_identity};
use super::server_name::upstream_target;
use super::settings::settings;
use super::sources::Sources;
use crate::run::observer::ObserverThread;
use crate::run::protocols::{McpServer, ModelApi};
use crate::run::sidecar::{Sidecar, StopSignals};
use crate::run::{own_spans, propagate};

/// Export gets this long even when the drain has used up its time.
const MIN_EXPORT_LIMIT: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  toolspan http --upstream https://mcp.example.com/mcp\n\nThen point the client at the URL that it prints."
)]
pub struct Args {
    /// The server's URL
    #[arg(long, value_name = "URL")]
    upstream: String,
    /// The address that clients connect to
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8787", value_parser = parse_address)]
    listen: SocketAddr,
    /// Serve /healthz, /readyz and /metrics on this address
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    admin: Option<SocketAddr>,
    /// Whether the spans describe the client or the server; use `server` if you own the server
    #[arg(long, value_parser = choices::role(), default_value = "client", ignore_case = true)]
    role: Role,
    /// Send the client's Host header to the upstream, instead of the upstream's own name
    #[arg(long)]
    preserve_host: bool,
    /// Also accept this Host header, besides loopback names; `*` accepts any; may be repeated
    #[arg(long, value_name = "HOST", value_delimiter = ',', value_parser = parse_host)]
    allow_host: Vec<String>,
    /// Also accept this Origin header, besides loopback origins; `*` accepts any; may be repeated
    #[arg(long, value_name = "ORIGIN", value_delimiter = ',', value_parser = parse_origin)]
    allow_origin: Vec<String>,
    /// Set user.id from a request's header:NAME, or from jwt:CLAIM of its bearer token, which is not verified
    #[arg(long, value_name = "SOURCE", value_parser = UserSource::from_str)]
    user_from: Option<UserSource>,
    /// Set client.address from X-Forwarded-For, which this many proxies of yours each add to
    #[arg(long, value_name = "N", default_value = "0", value_parser = parse_proxies)]
    trusted_proxies: u8,
    /// Trust these PEM root certificates for the upstream, besides the system's
    #[arg(long, value_name = "FILE", value_parser = parse_path)]
    ca_file: Option<PathBuf>,
    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "FILE", value_parser = parse_path)]
    tls_cert: Option<PathBuf>,
    /// The PEM private key for --tls-cert
    #[arg(long, value_name = "FILE", value_parser = parse_path)]
    tls_key: Option<PathBuf>,
    /// How long a client may take to send a request's headers, or stay idle between requests
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = parse_limit)]
    head_timeout: Duration,
    /// How long calls in flight get to finish after SIGTERM
    #[arg(long, value_name = "TIME", default_value = "25s", value_parser = parse_limit)]
    drain_timeout: Duration,
    #[command(flatten)]
    tracing: Tracing,
}

#[derive(Clone, Copy)]
pub enum UpstreamKind {
    McpServer,
    ModelApi,
}

pub fn run(
    args: Args,
    kind: UpstreamKind,
    folders: &Folders,
    sources: &Sources,
) -> Result<ExitCode> {
    // The URL is parsed here because clap's error would quote it, with any secret in it.
    let url = parse_url(&args.upstream).map_err(anyhow::Error::msg).context("--upstream")?;
    ensure!(
        !leads_to(&url, args.listen),
        "--upstream is toolspan's own address; give --listen another port"
    );
    ensure!(
        args.tls_cert.is_some() == args.tls_key.is_some(),
        "--tls-cert and --tls-key must be given together"
    );
    let identity = args
        .tls_cert
        .as_deref()
        .zip(args.tls_key.as_deref())
        .map(|(certificate, key)| read_identity(certificate, key));
    let tls = identity.transpose()?.map(acceptor).transpose()?;
    let extra_roots =
        args.ca_file.as_deref().map(read_certificates).transpose()?.unwrap_or_default();
    let upstream =
        Upstream::new(url.clone(), &ClientTls { extra_roots, identity: None }, args.preserve_host)?;

    let (server, name) = upstream_target(&url);
    let propagates = args.tracing.propagate;
    let target = match kind {
        UpstreamKind::McpServer => server,
        UpstreamKind::ModelApi => Target::ModelApis,
    };
    let mut settings = settings(args.tracing, folders, sources, target, name)?;
    settings.header.spans.role = args.role;
    if let Some(collectors) = &mut settings.collectors {
        // No host is waiting to kill a sidecar, so it can take longer over its last export.
        collectors.closing =
            Closing { silence: collectors.closing.silence.max(args.drain_timeout), retries: true };
        if let Some(metrics) = &mut collectors.metrics {
            metrics.after_change = None;
        }
    }

    let runtime = toolspan_proxy::net::runtime()?;
    let context = runtime.enter();
    let bind = |address, tls| {
        Listener::bind(address, tls, args.head_timeout)
            .with_context(|| format!("cannot listen on {address}"))
    };
    let listener = bind(args.listen, tls.clone())?;
    settings.header.listen = Some(listener.address()?);
    let admin = args.admin.map(|address| bind(address, None)).transpose()?;
    let signals = StopSignals::listen()?;
    child::raise_open_file_limit();
    child::survive_file_size_limit();
    warn!(
        "point clients at {}",
        settings.redactor.url(&client_url(&url, listener.address()?, tls.is_some()))
    );
    if let Some(admin) = &admin {
        warn!("admin endpoints at http://{}", admin.address()?);
    }

    let (queue, receiver) = queue::channel();
    own_spans::trace_into(queue.clone());
    let protocol: Box<dyn Protocol> = match kind {
        UpstreamKind::McpServer => {
            let propagate = || {
                propagate::filter(settings.header.clone(), Some(url.path().into()), queue.clone())
            };
            let caller_rules =
                CallerRules { user: args.user_from, trusted_proxies: args.trusted_proxies };
            Box::new(McpServer { filter: propagates.then(propagate), caller_rules })
        }
        UpstreamKind::ModelApi => Box::new(ModelApi::default()),
    };
    let guard = Guard {
        listens_on_loopback: args.listen.ip().is_loopback(),
        hosts: args.allow_host,
        origins: args.allow_origin,
    };
    let proxy =
        Arc::new(Proxy::new(upstream, guard, tls.is_some(), Traffic::new(queue.clone()), protocol));
    let health = settings.health.clone();
    let metrics = prometheus::Registry::new();
    settings.scrape = admin.is_some().then(|| metrics.clone());
    let observer = ObserverThread::start(settings, queue, receiver);
    let time_left = runtime.block_on(
        Sidecar {
            proxy,
            listener,
            admin,
            health,
            metrics,
            drain_limit: args.drain_timeout,
            signals,
        }
        .run(),
    );
    drop(context);
    // Only the export is left to wait for, and another signal skips that wait.
    for signal in [SIGINT, SIGTERM] {
        _ = signal_hook::flag::register_conditional_shutdown(signal, 0, Arc::new(true.into()));
    }
    // Dropping the tasks ends the exchanges that are left.
    runtime.shutdown_background();
    observer.finish(Exit { requested: true, ..Exit::default() }, time_left.max(MIN_EXPORT_LIMIT));
    Ok(ExitCode::SUCCESS)
}

fn client_url(upstream: &Uri, mut address: SocketAddr, has_tls: bool) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    stand_in_url(upstream, address, has_tls)
}

/// Parses `ADDRESS:PORT`. A bare port means that port on loopback.
fn parse_address(text: &str) -> Result<SocketAddr, String> {
    let port_alone = text.parse().map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    let named = || text.to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6);
    port_alone.ok().or_else(named).ok_or_else(|| {
        "write ADDRESS:PORT, such as 127.0.0.1:8787, or 0.0.0.0:8787 for every interface".into()
    })
}

fn parse_proxies(text: &str) -> Result<u8, &'static str> {
    text.trim().parse().map_err(|_| "write how many proxies stand in front of toolspan, such as 1")
}

fn parse_host(text: &str) -> Result<String, String> {
    let is_host = text.trim() == "*"
        || !text.contains('*') && text.trim().parse::<http::uri::Authority>().is_ok();
    if is_host {
        Ok(text.trim().into())
    } else {
        Err("write only the host, such as mcp.example.com, or *".into())
    }
}

fn parse_origin(text: &str) -> Result<String, String> {
    let is_origin = matches!(text.trim(), "*" | "null")
        || text.trim().parse::<Uri>().is_ok_and(|url| url.scheme().is_some() && url.path() == "/");
    if is_origin {
        Ok(text.trim().into())
    } else {
        Err("write a scheme and host, such as https://app.example.com, or *".into())
    }
}
