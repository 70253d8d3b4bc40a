//! `toolspan export` rebuilds the spans of recordings and tee logs, and sends them or writes them to a file.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use log::warn;
use toolspan_core::analysis::Replayed;
use toolspan_core::record::EventOffset;
use toolspan_core::text::{counted, printable_json};
use toolspan_export::delivery::{
    RetryPolicy, RetryingExporter, encode, finished_with_unsent_spans,
};
use toolspan_export::health::Health;
use toolspan_export::otlp::batch::{EncodedSpan, SpanBatch};
use toolspan_export::otlp::{Collector, NetworkTransport};
use toolspan_export::spans::trace_of;
use toolspan_store::feed::Feed;
use toolspan_store::files::private_file;
use toolspan_store::folder::Recording;
use toolspan_store::replay::header_of;

use super::collectors::collectors;
use super::folders::{is_stdout, parse_path};
use super::options::{Destination, Folders};
use super::output::print;
use super::sources::Sources;
use super::variables::Variables;
use super::{inputs, span_variables};
use crate::run::random::random;

/// The waits between this many attempts add up to about three seconds.
const ATTEMPTS: u32 = 6;
const SPANS_PER_LINE: usize = 1024;

#[derive(clap::Args)]
pub struct Args {
    /// Recordings, their folders or tee logs [default: the state folder's last 24 hours]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Write OTLP JSON to FILE, or `-`, instead of sending it, one request a line
    #[arg(long, value_name = "FILE", value_parser = parse_path)]
    out: Option<PathBuf>,
    #[command(flatten)]
    period: inputs::Period,
    #[command(flatten)]
    destination: Destination,
}

pub fn run(args: &Args, folders: &Folders, sources: &Sources) -> Result<ExitCode> {
    let variables = Variables::new(sources)?;
    let (sampler, input) =
        (span_variables::sampler(&variables)?, args.period.settings(&args.files, folders)?);
    let (progress, since) = (input.progress.clone(), input.since);
    let spans = || {
        let is_sampled = move |replayed: &Replayed| {
            trace_of(&replayed.event).is_some_and(|trace| sampler.keeps(trace, None))
        };
        Feed::open(input).map(|events| events.filter(is_sampled).filter_map(encode).fuse())
    };
    let done = if let Some(out) = &args.out {
        let is_input = |file: &PathBuf| {
            file.canonicalize().is_ok_and(|file| out.canonicalize().is_ok_and(|out| out == file))
        };
        ensure!(
            !args.files.iter().any(is_input),
            "--out would overwrite {}, which is being read",
            out.display()
        );
        write(spans()?, out)
    } else {
        let collectors = collectors(&variables, Duration::ZERO, false)?
            .and_then(|all| Some((all.traces?, all.batch_spans)));
        let (collector, batch_spans) = collectors
            .context("export is turned off by OTEL_SDK_DISABLED or OTEL_TRACES_EXPORTER")?;
        // If this sends a whole recording to its own collector, no later process needs to send it.
        let store = folders
            .store()
            .filter(|store| args.files.is_empty() && sampler.ratio == 1.0 && store.0.exists());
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
        Ok(_) if args.out.as_deref().is_some_and(is_stdout) => Ok(ExitCode::SUCCESS),
        Ok(summary) => print(summary).map(|()| ExitCode::SUCCESS),
        Err(error) => {
            warn!("{error:#}");
            Ok(ExitCode::FAILURE)
        }
    }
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
        let out: Box<dyn Write> = if is_stdout(path) {
            Box::new(std::io::stdout())
        } else {
            Box::new(private_file().create(true).truncate(true).open(path)?)
        };
        let mut file = BufWriter::new(out);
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
