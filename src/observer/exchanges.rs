//! Follows each HTTP exchange: which session its messages belong to, and how it ended.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use http::Method;
use jiff::Timestamp;

use super::describe::Origin;
use super::oauth::ResourceCheck;
use super::recent_events::RecentEvents;
use super::scribe::Scribe;
use crate::digest::Digest;
use crate::notice::notice;
use crate::recording::header::Role;
use crate::recording::message::{Http, Side};
use crate::recording::record::{Closure, Entry, ExchangeEnd, Gap, GapReason, Resume, SessionEnd};
use crate::wire::body::BodyReader;
use crate::wire::frame::{Content, Frame};
use crate::wire::headers::{self, Address, Media, OAuth, RequestHead, ResponseHead};
use crate::wire::sse::Event;

/// Of the unfinished messages and the decoders' windows of all exchanges together.
pub const MAX_HELD_BYTES: usize = 128 << 20;

#[derive(Default)]
pub struct Exchanges {
    open: BTreeMap<u64, Box<Exchange>>,
    held_bytes: usize,
    /// The legacy sessions that are open, by the address that their client posts to.
    legacy_sessions: HashMap<Address, Arc<str>>,
    recent_events: RecentEvents,
    resource_check: ResourceCheck,
    has_reported_redirect: bool,
}

struct Exchange {
    id: u64,
    began: Timestamp,
    head: Box<RequestHead>,
    status: Option<u16>,
    session: Option<Arc<str>>,
    /// The request's and the response's, for as long as each is being read.
    bodies: [Option<BodyReader>; 2],
    /// A server can refuse a request before it has all of it.
    early_response: Option<Frame>,
    /// If the response is OAuth's metadata: the host that the client dialled.
    metadata_for: Option<String>,
    has_calls: bool,
    unanswered: i64,
    /// It took over another's stream, and with it calls that `unanswered` does not count.
    is_resumed: bool,
    has_event_ids: bool,
    legacy: Option<Legacy>,
}

#[derive(Clone, Copy, PartialEq)]
enum Legacy {
    /// The stream that is the session, and the address that it announced.
    Stream(Address),
    /// Its answers come on that stream.
    Post,
}

impl Exchanges {
    pub fn begin(&mut self, id: u64, head: Box<RequestHead>, time: Timestamp) {
        let legacy_session =
            head.addresses.iter().flatten().find_map(|address| self.legacy_sessions.get(address));
        let exchange = Exchange {
            id,
            began: time,
            status: None,
            session: head.session.as_deref().map(Arc::from).or(legacy_session.cloned()),
            bodies: [Some(BodyReader::new(head.body)), None],
            early_response: None,
            metadata_for: None,
            has_calls: false,
            unanswered: 0,
            is_resumed: false,
            has_event_ids: false,
            legacy: legacy_session.map(|_| Legacy::Post),
            head,
        };
        self.open.insert(id, Box::new(exchange));
    }

    pub fn respond(&mut self, id: u64, head: ResponseHead, time: Timestamp, scribe: &mut Scribe) {
        self.with(id, |all, exchange| {
            if head.body.media == Media::EventStream {
                exchange.end_body(Side::Client, time, scribe);
            }
            exchange.status = Some(head.status);
            exchange.session = exchange
                .session
                .take()
                .or_else(|| head.session.map(|session| session.as_str().into()));
            exchange.bodies[1] = Some(BodyReader::new(head.body));
            if let (200, Some(session), Some(event)) =
                (head.status, &exchange.session, exchange.head.resumes_after)
                && let Some(of) = all.recent_events.claim(session, event, id)
            {
                (exchange.has_event_ids, exchange.is_resumed) = (true, true);
                scribe.append(time, Entry::Resume(Resume { exchange: id, of }));
            }
            match head.oauth.map(|oauth| *oauth) {
                Some(OAuth { dialled, metadata_url: Some(url) }) => {
                    all.resource_check.compare(&url, &dialled, time, scribe)
                }
                oauth => exchange.metadata_for = oauth.map(|oauth| oauth.dialled),
            }
        });
    }

    pub fn read(
        &mut self,
        id: u64,
        from: Side,
        chunk: &[u8],
        time: Timestamp,
        scribe: &mut Scribe,
    ) {
        self.with(id, |all, exchange| {
            let Some(body) = &mut exchange.bodies[from as usize] else { return };
            let events = body.push(chunk, time);
            body.fit(MAX_HELD_BYTES.saturating_sub(all.held_bytes));
            match events {
                Ok(events) => events
                    .into_iter()
                    .for_each(|event| all.read_event(exchange, event, time, scribe)),
                Err(_) => {
                    exchange.lose(from, GapReason::Undecodable, chunk.len() as u64, time, scribe)
                }
            }
        });
    }

    pub fn lose(&mut self, id: u64, from: Side, bytes: u64, time: Timestamp, scribe: &mut Scribe) {
        match self.open.contains_key(&id) {
            true => self.with(id, |_, exchange| {
                exchange.lose(from, GapReason::Overload, bytes, time, scribe)
            }),
            false => scribe.gap(time, Gap::overload(bytes, Some(id))),
        }
    }

    pub fn end_body(&mut self, id: u64, from: Side, time: Timestamp, scribe: &mut Scribe) {
        self.with(id, |all, exchange| {
            if let Some(dialled) = exchange.metadata_for.take_if(|_| from == Side::Server) {
                let metadata = exchange.bodies[1].take().and_then(BodyReader::end);
                metadata.iter().for_each(|frame| {
                    all.resource_check.read_metadata(frame, &dialled, time, scribe)
                });
            }
            exchange.end_body(from, time, scribe);
        });
    }

    pub fn close(
        &mut self,
        id: u64,
        how: Closure,
        detail: Option<String>,
        time: Timestamp,
        scribe: &mut Scribe,
    ) {
        let Some(mut exchange) = self.open.remove(&id) else { return };
        self.held_bytes -= exchange.held_bytes();
        // What was broken off in the middle is not a message.
        exchange.bodies = [None, None];
        exchange.end_body(Side::Client, time, scribe);
        let status = exchange
            .status
            .or((how == Closure::Unreachable || how == Closure::Broken).then_some(502));
        let is_accepted = matches!(status, Some(200..300));
        let is_refused = exchange.head.is_to_endpoint
            && matches!(status, Some(401 | 403))
            && !exchange.has_calls;
        let owes_answers = exchange.unanswered > 0 || exchange.is_resumed;
        if is_refused || owes_answers && !(is_accepted && exchange.legacy == Some(Legacy::Post)) {
            let resumable = exchange.session.is_some()
                && how != Closure::Drained
                && (exchange.has_event_ids || status == Some(202));
            if matches!(status, Some(307 | 308))
                && !std::mem::replace(&mut self.has_reported_redirect, true)
            {
                notice!(
                    "the server redirects calls, and each redirect is an error span; check the URL's trailing slash"
                );
            }
            let detail = detail.map(|detail| scribe.masked(&detail));
            scribe.append(
                time,
                Entry::ExchangeEnd(ExchangeEnd { exchange: id, how, status, detail, resumable }),
            );
        }
        let ended_by = match (exchange.legacy, &exchange.head.method) {
            (Some(Legacy::Stream(address)), _) => {
                self.legacy_sessions.remove(&address);
                Some(if how == Closure::ClientLeft { Side::Client } else { Side::Server })
                    .filter(|_| how != Closure::Drained)
            }
            (None, &Method::DELETE) if is_accepted => Some(Side::Client),
            (None, &Method::POST) if status == Some(404) && exchange.head.is_to_endpoint => {
                Some(Side::Server)
            }
            _ => None,
        };
        if let Some((session, by)) = exchange.session.zip(ended_by) {
            scribe.append(time, Entry::SessionEnd(SessionEnd { session, by }));
        }
    }

    fn read_event(
        &mut self,
        exchange: &mut Exchange,
        event: Event,
        time: Timestamp,
        scribe: &mut Scribe,
    ) {
        let id = event.id.filter(|id| !id.is_empty());
        exchange.has_event_ids |= id.is_some();
        let is_known = exchange.session.as_ref().zip(id).is_some_and(|(session, id)| {
            self.recent_events.claim(session, Digest::of(&[&id]), exchange.id).is_some()
        });
        match (&event.kind[..], event.data) {
            _ if is_known && exchange.head.resumes_after.is_some() => {}
            (b"" | b"message", Some(frame)) => exchange.write(Side::Server, frame, time, scribe),
            (b"endpoint", Some(Frame { content: Content::Whole(url), .. }))
                if exchange.legacy.is_none() =>
            {
                let address = headers::announced_address(String::from_utf8_lossy(&url).trim());
                // The URL is the session's only secret, so its hash serves as the id.
                let session =
                    exchange.session.get_or_insert_with(|| Digest::of(&[&url]).to_string().into());
                self.legacy_sessions.insert(address, session.clone());
                exchange.legacy = Some(Legacy::Stream(address));
            }
            _ => {}
        }
    }

    /// Works on one exchange, and keeps the total of held bytes right.
    fn with(&mut self, id: u64, work: impl FnOnce(&mut Self, &mut Exchange)) {
        let Some(mut exchange) = self.open.remove(&id) else { return };
        self.held_bytes -= exchange.held_bytes();
        work(self, &mut exchange);
        self.held_bytes += exchange.held_bytes();
        self.open.insert(id, exchange);
    }
}

impl Exchange {
    fn held_bytes(&self) -> usize {
        self.bodies.iter().flatten().map(BodyReader::held).sum()
    }

    fn end_body(&mut self, from: Side, time: Timestamp, scribe: &mut Scribe) {
        match self.bodies[from as usize].take().and_then(BodyReader::end) {
            Some(frame) if from == Side::Client => {
                self.write(from, Frame { began: self.began, ..frame }, time, scribe)
            }
            Some(frame) => self.early_response = Some(frame),
            None => {}
        }
        if let Some(frame) = self.early_response.take_if(|_| self.bodies[0].is_none()) {
            self.write(Side::Server, frame, time, scribe);
        }
    }

    fn lose(
        &mut self,
        from: Side,
        reason: GapReason,
        bytes: u64,
        time: Timestamp,
        scribe: &mut Scribe,
    ) {
        let body = &mut self.bodies[from as usize];
        let (frame, can_go_on) = body.as_mut().map(BodyReader::break_off).unwrap_or_default();
        body.take_if(|_| !can_go_on || reason == GapReason::Undecodable);
        frame.into_iter().for_each(|frame| self.write(from, frame, time, scribe));
        scribe.gap(
            time,
            Gap { reason, bytes, exchange: Some(self.id), session: self.session.clone() },
        );
    }

    fn write(&mut self, from: Side, frame: Frame, time: Timestamp, scribe: &mut Scribe) {
        let is_request = from == Side::Client;
        let http = Http {
            exchange: self.id,
            http2: self.head.http2,
            client: (is_request && scribe.role == Role::Server).then_some(self.head.client),
            status: self.status.filter(|_| !is_request),
            parent: self.head.parent.clone().filter(|_| is_request),
        };
        let is_mcp =
            self.head.is_to_endpoint && self.head.method == Method::POST || self.session.is_some();
        if !is_mcp && !is_request && self.unanswered == 0 && self.head.method == Method::POST {
            return;
        }
        let origin = Origin {
            is_elsewhere: !is_mcp,
            from,
            session: self
                .session
                .clone()
                .filter(|_| !is_request || self.head.session.is_some() || self.legacy.is_some()),
            protocol: self
                .head
                .protocol
                .as_deref()
                .filter(|_| is_request || self.session.is_none()),
            http: Some(http),
            may_be_foreign: !is_mcp
                || !is_request && (self.status != Some(200) || self.legacy == Some(Legacy::Post)),
        };
        let tally = scribe.frame(time, &origin, &frame);
        self.has_calls |= is_request && tally.requests > 0;
        self.unanswered += if is_request { tally.requests } else { -tally.responses };
    }
}
