//! Compares a server's surface or traffic with an earlier one, or with limits.
//!
//! Each comparison gives a [`Comparison`], and `render/` has one file for each way to print that.

pub mod alternatives;
pub mod gate;
mod keywords;
mod model;
pub mod render;
pub mod replay;
mod schema;
mod shape;
pub mod surface;
#[cfg(test)]
mod tests;
pub mod traffic;

pub use self::model::{Comparison, Item, Level};
