//! Makes a child process trust toolspan's HTTPS proxy, and makes the proxy trust what the child did.

mod bundles;
mod roots;

pub use self::bundles::Bundles;
pub use self::roots::Roots;
