//! A TCP connection that some bytes have already been read from, and the tunnel between two of them.

use std::io::{self, Cursor};

use tokio::io::{
    AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy_bidirectional_with_sizes, join, split,
};
use tokio::net::TcpStream;
use toolspan_core::observation::Direction;

use super::report::Report;
use crate::net::Io;

/// The size of each direction's buffer. A smaller one slows large downloads.
const TUNNEL_BUFFER_BYTES: usize = 128 << 10;

pub struct Socket {
    pub tcp: TcpStream,
    /// The bytes that have been read from it, but not passed on.
    pub received: Vec<u8>,
}

impl From<TcpStream> for Socket {
    fn from(tcp: TcpStream) -> Self {
        Self { tcp, received: Vec::new() }
    }
}

impl Socket {
    /// A stream that begins with the bytes already read.
    pub fn rewound(self) -> impl Io {
        // An owned half would end the stream when it is dropped, and so forestall a reset.
        let (reader, writer) = split(self.tcp);
        join(Cursor::new(self.received).chain(reader), writer)
    }

    /// Completes when the peer has sent something, or has closed the connection.
    pub async fn speaks(&self) {
        if self.received.is_empty() {
            _ = self.tcp.peek(&mut [0]).await;
        }
    }
}

/// Copies both ways without reading. An end of input is passed on, and so is a reset.
pub async fn tunnel(mut client: Socket, mut upstream: Socket, report: &Report) {
    let copied = async {
        report.passed(Direction::Request, client.received.len());
        upstream.tcp.write_all(&client.received).await?;
        report.passed(Direction::Response, upstream.received.len());
        client.tcp.write_all(&upstream.received).await?;
        copy_both_ways(client.tcp.split(), upstream.tcp.split(), report).await
    };
    if copied.await.is_err() {
        _ = client.tcp.set_zero_linger();
        _ = upstream.tcp.set_zero_linger();
    }
}

/// Each side is given as its two halves.
pub async fn copy_both_ways(
    client: (impl AsyncRead + Unpin, impl AsyncWrite + Unpin),
    upstream: (impl AsyncRead + Unpin, impl AsyncWrite + Unpin),
    report: &Report,
) -> io::Result<()> {
    let mut client = join(report.reader(client.0, Direction::Request), client.1);
    let mut upstream = join(report.reader(upstream.0, Direction::Response), upstream.1);
    let size = TUNNEL_BUFFER_BYTES;
    copy_bidirectional_with_sizes(&mut client, &mut upstream, size, size).await.map(drop)
}
