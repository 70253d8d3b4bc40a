//! Finds a tool call that is repeated when nobody knows whether the first try took effect.

use jiff::{SignedDuration, Timestamp};

use super::catalog::ToolCatalog;
use crate::analysis::context::Context;
use crate::analysis::expiring::{Expiring, MAX_ENTRIES};
use crate::analysis::mcp::requests::{By, Requests};
use crate::event::{Ending, Opening, Outcome, Problem};
use crate::ids::Digest;
use crate::record::UnconfirmedCall;
use crate::text::duration;
use crate::time::seconds_between;

/// An identical call counts as a retry only within this time.
const RETRY_WINDOW: SignedDuration = SignedDuration::from_hours(1);

/// The unconfirmed calls, by tool name and the hash of their arguments.
pub struct Repeats(Expiring<(String, Digest), UnconfirmedCall>);

impl Repeats {
    pub fn new() -> Self {
        Self(Expiring::new(MAX_ENTRIES))
    }

    pub fn check_request(
        &mut self,
        cx: &mut Context,
        call: &mut Opening,
        open: &mut Requests,
        catalog: &ToolCatalog,
    ) {
        let (Some(tool), Some(arguments)) = (&call.request.tool, call.request.arguments) else {
            return;
        };
        if call.earlier_rounds > 0 || catalog.is_safe_to_repeat(tool) {
            return;
        }
        if let Some(seq) = open.first(By::FirstTry(tool, arguments)) {
            // The first try may yet be answered, so the finding has to wait until it ends.
            open.mark_repeated(seq);
        }
        if !self.0.is_empty()
            && let Some(earlier) = self.0.remove(&(tool.clone(), arguments))
        {
            let evidence = format!(
                "{tool} was called again with the same arguments, {} after a try that {}",
                duration(seconds_between(earlier.time, call.time)),
                how_it_ended(earlier.cancelled)
            );
            cx.report_on_call(call, Problem::RepeatedWrite, evidence);
        }
    }

    pub fn check_ending(
        &mut self,
        cx: &mut Context,
        call: &mut Opening,
        ending: &Ending,
        catalog: &ToolCatalog,
    ) {
        let (Some(tool), Some(arguments)) = (&call.request.tool, call.request.arguments) else {
            return;
        };
        let cancelled = ending.outcome == Outcome::Cancelled;
        let is_unconfirmed = cancelled || ending.is_unanswered();
        if !is_unconfirmed || catalog.is_safe_to_repeat(tool) {
            return;
        }
        if call.repeated {
            let evidence = format!(
                "{tool} was called again with the same arguments before the first call had ended. The first call {}",
                how_it_ended(cancelled)
            );
            cx.report_on_call(call, Problem::RepeatedWrite, evidence);
        } else {
            let tool = tool.clone();
            self.remember(UnconfirmedCall { tool, arguments, time: ending.time, cancelled });
        }
    }

    pub fn remember(&mut self, call: UnconfirmedCall) {
        let deadline = call.time.checked_add(RETRY_WINDOW).unwrap_or(Timestamp::MAX);
        self.0.insert((call.tool.clone(), call.arguments), call, deadline);
    }

    pub fn unconfirmed(&self) -> impl Iterator<Item = &UnconfirmedCall> {
        self.0.values()
    }

    pub fn expire(&mut self, now: Timestamp) {
        self.0.drop_due(now);
    }
}

fn how_it_ended(cancelled: bool) -> &'static str {
    if cancelled { "was cancelled" } else { "got no answer" }
}
