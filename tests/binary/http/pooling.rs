//! The connections to the upstream: their reuse, and what must go on while the client reads nothing.

use std::io::{BufRead, Write};
use std::thread;

use super::*;

const STREAM_HEAD: &str =
    "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n";

fn lasting(status: &str, body: impl ToString) -> String {
    response(status, "", body).replace("Connection: close\r\n", "")
}

#[test]
fn one_connection_serves_other_clients_after_any_kind_of_response() {
    let bench = Bench::start(&[]);
    let Exchange { mut client, mut server, .. } = bench.open(post("/mcp", "", &call(0, "a")));
    let streamed = format!("{STREAM_HEAD}4\r\n:a\n\n\r\n0\r\n\r\n");
    for reply in [lasting("200 OK", answer(0, "")), lasting("202 Accepted", ""), streamed] {
        server.send(&reply);
        assert_eq!(client.read_bytes(reply.len()), reply.as_bytes());
        client = bench.sidecar.connect();
        client.send(post("/mcp", "", &call(1, "b")));
        assert_eq!(server.read_message().1, call(1, "b").to_string());
    }
    assert!(bench.upstream.try_accept().is_none());
}

#[test]
fn an_idle_connection_that_the_upstream_closes_is_closed_and_replaced() {
    let bench = Bench::start(&[]);
    let Exchange { mut client, mut server, .. } = bench.open(post("/mcp", "", &call(1, "a")));
    server.send(lasting("200 OK", answer(1, "")));
    client.read_message();
    server.0.get_ref().shutdown(std::net::Shutdown::Write).unwrap();
    assert_eq!(server.read_rest(), "");
    let (head, _) = bench.exchange(post("/mcp", "", &call(2, "b")), response("200 OK", "", ""));
    assert!(head.starts_with("HTTP/1.1 200"), "{head}");
}

#[test]
fn an_unused_connection_is_closed_in_the_end() {
    let bench = Bench::start(&[]);
    let Exchange { mut client, mut server, .. } = bench.open(post("/mcp", "", &call(1, "a")));
    server.send(lasting("200 OK", answer(1, "")));
    client.read_message();
    assert_eq!(server.read_rest(), "");
}

#[test]
fn events_that_arrive_together_leave_together_and_keep_their_chunks() {
    let bench = Bench::start(&[]);
    let mut exchange = bench.open(post("/mcp", "", &call(1, "a"))).start_stream("");
    let events = "4\r\n:a\n\n\r\n".repeat(8);
    exchange.server.send(&events);
    assert_eq!(exchange.client.0.fill_buf().unwrap(), events.as_bytes());
}

#[test]
fn an_upload_goes_on_while_its_client_reads_nothing_of_an_early_response() {
    // This is more than the sockets between the two ends can hold.
    const BYTES: usize = 32 << 20;
    let bench = Bench::start(&[]);
    let mut client = bench.sidecar.connect();
    client
        .send(format!("PUT /file HTTP/1.1\r\nHost: localhost\r\nContent-Length: {BYTES}\r\n\r\n."));
    let mut server = bench.upstream.accept();
    server.read_head();
    server.send(format!("HTTP/1.1 200 OK\r\nContent-Length: {BYTES}\r\n\r\n"));
    client.read_head();
    let mut output = server.0.get_ref().try_clone().unwrap();
    thread::scope(|scope| {
        scope.spawn(move || output.write_all(&vec![b'r'; BYTES]).unwrap());
        scope.spawn(|| {
            client.send(vec![b'.'; BYTES - 1]);
            assert!(client.read_bytes(BYTES) == vec![b'r'; BYTES]);
        });
        assert!(server.read_bytes(BYTES) == vec![b'.'; BYTES]);
    });
}
