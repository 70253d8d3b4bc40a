//! `--propagate`: tells the server of each request's span, so that its own spans nest under ours.

use std::sync::Arc;

use crate::analysis::place::{context, session_trace};
use crate::digest::Hex;
use crate::forward::{Filter, Route};
use crate::queue::{Intake, Promise, Seen};
use crate::recording::header::Header;
use crate::wire::headers;
use crate::wire::jsonrpc::is_mcp_method;
use crate::wire::splice::set_traceparent;

/// The ids are chosen here, before the observer has seen the request, and sent ahead of it.
pub fn filter(header: Header, intake: Intake) -> Filter {
    Filter(Arc::new(move |message: &[u8], Route { exchange, headers, is_elsewhere }: Route| {
        let spliced = set_traceparent(
            str::from_utf8(message).ok()?,
            |method| !is_elsewhere || is_mcp_method(method),
            |id, in_meta| {
                let parent = in_meta
                    .or_else(|| headers::trace_context(headers?))
                    .filter(|_| !header.spans.ignore_parents);
                let session = headers.and_then(headers::session);
                let has_session = headers.is_none() || session.is_some();
                let trace = session_trace(&header, session.as_deref())
                    .filter(|_| has_session)
                    .unwrap_or_else(Hex::random);
                let chosen = context(&header, parent.as_ref(), trace, Hex::random());
                if intake.has_room() {
                    intake.send(Seen::Promise(Box::new(Promise {
                        exchange,
                        id,
                        context: chosen.clone(),
                    })));
                }
                chosen
            },
        );
        spliced.map(String::into_bytes)
    }))
}
