//! The recording format: one JSON record on each line.
//!
//! The format is public, and `docs/reference/recordings.md` describes it. Fields, record types and
//! enum values may be added, but none may be renamed or given a new meaning.
//!
//! Records also hold a few plain types from other modules: `Api`, `BilledUsage`, `Charges`, `Parameters`,
//! `Platform`, `MessageKind`, `RequestId`, `Step`, `TraceContext`, `Tokens` and the ids. Their serialised forms
//! are part of the format too.
//!
//! A later version may write an enum value that this one does not know, and the record must still
//! be read. So every enum here has a way to handle unknown values, usually a variant called
//! `Unknown`.

pub mod api;
pub mod carry;
mod close;
pub(crate) mod content;
mod defaults;
mod entry;
pub mod header;
pub mod layout;
pub mod message;
pub mod model;
mod oauth;
mod previous;
mod secret_rule;
#[cfg(test)]
mod tests;
mod violation;

pub use self::close::CloseReason;
pub use self::entry::*;
pub use self::oauth::OAuthExchange;
pub use self::previous::{PreviousState, UnconfirmedCall};
pub use self::secret_rule::SecretRule;
pub use self::violation::Violation;
