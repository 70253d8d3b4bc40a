//! Reads the traffic of model APIs.
//!
//! `call` records one model call, and knows nothing of HTTP. `exchange` feeds it from the two bodies
//! of an HTTP exchange. `socket` reads the frames of a WebSocket, and `socket_calls` feeds many calls
//! from its messages.

mod call;
mod chunk_times;
mod exchange;
mod held_input;
mod known_messages;
mod layout;
mod socket;
mod socket_calls;

pub use self::call::ModelCalls;
pub use self::exchange::ModelExchange;
pub use self::socket::ModelSocket;
pub use self::socket_calls::Handshake;
