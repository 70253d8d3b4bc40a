//! `toolspan export` rebuilds the spans of recordings and tee logs, and sends them or writes them as JSON or HTML.

use std::collections::BTreeSet;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use log::warn;
use toolspan_core::analysis::Replayed;
use toolspan_core::ids::TraceId;
use toolspan_core::record::EventOffset;
use toolspan_core::text::{counted, printable_json};
use toolspan_export::delivery::{
    RetryPolicy, RetryingExporter, encode, finished_with_unsent_spans,
};
use toolspan_export::health::Health;
use toolspan_export::otlp::batch::{EncodedSpan, SpanBatch};
use toolspan_export::otlp::{Collector, NetworkTransport};
use toolspan_export::spans::trace_of;
use toolspan_store::feed::{Feed, Settings};
use toolspan_store::files::private_file;
use toolspan_store::folder::Recording;
use toolspan_store::replay::header_of;

use super::collectors::collectors;
use super::folders::{is_stdout, parse_path};
use super::inputs::{Pricing, Selection};
use super::masking::Masking;
use super::options::{Destination, Folders};
use super::output::{ignore_closed_pipe, print};
use super::sources::Sources;
use super::span_variables;
use super::variables::Variables;
use crate::hosts::locations::is_same_file;
use crate::report::call::CallSummary;
use crate::run::random::random;
use crate::ui::export::{Choice, Export};

/// The waits between this many attempts add up to about three seconds.
const ATTEMPTS: u32 = 6;
const SPANS_PER_LINE: usize = 1024;
const PRICE_HELP: &str =
    "A model's price in an HTML file, in dollars per million tokens; may be repeated";

#[derive(clap::Args)]
#[command(mut_arg("price", |option| option.help(PRICE_HELP)))]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Only the trace of the span whose id starts with ID
    #[arg(long, value_name = "ID")]
    span: Option<String>,
    /// Write OTLP JSON to FILE, or `-`, instead of sending it, one request a line
    #[arg(long, value_name = "FILE", value_parser = parse_path)]
    out: Option<PathBuf>,
    /// Write the page of `toolspan ui` to FILE, or `-`, as one file that needs no server
    #[arg(long, value_name = "FILE", value_parser = parse_path, conflicts_with = "out")]
    html: Option<PathBuf>,
    /// Put the recorded bodies and logs in the HTML file
    #[arg(long, requires = "html")]
    with_content: bool,
    #[command(flatten)]
    masking: Masking,
    #[command(flatten)]
    pricing: Pricing,
    #[command(flatten)]
    destination: Destination,
}

pub fn run(args: &Args, folders: &Folders, sources: &Sources) -> Result<ExitCode> {
    let variables = Variables::new(sources)?;
    let sampler = span_variables::sampler(&variables)?;
    let Selection { files, tool, .. } = &args.selection;
    let input = Settings { display: None, ..args.selection.settings(folders)? };
    let (progress, since) = (input.progress.clone(), input.since);
    let target = args.html.as_deref().or(args.out.as_deref());
    if let Some(target) = target {
        let option = if args.html.is_some() { "--html" } else { "--out" };
        let shown = target.display();
        ensure!(
            !files.iter().any(|file| is_same_file(file, target)),
            "{option} would overwrite {shown}, which is being read"
        );
    }
    let choice = match &args.span {
        Some(start) => Choice::Trace(trace_of_span(start, &input)?),
        None => Choice::All,
    };
    let is_narrowed = args.span.is_some()
        || tool.is_some()
        || input.until.is_some()
        || input.session.is_some()
        || input.server.is_some()
        || input.caller.is_set();
    let spans = || {
        let is_wanted = |Replayed { header, event, .. }: &Replayed| {
            let is_of = |tool| {
                CallSummary::of(header, event).is_some_and(|it| it.is_of_tool(&header.server, tool))
            };
            trace_of(event).is_some_and(|trace| sampler.keeps(trace, None))
                && choice.keeps(event)
                && tool.as_deref().is_none_or(is_of)
        };
        Feed::open(input.clone()).map(|events| events.filter(is_wanted).filter_map(encode).fuse())
    };
    let done = if let Some(path) = &args.html {
        let export = Export {
            settings: Settings { prices: Some(args.pricing.prices(folders)), ..input },
            tool: tool.clone(),
            choice,
            with_content: args.with_content,
            redactor: args.masking.redactor(sources),
        };
        write_html(export, path)
    } else if let Some(out) = &args.out {
        write(spans()?, out)
    } else {
        let collectors = collectors(&variables, Duration::ZERO, false)?
            .and_then(|all| Some((all.traces?, all.batch_spans)));
        let (collector, batch_spans) = collectors
            .context("export is turned off by OTEL_SDK_DISABLED or OTEL_TRACES_EXPORTER")?;
        // If this sends a whole recording to its own collector, no later process needs to send it.
        let store = folders.store().filter(|store| {
            files.is_empty() && !is_narrowed && sampler.ratio == 1.0 && store.0.exists()
        });
        let unsent = store.and_then(|store| {
            Some(finished_with_unsent_spans(&store, collector.digest(&store.key(random()).ok()?)))
        });
        send(spans()?, collector, batch_spans, &progress).inspect(|_| {
            let was_sent_whole =
                |recording: &Recording| header_of(recording).map(|it| it.began) >= since;
            for recording in unsent.into_iter().flatten().filter(was_sent_whole) {
                _ = recording.set_sent(EventOffset::END);
            }
        })
    };
    progress.finish_and_clear();
    match done {
        Ok(_) if target.is_some_and(is_stdout) => Ok(ExitCode::SUCCESS),
        Ok(summary) => print(summary).map(|()| ExitCode::SUCCESS),
        Err(error) => {
            warn!("{error:#}");
            Ok(ExitCode::FAILURE)
        }
    }
}

/// The trace of the one span whose id begins with `start`.
fn trace_of_span(start: &str, input: &Settings) -> Result<TraceId> {
    let settings = Settings { progress: ProgressBar::hidden(), server: None, ..input.clone() };
    let mut feed = Feed::open(settings)?;
    let wanted = start.to_ascii_lowercase();
    let matching = |replayed: Replayed| {
        let own = &replayed.event.position()?.own;
        own.span.to_string().starts_with(&wanted).then_some(own.trace)
    };
    let mut traces: BTreeSet<_> = feed.by_ref().filter_map(matching).collect();
    traces.extend(feed.pending().filter_map(matching));
    ensure!(traces.len() < 2, "--span {start} could mean several traces; give more of the id");
    traces.pop_first().with_context(|| {
        format!("--span {start}: found no such span; to look further back, use --since")
    })
}

fn send(
    mut spans: impl Iterator<Item = EncodedSpan>,
    collector: Collector,
    batch_spans: usize,
    progress: &ProgressBar,
) -> Result<String> {
    let (origin, health) = (collector.origin(), Arc::<Health>::default());
    let runtime = toolspan_proxy::net::runtime()?;
    let exporter = RetryingExporter::new(
        NetworkTransport::new(collector.clone()),
        RetryPolicy::Attempts(ATTEMPTS),
        health.clone(),
    );
    let (mut exported, mut rejected) = (0, 0);
    while let Some(batch) = SpanBatch::fill(&mut spans, batch_spans) {
        match runtime.block_on(exporter.export(batch.request)) {
            Ok(counts) => {
                exported += counts.exported;
                rejected += counts.rejected;
            }
            Err(error) => bail!(
                "cannot export to {origin}: {error}{}. It accepted {} before that.",
                error.hint(&collector),
                counted(exported, "span")
            ),
        }
        progress.set_message(counted(exported, "span"));
    }
    if rejected > 0 {
        let reason = health.last_failure.lock().take().unwrap_or_default();
        bail!(
            "{origin} accepted {} and rejected {rejected}. The last failure: {reason}",
            counted(exported, "span")
        );
    }
    ensure!(exported > 0, "there are no spans to export");
    Ok(format!("Sent {} to {origin}.", counted(exported, "span")))
}

fn write(mut spans: impl Iterator<Item = EncodedSpan>, path: &Path) -> Result<String> {
    let first =
        SpanBatch::fill(&mut spans, SPANS_PER_LINE).context("there are no spans to export")?;
    let write_all = || -> std::io::Result<u64> {
        let mut file = BufWriter::new(create(path)?);
        let mut written = 0;
        for batch in
            std::iter::successors(Some(first), |_| SpanBatch::fill(&mut spans, SPANS_PER_LINE))
        {
            writeln!(file, "{}", printable_json(&serde_json::to_string(&batch.request)?))?;
            written += batch.spans as u64;
        }
        file.flush().map(|()| written)
    };
    let spans = write_all().with_context(|| format!("cannot write {}", path.display()))?;
    Ok(format!("Wrote {} to {}.", counted(spans, "span"), path.display()))
}

fn write_html(export: Export, path: &Path) -> Result<String> {
    let content = if export.with_content {
        "with their recorded bodies and logs"
    } else {
        "without bodies or logs; --with-content adds them"
    };
    let (html, spans) = export.html()?;
    let written = ignore_closed_pipe(create(path).and_then(|mut it| it.write_all(html.as_bytes())));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    Ok(format!("Wrote {} to {}, {content}.", counted(spans as u64, "span"), path.display()))
}

fn create(path: &Path) -> std::io::Result<Box<dyn Write>> {
    Ok(if is_stdout(path) {
        Box::new(std::io::stdout())
    } else {
        Box::new(private_file().create(true).truncate(true).open(path)?)
    })
}
