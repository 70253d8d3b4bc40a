//! Arithmetic on wall-clock times.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;

/// Gives 0 if `end` is before `start`, which happens when the clock is set back.
pub fn seconds_between(start: Timestamp, end: Timestamp) -> f64 {
    end.duration_since(start).as_secs_f64().max(0.0)
}

/// Gives `None` if `end` is before `start`. The clock was set back then, by an unknown amount.
pub fn known_seconds(start: Timestamp, end: Timestamp) -> Option<f64> {
    (start <= end).then(|| seconds_between(start, end))
}

/// Divides the time from `start` to `end` among parts that each have some stretches of it, and gives the seconds
/// of each. The seconds that no part has are under `None`.
///
/// Where stretches overlap, the parts with the lowest `rank` share the time equally.
pub fn divide<P: Ord + Copy>(
    (start, end): (Timestamp, Timestamp),
    stretches: impl Iterator<Item = (Timestamp, Timestamp, P)>,
    rank: impl Fn(&P) -> u8,
) -> BTreeMap<Option<P>, f64> {
    let end = end.max(start);
    let mut edges = vec![(end, None, 0)];
    for (began, ended, part) in stretches {
        let began = began.clamp(start, end);
        edges.extend([(began, Some(part), 1), (ended.clamp(began, end), Some(part), -1)]);
    }
    edges.sort_by_key(|(time, ..)| *time);
    let (mut seconds, mut open, mut reached) = (BTreeMap::new(), BTreeMap::<P, i32>::new(), start);
    for (time, part, change) in edges {
        if time > reached {
            let best = open.keys().map(&rank).min();
            let mut owners: Vec<_> = open
                .keys()
                .filter(|part| Some(rank(part)) == best)
                .map(|part| Some(*part))
                .collect();
            if owners.is_empty() {
                owners.push(None);
            }
            for owner in &owners {
                *seconds.entry(*owner).or_default() +=
                    seconds_between(reached, time) / owners.len() as f64;
            }
            reached = time;
        }
        if let Some(part) = part {
            *open.entry(part).or_default() += change;
            open.retain(|_, count| *count != 0);
        }
    }
    seconds
}

/// Jaeger rounds a span's start and its duration to microseconds separately. With finer times, that
/// can put a child outside its parent.
pub fn whole_microseconds(time: Timestamp) -> Timestamp {
    Timestamp::from_microsecond(time.as_microsecond()).unwrap_or(time)
}

/// Converts `time`, and clamps it to the range of OTLP's 64 bits of nanoseconds. A time outside
/// that range would wrap around.
pub fn system_time(time: Timestamp) -> SystemTime {
    let nanoseconds = time.as_nanosecond().clamp(0, u64::MAX.into()) as u64;
    SystemTime::UNIX_EPOCH + Duration::from_nanos(nanoseconds)
}

#[test]
fn a_time_outside_the_range_of_otlp_is_clamped() {
    let since_epoch = |time| system_time(time).duration_since(SystemTime::UNIX_EPOCH).unwrap();
    let nanoseconds = [Timestamp::MIN, Timestamp::MAX].map(|time| since_epoch(time).as_nanos());
    assert_eq!(nanoseconds, [0, u64::MAX.into()]);
}
