//! Builds the observer's settings from the options that every tracing command takes.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use clap::FromArgMatches;
use jiff::Timestamp;
use log::warn;
use toolspan_core::ids::Key;
use toolspan_core::record::header::{Header, SpanOptions, Target};
use toolspan_core::redact::{KnownSecrets, Redactor};
use toolspan_core::time::whole_microseconds;
use toolspan_export::names;
use toolspan_store::prices::prices;
use toolspan_store::retention::Retention;

use super::collectors::collectors;
use super::folders::is_stdout;
use super::options::{Definition, Folders, Tracing, Wrapper};
use super::server_name::server_name;
use super::sources::{Environment, Sources};
use super::span_variables;
use super::variables::Variables;
use crate::run::observer::Settings;
use crate::run::random::random;

pub fn settings(
    options: Tracing,
    folders: &Folders,
    sources: &Sources,
    target: Target,
    default_name: String,
) -> Result<Settings> {
    if let Some(path) = &options.tee {
        check_tee(path)?;
    }
    ensure!(
        !options.no_redact || options.redact.is_empty(),
        "--no-redact masks nothing, so --redact would have no effect; drop one of them"
    );
    let variables = Variables::new(sources)?;

    let mut resource = span_variables::resource(&variables)?;
    let in_resource = resource.remove(names::SERVICE_NAME);
    resource
        .entry(names::SERVICE_INSTANCE_ID.into())
        .or_insert_with(|| random::<_, Key>().to_string());
    resource.insert(names::DISTRO_NAME.into(), "toolspan".into());
    resource.insert(names::DISTRO_VERSION.into(), env!("CARGO_PKG_VERSION").into());
    let name = span_variables::service_name(&variables)?.or(in_resource).unwrap_or(default_name);
    let capture_content = options.capture_content
        || !sources.mentions("capture-content") && span_variables::captures_content(&variables)?;
    ensure!(
        capture_content || !options.otlp_logs,
        "--otlp-logs needs --capture-content, because logs can hold arguments and results"
    );
    let spans = SpanOptions {
        trace_per: options.trace_per,
        names: options.span_names,
        usage_on_tools: options.usage_on_tools,
        cache_write_name: options.cache_write_name,
        capture_content,
        ignore_parents: span_variables::ignores_parents(&variables)?,
        sampler: span_variables::sampler(&variables)?,
        limits: span_variables::span_limits(&variables)?,
        reads_stderr: matches!(target, Target::Command(_))
            && (capture_content || options.tee.is_some()),
        exports_logs: options.otlp_logs && !options.no_otlp,
        large_result: options.max_result_tokens,
        ..SpanOptions::default()
    };

    let store = if options.no_record { None } else { folders.store() };
    if store.is_none() && !options.no_record {
        warn!(
            "not recording, since there is no home folder. Choose a --state-dir, or pass --no-record."
        );
    }
    let redactor = if options.no_redact { Redactor::off() } else { Redactor::new(options.redact) };
    let redactor = redactor.knowing(known_secrets(&sources.environment, &target));
    Ok(Settings {
        header: Header {
            resource,
            spans,
            ..Header::new(name, target, whole_microseconds(Timestamp::now()), random())
        },
        store,
        retention: Retention::new(options.retain_for, options.retain_size.as_u64()),
        tee: options.tee,
        redactor,
        prices: prices(options.price, folders.store()),
        collectors: if options.no_otlp {
            None
        } else {
            collectors(&variables, options.exit_wait, options.otlp_logs)?
        },
        health: Arc::default(),
        scrape: None,
        watcher: None,
        recalls: true,
        siblings: None,
    })
}

/// A server or a host that toolspan starts inherits its environment.
fn known_secrets(environment: &Environment, target: &Target) -> KnownSecrets {
    let command = if let Target::Command(command) = target { command.clone() } else { Vec::new() };
    KnownSecrets::new(environment.0.clone().into_iter().collect(), command)
}

/// Works out the settings that a wrapper would have if a host started it as `command`, with only
/// the variables in `environment`.
pub fn wrapper_settings(
    definition: Definition,
    command: &[String],
    environment: Environment,
) -> Result<Settings> {
    let (matches, sources) =
        Sources::parse(definition, command.iter().map(Into::into).collect(), environment)?;
    let wrapper = Wrapper::from_arg_matches(&matches)?;
    let server = lossy_words(&wrapper.server);
    let name = server_name(&server);
    settings(wrapper.tracing, &wrapper.folders, &sources, Target::Command(server), name)
}

pub fn lossy_words(command: &[OsString]) -> Vec<String> {
    command.iter().map(|word| word.to_string_lossy().into_owned()).collect()
}

fn check_tee(path: &Path) -> Result<()> {
    ensure!(!is_stdout(path), "--tee: the log cannot go to stdout; name a file");
    ensure!(!path.is_dir(), "--tee: {} is a folder; name a file", path.display());
    Ok(())
}
