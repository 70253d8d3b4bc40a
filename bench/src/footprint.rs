//! What a wrapper costs when it starts, and while nothing happens.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::median;
use crate::script::Script;
use crate::sink::Sink;
use crate::subject::{Subject, Toolspan, Transport};

/// Longer than the wait before spans and metrics are sent.
const SETTLING: Duration = Duration::from_secs(5);

pub fn start(binary: &Path, rounds: usize) -> Result<()> {
    let sink = Sink::start()?;
    let first_reply = |toolspan| {
        let began = Instant::now();
        let mut subject = Subject::start(Transport::Stdio, Script::Small, toolspan)?;
        subject.call_each(0..1)?;
        let milliseconds = began.elapsed().as_secs_f64() * 1e3;
        subject.stop().map(|()| milliseconds)
    };
    let round = |_| {
        Ok((first_reply(None)?, first_reply(Some(Toolspan { binary, sink: &sink, options: &[] }))?))
    };
    let times = (0..rounds).map(round).collect::<Result<Vec<(f64, f64)>>>()?;
    println!(
        "First reply: {:.1} ms through the relay, and {:.1} ms later through toolspan",
        median(times.iter().map(|(relay, _)| *relay)),
        median(times.iter().map(|(relay, toolspan)| toolspan - relay)),
    );
    Ok(())
}

pub fn idle(binary: &Path, length: Duration) -> Result<()> {
    let sink = Sink::start()?;
    let toolspan = Toolspan { binary, sink: &sink, options: &[] };
    let mut subject = Subject::start(Transport::Stdio, Script::Small, Some(toolspan))?;
    let gauges = subject.gauges();
    for (ids, stage) in [(0..1, "the handshake"), (1..100, "tool calls")] {
        subject.call_each(ids)?;
        sleep(SETTLING);
        let (resident, private) = (gauges.resident_mib(), gauges.private_mib());
        println!("After {stage}: {resident:.1} MiB resident, {private:.1} MiB of it private");
    }
    let (mut last, mut woke_at) = (gauges.wake_ups(), Vec::new());
    for second in 1..=length.as_secs() {
        sleep(Duration::from_secs(1));
        if std::mem::replace(&mut last, gauges.wake_ups()) != last {
            woke_at.push(second);
        }
    }
    println!("In {} s of silence, it woke in the seconds {woke_at:?}", length.as_secs());
    subject.stop()
}
