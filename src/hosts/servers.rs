//! Finds the servers in a config of any host's shape, and tells how each is started.

use std::path::Path;

use super::document::{Document, Member, Node};
use crate::text::line_at;

/// Where hosts list their servers. `*` is any key.
const LISTS: [&[&str]; 8] = [
    &["mcpServers"],
    &["projects", "*", "mcpServers"],
    &["servers"],
    &["mcp", "servers"],
    &["mcp.servers"],
    &["settings", "mcp", "servers"],
    &["mcp_servers"],
    &["context_servers"],
];
const URL_KEYS: [&str; 3] = ["httpUrl", "serverUrl", "url"];
pub const OUR_NAME: &str = "toolspan";

pub struct Server<'a> {
    pub document: &'a Document,
    pub entry: &'a Member,
}

pub enum Kind<'a> {
    Stdio(Launch<'a>),
    /// With the member that holds its URL.
    Remote(&'a Member),
    /// Why it cannot be wrapped.
    Other(&'static str),
}

/// The parts of an entry that say what to run.
pub struct Launch<'a> {
    pub document: &'a Document,
    pub command: &'a Member,
    pub args: Option<&'a Member>,
    /// The command, then its arguments.
    pub words: Vec<String>,
    env: Option<&'a Node>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wrapping {
    None,
    /// With `--name`, as `install` does it.
    Installed,
    ByHand,
    /// Under a shell or the like, where only the user can tell what is what.
    Indirect,
}

impl Document {
    /// In the order of the text.
    pub fn servers(&self) -> Vec<Server<'_>> {
        let lists = LISTS.iter().flat_map(|path| descend(&self.root, path));
        let mut servers = Vec::from_iter(
            lists.flat_map(Node::members).map(|entry| Server { document: self, entry }),
        );
        servers.sort_by_key(|server| server.entry.key_span.start);
        servers
    }
}

fn descend<'a>(node: &'a Node, path: &[&str]) -> Vec<&'a Node> {
    let Some((key, rest)) = path.split_first() else { return vec![node] };
    let members = node.members().iter().filter(|member| *key == "*" || member.key == *key);
    members.flat_map(|member| descend(&member.node, rest)).collect()
}

impl<'a> Server<'a> {
    pub fn name(&self) -> &'a str {
        &self.entry.key
    }

    pub fn line(&self) -> usize {
        line_at(&self.document.text, self.entry.key_span.start)
    }

    /// VS Code's sandbox would hold toolspan too.
    pub fn is_sandboxed(&self) -> bool {
        let switch = self.entry.node.get("sandboxEnabled");
        switch.is_some_and(|switch| self.document.source(switch) == "true")
    }

    pub fn kind(&self) -> Kind<'a> {
        let entry = &self.entry.node;
        // Zed once had `"command": {"path": ..., "args": ...}`.
        let (table, key) = match entry.get("command") {
            Some(nested) if nested.get("path").is_some() => (nested, "path"),
            _ => (entry, "command"),
        };
        let is_filled = |member: &&Member| member.node.text().is_some_and(|text| !text.is_empty());
        let url = URL_KEYS.iter().find_map(|key| entry.member(key).filter(is_filled));
        let is_remote = entry.get("type").and_then(Node::text).is_some_and(|kind| kind != "stdio");
        let args = table.member("args");
        match (table.member(key).filter(is_filled), url) {
            (command, Some(url)) if command.is_none() || is_remote => Kind::Remote(url),
            (None, _) => Kind::Other("it names no command"),
            _ if args.is_some_and(|args| args.node.items().is_none()) => {
                Kind::Other("its `args` is not a list")
            }
            (Some(command), _) => Kind::Stdio(Launch::new(self.document, table, command, args)),
        }
    }
}

impl<'a> Launch<'a> {
    fn new(
        document: &'a Document,
        table: &'a Node,
        command: &'a Member,
        args: Option<&'a Member>,
    ) -> Self {
        let mut launch = Self { document, command, args, words: Vec::new(), env: table.get("env") };
        let nodes = [&command.node].into_iter().chain(launch.items());
        launch.words = nodes.map(|node| document.word(node)).collect();
        launch
    }

    pub fn program(&self) -> &str {
        &self.words[0]
    }

    pub fn items(&self) -> &'a [Node] {
        self.args.and_then(|args| args.node.items()).unwrap_or_default()
    }

    pub fn environment(&self) -> impl Iterator<Item = (String, String)> {
        let variables = self.env.into_iter().flat_map(Node::members);
        variables.map(|variable| (variable.key.clone(), self.document.word(&variable.node)))
    }

    /// The words up to a `--` that has a command after it.
    pub fn before_server(&self) -> Option<&[String]> {
        let mark = (1..self.words.len() - 1).find(|index| self.words[*index] == "--")?;
        Some(&self.words[..mark])
    }

    /// `ours` is this binary, which may have been given another name.
    pub fn wrapping(&self, ours: &str) -> Wrapping {
        let stem = |word: &str| {
            let file = word.rsplit(['/', '\\']).next().unwrap_or(word).to_lowercase();
            file.trim_end_matches(".exe").to_owned()
        };
        let is_ours = |word: &str| word == ours || stem(word) == OUR_NAME;
        let is_name = |word: &String| word == "--name" || word.starts_with("--name=");
        let is_renamed = stem(self.program()).starts_with(OUR_NAME);
        // A shell's script is one word.
        let typed = Vec::from_iter(self.words.iter().flat_map(|word| word.split(' ')));
        let before_mark =
            &typed[..typed.iter().rposition(|word| *word == "--").map_or(0, |at| at + 1)];
        match self.before_server() {
            Some(head) if (is_renamed || is_ours(&head[0])) && head.iter().any(is_name) => {
                Wrapping::Installed
            }
            Some(head) if is_ours(&head[0]) => Wrapping::ByHand,
            _ if before_mark
                .windows(2)
                .any(|pair| is_ours(pair[0]) && pair[1].starts_with('-')) =>
            {
                Wrapping::Indirect
            }
            _ => Wrapping::None,
        }
    }

    /// Some hosts split such a command, or give it to a shell. toolspan does neither.
    pub fn has_arguments_in_command(&self) -> bool {
        self.program().split_once(' ').is_some_and(|(first, rest)| {
            let is_path = first.contains(['/', '\\']) && !Path::new(first).is_file();
            !Path::new(self.program()).is_file() && (!is_path || rest.starts_with('-'))
        })
    }
}
