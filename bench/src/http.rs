//! An HTTP/1.1 server and client with a thread for each connection, and so little else to wait for.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::script::{Message, Script, Turn};

/// TCP, or TLS over it.
pub trait Socket: Read + Write {}

impl<T: Read + Write> Socket for T {}

pub struct Connection {
    stream: BufReader<Box<dyn Socket>>,
    pub head: String,
    pub body: Vec<u8>,
}

impl Connection {
    pub fn new(socket: impl Socket + 'static) -> Self {
        let stream = BufReader::with_capacity(64 << 10, Box::new(socket) as Box<dyn Socket>);
        Self { stream, head: String::new(), body: Vec::new() }
    }

    pub fn output(&mut self) -> &mut Box<dyn Socket> {
        self.stream.get_mut()
    }

    /// Reads a request or a response. `false` if the peer has gone.
    pub fn receive(&mut self) -> Result<bool> {
        self.head.clear();
        self.body.clear();
        while !self.head.ends_with("\r\n\r\n") {
            if self.stream.read_line(&mut self.head).unwrap_or(0) == 0 {
                return Ok(false);
            }
        }
        self.head.make_ascii_lowercase();
        if let Some(length) = self.header("content-length") {
            self.read_body(length.parse()?)?;
        } else if self.header("transfer-encoding").is_some() {
            let mut line = String::new();
            while line != "0\r\n" {
                line.clear();
                self.stream.read_line(&mut line)?;
                self.read_body(u64::from_str_radix(line.trim_end(), 16)?)?;
                self.stream.read_exact(&mut [0; 2])?;
            }
        }
        Ok(true)
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    fn read_body(&mut self, bytes: u64) -> Result<()> {
        let read = self.stream.by_ref().take(bytes).read_to_end(&mut self.body)?;
        ensure!(read as u64 == bytes, "a body broke off");
        Ok(())
    }
}

/// Serves until this program ends.
pub fn listen(
    serve: impl Fn(TcpStream) -> Result<()> + Clone + Send + 'static,
) -> Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let serve = serve.clone();
            thread::spawn(move || stream.set_nodelay(true).map(|()| serve(stream)));
        }
    });
    Ok(address)
}

/// A request that is not the script's closes the connection, which fails the client.
pub fn serve(script: Script, mut connection: Connection) -> Result<()> {
    while connection.receive()? {
        let is_delete = connection.head.starts_with("delete");
        let id = if is_delete { None } else { script.check(&connection.body)? };
        let output = connection.output();
        let Some(id) = id else {
            output.write_all(b"HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n")?;
            continue;
        };
        let replies = script.replies(id);
        if script.is_streamed(id) {
            let mut head = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n";
            for event in replies {
                let size = event.bytes() + "data: \n\n".len();
                let before = format!("{}{size:x}\r\ndata: ", std::mem::take(&mut head));
                event.send(output, &before, "\n\n\r\n")?;
            }
            output.write_all(format!("{head}0\r\n\r\n").as_bytes())?;
        } else {
            let session = match script.turn(id) {
                Turn::Handshake => format!("Mcp-Session-Id: session-{id}\r\n"),
                _ => String::new(),
            };
            let head = format!("HTTP/1.1 200 OK\r\n{session}{}", json_headers(&replies[0]));
            replies[0].send(output, &head, "")?;
        }
    }
    Ok(())
}

fn json_headers(body: &Message) -> String {
    format!("Content-Type: application/json\r\nContent-Length: {}\r\n\r\n", body.bytes())
}

pub fn path(script: Script) -> &'static str {
    if script == Script::Model { "/v1/chat/completions" } else { "/mcp" }
}

pub fn dial(address: impl ToSocketAddrs) -> Result<TcpStream> {
    let stream = TcpStream::connect(address)?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// Makes the calls on so many connections, and gives the seconds that each took.
pub fn call(
    host: &str,
    connect: impl Fn() -> Result<Connection> + Sync,
    script: Script,
    ids: &(impl Fn() -> Option<u64> + Sync),
    connections: usize,
) -> Result<Vec<f64>> {
    let converse = || {
        let mut client = Client { connection: connect()?, host: host.into(), script, session: 0 };
        std::iter::from_fn(ids).map(|id| client.call(id)).collect::<Result<Vec<f64>>>()
    };
    thread::scope(|scope| {
        let threads = Vec::from_iter((0..connections).map(|_| scope.spawn(converse)));
        let times = threads.into_iter().map(|thread| thread.join().expect("a client panicked"));
        Ok(times.collect::<Result<Vec<_>>>()?.concat())
    })
}

struct Client {
    connection: Connection,
    host: String,
    script: Script,
    /// The call that began it.
    session: u64,
}

impl Client {
    fn call(&mut self, id: u64) -> Result<f64> {
        let (script, sent) = (self.script, Instant::now());
        let is_handshake = script.turn(id) == Turn::Handshake;
        // Every connection starts out in the first session, so that one stays.
        if is_handshake && self.session != 0 {
            self.exchange("DELETE", &String::new().into(), true)?;
        }
        let mut body = self.exchange("POST", &script.request(id), !is_handshake)?;
        let (before, after) = if script.is_streamed(id) { ("data: ", "\n\n") } else { ("", "") };
        for reply in script.replies(id) {
            let framed = body.split_off(..before.len() + reply.bytes() + after.len());
            let bare = framed
                .and_then(|it| it.strip_prefix(before.as_bytes())?.strip_suffix(after.as_bytes()));
            reply.check(bare.context("a reply is missing")?)?;
        }
        ensure!(body.is_empty(), "there was more in the response than was asked for");
        if let Some(cancellation) = script.cancellation(id) {
            self.exchange("POST", &cancellation, true)?;
        }
        if is_handshake {
            self.session = id;
        }
        Ok(sent.elapsed().as_secs_f64())
    }

    fn exchange(&mut self, method: &str, body: &Message, in_session: bool) -> Result<&[u8]> {
        let (path, host) = (path(self.script), &self.host);
        let mut head = format!(
            "{method} {path} HTTP/1.1\r\nHost: {host}\r\nAccept: application/json, text/event-stream\r\n"
        );
        if in_session && self.script != Script::Model {
            head += &format!("Mcp-Session-Id: session-{}\r\n", self.session);
        }
        body.send(self.connection.output(), &(head + &json_headers(body)), "")?;
        let is_fine = self.connection.receive()? && self.connection.head.starts_with("http/1.1 20");
        ensure!(is_fine, "the response was {:?}", self.connection.head);
        Ok(&self.connection.body)
    }
}
