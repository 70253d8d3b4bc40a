//! Finds the processes above this one. Hosts strip their servers' environment, so nothing else can tell a
//! wrapper which `toolspan agent` it runs under.

use std::iter::successors;

const MAX_PROCESSES: usize = 12;

/// Only Linux has the files that name the ancestors.
pub fn own_and_ancestors() -> Vec<u32> {
    successors(Some(std::process::id()), |pid| parent_of(*pid)).take(MAX_PROCESSES).collect()
}

fn parent_of(pid: u32) -> Option<u32> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // The program's name is in brackets, and may hold anything. The state and the parent come after it.
    status.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok().filter(|parent| *parent > 0)
}
