//! Parses the bytes of traffic: HTTP heads and bodies, lines, event streams, WebSocket frames,
//! JSON-RPC and the model APIs.
//!
//! Any input may be malformed or endless. So no parser here may panic, and every buffer has a
//! limit.

pub mod api_head;
pub mod body;
pub mod call_counter;
pub mod caller;
pub mod channels;
pub mod encoding;
pub mod event_stream;
pub mod frame;
pub mod headers;
pub mod heads;
pub mod items;
pub mod json;
pub mod jsonrpc;
pub mod lines;
pub mod mcp_head;
pub mod model;
pub mod oauth;
pub mod salvage;
pub mod shorten;
pub mod skim;
pub mod splice;
pub mod sse;
pub mod traceparent;
pub mod websocket;
