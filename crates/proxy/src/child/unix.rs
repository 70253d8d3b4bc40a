//! On Unix, the server stays in our process group, gets the signals sent to us, and dies with us.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{self, Child, ChildStdin, Command};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};
use signal_hook::consts::{
    SIGABRT, SIGALRM, SIGBUS, SIGCHLD, SIGFPE, SIGHUP, SIGILL, SIGINT, SIGQUIT, SIGSEGV, SIGTERM,
    SIGUSR1, SIGUSR2, SIGWINCH, SIGXFSZ,
};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::siginfo::{Cause, Origin};
use toolspan_core::record::Exit;

use super::Readiness;

const STOPPING: [i32; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];
const ALSO_FORWARDED: [i32; 4] = [SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH];

const CRASHES: [i32; 5] = [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV];
/// If a server exits later than this after a signal to stop, the signal is not counted as the reason.
const STOP_LIMIT: Duration = Duration::from_secs(60);

pub struct Server {
    pub child: Child,
    signals: SignalsInfo<WithOrigin>,
    told_to_stop: Option<Instant>,
    /// The server's descendants that were asked to stop.
    stopping: Vec<Pid>,
}

impl Server {
    pub fn start(command: &[OsString], prepare: impl FnOnce(&mut Command)) -> io::Result<Self> {
        let (ignored, handled): (Vec<_>, Vec<_>) =
            STOPPING.into_iter().chain(ALSO_FORWARDED).partition(|signal| is_ignored(*signal));
        // The handlers come first, because a signal may be sent as soon as the server says that it is ready.
        let signals = SignalsInfo::<WithOrigin>::new(handled.into_iter().chain([SIGCHLD]))?;
        let mut launch = Command::new(&command[0]);
        prepare(launch.args(&command[1..]));
        #[cfg(target_os = "linux")]
        die_with_us(&mut launch);
        let child = launch.spawn()?;
        // These handlers come after the spawn, so that the server also ignores what our parent had us ignore.
        for signal in ignored {
            signals.add_signal(signal)?;
        }
        Ok(Self { child, signals, told_to_stop: None, stopping: Vec::new() })
    }

    /// One thread both signals and reaps, so a signal never goes to a reused process id.
    pub fn wait(&mut self) -> Exit {
        loop {
            if let Some(status) = self.child.try_wait().transpose() {
                let (code, signal) =
                    status.map_or((Some(1), None), |status| (status.code(), status.signal()));
                let crashed = signal.is_some_and(|signal| CRASHES.contains(&signal));
                return Exit {
                    code,
                    signal,
                    requested: self.was_told_to_stop() && !crashed,
                    ..Exit::default()
                };
            }
            for origin in self.signals.wait().filter(|origin| origin.signal != SIGCHLD) {
                if STOPPING.contains(&origin.signal) {
                    self.told_to_stop = Some(Instant::now());
                }
                if !is_from_terminal(&origin)
                    && let Some(signal) = Signal::from_named_raw(origin.signal)
                {
                    _ = kill_process(Pid::from_child(&self.child), signal);
                }
            }
        }
    }

    /// Call this only while the server has not been reaped. A launcher may not pass a signal on, so the
    /// server's descendants get it too.
    pub fn ask_to_stop(&mut self) {
        self.told_to_stop = Some(Instant::now());
        let server = Pid::from_child(&self.child);
        self.stopping = descendants(server);
        for process in self.stopping.iter().chain([&server]) {
            _ = kill_process(*process, Signal::TERM);
        }
    }

    /// Kills all that was asked to stop.
    pub fn kill(&mut self) {
        _ = self.child.kill();
        for process in self.stopping.drain(..) {
            _ = kill_process(process, Signal::KILL);
        }
    }

    pub fn was_told_to_stop(&mut self) -> bool {
        if self.signals.pending().any(|origin| STOPPING.contains(&origin.signal)) {
            self.told_to_stop = Some(Instant::now());
        }
        self.told_to_stop.is_some_and(|time| time.elapsed() < STOP_LIMIT)
    }
}

/// Only Linux lists a process's children. Elsewhere this finds none.
fn descendants(process: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{}/task", process.as_raw_nonzero()))
        .into_iter()
        .flatten()
        .flatten();
    let lists: String =
        threads.flat_map(|thread| fs::read_to_string(thread.path().join("children"))).collect();
    let children = lists.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?));
    children.flat_map(|child| descendants(child).into_iter().chain([child])).collect()
}

#[expect(unsafe_code, reason = "no safe call reads a signal's action")]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeroes are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// A terminal signals the whole group, so the server has already received such a signal.
fn is_from_terminal(origin: &Origin) -> bool {
    let has_no_sender = if cfg!(target_os = "linux") {
        origin.cause == Cause::Kernel
    } else {
        origin.process.is_none_or(|sender| sender.pid == 0)
    };
    has_no_sender && [SIGINT, SIGQUIT, SIGWINCH].contains(&origin.signal)
}

#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "the request must be made between fork and exec")]
fn die_with_us(command: &mut Command) {
    use std::os::unix::process::CommandExt;

    use rustix::process::{getpid, getppid, set_parent_process_death_signal};

    let us = getpid();
    let request = move || {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        // We may have been killed before the request was made.
        if getppid() == Some(us) { Ok(()) } else { Err(rustix::io::Errno::SRCH.into()) }
    };
    // SAFETY: the closure makes two system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(request) };
}

/// Gives the relay the only copies of stdin and stdout. The host then sees it when the relay closes
/// them, and nothing else in this process can write into the traffic.
pub fn take_stdio() -> io::Result<(File, File)> {
    let input = io::stdin().as_fd().try_clone_to_owned()?;
    let output = io::stdout().as_fd().try_clone_to_owned()?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    Ok((input.into(), output.into()))
}

pub fn share_stderr() -> io::Result<File> {
    io::stderr().as_fd().try_clone_to_owned().map(File::from)
}

pub fn await_ready(file: &File, readiness: Readiness) -> io::Result<()> {
    let flags = match readiness {
        Readiness::Read => PollFlags::IN,
        Readiness::Write => PollFlags::OUT,
    };
    Ok(poll(&mut [PollFd::new(file, flags)], None).map(drop)?)
}

/// Whether any process still has the other end of the pipe open.
pub fn has_reader(pipe: &ChildStdin) -> bool {
    let mut polled = [PollFd::new(pipe, PollFlags::OUT)];
    _ = poll(&mut polled, Some(&Timespec::default()));
    !polled[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}

/// Makes a write beyond `ulimit -f` fail with an error. By default, it would kill the process.
pub fn survive_file_size_limit() {
    _ = signal_hook::flag::register(SIGXFSZ, Arc::default());
}

/// Each stream takes two descriptors, and the usual soft limit is 1024.
pub fn raise_open_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    // macOS has no maximum, but refuses more than this.
    _ = setrlimit(Resource::Nofile, Rlimit { current: maximum.or(Some(10_240)), maximum });
}

/// Ends this process the way that the server ended.
pub fn exit_like(exit: &Exit) -> ! {
    // A container's first process cannot be ended by its own signal.
    if let Some(signal) = exit.signal
        && process::id() != 1
    {
        // The core dump that matters is the server's.
        _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
        _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    process::exit(exit.code.or(exit.signal.map(|signal| 128 + signal)).unwrap_or(1))
}
