//! What stands between client and server: toolspan or its baseline, on either transport.

use std::fs::{self, File};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::ops::Range;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::http::Connection;
use crate::process::{Gauges, Process};
use crate::script::Script;
use crate::sink::Sink;
use crate::tunnel::Tunnel;
use crate::{http, stdio};

const START_LIMIT: Duration = Duration::from_secs(30);

/// One process, in the foreground, with no buffering, and with connections to the upstream kept.
const NGINX_CONFIG: &str = "
    daemon off; master_process off; pid nginx.pid; error_log stderr;
    events { worker_connections 1024; }
    http {
        access_log off; keepalive_requests 100000000;
        client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
        upstream server { server UPSTREAM; keepalive 64; keepalive_requests 100000000; }
        server {
            listen LISTEN;
            location / {
                proxy_pass http://server; proxy_http_version 1.1; proxy_set_header Connection '';
                proxy_buffering off; proxy_request_buffering off;
                proxy_buffer_size 64k; proxy_buffers 4 64k; proxy_busy_buffers_size 128k;
            }
        }
    }";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Transport {
    Stdio,
    Http,
    /// A remote server, through the HTTPS proxy of `toolspan agent`
    Https,
}

pub struct Toolspan<'a> {
    pub binary: &'a Path,
    pub sink: &'a Sink,
    pub options: &'a [&'a str],
}

pub struct Subject {
    link: Link,
    script: Script,
    /// Its home and working folder. `stderr.log` in it has toolspan's notices.
    pub home: Arc<TempDir>,
    /// How many the HTTP server has accepted.
    pub connections: Arc<AtomicU64>,
}

enum Link {
    Pipes(stdio::Client),
    Port(Process, SocketAddr),
    Tunnel(Tunnel),
}

impl Subject {
    /// With no `toolspan`, the baseline.
    pub fn start(transport: Transport, script: Script, toolspan: Option<Toolspan>) -> Result<Self> {
        let (home, connections) = (tempfile::tempdir()?, Arc::<AtomicU64>::default());
        let log = || File::create(home.path().join("stderr.log"));
        let link = match (transport, toolspan) {
            (Transport::Stdio, None) => {
                Link::Pipes(stdio::Client::start(stdio::role("relay", script)?, script)?)
            }
            (Transport::Stdio, Some(toolspan)) => {
                let (mut command, server) =
                    (toolspan.command(None, home.path()), stdio::role("server", script)?);
                command.arg("--").arg(server.get_program()).args(server.get_args());
                command.stderr(log()?);
                Link::Pipes(stdio::Client::start(command, script)?)
            }
            (Transport::Http, toolspan) => {
                let accepted = connections.clone();
                let upstream = http::listen(move |tcp| {
                    accepted.fetch_add(1, Relaxed);
                    http::serve(script, Connection::new(tcp))
                })?;
                front(upstream, script, toolspan, home.path())?
            }
            (Transport::Https, toolspan) => {
                let toolspan = toolspan.context("the HTTPS proxy has no baseline")?;
                let mut agent = toolspan.command(Some("agent"), home.path());
                agent.stderr(log()?);
                Link::Tunnel(Tunnel::start(agent, script, home.path())?)
            }
        };
        Ok(Self { link, script, home: home.into(), connections })
    }

    pub fn gauges(&self) -> Gauges {
        match &self.link {
            Link::Pipes(client) => client.process.gauges(),
            Link::Port(process, _) | Link::Tunnel(Tunnel { process, .. }) => process.gauges(),
        }
    }

    /// Makes calls, `width` at once, until `ids` gives none. Gives the seconds that each took.
    pub fn call(
        &mut self,
        ids: &(impl Fn() -> Option<u64> + Sync),
        width: usize,
    ) -> Result<Vec<f64>> {
        match &mut self.link {
            Link::Pipes(client) => client.call(ids, width),
            Link::Port(_, address) => {
                let connect = || http::dial(*address).map(Connection::new);
                http::call(&address.to_string(), connect, self.script, ids, width)
            }
            Link::Tunnel(tunnel) => {
                http::call(&tunnel.target, || tunnel.connect(), self.script, ids, width)
            }
        }
    }

    pub fn call_each(&mut self, ids: Range<u64>) -> Result<()> {
        let next = AtomicU64::new(ids.start);
        self.call(&|| Some(next.fetch_add(1, Relaxed)).filter(|id| ids.contains(id)), 1).map(drop)
    }

    pub fn stop(self) -> Result<()> {
        match self.link {
            Link::Pipes(client) => client.close(),
            Link::Port(process, _) => process.terminate(),
            // Waiting closes the host's input, which ends it.
            Link::Tunnel(tunnel) => tunnel.process.wait(),
        }
    }
}

impl Toolspan<'_> {
    pub fn command(&self, subcommand: Option<&str>, home: &Path) -> Command {
        let mut command = Command::new(self.binary);
        command.env_clear().env("HOME", home).current_dir(home).args(subcommand).args(self.options);
        command.arg(format!("--otlp-endpoint=http://{}", self.sink.address));
        command
    }
}

fn front(
    upstream: SocketAddr,
    script: Script,
    toolspan: Option<Toolspan>,
    home: &Path,
) -> Result<Link> {
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let mut command = Command::new("nginx");
    if let Some(toolspan) = toolspan {
        let (subcommand, path) =
            if script == Script::Model { ("model", "/v1") } else { ("http", "/mcp") };
        command = toolspan.command(Some(subcommand), home);
        command
            .args([format!("--upstream=http://{upstream}{path}"), format!("--listen={address}")]);
    } else {
        let config = NGINX_CONFIG.replace("UPSTREAM", &upstream.to_string());
        fs::write(home.join("nginx.conf"), config.replace("LISTEN", &address.to_string()))?;
        command.arg("-p").arg(home).args(["-e", "stderr", "-c", "nginx.conf"]);
        // Only as root does it look up its default group, which not every system has.
        if rustix::process::geteuid().is_root() {
            command.args(["-g", "user root root;"]);
        }
    }
    let log = home.join("stderr.log");
    let (mut process, began) =
        (Process::spawn(command.stderr(File::create(&log)?))?, Instant::now());
    while TcpStream::connect(address).is_err() {
        let is_starting = process.0.try_wait()?.is_none() && began.elapsed() < START_LIMIT;
        ensure!(is_starting, "the proxy did not start: {}", fs::read_to_string(&log)?);
        sleep(Duration::from_millis(5));
    }
    Ok(Link::Port(process, address))
}
