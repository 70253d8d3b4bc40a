//! What is said. Every message follows from its call's number, so each end checks every byte.

use std::io::{self, IoSlice, Write};
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use clap::ValueEnum;

const HUGE_BYTES: usize = 8 << 20;
/// How many different texts of each size there are, so that no cache has seen them all.
const TEXTS: usize = 20_000;
const MODEL_CHUNKS: u64 = 20;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Script {
    /// Results of 200 B, 64 KiB and 8 MiB.
    Small,
    Large,
    Huge,
    /// Small results, each as an event stream.
    Streamed,
    /// Streamed Chat Completions.
    Model,
    Mixed,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    Handshake,
    Result(usize),
    ToolError,
    /// Never answered.
    Cancelled,
    AfterProgress,
    AfterStrayOutput,
    Completion,
}

/// In three parts, so that a long text is never copied.
pub struct Message {
    head: String,
    text: &'static str,
    tail: &'static str,
}

impl Script {
    pub fn turn(self, id: u64) -> Turn {
        match self {
            Self::Model => Turn::Completion,
            _ if id == 0 => Turn::Handshake,
            Self::Small | Self::Streamed => Turn::Result(200),
            Self::Large => Turn::Result(64 << 10),
            Self::Huge => Turn::Result(HUGE_BYTES),
            Self::Mixed => match id % 1000 {
                0 => Turn::Handshake,
                500 => Turn::Result(64 << 10),
                _ if id.is_multiple_of(97) => Turn::Cancelled,
                _ if id.is_multiple_of(211) => Turn::AfterStrayOutput,
                _ if id.is_multiple_of(13) => Turn::ToolError,
                _ if id.is_multiple_of(7) => Turn::AfterProgress,
                _ => Turn::Result(200),
            },
        }
    }

    pub fn request(self, id: u64) -> Message {
        let envelope = format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"#);
        let call = |meta: &str| {
            let arguments = format!(r#"{{"path":"src/{}.rs","line":{id}}}"#, id % 97);
            let params = format!(r#"{{"name":"read_{}","arguments":{arguments}{meta}}}"#, id % 8);
            Message::from(format!(r#"{envelope}"tools/call","params":{params}}}"#))
        };
        match self.turn(id) {
            Turn::Handshake => Message::from(format!(
                r#"{envelope}"initialize","params":{{{HANDSHAKE},"clientInfo":{PEER}}}}}"#
            )),
            Turn::AfterProgress => call(&format!(r#","_meta":{{"progressToken":{id}}}"#)),
            Turn::Completion => Message {
                head: format!(
                    r#"{{"metadata":{{"id":{id}}},"model":"gpt-4o","stream":true,"messages":[{{"role":"user","content":""#
                ),
                text: text(id, 2 << 10),
                tail: r#""}]}"#,
            },
            _ => call(""),
        }
    }

    pub fn cancellation(self, id: u64) -> Option<Message> {
        const START: &str = r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":"#;
        (self.turn(id) == Turn::Cancelled)
            .then(|| format!(r#"{START}{{"requestId":{id}}}}}"#).into())
    }

    /// Checks one of the client's messages, and gives its call's number if it is a request.
    pub fn check(self, message: &[u8]) -> Result<Option<u64>> {
        if let Some(id) = number_after(br#""id":"#, message) {
            return self.request(id).check(message).map(|()| Some(id));
        }
        let cancelled =
            number_after(br#""requestId":"#, message).and_then(|id| self.cancellation(id));
        cancelled.unwrap_or(String::new().into()).check(message).map(|()| None)
    }

    pub fn replies(self, id: u64) -> Vec<Message> {
        let envelope = format!(r#"{{"jsonrpc":"2.0","id":{id},"result":"#);
        let result = |bytes, tail| Message {
            head: format!(r#"{envelope}{{"content":[{{"type":"text","text":""#),
            text: text(id, bytes),
            tail,
        };
        let fine = |bytes| result(bytes, r#""}]}}"#);
        match self.turn(id) {
            Turn::Handshake => {
                vec![format!(r#"{envelope}{{{HANDSHAKE},"serverInfo":{PEER}}}}}"#).into()]
            }
            Turn::Result(bytes) => vec![fine(bytes)],
            Turn::ToolError => vec![result(80, r#""}],"isError":true}}"#)],
            Turn::Cancelled => Vec::new(),
            Turn::AfterProgress => {
                const START: &str =
                    r#"{"jsonrpc":"2.0","method":"notifications/progress","params":"#;
                vec![format!(r#"{START}{{"progressToken":{id},"progress":1}}}}"#).into(), fine(200)]
            }
            Turn::AfterStrayOutput => vec![format!("INFO serving call {id}").into(), fine(200)],
            Turn::Completion => completion(id),
        }
    }

    pub fn is_streamed(self, id: u64) -> bool {
        self == Self::Streamed
            || !matches!(self.turn(id), Turn::Handshake | Turn::Result(_) | Turn::ToolError)
    }

    pub fn name(self) -> String {
        self.to_possible_value().expect("none is skipped").get_name().into()
    }
}

const HANDSHAKE: &str = r#""protocolVersion":"2025-11-25","capabilities":{"tools":{}}"#;
const PEER: &str = r#"{"name":"bench","version":"1"}"#;

fn completion(id: u64) -> Vec<Message> {
    let start =
        format!(r#"{{"id":"chatcmpl-{id}","model":"gpt-4o","choices":[{{"index":0,"delta":{{"#);
    let chunk = |index| Message {
        head: format!(r#"{start}"content":""#),
        text: text(id + index, 10),
        tail: r#""}}]}"#,
    };
    let end = r#"},"finish_reason":"stop"}],"usage":{"prompt_tokens":500,"completion_tokens":50}}"#;
    (0..MODEL_CHUNKS)
        .map(chunk)
        .chain([start.clone() + end, "[DONE]".into()].map(Message::from))
        .collect()
}

/// About `bytes` of prose and code, escaped for JSON.
fn text(id: u64, bytes: usize) -> &'static str {
    static ALL: LazyLock<String> = LazyLock::new(|| {
        let sources = [include_str!("../../LICENSE-APACHE"), include_str!("script.rs")];
        let lines = Vec::from_iter(sources.iter().flat_map(|source| source.lines()));
        let (mut rng, mut all) = (fastrand::Rng::with_seed(1), String::new());
        while all.len() < HUGE_BYTES + 101 * TEXTS {
            all.extend([lines[rng.usize(..lines.len())].trim(), "\n"]);
        }
        serde_json::to_string(&all).expect("any text is JSON")
    });
    // No escape ends in a space, so the text can be cut after one.
    let cut =
        |at: usize| at + memchr::memchr(b' ', &ALL.as_bytes()[at..]).expect("the text goes on") + 1;
    let start = cut(id as usize % TEXTS * 100);
    &ALL[start..cut(start + bytes)]
}

fn number_after(key: &[u8], message: &[u8]) -> Option<u64> {
    let rest = &message[memchr::memmem::find(message, key)? + key.len()..];
    str::from_utf8(rest.split(|byte| !byte.is_ascii_digit()).next()?).ok()?.parse().ok()
}

impl From<String> for Message {
    fn from(head: String) -> Self {
        Self { head, text: "", tail: "" }
    }
}

impl Message {
    fn parts(&self) -> [&[u8]; 3] {
        [&self.head, self.text, self.tail].map(str::as_bytes)
    }

    pub fn bytes(&self) -> usize {
        self.parts().iter().map(|part| part.len()).sum()
    }

    pub fn check(&self, received: &[u8]) -> Result<()> {
        let rest = self.parts().iter().try_fold(received, |rest, part| rest.strip_prefix(*part));
        ensure!(rest == Some(&[]), "{} bytes came in place of {}…", received.len(), self.head);
        Ok(())
    }

    /// In one system call, as the SDKs do.
    pub fn send(&self, to: &mut impl Write, before: &str, after: &str) -> io::Result<()> {
        let [head, text, tail] = self.parts();
        let mut slices = [before.as_bytes(), head, text, tail, after.as_bytes()].map(IoSlice::new);
        let mut unsent = &mut slices[..];
        while !unsent.is_empty() {
            let sent = to.write_vectored(unsent)?;
            IoSlice::advance_slices(&mut unsent, sent);
        }
        Ok(())
    }
}
