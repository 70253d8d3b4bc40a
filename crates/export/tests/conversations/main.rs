//! Conversations in, spans out.

mod agent_runs;
mod api_calls;
mod attribution;
mod cache;
mod clouds;
mod context;
mod conventions;
mod correlation;
mod decoding;
mod findings;
mod hosts;
mod http_exchanges;
mod legal_http;
mod legal_traffic;
mod logs;
mod model_calls;
mod multi_step;
mod observed;
mod overload;
mod provider_quirks;
mod recordings;
mod sockets;
mod spans;
mod tasks;

use jiff::SignedDuration;
use serde_json::{Value, json};
use toolspan_core::event::Problem;
use toolspan_core::record::message::Side;
use toolspan_core::testing::*;

use self::observed::{Observed, attribute};

type Transcript = toolspan_core::testing::Transcript<Observed>;

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";

fn traceparent(span: u64) -> String {
    format!("00-{TRACE}-{span:016x}-01")
}
