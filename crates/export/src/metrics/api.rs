//! Records the metrics of a wrapped server's own API calls.

use opentelemetry::metrics::{Counter, Histogram, Meter};
use toolspan_core::event::api::{ApiCall, TimeSplit};

use super::labels::Labels;
use crate::names::{self, metric};
use crate::spans::{Attributes, api};

/// The HTTP conventions' buckets, in seconds.
const BUCKETS: [f64; 14] =
    [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1.0, 2.5, 5.0, 7.5, 10.0];

pub struct ApiMetrics {
    request_duration: Histogram<f64>,
    tool_time: Counter<f64>,
}

impl ApiMetrics {
    pub fn new(meter: &Meter) -> Self {
        let (name, description) = metric::API_REQUEST;
        let duration = meter.f64_histogram(name).with_description(description).with_unit("s");
        let (name, description) = metric::TOOL_TIME;
        Self {
            request_duration: duration.with_boundaries(BUCKETS.into()).build(),
            tool_time: meter.f64_counter(name).with_description(description).with_unit("s").build(),
        }
    }

    pub fn record_call(&self, call: &ApiCall, labels: &mut Labels) {
        if call.method().is_some()
            && let Some(seconds) = call.ending.seconds_since(call.activity.began)
        {
            self.request_duration.record(seconds, &labels.bounded(&api::identify(call)));
        }
    }

    pub fn record_split(&self, tool: &str, split: &TimeSplit, labels: &mut Labels) {
        let apis = split.apis.iter().map(|(host, seconds)| ("api", Some(host.as_str()), *seconds));
        let parts =
            [("own", None, split.own), ("unclear", None, split.unclear)].into_iter().chain(apis);
        for (part, host, seconds) in parts.filter(|(.., seconds)| *seconds > 0.0) {
            let mut attributes = Attributes::default();
            attributes.set(names::TIME_PART, part);
            attributes.set(names::TOOL_NAME, tool);
            attributes.text(names::SERVER_ADDRESS, host);
            self.tool_time.add(seconds, &labels.bounded(&attributes));
        }
    }
}
