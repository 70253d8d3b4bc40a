//! Keeps a bounded number of a call's progress updates.

use crate::analysis::context::Context;
use crate::event::Opening;
use crate::record::message::Progress;

/// The most updates that are kept for one call.
const MAX_PROGRESS: usize = 128;

/// Past a limit, a span keeps its first updates, but a person who watches the call gets the newest.
pub fn add(cx: &Context, call: &mut Opening, step: Progress, has_room: bool) {
    if call.progress.len() >= MAX_PROGRESS || !has_room {
        call.progress_dropped = call.progress_dropped.saturating_add(1);
        if !cx.header.spans.whole_bodies || call.progress.is_empty() {
            return;
        }
        call.progress.remove(0);
    }
    call.progress.push((cx.now, step));
}
