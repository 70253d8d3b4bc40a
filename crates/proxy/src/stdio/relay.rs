//! Starts a server and relays its stdio. Each stream has its own thread, and ends independently.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::process::{Child, ChildStdin, Stdio};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use toolspan_core::observation::Stream;
use toolspan_core::record::Exit;

use super::pump::{Blocking, pump};
use super::whole_lines::WholeLines;
use crate::child::{Server, has_reader};
use crate::filter::{Filter, MAX_FILTERED_BYTES};
use crate::net::proxy_settings;
use crate::queue::{QueueSender, StreamCopy};

/// After the server exits, a process that it left behind may hold its output open. Relaying continues
/// for this long, not counting time spent waiting for the host to read.
const DRAIN_LIMIT: Duration = Duration::from_millis(500);
/// The most bytes that are relayed after the server exits. The server itself cannot have left this much
/// in a pipe.
const DRAIN_BYTES: u64 = 2 << 20;
const DRAIN_STEP: Duration = Duration::from_millis(10);

/// How long a server whose launcher has exited may go on after the end of its input.
const FORKED_SERVER_LIMIT: Duration = Duration::from_secs(10);
const FORKED_SERVER_STEP: Duration = Duration::from_millis(100);

/// The streams that connect toolspan to the host.
pub struct Host {
    pub input: File,
    pub output: File,
    /// Where to relay the server's stderr. If this is `None`, the server inherits ours.
    pub errors: Option<File>,
}

#[derive(Default)]
struct Progress {
    had_input: AtomicBool,
    input_ended: AtomicBool,
    output_ended: AtomicBool,
    host_left: AtomicBool,
    is_writing: AtomicBool,
    bytes_written: AtomicU64,
}

pub struct Relay {
    server: Server,
    /// The server's stdin, until the thread that writes to it closes it.
    input: Weak<ChildStdin>,
    progress: Arc<Progress>,
    /// This disconnects when the output threads have ended.
    outputs: Receiver<()>,
}

impl Relay {
    /// Call this on the main thread: on Linux, the server dies with the thread that started it.
    pub fn start(
        command: &[OsString],
        variables: &[(String, OsString)],
        host: Host,
        queue: &QueueSender,
        filter: Option<Filter>,
    ) -> io::Result<Self> {
        let mut server = Server::start(command, |launch| {
            let errors = if host.errors.is_some() { Stdio::piped() } else { Stdio::inherit() };
            launch.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors);
            proxy_settings::restore_for(launch);
            launch.envs(variables.iter().cloned());
        })?;
        let Child { stdin, stdout, stderr, .. } = &mut server.child;
        let (input, output) = stdin.take().zip(stdout.take()).expect("both were piped");
        let input = Arc::new(input);
        let weak_input = Arc::downgrade(&input);
        let progress = Arc::<Progress>::default();
        let (running, outputs) = channel();

        let (shared, copy) = (progress.clone(), queue.stream(Stream::Stdin));
        spawn("stdin", None, move || {
            relay_input(Blocking(host.input), &*input, copy, filter, &shared)
        })?;
        let (shared, copy) = (progress.clone(), queue.stream(Stream::Stdout));
        spawn("stdout", Some(running.clone()), move || {
            relay_output(output, Blocking(host.output), copy, &shared)
        })?;
        if let Some((source, sink)) = stderr.take().zip(host.errors) {
            let copy = queue.stream(Stream::Stderr);
            spawn("stderr", Some(running), move || {
                relay_output(source, Blocking(sink), copy, &Progress::default())
            })?;
        }
        Ok(Self { server, input: weak_input, progress, outputs })
    }

    /// Passes signals on until the server has exited and its output has been relayed.
    pub fn wait(mut self) -> Exit {
        let mut exit = self.server.wait();
        if exit.code == Some(0) && !exit.requested && self.may_have_forked() {
            self.wait_for_forked_server();
            exit.requested = self.server.was_told_to_stop();
        }
        exit.input_ended = self.progress.input_ended.load(Relaxed);
        exit.requested |= self.progress.host_left.load(Relaxed);
        let written_at_exit = self.progress.bytes_written.load(Relaxed);
        let mut waited = Duration::ZERO;
        while waited < DRAIN_LIMIT
            && self.progress.bytes_written.load(Relaxed) - written_at_exit < DRAIN_BYTES
            && self.outputs.recv_timeout(DRAIN_STEP) == Err(RecvTimeoutError::Timeout)
        {
            if !self.progress.is_writing.load(Relaxed) || self.server.was_told_to_stop() {
                waited += DRAIN_STEP;
            }
        }
        exit
    }

    /// Gives the server `grace` to exit by itself, and as long again after asking it to. Then kills it.
    pub fn stop(mut self, grace: Duration) -> Exit {
        if !self.exits_within(grace) {
            self.server.ask_to_stop();
            self.exits_within(grace);
            self.server.kill();
        }
        self.wait()
    }

    /// Whether the server has exited, or has at least closed its stdout.
    pub fn has_closed_output(&self) -> bool {
        self.progress.output_ended.load(Relaxed)
    }

    fn exits_within(&mut self, limit: Duration) -> bool {
        let deadline = Instant::now() + limit;
        while matches!(self.server.child.try_wait(), Ok(None)) {
            if Instant::now() >= deadline {
                return false;
            }
            thread::sleep(DRAIN_STEP);
        }
        true
    }

    /// Whether the process that exited may have been only a launcher, which left the server running.
    fn may_have_forked(&self) -> bool {
        let Progress { had_input, bytes_written, .. } = &*self.progress;
        match self.input.upgrade() {
            Some(input) => has_reader(&input),
            // A closed pipe cannot be asked, so input that has had no answer is the only sign.
            None => had_input.load(Relaxed) && bytes_written.load(Relaxed) == 0,
        }
    }

    /// Such a server is not our child, so only its pipes show when it ends.
    fn wait_for_forked_server(&mut self) {
        let mut since_input_ended = Duration::ZERO;
        while since_input_ended < FORKED_SERVER_LIMIT
            && !self.server.was_told_to_stop()
            && self.outputs.recv_timeout(FORKED_SERVER_STEP) == Err(RecvTimeoutError::Timeout)
        {
            match self.input.upgrade() {
                Some(input) if has_reader(&input) => {}
                Some(_) => return,
                None => since_input_ended += FORKED_SERVER_STEP,
            }
        }
    }
}

fn spawn(
    name: &str,
    running: Option<Sender<()>>,
    relay: impl FnOnce() + Send + 'static,
) -> io::Result<()> {
    let work = move || {
        relay();
        drop(running);
    };
    thread::Builder::new().name(name.into()).spawn(work).map(drop)
}

fn relay_input(
    host: impl Read,
    mut server: impl Write,
    mut copy: StreamCopy,
    filter: Option<Filter>,
    progress: &Progress,
) {
    let mut deliver = |piece: &[u8], is_whole: bool| {
        let filtered = match &filter {
            Some(filter) if is_whole => filter.apply(piece, None),
            _ => None,
        };
        copy.copy(piece);
        progress.had_input.fetch_or(!piece.is_empty(), Relaxed);
        server.write_all(filtered.as_deref().unwrap_or(piece))
    };
    let relayed = if filter.is_some() {
        let mut lines = WholeLines::new(MAX_FILTERED_BYTES);
        pump(host, |chunk| lines.push(chunk, &mut deliver))
            .and_then(|()| deliver(&lines.rest(), false))
    } else {
        pump(host, |chunk| deliver(chunk, false))
    };
    // Both steps come before the server's stdin closes. The server may then answer an unterminated line
    // or exit, and the observer must already know that the input has ended.
    progress.input_ended.store(relayed.is_ok(), Relaxed);
    drop(copy);
}

fn relay_output(
    server: impl Read,
    mut host: impl Write,
    mut copy: StreamCopy,
    progress: &Progress,
) {
    _ = pump(server, |chunk| {
        copy.copy(chunk);
        progress.is_writing.store(true, Relaxed);
        let written = host.write_all(chunk);
        progress.is_writing.store(false, Relaxed);
        progress.bytes_written.fetch_add(chunk.len() as u64, Relaxed);
        written.inspect_err(|_| progress.host_left.store(true, Relaxed))
    });
    progress.output_ended.store(true, Relaxed);
}
