//! Wires the crates together into a running process. No other folder starts a proxy or an observer.

pub mod agent;
pub mod api_router;
pub mod endpoint;
pub mod listeners;
pub mod notices;
pub mod observer;
pub mod own_spans;
pub mod propagate;
pub mod protocols;
pub mod random;
pub mod sidecar;
