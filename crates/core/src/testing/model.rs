//! Plays exchanges with a model API into a transcript.

use http::{Request, Response, request};
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::transcript::{Setup, Transcript, View};
use crate::ids::ExchangeId;
use crate::observation::{Direction, Observation, Stream};
use crate::record::CloseReason;
use crate::record::header::Target;
use crate::wire::channels;
use crate::wire::heads::{RequestHead, ResponseHead};

pub const MESSAGES: &str = "/v1/messages?beta=true";
pub const CHAT: &str = "/v1/chat/completions";
pub const RESPONSES: &str = "/v1/responses";
pub const GEMINI: &str = "/v1beta/models/gemini-2.5-pro:streamGenerateContent?alt=sse&key=in-query";

pub type Headers<'a> = &'a [(&'a str, &'a str)];

impl<V: View> Transcript<V> {
    /// A model tap.
    pub fn tap() -> Self {
        Self::tap_with(|_| {})
    }

    pub fn tap_with(adjust: impl FnOnce(&mut Setup)) -> Self {
        Self::with(|setup| {
            setup.header.target = Target::ModelApis;
            adjust(setup);
        })
    }

    /// Sends a request, and gives its exchange. Takes a millisecond.
    pub fn send_request(&mut self, target: &str, headers: Headers, body: &Value) -> ExchangeId {
        let id = self.send_head(Request::post(target), headers);
        let stream = Stream::Body(id, Direction::Request);
        self.see(Observation::Bytes(stream, body.to_string().into_bytes().into()))
            .see(Observation::End(stream));
        id
    }

    pub(super) fn send_head(&mut self, request: request::Builder, headers: Headers) -> ExchangeId {
        let id = self.new_exchange();
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let (parts, ()) = request.body(()).unwrap().into_parts();
        let channel = channels::to_model_api(&parts, &"http://127.0.0.1:2".parse().unwrap());
        let head = RequestHead::new(&parts, channel);
        self.copy_plans.insert(id, head.copy_plan());
        self.now += SignedDuration::from_millis(1);
        self.see(Observation::Request(id, Box::new(head)));
        id
    }

    pub fn respond(&mut self, id: ExchangeId, status: u16, media: &str) -> &mut Self {
        self.respond_with(id, status, &[("content-type", media)])
    }

    pub fn respond_with(&mut self, id: ExchangeId, status: u16, headers: Headers) -> &mut Self {
        let response = Response::builder().status(status);
        let response =
            headers.iter().fold(response, |response, (name, value)| response.header(*name, *value));
        let (parts, ()) = response.body(()).unwrap().into_parts();
        let plan = self.copy_plans.remove(&id).unwrap_or_default();
        self.see(Observation::Response(id, ResponseHead::new(&parts, plan, None)))
    }

    pub fn reply(&mut self, id: ExchangeId, status: u16, body: &Value) -> &mut Self {
        self.respond(id, status, "application/json").piece(id, body.to_string()).end(id)
    }

    pub fn begin_stream(&mut self, id: ExchangeId) -> &mut Self {
        self.respond(id, 200, "text/event-stream")
    }

    /// Each takes a millisecond. A string is sent bare.
    pub fn stream(&mut self, id: ExchangeId, events: &[Value]) -> &mut Self {
        for event in events {
            self.piece(
                id,
                format!(
                    "data: {}\n\n",
                    event.as_str().map_or_else(|| event.to_string(), Into::into)
                ),
            );
        }
        self
    }

    pub fn end(&mut self, id: ExchangeId) -> &mut Self {
        self.see(Observation::End(Stream::Body(id, Direction::Response))).see(Observation::Closed(
            id,
            CloseReason::Complete,
            None,
        ))
    }

    pub fn exchange(
        &mut self,
        target: &str,
        headers: Headers,
        request: &Value,
        reply: &Value,
    ) -> &mut Self {
        let id = self.send_request(target, headers, request);
        self.reply(id, 200, reply)
    }

    pub fn streamed(
        &mut self,
        target: &str,
        headers: Headers,
        request: &Value,
        events: &[Value],
    ) -> &mut Self {
        let id = self.send_request(target, headers, request);
        self.begin_stream(id).stream(id, events).end(id)
    }

    /// Sends a piece of the response's body. Takes a millisecond.
    pub fn piece(&mut self, id: ExchangeId, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.now += SignedDuration::from_millis(1);
        self.see(Observation::Bytes(Stream::Body(id, Direction::Response), bytes.as_ref().into()))
    }
}

/// A conversation in Anthropic's API, as its host keeps it.
#[derive(Clone)]
pub struct Talk {
    pub prompt: Value,
    pub headers: Vec<(&'static str, &'static str)>,
}

impl Talk {
    pub fn new(task: &str) -> Self {
        let prompt = json!({"model": "m", "system": "Be brief.", "messages": [{"role": "user", "content": task}]});
        Self { prompt, headers: Vec::new() }
    }

    pub fn with_headers(task: &str, headers: &[(&'static str, &'static str)]) -> Self {
        Self { headers: headers.into(), ..Self::new(task) }
    }

    pub fn add(&mut self, role: &str, content: Value) -> &mut Self {
        self.prompt["messages"]
            .as_array_mut()
            .unwrap()
            .push(json!({"role": role, "content": content}));
        self
    }

    pub fn results(&mut self, results: &[(&str, &str)]) -> &mut Self {
        let block = |(id, text): &(&str, &str)| json!({"type": "tool_result", "tool_use_id": id, "content": text});
        self.add("user", results.iter().map(block).collect())
    }

    /// One call, billed for `input` and 10 of output. The model asks for `tools`, each an id and a name.
    pub fn turn(
        &mut self,
        tap: &mut Transcript<impl View>,
        input: u64,
        tools: &[(&str, &str)],
    ) -> &mut Self {
        self.billed_turn(tap, json!({"input_tokens": input, "output_tokens": 10}), tools)
    }

    /// The same, with `read` tokens from the cache, and the rest of the input written to it.
    pub fn cached_turn(
        &mut self,
        tap: &mut Transcript<impl View>,
        (input, read): (u64, u64),
        tools: &[(&str, &str)],
    ) -> &mut Self {
        let usage = json!({"input_tokens": 0, "cache_read_input_tokens": read, "cache_creation_input_tokens": input - read, "output_tokens": 10});
        self.billed_turn(tap, usage, tools)
    }

    /// Sets the names of the tools that the prompt defines.
    pub fn offer(&mut self, tools: &[&str]) -> &mut Self {
        let definition =
            |name| json!({"name": name, "description": "Does what its name says. ".repeat(20)});
        self.prompt["tools"] = tools.iter().map(definition).collect();
        self
    }

    fn billed_turn(
        &mut self,
        tap: &mut Transcript<impl View>,
        usage: Value,
        tools: &[(&str, &str)],
    ) -> &mut Self {
        let block = |(id, name): &(&str, &str)| json!({"type": "tool_use", "id": id, "name": name, "input": {"city": "Oslo"}});
        let (content, reason) = match tools {
            [] => (json!([{"type": "text", "text": "Done."}]), "end_turn"),
            _ => (tools.iter().map(block).collect(), "tool_use"),
        };
        let reply = json!({"content": content, "stop_reason": reason, "usage": usage});
        tap.exchange(MESSAGES, &self.headers, &self.prompt, &reply);
        self.add("assistant", content)
    }
}
