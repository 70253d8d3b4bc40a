//! Writes and reads toolspan's files: recordings, tee logs and the rest of the state folder.
//!
//! This crate is an internal part of the `toolspan` binary. It offers no API to other programs, and
//! any release may change any item in it.

pub mod feed;
pub mod files;
pub mod folder;
mod index;
mod key;
pub mod previous;
pub mod prices;
pub mod progress;
pub mod reader;
pub mod replay;
pub mod retention;
pub mod taps;
pub mod tee;
pub mod writer;
