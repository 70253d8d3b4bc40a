//! A reverse proxy for one upstream.
//!
//! It streams both ways, never times out an exchange that has begun, and never sends a request twice.

mod body;
mod connection;
mod exchange;
pub mod guard;
pub mod headers;
mod held;
pub mod listener;
mod plain_text;
mod pool;
mod protocol;
mod proxy;
mod send_error;
mod transit;
mod upgraded;
mod upstream;

pub(crate) use self::body::CopiedBody;
pub(crate) use self::exchange::Exchange;
pub use self::exchange::Traffic;
pub(crate) use self::plain_text::own_response;
pub use self::plain_text::plain_text;
pub use self::protocol::{Protocol, StreamRewrite};
pub use self::proxy::Proxy;
pub(crate) use self::transit::{RequestBody, Transit};
pub use self::upstream::Upstream;
