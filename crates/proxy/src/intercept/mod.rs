//! An HTTPS proxy for one child process. It opens the TLS connections to a few named hosts, and
//! tunnels all others unread.
//!
//! `front` answers `CONNECT`, and `dial` connects to its target. `opening` then decides between a tunnel
//! and an opened connection, whose requests `relay` passes on. Whenever a connection cannot be opened, it
//! becomes a tunnel, so that the client gets what it would have got without toolspan.
//!
//! For a wrapped server, the proxy also gives a `report` of each connection, and reads `plain` HTTP.

mod authority;
mod dial;
mod front;
mod hello;
mod host_log;
mod host_pattern;
mod opening;
mod plain;
mod relay;
mod report;
mod router;
mod socket;

pub use self::authority::Authority;
pub use self::dial::Dialer;
pub use self::front::{HttpsProxy, Settings};
pub use self::host_log::{HostLog, Obstacle};
pub use self::host_pattern::HostPattern;
pub use self::router::{Route, Router};
