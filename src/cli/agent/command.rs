//! Defines the command's options, runs the host, and prints the summary.

use std::env::{current_dir, home_dir};
use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use log::warn;
use toolspan_core::record::Exit;
use toolspan_core::record::header::Target;
use toolspan_core::url::is_https;
use toolspan_proxy::child::{self, Server};
use toolspan_proxy::intercept::HostPattern;
use toolspan_proxy::net::proxy_settings::ProxySettings;
use toolspan_proxy::net::tls::ClientTls;
use toolspan_proxy::queue;

use super::base_urls::BaseUrls;
use super::epilogue::Epilogue;
use super::proxy::{ProxyPlan, RunningProxy};
use super::via::{self, Via};
use super::wrappers::add_servers;
use crate::cli::folders::abbreviate;
use crate::cli::options::{Folders, Tracing, for_agents};
use crate::cli::server_name::server_name;
use crate::cli::settings::{lossy_words, settings};
use crate::cli::sources::{Environment, Sources};
use crate::cli::trust::Roots;
use crate::cli::wrap::{export_limit, failure_to_start};
use crate::hosts::agent::{AgentHost, HostSettings};
use crate::report::summary::Summary;
use crate::run::agent::{Callers, Service};
use crate::run::listeners::Listeners;
use crate::run::notices;
use crate::run::observer::Settings;
use crate::run::protocols::ModelApi;

#[derive(clap::Args)]
#[command(
    mut_args = for_agents,
    override_usage = "toolspan agent [OPTIONS] -- HOST [ARG]...",
    after_help = "Examples:\n  toolspan agent -- claude\n  toolspan agent --intercept github.com -- claude mcp login github\n  \
        toolspan agent --name my-agent -- python agent.py\n\n\
        The HTTPS proxy decrypts only the connections to known model APIs, to the remote servers in the \
        host's MCP config, and to the hosts that --intercept names."
)]
pub struct Args {
    /// The agent to run, and its arguments
    #[arg(last = true, required = true, value_name = "HOST")]
    host: Vec<OsString>,
    /// How the host's traffic comes to toolspan
    #[arg(long, value_enum, default_value = "auto", value_name = "WAY", ignore_case = true)]
    via: Via,
    /// Also decrypt the connections to this host, or to `*.example.com`; may be repeated
    #[arg(long, value_name = "HOST", value_delimiter = ',')]
    intercept: Vec<HostPattern>,
    #[command(flatten)]
    tracing: Tracing,
}

/// What stands between the host and the network.
struct Interception {
    host: HostSettings,
    callers: Arc<Callers>,
    proxy: Option<RunningProxy>,
    /// Whether the proxy was wanted, but could not be chained to the user's own.
    has_fallen_back: bool,
    /// The variables that point the host at the taps.
    tap_variables: Vec<(String, String)>,
}

pub fn run(args: Args, folders: &Folders, sources: &Sources) -> Result<ExitCode> {
    let words = lossy_words(&args.host);
    let name = server_name(&words);
    let settings = settings(args.tracing.clone(), folders, sources, Target::ModelApis, name)?;
    let settings = settings.shared_between_services();
    let inherited = child::InheritedDescriptors::take(settings.tee.as_deref());
    let state_dir = folders.state_dir.as_deref().map(std::path::absolute).transpose()?;
    let (queue, receiver) = queue::channel();
    let listeners = Listeners::new(queue.clone())?;
    let interception = Interception::set_up(&args, &sources.environment, &settings, &listeners)?;
    let serving = listeners.start()?;

    notices::flush();
    let started = Server::start(&args.host, |launch| {
        interception.apply_to(launch);
        // The wrappers that the host starts look for our pending tool calls in this folder.
        launch.envs(state_dir.map(|folder| ("TOOLSPAN_STATE_DIR", folder)));
    });
    drop(inherited);
    if started.is_ok() && io::stderr().is_terminal() {
        notices::hold();
    }
    child::raise_open_file_limit();
    child::survive_file_size_limit();
    let agent = Service::start(settings.clone(), queue, receiver);
    if let Some(proxy) = &interception.proxy {
        proxy.bundles.delete_old();
    }

    let program = settings.redactor.argument(&words[0]);
    let exit =
        started.map_or_else(|error| failure_to_start(&program, &error), |mut host| host.wait());
    serving.stop();
    let proxy = interception.proxy.as_ref();
    let servers = proxy.iter().flat_map(|proxy| proxy.servers.take_services()).collect();
    let (agent, servers) = finish(agent, servers, &exit, export_limit(&settings));
    notices::flush();
    if let Some(mut agent) = agent
        && exit.error.is_none()
    {
        if settings.store.is_some() {
            add_servers(&mut agent.sessions, folders, settings.header.began);
        }
        let epilogue = Epilogue {
            agent,
            servers,
            calls_of_others: interception.callers.calls_of_others(),
            host: &interception.host,
            proxy,
            has_fallen_back: interception.has_fallen_back,
            store: settings.store.as_ref(),
        };
        for line in epilogue.lines() {
            warn!("{line}");
        }
    }
    notices::flush();
    child::exit_like(&exit)
}

impl Interception {
    fn set_up(
        args: &Args,
        environment: &Environment,
        settings: &Settings,
        listeners: &Listeners,
    ) -> Result<Self> {
        let words = lossy_words(&args.host);
        // A launcher such as `npx` hides the program's name, but not the package's.
        let kind = AgentHost::named(&words[0]).or_else(|| AgentHost::named(&server_name(&words)));
        let wants_proxy = match args.via {
            Via::Auto => AgentHost::named(&words[0]).is_some() || !args.intercept.is_empty(),
            Via::Proxy => true,
            Via::BaseUrl => false,
        };
        if !wants_proxy && !args.intercept.is_empty() {
            warn!("--intercept has no effect with --via base-url");
        }
        let proxies = ProxySettings::from_environment();
        let dialer = if wants_proxy { via::dialer(proxies.clone(), kind) } else { None };
        // Each of these takes some milliseconds, and the host waits for both.
        let (host, roots) = thread::scope(|scope| {
            let roots = wants_proxy.then(|| scope.spawn(|| Roots::load(environment)));
            (host_settings(kind, &words[1..]), roots.and_then(|loading| loading.join().ok()))
        });
        let callers = Arc::new(Callers::new(kind.map(AgentHost::user_agent)));

        let (base_urls, proxy) = match dialer.zip(roots.as_ref()) {
            Some((dialer, roots)) => {
                let base_urls = BaseUrls::via_proxy(environment, &host, &proxies);
                let plan = ProxyPlan {
                    host: kind,
                    remote_servers: &host.remote_servers,
                    gateways: &base_urls.gateways,
                    intercepted: args.intercept.clone(),
                    proxies: &proxies,
                    dialer,
                    propagates: args.tracing.propagate,
                };
                let proxy = plan.start(roots, settings, callers.clone(), listeners)?;
                (base_urls, Some(proxy))
            }
            None => (BaseUrls::via_taps(environment, kind, &host), None),
        };

        let mut tap_variables = via::exemption_for_taps(&proxies);
        for (variable, upstream) in base_urls.tapped {
            let roots = if is_https(&upstream) { roots.as_ref() } else { None };
            let extra_roots = roots.map(|roots| roots.of_host(kind)).unwrap_or_default();
            let tls = ClientTls { extra_roots, identity: None };
            match listeners.add_tap(&upstream, &tls, ModelApi(callers.clone())) {
                Ok(url) => tap_variables.push((variable.into(), url)),
                Err(error) => warn!("{variable}: {error:#}. Calls to it are not traced."),
            }
        }
        Ok(Self {
            has_fallen_back: wants_proxy && proxy.is_none(),
            host,
            callers,
            proxy,
            tap_variables,
        })
    }

    /// The proxy's `NO_PROXY` comes last, and replaces the one for the taps.
    fn apply_to(&self, launch: &mut Command) {
        launch.envs(self.tap_variables.clone());
        launch.envs(self.proxy.iter().flat_map(|proxy| proxy.variables.clone()));
    }
}

fn host_settings(host: Option<AgentHost>, arguments: &[String]) -> HostSettings {
    let Some(host) = host else { return HostSettings::default() };
    let settings =
        host.settings(home_dir().as_deref(), &current_dir().unwrap_or_default(), arguments);
    for (path, error) in &settings.unreadable {
        warn!("{}: {error:#}. Any remote servers in it are not traced.", abbreviate(path));
    }
    settings
}

/// The agent's observer stops first, so that the servers' last calls find the model's calls to join. The
/// observers then export side by side, so that their waits for the collector do not add up.
fn finish(
    agent: Service,
    servers: Vec<(String, Service)>,
    exit: &Exit,
    export_limit: Duration,
) -> (Option<Summary>, Vec<(String, Summary)>) {
    thread::scope(|scope| {
        let stop = |service: Service| {
            let (summary, stopped) = service.stop(exit.clone())?;
            scope.spawn(move || stopped.finish(export_limit));
            Some(summary)
        };
        let agent = stop(agent);
        (
            agent,
            servers.into_iter().filter_map(|(name, server)| Some((name, stop(server)?))).collect(),
        )
    })
}
