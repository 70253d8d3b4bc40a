//! Stops the observer of a running toolspan, so that its queue fills.

use std::fs;
use std::io::Write;

use toolspan_core::ids::Key;

use super::Home;

/// Like a disk that hangs: the observer blocks on the key's file until [`free_observer`].
pub fn block_observer(home: &Home) {
    fs::create_dir_all(home.state()).unwrap();
    assert!(home.command("mkfifo").arg(home.state().join("key")).status().unwrap().success());
}

pub fn free_observer(home: &Home) {
    let key = home.state().join("key");
    let mut fifo = fs::File::options().write(true).open(&key).unwrap();
    fs::remove_file(&key).unwrap();
    fifo.write_all(Key::ZERO.to_string().as_bytes()).unwrap();
}
