//! `toolspan demo` traces a built-in agent and server through a real tap and wrapper, and prints
//! the report.

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::mpsc::channel;
use std::thread;

use anyhow::{Context, Result, anyhow};
use toolspan_core::record::Exit;
use toolspan_core::record::header::Target;
use toolspan_core::text::{counted, printable};
use toolspan_export::delivery::Receipt;
use toolspan_proxy::net::tls::ClientTls;
use toolspan_proxy::queue;
use toolspan_proxy::stdio::Relay;

use super::options::{Folders, Tracing};
use super::output::print;
use super::settings::settings;
use super::sources::Sources;
use super::wrap::{self, Extras};
use crate::demo::{agent, model};
use crate::hosts::servers::DEMO_SERVER;
use crate::report::Tally;
use crate::run::listeners::Listeners;
use crate::run::observer::ObserverThread;
use crate::run::protocols::ModelApi;

pub fn run(mut options: Tracing, folders: &Folders, sources: &Sources) -> Result<ExitCode> {
    options.price.push(model::PRICE.parse().map_err(anyhow::Error::msg)?);
    let own_file = std::env::current_exe().context("cannot find toolspan's own executable")?;
    let command: [OsString; 2] = [own_file.into(), DEMO_SERVER.into()];
    let settings_with_events = |target, name: &str| {
        let mut settings = settings(options.clone(), folders, sources, target, name.into())?;
        let (watcher, events) = channel();
        settings.watcher = Some(watcher);
        anyhow::Ok((settings, events))
    };
    let (tap_settings, tap_events) =
        settings_with_events(Target::ModelApis, "toolspan-demo-agent")?;
    let (wrapper_settings, wrapper_events) = settings_with_events(
        Target::Command(vec!["toolspan".into(), DEMO_SERVER.into()]),
        "toolspan-demo",
    )?;
    let agent_header = tap_settings.header.clone();
    let server_header = wrapper_settings.header.clone();
    let collector = tap_settings
        .collectors
        .as_ref()
        .and_then(|collectors| Some(collectors.traces.as_ref()?.origin()));
    let is_recorded = tap_settings.store.is_some();
    let export_limit = wrap::export_limit(&tap_settings);

    print(
        "An agent looks into an error. Its model is scripted, and its MCP server and that\nserver's API are built in, but toolspan traces them just as it would trace yours.\n",
    )?;
    let (queue, receiver) = queue::channel();
    let listeners = Listeners::new(queue.clone())?;
    let tap_url =
        listeners.add_tap(&model::start()?, &ClientTls::default(), ModelApi::default())?;
    let taps = listeners.start()?;
    let observer = ObserverThread::start(tap_settings, queue, receiver);
    let ((requests, replies), host) = wrap::pipes()?;
    let model_url = tap_url.clone();
    let agent =
        thread::spawn(move || agent::run(&model_url, requests, replies, |step| _ = print(step)));
    let extras =
        Extras { propagates: options.propagate, api_calls: Some((&[], &sources.environment)) };
    let (_, wrapper_receipt) =
        wrap::trace(&command, host, Default::default(), wrapper_settings, extras, Relay::wait);
    agent.join().map_err(|_| anyhow!("the demo's agent failed"))??;
    taps.stop();
    let tap_receipt = observer.finish(Exit { code: Some(0), ..Exit::default() }, export_limit);

    let mut tally = Tally::default();
    for event in wrapper_events.try_iter() {
        tally.add(&server_header, &event);
    }
    for event in tap_events.try_iter() {
        tally.add(&agent_header, &event);
    }
    print(format_args!("\n{}\n", tally.report(None)))?;
    let receipt =
        [tap_receipt, wrapper_receipt].into_iter().flatten().reduce(|first, second| Receipt {
            exported: first.exported + second.exported,
            missing: first.missing + second.missing,
            last_failure: first.last_failure.or(second.last_failure),
        });
    print(export_note(collector.zip(receipt), &agent_header.server, is_recorded))?;
    print(
        "To trace your own servers, run `toolspan install`, and then `toolspan report`, `tail` or `ui`.",
    )?;
    print("To trace your own agent, run it as `toolspan agent -- COMMAND`.")?;
    Ok(ExitCode::SUCCESS)
}

fn export_note(export: Option<(String, Receipt)>, service: &str, is_recorded: bool) -> String {
    match export {
        None => "Export is off, so no spans were sent.".into(),
        Some((collector, Receipt { exported, missing: 0, .. })) => {
            format!(
                "{collector} accepted {}. In your backend, look for the service {service}.",
                counted(exported, "span")
            )
        }
        Some((collector, Receipt { missing, last_failure, .. })) => {
            let reason = printable(&last_failure.unwrap_or_else(|| "no answer".into()));
            let kept = if is_recorded {
                "\nThey are recorded, and the next toolspan process that reaches the collector will send them.\nIn a checkout of toolspan, `docker compose up -d` starts a collector."
            } else {
                ""
            };
            format!(
                "{} did not reach a collector at {collector} ({reason}).{kept}",
                counted(missing, "span")
            )
        }
    }
}
