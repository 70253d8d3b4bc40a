//! Mixed calls for as long as asked. It fails if a byte differs, a limit is passed, or a call goes uncounted.

use std::fs;
use std::num::{NonZeroU64, NonZeroUsize};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::accounts::Accounts;
use crate::process::Gauges;
use crate::script::Script;
use crate::sink::{Mood, Sink};
use crate::subject::{Subject, Toolspan, Transport};
use crate::{median, percentile};

const MAX_MEMORY_MIB: f64 = 256.0;
/// This is small, so that even a short run makes retention work.
const RETAINED_MIB: u32 = 64;
/// In a shorter run, tables that are still filling would look like a leak.
const MIN_SECONDS_TO_SHOW_GROWTH: u64 = 600;
const SAMPLE_INTERVAL: Duration = Duration::from_millis(5);
const READ_INTERVAL: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct Options {
    transport: Transport,
    #[arg(long, default_value = "60")]
    seconds: NonZeroU64,
    /// At most this many calls a second [default: as many as the machine can make]
    #[arg(long)]
    rate: Option<NonZeroU64>,
    #[arg(long, default_value = "64")]
    in_flight: NonZeroUsize,
    #[arg(long, default_value = "flaky")]
    collector: Collector,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Collector {
    Up,
    /// It has a short outage in each fifth of the run, and one long one
    Flaky,
    /// It takes 0.2 s for each answer, also at exit
    Slow,
    /// It never answers, even at exit
    Down,
}

struct Sample {
    /// How far the calls were, from 0 to 1. It is more during the exit.
    progress: f64,
    memory_mib: f64,
    peak_memory_mib: f64,
    descriptors: f64,
    folder_mib: f64,
}

pub fn run(binary: &Path, options: &Options) -> Result<()> {
    let &Options { transport, seconds, rate, in_flight, collector } = options;
    let mut sink = Sink::start()?;
    sink.set_mood(collector.mood_at(0.0));
    let retention = format!("--retain-size={RETAINED_MIB}MiB");
    // A collector that is up gets the time to take every span, so the last metrics have the whole count.
    let leaves_spans = matches!(collector, Collector::Slow | Collector::Down);
    let flags = [&*retention, if leaves_spans { "--exit-wait=2s" } else { "--exit-wait=60s" }];
    let toolspan = Toolspan { binary, sink: &sink, options: &flags };
    let mut subject = Subject::start(transport, Script::Mixed, Some(toolspan))?;
    let (gauges, home) = (subject.gauges(), subject.home.clone());
    let connections = subject.connections.clone();

    let (calls, began) = (AtomicU64::new(0), Instant::now());
    let progress = || began.elapsed().as_secs_f64() / seconds.get() as f64;
    let next_id = || {
        let id = (progress() < 1.0).then(|| calls.fetch_add(1, Relaxed))?;
        if let Some(rate) = rate {
            let due = Duration::from_secs_f64(id as f64 / rate.get() as f64);
            sleep(due.saturating_sub(began.elapsed()));
        }
        Some(id)
    };
    let samples = thread::scope(|scope| {
        let sampler = scope.spawn(|| sample_until_exit(gauges, home.path(), progress));
        let client = scope.spawn(|| subject.call(&next_id, in_flight.get()).and(subject.stop()));
        while !client.is_finished() {
            sink.set_mood(collector.mood_at(progress()));
            sleep(READ_INTERVAL);
            sink.read()?;
        }
        client.join().expect("the client panicked")?;
        anyhow::Ok(sampler.join().expect("the sampler panicked"))
    })?;
    let calls = calls.into_inner();
    println!(
        "{calls} calls, {} a second, with every byte as it was sent. The exit took {:.1} s.",
        calls / seconds,
        began.elapsed().as_secs_f64() - seconds.get() as f64
    );
    let resources = check_resources(&samples, seconds.get());

    if leaves_spans {
        sink.set_mood(Mood::Up);
        let export = Toolspan { binary, sink: &sink, options: &[] };
        let exported = export.command(Some("export"), home.path()).output()?;
        ensure!(exported.status.success(), "{}", String::from_utf8_lossy(&exported.stderr));
    }
    sink.read()?;
    let accounts = Accounts {
        transport,
        calls,
        connections: connections.load(Relaxed),
        notices: fs::read_to_string(home.path().join("stderr.log"))?,
        has_metrics: collector != Collector::Down,
    };
    accounts.check(&sink.tally).and(resources)
}

impl Collector {
    fn mood_at(self, progress: f64) -> Mood {
        let has_outage = (0.2..0.36).contains(&progress) || (0.08..0.1).contains(&(progress % 0.2));
        match self {
            Self::Flaky if progress < 1.0 && has_outage => Mood::Down,
            Self::Up | Self::Flaky => Mood::Up,
            Self::Slow => Mood::Slow,
            Self::Down => Mood::Down,
        }
    }
}

fn sample_until_exit(gauges: Gauges, home: &Path, progress: impl Fn() -> f64) -> Vec<Sample> {
    let recordings = home.join(".local/state/toolspan/runs");
    let sample = || {
        sleep(SAMPLE_INTERVAL);
        let sample = Sample {
            progress: progress(),
            memory_mib: gauges.resident_mib(),
            peak_memory_mib: gauges.peak_resident_mib(),
            descriptors: gauges.descriptors() as f64,
            folder_mib: disk_use(&recordings) as f64 / f64::from(1 << 20),
        };
        (sample.memory_mib > 0.0).then_some(sample)
    };
    std::iter::from_fn(sample).collect()
}

fn check_resources(samples: &[Sample], seconds: u64) -> Result<()> {
    let most = |of: fn(&Sample) -> f64| percentile(samples.iter().map(of), 1.0);
    let by_fifth = |name: &str, of: fn(&Sample) -> f64| {
        let fifths = [0, 1, 2, 3, 4].map(|fifth| {
            median(samples.iter().filter(|it| (it.progress * 5.0) as u32 == fifth).map(of))
        });
        println!(
            "{name}, median in each fifth: {}",
            fifths.map(|it| format!("{it:.0}")).join(", ")
        );
        fifths
    };
    let memory = by_fifth("Memory, MiB", |it| it.memory_mib);
    let descriptors = by_fifth("Descriptors", |it| it.descriptors);
    by_fifth("Recordings, MiB", |it| it.folder_mib);
    let (peak, folder) = (most(|it| it.peak_memory_mib), most(|it| it.folder_mib));
    println!(
        "At their largest: memory {peak:.1} MiB, recordings {folder:.2} of {RETAINED_MIB} MiB"
    );
    ensure!(peak < MAX_MEMORY_MIB, "memory passed {MAX_MEMORY_MIB} MiB");
    ensure!(folder <= f64::from(RETAINED_MIB), "the recordings passed their limit");
    if seconds >= MIN_SECONDS_TO_SHOW_GROWTH {
        ensure!(memory[4] <= 1.1 * memory[2], "memory grew");
        ensure!(descriptors[4] <= descriptors[0] + 2.0, "descriptors grew");
    }
    Ok(())
}

/// The newest files are measured first, so a deleted segment is never added to what took its place.
fn disk_use(path: &Path) -> u64 {
    let mut inside = Vec::from_iter(fs::read_dir(path).into_iter().flatten().flatten());
    inside.sort_by_key(fs::DirEntry::file_name);
    let own = path.metadata().map_or(0, |file| 512 * file.blocks());
    own + inside.iter().rev().map(|entry| disk_use(&entry.path())).sum::<u64>()
}
