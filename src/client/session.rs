//! One connection to a server. Its methods block, and each request has a time limit.

use std::io::{PipeReader, PipeWriter};
use std::time::Duration;

use anyhow::Result;
use http::{HeaderMap, StatusCode, Uri};
use rmcp::model::{
    ClientConfig, ClientRequest, CustomRequest, ErrorCode, Implementation, ProtocolVersion,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, PeerRequestOptions, RunningService,
    serve_client_with_lifecycle,
};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, Transport};
use rmcp::{RoleClient, ServiceError};
use serde_json::{Map, Value, json};
use tokio::runtime::Runtime;
use tokio::time::timeout;
use toolspan_core::text::printable;

use super::answer::Answer;
use super::channel::Channel;
use super::fault::Fault;
use super::http::Http;
use super::inbox::Inbox;
use crate::run::sidecar::StopSignals;

const MAX_PAGES: usize = 1000;
/// The most times that a call is repeated for a server that asks for nothing but another round.
const MAX_ROUNDS: usize = 10;
const CLOSE_LIMIT: Duration = Duration::from_secs(1);
const HANDSHAKE: &str = "the handshake";

type Service = RunningService<RoleClient, ClientConfig>;

pub enum Link {
    Stdio(PipeWriter, PipeReader),
    Http(Uri, HeaderMap),
}

#[derive(Clone)]
pub struct Options {
    /// The name by which the client introduces itself.
    pub name: &'static str,
    /// Without one, the newest revision that the server has is used.
    pub revision: Option<ProtocolVersion>,
    pub timeout: Duration,
}

pub struct Session {
    /// The server's result for `initialize` or `server/discover`.
    pub introduction: Value,
    pub revision: String,
    service: Service,
    inbox: Inbox,
    timeout: Duration,
    signals: StopSignals,
    runtime: Runtime,
}

impl Session {
    pub fn open(link: Link, options: &Options) -> Result<Self> {
        let runtime = toolspan_proxy::net::runtime()?;
        let mut signals = runtime.block_on(async { StopSignals::listen() })?;
        let inbox = Inbox::default();
        let service = runtime.block_on(async {
            tokio::select! {
                opened = timeout(options.timeout, connect(link, options, &inbox)) => {
                    opened.map_err(|_| Fault::HandshakeTimeout(options.timeout))?
                }
                () = signals.next() => Err(Fault::Interrupted),
            }
        })?;
        let introduction = inbox.take().results.pop_back().map(|(_, result)| result);
        let revision = service.peer_info().map(|server| server.protocol_version.to_string());
        Ok(Self {
            introduction: introduction.unwrap_or_default(),
            revision: revision.unwrap_or_default(),
            service,
            inbox,
            timeout: options.timeout,
            signals,
            runtime,
        })
    }

    pub fn close(mut self) {
        _ = self.runtime.block_on(self.service.close_with_timeout(CLOSE_LIMIT));
    }

    pub fn tools(&mut self) -> Result<Vec<Value>, Fault> {
        self.list("tools/list", "tools")
    }

    /// Gives the `member` of every page. A server that lacks the method has nothing to list.
    pub fn list(&mut self, method: &str, member: &str) -> Result<Vec<Value>, Fault> {
        let mut listed = Vec::new();
        let mut params = json!({});
        for _ in 0..MAX_PAGES {
            let mut page = match self.request(method, params, method)? {
                Answer::Result(page) => page,
                Answer::Error(error) if error["code"] == ErrorCode::METHOD_NOT_FOUND.0 => {
                    return Ok(listed);
                }
                Answer::Error(error) => return Err(refused(method, &error)),
            };
            let Some(Value::Array(entries)) = page.get_mut(member) else {
                return Err(Fault::Other(format!(
                    "the result of {method} has no `{member}` array"
                )));
            };
            listed.append(entries);
            match page["nextCursor"].as_str() {
                None | Some("") => return Ok(listed),
                Some(cursor) => params = json!({"cursor": cursor}),
            }
        }
        Err(Fault::Other(format!("{method} did not end after {MAX_PAGES} pages")))
    }

    /// `tool` is the definition that the server listed.
    pub fn call(&mut self, tool: &Value, arguments: &Map<String, Value>) -> Result<Answer, Fault> {
        let name = printable(tool["name"].as_str().unwrap_or_default());
        let mut params = json!({"name": tool["name"], "arguments": arguments});
        if tool["execution"]["taskSupport"] == "required" {
            params["task"] = json!({});
        }
        for _ in 0..MAX_ROUNDS {
            let answer = self.request("tools/call", params.clone(), &name)?;
            let json = answer.json();
            if let Some(task) = json["task"].get("taskId") {
                return self.request("tasks/result", json!({"taskId": task}), &name);
            }
            if let Some(wanted) = wanted_input(json) {
                return Err(Fault::AskedForInput(printable(&wanted)));
            }
            if !json.is_object() || json.get("content").is_some_and(|content| !content.is_array()) {
                return Err(Fault::Other(format!(
                    "the result of {name} is malformed: it must be an object, and its `content` an array"
                )));
            }
            if json["resultType"] != "input_required" {
                return Ok(answer);
            }
            params["requestState"] = json["requestState"].clone();
        }
        Err(Fault::Other(format!("{name} did not finish in {MAX_ROUNDS} rounds")))
    }

    /// `what` names the request in any error message.
    fn request(&mut self, method: &str, params: Value, what: &str) -> Result<Answer, Fault> {
        self.inbox.take();
        let asking = self.inbox.asking.notified();
        let request = ClientRequest::CustomRequest(CustomRequest::new(method, Some(params)));
        let options = PeerRequestOptions::with_timeout(self.timeout);
        let exchange = async {
            let sent = self.service.send_request_with_option(request, options).await?;
            let id = sent.id.clone();
            sent.await_response().await.map(|_| id)
        };
        // `rmcp` cancels a late request, but that can block too if the server has stopped reading.
        let answered = self.runtime.block_on(async {
            tokio::select! {
                answered = timeout(self.timeout + CLOSE_LIMIT, exchange) => Ok(answered.ok()),
                () = asking => Ok(None),
                () = self.signals.next() => Err(Fault::Interrupted),
            }
        })?;
        let received = self.inbox.take();
        if let Some(method) = received.asked {
            return Err(Fault::AskedForInput(method));
        }
        match answered {
            Some(Ok(id)) => {
                let result = received.results.into_iter().find(|(answered, _)| *answered == id);
                Ok(Answer::Result(result.map(|(_, result)| result).unwrap_or_default()))
            }
            Some(Err(ServiceError::McpError(error))) => Ok(Answer::Error(json!(error))),
            Some(Err(ServiceError::Timeout { .. })) | None => {
                Err(received.fault.unwrap_or(Fault::Timeout(what.into(), self.timeout)))
            }
            Some(Err(_)) => Err(received.fault.unwrap_or(Fault::Closed(what.into()))),
        }
    }
}

/// What a result asks the client for, or what an error says that the client lacks.
fn wanted_input(answer: &Value) -> Option<String> {
    let requests = answer["inputRequests"].as_object().into_iter().flat_map(Map::values);
    let lacking =
        answer["data"]["requiredCapabilities"].as_object().into_iter().flat_map(Map::keys);
    let methods = requests.filter_map(|request| request["method"].as_str());
    let wanted: Vec<_> = methods.chain(lacking.map(String::as_str)).collect();
    (!wanted.is_empty()).then(|| wanted.join(", "))
}

fn refused(what: &str, error: &Value) -> Fault {
    let message = printable(error["message"].as_str().unwrap_or_default());
    Fault::Other(format!("the server answered {what} with error {}: {message}", error["code"]))
}

async fn connect(link: Link, options: &Options, inbox: &Inbox) -> Result<Service, Fault> {
    let http = match link {
        Link::Stdio(requests, replies) => {
            return handshake(Channel::stdio(requests, replies, inbox.clone()), options, inbox)
                .await;
        }
        Link::Http(url, headers) => Http::new(url, headers, inbox.clone()),
    };
    let mut config = StreamableHttpClientTransportConfig::with_uri(http.url.to_string());
    // A call must never be sent twice.
    config.reinit_on_expired_session = false;
    let streamable = StreamableHttpClientTransport::with_client(http.clone(), config);
    match handshake(streamable, options, inbox).await {
        // The specification takes these as signs of the older transport.
        Err(
            fault @ Fault::Status(
                StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED,
                _,
            ),
        ) => {
            let channel = Channel::event_stream(http).await.map_err(|_| fault)?;
            let revision =
                options.revision.clone().or(Some(ProtocolVersion::LATEST_WITH_INITIALIZE));
            handshake(channel, &Options { revision, ..options.clone() }, inbox).await
        }
        opened => opened,
    }
}

async fn handshake(
    transport: impl Transport<RoleClient> + 'static,
    options: &Options,
    inbox: &Inbox,
) -> Result<Service, Fault> {
    let mut client = ClientConfig::default();
    client.client_info = Implementation::new(options.name, env!("CARGO_PKG_VERSION"));
    let lifecycle = match options.revision.clone() {
        None => ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        },
        Some(revision) if revision.has_initialize() => {
            client.protocol_version = revision;
            ClientLifecycleMode::Initialize
        }
        Some(revision) => ClientLifecycleMode::Discover { preferred_versions: vec![revision] },
    };
    let served = serve_client_with_lifecycle(client, transport, lifecycle).await;
    served.map_err(|error| inbox.take().fault.unwrap_or_else(|| handshake_fault(error)))
}

fn handshake_fault(error: ClientInitializeError) -> Fault {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => handshake_fault(*fallback),
        ClientInitializeError::ConnectionClosed(_)
        | ClientInitializeError::TransportError { .. } => Fault::Closed(HANDSHAKE.into()),
        ClientInitializeError::JsonRpcError(error) => refused(HANDSHAKE, &json!(error)),
        ClientInitializeError::NoCompatibleProtocolVersion { server_supported, .. } => {
            let revisions = printable(&json!(server_supported).to_string());
            Fault::Other(format!("the server speaks only MCP {revisions}; see --protocol"))
        }
        other => Fault::Other(format!("{HANDSHAKE} failed: {}", printable(&other.to_string()))),
    }
}
