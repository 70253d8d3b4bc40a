//! What is known of a thread after one of its model calls. A thread is one agent's history with the model.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::analysis::storable::mirrored;
use crate::ids::Digest;
use crate::record::layout::Layout;

#[derive(Clone)]
pub struct Thread {
    /// The layout of the whole input, even if the request sent only what was new.
    pub layout: Layout,
    /// When the call began. That is when a provider starts its cache's lifetime anew.
    pub began: Timestamp,
    /// This changes whenever the history is rewritten.
    pub epoch: Digest,
    /// Whether the request named a previous response. Its messages cannot then be compared with a whole history.
    pub is_chained: bool,
    pub is_compaction: bool,
    /// Whether any call so far has read from a cache or written to one.
    pub has_cache: bool,
    /// The tools whose results are partly estimated.
    pub estimated: BTreeSet<String>,
}

mirrored!(struct Thread { layout, began, epoch, is_chained, is_compaction, has_cache, estimated });

/// How a request's messages relate to those of the thread's last call.
#[derive(Clone, Copy, PartialEq)]
pub enum Continuity {
    Extended,
    Rewritten,
    Unknown,
}

impl Thread {
    /// Completes the layout of a request that names this call's response.
    ///
    /// `output_tokens` is that response's size. `results` are the request's, each with its tool and its size.
    pub fn extend<'a>(
        &self,
        mut sent: Layout,
        output_tokens: u64,
        results: impl Iterator<Item = (&'a str, u64)>,
    ) -> Layout {
        let earlier = self.layout.clone();
        // A result that names its own tool, or whose call is sent again, is counted already.
        let named = std::mem::replace(&mut sent.results, earlier.results);
        for (tool, tokens) in results.filter(|(tool, _)| !named.contains_key(*tool)) {
            sent.conversation_tokens = sent.conversation_tokens.saturating_sub(tokens);
            add(sent.results.entry(tool.into()).or_default(), tokens);
        }
        for (tool, tokens) in named {
            add(sent.results.entry(tool).or_default(), tokens);
        }
        add(
            &mut sent.conversation_tokens,
            earlier.conversation_tokens.saturating_add(output_tokens),
        );
        add(&mut sent.system_messages.tokens, earlier.system_messages.tokens);
        sent.system_messages.hash = earlier.system_messages.hash;
        if sent.tools.iter().all(|group| group.count == 0) {
            sent.tools = earlier.tools;
        }
        Layout { thread: earlier.thread, ..sent }
    }
}

fn add(sum: &mut u64, tokens: u64) {
    *sum = sum.saturating_add(tokens);
}
