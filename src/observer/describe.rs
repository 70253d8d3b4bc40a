//! From a frame to its messages: facts first, then the masked body.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::value::RawValue;

use crate::digest::Key;
use crate::facts::Examiner;
use crate::recording::message::{Http, Message, Side};
use crate::recording::record::Body;
use crate::redact::{Redactor, holds_secret};
use crate::tokens::{Counter, Tokens};
use crate::wire::frame::{Content, EDGE_BYTES, Frame};
use crate::wire::jsonrpc::{Envelope, Kind, is_mcp_method, mend_numbers};
use crate::wire::salvage;
use crate::wire::skim::{Skimmed, skim};

/// What the transport says of a frame.
#[derive(Clone, Default)]
pub struct Origin<'a> {
    pub from: Side,
    pub session: Option<Arc<str>>,
    pub protocol: Option<&'a str>,
    pub http: Option<Http>,
    /// Whether other things than JSON-RPC belong here, such as OAuth's tokens. They are not kept.
    pub may_be_foreign: bool,
    /// Whether another JSON-RPC service could be at this path. Its calls are not kept either.
    pub is_elsewhere: bool,
}

/// How much of a frame there is time for.
#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    Full,
    NoBody,
    /// Only the start of each long text, where that leaves its facts whole.
    Skim,
    /// Or else only its two ends.
    SkimOrCut,
}

pub struct Described {
    pub message: Box<Message>,
    pub body: Option<Body>,
    /// Its text, if it was counted without a tokenizer.
    pub uncounted: Option<String>,
}

pub struct Describer {
    pub redactor: Redactor,
    key: Key,
    pub keeps_bodies: bool,
    capture_content: bool,
    /// Whether each side's stray output, and stderr, is in the middle of a private key.
    within_key: [bool; 3],
}

impl Describer {
    pub fn new(redactor: Redactor, key: Key, keeps_bodies: bool, capture_content: bool) -> Self {
        Self { redactor, key, keeps_bodies, capture_content, within_key: [false; 3] }
    }

    pub fn frame(
        &mut self,
        frame: &Frame,
        origin: &Origin,
        time: Timestamp,
        counter: &Counter,
        effort: Effort,
    ) -> Vec<Described> {
        let with_bodies = self.keeps_bodies && effort == Effort::Full;
        let mut described = match &frame.content {
            Content::Whole(bytes)
                if matches!(effort, Effort::Skim | Effort::SkimOrCut)
                    && let Some(skimmed) = self.skimmed(bytes, origin.from) =>
            {
                vec![skimmed]
            }
            Content::Whole(bytes)
                if effort == Effort::SkimOrCut
                    && let (head, tail) =
                        (&bytes[..EDGE_BYTES], &bytes[bytes.len() - EDGE_BYTES..])
                    && let cut = self.cut(head, tail, frame.size, origin.from)
                    && cut.message.id.is_some() =>
            {
                vec![cut]
            }
            Content::Whole(bytes) | Content::AfterGap(bytes) => {
                self.whole(bytes, origin.from, counter, with_bodies)
            }
            Content::Cut { head, tail } => vec![self.cut(head, tail, frame.size, origin.from)],
        };
        // A line whose start or end we lost is not the server's fault.
        let is_broken = match &frame.content {
            Content::Whole(_) => false,
            Content::Cut { tail, .. } => tail.is_empty(),
            Content::AfterGap(_) => true,
        };
        if origin.may_be_foreign || is_broken {
            described
                .retain(|described| !matches!(described.message.kind, Kind::Stray | Kind::Invalid));
        }
        if origin.is_elsewhere {
            described
                .retain(|described| described.message.method.as_deref().is_none_or(is_mcp_method));
        }
        for Described { message, .. } in &mut described {
            message.began = Some(frame.began).filter(|began| *began != time);
            message.body_dropped = self.keeps_bodies && !with_bodies;
            message.session.clone_from(&origin.session);
            message.http = origin.http.clone().map(Box::new);
            if message.protocol.is_none() && message.method.is_some() {
                message.protocol = origin.protocol.map(Into::into);
            }
        }
        described
    }

    /// `message` again, with its tokens counted by `counter`.
    pub fn recount(&self, message: Message, text: &str, counter: &Counter) -> Option<Box<Message>> {
        let Message { tokens, tools, round, task, .. } =
            self.examiner(counter).examine(message.from, Envelope::split(text).first()?);
        Some(Box::new(Message { tokens, tools, round, task, ..message }))
    }

    pub fn stderr(&mut self, line: Frame) -> Body {
        let (Content::Whole(bytes) | Content::AfterGap(bytes) | Content::Cut { head: bytes, .. }) =
            line.content;
        text_body(self.redactor.line(&bytes, &mut self.within_key[2]))
    }

    fn whole(
        &mut self,
        bytes: &[u8],
        from: Side,
        counter: &Counter,
        with_bodies: bool,
    ) -> Vec<Described> {
        let (text, is_lossy) = encoding_rs::UTF_8.decode_with_bom_removal(bytes);
        if text.trim_ascii().is_empty() {
            return Vec::new();
        }
        let mended;
        let mut envelopes = Envelope::split(&text);
        let is_json = envelopes[0].kind != Kind::Stray;
        if !is_json {
            mended = mend_numbers(&text);
            envelopes = Envelope::split(&mended);
        }
        let describe = |(index, envelope): (usize, Envelope)| {
            let demand = counter.demand();
            let mut message = Box::new(self.examiner(counter).examine(from, &envelope));
            if envelope.batch.is_none() {
                message.bytes = size_of_line(bytes);
            }
            let body = match (with_bodies, is_json && !is_lossy, envelope.kind) {
                (false, ..) => None,
                (_, true, _) => self.json_body(envelope.text),
                // What is only nearly JSON is kept once, as it came.
                _ if index > 0 => None,
                (.., Kind::Stray) => {
                    Some(text_body(self.redactor.line(bytes, &mut self.within_key[from as usize])))
                }
                _ if is_lossy && self.redactor.json(&text) == text => {
                    Some(text_body(bytes.to_vec()))
                }
                _ => Some(Body::Text(self.redactor.json(&text).into_owned())),
            };
            let uncounted = (counter.awaits_tokenizer() && counter.demand() > demand)
                .then(|| envelope.text.to_owned());
            Described { message, body, uncounted }
        };
        envelopes.into_iter().enumerate().map(describe).collect()
    }

    /// `None` unless it is a result whose bulk is plain content.
    fn skimmed(&self, bytes: &[u8], from: Side) -> Option<Described> {
        let Skimmed { outline, samples } = skim(bytes)?;
        let envelopes = Envelope::split(str::from_utf8(&outline).ok()?);
        let [result @ Envelope { kind: Kind::Result, batch: None, .. }] = &envelopes[..] else {
            return None;
        };
        let facts = self.examiner(&Counter::new(None, 0)).examine(from, result);
        let left_out = samples.iter().map(|(sample, scale)| Tokens::extrapolated(sample, *scale));
        let tokens = Some(facts.tokens? + left_out.sum());
        let secret = facts.secret || samples.iter().any(|(sample, _)| holds_secret(sample));
        let message = Box::new(Message { bytes: size_of_line(bytes), tokens, secret, ..facts });
        Some(Described { message, body: None, uncounted: None })
    }

    fn cut(&self, head: &[u8], tail: &[u8], bytes: u64, from: Side) -> Described {
        let outline = salvage::outline(head, tail).unwrap_or_default();
        let facts =
            self.examiner(&Counter::new(None, 0)).examine(from, &Envelope::split(&outline)[0]);
        // The outline's content is empty, so nothing that was worked out from content holds.
        let message =
            Box::new(Message { bytes, cut: true, tokens: None, arguments: None, ..facts });
        Described { message, body: None, uncounted: None }
    }

    pub fn json_body(&self, text: &str) -> Option<Body> {
        let masked = self.redactor.json(text).replace(['\n', '\r'], " ");
        RawValue::from_string(masked).ok().map(Body::Message)
    }

    pub fn examiner<'a>(&'a self, counter: &'a Counter) -> Examiner<'a> {
        Examiner {
            counter,
            redactor: &self.redactor,
            key: &self.key,
            capture_content: self.capture_content,
        }
    }
}

fn size_of_line(bytes: &[u8]) -> u64 {
    bytes.strip_suffix(b"\r").unwrap_or(bytes).len() as u64
}

fn text_body(bytes: Vec<u8>) -> Body {
    String::from_utf8(bytes)
        .map_or_else(|error| Body::Base64(BASE64_STANDARD.encode(error.as_bytes())), Body::Text)
}
