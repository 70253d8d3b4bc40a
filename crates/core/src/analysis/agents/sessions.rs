//! Gives each run its agent session: the host's id for it, or else one that stands for the process.

use jiff::{SignedDuration, Timestamp};

use crate::analysis::context::Context;
use crate::ids::SpanId;
use crate::record::carry::State;
use crate::record::model::ModelRequest;

/// A tap that runs by itself outlives its agents. There, a pause of this length begins a new session.
const TAP_IDLE_LIMIT: SignedDuration = SignedDuration::from_mins(30);

/// The latest session, and when it was last active.
#[derive(Default)]
pub struct LatestSession(Option<(String, Timestamp)>);

impl LatestSession {
    /// A call with no id, such as Gemini CLI's routing call, is in the session of the call before it.
    pub fn of(&mut self, cx: &Context, request: &ModelRequest) -> String {
        let is_over = |last: Timestamp| {
            cx.header.listen.is_some() && cx.now.duration_since(last) > TAP_IDLE_LIMIT
        };
        let latest = self.0.take().filter(|(_, last)| !is_over(*last)).map(|(id, _)| id);
        let new = || {
            let id: SpanId = cx.header.seed.derive(&[b"agent session", &cx.seq.to_le_bytes()]);
            id.to_string()
        };
        let id =
            request.session.clone().or(request.conversation.clone()).or(latest).unwrap_or_else(new);
        self.0 = Some((id.clone(), cx.now));
        id
    }

    pub fn store(&self) -> Option<State> {
        self.0.clone().map(|(id, last)| State::AgentSession(id, last))
    }

    pub fn restore(&mut self, state: &State) {
        if let State::AgentSession(id, last) = state {
            self.0 = Some((id.clone(), *last));
        }
    }
}
