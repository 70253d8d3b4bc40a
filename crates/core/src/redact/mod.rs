//! Masks credentials in text, JSON and command lines, and leaves ordinary values alone.
//!
//! A credential is recognised by its shape (`patterns`), by the name that it is given (`named`), or
//! because its value is known (`known`).
//! [`Redactor`] has a method for each kind of input.

mod assigned;
mod command;
mod flags;
mod forms;
mod json;
mod known;
mod leaks;
mod mask;
mod named;
mod names;
mod patterns;
mod proxy_secret;
mod redactor;
mod regexes;
mod search;
mod tables;
mod values;

pub use self::known::KnownSecrets;
pub use self::mask::MASK;
pub use self::names::{is_credential_flag, is_credential_name};
pub use self::proxy_secret::proxy_credentials;
pub use self::redactor::Redactor;

#[cfg(test)]
mod everyday;
#[cfg(test)]
mod tests;
