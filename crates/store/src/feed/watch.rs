//! Notices new recordings in a state folder, without listing thousands of old ones each time.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use crate::folder::{Recording, Store};

/// Some file systems keep times to the nearest two seconds. A folder that changed this recently can
/// change again and keep its time.
const TIME_PRECISION: Duration = Duration::from_secs(2);

pub struct Watch {
    store: Store,
    known: BTreeSet<Recording>,
    /// When the folder had last changed at its last listing, if a later change is sure to show.
    listed: Option<SystemTime>,
}

impl Watch {
    pub fn new(store: Store) -> Self {
        Self { store, known: BTreeSet::new(), listed: None }
    }

    /// Gives the recordings that have appeared since the last call, oldest first.
    pub fn new_recordings(&mut self) -> Vec<Recording> {
        let changed = self.store.runs().metadata().and_then(|folder| folder.modified()).ok();
        if changed.is_some() && changed == self.listed {
            return Vec::new();
        }
        let distance = |time: &SystemTime| time.elapsed().unwrap_or_else(|ahead| ahead.duration());
        self.listed = changed.filter(|time| distance(time) > TIME_PRECISION);
        let all = BTreeSet::from_iter(self.store.recordings());
        let new = all.difference(&self.known).cloned().collect();
        self.known = all;
        new
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs::File;

    use jiff::Timestamp;
    use toolspan_core::ids::RecordingId;

    use super::*;

    #[test]
    fn a_folder_is_listed_again_only_if_it_may_have_changed() {
        for (age, is_listed_again) in [(Duration::from_secs(60), false), (Duration::ZERO, true)] {
            let folder = tempfile::tempdir().unwrap();
            let store = Store(folder.path().into());
            let add =
                |id| store.create_recording(RecordingId([id; 8]), Timestamp::now()).unwrap().0;
            let first = add(0);
            // A time just ahead stays recent for longer, which a busy machine needs.
            let time = SystemTime::now() + TIME_PRECISION - age;
            let keep_time = || File::open(store.runs()).unwrap().set_modified(time).unwrap();
            let mut watch = Watch::new(store.clone());
            keep_time();
            assert_eq!(watch.new_recordings(), [first]);
            add(1);
            keep_time();
            assert_eq!(watch.new_recordings().len(), usize::from(is_listed_again));
            let last = add(2);
            assert!(watch.new_recordings().contains(&last));
        }
    }
}
