//! Picks the model's call that an MCP call carries out. Pure.

use jiff::{SignedDuration, Timestamp};

use crate::analysis::agents::event::Ask;
use crate::analysis::agents::tool_name::is_name_for;
use crate::digest::Digest;
use crate::recording::message::{Joined, JoinedBy, Message};

/// An ask stays open after its host is killed, so among equal ones a fresh one wins,
const FRESH: SignedDuration = SignedDuration::from_secs(2);
/// and one as old as this needs its id to match.
const STALE: SignedDuration = SignedDuration::from_mins(10);

pub struct Wanted {
    pub time: Timestamp,
    ids: Vec<String>,
    tool: String,
    arguments: Option<Digest>,
}

impl Wanted {
    pub fn new(call: &Message, time: Timestamp) -> Self {
        Self {
            time,
            ids: [&call.call_id, &call.item_id].into_iter().flatten().cloned().collect(),
            tool: call.tool.clone().unwrap_or_default(),
            arguments: call.arguments,
        }
    }

    /// `None` unless exactly one ask fits.
    pub fn among(&self, asks: &[Ask]) -> Option<Joined> {
        let open =
            || asks.iter().filter(|ask| ask.returned.is_none_or(|returned| self.time <= returned));
        let (ask, by) = if self.ids.is_empty() {
            let within = |age: SignedDuration| {
                let is_young = |ask: &Ask| self.time.duration_since(ask.asked) < age;
                sole(open().filter(|ask| self.is_same_call(ask) && is_young(ask)))
            };
            (within(STALE).or_else(|| within(FRESH))?, JoinedBy::Arguments)
        } else {
            // Local models number their calls from 0 in every conversation.
            let named = || open().filter(|ask| self.has_id_of(ask));
            (
                sole(named()).or_else(|| sole(named().filter(|ask| self.is_same_call(ask))))?,
                JoinedBy::Id,
            )
        };
        Some(Joined { span: ask.span.clone(), by })
    }

    fn has_id_of(&self, ask: &Ask) -> bool {
        [&ask.tool.id, &ask.tool.item].into_iter().flatten().any(|id| self.ids.contains(id))
    }

    fn is_same_call(&self, ask: &Ask) -> bool {
        self.arguments == Some(ask.tool.arguments) && is_name_for(&ask.tool.name, &self.tool)
    }
}

fn sole<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}
