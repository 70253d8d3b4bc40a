//! A stdio server and client, and the bare relay that is toolspan's baseline.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::process::Process;
use crate::script::Script;

const BUFFER_BYTES: usize = 64 << 10;

/// This program in one of its hidden roles.
pub fn role(name: &str, script: Script) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args([name, &script.name()]);
    Ok(command)
}

/// Without the line buffering of Rust's own.
fn own_stdio() -> io::Result<(File, File)> {
    let file = |stream: &dyn AsFd| stream.as_fd().try_clone_to_owned().map(File::from);
    Ok((file(&io::stdin())?, file(&io::stdout())?))
}

pub fn serve(script: Script) -> Result<()> {
    let (input, mut output) = own_stdio()?;
    for line in BufReader::with_capacity(BUFFER_BYTES, input).split(b'\n') {
        for reply in script.check(&line?)?.into_iter().flat_map(|id| script.replies(id)) {
            reply.send(&mut output, "", "\n")?;
        }
    }
    Ok(())
}

/// Two threads that only copy. `io::copy` would splice, which no tracer could.
pub fn relay(script: Script) -> Result<()> {
    fn copy(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
        let mut buffer = vec![0; BUFFER_BYTES];
        while let length @ 1.. = from.read(&mut buffer)? {
            to.write_all(&buffer[..length])?;
        }
        Ok(())
    }
    let (host_input, host_output) = own_stdio()?;
    let (server, input, output) = spawn_piped(role("server", script)?)?;
    thread::spawn(|| copy(host_input, input));
    copy(output, host_output)?;
    server.wait()
}

fn spawn_piped(mut command: Command) -> Result<(Process, ChildStdin, ChildStdout)> {
    let mut process = Process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
    let (input, output) = process.0.stdin.take().zip(process.0.stdout.take()).context("piped")?;
    Ok((process, input, output))
}

pub struct Client {
    pub process: Process,
    script: Script,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    line: Vec<u8>,
}

impl Client {
    pub fn start(command: Command, script: Script) -> Result<Self> {
        let (process, input, output) = spawn_piped(command)?;
        let output = BufReader::with_capacity(BUFFER_BYTES, output);
        Ok(Self { process, script, input, output, line: Vec::new() })
    }

    /// Makes the calls with `window` in flight, and gives the seconds that each took.
    pub fn call(
        &mut self,
        ids: &(impl Fn() -> Option<u64> + Sync),
        window: usize,
    ) -> Result<Vec<f64>> {
        let (mut in_flight, mut times) = (VecDeque::new(), Vec::new());
        loop {
            while in_flight.len() < window
                && let Some(id) = ids()
            {
                in_flight.push_back((id, Instant::now()));
                for message in
                    [self.script.request(id)].into_iter().chain(self.script.cancellation(id))
                {
                    message.send(&mut self.input, "", "\n")?;
                }
            }
            let Some((id, sent)) = in_flight.pop_front() else { return Ok(times) };
            for reply in self.script.replies(id) {
                self.line.clear();
                self.output.read_until(b'\n', &mut self.line)?;
                reply.check(self.line.strip_suffix(b"\n").context("the output ended")?)?;
            }
            times.push(sent.elapsed().as_secs_f64());
        }
    }

    pub fn close(mut self) -> Result<()> {
        drop(self.input);
        ensure!(self.output.fill_buf()?.is_empty(), "there was more output than was asked for");
        self.process.wait()
    }
}
