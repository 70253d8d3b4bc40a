//! Turns a server's log entries into OTLP's log records.

use opentelemetry_proto::tonic::collector::logs::v1::ExportLogsServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, any_value};
use opentelemetry_proto::tonic::logs::v1::{LogRecord, ResourceLogs, ScopeLogs, SeverityNumber};
use toolspan_core::event::log::{ExportedLog, Log};
use toolspan_core::record::header::Header;

use super::batch::encoded_resource_of;
use crate::names;
use crate::spans::Attributes;

pub fn request(header: &Header, log_records: Vec<LogRecord>) -> ExportLogsServiceRequest {
    let scope = InstrumentationScope {
        name: names::SCOPE.into(),
        version: header.version.clone(),
        ..InstrumentationScope::default()
    };
    let scope_logs = vec![ScopeLogs {
        scope: Some(scope),
        log_records,
        schema_url: names::SCOPE_SCHEMA_URL.into(),
    }];
    let logs = ResourceLogs {
        resource: Some(encoded_resource_of(header)),
        scope_logs,
        schema_url: names::RESOURCE_SCHEMA_URL.into(),
    };
    ExportLogsServiceRequest { resource_logs: vec![logs] }
}

pub fn record(ExportedLog { log, call }: ExportedLog) -> LogRecord {
    let mut attributes = Attributes::default();
    attributes.set(names::LOG_SOURCE, log.source());
    attributes.flag(names::PARENT_UNKNOWN, log.is_shared);
    let time = log.time.as_nanosecond().try_into().unwrap_or_default();
    let mut record = LogRecord {
        time_unix_nano: time,
        observed_time_unix_nano: time,
        severity_number: severity(&log).into(),
        severity_text: log.level.unwrap_or_default(),
        body: Some(AnyValue {
            value: Some(any_value::Value::StringValue(log.text.trim_end().into())),
        }),
        attributes: attributes.decode(),
        ..LogRecord::default()
    };
    if let Some(call) = call {
        record.trace_id = call.trace.0.into();
        record.span_id = call.span.0.into();
        record.flags = call.sampled.into();
    }
    record
}

/// MCP's levels are syslog's. Servers write everything to stderr, so an entry there has no severity of its own.
fn severity(log: &Log) -> SeverityNumber {
    match log.level.as_deref() {
        Some("debug") => SeverityNumber::Debug,
        Some("info") => SeverityNumber::Info,
        Some("notice") => SeverityNumber::Info2,
        Some("warning") => SeverityNumber::Warn,
        Some("error") => SeverityNumber::Error,
        Some("critical") => SeverityNumber::Error2,
        Some("alert") => SeverityNumber::Error3,
        Some("emergency") => SeverityNumber::Fatal,
        None if log.error_line().is_some() => SeverityNumber::Error,
        _ => SeverityNumber::Unspecified,
    }
}
