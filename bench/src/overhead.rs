//! Each case through the baseline and through toolspan, in turn, with ratios paired within a round.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::script::Script::{self, Huge, Large, Model, Small, Streamed};
use crate::sink::Sink;
use crate::subject::Transport::{self, Http, Stdio};
use crate::subject::{Subject, Toolspan};
use crate::{median, percentile};

/// Its name, transport and script, how many calls it has in flight, and toolspan's options.
struct Case(&'static str, Transport, Script, usize, &'static [&'static str]);

const TEE: &[&str] = &["--tee=tee.jsonl"];
const CASES: [Case; 11] = [
    Case("stdio, 200 B, 1 in flight", Stdio, Small, 1, &[]),
    Case("stdio, 200 B, 64 in flight", Stdio, Small, 64, &[]),
    Case("stdio, 64 KiB", Stdio, Large, 1, &[]),
    Case("stdio, 8 MiB", Stdio, Huge, 1, &[]),
    Case("stdio, 200 B, `--tee`", Stdio, Small, 1, TEE),
    Case("HTTP, 200 B, 1 connection", Http, Small, 1, &[]),
    Case("HTTP, 200 B, 32 connections", Http, Small, 32, &[]),
    Case("HTTP, 64 KiB, 32 connections", Http, Large, 32, &[]),
    Case("HTTP, `--tee`, 32 connections", Http, Small, 32, TEE),
    Case("HTTP, SSE replies, 32 connections", Http, Streamed, 32, &[]),
    Case("Model tap, 32 connections", Http, Model, 32, &[]),
];
/// These keep the start of the processes out of a round. `start` measures that.
const WARM_UP_CALLS: u64 = 3;
const IDLE_CPU_SECONDS: f64 = 0.002;

struct Side {
    calls: u64,
    rate: f64,
    p50: f64,
    p99: f64,
    cpu_per_call: f64,
    peak_mib: f64,
}

struct Round {
    baseline: Side,
    toolspan: Side,
}

pub fn run(binary: &Path, filter: &str, rounds: usize, length: Duration) -> Result<()> {
    let wanted = |case: &&Case| case.0.to_lowercase().contains(&filter.to_lowercase());
    let cases = Vec::from_iter(CASES.iter().filter(wanted));
    ensure!(!cases.is_empty(), "no case has {filter:?} in its name");
    println!(
        "| Case | Baseline, calls/s | Rate (range) | p50 | p99 | CPU µs a call | Peak MiB | Spans | With outcome | Exact counts |"
    );
    println!("| --- | --- | --- | --- | --- | --- | --- | --- | --- | --- |");
    for case @ Case(name, .., options) in cases {
        let mut sink = Sink::start()?;
        let mut results = Vec::new();
        for round in 0..rounds {
            let through_toolspan =
                || measure(case, Some(Toolspan { binary, sink: &sink, options }), length);
            let first = (round % 2 == 0).then(through_toolspan).transpose()?;
            let baseline = measure(case, None, length)?;
            results.push(Round { baseline, toolspan: first.map_or_else(through_toolspan, Ok)? });
            sink.read()?;
        }
        println!("| {name} | {} |", cells(&results, &sink).join(" | "));
    }
    Ok(())
}

fn measure(case: &Case, toolspan: Option<Toolspan>, length: Duration) -> Result<Side> {
    let &Case(_, transport, script, width, _) = case;
    let mut subject = Subject::start(transport, script, toolspan)?;
    subject.call_each(0..WARM_UP_CALLS)?;

    let (gauges, next) = (subject.gauges(), AtomicU64::new(WARM_UP_CALLS));
    let (cpu_before, began) = (gauges.cpu_seconds(), Instant::now());
    let times =
        subject.call(&|| (began.elapsed() < length).then(|| next.fetch_add(1, Relaxed)), width)?;
    let (calls, seconds) = (times.len() as f64, began.elapsed().as_secs_f64());
    // Work that was only put off counts too.
    let mut cpu = gauges.cpu_seconds();
    loop {
        sleep(Duration::from_millis(100));
        let earlier = std::mem::replace(&mut cpu, gauges.cpu_seconds());
        if cpu - earlier < IDLE_CPU_SECONDS {
            break;
        }
    }
    let peak_mib = gauges.peak_resident_mib();
    subject.stop()?;
    Ok(Side {
        calls: next.into_inner(),
        rate: calls / seconds,
        p50: median(times.iter().copied()),
        p99: percentile(times, 0.99),
        cpu_per_call: (cpu - cpu_before) / calls,
        peak_mib,
    })
}

fn cells(rounds: &[Round], Sink { tally, .. }: &Sink) -> [String; 9] {
    type Figure = fn(&Side) -> f64;
    let ratios = |of: Figure| rounds.iter().map(move |it| of(&it.toolspan) / of(&it.baseline));
    let baseline = |of: Figure| median(rounds.iter().map(|round| of(&round.baseline)));
    let latency = |of: Figure| format!("{:.2} × {:.0} µs", median(ratios(of)), baseline(of) * 1e6);
    // Rounded down, so that 100% means all.
    let share = |part: u64, whole: u64| match (part * 1000).checked_div(whole) {
        Some(thousandths) => format!("{}%", thousandths as f64 / 10.0),
        None => "".into(),
    };
    let [least, typical, most] = [0.0, 0.5, 1.0].map(|at| percentile(ratios(|it| it.rate), at));
    let calls = rounds.iter().map(|round| round.toolspan.calls).sum();
    let cpu = median(rounds.iter().map(|round| round.toolspan.cpu_per_call));
    [
        format!("{:.0}", baseline(|it| it.rate)),
        format!("{typical:.2} × ({least:.2} to {most:.2})"),
        latency(|it| it.p50),
        latency(|it| it.p99),
        format!("{:.0}, against {:.0}", cpu * 1e6, baseline(|it| it.cpu_per_call) * 1e6),
        format!("{:.0}", median(rounds.iter().map(|round| round.toolspan.peak_mib))),
        share(tally.calls, calls),
        share(tally.calls - tally.unobserved, calls),
        share(tally.counted_exactly, tally.counted),
    ]
}
