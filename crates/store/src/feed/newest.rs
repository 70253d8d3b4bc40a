//! Picks the segments that were written last, so that a page can show their calls before it has read the rest.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;

use super::source::Source;
use super::source_reader::SourceReader;
use crate::folder::Recording;

/// Segments are picked until they hold this much.
const NEWEST_BYTES: u64 = 4 << 20;

/// Gives the newest of the readers' unread segments, or `None` if that would be all of them.
pub fn newest_segments<'a>(
    readers: impl Iterator<Item = &'a SourceReader>,
) -> Option<BTreeMap<&'a Recording, Vec<PathBuf>>> {
    let mut segments = Vec::new();
    for reader in readers {
        let Source::Recording(recording) = &reader.source else { continue };
        segments.extend(reader.unread.iter().filter_map(|path| {
            let file = path.metadata().ok()?;
            Some((Reverse((file.modified().ok()?, path)), file.len(), recording))
        }));
    }
    segments.sort();
    let mut newest = BTreeMap::<_, Vec<_>>::new();
    let mut total = 0;
    for (Reverse((_, path)), bytes, recording) in segments {
        if total >= NEWEST_BYTES {
            newest.values_mut().for_each(|paths| paths.sort());
            return Some(newest);
        }
        total += bytes;
        newest.entry(recording).or_default().push(path.clone());
    }
    None
}
