//! What differs between OTLP's signals: traces, metrics and logs.

use opentelemetry_proto::tonic::collector::logs::v1::{
    ExportLogsServiceRequest, ExportLogsServiceResponse,
};
use opentelemetry_proto::tonic::collector::metrics::v1::{
    ExportMetricsServiceRequest, ExportMetricsServiceResponse,
};
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceResponse;
use serde::Serialize;

use super::batch::SpanRequest;

/// The export request of one signal.
pub trait Signal: prost::Message + Serialize + Clone + 'static {
    type Reply: prost::Message + Default + 'static;
    const GRPC_PATH: &str;
    /// The field of a partial success that counts what was rejected, by its JSON and protobuf names.
    const REJECTED_FIELD: [&str; 2];

    fn acknowledgement(reply: Self::Reply) -> Acknowledgement;
}

/// The collector's answer to a request that it accepted, in whole or in part.
#[derive(Debug, Default)]
pub struct Acknowledgement {
    /// How many spans, data points or log records the collector rejected. OTLP forbids sending them again.
    pub rejected: usize,
    /// The collector's reason for rejecting them.
    pub reason: String,
}

impl Signal for SpanRequest {
    type Reply = ExportTraceServiceResponse;
    const GRPC_PATH: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
    const REJECTED_FIELD: [&str; 2] = ["rejectedSpans", "rejected_spans"];

    fn acknowledgement(reply: Self::Reply) -> Acknowledgement {
        let partial = reply.partial_success.unwrap_or_default();
        Acknowledgement {
            rejected: partial.rejected_spans.try_into().unwrap_or(0),
            reason: partial.error_message,
        }
    }
}

impl Signal for ExportMetricsServiceRequest {
    type Reply = ExportMetricsServiceResponse;
    const GRPC_PATH: &str = "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export";
    const REJECTED_FIELD: [&str; 2] = ["rejectedDataPoints", "rejected_data_points"];

    fn acknowledgement(reply: Self::Reply) -> Acknowledgement {
        let partial = reply.partial_success.unwrap_or_default();
        Acknowledgement {
            rejected: partial.rejected_data_points.try_into().unwrap_or(0),
            reason: partial.error_message,
        }
    }
}

impl Signal for ExportLogsServiceRequest {
    type Reply = ExportLogsServiceResponse;
    const GRPC_PATH: &str = "/opentelemetry.proto.collector.logs.v1.LogsService/Export";
    const REJECTED_FIELD: [&str; 2] = ["rejectedLogRecords", "rejected_log_records"];

    fn acknowledgement(reply: Self::Reply) -> Acknowledgement {
        let partial = reply.partial_success.unwrap_or_default();
        Acknowledgement {
            rejected: partial.rejected_log_records.try_into().unwrap_or(0),
            reason: partial.error_message,
        }
    }
}
