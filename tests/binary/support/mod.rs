pub mod collector;
pub mod pki;
pub mod server;
pub mod sidecar;
pub mod stuck;
pub mod wrapped;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tempfile::TempDir;

pub use self::collector::{Collector, Reply, Span};
pub use self::server::Port;
pub use self::wrapped::Wrapped;

pub const TOOLSPAN: &str = env!("CARGO_BIN_EXE_toolspan");
pub const EXIT_WAIT: &str = "TOOLSPAN_EXIT_WAIT";
/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// Answers each request that has a numeric id, and only those.
pub const ECHO_SERVER: [&str; 3] = [
    "sed",
    "-unE",
    r#"s/.*"id":([0-9]+).*/{"jsonrpc":"2.0","id":\1,"result":{"content":[{"type":"text","text":"Hello world"}]}}/p"#,
];

/// A fresh home folder, and an environment as bare as a host's.
pub struct Home(TempDir);

impl Home {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn state(&self) -> PathBuf {
        self.path(if cfg!(target_os = "macos") {
            "Library/Application Support/toolspan"
        } else {
            ".local/state/toolspan"
        })
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path.to_str().unwrap().into()
    }

    pub fn command(&self, program: &str) -> Command {
        stop_ignoring_signals();
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("HOME", self.0.path())
            .env("PATH", "/usr/bin:/bin")
            .current_dir("/");
        // The default is too short for a busy machine. Tests of a hung collector remove this.
        command.env(EXIT_WAIT, "60s");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn toolspan(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(TOOLSPAN);
        command.args(arguments);
        command
    }

    /// `options` must say where to export to, or `--no-otlp`.
    pub fn wrap(&self, options: &[&str], server: &[&str]) -> Wrapped {
        Wrapped::spawn(self.toolspan(options).arg("--").args(server))
    }

    /// Waits no longer at exit than a user's wrapper does.
    pub fn wrap_impatiently(&self, options: &[&str], server: &[&str]) -> Wrapped {
        Wrapped::spawn(self.toolspan(options).env_remove(EXIT_WAIT).arg("--").args(server))
    }

    /// Wraps a shell script, and exports nothing.
    pub fn wrap_script(&self, script: &str) -> Wrapped {
        self.wrap(&["--no-otlp"], &["sh", "-c", script])
    }

    pub fn run(&self, arguments: &[&str]) -> Finished {
        self.toolspan(arguments).output().unwrap().into()
    }

    pub fn report(&self, files: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[&["report", "--json"], files].concat()).stdout).unwrap()
    }

    /// The report's findings, as "kind: message".
    pub fn findings(&self) -> Vec<String> {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let line = |finding: &Value| text(&finding["kind"]) + ": " + &text(&finding["message"]);
        self.report(&[])["findings"].as_array().unwrap().iter().map(line).collect()
    }

    /// Checks that the report has a finding that holds `text`.
    #[track_caller]
    pub fn assert_finds(&self, text: &str) {
        let findings = self.findings();
        assert!(findings.iter().any(|finding| finding.contains(text)), "{text:?} in {findings:#?}");
    }

    pub fn segments(&self) -> Vec<PathBuf> {
        files_under(&self.state())
            .into_iter()
            .filter(|path| path.extension().is_some_and(|end| end == "jsonl"))
            .collect()
    }

    /// All that toolspan has written under this home.
    pub fn everything_written(&self) -> String {
        files_under(self.0.path())
            .iter()
            .map(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned())
            .collect()
    }
}

/// `nohup` and background jobs ignore these, and our children would inherit that. A handler is
/// not inherited.
fn stop_ignoring_signals() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register_conditional_default(signal, Arc::new(true.into())).unwrap();
        }
    });
}

pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = entries
        .flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] })
        .filter(|path| path.is_file())
        .collect();
    files.sort();
    files
}

#[derive(Debug)]
pub struct Finished {
    pub status: std::process::ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Finished {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status, stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Finished {
    #[track_caller]
    pub fn assert_silent_success(&self) {
        assert!(self.status.success() && self.stderr.is_empty(), "{self:?}");
    }

    /// Checks that stderr is one line, which holds `text`.
    #[track_caller]
    pub fn assert_one_notice(&self, text: &str) {
        assert!(
            self.stderr.lines().count() == 1 && self.stderr.contains(text),
            "{text:?} in {self:?}"
        );
    }
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

pub fn call(id: u64, tool: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": tool, "arguments": {"city": "Oslo"}}})
}

/// A figure in KiB from a process's status, such as `VmHWM`.
#[cfg(target_os = "linux")]
pub fn memory_kib(pid: u32, field: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status
        .lines()
        .find(|line| line.starts_with(field))
        .unwrap()
        .split_whitespace()
        .nth(1)
        .unwrap()
        .parse()
        .unwrap()
}

/// A pseudo-terminal: the keyboard's end, and the program's.
#[cfg(target_os = "linux")]
pub fn terminal() -> (std::os::fd::OwnedFd, fs::File) {
    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
    let name = ptsname(&master, []).unwrap();
    (master, fs::File::options().read(true).write(true).open(name.to_str().unwrap()).unwrap())
}

/// Whether all of a process's threads are asleep.
#[cfg(target_os = "linux")]
pub fn is_idle(pid: u32) -> bool {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    let mut states = threads.filter_map(|it| fs::read_to_string(it.path().join("status")).ok());
    states.all(|status| status.contains("State:\tS"))
}
