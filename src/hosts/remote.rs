//! Entries to paste in place of a remote server's. Tracing one takes a running sidecar or a
//! bridge, which is the user's choice to make.

use std::net::{Ipv4Addr, SocketAddr};

use http::Uri;

use super::document::{Member, Node, Syntax, Value};
use super::servers::Server;
use super::wrapping::options_for;
use crate::net::{parse_url, stand_in_url};
use crate::redact::{MASK, Redactor};
use crate::text::is_among;

/// Members whose text is never a credential.
const PLAIN_KEYS: &str = "type source bearer_token_env_var env_http_headers";
const HEADER_KEYS: [&str; 3] = ["headers", "http_headers", "env_http_headers"];

pub struct Remote<'a> {
    server: &'a Server<'a>,
    url: &'a Member,
    pub upstream: Uri,
}

impl<'a> Remote<'a> {
    /// `None` if the URL is not one that a sidecar can front, or holds a variable in its host.
    pub fn new(server: &'a Server<'a>, url: &'a Member) -> Option<Self> {
        let text = url.node.text()?;
        // The rest stays in the entry, and may hold variables.
        let upstream = parse_url(split_origin(text).0).ok()?;
        Some(Self { server, url, upstream })
    }

    /// Without a credential of its own, an entry may sign in by OAuth.
    pub fn may_use_oauth(&self) -> bool {
        let entry = &self.server.entry.node;
        let mut headers =
            HEADER_KEYS.iter().filter_map(|key| entry.get(key)).flat_map(Node::members);
        entry.get("bearer_token_env_var").is_none()
            && !headers.any(|header| header.key.eq_ignore_ascii_case("authorization"))
    }

    pub fn sidecar_command(&self, port: u16) -> Vec<String> {
        let (origin, _) = split_origin(self.written_url());
        let mut name = options_for(self.server.name());
        name.pop();
        let listen = format!("127.0.0.1:{port}");
        let rest = ["--upstream", origin, "--listen", &listen].map(String::from);
        ["toolspan".into(), "http".into()].into_iter().chain(name).chain(rest).collect()
    }

    /// The entry as it is, but for its URL.
    pub fn through_sidecar(&self, port: u16, redactor: &Redactor) -> String {
        let origin =
            stand_in_url(&self.upstream, SocketAddr::from((Ipv4Addr::LOCALHOST, port)), false);
        let url = redactor.url(&(origin + split_origin(self.written_url()).1));
        self.entry(self.server.entry.node.members().iter().map(|member| {
            let value = match member.key == self.url.key {
                true => self.syntax().quote(&url),
                false => self.masked(&member.node, is_among(&member.key, PLAIN_KEYS)),
            };
            (member.key.as_str(), value)
        }))
    }

    /// A stdio entry for a wrapped `mcp-remote`, which signs in by itself.
    pub fn through_bridge(&self, ours: &str, redactor: &Redactor) -> String {
        let quote = |word: &str| self.syntax().quote(word);
        let bridge = ["npx", "-y", "mcp-remote", &redactor.url(self.written_url())].map(quote);
        let options = options_for(self.server.name());
        let args = Vec::from_iter(options.iter().map(|word| quote(word)).chain(bridge));
        let kind = self.server.entry.node.get("type").map(|_| ("type", quote("stdio")));
        let launch = [("command", quote(ours)), ("args", format!("[{}]", args.join(", ")))];
        self.entry(kind.into_iter().chain(launch))
    }

    fn entry<'k>(&self, members: impl Iterator<Item = (&'k str, String)>) -> String {
        let name = self.syntax().quote(self.server.name());
        match self.syntax() {
            Syntax::Json => format!("{name}: {}", self.table(members)),
            Syntax::Toml => members.fold(format!("[mcp_servers.{name}]"), |text, (key, value)| {
                format!("{text}\n{key} = {value}")
            }),
        }
    }

    fn table<'k>(&self, members: impl Iterator<Item = (&'k str, String)>) -> String {
        let mark = if self.syntax() == Syntax::Json { ":" } else { " =" };
        let pair = |(key, value)| format!("{}{mark} {value}", self.syntax().quote(key));
        format!("{{ {} }}", members.map(pair).collect::<Vec<_>>().join(", "))
    }

    /// Any text may be a key, unless it only refers to a variable.
    fn masked(&self, node: &Node, is_plain: bool) -> String {
        match &node.value {
            Value::Text(text) if is_plain || is_reference(text) => self.syntax().quote(text),
            Value::Text(_) => self.syntax().quote(MASK),
            Value::List(items) => {
                let items = Vec::from_iter(items.iter().map(|item| self.masked(item, is_plain)));
                format!("[{}]", items.join(", "))
            }
            Value::Table(members) => self.table(
                members.iter().map(|member| (&*member.key, self.masked(&member.node, is_plain))),
            ),
            Value::Other => self.server.document.source(node).into(),
        }
    }

    fn written_url(&self) -> &str {
        self.url.node.text().unwrap_or_default().trim()
    }

    fn syntax(&self) -> Syntax {
        self.server.document.syntax
    }
}

fn split_origin(url: &str) -> (&str, &str) {
    let host = url.find("://").map_or(0, |scheme| scheme + 3);
    url.split_at(url[host..].find(['/', '?', '#']).map_or(url.len(), |end| host + end))
}

/// `${NAME}` or `Bearer ${env:NAME}`, but not `${NAME:-default}`.
fn is_reference(text: &str) -> bool {
    let inside = text.trim_start_matches("Bearer ").strip_prefix("${");
    let name = inside.and_then(|inside| inside.strip_suffix('}'));
    name.is_some_and(|name| !name.contains(":-") && !name.contains('}'))
}
