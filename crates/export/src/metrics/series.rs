//! Keeps the series of the metrics that every call records.
//!
//! Otherwise each measurement would build its labels, check their limits, and hash them in the SDK.

use std::collections::HashMap;

use opentelemetry::KeyValue;
use opentelemetry::metrics::{BoundCounter, BoundHistogram, Counter, Histogram};

use super::labels::Labels;
use crate::spans::Attributes;

/// The most series of one metric that are kept at hand. Beyond it, all are looked up afresh.
const MAX_BOUND_SERIES: usize = 1000;

pub trait Instrument {
    type Bound;
    type Value;

    fn bind(&self, labels: &[KeyValue]) -> Self::Bound;

    fn measure(series: &Self::Bound, value: Self::Value);
}

pub struct Series<I: Instrument> {
    instrument: I,
    by_attributes: HashMap<Box<[u8]>, I::Bound>,
}

impl<I: Instrument> Series<I> {
    pub fn of(instrument: I) -> Self {
        Self { instrument, by_attributes: HashMap::new() }
    }

    pub fn measure(&mut self, value: I::Value, attributes: &Attributes, labels: &mut Labels) {
        if let Some(series) = self.by_attributes.get(attributes.encoded()) {
            return I::measure(series, value);
        }
        if self.by_attributes.len() == MAX_BOUND_SERIES {
            self.by_attributes.clear();
        }
        let series = self.instrument.bind(&labels.bounded(attributes));
        I::measure(&series, value);
        self.by_attributes.insert(attributes.encoded().into(), series);
    }
}

impl Instrument for Counter<u64> {
    type Bound = BoundCounter<u64>;
    type Value = u64;

    fn bind(&self, labels: &[KeyValue]) -> Self::Bound {
        Counter::bind(self, labels)
    }

    fn measure(series: &Self::Bound, value: u64) {
        series.add(value);
    }
}

impl Instrument for Histogram<f64> {
    type Bound = BoundHistogram<f64>;
    type Value = f64;

    fn bind(&self, labels: &[KeyValue]) -> Self::Bound {
        Histogram::bind(self, labels)
    }

    fn measure(series: &Self::Bound, value: f64) {
        series.record(value);
    }
}

#[test]
fn no_measurement_is_lost_when_the_series_are_looked_up_afresh() {
    use toolspan_core::record::header::{Header, Target};

    let key = toolspan_core::ids::Key::ZERO;
    let header = Header::new("test".into(), Target::ModelApis, jiff::Timestamp::UNIX_EPOCH, key);
    let registry = prometheus::Registry::new();
    let meters = super::meter::start(&header, None, Some(&registry)).unwrap();
    let mut calls = Series::of(meters.meter.u64_counter("calls").build());
    let mut labels = Labels::default();
    for tool in (0..2 * MAX_BOUND_SERIES).chain([0, 0]) {
        let mut attributes = Attributes::default();
        attributes.set(crate::names::TOOL_NAME, &format!("tool {tool}"));
        calls.measure(1, &attributes, &mut labels);
        assert!(calls.by_attributes.len() <= MAX_BOUND_SERIES);
    }
    let scraped = prometheus::TextEncoder.encode_to_string(&registry.gather()).unwrap();
    let total_of = |tool| scraped.lines().find(|line| line.contains(tool))?.rsplit(' ').next();
    assert_eq!(["tool 0", "tool 1", "_OTHER"].map(total_of), ["3", "1", "1000"].map(Some));
}
