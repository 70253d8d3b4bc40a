//! Millions of mixed calls. It fails if a byte differs, a resource grows, or a call goes uncounted.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::script::Script;
use crate::sink::{Sink, Tally};
use crate::subject::{Subject, Toolspan, Transport};
use crate::{median, percentile};

/// In a much shorter run, warming up would look like a leak.
const CALLS: u64 = 5_000_000;
const IN_FLIGHT: usize = 16;
const RETAINED_MIB: f64 = 256.0;
const OPTIONS: &[&str] = &["--retain-size=256MiB", "--exit-wait=60s"];
const SAMPLE_INTERVAL: Duration = Duration::from_millis(250);
/// As a part of the run. It outlasts what the state folder can hold.
const LONG_OUTAGE: Range<f64> = 0.2..0.36;

struct Sample {
    /// How far the run was, from 0 to 1.
    progress: f64,
    memory_mib: f64,
    descriptors: f64,
    folder_mib: f64,
}

pub fn run(binary: &Path, transport: Transport, rate: u64) -> Result<()> {
    let mut sink = Sink::start()?;
    let toolspan = Toolspan { binary, sink: &sink, options: OPTIONS };
    let mut subject = Subject::start(transport, Script::Mixed, Some(toolspan))?;
    let (gauges, home) = (subject.gauges(), subject.home.path().to_owned());
    let (next, began, mut samples) = (AtomicU64::new(0), Instant::now(), Vec::new());
    let paced = || {
        let id = next.fetch_add(1, Relaxed);
        sleep(Duration::from_secs_f64(id as f64 / rate as f64).saturating_sub(began.elapsed()));
        (id < CALLS).then_some(id)
    };
    thread::scope(|scope| {
        let client = scope.spawn(|| subject.call(&paced, IN_FLIGHT));
        while !client.is_finished() {
            let progress = next.load(Relaxed) as f64 / CALLS as f64;
            sink.set_down(is_collector_down(progress));
            samples.push(Sample {
                progress,
                memory_mib: gauges.resident_mib(),
                descriptors: gauges.descriptors() as f64,
                folder_mib: bytes_under(&home) as f64 / f64::from(1 << 20),
            });
            sleep(SAMPLE_INTERVAL);
            sink.read()?;
        }
        client.join().expect("the client panicked")
    })?;
    println!(
        "{CALLS} calls in {:.0} s, with every byte as it was sent",
        began.elapsed().as_secs_f64()
    );
    let connections = subject.connections.clone();
    subject.stop()?;
    sink.read()?;
    check_resources(&samples).and(check_accounts(&sink.tally, connections.load(Relaxed)))
}

/// Each fifth of the run has a short outage, unless it has the long one.
fn is_collector_down(progress: f64) -> bool {
    LONG_OUTAGE.contains(&progress) || (0.08..0.1).contains(&(progress % 0.2))
}

fn check_resources(samples: &[Sample]) -> Result<()> {
    let by_fifth = |name: &str, of: fn(&Sample) -> f64| {
        let fifths = [0, 1, 2, 3, 4].map(|fifth| {
            let within = samples.iter().filter(|it| (it.progress * 5.0) as u32 == fifth).map(of);
            (median(within.clone()), percentile(within, 1.0))
        });
        let shown = fifths.map(|(median, most)| format!("{median:.0} ({most:.0})"));
        println!("{name}, median (and most) in each fifth: {}", shown.join(", "));
        fifths
    };
    let memory = by_fifth("Memory, MiB", |it| it.memory_mib);
    let descriptors = by_fifth("Descriptors", |it| it.descriptors);
    let folder = by_fifth("State folder, MiB", |it| it.folder_mib);
    ensure!(memory[4].0 <= 1.1 * memory[2].0, "memory grew");
    ensure!(descriptors[4].0 <= descriptors[0].0 + 2.0, "descriptors grew");
    ensure!(folder.iter().all(|(_, most)| *most < 1.1 * RETAINED_MIB), "the state folder grew");
    Ok(())
}

/// Each connection to the upstream has a span too, and an outage loses it like any other.
fn check_accounts(tally: &Tally, connections: u64) -> Result<()> {
    let cancellations = (0..CALLS).filter_map(|id| Script::Mixed.cancellation(id)).count() as u64;
    let due = CALLS + cancellations + connections;
    let (lost, gaps) = (tally.counter("toolspan.spans.dropped"), tally.counter("toolspan.gaps"));
    println!(
        "Spans exported: {} of {CALLS} calls, {} of {cancellations} cancellations, {} of {connections} connections",
        tally.calls, tally.notifications, tally.connections
    );
    println!("Counted as lost: {lost}, with {gaps} gaps");
    let exported = tally.calls + tally.notifications + tally.connections;
    ensure!(exported + lost == due, "that does not add up to {due}");
    let in_long_outage = due as f64 * (LONG_OUTAGE.end - LONG_OUTAGE.start);
    ensure!(lost as f64 <= in_long_outage, "more were lost than the long outage explains");
    Ok(())
}

fn bytes_under(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| bytes_under(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |file| file.len()),
    }
}
