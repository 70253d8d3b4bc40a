//! Prints a comparison. In every format, text from traffic stays text.

mod json;
mod junit;
mod markdown;
mod outline;
mod text;

pub use self::json::{items_as_json, json};
pub use self::junit::junit;
pub use self::markdown::markdown;
pub use self::text::text;
