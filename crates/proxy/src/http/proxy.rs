//! Forwards one request, and streams its response back.

use std::net::SocketAddr;
use std::sync::{Arc, Once};

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, Version, header, request};
use http_body_util::{Either, Full};
use hyper::body::{Body, Incoming};
use log::warn;
use toolspan_core::record::CloseReason;
use toolspan_core::text::with_causes;
use toolspan_core::wire::encoding::Encoding;
use toolspan_core::wire::headers::{FORWARDED_PROTO, Media, dialled, forwarded_host, text};

use super::body::CopiedBody;
use super::exchange::{Exchange, Traffic};
use super::guard::Guard;
use super::headers::{Origins, join_cookies, remove_hop_by_hop};
use super::plain_text::own_response;
use super::pool::{Lease, LeasedBody};
use super::protocol::Protocol;
use super::send_error::SendError;
use super::transit::{Responded, Transit};
use super::upstream::Upstream;

type ResponseBody = Either<LeasedBody<CopiedBody>, Full<Bytes>>;

pub struct Proxy {
    upstream: Upstream,
    guard: Guard,
    protocol: Box<dyn Protocol>,
    listens_with_tls: bool,
    traffic: Arc<Traffic>,
    first_refusal: Once,
    first_failure: Once,
}

/// What is remembered of a request until its response comes.
struct SentRequest {
    dialled: String,
    forwarded_host: Option<String>,
    is_https: bool,
    is_get: bool,
}

impl Proxy {
    pub fn new(
        upstream: Upstream,
        guard: Guard,
        listens_with_tls: bool,
        traffic: Arc<Traffic>,
        protocol: Box<dyn Protocol>,
    ) -> Self {
        Self {
            upstream,
            guard,
            protocol,
            listens_with_tls,
            traffic,
            first_refusal: Once::new(),
            first_failure: Once::new(),
        }
    }

    pub fn has_only_streams(&self) -> bool {
        self.traffic.has_only_streams()
    }

    pub fn end_streams(&self) {
        self.traffic.stopping.cancel();
    }

    pub async fn forward(
        self: Arc<Self>,
        request: Request<Incoming>,
        client: SocketAddr,
    ) -> Response<ResponseBody> {
        let (mut head, body) = request.into_parts();
        if let Err(reason) = self.guard.check(dialled(&head), &head.headers) {
            self.first_refusal.call_once(|| warn!("refused a request: {reason}"));
            self.traffic.refused(&reason);
            return own_response(StatusCode::FORBIDDEN, &reason);
        }
        if head.method == Method::CONNECT {
            return own_response(StatusCode::METHOD_NOT_ALLOWED, "this is not a forward proxy");
        }
        let channel = self.protocol.channel(&head, &self.upstream.url, client);
        let transit = Transit::begin(&self.traffic, channel, &mut head, &body.size_hint());
        let sent = self.remember(&head);
        // Some servers hold a stream's head back until its first event, so the request has to decide.
        transit.exchange.set_is_stream(
            sent.is_get && text(&head.headers, header::ACCEPT) == Some("text/event-stream"),
        );
        remove_hop_by_hop(&mut head.headers, transit.asks_for_upgrade());
        if head.version == Version::HTTP_2 {
            join_cookies(&mut head.headers);
        }
        let body = match transit.request_body(&mut head, body, self.protocol.request_filter()).await
        {
            Ok(body) => body,
            Err(error) => return own_response(StatusCode::BAD_REQUEST, &with_causes(&error)),
        };
        match self.upstream.send(head, body, &sent.dialled, self.traffic.open()).await {
            Ok((response, lease)) => self.relay(response, lease, &sent, transit),
            Err(error) => self.bad_gateway(error, &transit.exchange),
        }
    }

    fn remember(&self, head: &request::Parts) -> SentRequest {
        SentRequest {
            dialled: dialled(head).into(),
            forwarded_host: forwarded_host(head).map(Into::into),
            is_https: self.listens_with_tls
                || text(&head.headers, &FORWARDED_PROTO) == Some("https"),
            is_get: head.method == Method::GET,
        }
    }

    fn relay(
        &self,
        response: Response<Incoming>,
        mut lease: Option<Lease>,
        sent: &SentRequest,
        transit: Transit,
    ) -> Response<ResponseBody> {
        let (mut head, body) = response.into_parts();
        let public_host = sent.forwarded_host.as_ref().unwrap_or(&sent.dialled);
        let has_length = body.size_hint().exact().is_some();
        let Responded { mut body, body_type, is_upgraded } =
            transit.respond(&mut head, body, Some(public_host));
        // An upgrade and the rest of a request must go on even while the client reads nothing.
        if let Some(lease) = lease.take_if(|_| is_upgraded || body.exchange.is_uploading()) {
            lease.detach();
        }
        let is_stream = body_type.media == Media::EventStream;
        body.exchange.set_is_stream(is_stream || is_upgraded);
        remove_hop_by_hop(&mut head.headers, is_upgraded);
        head.version = Version::HTTP_11;
        let origins = || Origins {
            upstream: self.upstream.url.clone(),
            ours: format!("{}://{}", if sent.is_https { "https" } else { "http" }, sent.dialled),
        };
        if head.headers.contains_key(header::LOCATION) {
            origins().rewrite_location(&mut head.headers);
        }
        if is_stream && !has_length {
            body.stop = Some(Box::pin(self.traffic.stopping.clone().cancelled_owned()));
            if sent.is_get && body_type.encoding == Encoding::Identity {
                body.rewrite = self.protocol.stream_rewrite(origins());
            }
        }
        Response::from_parts(head, Either::Left(LeasedBody { body, lease }))
    }

    fn bad_gateway(&self, error: SendError, exchange: &Exchange) -> Response<ResponseBody> {
        let upstream = self.upstream.url.authority().map_or("", |authority| authority.as_str());
        let (how, text, cause) = match error {
            SendError::Unreachable(cause) => {
                let text = format!("cannot reach the upstream {upstream}: {cause}");
                self.first_failure.call_once(|| warn!("{text}"));
                (CloseReason::Unreachable, text, cause)
            }
            SendError::NoResponse(cause) => {
                let text = format!("the upstream {upstream} gave no response: {cause}");
                (CloseReason::Broken, text, cause)
            }
        };
        exchange.ended(how, Some(cause));
        own_response(StatusCode::BAD_GATEWAY, &text)
    }
}
