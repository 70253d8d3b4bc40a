//! Lists recorded calls, and shows one call or trace, as text or as JSON.
//!
//! The JSON forms are public: add fields, but never rename one.

mod detail;
mod list;
mod lookup;
mod row;

pub use self::list::{CallList, Filter};
pub use self::lookup::{IdPrefix, Shown};
