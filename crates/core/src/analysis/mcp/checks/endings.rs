//! The checks that need nothing but one call and its ending.

use super::challenges::Challenges;
use crate::analysis::context::Context;
use crate::analysis::mcp::probes::is_greeting;
use crate::event::api::ApiRefusal;
use crate::event::{Operation, OperationKind, Outcome, Party, Problem};
use crate::record::SecretRule;
use crate::record::message::{ErrorClass, Message, Side};
use crate::text::{clip, counted, duration, grouped};
use crate::wire::frame::MAX_FRAME_BYTES;
use crate::wire::jsonrpc::MessageKind;

/// A call that is cancelled after this long is taken to have hung. An earlier cancellation is not a
/// finding.
const HUNG_SECONDS: f64 = 30.0;

/// The reason that `rmcp` gives when it cancels a late request, as in `toolspan call`.
const TIMEOUT_REASON: &str = "request timeout";

/// A client that leaves a starting server sooner than this was just closed, and nothing is wrong.
const GIVING_UP_SECONDS: f64 = 8.0;
/// Servers that need no download start in well under this time, even on a busy machine.
const SLOW_START_SECONDS: f64 = 5.0;

/// How much of a logged error a finding quotes.
const MAX_QUOTED_BYTES: usize = 200;

/// A problem and its evidence.
type Found = Option<(Problem, String)>;

pub fn check(cx: &mut Context, call: &mut Operation, challenges: &mut Challenges) {
    if servers_response(call).is_some_and(|response| response.kind == MessageKind::Result) {
        challenges.settle();
    }
    let exchange = call.request().exchange();
    let found = [
        large_result(call, cx.header.spans.large_result()),
        secret_in_result(call),
        refused_by_api(call).or_else(|| {
            refused_credential(call)
                .filter(|(_, evidence)| !challenges.hold(cx, exchange, evidence))
        }),
        invalid_arguments(call),
        invalid_result(call),
        no_answer(call),
        slow_start(call),
    ];
    for (problem, mut evidence) in found.into_iter().flatten() {
        // An earlier segment may have left logs on the call, though content is now hidden.
        if cx.header.spans.capture_content
            && let Some(line) = call.inside.logs.error_line()
            && call.ending.outcome.is_failure()
        {
            evidence += &format!("; the server logged: {}", clip(&line, MAX_QUOTED_BYTES));
        }
        cx.report_on_call(&mut call.opening, problem, evidence);
    }
}

fn large_result(call: &Operation, limit: u64) -> Found {
    let (name, result) = (name_of(call), servers_response(call)?);
    if call.request().uri.as_ref().is_some_and(|uri| uri.starts_with("ui://")) {
        return None;
    }
    // Overload can cut a smaller result too, so a cut alone does not prove that it is large.
    if result.cut && result.bytes > MAX_FRAME_BYTES as u64 {
        let size = counted(result.bytes, "byte");
        let evidence = format!("{name} returned {size}, too many to count as tokens");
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

fn secret_in_result(call: &Operation) -> Found {
    let result = servers_response(call).filter(|result| result.secret)?;
    let what = match result.secret_rule {
        Some(SecretRule::KnownValue) => "a secret that the server was given (rule known_value)",
        Some(SecretRule::KnownFormat) => "a token in a well-known format (rule known_format)",
        Some(SecretRule::PrivateKey) => "a private key (rule private_key)",
        Some(SecretRule::Login) => "a password in a URL or a login command (rule login)",
        Some(SecretRule::NamedValue) => {
            "a random-looking value under a credential's name (rule named_value)"
        }
        Some(SecretRule::Unknown) | None => "what looks like a credential",
    };
    Some((Problem::SecretInResult, format!("the result of {} holds {what}", name_of(call))))
}

/// Each input round repeats the arguments, so only the first one counts.
fn invalid_arguments(call: &Operation) -> Found {
    let violation = call.request().violation.as_ref()?;
    (call.is_tool_call() && call.opening.earlier_rounds == 0)
        .then(|| (Problem::InvalidArguments, violation.in_arguments_of(name_of(call))))
}

fn invalid_result(call: &Operation) -> Found {
    let violation = servers_response(call)?.violation.as_ref()?;
    Some((Problem::InvalidResult, violation.in_result_of(name_of(call))))
}

/// If the refusal may have been for another call, it counts only together with the words of this one's error.
fn refused_by_api(call: &Operation) -> Found {
    let ApiRefusal { host, status, is_rate_limit, is_shared, .. } = call.inside.refusal.as_ref()?;
    let class = call.ending.failure()?.class;
    let problem = match (is_rate_limit, is_shared) {
        (false, false) => Problem::ApiRefused,
        (true, false) => Problem::RateLimited,
        (true, true) if class == Some(ErrorClass::RateLimit) => Problem::ProbablyRateLimited,
        _ => return None,
    };
    Some((problem, format!("{} failed after {host} answered HTTP {status}", name_of(call))))
}

fn refused_credential(call: &Operation) -> Found {
    let name = name_of(call);
    if let Some(status @ (401 | 403)) = call.ending.http_status() {
        return Some((Problem::Refused, format!("the server answered {name} with HTTP {status}")));
    }
    (call.ending.failure()?.class == Some(ErrorClass::Auth)).then(|| {
        let evidence =
            format!("{name} failed with an error that reads as an expired or missing credential");
        (Problem::BadCredential, evidence)
    })
}

fn slow_start(call: &Operation) -> Found {
    let seconds = call.start_up_seconds().filter(|seconds| *seconds >= SLOW_START_SECONDS)?;
    Some((
        Problem::SlowStart,
        format!("the server took {} to give its first answer", duration(seconds)),
    ))
}

fn no_answer(call: &Operation) -> Found {
    if call.kind != OperationKind::Request || call.ending.outcome == Outcome::Ok {
        return None;
    }
    let (name, ending) = (name_of(call), &call.ending);
    let cause = ending.cause.as_ref()?;
    // If toolspan was killed, the recording just stops. Nobody is blamed, and the wait is unknown.
    let wait = cause
        .by
        .and(call.seconds())
        .map(|seconds| format!(" after {},", duration(seconds)))
        .unwrap_or_default();
    let unanswered = |why| (Problem::Unanswered, format!("{name} had no answer{wait} when {why}"));
    match ending.outcome {
        Outcome::Unanswered if is_starting(call) && cause.by != Some(Party::Server) => {
            let (_, evidence) = unanswered(cause.text.as_str());
            (call.seconds() >= Some(GIVING_UP_SECONDS))
                .then_some((Problem::LeftWhileStarting, evidence))
        }
        _ if ending.is_unanswered() => Some(unanswered(cause.text.as_str())),
        Outcome::Cancelled if ending.response.is_none() && call.seconds() >= Some(HUNG_SECONDS) => {
            Some(unanswered("it was cancelled"))
        }
        Outcome::Cancelled if ending.response.is_none() && cause.text == TIMEOUT_REASON => {
            Some(unanswered("the client's time limit ran out"))
        }
        Outcome::Error if cause.by == Some(Party::Proxy) => {
            Some((Problem::Unreachable, format!("toolspan {}", cause.text)))
        }
        _ => None,
    }
}

/// Whether this is a request that clients send first, to a server that has not introduced itself yet.
fn is_starting(call: &Operation) -> bool {
    let request = call.request();
    request.from == Side::Client && call.handshake.server.is_none() && is_greeting(request)
}

fn servers_response(call: &Operation) -> Option<&Message> {
    if call.request().from == Side::Client { call.response() } else { None }
}

/// The name of the tool, the prompt or else the method.
fn name_of(call: &Operation) -> &str {
    call.request().target().unwrap_or(call.request().method())
}
