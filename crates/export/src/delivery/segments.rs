//! Remembers which spans belong to which segment, so that those of a deleted segment can be counted.

use std::collections::VecDeque;
use std::path::PathBuf;

use parking_lot::Mutex;
use toolspan_core::record::EventOffset;

use crate::health::Health;

/// This process's segments, oldest first.
#[derive(Default)]
pub struct Segments(Mutex<VecDeque<Segment>>);

struct Segment {
    path: PathBuf,
    after_seq: u64,
    /// How many spans were made before it began.
    earlier_spans: u64,
}

impl Segments {
    pub fn add(&self, path: PathBuf, after_seq: u64, health: &Health) {
        let mut segments = self.0.lock();
        forget_deleted(&mut segments);
        segments.push_back(Segment { path, after_seq, earlier_spans: health.made.get() });
    }

    /// Where the segment ends that holds the span after the first `spans`, and how many more it holds.
    /// `None` if no later segment has begun.
    pub fn rest_of_segment(&self, spans: u64) -> Option<(EventOffset, u64)> {
        let segments = self.0.lock();
        let next = segments.iter().find(|segment| segment.earlier_spans > spans)?;
        // Indexes start at 1, so this offset comes before every event of the next segment.
        Some((EventOffset { seq: next.after_seq + 1, index: 0 }, next.earlier_spans - spans))
    }

    /// Counts the unsent spans of deleted segments as dropped, since an exit cannot wait for delivery to miss
    /// them. Spans are sent in order, so those are the first unsent ones. A second call adds nothing.
    pub fn drop_deleted_spans(&self, health: &Health) {
        let mut segments = self.0.lock();
        forget_deleted(&mut segments);
        let kept = segments.front().map_or(0, |first| health.made.get() - first.earlier_spans);
        health.dropped.add(health.unsent().saturating_sub(kept));
    }
}

fn forget_deleted(segments: &mut VecDeque<Segment>) {
    while segments.pop_front_if(|segment| !segment.path.exists()).is_some() {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_unsent_spans_of_deleted_segments_are_dropped() {
        let (folder, segments, health) =
            (tempfile::tempdir().unwrap(), Segments::default(), Health::default());
        let paths = ["a", "b", "c"].map(|name| folder.path().join(name));
        for path in &paths {
            std::fs::write(path, "").unwrap();
            segments.add(path.clone(), 0, &health);
            health.made.add(10);
        }
        health.exported.add(13);
        for (path, dropped) in paths.iter().zip([0, 7, 17]) {
            std::fs::remove_file(path).unwrap();
            segments.drop_deleted_spans(&health);
            segments.drop_deleted_spans(&health);
            assert_eq!(health.dropped.get(), dropped);
        }
    }
}
