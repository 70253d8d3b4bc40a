//! The transports on which all of a server's messages come in one stream: stdio, and HTTP+SSE.

use std::io::{BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::thread;

use futures::StreamExt;
use http::{Method, Uri};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::sync::mpsc::{Receiver, Sender, channel};

use super::fault::Fault;
use super::http::Http;
use super::inbox::{Inbox, MAX_MESSAGE_BYTES};

/// The most messages that wait in each direction.
const QUEUE: usize = 16;

pub struct Channel {
    outgoing: Sender<String>,
    incoming: Receiver<ServerJsonRpcMessage>,
}

impl Channel {
    pub fn stdio(mut requests: PipeWriter, replies: PipeReader, inbox: Inbox) -> Self {
        let (outgoing, mut unsent) = channel::<String>(QUEUE);
        let (received, incoming) = channel(QUEUE);
        thread::spawn(move || {
            while let Some(message) = unsent.blocking_recv()
                && requests.write_all((message + "\n").as_bytes()).is_ok()
            {}
        });
        thread::spawn(move || {
            let mut replies = BufReader::new(replies);
            loop {
                let mut line = Vec::new();
                match (&mut replies).take(MAX_MESSAGE_BYTES as u64).read_until(b'\n', &mut line) {
                    Ok(0) | Err(_) => return,
                    Ok(MAX_MESSAGE_BYTES) => {
                        inbox.fail(Fault::Other("the server sent a line of over 64 MiB".into()));
                        return;
                    }
                    // Reading goes on after the client has left, so that the server is not blocked on a full pipe.
                    Ok(_) => {
                        if let Some(message) = inbox.read(&line) {
                            _ = received.blocking_send(message);
                        }
                    }
                }
            }
        });
        Self { outgoing, incoming }
    }

    /// The stream's first event names the URL to which messages are posted.
    pub async fn event_stream(http: Http) -> Result<Self, Fault> {
        let response = http.send(Method::GET, &http.url, [], String::new()).await?;
        let mut events = Http::events(http.successful(response).await?);
        let endpoint = match events.next().await {
            Some(Ok(event)) if event.event.as_deref() == Some("endpoint") => event.data,
            _ => None,
        };
        let endpoint = endpoint
            .and_then(|endpoint| on_same_host(&http.url, &endpoint))
            .ok_or_else(|| Fault::Other("the server's event stream names no endpoint".into()))?;

        let (outgoing, mut unsent) = channel(QUEUE);
        let (received, incoming) = channel(QUEUE);
        tokio::spawn(async move {
            let read = async {
                while let Some(Ok(event)) = events.next().await {
                    if let Some(message) =
                        http.inbox.read(event.data.unwrap_or_default().as_bytes())
                    {
                        _ = received.send(message).await;
                    }
                }
            };
            let write = async {
                while let Some(message) = unsent.recv().await {
                    http.successful(http.send(Method::POST, &endpoint, [], message).await?).await?;
                }
                Ok::<_, Fault>(())
            };
            tokio::select! {
                () = read => {}
                _ = write => {}
            }
        });
        Ok(Self { outgoing, incoming })
    }
}

/// Resolves an endpoint, but keeps the host. The user's headers must go nowhere else.
fn on_same_host(base: &Uri, endpoint: &str) -> Option<Uri> {
    let path = match toolspan_core::url::split_origin(endpoint) {
        ("", query) if query.starts_with('?') => format!("{}{query}", base.path()),
        ("", relative) if !relative.starts_with('/') => {
            format!("{}/{relative}", base.path().rsplit_once('/')?.0)
        }
        (_, path) => path.into(),
    };
    format!("http://{}{path}", base.authority()?).parse().ok()
}

impl Transport<RoleClient> for Channel {
    type Error = Fault;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Fault>> + Send + 'static {
        let outgoing = self.outgoing.clone();
        async move {
            let json = serde_json::to_string(&message).expect("a message is JSON");
            outgoing.send(json).await.map_err(|_| Fault::Closed("a request".into()))
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> Result<(), Fault> {
        Ok(())
    }
}
