//! The findings that a call's ending gives.

use super::{Problem, subject};
use crate::analysis::Analysis;
use crate::analysis::agents::event::ModelCall;
use crate::analysis::event::{Ending, Operation, Outcome, Party, Shape};
use crate::recording::message::{ErrorClass, Message, Side};
use crate::text::{counted, duration, grouped};
use crate::wire::frame::MAX_FRAME_BYTES;

/// A call that is cancelled sooner was no longer wanted; one that is cancelled later had hung.
const HUNG_SECONDS: f64 = 30.0;

impl Analysis {
    pub(in crate::analysis) fn check_ending(&mut self, operation: &mut Operation) {
        let Operation { shape, opening, ending, handshake } = operation;
        if matches!(shape, Shape::Request | Shape::Input) {
            self.check_declared(opening, handshake);
        }
        if let Some(response) = &ending.response {
            self.take_offers(opening, response);
        }
        self.check_doubt(opening, ending);
        let (request, limit) = (&opening.request, self.header.spans.large_result());
        let result = ending.response.as_deref().filter(|_| request.from == Side::Client);
        let found = [
            result.and_then(|result| too_large(request, result, limit)),
            result.filter(|result| result.secret).map(|_| {
                let evidence = format!(
                    "the result of {} holds what looks like a credential",
                    subject(request)
                );
                (Problem::SecretInResult, evidence)
            }),
            refusal(request, ending),
            silence(request, ending, ending.seconds_since(opening.time))
                .filter(|_| *shape == Shape::Request),
        ];
        for (problem, evidence) in found.into_iter().flatten() {
            self.flag_call(opening, problem, evidence);
        }
        opening.findings.extend(self.waiting_findings(&opening.place));
    }

    pub(in crate::analysis) fn check_model_call(&mut self, call: &mut ModelCall) {
        let place = &call.opening.place;
        if let Some(status @ (401 | 403)) = call.response.status {
            let evidence =
                format!("{} answered a model call with HTTP {status}", call.request().host);
            call.findings.push(self.tell(place, None, Problem::Refused, evidence));
        }
        call.findings.extend(self.waiting_findings(place));
    }
}

fn too_large(request: &Message, result: &Message, limit: u64) -> Option<(Problem, String)> {
    let name = subject(request);
    // A smaller one was cut by overload, which says nothing of its tokens.
    if result.cut && result.bytes > MAX_FRAME_BYTES as u64 {
        let evidence = format!(
            "{name} returned {}, too many to count as tokens",
            counted(result.bytes, "byte")
        );
        return Some((Problem::LargeResult { tokens: u64::MAX }, evidence));
    }
    let tokens = result.tokens.filter(|tokens| tokens.count > limit)?;
    let evidence = format!(
        "{name} returned {} ({}), over the limit of {}",
        counted(tokens.count, "token"),
        tokens.method.name(),
        grouped(limit)
    );
    Some((Problem::LargeResult { tokens: tokens.count }, evidence))
}

fn refusal(request: &Message, ending: &Ending) -> Option<(Problem, String)> {
    let name = subject(request);
    if let Some(status @ (401 | 403)) = ending.http_status() {
        return Some((Problem::Refused, format!("the server answered {name} with HTTP {status}")));
    }
    (ending.failure()?.class == Some(ErrorClass::Auth)).then(|| {
        let evidence =
            format!("{name} failed with an error that reads as an expired or missing credential");
        (Problem::BadCredential, evidence)
    })
}

fn silence(request: &Message, ending: &Ending, seconds: f64) -> Option<(Problem, String)> {
    let (name, cause) = (subject(request), ending.cause.as_ref()?);
    // A killed run's recording ends at its last message, so its wait is not known.
    let wait = cause.by.map(|_| format!(" after {},", duration(seconds))).unwrap_or_default();
    let unanswered = |why| (Problem::Unanswered, format!("{name} had no answer{wait} when {why}"));
    match ending.outcome {
        _ if ending.is_unanswered() => Some(unanswered(cause.text.as_str())),
        Outcome::Cancelled if ending.response.is_none() && seconds >= HUNG_SECONDS => {
            Some(unanswered("it was cancelled"))
        }
        Outcome::Error if cause.by == Some(Party::Proxy) => {
            Some((Problem::Unreachable, format!("toolspan {}", cause.text)))
        }
        _ => None,
    }
}
