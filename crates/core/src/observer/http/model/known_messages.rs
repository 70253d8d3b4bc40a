//! Finds the messages that a model request adds to the requests before it.
//!
//! An agent sends its whole history in every turn. If each were read and recorded in full, the work
//! would grow with the square of the number of turns.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use twox_hash::XxHash3_64;

use super::layout::Outlines;
use crate::facts::FactExtractor;
use crate::facts::outline::Outline;
use crate::ids::Digest;
use crate::wire::json::Json;
use crate::wire::model::Prompt;

/// The most messages and tool definitions that are remembered. At the limit all are forgotten, so the
/// next request is read in full.
const MAX_REMEMBERED: usize = 100_000;

#[derive(Default)]
pub struct KnownMessages {
    /// The outlines that are already made, by a fast hash of the text as it was sent.
    by_text: HashMap<u64, Arc<Outline>>,
    known: HashSet<Digest>,
}

pub struct Comparison<'a> {
    /// A hash of all the messages.
    pub whole: Digest,
    /// A hash of the messages before the first of `added`.
    pub before: Digest,
    /// The messages that were not seen before. The model's last output, and everything after it, is
    /// always included.
    pub added: Vec<Json<'a>>,
    /// A hash of the instructions and tool definitions.
    pub setup: Digest,
    pub is_setup_new: bool,
    pub outlines: Outlines,
}

impl KnownMessages {
    pub fn compare<'a>(
        &mut self,
        prompt: &Prompt<'a>,
        extractor: &FactExtractor,
    ) -> Comparison<'a> {
        if self.by_text.len().max(self.known.len()) > MAX_REMEMBERED {
            *self = Self::default();
        }
        let outlines = Outlines {
            messages: self
                .outlines(&prompt.history, |item| extractor.outline_message(prompt, item)),
            tools: self
                .outlines(&prompt.tools(), |entry| extractor.outline_tools(prompt.api, entry)),
            instructions: extractor.outline_instructions(prompt),
        };
        let messages = &outlines.messages;
        let is_new: Vec<_> =
            messages.iter().map(|message| !self.known.contains(&message.hash)).collect();
        self.known.extend(messages.iter().map(|message| message.hash));

        let last_output = outlines.start_of_last_output();
        let first_new = is_new.iter().position(|is_new| *is_new);
        let first = first_new
            .map_or(last_output, |at| outlines.start_of_output_before(at).min(last_output));
        let parts = outlines
            .tools
            .iter()
            .map(|tool| &tool.hash.0[..])
            .chain([&outlines.instructions.hash.0[..]]);
        let setup = Digest::of(&parts.collect::<Vec<_>>());
        Comparison {
            whole: outlines.hash_of_first(messages.len()),
            before: outlines.hash_of_first(first),
            added: (first..messages.len())
                .filter(|at| is_new[*at] || *at >= last_output)
                .map(|at| prompt.history[at])
                .collect(),
            setup,
            is_setup_new: self.known.insert(setup),
            outlines,
        }
    }

    fn outlines(&mut self, items: &[Json], make: impl Fn(Json) -> Outline) -> Vec<Arc<Outline>> {
        let outline = |item: &Json| {
            let known = self.by_text.entry(XxHash3_64::oneshot(item.text().as_bytes()));
            known.or_insert_with(|| Arc::new(make(*item))).clone()
        };
        items.iter().map(outline).collect()
    }
}
