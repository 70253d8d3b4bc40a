//! Adds up what a tool, or a whole server, had from the server's own APIs.

use std::collections::BTreeMap;

use serde::Serialize;
use toolspan_core::event::Ending;
use toolspan_core::event::agent::{ModelCall, Totals};
use toolspan_core::event::api::TimeSplit;

/// The most hosts that are listed for one tool. Further ones are added up under one name.
const MAX_HOSTS: usize = 100;
const OTHER_HOSTS: &str = "(other hosts)";

#[derive(Default)]
pub struct ApiTally {
    /// The calls' own time and their unclear time, if any call was watched.
    seconds: Option<(f64, f64)>,
    hosts: BTreeMap<String, HostRow>,
    models: Totals,
}

/// The three parts add up to the time of the tool's calls under `--api-calls`.
#[derive(Serialize)]
pub struct TimeRow {
    pub own_seconds: f64,
    pub api_seconds: f64,
    pub unclear_seconds: f64,
    /// The host that was awaited longest comes first.
    pub hosts: Vec<HostRow>,
}

#[derive(Clone, Default, Serialize)]
pub struct HostRow {
    pub host: String,
    pub seconds: f64,
    /// The requests that were read. A tunnel's requests cannot be counted.
    pub requests: u64,
    pub errors: u64,
}

/// The model calls that a server made itself.
#[derive(Serialize)]
pub struct ModelUseRow {
    pub calls: u64,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
}

impl ApiTally {
    pub fn add_split(&mut self, split: &TimeSplit) {
        let (own, unclear) = self.seconds.get_or_insert_default();
        *own += split.own;
        *unclear += split.unclear;
        for (host, seconds) in &split.apis {
            self.host(host).seconds += seconds;
        }
    }

    pub fn add_call(&mut self, host: &str, is_request: bool, ending: &Ending) {
        let row = self.host(host);
        row.requests += u64::from(is_request);
        row.errors += u64::from(ending.outcome.is_failure());
    }

    pub fn add_model_call(&mut self, call: &ModelCall) {
        self.add_call(&call.request().host, true, &call.ending);
        self.models.add(call);
    }

    pub fn time_row(&self) -> Option<TimeRow> {
        let (own_seconds, unclear_seconds) = self.seconds?;
        let hosts = self.host_rows();
        let api_seconds = hosts.iter().fold(0.0, |sum, host| sum + host.seconds);
        Some(TimeRow { own_seconds, api_seconds, unclear_seconds, hosts })
    }

    pub fn host_rows(&self) -> Vec<HostRow> {
        let mut rows: Vec<_> = self.hosts.values().cloned().collect();
        rows.sort_by(|first, second| second.seconds.total_cmp(&first.seconds));
        rows
    }

    pub fn is_watched(&self) -> bool {
        self.seconds.is_some() || !self.hosts.is_empty()
    }

    pub fn model_row(&self) -> Option<ModelUseRow> {
        (self.models.model_calls > 0).then(|| ModelUseRow {
            calls: self.models.model_calls,
            input_tokens: self.models.known_input(),
            output_tokens: self.models.known_output(),
            cost_usd: self.models.whole_cost(),
        })
    }

    fn host(&mut self, host: &str) -> &mut HostRow {
        let has_room = self.hosts.len() < MAX_HOSTS || self.hosts.contains_key(host);
        let host = if has_room { host } else { OTHER_HOSTS };
        self.hosts
            .entry(host.into())
            .or_insert_with(|| HostRow { host: host.into(), ..HostRow::default() })
    }
}
