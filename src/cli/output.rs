//! Prints the output of commands on stdout. Notices go to stderr, through `log`.

use std::io::{self, Write};

use anyhow::Result;

pub fn print(text: impl std::fmt::Display) -> Result<()> {
    ignore_closed_pipe(writeln!(io::stdout(), "{text}"))
}

/// Prints with colours where stdout is a terminal that wants them.
pub fn print_styled(text: impl std::fmt::Display) -> Result<()> {
    ignore_closed_pipe(writeln!(anstream::stdout(), "{text}"))
}

/// Ignores a closed pipe, which only means that a reader such as `head` has seen enough.
pub fn ignore_closed_pipe(written: io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
