//! Byte-pair merging, for a piece that is not one token.
//!
//! Each byte begins as a part of its own. The two neighbouring parts that make the token of lowest
//! rank are merged, again and again, until no two make a token. A tournament tree finds those two,
//! so a piece of n bytes takes O(n log n) steps.

use crate::layout::NO_TOKEN;
use crate::tables::rank;

/// Keeps its buffers from one piece to the next.
#[derive(Default)]
pub struct Merger {
    /// Each part is at the index of its first byte.
    parts: Vec<Part>,
    /// The second half has a leaf for each byte. Any other node `i` holds the lesser of nodes `2i`
    /// and `2i + 1`, so node 1 holds the best merge.
    tree: Vec<Merge>,
}

#[derive(Clone, Copy)]
struct Part {
    previous_start: usize,
    end: usize,
}

/// The merge of a part with the next. Merges are ordered by their tokens' ranks, and then from left
/// to right.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Merge(u64);

impl Merge {
    fn new(rank: u32, start: usize) -> Self {
        Self(u64::from(rank) << 32 | start as u64)
    }

    /// Where the first part starts. `None` if the two parts make no token.
    fn start(self) -> Option<usize> {
        (self < Self::new(NO_TOKEN, 0)).then_some(self.0 as u32 as usize)
    }
}

impl Merger {
    /// `piece` must have at least two bytes, and less than 4 GiB.
    pub fn count(&mut self, piece: &[u8]) -> usize {
        self.begin(piece);
        let mut count = piece.len();
        while let Some(start) = self.tree[1].start() {
            self.merge(piece, start);
            count -= 1;
        }
        count
    }

    fn begin(&mut self, piece: &[u8]) {
        let part = |at: usize| Part { previous_start: at.saturating_sub(1), end: at + 1 };
        self.parts.clear();
        self.parts.extend((0..piece.len()).map(part));

        self.tree.clear();
        self.tree.resize(2 * piece.len(), Merge::new(NO_TOKEN, 0));
        for (start, pair) in piece.windows(2).enumerate() {
            self.tree[piece.len() + start] = Merge::new(rank(pair), start);
        }
        for node in (1..piece.len()).rev() {
            self.tree[node] = self.tree[2 * node].min(self.tree[2 * node + 1]);
        }
    }

    fn merge(&mut self, piece: &[u8], start: usize) {
        let Part { previous_start, end: middle } = self.parts[start];
        let end = self.parts[middle].end;
        self.parts[start].end = end;
        let rank_with_next = self.parts.get_mut(end).map_or(NO_TOKEN, |next| {
            next.previous_start = start;
            rank(&piece[start..next.end])
        });
        if start > 0 {
            self.set_rank(previous_start, rank(&piece[previous_start..end]));
        }
        self.set_rank(middle, NO_TOKEN);
        self.set_rank(start, rank_with_next);
    }

    fn set_rank(&mut self, start: usize, rank: u32) {
        let mut node = self.parts.len() + start;
        let mut best = Merge::new(rank, start);
        self.tree[node] = best;
        while node > 1 {
            best = best.min(self.tree[node ^ 1]);
            node /= 2;
            self.tree[node] = best;
        }
    }
}
