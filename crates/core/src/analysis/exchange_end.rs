//! Says how a call ended from the way that its HTTP exchange closed.

use jiff::Timestamp;

use crate::event::{Cause, Ending, Outcome, Party};
use crate::record::model::{ModelError, ModelResponse};
use crate::record::{CloseReason, ExchangeEnd};

/// `closing_cancels` says whether, in the call's protocol, a client cancels by closing the stream.
pub fn ending_of(end: &ExchangeEnd, closing_cancels: bool, now: Timestamp) -> Ending {
    use CloseReason::*;
    use Outcome::*;
    use Party::*;

    let refusal = end.status.filter(|status| *status >= 300);
    let mut name = None;
    let (outcome, by, text): (_, _, &str) = match (end.how, refusal) {
        (Unreachable, _) => (Error, Proxy, "could not reach the upstream"),
        (Broken, Some(502)) => (Error, Server, "the upstream gave no response"),
        (Complete, _) if end.status == Some(202) => {
            (Unobserved, Proxy, "its answer was sent on another stream")
        }
        (_, Some(status)) => (Error, Server, &format!("the server answered HTTP {status}")),
        (Broken, _) => {
            name = Some("connection_broken".into());
            (Error, Server, "the upstream's connection broke")
        }
        (ClientLeft, _) if closing_cancels => (Cancelled, Client, "the client closed the stream"),
        (ClientLeft, _) => (Unanswered, Client, "the client hung up"),
        (Drained, _) => (Unanswered, Proxy, "toolspan was stopped"),
        (Complete, _) => (Unanswered, Server, "the response held no answer"),
        (Opened | Unknown, _) => (Unobserved, Proxy, "only a newer toolspan can read how it ended"),
    };
    let text = match &end.detail {
        Some(detail) => format!("{text}: {detail}"),
        None => text.into(),
    };
    let cause = Cause { text, name, by: Some(by), status: end.status };
    Ending { cause: Some(cause), ..Ending::new(now, outcome) }
}

pub fn ending_of_response(response: &ModelResponse, now: Timestamp) -> Ending {
    let ModelResponse { exchange, status, broke_off, unobserved, .. } = *response;
    let is_refusal = status.is_some_and(|status| status >= 300);
    let ModelError { kind, text, .. } = response.error.clone().unwrap_or_default();
    let mut ending = match broke_off {
        Some(CloseReason::Complete) if unobserved && !is_refusal => {
            Ending::unobserved(now, "toolspan missed some traffic")
        }
        None | Some(CloseReason::Complete) if response.error.is_some() && !is_refusal => {
            let text = text.unwrap_or_else(|| "the provider reported an error".into());
            Ending::because(now, Outcome::Error, text, Some(Party::Server))
        }
        None => Ending::new(now, Outcome::Ok),
        Some(how) => {
            let end = ExchangeEnd { exchange, how, status, detail: text, resumable: false };
            ending_of(&end, true, now)
        }
    };
    if let Some(cause) = &mut ending.cause {
        cause.name = kind.or(cause.name.take());
        cause.status = status;
    }
    ending
}
