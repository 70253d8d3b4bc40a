//! Reads the requests and replies of the model APIs into types that they all share.
//!
//! A request becomes a [`Prompt`], and a response is collected in a [`Reply`]. Each API has a module
//! that knows its JSON, and `dispatch` picks the module. Unknown fields and events are never errors.

mod anthropic;
mod api;
pub mod bedrock;
pub mod cache;
mod chat;
mod chat_calls;
mod converse;
mod dispatch;
mod gemini;
mod head;
mod message;
mod prompt;
mod reply;
mod responses;
mod route;
pub mod servers;
mod tools;
mod usage;

pub use self::api::{Api, Platform};
pub use self::bedrock::BedrockHead;
pub use self::head::ModelHead;
pub use self::message::{ModelMessage, Part, RequestedTool};
pub use self::prompt::{MAX_STOP_SEQUENCES, Parameters, Prompt};
pub use self::reply::Reply;
pub use self::route::Route;
pub use self::tools::ToolDefinition;
pub use self::usage::{BilledUsage, Charges, ExtraPass};
