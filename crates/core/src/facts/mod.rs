//! Extracts the facts that the analysis needs from a message, before its body is masked or dropped.
//!
//! Names and texts from the traffic are masked and clipped before they become facts.
//!
//! A response does not name its method, so results are recognised by their shape.

mod auth_text;
pub mod content;
mod error_class;
mod model;
pub mod outline;
mod peer;
mod request;
mod response;

use self::error_class::classify;
use crate::ids::{Digest, Key};
use crate::record::message::{Input, Message, Side};
use crate::redact::Redactor;
use crate::text::clip;
use crate::tokens::Counter;
use crate::wire::json::{Json, Object};
use crate::wire::jsonrpc::{Envelope, MessageKind};

const MAX_NAME_BYTES: usize = 256;
const MAX_TEXT_BYTES: usize = 1024;
/// The most inputs that are read from one input round.
const MAX_INPUTS: usize = 256;

pub struct FactExtractor<'a> {
    pub counter: &'a Counter,
    pub redactor: &'a Redactor,
    /// The key for hashing values that must be comparable but may be secret.
    pub key: &'a Key,
    pub capture_content: bool,
}

impl FactExtractor<'_> {
    pub fn message(&self, from: Side, envelope: &Envelope) -> Message {
        let members = &envelope.members;
        let mut facts = match envelope.kind {
            MessageKind::Request | MessageKind::Notification => self.request(members),
            MessageKind::Result => self.result(&members.object("result")),
            MessageKind::Error => self.error(&members.object("error")),
            MessageKind::Invalid | MessageKind::Stray | MessageKind::Unknown => Message::default(),
        };
        facts.from = from;
        facts.kind = envelope.kind;
        facts.batch = envelope.batch;
        if envelope.kind != MessageKind::Invalid {
            facts.id = envelope.id();
        }
        facts.bytes = envelope.text.len() as u64;
        facts
    }

    /// Reads a name, masked and clipped.
    fn name(&self, object: &Object, key: &str) -> Option<String> {
        Some(self.mask_name(&object.string(key)?))
    }

    /// Reads a longer text, masked and clipped.
    fn text(&self, object: &Object, key: &str) -> Option<String> {
        Some(self.mask_and_clip(&object.string(key)?, MAX_TEXT_BYTES))
    }

    fn mask_name(&self, name: &str) -> String {
        self.mask_and_clip(name, MAX_NAME_BYTES)
    }

    fn mask_and_clip(&self, text: &str, limit: usize) -> String {
        // Masking reads well past the limit, because it might not recognise a secret that was cut
        // in two.
        clip(&self.redactor.text(&clip(text, 8 * limit)), limit).into_owned()
    }

    fn digest(&self, text: &str) -> Digest {
        self.key.derive(&[text.as_bytes()])
    }

    /// Reads the requests in `inputRequests`, or the results in `inputResponses`.
    fn inputs(&self, map: &Object, kind: MessageKind) -> Vec<Input> {
        let input = |(key, value): (&str, Json)| {
            let object = value.object().unwrap_or_default();
            let facts = match kind {
                MessageKind::Request => self.common_request(&object, &object.object("params")),
                _ => self.common_result(&object, &object.object("_meta")),
            };
            let facts = Message { kind, bytes: value.text().len() as u64, ..facts };
            Input { key: self.digest(key), facts }
        };
        map.iter().take(MAX_INPUTS).map(input).collect()
    }
}
