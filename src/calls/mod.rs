//! Lists recorded calls, and shows one call or trace, as text or as JSON. The page shares its search,
//! and its rules for what is listed.
//!
//! The JSON forms are public: add fields, but never rename one.

pub mod absence;
pub mod attributes;
mod detail;
pub mod grep;
mod list;
mod lookup;
pub mod pairs;
mod row;

pub use self::list::{CallList, Filter};
pub use self::lookup::{IdPrefix, Shown};
