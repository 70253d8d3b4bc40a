//! A wrapped server's own API calls, and the MCP calls that they belong to.

use http::{Request, Response, Uri};
use toolspan_core::ids::ExchangeId;
use toolspan_core::observation::{Direction, Observation};
use toolspan_core::record::CloseReason;
use toolspan_core::wire::api_head::ApiHead;
use toolspan_core::wire::heads::{Channel, CopyPlan, RequestHead, ResponseHead};

use super::*;

/// The wrapper of a server under `--api-calls`. A new segment begins after every step.
struct Server(Transcript);

impl Server {
    fn new() -> Self {
        Self::with(|_| {})
    }

    fn with(adjust: impl FnOnce(&mut Setup)) -> Self {
        Self(Transcript::with(|setup| {
            setup.header.spans.api_calls = true;
            setup.segment_bytes = 0;
            adjust(setup);
        }))
    }

    fn after(&mut self, millis: i64) -> &mut Self {
        self.0.wait(SignedDuration::from_millis(millis));
        self
    }

    fn ask(&mut self, url: &str) -> ExchangeId {
        let (id, head) =
            (self.0.new_exchange(), Request::post(url).body(()).unwrap().into_parts().0);
        let channel = Channel::Api(ApiHead::of_request(&head, &head.uri));
        self.0.see(Observation::Request(id, Box::new(RequestHead::new(&head, channel))));
        id
    }

    fn answer(&mut self, id: ExchangeId, status: u16, headers: &[(&str, &str)]) -> &mut Self {
        let response =
            headers.iter().fold(Response::builder(), |it, (name, value)| it.header(*name, *value));
        let head = response.status(status).body(()).unwrap().into_parts().0;
        self.0.see(Observation::Response(id, ResponseHead::new(&head, CopyPlan::default(), None)));
        self.close(id, CloseReason::Complete)
    }

    fn request(&mut self, url: &str, status: u16, headers: &[(&str, &str)]) -> &mut Self {
        let id = self.ask(url);
        self.after(100).answer(id, status, headers)
    }

    fn connect(&mut self) -> ExchangeId {
        let (id, origin) = (self.0.new_exchange(), Uri::from_static("https://api.test:443"));
        self.0.see(Observation::Request(id, Box::new(RequestHead::of_connection(&origin))));
        id
    }

    fn send(&mut self, id: ExchangeId, bytes: u64) -> &mut Self {
        self.0.see(Observation::Passed(id, Direction::Request, bytes));
        self
    }

    fn receive(&mut self, id: ExchangeId, bytes: u64) -> &mut Self {
        self.0.see(Observation::Passed(id, Direction::Response, bytes));
        self
    }

    fn close(&mut self, id: ExchangeId, how: CloseReason) -> &mut Self {
        self.0.see(Observation::Closed(id, how, None));
        self
    }

    fn fail(&mut self, id: u64, words: &str) {
        self.0.server(result(
            id,
            json!({"isError": true, "content": [{"type": "text", "text": words}]}),
        ));
    }

    /// Also checks that the recording, whose segments carry every state, gives the same spans.
    fn finish(mut self) -> Observed {
        let live = self.0.finish();
        assert_eq!(Observed::of_recording(&self.0.segments.concat()), live);
        live
    }
}

fn millis(seen: &Observed, name: &str) -> Vec<i64> {
    seen.values(name)
        .iter()
        .map(|seconds| (seconds.parse::<f64>().unwrap() * 1e3).round() as i64)
        .collect()
}

#[test]
fn a_request_is_under_the_call_in_flight_and_its_path_is_content() {
    for captures in [false, true] {
        let mut server = Server::with(|setup| setup.header.spans.capture_content = captures);
        server.0.client(call(1, "file"));
        server.after(40).request("https://api.test/users/alice?key=marzipan", 201, &[]);
        server.0.server(text(1, "Done"));
        let written = server.0.segments.concat();
        assert_eq!((written.contains("alice"), written.contains("marzipan")), (captures, false));
        let seen = server.finish();
        assert_eq!(
            seen.outline(),
            ["POST api.test: ok < execute_tool file #1", "execute_tool file #1: ok"]
        );
        let url = captures.then_some("https://api.test/users/alice");
        seen.assert_has(0, json!({"http.request.method": "POST", "http.response.status_code": 201, "server.port": 443, "url.full": url}));
        assert_eq!(
            [millis(&seen, "toolspan.time.api"), millis(&seen, "toolspan.time.own")],
            [[100], [41]]
        );
    }
}

#[test]
fn with_several_calls_in_flight_a_request_links_to_all_and_has_no_parent() {
    let mut server = Server::new();
    server.0.client(call(1, "a")).client(call(2, "b"));
    server.request("https://api.test/", 401, &[]).fail(1, "No such file");
    server.0.server(text(2, "Done"));
    let seen = server.finish();
    assert_eq!(seen.outline()[0], "POST api.test: error");
    seen.assert_has(0, json!({"toolspan.parent_unknown": true, "error.type": 401}));
    assert_eq!(seen.spans[0].links.len(), 2);
    assert_eq!(millis(&seen, "toolspan.time.unclear"), [100, 100]);
    assert_eq!(seen.problems, []);
}

#[test]
fn a_connection_that_is_kept_alive_shows_under_each_call_that_uses_it() {
    let mut server = Server::new();
    server.0.client(call(1, "a"));
    let id = server.connect();
    server.send(id, 500).after(100).receive(id, 4000);
    server
        .0
        .server(text(1, "Done"))
        .client(call(2, "idle"))
        .server(text(2, "Done"))
        .client(call(3, "b"));
    server
        .send(id, 300)
        .after(50)
        .receive(id, 700)
        .after(200)
        .send(id, 300)
        .after(50)
        .receive(id, 700);
    server.0.server(text(3, "Done"));
    // The API closes the idle connection with an alert of TLS.
    server.after(60_000).receive(id, 24).close(id, CloseReason::Complete);
    let seen = server.finish();
    assert_eq!(
        seen.outline(),
        [
            "connection api.test: ok < execute_tool a #1",
            "execute_tool a #1: ok",
            "execute_tool idle #2: ok",
            "connection api.test: ok < execute_tool b #3",
            "execute_tool b #3: ok",
        ]
    );
    seen.assert_has(0, json!({"toolspan.request.bytes": 500, "toolspan.response.bytes": 4000, "toolspan.connection.reused": null}));
    seen.assert_has(3, json!({"toolspan.request.bytes": 600, "toolspan.connection.reused": true}));
    assert_eq!(millis(&seen, "toolspan.time.api"), [100, 0, 100]);
}

#[test]
fn an_answer_belongs_to_the_call_that_asked_even_if_another_has_begun() {
    let mut server = Server::new();
    server.0.client(call(1, "a"));
    let id = server.connect();
    server.send(id, 500).0.client(call(2, "b"));
    server.after(100).receive(id, 4000).0.server(text(1, "Done")).server(text(2, "Done"));
    let seen = server.finish();
    assert_eq!(seen.outline()[0], "connection api.test: ok < execute_tool a #1");
    assert_eq!(millis(&seen, "toolspan.time.api"), [101, 0]);
}

#[test]
fn the_wait_for_an_api_that_hangs_is_not_the_servers_own_time() {
    for is_opened in [true, false] {
        let mut server = Server::new();
        server.0.client(call(1, "a"));
        let id = if is_opened { server.ask("https://api.test/") } else { server.connect() };
        server.send(id, 500).after(4999).fail(1, "Timed out");
        server.close(id, CloseReason::ClientLeft);
        let seen = server.finish();
        assert_eq!(millis(&seen, "toolspan.time.api"), [5000]);
        assert_eq!(seen.values("error.type").contains(&"unanswered".into()), is_opened);
    }
}

#[test]
fn requests_at_the_same_time_count_once() {
    let mut server = Server::new();
    server.0.client(call(1, "a"));
    let ids =
        ["https://one.test/", "https://one.test/", "https://two.test/"].map(|url| server.ask(url));
    server.after(100);
    for id in ids {
        server.answer(id, 200, &[]);
    }
    server.0.server(text(1, "Done"));
    assert_eq!(millis(&server.finish(), "toolspan.time.api"), [100]);
}

#[test]
fn a_refusal_is_a_finding_if_the_call_then_fails_and_nothing_mended_it() {
    let (api, login) = ("https://api.test/", "https://login.test/");
    let none: &[(&str, &str)] = &[];
    for (requests, fails, expected) in [
        (vec![(api, 401, none)], true, Some(Problem::ApiRefused)),
        (vec![(api, 401, none)], false, None),
        (vec![(api, 401, none), (login, 200, none), (api, 404, none)], true, None),
        (vec![(api, 401, none), (login, 200, none)], true, Some(Problem::ApiRefused)),
        (vec![(api, 401, none), (api, 400, none)], true, Some(Problem::ApiRefused)),
        (vec![(api, 429, none)], true, Some(Problem::RateLimited)),
        (vec![(api, 429, none), (api, 200, none)], true, None),
        (vec![(api, 403, &[("retry-after", "60")])], true, Some(Problem::RateLimited)),
        (vec![(api, 403, &[("x-ratelimit-remaining", "0")])], true, Some(Problem::RateLimited)),
        (vec![(api, 403, &[("x-ratelimit-remaining", "4999")])], true, None),
    ] {
        let mut server = Server::new();
        server.0.client(call(1, "a"));
        for (url, status, headers) in &requests {
            server.request(url, *status, headers);
        }
        match fails {
            true => server.fail(1, "Error executing tool a"),
            false => _ = server.0.server(text(1, "Done")),
        }
        assert_eq!(server.finish().problems, Vec::from_iter(expected), "{requests:?}");
    }
}

#[test]
fn a_servers_model_call_is_under_its_tool_call_and_begins_no_run() {
    let mut server = Server::with(|setup| setup.prices = vec!["m=1,2".parse().unwrap()]);
    server.0.client(call(1, "summarise"));
    let prompt = json!({"model": "m", "messages": [{"role": "user", "content": "Hi"}]});
    let id = server.0.send_request("https://api.anthropic.com/v1/messages", &[], &prompt);
    let usage = json!({"input_tokens": 1_000_000, "output_tokens": 500_000});
    server.after(100).0.reply(id, 200, &json!({"stop_reason": "end_turn", "usage": usage}));
    server.0.server(text(1, "Done"));
    let seen = server.finish();
    assert_eq!(
        seen.outline(),
        ["chat m: ok < execute_tool summarise #1", "execute_tool summarise #1: ok"]
    );
    seen.assert_has(0, json!({"gen_ai.usage.input_tokens": 1_000_000, "toolspan.turn": null}));
    seen.assert_has(1, json!({"toolspan.cost.api.usd": 2}));
}
