//! Says why a call has no request or no response to show.

use serde::Serialize;
use toolspan_core::event::{Ending, Event, OperationKind, Outcome};
use toolspan_core::record::header::Header;
use toolspan_core::record::message::Message;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Absence {
    /// There was no such message.
    None,
    /// There was one, but content was not being recorded.
    NotKept,
    TooLarge,
    Overload,
    /// toolspan never keeps such a body.
    NeverKept,
    /// A response may have come, but toolspan did not see it.
    Unobserved,
    /// The response was an HTTP error, in which no message of the protocol was read.
    HttpError,
}

/// The reasons that hold for the request and for the response, if they are absent.
pub fn reasons(header: &Header, event: &Event) -> [Absence; 2] {
    use Absence::{HttpError, NeverKept, None, NotKept, Unobserved};
    let unanswered = |ending: &Ending| match (ending.outcome, ending.http_status()) {
        (Outcome::Unobserved, _) => Unobserved,
        (_, Some(300..)) => HttpError,
        _ => None,
    };
    match event {
        Event::Operation(operation) => {
            let (ending, was_kept) = (&operation.ending, operation.opening.content.is_some());
            let has_result = ending.late_result.is_some()
                || operation.kind == OperationKind::Task && ending.outcome == Outcome::Ok;
            let response = match operation.response() {
                Some(response) => of_message(response),
                _ if has_result && !was_kept => NotKept,
                _ => unanswered(ending),
            };
            [of_message(operation.request()), response]
        }
        Event::Model(call) if call.ending.outcome == Outcome::Ok => [NotKept; 2],
        Event::Model(call) => [NotKept, unanswered(&call.ending)],
        Event::Tool(call) if call.result.is_some() => [NotKept; 2],
        Event::Tool(call) if call.opening.tool.hosted.is_some() => [NotKept, NeverKept],
        Event::Tool(call) => [NotKept, unanswered(&call.ending)],
        Event::ServerFailed(_) if !header.spans.reads_stderr => [None, NotKept],
        Event::Api(call) if call.method().is_some() => [NotKept, NeverKept],
        Event::Api(_) | Event::OAuth(_) => [NeverKept; 2],
        _ => [None; 2],
    }
}

fn of_message(message: &Message) -> Absence {
    match message {
        Message { cut: true, .. } => Absence::TooLarge,
        Message { body_dropped: true, .. } => Absence::Overload,
        _ => Absence::NotKept,
    }
}
