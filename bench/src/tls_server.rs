//! An HTTPS server that streams a model's reply, or sends a large download.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

pub const EVENTS: usize = 1000;
pub const DOWNLOAD_BYTES: usize = 1 << 30;
/// A model sends a few hundred events a second at most.
const EVENT_INTERVAL: Duration = Duration::from_millis(2);
const EVENT: &str = r#"data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"word "}}"#;

pub struct TlsServer {
    pub port: u16,
    pub certificate_pem: String,
    /// When each event was about to be written.
    pub event_times: Receiver<Instant>,
}

impl TlsServer {
    /// Serves one connection at a time, until this program ends. A POST gets the stream.
    pub fn start() -> Result<Self> {
        let (config, certificate_pem) = self_signed()?;
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let (port, (times, event_times)) = (listener.local_addr()?.port(), channel());
        thread::spawn(move || {
            for tcp in listener.incoming().flatten() {
                _ = serve(tcp, config.clone(), &times);
            }
        });
        Ok(Self { port, certificate_pem, event_times })
    }
}

/// A server's settings for `localhost` and `127.0.0.1`, and its certificate as PEM.
pub fn self_signed() -> Result<(Arc<ServerConfig>, String)> {
    let made = rcgen::generate_simple_self_signed(["localhost".into(), "127.0.0.1".into()])?;
    let key = PrivatePkcs8KeyDer::from(made.signing_key).into();
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![made.cert.der().clone()], key)?;
    Ok((Arc::new(config), made.cert.pem()))
}

#[expect(deprecated, reason = "it is the provider that toolspan is built with")]
pub fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

fn serve(tcp: TcpStream, config: Arc<ServerConfig>, times: &Sender<Instant>) -> Result<()> {
    tcp.set_nodelay(true)?;
    let mut stream = StreamOwned::new(ServerConnection::new(config)?, tcp);
    let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).concat();
    if head.starts_with("POST") {
        stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")?;
        let event = format!("{EVENT}\n\n");
        for _ in 0..EVENTS {
            thread::sleep(EVENT_INTERVAL);
            times.send(Instant::now())?;
            stream.write_all(event.as_bytes())?;
        }
    } else {
        write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: {DOWNLOAD_BYTES}\r\n\r\n")?;
        let block = vec![0; 64 << 10];
        for _ in 0..DOWNLOAD_BYTES / block.len() {
            stream.write_all(&block)?;
        }
    }
    stream.conn.send_close_notify();
    Ok(stream.flush()?)
}
