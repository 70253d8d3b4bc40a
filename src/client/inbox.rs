//! Keeps what `rmcp` would lose of the messages that it is handed. Every transport reads through it.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::{ErrorData, RequestId, ServerJsonRpcMessage};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Notify;
use toolspan_core::text::printable;
use toolspan_core::wire::json::Object;

use super::fault::Fault;

/// The largest message that the client reads.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;
/// Only one request is open at a time, but results may come late or unasked.
const MAX_RESULTS: usize = 16;

#[derive(Clone, Default)]
pub struct Inbox {
    received: Arc<Mutex<Received>>,
    /// Wakes those who wait when the server asks for input.
    pub asking: Arc<Notify>,
}

/// What has come in since the last request was sent.
#[derive(Default)]
pub struct Received {
    /// Each result as the server sent it.
    pub results: VecDeque<(RequestId, Value)>,
    /// The method by which the server asked a user or a model for something.
    pub asked: Option<String>,
    /// Why the transport failed.
    pub fault: Option<Fault>,
}

impl Inbox {
    /// `None` if the bytes are no message. The observer reports those.
    pub fn read(&self, bytes: &[u8]) -> Option<ServerJsonRpcMessage> {
        let (text, _) = encoding_rs::UTF_8.decode_with_bom_removal(bytes);
        let mut json: Value = match serde_json::from_str(&text) {
            Ok(json) => json,
            Err(error) => return unreadable_response(&text, &error),
        };
        let message = match ServerJsonRpcMessage::deserialize(&json) {
            Ok(message) => message,
            Err(error) => return unreadable_response(&text, &error),
        };
        let mut received = self.received.lock();
        match &message {
            ServerJsonRpcMessage::Response(response) => {
                if received.results.len() == MAX_RESULTS {
                    received.results.pop_front();
                }
                received.results.push_back((response.id.clone(), json["result"].take()));
            }
            ServerJsonRpcMessage::Request(_) => {
                if let Some(method @ ("elicitation/create" | "sampling/createMessage")) =
                    json["method"].as_str()
                {
                    received.asked = Some(method.into());
                    self.asking.notify_waiters();
                }
            }
            _ => {}
        }
        Some(message)
    }

    /// Notes why the transport failed, and gives the fault back.
    pub fn fail(&self, fault: Fault) -> Fault {
        self.received.lock().fault = Some(fault.clone());
        fault
    }

    pub fn take(&self) -> Received {
        std::mem::take(&mut self.received.lock())
    }
}

/// Turns a response that cannot be decoded into an error, so that its request does not seem to hang.
fn unreadable_response(text: &str, error: &serde_json::Error) -> Option<ServerJsonRpcMessage> {
    let members = Object::parse(text)?;
    members.member("result").or(members.member("error"))?;
    let id = serde_json::from_str(members.get("id")?.text()).ok()?;
    let cause = match members.string("jsonrpc") {
        Some(version) if version == "2.0" => printable(&error.to_string()),
        _ => r#"it lacks "jsonrpc": "2.0""#.into(),
    };
    let message = format!("toolspan cannot read the server's response: {cause}");
    Some(ServerJsonRpcMessage::error(ErrorData::parse_error(message, None), Some(id)))
}
