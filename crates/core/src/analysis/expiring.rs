//! A map in which each entry has a deadline.
//!
//! The owner takes entries out with `pop_due`: those whose deadline has passed, and the earliest ones
//! while the map is over its limit. The order is the same every time, so events are too.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeBounds;

use jiff::Timestamp;

/// The most entries that each table of MCP traffic keeps.
pub const MAX_ENTRIES: usize = 20_000;

pub struct Expiring<K, V> {
    limit: usize,
    /// Says how much of the limit a value takes. It is asked once, when the value is inserted.
    weigh: fn(&V) -> usize,
    weight: usize,
    entries: BTreeMap<K, Entry<V>>,
    deadlines: BTreeSet<(Timestamp, K)>,
}

struct Entry<V> {
    deadline: Timestamp,
    weight: usize,
    value: V,
}

impl<K: Ord + Clone, V> Expiring<K, V> {
    pub fn new(limit: usize) -> Self {
        Self::weighed(limit, |_| 1)
    }

    pub fn weighed(limit: usize, weigh: fn(&V) -> usize) -> Self {
        Self { limit, weigh, weight: 0, entries: BTreeMap::new(), deadlines: BTreeSet::new() }
    }

    pub fn insert(&mut self, key: K, value: V, deadline: Timestamp) {
        self.remove(&key);
        self.deadlines.insert((deadline, key.clone()));
        let weight = (self.weigh)(&value);
        self.weight += weight;
        self.entries.insert(key, Entry { deadline, weight, value });
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.weight >= self.limit
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.entries.get(key).map(|entry| &entry.value)
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.entries.get_mut(key).map(|entry| &mut entry.value)
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let (key, Entry { deadline, weight, value }) = self.entries.remove_entry(key)?;
        self.weight -= weight;
        self.deadlines.remove(&(deadline, key));
        Some(value)
    }

    pub fn first_key_in(&self, keys: impl RangeBounds<K>) -> Option<K> {
        Some(self.entries.range(keys).next()?.0.clone())
    }

    pub fn remove_first_in(&mut self, keys: impl RangeBounds<K>) -> Option<V> {
        let key = self.first_key_in(keys)?;
        self.remove(&key)
    }

    /// Takes the entry that is next to leave, if it is due or the map is over its limit.
    pub fn pop_due(&mut self, now: Timestamp) -> Option<(K, V)> {
        let is_over = self.weight > self.limit;
        let (_, key) =
            self.deadlines.first().filter(|(deadline, _)| is_over || *deadline <= now)?.clone();
        self.remove(&key).map(|value| (key, value))
    }

    /// Drops every entry that [`Self::pop_due`] would give.
    pub fn drop_due(&mut self, now: Timestamp) {
        while self.pop_due(now).is_some() {}
    }

    /// Takes the entry with the earliest deadline, whether or not it is due.
    pub fn pop_next(&mut self) -> Option<(K, V)> {
        self.pop_due(Timestamp::MAX)
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = &V> {
        self.entries.values().map(|entry| &entry.value)
    }

    pub fn next_deadline(&self) -> Option<Timestamp> {
        self.deadlines.first().map(|(deadline, _)| *deadline)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, Timestamp, &V)> {
        self.entries.iter().map(|(key, entry)| (key, entry.deadline, &entry.value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_leave_when_due_or_crowded_out() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut map = Expiring::new(2);
        map.insert('a', (), at(1));
        map.insert('b', (), at(2));
        map.insert('a', (), at(3));
        assert_eq!(map.pop_due(at(1)), None);
        map.insert('c', (), at(4));
        assert_eq!(map.pop_due(at(1)), Some(('b', ())));
        assert_eq!(map.next_deadline(), Some(at(3)));
        assert_eq!(map.pop_due(at(3)), Some(('a', ())));
    }
}
