//! Works out from the `OTEL_*` variables where telemetry goes, and how.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use http::{HeaderMap, HeaderName, HeaderValue, Uri};
use opentelemetry_sdk::metrics::Temporality;
use toolspan_core::url::parse_url;
use toolspan_export::otlp::{Closing, Collector, Collectors, MetricsExport, Protocol};
use toolspan_proxy::net::tls::ClientTls;

use super::folders::parse_path;
use super::pem::{read_certificates, read_identity};
use super::sources::Layer;
use super::variable_types::{flag, keyword_list, number, pairs};
use super::variables::{Setting, Variables};

const DEFAULT_TIMEOUT_MS: u64 = 10_000;
/// The delay is short because a host may kill a server soon after its last reply.
const DEFAULT_BATCH_DELAY_MS: u64 = 200;
const DEFAULT_METRICS_INTERVAL: Duration = Duration::from_secs(60);
/// Metrics are also sent this long after they change. A wrapper is often killed before the first
/// interval ends, and metrics cannot be sent later from the recording.
const METRICS_AFTER_CHANGE: Duration = Duration::from_secs(2);
const DEFAULT_BATCH_SPANS: usize = 1024;

/// Returns `None` if the variables turn export off.
///
/// Only `exports_logs` turns logs on or off, because `OTEL_LOGS_EXPORTER` may be meant for the server.
pub fn collectors(
    variables: &Variables,
    exit_wait: Duration,
    exports_logs: bool,
) -> Result<Option<Collectors>> {
    if variables.get(&["OTEL_SDK_DISABLED"], flag)? == Some(true) {
        return Ok(None);
    }
    let traces = Signal { variables, name: "TRACES", export_timeout: "OTEL_BSP_EXPORT_TIMEOUT" }
        .collector()?;
    let batch_delay =
        variables.get(&["OTEL_BSP_SCHEDULE_DELAY"], number)?.unwrap_or(DEFAULT_BATCH_DELAY_MS);
    let batch_spans =
        variables.get(&["OTEL_BSP_MAX_EXPORT_BATCH_SIZE"], number)?.unwrap_or(DEFAULT_BATCH_SPANS);
    let metrics = metrics(variables, traces.as_ref())?;
    let logs = Signal { variables, name: "LOGS", export_timeout: "OTEL_BLRP_EXPORT_TIMEOUT" };
    let logs = exports_logs.then(|| logs.destination()).transpose()?;
    Ok((traces.is_some() || metrics.is_some() || logs.is_some()).then(|| Collectors {
        logs,
        metrics,
        traces,
        batch_delay: Duration::from_millis(batch_delay),
        batch_spans: batch_spans.max(1),
        closing: Closing { silence: exit_wait, retries: false },
    }))
}

fn metrics(variables: &Variables, traces: Option<&Collector>) -> Result<Option<MetricsExport>> {
    let collector =
        Signal { variables, name: "METRICS", export_timeout: "OTEL_METRIC_EXPORT_TIMEOUT" }
            .collector()?;
    // A user who sets an endpoint only for traces does not want metrics sent to the default one.
    let Some(collector) = collector
        .filter(|metrics| !metrics.is_default || traces.is_none_or(|traces| traces.is_default))
    else {
        return Ok(None);
    };
    let temporality =
        variables.get(&["OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE"], |setting| {
            match setting.keyword().as_str() {
                "cumulative" => Ok(Temporality::Cumulative),
                "delta" | "lowmemory" => Ok(Temporality::Delta),
                other => Err(format!("`{other}` is not one of cumulative, delta, lowmemory")),
            }
        })?;
    let interval = variables
        .get(&["OTEL_METRIC_EXPORT_INTERVAL"], number)?
        .filter(|millis| *millis > 0)
        .map(Duration::from_millis);
    Ok(Some(MetricsExport {
        collector,
        temporality: temporality.unwrap_or(Temporality::Cumulative),
        interval: interval.unwrap_or(DEFAULT_METRICS_INTERVAL),
        after_change: interval.is_none().then_some(METRICS_AFTER_CHANGE),
    }))
}

/// Reads the variables of one OTLP signal: traces, metrics or logs.
struct Signal<'a> {
    variables: &'a Variables,
    name: &'static str,
    export_timeout: &'static str,
}

impl Signal<'_> {
    fn collector(&self) -> Result<Option<Collector>> {
        let exporters =
            self.variables.get(&[&format!("OTEL_{}_EXPORTER", self.name)], |setting| {
                keyword_list(setting, "otlp")
            })?;
        (exporters != Some(false)).then(|| self.destination()).transpose()
    }

    fn destination(&self) -> Result<Collector> {
        let protocol = self.get("PROTOCOL", protocol)?.unwrap_or(Protocol::HttpProtobuf);
        let is_insecure = self.get("INSECURE", flag)? == Some(true);
        let named = self.get("ENDPOINT", |setting| self.url(setting, protocol, is_insecure))?;
        let default = match protocol {
            Protocol::Grpc => "http://localhost:4317".into(),
            _ => format!("http://localhost:4318/v1/{}", self.name.to_lowercase()),
        };
        let timeouts =
            [self.get("TIMEOUT", number)?, self.variables.get(&[self.export_timeout], number)?];
        let timeout = timeouts.into_iter().flatten().filter(|millis: &u64| *millis > 0).min();
        Ok(Collector {
            is_default: named.is_none(),
            url: named.map_or_else(|| default.parse(), Ok)?,
            protocol,
            headers: self.headers(protocol, is_insecure)?,
            gzip: self.get("COMPRESSION", |setting| keyword_list(setting, "gzip"))? == Some(true),
            timeout: Duration::from_millis(timeout.unwrap_or(DEFAULT_TIMEOUT_MS)),
            tls: self.tls()?,
        })
    }

    /// Returns the signal's own variable, followed by the general one that it overrides.
    fn names(&self, suffix: &str) -> [String; 2] {
        [
            format!("OTEL_EXPORTER_OTLP_{}_{suffix}", self.name),
            format!("OTEL_EXPORTER_OTLP_{suffix}"),
        ]
    }

    fn get<T>(
        &self,
        suffix: &str,
        parse: impl Fn(&Setting) -> Result<T, String>,
    ) -> Result<Option<T>> {
        self.variables.get(&self.names(suffix).each_ref().map(String::as_str), parse)
    }

    fn all<T>(
        &self,
        suffix: &str,
        parse: impl Fn(&Setting) -> Result<T, String>,
    ) -> Result<Vec<T>> {
        self.variables.all(&self.names(suffix).each_ref().map(String::as_str), parse)
    }

    fn url(&self, setting: &Setting, protocol: Protocol, is_insecure: bool) -> Result<Uri, String> {
        let text = setting.value.trim();
        if protocol == Protocol::Grpc {
            let scheme = if is_insecure { "http" } else { "https" };
            return if text.contains("://") {
                parse_url(text)
            } else {
                parse_url(&format!("{scheme}://{text}"))
            };
        }
        if setting.name.contains(self.name) {
            return parse_url(text);
        }
        parse_url(text)?;
        let (base, query) = text.split_at(text.find('?').unwrap_or(text.len()));
        // Users often paste the traces URL where the base URL belongs.
        let base = base.trim_end_matches('/').trim_end_matches("/v1/traces");
        parse_url(&format!("{base}/v1/{}{query}", self.name.to_lowercase()))
    }

    /// Merges the headers of all layers, so that the endpoint can be a flag while its API key stays
    /// in the config file. If the file has an endpoint too, its headers go only to that endpoint.
    fn headers(&self, protocol: Protocol, is_insecure: bool) -> Result<HeaderMap> {
        let endpoints = self.all("ENDPOINT", |setting| {
            Ok((setting.layer, self.url(setting, protocol, is_insecure).ok()))
        })?;
        let in_force = endpoints.iter().find_map(|(_, url)| url.as_ref()?.authority());
        let in_file = endpoints
            .iter()
            .filter(|(layer, _)| *layer == Layer::File)
            .find_map(|(_, url)| url.as_ref()?.authority());
        let applies = |setting: &Setting| {
            setting.layer != Layer::File || in_file.is_none() || in_file == in_force
        };
        let lists =
            self.all(
                "HEADERS",
                |setting| if applies(setting) { headers(setting) } else { Ok(Vec::new()) },
            )?;
        let mut merged = HeaderMap::new();
        for (name, value) in lists.into_iter().flatten() {
            merged.entry(name).or_insert(value);
        }
        Ok(merged)
    }

    fn tls(&self) -> Result<ClientTls> {
        let path = |setting: &Setting| parse_path(setting.value.trim());
        let roots = self.get("CERTIFICATE", |setting| {
            read_certificates(&path(setting)?).map_err(|error| format!("{error:#}"))
        })?;
        let key: Option<PathBuf> = self.get("CLIENT_KEY", path)?;
        let identity = self.get("CLIENT_CERTIFICATE", |setting| {
            let key = key.as_ref().ok_or("it needs OTEL_EXPORTER_OTLP_CLIENT_KEY too")?;
            read_identity(&path(setting)?, key).map_err(|error| format!("{error:#}"))
        })?;
        Ok(ClientTls { extra_roots: roots.unwrap_or_default(), identity })
    }
}

fn protocol(setting: &Setting) -> Result<Protocol, String> {
    match setting.keyword().as_str() {
        "http/protobuf" | "http" => Ok(Protocol::HttpProtobuf),
        "http/json" => Ok(Protocol::HttpJson),
        "grpc" => Ok(Protocol::Grpc),
        other => Err(format!("`{other}` is not one of http/protobuf, grpc, http/json")),
    }
}

/// The errors never quote a header's value, which is likely to be an API key.
fn headers(setting: &Setting) -> Result<Vec<(HeaderName, HeaderValue)>, String> {
    let pairs = match setting.value.split_once(['=', ':']) {
        Some((name, value)) if setting.is_shorthand => {
            vec![(name.trim().into(), value.trim().into())]
        }
        _ => pairs(setting)?,
    };
    let header = |(name, value): (String, String)| {
        let name: HeaderName =
            name.parse().map_err(|_| "a header's name has a character that HTTP forbids")?;
        let mut value: HeaderValue = value
            .parse()
            .map_err(|_| format!("the value of {name} has a character that HTTP forbids"))?;
        value.set_sensitive(true);
        Ok((name, value))
    };
    pairs.into_iter().map(header).collect()
}
