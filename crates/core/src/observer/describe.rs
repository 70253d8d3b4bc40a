//! Describes the messages in a frame: their facts first, and then their masked bodies.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::value::RawValue;

use super::schemas::Schemas;
use crate::facts::FactExtractor;
use crate::ids::{Digest, Key};
use crate::record::Body;
use crate::record::message::{Http, Message, Side};
use crate::redact::Redactor;
use crate::tokens::{Counter, Tokens};
use crate::wire::caller::ClaimedUser;
use crate::wire::frame::{Content, EDGE_BYTES, Frame};
use crate::wire::jsonrpc::{Envelope, MessageKind, is_mcp_method, mend_numbers};
use crate::wire::salvage;
use crate::wire::skim::{Skimmed, skim};

/// Where a frame came from, as its transport knows it.
#[derive(Clone, Default)]
pub struct Source<'a> {
    pub from: Side,
    pub session: Option<Arc<str>>,
    pub protocol: Option<&'a str>,
    pub http: Option<Http>,
    pub user: Option<&'a ClaimedUser>,
    /// Whether the frame is allowed to be something other than JSON-RPC, such as an OAuth token
    /// response. If it is something else, it is not recorded.
    pub may_be_other_format: bool,
    /// Whether the frame may belong to another JSON-RPC service on the same host. If so, methods
    /// that do not look like MCP's are not recorded.
    pub may_be_other_service: bool,
}

/// How much of a frame there is time to read.
#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    Full,
    /// Take all its facts, but keep no body.
    NoBody,
    /// Read only the start of each long text. If that would lose facts, read all of it.
    Skim,
    /// Skim it. If that would lose facts, read only its two ends.
    SkimOrCut,
}

pub struct Described {
    pub message: Box<Message>,
    pub body: Option<Body>,
}

pub struct Describer {
    pub redactor: Redactor,
    pub keeps_bodies: bool,
    pub schemas: Schemas,
    key: Key,
    capture_content: bool,
    within_private_key: WithinPrivateKey,
}

/// A PEM private key spans many lines. So each stream of plain text remembers whether it is inside one.
#[derive(Default)]
struct WithinPrivateKey {
    client: bool,
    server: bool,
    stderr: bool,
}

impl Describer {
    pub fn new(redactor: Redactor, key: Key, keeps_bodies: bool, capture_content: bool) -> Self {
        let within_private_key = WithinPrivateKey::default();
        let schemas = Schemas::default();
        Self { redactor, keeps_bodies, schemas, key, capture_content, within_private_key }
    }

    pub fn frame(
        &mut self,
        frame: &Frame,
        source: &Source,
        time: Timestamp,
        counter: &Counter,
        effort: Effort,
    ) -> Vec<Described> {
        let with_bodies = self.keeps_bodies && effort == Effort::Full;
        let mut described = match &frame.content {
            Content::Whole(bytes)
                if let Some(part) = self.read_in_part(bytes, frame.size, source.from, effort) =>
            {
                vec![Described::bare(part, source)]
            }
            Content::Whole(bytes) | Content::AfterGap(bytes) => {
                self.whole(bytes, source, counter, with_bodies)
            }
            Content::Cut { head, tail } => {
                let ends = self.describe_cut_frame(head, tail, frame.size, source.from);
                vec![Described::bare(ends, source)]
            }
        };
        // If toolspan lost a line's start or end, the sender is not to blame for what is left.
        let is_broken = match &frame.content {
            Content::Whole(_) => false,
            Content::Cut { tail, .. } => tail.is_empty(),
            Content::AfterGap(_) => true,
        };
        described.retain(|Described { message, .. }| match message.kind {
            MessageKind::Stray | MessageKind::Invalid => !source.may_be_other_format && !is_broken,
            _ => {
                !source.may_be_other_service || message.method.as_deref().is_none_or(is_mcp_method)
            }
        });
        for Described { message, .. } in &mut described {
            message.began = (frame.began != time).then_some(frame.began);
            message.body_dropped = self.keeps_bodies && !with_bodies;
            if message.method.is_some() {
                message.user = source.user.map(|user| self.user_id(user));
            }
            message.awaits_status = message.kind == MessageKind::Notification
                && source.from == Side::Client
                && source.http.is_some()
                && !source.may_be_other_service
                && message.batch.is_none();
            if message.protocol.is_none() && message.method.is_some() {
                message.protocol = source.protocol.map(Into::into);
            }
        }
        described
    }

    /// A credential is hashed rather than masked, so that its calls can still be told from others'.
    /// The hash is keyed, since a password could be guessed from a plain one.
    fn user_id(&self, user: &ClaimedUser) -> Box<str> {
        if user.is_credential || self.redactor.holds_secret(&user.id) {
            let hash: Digest = self.key.derive(&[b"user", user.id.as_bytes()]);
            format!("hash:{hash}").into()
        } else {
            user.id.clone()
        }
    }

    pub fn stderr(&mut self, line: Frame) -> Body {
        let (Content::Whole(bytes) | Content::AfterGap(bytes) | Content::Cut { head: bytes, .. }) =
            line.content;
        text_body(self.redactor.line(&bytes, &mut self.within_private_key.stderr))
    }

    pub fn json_body(&self, text: &str) -> Option<Body> {
        let masked = self.redactor.json(text).replace(['\n', '\r'], " ");
        RawValue::from_string(masked).ok().map(Body::Message)
    }

    pub fn extractor<'a>(&'a self, counter: &'a Counter) -> FactExtractor<'a> {
        let Self { redactor, key, capture_content, .. } = self;
        FactExtractor { counter, redactor, key, capture_content: *capture_content }
    }

    fn whole(
        &mut self,
        bytes: &[u8],
        source: &Source,
        counter: &Counter,
        with_bodies: bool,
    ) -> Vec<Described> {
        let from = source.from;
        let (text, is_lossy) = encoding_rs::UTF_8.decode_with_bom_removal(bytes);
        if text.trim_ascii().is_empty() {
            return Vec::new();
        }
        let mended;
        let mut envelopes = Envelope::split(&text);
        let is_json = envelopes[0].kind != MessageKind::Stray;
        if !is_json {
            mended = mend_numbers(&text);
            envelopes = Envelope::split(&mended);
        }
        let describe = |(index, envelope): (usize, Envelope)| {
            let mut message = Box::new(self.extractor(counter).message(from, &envelope));
            if envelope.batch.is_none() {
                message.bytes = size_of_line(bytes);
            }
            source.locate(&mut message);
            message.violation = self.schemas.check(&message, &envelope.members).map(Box::new);
            let body = match envelope.kind {
                _ if !with_bodies => None,
                _ if is_json && !is_lossy => self.json_body(envelope.text),
                // A frame that is not quite JSON is kept whole, on the first of its messages.
                _ if index > 0 => None,
                MessageKind::Stray => Some(self.stray_body(bytes, from)),
                // A frame with invalid UTF-8 keeps its exact bytes only if it has nothing to mask.
                _ if is_lossy && self.redactor.json(&text) == text => Some(text_body(bytes.into())),
                _ => Some(Body::Text(self.redactor.json(&text).into_owned())),
            };
            Described { message, body }
        };
        envelopes.into_iter().enumerate().map(describe).collect()
    }

    fn stray_body(&mut self, bytes: &[u8], from: Side) -> Body {
        let WithinPrivateKey { client, server, .. } = &mut self.within_private_key;
        text_body(self.redactor.line(bytes, if from == Side::Client { client } else { server }))
    }

    /// Reads only part of a large frame. `None` means that the caller must read all of it.
    fn read_in_part(&self, bytes: &[u8], size: u64, from: Side, effort: Effort) -> Option<Message> {
        let describe_cut_frame = || {
            let (head, tail) = (&bytes[..EDGE_BYTES], &bytes[bytes.len() - EDGE_BYTES..]);
            let message = self.describe_cut_frame(head, tail, size, from);
            message.id.is_some().then_some(message)
        };
        match effort {
            Effort::Full | Effort::NoBody => None,
            Effort::Skim => self.skimmed(bytes, from),
            Effort::SkimOrCut => self.skimmed(bytes, from).or_else(describe_cut_frame),
        }
    }

    /// `None` unless the frame is a result whose bulk is plain content.
    fn skimmed(&self, bytes: &[u8], from: Side) -> Option<Message> {
        let Skimmed { outline, samples } = skim(bytes)?;
        let envelopes = Envelope::split(str::from_utf8(&outline).ok()?);
        let [result @ Envelope { kind: MessageKind::Result, batch: None, .. }] = &envelopes[..]
        else {
            return None;
        };
        let facts = self.extractor(&Counter::heuristic()).message(from, result);
        let left_out = samples.iter().map(|(sample, scale)| Tokens::extrapolated(sample, *scale));
        let tokens = Some(facts.tokens? + left_out.sum());
        let secret_rule = facts
            .secret_rule
            .or_else(|| samples.iter().find_map(|(sample, _)| self.redactor.leak(sample)));
        let secret = secret_rule.is_some();
        Some(Message { bytes: size_of_line(bytes), tokens, secret, secret_rule, ..facts })
    }

    fn describe_cut_frame(&self, head: &[u8], tail: &[u8], bytes: u64, from: Side) -> Message {
        let outline = salvage::outline(head, tail).unwrap_or_default();
        let facts =
            self.extractor(&Counter::heuristic()).message(from, &Envelope::split(&outline)[0]);
        // The outline has no content, so the facts that depend on content would be wrong.
        Message { bytes, cut: true, tokens: None, arguments: None, ..facts }
    }
}

impl Source<'_> {
    fn locate(&self, message: &mut Message) {
        message.session.clone_from(&self.session);
        message.http = self.http.clone().map(Box::new);
    }
}

impl Described {
    fn bare(mut message: Message, source: &Source) -> Self {
        source.locate(&mut message);
        Self { message: Box::new(message), body: None }
    }
}

fn size_of_line(bytes: &[u8]) -> u64 {
    bytes.strip_suffix(b"\r").unwrap_or(bytes).len() as u64
}

fn text_body(bytes: Vec<u8>) -> Body {
    String::from_utf8(bytes)
        .map_or_else(|error| Body::Base64(BASE64_STANDARD.encode(error.as_bytes())), Body::Text)
}
