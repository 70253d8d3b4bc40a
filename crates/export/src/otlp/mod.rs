//! Sends one OTLP request, and reports what the collector did with it.
//!
//! The messages and the gRPC client are the official generated ones. The SDK's exporter is not
//! used, because it reports a partial success as a success, and any failure as a string. Delivery
//! has to know exactly what was accepted and whether to try again.

pub mod batch;
mod error;
mod grpc;
mod http;
mod json;
pub mod logs;
mod settings;
mod signal;
mod transport;

pub use self::error::{Cause, ExportError};
pub use self::settings::{Closing, Collector, Collectors, MetricsExport, Protocol};
pub use self::signal::{Acknowledgement, Signal};
pub use self::transport::{NetworkTransport, Transport};
