//! Suggests entries that the user can paste in place of a remote server's entry. Tracing a remote
//! server needs a running sidecar or a stdio bridge, and the user must choose which.
//!
//! An entry's other members may hold secrets, so only their keys are shown.

use http::Uri;
use toolspan_core::redact::Redactor;
use toolspan_core::text::is_among;
use toolspan_core::url::{is_https, is_loopback, parse_url, port_of, split_origin};
use toolspan_proxy::net::proxy_settings::ProxySettings;

use super::document::{Member, Syntax};
use super::servers::{OUR_NAME, Server, options_for};

const CREDENTIAL_KEYS: &str =
    "headers headersHelper http_headers env_http_headers bearer_token_env_var";

pub struct Remote<'a> {
    server: &'a Server<'a>,
    url: &'a Member,
    pub origin: Uri,
}

impl<'a> Remote<'a> {
    /// An error says why a sidecar cannot forward to this URL.
    pub fn new(server: &'a Server<'a>, url: &'a Member) -> Result<Self, String> {
        // Only the origin is parsed. The rest of the URL stays in the entry, and may hold
        // variables.
        let (origin, _) = split_origin(url.node.text().unwrap_or_default());
        Ok(Self { server, url, origin: parse_url(origin)? })
    }

    pub fn local_port(&self) -> Option<u16> {
        self.origin.host().is_some_and(is_loopback).then(|| port_of(&self.origin))
    }

    /// Whether a host sends this server's requests through its HTTPS proxy.
    pub fn is_proxied(&self) -> bool {
        is_https(&self.origin) && !ProxySettings::from_environment().is_exempt(&self.origin)
    }

    /// Returns the entry's keys that the suggested entries leave out.
    pub fn other_keys(&self) -> impl Iterator<Item = &str> {
        let keys = self.server.entry.node.members().iter().map(|member| member.key.as_str());
        keys.filter(|key| *key != self.url.key && *key != "type")
    }

    /// An entry with no header or token of its own may sign in with OAuth.
    pub fn may_use_oauth(&self) -> bool {
        !self.other_keys().any(|key| is_among(key, CREDENTIAL_KEYS))
    }

    pub fn sidecar_command(&self, port: u16) -> Vec<String> {
        let listen = format!("127.0.0.1:{port}");
        let mut name = options_for(self.server.name());
        // `toolspan http` takes no `--`.
        name.pop();
        let (origin, _) = split_origin(self.written_url());
        let addresses = ["--upstream", origin, "--listen", &listen].map(String::from);
        [&[OUR_NAME.into(), "http".into()], &name[..], &addresses].concat()
    }

    pub fn through_sidecar(&self, port: u16, redactor: &Redactor) -> String {
        let url = format!("http://127.0.0.1:{port}{}", split_origin(self.written_url()).1);
        let kind = self.server.entry.node.get("type").and_then(|kind| kind.text());
        self.entry(kind, &[(&self.url.key, self.quote(&redactor.argument(&url)))])
    }

    /// Returns a stdio entry that wraps `mcp-remote`, which handles the sign-in itself.
    pub fn through_bridge(&self, ours: &str, redactor: &Redactor) -> String {
        let bridge = ["npx", "-y", "mcp-remote", &redactor.argument(self.written_url())];
        let words = options_for(self.server.name()).into_iter().chain(bridge.map(Into::into));
        let args = format!("[{}]", Vec::from_iter(words.map(|word| self.quote(&word))).join(", "));
        let kind = self.server.entry.node.get("type").map(|_| "stdio");
        self.entry(kind, &[("command", self.quote(ours)), ("args", args)])
    }

    fn entry(&self, kind: Option<&str>, members: &[(&str, String)]) -> String {
        let kind = kind.map(|kind| ("type", self.quote(kind)));
        let name = self.quote(self.server.name());
        let members = kind.iter().chain(members);
        match self.server.document.syntax {
            Syntax::Json => {
                let pairs =
                    Vec::from_iter(members.map(|(key, value)| format!("\"{key}\": {value}")));
                format!("{name}: {{ {} }}", pairs.join(", "))
            }
            Syntax::Toml => members.fold(format!("[mcp_servers.{name}]"), |text, (key, value)| {
                format!("{text}\n{key} = {value}")
            }),
        }
    }

    fn written_url(&self) -> &str {
        self.url.node.text().unwrap_or_default().trim()
    }

    fn quote(&self, text: &str) -> String {
        self.server.document.syntax.quote(text)
    }
}
