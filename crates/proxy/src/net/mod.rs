//! What all network code shares: outbound connections, TLS, proxy variables and the runtime.

pub mod connector;
pub mod proxy_settings;
pub(crate) mod reset;
mod stream;
pub mod tls;

use tokio::runtime::{Builder, Runtime};

pub(crate) use self::stream::Io;

/// Builds a runtime for one thread. Each part that does I/O has its own, so that none can delay another.
pub fn runtime() -> std::io::Result<Runtime> {
    Builder::new_current_thread().enable_all().build()
}
