//! Recognises HTTP/1 by the first bytes that a client sends.

use tokio::io::AsyncReadExt;

use super::socket::Socket;

/// A request line that is longer than this is not recognised, and its connection is tunnelled.
const MAX_FIRST_BYTES: usize = 16 << 10;

/// Whether the client begins with a request in plain HTTP. Node sends even those through `CONNECT`.
pub async fn begins_with_request(client: &mut Socket, upstream: &Socket) -> bool {
    if client.received.is_empty() {
        client.received.reserve(MAX_FIRST_BYTES);
        // In some protocols the server speaks first.
        tokio::select! {
            _ = client.tcp.read_buf(&mut client.received) => {}
            () = upstream.speaks() => return false,
        }
    }
    let line = client.received.split(|byte| *byte == b'\r').next().unwrap_or_default();
    starts_like_http(line) && (line.ends_with(b" HTTP/1.1") || line.ends_with(b" HTTP/1.0"))
}

/// Whether `first` can be the start of a request line: a method, a space, and a path.
pub fn starts_like_http(first: &[u8]) -> bool {
    let method = first.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
    method > 0 && matches!(first[method..], [] | [b' '] | [b' ', b'/', ..])
}
