//! What retention counts as lost, and how it holds a writer back.

use std::io::Write;
use std::sync::Arc;
use std::time::Instant;

use toolspan_core::ids::{Digest, RecordingId};
use toolspan_store::files::bytes_under;
use toolspan_store::retention::Retention;

use super::support::*;
use crate::delivery::Sweeper;
use crate::health::Health;

#[test]
fn only_unsent_spans_for_this_destination_count_as_expired() {
    let (folder, health) = (StateFolder::new(), Arc::<Health>::default());
    let half_sent = folder.record(0..5);
    half_sent.set_sent(spans_of(&half_sent)[1].offset).unwrap();
    folder.record_for(Digest([2; 8]), 0..7);
    let retention = Retention::new(secs(3600), 0);
    let _sweeper =
        Sweeper::start(folder.store.clone(), retention, Some(DESTINATION), health.clone());
    let began = Instant::now();
    while !folder.store.recordings().is_empty() {
        assert!(began.elapsed() < secs(30), "the recordings were not deleted");
        std::thread::sleep(ms(1));
    }
    assert_eq!(health.expired.get(), 3);
}

#[test]
fn a_writer_that_has_used_its_room_goes_on_only_after_a_sweep() {
    let folder = StateFolder::new();
    let retention = Retention::new(secs(3600), 1 << 20);
    let mut sweeper =
        Sweeper::start(folder.store.clone(), retention, None, Arc::default()).unwrap();
    let (own, _lock) =
        folder.store.create_recording(RecordingId::ZERO, Default::default()).unwrap();
    for seq in 0..100 {
        let bytes = if seq % 10 == 9 { 400_000 } else { 30_000 };
        sweeper.make_room(bytes as u64);
        own.create_segment(seq).unwrap().write_all(&vec![b'\n'; bytes]).unwrap();
        assert!(bytes_under(&own.0) <= retention.bytes, "after segment {seq}");
    }
}
