//! Notices when a tool returns what the same call has returned before, while that is still in the prompt.

use jiff::{SignedDuration, Timestamp};

use crate::analysis::context::Context;
use crate::analysis::expiring::Expiring;
use crate::event::agent::ToolOpening;
use crate::event::{Finding, Problem};
use crate::ids::Digest;
use crate::record::carry::State;
use crate::record::model::{ToolResult, ToolUse};
use crate::text::{counted, is_among};

/// A smaller result is not worth a finding.
const MIN_TOKENS: u64 = 200;
/// The most results that are remembered, and for how long.
const MAX_READS: usize = 2000;
const MEMORY: SignedDuration = SignedDuration::from_hours(24);
/// A tool with one of these words in its name acts or waits. If it returns the same result
/// again, that tells the model something, so it is no finding.
const NOT_READS: &str = "bash shell exec command run test build wait poll sleep status click press type navigate scroll \
    snapshot screenshot create write edit update delete set send post agent task";

pub struct Reads(Expiring<Digest, ()>);

impl Reads {
    pub fn new() -> Self {
        Self(Expiring::new(MAX_READS))
    }

    /// `epoch` changes when the history is rewritten, which may take the earlier result out of the prompt.
    pub fn check(
        &mut self,
        cx: &mut Context,
        epoch: Digest,
        call: &ToolOpening,
        result: &ToolResult,
    ) -> Option<Finding> {
        let (tool, tokens) = (&call.tool, result.tokens.count);
        if result.is_error || tokens < MIN_TOKENS || !is_read(tool) {
            return None;
        }
        let key = Digest::of(&[&epoch.0, tool.name.as_bytes(), &tool.arguments.0, &result.hash?.0]);
        let is_repeat = self.0.get(&key).is_some();
        self.0.insert(key, (), cx.after(MEMORY));
        is_repeat.then(|| {
            let size = counted(tokens, "token");
            let evidence = format!(
                "{} was called again with the same arguments, and returned the same {size}",
                tool.name
            );
            cx.report_on_span(
                &call.position,
                Some(&tool.name),
                Problem::RepeatedRead { tokens },
                evidence,
            )
        })
    }

    pub fn expire(&mut self, now: Timestamp) {
        self.0.drop_due(now);
    }

    pub fn store(&self) -> impl Iterator<Item = State> {
        self.0.iter().map(|(key, deadline, ())| State::Read(*key, deadline))
    }

    pub fn restore(&mut self, state: &State) {
        if let State::Read(key, deadline) = state {
            self.0.insert(*key, (), *deadline);
        }
    }
}

fn is_read(tool: &ToolUse) -> bool {
    let own_name = tool.name.rsplit("__").next().unwrap_or_default();
    let mut words = own_name.split(|it: char| !it.is_alphanumeric());
    let is_named_a_read =
        words.clone().next().is_some_and(|verb| is_among(verb, "get list read search fetch find"));
    !tool.scripted_servers.is_empty()
        || is_named_a_read && !own_name.contains("status")
        || !words.any(|word| is_among(word, NOT_READS))
}
