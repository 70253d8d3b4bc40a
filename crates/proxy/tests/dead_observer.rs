//! The traffic must not depend on anybody reading the queue.

#![cfg(unix)]

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread;

use toolspan_proxy::queue::{self, MAX_QUEUED_BYTES};
use toolspan_proxy::stdio::{Host, Relay};

#[test]
fn traffic_is_intact_after_the_observer_has_died_of_a_panic() {
    let (queue, receiver) = queue::channel();
    let receiver = Arc::new(receiver);
    let observed = receiver.clone();
    let observer = thread::spawn(move || {
        observed.wait(None);
        panic!("an error outside every guard");
    });
    let (mut requests, input) = UnixStream::pair().unwrap();
    let (mut replies, output) = UnixStream::pair().unwrap();
    let [input, output] = [input, output].map(|end| OwnedFd::from(end).into());
    let host = Host { input, output, errors: None };
    let relay = Relay::start(&["cat".into()], &[], host, &queue, None).unwrap();
    // This is more than the queue holds when nobody empties it.
    let sent: Vec<u8> = (0..=250).collect::<Vec<u8>>().repeat(MAX_QUEUED_BYTES / 250);
    let mut received = Vec::new();
    thread::scope(|threads| {
        threads.spawn(|| {
            requests.write_all(&sent).unwrap();
            requests.shutdown(Shutdown::Write).unwrap();
        });
        replies.read_to_end(&mut received).unwrap();
    });
    assert!(observer.join().is_err() && receiver.backlog() >= MAX_QUEUED_BYTES);
    assert!(received == sent);
    assert_eq!(relay.wait().code, Some(0));
}
