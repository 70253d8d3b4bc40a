//! A remote MCP server on a host that `toolspan agent` opens, and the way to it through the HTTPS proxy.
//!
//! The agent's host is a shell that only prints the proxy's variables, and waits. The calls are made from here.

use std::fs;
use std::io::{self, BufRead, BufReader, IoSlice, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, ServerConnection, StreamOwned};

use crate::http::{self, Connection};
use crate::process::Process;
use crate::script::Script;
use crate::tls_server::{provider, self_signed};

const HOST_SCRIPT: &str = r#"echo "$HTTPS_PROXY"; echo "$SSL_CERT_FILE"; read _ || true"#;

pub struct Tunnel {
    pub process: Process,
    /// The remote server's host and port.
    pub target: String,
    proxy: String,
    credentials: String,
    tls: Arc<ClientConfig>,
}

impl Tunnel {
    /// `agent` is `toolspan agent` with its options.
    pub fn start(mut agent: Command, script: Script, home: &Path) -> Result<Self> {
        let (config, certificate) = self_signed()?;
        let server = http::listen(move |tcp| {
            let tls = StreamOwned::new(ServerConnection::new(config.clone())?, tcp);
            http::serve(script, Connection::new(OneRecord(tls)))
        })?;
        fs::write(home.join("root.pem"), certificate)?;
        agent.env("SSL_CERT_FILE", home.join("root.pem"));
        agent.args(["--intercept=localhost", "--", "/bin/sh", "-c", HOST_SCRIPT]);
        let mut process = Process::spawn(agent.stdin(Stdio::piped()).stdout(Stdio::piped()))?;

        let mut lines = BufReader::new(process.0.stdout.take().context("piped")?).lines();
        let mut variable = || anyhow::Ok(lines.next().context("the host did not start")??);
        let (url, bundle) = (variable()?, variable()?);
        let (credentials, proxy) =
            url.trim_start_matches("http://").split_once('@').context(url.clone())?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_file_iter(bundle)?.flatten());
        let tls = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self {
            process,
            target: format!("localhost:{}", server.port()),
            proxy: proxy.trim_end_matches('/').into(),
            credentials: BASE64_STANDARD.encode(credentials),
            tls: tls.into(),
        })
    }

    pub fn connect(&self) -> Result<Connection> {
        let Self { target, credentials, .. } = self;
        let tcp = http::dial(&self.proxy)?;
        let mut plain = Connection::new(TcpStream::try_clone(&tcp)?);
        let request = format!(
            "CONNECT {target} HTTP/1.1\r\nHost: {target}\r\nProxy-Authorization: Basic {credentials}\r\n\r\n"
        );
        plain.output().write_all(request.as_bytes())?;
        let is_open = plain.receive()? && plain.head.starts_with("http/1.1 200");
        ensure!(is_open, "the proxy answered {:?}", plain.head);
        let tls = ClientConnection::new(self.tls.clone(), "localhost".try_into()?)?;
        Ok(Connection::new(OneRecord(StreamOwned::new(tls, tcp))))
    }
}

/// Joins a message's parts, which a TLS stream would send one by one.
struct OneRecord<T>(T);

impl<T: Read> Read for OneRecord<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl<T: Write> Write for OneRecord<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn write_vectored(&mut self, parts: &[IoSlice]) -> io::Result<usize> {
        self.write(&Vec::from_iter(parts.iter().map(|part| &**part)).concat())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
