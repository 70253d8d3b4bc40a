//! On Windows, the server shares our console, and a job object ends it when we end.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle};
use std::process::{self, Child, ChildStdin, Command};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use log::warn;
use signal_hook::consts::{SIGBREAK, SIGINT};
use toolspan_core::record::Exit;
use win32job::{ExtendedLimitInfo, Job, JobError};

use super::Readiness;

pub struct Server {
    pub child: Child,
    interrupted: Arc<AtomicBool>,
}

impl Server {
    pub fn start(command: &[OsString], prepare: impl FnOnce(&mut Command)) -> io::Result<Self> {
        if let Err(error) = join_job() {
            warn!("the server may outlive toolspan: {error}");
        }
        // Windows itself finds only `.exe` files, and `npx` is `npx.cmd`.
        let program = which::which(&command[0]).unwrap_or_else(|_| command[0].clone().into());
        let mut launch = Command::new(program);
        prepare(launch.args(&command[1..]));
        let child = launch.spawn()?;
        // The console interrupts the server too. We keep running to relay its last output.
        let interrupted = Arc::<AtomicBool>::default();
        for signal in [SIGINT, SIGBREAK] {
            signal_hook::flag::register(signal, interrupted.clone())?;
        }
        Ok(Self { child, interrupted })
    }

    pub fn wait(&mut self) -> Exit {
        let code = self.child.wait().map_or(Some(1), |status| status.code());
        Exit { code, requested: self.was_told_to_stop(), ..Exit::default() }
    }

    /// Windows has no gentler way to stop one process.
    pub fn ask_to_stop(&mut self) {
        self.interrupted.store(true, Relaxed);
        self.kill();
    }

    pub fn kill(&mut self) {
        _ = self.child.kill();
    }

    pub fn was_told_to_stop(&mut self) -> bool {
        self.interrupted.load(Relaxed)
    }
}

/// We join the job ourselves, so that the server is in it from its first instruction.
fn join_job() -> Result<(), JobError> {
    let job = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close())?;
    job.assign_current_process()?;
    // The handle must stay open for as long as we live.
    job.into_handle();
    Ok(())
}

/// Gives stdin and stdout to the relay alone, so that the host sees it when the relay closes them.
#[expect(unsafe_code, reason = "the standard library has no safe way to close these")]
pub fn take_stdio() -> io::Result<(File, File)> {
    // SAFETY: this is called once, and a wrapper never uses the standard handles otherwise.
    Ok(unsafe {
        (
            File::from_raw_handle(io::stdin().as_raw_handle()),
            File::from_raw_handle(io::stdout().as_raw_handle()),
        )
    })
}

pub fn share_stderr() -> io::Result<File> {
    io::stderr().as_handle().try_clone_to_owned().map(File::from)
}

/// Windows has no way to poll a pipe.
pub fn await_ready(_: &File, _: Readiness) -> io::Result<()> {
    std::thread::sleep(Duration::from_millis(1));
    Ok(())
}

/// Windows has no way to tell without writing to the pipe.
pub fn has_reader(_: &ChildStdin) -> bool {
    false
}

/// Windows has no limit on file size to survive.
pub fn survive_file_size_limit() {}

/// Windows has no limit on open files to raise.
pub fn raise_open_file_limit() {}

pub fn exit_like(exit: &Exit) -> ! {
    process::exit(exit.code.unwrap_or(1))
}
