//! Wires the crates together into a running process: listeners, routers, observers and notices.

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
