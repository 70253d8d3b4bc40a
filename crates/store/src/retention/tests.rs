//! What a sweep deletes, and what it leaves.

use toolspan_core::ids::RecordingId;

use super::*;

const HOUR: Duration = Duration::from_secs(3600);

fn recording(store: &Store, hours_old: &[u32]) -> (Recording, fs::File) {
    let (recording, lock) = store
        .create_recording(RecordingId([store.recordings().len() as u8; 8]), jiff::Timestamp::now())
        .unwrap();
    for (index, hours) in (0..).zip(hours_old) {
        let mut file = recording.create_segment(index * 10).unwrap();
        file.write_all(&[b'\n'; 100_000]).unwrap();
        file.set_modified(SystemTime::now() - HOUR * *hours).unwrap();
    }
    (recording, lock)
}

#[test]
fn old_segments_are_deleted_but_not_one_in_use_or_foreign_files() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store(folder.path().into());
    let (dead, _) = recording(&store, &[9, 8]);
    let (live, _lock) = recording(&store, &[9, 8]);
    let foreign = store.0.join("runs/mine");
    fs::create_dir(&foreign).unwrap();
    let mut unsent = 0;
    Retention::new(Duration::ZERO, u64::MAX).sweep(&store, |_, _, _| unsent += 1);
    assert!(!dead.0.exists() && foreign.exists());
    assert_eq!(live.segments().iter().map(|segment| segment.after_seq).collect::<Vec<_>>(), [10]);
    assert_eq!(unsent, 2);
}

#[test]
fn small_recordings_count_by_their_disk_use() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store(folder.path().into());
    let (oldest_unsent, _) = recording(&store, &[0]);
    for _ in 0..100 {
        let (small, _) = recording(&store, &[]);
        small.create_segment(0).unwrap().write_all(b"\n").unwrap();
        small.set_sent(EventOffset::END).unwrap();
    }
    Retention::new(HOUR, 500_000).sweep(&store, |_, _, _| {});
    assert!((450_000..=500_000).contains(&bytes_under(&store.runs())));
    assert!(oldest_unsent.0.exists());
}

#[test]
fn a_sweep_leaves_room_for_every_writers_next_segment() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store(folder.path().into());
    let _running = [(); 10].map(|()| recording(&store, &[0; 5]));
    let retention = Retention::new(HOUR, 4_000_000);
    assert_eq!(retention.sweep(&store, |_, _, _| {}), 10);
    let growth = retention.segment_bytes + 9 * retention.segment_bytes_among(10);
    assert!((3_000_000..=4_000_000).contains(&(bytes_under(&store.runs()) + growth)));
}

#[test]
fn short_runs_cannot_defer_their_sweeps_for_ever() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store(folder.path().into());
    let (own, _lock) = recording(&store, &[0]);
    let retention = Retention::new(HOUR, 8_000_000);
    let deferred = [(); 6].map(|()| retention.try_defer_sweep(&store, &own));
    assert_eq!(deferred, [true, true, false, true, true, false]);
}

#[test]
fn delivered_segments_are_deleted_before_unsent_ones() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store(folder.path().into());
    let (older_unsent, _) = recording(&store, &[3]);
    let (delivered, _) = recording(&store, &[2, 1]);
    delivered.set_sent(EventOffset::END).unwrap();
    Retention::new(24 * HOUR, 250_000)
        .sweep(&store, |_, _, _| panic!("an unsent segment was deleted"));
    assert_eq!((older_unsent.segments().len(), delivered.segments().len()), (1, 1));
}

#[test]
fn an_index_counts_towards_the_limit_and_goes_with_its_segment() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store(folder.path().into());
    let (recording, _) = recording(&store, &[2, 1]);
    let sweep = || Retention::new(24 * HOUR, 300_000).sweep(&store, |_, _, _| {});
    sweep();
    assert_eq!(recording.segments().len(), 2);
    let index = index_path(&recording.segments()[0].path);
    fs::write(&index, [0; 100_000]).unwrap();
    sweep();
    assert!(recording.segments().len() == 1 && !index.exists());
}
