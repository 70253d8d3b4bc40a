//! A child that ends with us, and what Linux knows of it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};

pub struct Process(pub Child);

#[derive(Clone, Copy)]
pub struct Gauges(u32);

impl Process {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let program = command.get_program().to_owned();
        command.spawn().map(Self).with_context(|| format!("cannot start {}", program.display()))
    }

    pub fn gauges(&self) -> Gauges {
        Gauges(self.0.id())
    }

    pub fn terminate(self) -> Result<()> {
        kill_process(Pid::from_child(&self.0), Signal::TERM)?;
        self.wait()
    }

    pub fn wait(mut self) -> Result<()> {
        let status = self.0.wait()?;
        ensure!(status.success(), "a child ended with {status}");
        Ok(())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Gauges {
    pub fn resident_mib(self) -> f64 {
        field(&self.path("status"), "VmRSS:") / 1024.0
    }

    /// The kernel keeps this, so no peak falls between two samples.
    pub fn peak_resident_mib(self) -> f64 {
        field(&self.path("status"), "VmHWM:") / 1024.0
    }

    /// Without the pages of the binary, which all copies share.
    pub fn private_mib(self) -> f64 {
        field(&self.path("status"), "RssAnon:") / 1024.0
    }

    pub fn descriptors(self) -> usize {
        fs::read_dir(self.path("fd")).map_or(0, Iterator::count)
    }

    /// How often its threads have gone to sleep.
    pub fn wake_ups(self) -> f64 {
        self.threads().map(|thread| field(&thread.join("status"), "voluntary_ctxt_switches:")).sum()
    }

    /// Of its live threads.
    pub fn cpu_seconds(self) -> f64 {
        self.threads().map(|thread| field(&thread.join("schedstat"), "") / 1e9).sum()
    }

    fn threads(self) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(self.path("task")).into_iter().flatten().flatten().map(|entry| entry.path())
    }

    fn path(self, file: &str) -> PathBuf {
        format!("/proc/{}/{file}", self.0).into()
    }
}

/// The CPU time of the children that have been waited for.
pub fn cpu_seconds_of_ended_children() -> Result<f64> {
    // Linux gives programs these times in hundredths of a second, as the 16th and 17th field.
    let stat = fs::read_to_string("/proc/self/stat")?;
    let (_, from_third_field) = stat.rsplit_once(") ").context("/proc/self/stat has no name")?;
    let ticks = from_third_field.split(' ').skip(13).take(2).map(str::parse::<f64>);
    Ok(ticks.sum::<Result<f64, _>>()? / 100.0)
}

/// The number after `name`, or 0 of a thread that has just ended.
fn field(file: &Path, name: &str) -> f64 {
    let text = fs::read_to_string(file).unwrap_or_default();
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
    value.and_then(|value| value.parse().ok()).unwrap_or(0.0)
}
