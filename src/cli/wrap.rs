//! `toolspan -- COMMAND` runs a stdio server as a child process, and exits as the server did.

use std::ffi::OsString;
use std::fs::File;
use std::io;
#[cfg(unix)]
use std::os::fd::OwnedFd as Owned;
#[cfg(windows)]
use std::os::windows::io::OwnedHandle as Owned;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use log::warn;
use toolspan_core::record::Exit;
use toolspan_core::record::header::Target;
use toolspan_export::delivery::Receipt;
use toolspan_proxy::child::InheritedDescriptors;
use toolspan_proxy::intercept::HostPattern;
use toolspan_proxy::stdio::{Host, Relay};
use toolspan_proxy::{child, queue};
use tracing::field::Empty;

use super::api_proxy::ApiProxy;
use super::options::{ApiCalls, Folders, Tracing};
use super::server_name::server_name;
use super::settings::{lossy_words, settings};
use super::sources::{Environment, Sources};
use crate::run::observer::{ObserverThread, Settings};
use crate::run::{notices, own_spans, propagate};

/// After its server exits, a wrapper keeps exporting for at most this long, if the collector
/// answers.
const EXPORT_LIMIT: Duration = Duration::from_secs(2);

/// The two features that change what a server gets.
pub struct Extras<'a> {
    pub propagates: bool,
    /// The hosts to open and the server's environment, if its API calls are traced.
    pub api_calls: Option<(&'a [HostPattern], &'a Environment)>,
}

pub fn run(
    command: &[OsString],
    options: Tracing,
    ApiCalls { api_calls, intercept }: ApiCalls,
    folders: &Folders,
    sources: &Sources,
) -> Result<ExitCode> {
    let words = lossy_words(command);
    let name = server_name(&words);
    let extras = Extras {
        propagates: options.propagate,
        api_calls: (api_calls || !intercept.is_empty())
            .then_some((&intercept[..], &sources.environment)),
    };
    let settings = settings(options, folders, sources, Target::Command(words), name)?;
    let (input, output) = child::take_stdio().context("cannot use stdin and stdout")?;
    let inherited = InheritedDescriptors::take(settings.tee.as_deref());
    let (exit, _) = trace(command, (input, output), inherited, settings, extras, Relay::wait);
    notices::flush();
    child::exit_like(&exit)
}

/// Runs the server between the host's `input` and `output`, for as long as `wait` takes.
pub fn trace(
    command: &[OsString],
    (input, output): (File, File),
    inherited: InheritedDescriptors,
    mut settings: Settings,
    Extras { propagates, api_calls }: Extras,
    wait: impl FnOnce(Relay) -> Exit,
) -> (Exit, Option<Receipt>) {
    let (queue, receiver) = queue::channel();
    own_spans::trace_into(queue.clone());
    let errors = settings.keeps_bodies().then(child::share_stderr).and_then(Result::ok);
    let filter =
        propagates.then(|| propagate::filter(settings.header.clone(), None, queue.clone()));
    let proxy = api_calls.and_then(|(opened, environment)| {
        let started = ApiProxy::start(opened, environment, settings.store.as_ref(), &queue);
        started.inspect_err(|error| warn!("{error:#}. The server's API calls are not traced.")).ok()
    });
    settings.header.spans.api_calls = proxy.is_some();
    let variables = proxy.as_ref().map_or(&[][..], |proxy| &proxy.variables);

    // The server starts first. Slow work, such as opening files, compiling patterns and connecting,
    // is left to the observer's thread.
    let starting = tracing::info_span!("start server", otel.status_description = Empty);
    let relay = Relay::start(command, variables, Host { input, output, errors }, &queue, filter);
    if let Err(error) = &relay {
        starting.record("otel.status_description", error.to_string());
    }
    drop(starting);
    drop(inherited);
    child::survive_file_size_limit();
    let redactor = settings.redactor.clone();
    let export_limit = export_limit(&settings);
    let observer = ObserverThread::start(settings, queue, receiver);
    if let Some(ApiProxy { bundles, .. }) = &proxy {
        child::raise_open_file_limit();
        if let Some(bundles) = bundles {
            bundles.delete_old();
        }
    }

    let exit = match relay {
        Ok(relay) => wait(relay),
        Err(error) => failure_to_start(&redactor.argument(&command[0].to_string_lossy()), &error),
    };
    if let Some(proxy) = proxy {
        proxy.serving.stop();
    }
    observer.hurry_when_terminated();
    let receipt = observer.finish(exit.clone(), export_limit);
    (exit, receipt)
}

/// Connects a client in this process to [`trace`]. Gives the client's ends, and then the wrapper's.
pub fn pipes() -> io::Result<((io::PipeWriter, io::PipeReader), (File, File))> {
    let (input, requests) = io::pipe()?;
    let (replies, output) = io::pipe()?;
    Ok(((requests, replies), (Owned::from(input).into(), Owned::from(output).into())))
}

pub fn export_limit(settings: &Settings) -> Duration {
    let exit_wait = settings.collectors.as_ref().map(|collectors| collectors.closing.silence);
    EXPORT_LIMIT.max(exit_wait.unwrap_or_default())
}

/// Prints why a program could not start, and returns the exit status that a shell would give.
pub fn failure_to_start(program: &str, error: &io::Error) -> Exit {
    let (code, reason) = match error.kind() {
        io::ErrorKind::NotFound if Path::new(program).is_file() && program.contains('/') => {
            (127, "its interpreter was not found (check its first line, and its line ends)".into())
        }
        io::ErrorKind::NotFound if program.contains(' ') => {
            (127, "command not found (give each argument separately)".into())
        }
        io::ErrorKind::NotFound if program.contains(['/', '\\']) => {
            (127, "command not found".into())
        }
        io::ErrorKind::NotFound => (
            127,
            "command not found (a host's PATH may be shorter than your shell's; try the full path)"
                .into(),
        ),
        _ => (126, error.to_string()),
    };
    warn!("{program}: {reason}");
    Exit { code: Some(code), error: Some(format!("{program}: {reason}")), ..Exit::default() }
}
