//! What a proxy must leave intact.

use std::io::Write;

use super::*;

#[test]
fn heads_and_bodies_change_only_in_their_hop_by_hop_headers_and_host() {
    let bench = Bench::start(&[]);
    let kept = "authorization: Bearer dummy\r\nMcp-Method: tools/call\r\nMCP-NAME: a\r\nMcp-Param-X: 1\r\nX-Forwarded-Proto: https\r\n\
                Accept-Encoding: br\r\nX-Twice: 1\r\nX-Twice: 2\r\n";
    let hop_by_hop = "Connection: X-Hop, Upgrade\r\nX-Hop: 1\r\nKeep-Alive: 5\r\nUpgrade: h2c\r\n";
    let exchange = bench.open(post("/mcp", &format!("{hop_by_hop}{kept}"), &call(1, "a")));
    let expected = post("/mcp", kept, &call(1, "a")).replace("localhost", &bench.upstream.address);
    assert_eq!(exchange.head.clone() + &exchange.body, expected);

    let sent = response(
        "403 No Entry",
        "WWW-Authenticate: Bearer error=\"insufficient_scope\"\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\n",
        " {\"a\": 1.50}\n",
    );
    let (head, body) = exchange.answer(&sent);
    assert_eq!(head + &body, sent.replace("Connection: close\r\n", ""));
}

#[test]
fn empty_bodies_stay_as_they_were() {
    let bench = Bench::start(&[]);
    for (request, reply) in [
        (
            "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n",
            "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n",
        ),
        (
            "HEAD / HTTP/1.1\r\nHost: localhost\r\n\r\n",
            "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 7\r\n\r\n",
        ),
        (
            "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: 0\r\n\r\n",
            "HTTP/1.1 202 Accepted\r\nConnection: close\r\nContent-Length: 0\r\n\r\n",
        ),
    ] {
        let mut exchange = bench.open(request);
        assert_eq!(exchange.head, request.replace("localhost", &bench.upstream.address));
        exchange.server.send(reply);
        assert_eq!(exchange.client.read_head(), reply.replace("Connection: close\r\n", ""));
    }
}

#[test]
fn paths_map_one_to_one() {
    let bench = Bench::at("/v1/mcp?k=1", &[]);
    assert_eq!(bench.sidecar.url, format!("http://{}/v1/mcp?k=1", bench.sidecar.address));
    for target in [
        "/v1/mcp?k=1",
        "/v1/mcp",
        "/v1/mcp/",
        "/.well-known/oauth-authorization-server",
        "//a/../%2f?b=%20&&",
    ] {
        assert!(
            bench.open(get(target, "")).head.starts_with(&format!("GET {target} HTTP/1.1\r\n"))
        );
    }
}

#[test]
fn the_clients_host_can_be_preserved() {
    let bench = Bench::start(&["--preserve-host", "--allow-host", "mcp.example.com"]);
    let request = get("/mcp", "").replace("localhost", "mcp.example.com");
    assert_eq!(bench.open(&request).head, request);
}

#[test]
fn only_a_redirect_to_the_upstream_itself_is_rewritten() {
    let bench = Bench::start(&[]);
    let own = format!("http://{}/mcp/?a", bench.upstream.address);
    for (location, expected) in [
        (own.as_str(), "http://localhost/mcp/?a"),
        ("https://login.example.com/", "https://login.example.com/"),
        ("/mcp/", "/mcp/"),
    ] {
        let (head, _) = bench.exchange(
            get("/mcp", ""),
            response("307 Temporary Redirect", &format!("Location: {location}\r\n"), ""),
        );
        assert!(head.contains(&format!("Location: {expected}\r\n")), "{head}");
    }
    assert!(bench.upstream.try_accept().is_none(), "redirects are the client's to follow");
}

#[test]
fn each_piece_of_a_stream_arrives_before_the_next_is_sent() {
    let bench = Bench::start(&["--head-timeout=1s"]);
    let mut exchange =
        bench.open(post("/mcp", "", &call(1, "a"))).start_stream("X-Accel-Buffering: no\r\n");
    assert!(exchange.head.contains("X-Accel-Buffering: no"));
    exchange.stream(": keep-alive\n\n");
    // Longer than the only timeout there is.
    std::thread::sleep(std::time::Duration::from_millis(1500));
    exchange.stream("id: 7\nretry: 10\ndata:\n\n");
    exchange.stream("data: half an ev");
    exchange.stream("ent\n\n");
    exchange.event(&answer(1, "done"));
    assert_eq!(outcomes(&bench.collector.await_spans(1)), ["execute_tool a: ok"]);
}

#[test]
fn a_request_body_is_streamed_too() {
    let bench = Bench::start(&[]);
    let mut exchange =
        bench.open("POST /mcp HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n");
    for piece in call(1, "a").to_string().as_bytes().chunks(40).chain([&[][..]]) {
        exchange.client.send_chunk(piece);
        assert_eq!(exchange.server.read_chunk(), piece);
    }
    exchange.answer(response("200 OK", "", answer(1, "")));
    assert_eq!(outcomes(&bench.collector.await_spans(1)), ["execute_tool a: ok"]);
}

#[test]
fn compressed_bodies_pass_as_they_are_and_are_still_read() {
    let bench = Bench::start(&[]);
    let plain = answer(1, "Hello world").to_string();
    let encodings = ["gzip", "deflate", "br", "zstd", "gzip, br"];
    for encoding in encodings {
        let mut bytes = Vec::new();
        let mut encoder: Box<dyn Write> = match encoding {
            "gzip" => {
                Box::new(flate2::write::GzEncoder::new(&mut bytes, flate2::Compression::fast()))
            }
            "deflate" => {
                Box::new(flate2::write::ZlibEncoder::new(&mut bytes, flate2::Compression::fast()))
            }
            "zstd" => Box::new(zstd::Encoder::new(&mut bytes, 1).unwrap().auto_finish()),
            _ => Box::new(brotli::CompressorWriter::new(&mut bytes, 4096, 5, 22)),
        };
        encoder.write_all(plain.as_bytes()).unwrap();
        drop(encoder);
        let head = response("200 OK", &format!("Content-Encoding: {encoding}\r\n"), "")
            .replace(": 0", &format!(": {}", bytes.len()));
        let mut exchange = bench.open(post("/mcp", "", &call(1, "a")));
        exchange.server.send([head.as_bytes(), &bytes].concat());
        assert!(exchange.client.read_head().contains(&format!("Content-Encoding: {encoding}\r\n")));
        assert_eq!(exchange.client.read_bytes(bytes.len()), bytes);
    }
    let spans = bench.collector.await_spans(encodings.len());
    spans[..4].iter().for_each(|span| {
        span.assert_has(json!({"toolspan.outcome": "ok", "toolspan.response.bytes": plain.len()}))
    });
    spans[4].assert_has(json!({"toolspan.outcome": "unobserved"}));
}

#[test]
fn a_hang_up_reaches_the_server_and_cancels_a_stateless_call() {
    let bench = Bench::start(&[]);
    let waiting = bench.open(post("/mcp", STATELESS, &call(1, "waiting")));
    let streaming = bench.open(post("/mcp", STATELESS, &call(1, "streaming"))).start_stream("");
    let older = bench.open(post("/mcp", SESSION, &call(1, "older"))).start_stream("");
    for Exchange { client, mut server, .. } in [waiting, streaming, older] {
        drop(client);
        server.read_rest();
    }
    let spans = bench.collector.await_spans(3);
    assert_eq!(
        outcomes(&spans),
        [
            "execute_tool waiting: cancelled",
            "execute_tool streaming: cancelled",
            "execute_tool older: unanswered"
        ]
    );
    spans.iter().for_each(|span| span.assert_has(json!({"toolspan.error.source": "client"})));
}

#[test]
fn a_broken_stream_is_not_passed_off_as_a_whole_one() {
    let bench = Bench::start(&[]);
    let Exchange { mut client, mut server, .. } =
        bench.open(post("/mcp", "", &call(1, "a"))).start_stream("");
    server.send_chunk(b"data: {");
    drop(server);
    assert_eq!(client.read_rest(), "7\r\ndata: {\r\n");
    bench.collector.await_spans(1)[0]
        .assert_has(json!({"error.type": "connection_broken", "toolspan.error.source": "server"}));
}

#[test]
fn a_request_that_may_have_arrived_is_never_sent_again() {
    let bench = Bench::start(&[]);
    let Exchange { mut client, mut server, .. } = bench.open(post("/mcp", "", &call(1, "first")));
    server.send(response("200 OK", "", answer(1, "")).replace("Connection: close\r\n", ""));
    client.read_message();
    client.send(post("/mcp", "", &call(2, "second")));
    server.read_message();
    drop(server);
    assert!(client.read_message().0.starts_with("HTTP/1.1 502"));
    bench.collector.await_spans(2)[1]
        .assert_has(json!({"error.type": "502", "toolspan.error.source": "server"}));
    assert!(bench.upstream.try_accept().is_none());
}

#[test]
fn an_upgrade_becomes_a_tunnel() {
    let bench = Bench::start(&[]);
    let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n";
    let mut exchange = bench.open(get("/ws", upgrade));
    assert!(exchange.head.contains(upgrade));
    exchange.server.send(format!("HTTP/1.1 101 Switching Protocols\r\n{upgrade}\r\n\x01early"));
    assert!(exchange.client.read_head().contains(upgrade));
    exchange.client.send(b"\xffping");
    assert_eq!(
        (exchange.client.read_bytes(6), exchange.server.read_bytes(5)),
        (b"\x01early".into(), b"\xffping".into())
    );
    drop(exchange.client);
    assert_eq!(exchange.server.read_rest(), "");
}

#[test]
fn propagation_puts_our_span_under_the_headers() {
    let bench = Bench::start(&["--propagate"]);
    let header = "traceparent: 00-0af7651916cd43dd8448eb211c80319c-00000000000000aa-01\r\n";
    let exchange = bench.open(post("/mcp", header, &call(1, "a")));
    let (head, received) =
        (exchange.head.clone(), serde_json::from_str::<serde_json::Value>(&exchange.body).unwrap());
    exchange.answer(response("200 OK", "", answer(1, "")));
    let span = &bench.collector.await_spans(1)[0];
    assert_eq!(
        received["params"]["_meta"]["traceparent"],
        format!("00-0af7651916cd43dd8448eb211c80319c-{}-01", span.id)
    );
    assert!(head.contains(header) && span.parent == "00000000000000aa");
}

#[test]
fn past_its_budget_propagation_lets_bodies_pass_unchanged() {
    let bench = Bench::start(&["--propagate"]);
    let start_upload = || {
        let mut client = bench.sidecar.connect();
        client.send(format!(
            "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nExpect: 100-continue\r\nContent-Length: {}\r\n\r\n",
            50 << 20
        ));
        // This comes when the sidecar first reads the body, so it has decided whether to hold it.
        assert!(client.read_head().contains(" 100 "));
        client.send("{\"id\"");
        client
    };
    let held = start_upload();
    let _passing = [(); 11].map(|()| {
        let (client, mut server) = (start_upload(), bench.upstream.accept());
        server.read_head();
        assert_eq!(server.read_bytes(5), b"{\"id\"");
        (client, server)
    });
    assert!(bench.upstream.try_accept().is_none());
    assert!(bench.open(post("/mcp", "", &call(1, "a"))).body.contains("traceparent"));

    // The budget comes back when a held request's client leaves.
    held.0.get_ref().shutdown(std::net::Shutdown::Write).unwrap();
    { held }.read_rest();
    let _held = start_upload();
    assert!(bench.open(post("/mcp", "", &call(2, "a"))).body.contains("traceparent"));
}
