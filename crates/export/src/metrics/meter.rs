//! Sets up the SDK's meter, with one reader for pushing over OTLP and one for Prometheus to scrape.

use std::sync::{Arc, Weak};
use std::time::Duration;

use opentelemetry::metrics::{Meter, MeterProvider};
use opentelemetry::{InstrumentationScope, Key};
use opentelemetry_prometheus::ResourceSelector;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::metrics::data::ResourceMetrics;
use opentelemetry_sdk::metrics::reader::MetricReader;
use opentelemetry_sdk::metrics::{
    Instrument, InstrumentKind, ManualReader, Pipeline, SdkMeterProvider, Stream, Temporality,
};
use toolspan_core::record::header::Header;

use crate::names;
use crate::otlp::batch::resource_of;

/// This leaves room for every tool with every outcome. The SDK merges any further series into one.
const MAX_SERIES_PER_METRIC: usize = 10_000;

/// Collects on demand, so that pushing keeps to our deadlines. At exit, the SDK's periodic reader
/// would wait five seconds for a hung collector, whatever its settings.
#[derive(Clone, Debug)]
pub struct PushReader {
    reader: Arc<ManualReader>,
    /// Dropping the provider would shut the reader down.
    _provider: Option<SdkMeterProvider>,
}

impl PushReader {
    pub fn request(&self) -> Option<ExportMetricsServiceRequest> {
        let mut metrics = ResourceMetrics::default();
        self.reader.collect(&mut metrics).ok().map(|()| (&metrics).into())
    }
}

pub struct Meters {
    pub meter: Meter,
    pub push: Option<PushReader>,
    /// Scraping works for as long as this lives.
    pub provider: SdkMeterProvider,
}

/// Gives `None` if metrics are neither pushed nor scraped.
pub fn start(
    header: &Header,
    push: Option<Temporality>,
    scrape: Option<&prometheus::Registry>,
) -> Option<Meters> {
    if push.is_none() && scrape.is_none() {
        return None;
    }
    let mut builder = SdkMeterProvider::builder().with_resource(resource_of(header)).with_view(
        |_: &Instrument| {
            Stream::builder().with_cardinality_limit(MAX_SERIES_PER_METRIC).build().ok()
        },
    );
    let reader = push
        .map(|temporality| Arc::new(ManualReader::builder().with_temporality(temporality).build()));
    if let Some(reader) = reader.clone() {
        builder = builder.with_reader(PushReader { reader, _provider: None });
    }
    if let Some(registry) = scrape {
        // Scraped metrics get the same labels as pushed ones, so that one dashboard serves both.
        let promoted = [names::SERVICE_NAME, names::SERVICE_INSTANCE_ID].map(Key::from_static_str);
        let exporter = opentelemetry_prometheus::exporter()
            .with_registry(registry.clone())
            .with_resource_selector(ResourceSelector::KeyAllowList(promoted.into()));
        builder = builder.with_reader(exporter.build().ok()?);
    }
    let provider = builder.build();
    let meter = provider.meter_with_scope(
        InstrumentationScope::builder(names::SCOPE)
            .with_version(header.version.clone())
            .with_schema_url(names::SCOPE_SCHEMA_URL)
            .build(),
    );
    Some(Meters {
        meter,
        push: reader.map(|reader| PushReader { reader, _provider: Some(provider.clone()) }),
        provider,
    })
}

impl MetricReader for PushReader {
    fn register_pipeline(&self, pipeline: Weak<Pipeline>) {
        self.reader.register_pipeline(pipeline);
    }

    fn collect(&self, metrics: &mut ResourceMetrics) -> OTelSdkResult {
        self.reader.collect(metrics)
    }

    fn force_flush(&self) -> OTelSdkResult {
        self.reader.force_flush()
    }

    fn shutdown_with_timeout(&self, timeout: Duration) -> OTelSdkResult {
        self.reader.shutdown_with_timeout(timeout)
    }

    fn temporality(&self, kind: InstrumentKind) -> Temporality {
        self.reader.temporality(kind)
    }
}
