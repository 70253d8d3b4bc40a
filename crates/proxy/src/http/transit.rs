//! One request and its response on their way through a proxy, with the copies for the observer.

use std::sync::Arc;

use bytes::Bytes;
use http::{StatusCode, header, request, response};
use http_body_util::{BodyExt, Either, Full};
use hyper::body::{Body, Incoming, SizeHint};
use hyper::upgrade::OnUpgrade;
use toolspan_core::observation::Direction;
use toolspan_core::record::CloseReason;
use toolspan_core::wire::encoding::Encoding;
use toolspan_core::wire::headers::{BodyType, Media};
use toolspan_core::wire::heads::{Channel, CopyPlan, RequestHead, ResponseHead};

use super::body::CopiedBody;
use super::exchange::{Exchange, Traffic};
use super::headers::upgrades;
use super::held::Reservation;
use super::protocol::StreamRewrite;
use super::upgraded;
use crate::filter::{Filter, HttpRequest, MAX_FILTERED_BYTES};

pub type RequestBody = Either<CopiedBody, Full<Bytes>>;

pub struct Transit {
    pub exchange: Arc<Exchange>,
    /// Sees the response as it passes, if it is an uncompressed event stream.
    pub watch: Option<Box<dyn StreamRewrite>>,
    plan: CopyPlan,
    can_filter: bool,
    /// The client's connection, if the request asks for another protocol.
    upgrade: Option<OnUpgrade>,
}

pub struct Responded {
    pub body: CopiedBody,
    pub body_type: BodyType,
    pub is_upgraded: bool,
}

impl Transit {
    pub fn begin(
        traffic: &Arc<Traffic>,
        channel: Channel,
        head: &mut request::Parts,
        size: &SizeHint,
    ) -> Self {
        let observed = RequestHead::new(head, channel);
        let plan = observed.copy_plan();
        Self {
            plan,
            watch: None,
            can_filter: plan.wants_request_body()
                && observed.body.encoding == Encoding::Identity
                && size.exact().is_some_and(|size| size <= MAX_FILTERED_BYTES as u64),
            upgrade: if upgrades(&head.headers) { head.extensions.remove() } else { None },
            exchange: traffic.begin(observed, size.lower()),
        }
    }

    pub fn asks_for_upgrade(&self) -> bool {
        self.upgrade.is_some()
    }

    /// The body to send on. It is streamed, unless `filter` has to see all of it first and there is room to hold it.
    pub async fn request_body(
        &self,
        head: &mut request::Parts,
        body: Incoming,
        filter: Option<&Filter>,
    ) -> hyper::Result<RequestBody> {
        if filter.is_some()
            && self.can_filter
            && let Some(reservation) = Reservation::new(body.size_hint().lower() as usize)
        {
            let filtered = self.filtered(head, body.collect().await?.to_bytes(), filter);
            return Ok(Either::Right(Full::new(reservation.keep_for(filtered))));
        }
        let is_copied = self.plan.wants_request_body();
        let exchange = self.exchange.clone();
        Ok(Either::Left(CopiedBody::new(body, Direction::Request, exchange, is_copied)))
    }

    /// The body to send on, after `filter`.
    pub fn whole_request_body(
        &self,
        head: &mut request::Parts,
        original: Bytes,
        filter: Option<&Filter>,
    ) -> RequestBody {
        Either::Right(Full::new(self.filtered(head, original, filter)))
    }

    /// Applies `filter`. The observer gets the original.
    fn filtered(
        &self,
        head: &mut request::Parts,
        original: Bytes,
        filter: Option<&Filter>,
    ) -> Bytes {
        let request = HttpRequest { exchange: self.exchange.id, head };
        let changed = match filter {
            Some(filter) if self.can_filter => filter.apply(&original, Some(request)),
            _ => None,
        };
        if self.plan.wants_request_body()
            && let Some(mut copy) = self.exchange.copier(Direction::Request)
        {
            copy.copy(&original);
        }
        if let Some(changed) = &changed {
            head.headers.insert(header::CONTENT_LENGTH, changed.len().into());
        }
        changed.map_or(original, Bytes::from)
    }

    /// `stand_in` is the host that the client dialled in place of the upstream's, if it did.
    pub fn respond(
        self,
        head: &mut response::Parts,
        body: Incoming,
        stand_in: Option<&str>,
    ) -> Responded {
        let Self { exchange, plan, upgrade, watch, .. } = self;
        let observed = ResponseHead::new(head, plan, stand_in);
        let body_type = observed.body;
        exchange.responded(observed);

        let is_switching = head.status == StatusCode::SWITCHING_PROTOCOLS;
        let sides = if is_switching { upgrade.zip(head.extensions.remove()) } else { None };
        let is_upgraded = sides.is_some();
        let body = if let Some((client, upstream)) = sides {
            let copied = plan.wants_upgraded_bytes().then(|| exchange.clone());
            if copied.is_none() {
                exchange.ended(CloseReason::Complete, None);
            }
            tokio::spawn(upgraded::relay(client, upstream, copied));
            CopiedBody::empty(exchange)
        } else {
            let is_copied = plan.wants_response_body(body_type.media);
            let mut body = CopiedBody::new(body, Direction::Response, exchange, is_copied);
            if body_type.media == Media::EventStream && body_type.encoding == Encoding::Identity {
                body.rewrite = watch;
            }
            body
        };
        Responded { body, body_type, is_upgraded }
    }
}
