//! How long `report` and `ui` take to read a million calls, and what following idle recordings costs.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::median;
use crate::process::{Process, cpu_seconds_of_ended_children};
use crate::script::Script;
use crate::sink::Sink;
use crate::subject::{Subject, Toolspan, Transport};

const ROUNDS: usize = 5;
const IN_FLIGHT: usize = 8;
const POLL_PAUSE: Duration = Duration::from_millis(20);
const LOAD_LIMIT: Duration = Duration::from_secs(300);
/// Longer than a command takes to read the idle recordings.
const SETTLING: Duration = Duration::from_secs(10);
const IDLE_TIME: Duration = Duration::from_secs(20);

/// A state folder, and the binary that reads it.
struct State<'a> {
    binary: &'a Path,
    folder: tempfile::TempDir,
}

struct Ui {
    process: Process,
    address: String,
    cookie: String,
}

pub fn run(binary: &Path, calls: u64, recordings: u64) -> Result<()> {
    let state = State::record(binary, calls)?;
    let (expected, wall, cpu) = state.time(&["report", "--json"])?;
    let report: Value = serde_json::from_slice(&expected)?;
    let tools = report["tools"].as_array().context("the report has no tools")?;
    println!(
        "Recorded calls: {}",
        tools.iter().filter_map(|tool| tool["calls"].as_u64()).sum::<u64>()
    );
    println!("report, building the indexes: {wall:.2} s, {cpu:.2} s of CPU");
    println!("Segments: {:.0} MiB. Indexes: {:.0} MiB", state.mib("jsonl")?, state.mib("index")?);
    let (listed, ..) = state.time(&["calls", "--json", "--limit=1"])?;
    let newest: Value = serde_json::from_slice(&listed)?;
    let newest = newest["span_id"].as_str().context("no call was listed")?;
    for arguments in [&["report", "--json"][..], &["calls"], &["show", newest]] {
        let rounds = (0..ROUNDS).map(|_| state.time(arguments)).collect::<Result<Vec<_>>>()?;
        ensure!(
            arguments[0] != "report" || rounds[0].0 == expected,
            "the indexes changed the report"
        );
        print_medians(arguments[0], rounds.iter().map(|(_, wall, cpu)| (*wall, *cpu)));
    }
    let rounds = (0..ROUNDS).map(|_| load_page(&state, newest)).collect::<Result<Vec<_>>>()?;
    print_medians("ui, until it lists the newest call", rounds.iter().map(|round| round[0]));
    print_medians("ui, until it lists all calls", rounds.iter().map(|round| round[1]));
    idle(binary, recordings)
}

fn print_medians(what: &str, rounds: impl Iterator<Item = (f64, f64)>) {
    let (wall, cpu): (Vec<_>, Vec<_>) = rounds.unzip();
    println!("{what}: {:.2} s, {:.2} s of CPU", median(wall), median(cpu));
}

/// Gives the seconds and the CPU seconds until the `newest` call is listed, and until all calls are.
fn load_page(state: &State, newest: &str) -> Result<[(f64, f64); 2]> {
    let began = Instant::now();
    let ui = Ui::start(state)?;
    let wait = |path, is_ready: &dyn Fn(Value) -> bool| {
        while !is_ready(ui.get(path)?) {
            ensure!(began.elapsed() < LOAD_LIMIT, "the page did not load");
            sleep(POLL_PAUSE);
        }
        Ok((began.elapsed().as_secs_f64(), ui.process.gauges().cpu_seconds()))
    };
    Ok([
        wait("/api/calls?count=50", &|page| page["rows"].to_string().contains(newest))?,
        wait("/api/status", &|status| status["loading"].is_null())?,
    ])
}

fn idle(binary: &Path, recordings: u64) -> Result<()> {
    let state = State::record(binary, 3)?;
    state.copy_recording(recordings - 1)?;
    let ui = Ui::start(&state)?;
    let tail = Process::spawn(state.command(&["tail"]).stdout(Stdio::null()))?;
    sleep(SETTLING);
    let status = ui.get("/api/status")?;
    ensure!(status["calls"].as_u64() >= Some(3 * recordings), "calls are missing: {status}");
    let cpu_seconds = || [&ui.process, &tail].map(|process| process.gauges().cpu_seconds());
    let before = cpu_seconds();
    sleep(IDLE_TIME);
    for ((name, before), after) in ["ui", "tail"].iter().zip(before).zip(cpu_seconds()) {
        let share = 100.0 * (after - before) / IDLE_TIME.as_secs_f64();
        println!("{name}, idle with {recordings} recordings: {share:.2}% of a core");
    }
    Ok(())
}

impl<'a> State<'a> {
    /// Has a wrapper record a handshake and so many tool calls.
    fn record(binary: &'a Path, calls: u64) -> Result<Self> {
        let (folder, sink) = (tempfile::tempdir()?, Sink::start()?);
        let state = format!("--state-dir={}", folder.path().display());
        let toolspan =
            Toolspan { binary, sink: &sink, options: &[&state, "--retain-size=1TB", "--no-otlp"] };
        let mut subject = Subject::start(Transport::Stdio, Script::Small, Some(toolspan))?;
        subject.call_each(0..1)?;
        let next = AtomicU64::new(1);
        subject.call(&|| Some(next.fetch_add(1, Relaxed)).filter(|id| *id <= calls), IN_FLIGHT)?;
        subject.stop()?;
        Ok(Self { binary, folder })
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.binary);
        command.env_clear().args(arguments).arg("--state-dir").arg(self.folder.path());
        command
    }

    /// Gives the command's output, its seconds and its CPU seconds.
    fn time(&self, arguments: &[&str]) -> Result<(Vec<u8>, f64, f64)> {
        let (began, cpu) = (Instant::now(), cpu_seconds_of_ended_children()?);
        let output = self.command(arguments).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok((output.stdout, began.elapsed().as_secs_f64(), cpu_seconds_of_ended_children()? - cpu))
    }

    fn recording(&self) -> Result<PathBuf> {
        let mut recordings = fs::read_dir(self.folder.path().join("runs"))?;
        Ok(recordings.next().context("nothing was recorded")??.path())
    }

    fn mib(&self, extension: &str) -> Result<f64> {
        let files = fs::read_dir(self.recording()?)?.flatten();
        let files =
            files.filter(|file| file.path().extension().is_some_and(|end| end == extension));
        let bytes: u64 = files.filter_map(|file| Some(file.metadata().ok()?.len())).sum();
        Ok(bytes as f64 / f64::from(1 << 20))
    }

    /// Each copy has an id of its own.
    fn copy_recording(&self, copies: u64) -> Result<()> {
        const SEGMENT: &str = "000000000000.jsonl";
        let original = self.recording()?;
        let records = fs::read_to_string(original.join(SEGMENT))?;
        let (start, id) =
            original.to_str().and_then(|path| path.rsplit_once('-')).context("no id")?;
        for number in 0..copies {
            let new_id = format!("{number:016x}");
            let copy = PathBuf::from(format!("{start}-{new_id}"));
            fs::create_dir(&copy)?;
            fs::write(copy.join("lock"), "")?;
            fs::write(copy.join(SEGMENT), records.replace(id, &new_id))?;
        }
        Ok(())
    }
}

impl Ui {
    fn start(state: &State) -> Result<Self> {
        let mut process =
            Process::spawn(state.command(&["ui", "--port=0"]).stdout(Stdio::piped()))?;
        let mut url = String::new();
        BufReader::new(process.0.stdout.as_mut().context("no stdout")?).read_line(&mut url)?;
        let parts = url.trim().trim_start_matches("http://").split_once("/?token=");
        let (address, token) = parts.context("ui printed no URL")?;
        let (_, port) = address.split_once(':').context("the URL has no port")?;
        Ok(Self { process, address: address.into(), cookie: format!("toolspan-{port}={token}") })
    }

    fn get(&self, path: &str) -> Result<Value> {
        let mut connection = TcpStream::connect(&self.address)?;
        let request =
            format!("GET {path} HTTP/1.0\r\nHost: localhost\r\nCookie: {}\r\n\r\n", self.cookie);
        connection.write_all(request.as_bytes())?;
        let mut response = String::new();
        connection.read_to_string(&mut response)?;
        Ok(serde_json::from_str(response.split_once("\r\n\r\n").context("no body")?.1)?)
    }
}
