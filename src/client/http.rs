//! Makes the HTTP requests of `rmcp`'s Streamable HTTP transport, to the sidecar on loopback.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use http::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, StatusCode, Uri};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, ErrorData, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse as Posted,
};
use sse_stream::{Sse, SseStream};
use toolspan_core::text::{clip, printable, with_causes};
use toolspan_core::url::split_origin;
use toolspan_core::wire::headers::{BodyType, Media, text};

use super::fault::Fault;
use super::inbox::{Inbox, MAX_MESSAGE_BYTES};

const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");
/// How much of an error's body a message quotes.
const MAX_QUOTED_BYTES: usize = 300;

type Response = http::Response<Incoming>;
type Headers = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, SseError>>;
type Error = StreamableHttpError<Fault>;

#[derive(Clone)]
pub struct Http {
    pub url: Uri,
    pub inbox: Inbox,
    /// The user's headers.
    headers: HeaderMap,
    client: Client<HttpConnector, Full<Bytes>>,
}

impl Http {
    pub fn new(url: Uri, headers: HeaderMap, inbox: Inbox) -> Self {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        Self { url, inbox, headers, client: Client::builder(TokioExecutor::new()).build(connector) }
    }

    pub async fn send(
        &self,
        method: Method,
        url: &Uri,
        headers: impl IntoIterator<Item = (HeaderName, HeaderValue)>,
        body: String,
    ) -> Result<Response, Fault> {
        let head = Request::builder().uri(url).method(&method);
        let head = match method {
            Method::POST => head
                .header(ACCEPT, "application/json, text/event-stream")
                .header(CONTENT_TYPE, "application/json"),
            _ => head.header(ACCEPT, "text/event-stream"),
        };
        let mut request = head.body(body.into()).expect("a valid head");
        request.headers_mut().extend(headers);
        request.headers_mut().extend(self.headers.clone());
        self.client.request(request).await.map_err(|error| self.broke(&error))
    }

    pub async fn successful(&self, response: Response) -> Result<Response, Fault> {
        if response.status().is_success() {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        Err(self.refusal(&head, &self.whole(body).await?))
    }

    pub fn events(response: Response) -> Events {
        SseStream::new(
            Limited::new(response.into_body(), MAX_MESSAGE_BYTES).map_err(std::io::Error::other),
        )
        .boxed()
    }

    /// The inbox reads each event before `rmcp` gets it.
    fn noted_events(&self, response: Response) -> Events {
        let inbox = self.inbox.clone();
        let note = move |event: &Result<Sse, _>| {
            if let Ok(Sse { data: Some(data), .. }) = event {
                inbox.read(data.as_bytes());
            }
        };
        Self::events(response).inspect(note).boxed()
    }

    async fn whole(&self, body: Incoming) -> Result<Bytes, Fault> {
        let collected = Limited::new(body, MAX_MESSAGE_BYTES).collect().await;
        Ok(collected.map_err(|error| self.broke(&*error))?.to_bytes())
    }

    fn broke(&self, error: &(dyn std::error::Error + 'static)) -> Fault {
        self.inbox.fail(Fault::Other(format!("the connection broke: {}", with_causes(error))))
    }

    fn refusal(&self, head: &http::response::Parts, body: &[u8]) -> Fault {
        let location = text(&head.headers, LOCATION);
        let body = String::from_utf8_lossy(body);
        if let Some(cause) = body.strip_prefix("toolspan: ") {
            return self
                .inbox
                .fail(Fault::Unreachable(printable(&clip(cause.trim(), MAX_QUOTED_BYTES))));
        }
        let detail = match (head.status, location) {
            (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => {
                "; give a valid credential, as in --header 'Authorization: Bearer TOKEN'".into()
            }
            (_, Some(location)) => format!("; it has moved to {}", split_origin(location).1),
            _ if body.trim_start().starts_with('<') || body.trim().is_empty() => {
                ", with no MCP message; check the URL's path".into()
            }
            _ => format!(": {}", clip(body.trim(), MAX_QUOTED_BYTES)),
        };
        self.inbox.fail(Fault::Status(head.status, printable(&detail)))
    }

    async fn post(&self, message: ClientJsonRpcMessage, headers: Headers) -> Result<Posted, Fault> {
        let body = serde_json::to_string(&message).expect("a message is JSON");
        let response = self.send(Method::POST, &self.url, headers, body).await?;
        let ClientJsonRpcMessage::Request(request) = message else {
            return self.successful(response).await.map(|_| Posted::Accepted);
        };
        let session = text(response.headers(), SESSION_ID).map(String::from);
        let status = response.status();
        if status.is_success() && BodyType::of(response.headers()).media == Media::EventStream {
            return Ok(Posted::Sse(self.noted_events(response), session));
        }
        let (head, body) = response.into_parts();
        let body = self.whole(body).await?;
        let is_denied = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
        // A server of an older revision refuses this probe in whatever way it likes.
        let is_refused_probe = status.is_client_error()
            && matches!(request.request, ClientRequest::DiscoverRequest(_));
        let error = match self.inbox.read(&body) {
            _ if is_denied => return Err(self.refusal(&head, &body)),
            Some(answer) if status.is_success() => return Ok(Posted::Json(answer, session)),
            Some(ServerJsonRpcMessage::Error(answer))
                if is_refused_probe || answer.id.as_ref() == Some(&request.id) =>
            {
                answer.error
            }
            _ if is_refused_probe => ErrorData::invalid_request(format!("HTTP {status}"), None),
            _ => return Err(self.refusal(&head, &body)),
        };
        Ok(Posted::Json(ServerJsonRpcMessage::error(error, Some(request.id)), None))
    }
}

fn with(mut headers: Headers, name: HeaderName, value: Option<&str>) -> Headers {
    headers.extend(value.and_then(|value| Some((name, value.parse().ok()?))));
    headers
}

impl StreamableHttpClient for Http {
    type Error = Fault;

    async fn post_message(
        &self,
        _url: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _token: Option<String>,
        headers: Headers,
    ) -> Result<Posted, Error> {
        let headers = with(headers, SESSION_ID, session.as_deref());
        self.post(message, headers).await.map_err(Error::Client)
    }

    async fn delete_session(
        &self,
        _url: Arc<str>,
        session: Arc<str>,
        _token: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        let headers = with(headers, SESSION_ID, Some(&session));
        let sent = self.send(Method::DELETE, &self.url, headers, String::new()).await;
        sent.map(drop).map_err(Error::Client)
    }

    /// A stream is opened only to resume an answer. These commands listen for nothing else.
    async fn get_stream(
        &self,
        _url: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _token: Option<String>,
        headers: Headers,
    ) -> Result<Events, Error> {
        let last_event = last_event.ok_or(Error::ServerDoesNotSupportSse)?;
        let headers = with(headers, SESSION_ID, session.as_deref());
        let headers = with(headers, LAST_EVENT_ID, Some(&last_event));
        let response = self.send(Method::GET, &self.url, headers, String::new()).await;
        let response = self.successful(response.map_err(Error::Client)?).await;
        Ok(self.noted_events(response.map_err(Error::Client)?))
    }
}
