//! Finds the servers in any host's config, and tells how each is started and whether it is wrapped.

use std::path::Path;

use super::document::{Document, Member, Node};
use super::transient::Transient;

/// The key paths under which hosts list their servers. `*` matches any key.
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
/// The hidden subcommand that runs the demo's MCP server.
pub const DEMO_SERVER: &str = "demo-server";

pub struct Server<'a> {
    pub document: &'a Document,
    pub entry: &'a Member,
    /// The project's folder, if Claude Code keeps this entry for only one project.
    pub project: Option<&'a str>,
}

pub enum ServerKind<'a> {
    Stdio(Launch<'a>),
    /// The server is reached over HTTP, at the URL in this member.
    Remote(&'a Member),
    /// The server cannot be wrapped, for the reason given.
    Other(&'static str),
}

/// The parts of an entry that say what to run.
pub struct Launch<'a> {
    pub document: &'a Document,
    pub name: &'a str,
    pub command: &'a Member,
    pub args: Option<&'a Member>,
    /// The command, then its arguments.
    pub words: Vec<String>,
    env: Option<&'a Node>,
}

/// Whether and how an entry runs toolspan. The slices hold the prefix, which is the words before
/// the server's own command: toolspan, its options and `--`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wrapping<'a> {
    None,
    /// The prefix passes the entry's key as `--name`, as `install` writes it.
    Installed(&'a [String]),
    ByHand(&'a [String]),
    /// A shell or another program runs toolspan, so only the user can tell which words are the
    /// server's.
    Indirect,
    /// The entry runs toolspan, but has no `--` with a command after it.
    Unfinished,
}

impl Wrapping<'_> {
    pub const UNFINISHED: &'static str =
        "it runs toolspan with no `--` before the server's command";
}

impl Document {
    /// Returns the servers in the order of the text.
    pub fn servers(&self) -> Vec<Server<'_>> {
        let lists = LISTS.iter().flat_map(|path| descend(&self.root, path, None));
        let mut servers = Vec::from_iter(lists.flat_map(|(list, project)| {
            list.members().iter().map(move |entry| Server { document: self, entry, project })
        }));
        servers.sort_by_key(|server| server.entry.key_span.start);
        servers
    }
}

/// Returns the nodes at `path`, each with the key that `*` matched.
fn descend<'a>(
    node: &'a Node,
    path: &[&str],
    any: Option<&'a str>,
) -> Vec<(&'a Node, Option<&'a str>)> {
    let Some((key, rest)) = path.split_first() else { return vec![(node, any)] };
    let below = |member: &'a Member| match *key {
        "*" => descend(&member.node, rest, Some(&member.key)),
        _ if member.key == *key => descend(&member.node, rest, any),
        _ => Vec::new(),
    };
    node.members().iter().flat_map(below).collect()
}

impl<'a> Server<'a> {
    pub fn name(&self) -> &'a str {
        &self.entry.key
    }

    pub fn title(&self) -> String {
        self.project.map_or(self.name().into(), |project| format!("{} (in {project})", self.name()))
    }

    pub fn line(&self) -> usize {
        self.document.line_at(self.entry.key_span.start)
    }

    /// Whether VS Code runs the server in a sandbox, which restricts toolspan too.
    pub fn is_sandboxed(&self) -> bool {
        self.has("sandboxEnabled", "true")
    }

    pub fn is_disabled(&self) -> bool {
        self.has("disabled", "true") || self.has("enabled", "false")
    }

    fn has(&self, key: &str, value: &str) -> bool {
        self.entry.node.get(key).is_some_and(|node| self.document.source(node) == value)
    }

    pub fn kind(&self) -> ServerKind<'a> {
        let entry = &self.entry.node;
        // Older versions of Zed write `"command": {"path": ..., "args": ...}`.
        let (table, key) = match entry.get("command") {
            Some(nested) if nested.get("path").is_some() => (nested, "path"),
            _ => (entry, "command"),
        };
        let is_filled = |member: &&Member| member.node.text().is_some_and(|text| !text.is_empty());
        let url = URL_KEYS.iter().find_map(|key| entry.member(key).filter(is_filled));
        let is_remote = entry.get("type").and_then(Node::text).is_some_and(|kind| kind != "stdio");
        let args = table.member("args");
        match (table.member(key).filter(is_filled), url) {
            (command, Some(url)) if command.is_none() || is_remote => ServerKind::Remote(url),
            (None, _) => ServerKind::Other("it has no `command` string"),
            _ if args.is_some_and(|args| args.node.items().is_none()) => {
                ServerKind::Other("its `args` is not a list")
            }
            (Some(command), _) => ServerKind::Stdio(Launch::new(self, table, command, args)),
        }
    }
}

impl<'a> Launch<'a> {
    fn new(
        server: &Server<'a>,
        table: &'a Node,
        command: &'a Member,
        args: Option<&'a Member>,
    ) -> Self {
        let document = server.document;
        let name = server.name();
        let mut launch =
            Self { document, name, command, args, words: Vec::new(), env: table.get("env") };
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

    pub fn program_is_gone(&self) -> bool {
        Path::new(self.program()).has_root() && !Path::new(self.program()).exists()
    }

    /// Returns the kind of transient folder that the program is in, if the entry gives its path.
    pub fn transient_folder(&self) -> Option<Transient> {
        let program = Path::new(self.program());
        if program.has_root() { Transient::of_file(program) } else { None }
    }

    /// Tells how the entry is wrapped. `ours` is the path of this binary, which may have been
    /// renamed.
    pub fn wrapping(&self, ours: &str) -> Wrapping<'_> {
        let is_ours = |program: &str| program == ours || has_our_name(program);
        let separator = (1..self.words.len() - 1).find(|index| self.words[*index] == "--");
        let prefix = separator.map(|separator| &self.words[..=separator]);
        let installed = options_for(self.name);
        let naming = &installed[..installed.len() - 1];
        let was_renamed = self.words[1..].starts_with(&installed)
            && (self.program_is_gone() || stem(self.program()).starts_with("toolspan-"));
        // A shell's script is a single argument, so arguments are split at their spaces.
        let typed = Vec::from_iter(self.words.iter().flat_map(|word| word.split(' ')));
        let is_called_at = |at: usize| {
            is_ours(typed[at - 1]) && typed[at].starts_with('-') && typed[at..].contains(&"--")
        };
        match (is_ours(self.program()) || was_renamed, prefix) {
            (true, Some(prefix)) if prefix.windows(naming.len()).any(|words| words == naming) => {
                Wrapping::Installed(prefix)
            }
            (true, Some(prefix)) => Wrapping::ByHand(prefix),
            (true, None) if self.words[1..] != [DEMO_SERVER] => Wrapping::Unfinished,
            _ if (1..typed.len()).any(is_called_at) => Wrapping::Indirect,
            _ => Wrapping::None,
        }
    }

    /// Whether `command` seems to hold arguments too. Some hosts split such a command or pass it to
    /// a shell, but toolspan does neither.
    pub fn has_arguments_in_command(&self) -> bool {
        self.program().split_once(' ').is_some_and(|(first, rest)| {
            let is_path = first.contains(['/', '\\']) && !Path::new(first).is_file();
            !Path::new(self.program()).is_file() && (!is_path || rest.starts_with('-'))
        })
    }
}

/// Returns the arguments that `install` gives toolspan, up to and including the `--`.
pub fn options_for(name: &str) -> Vec<String> {
    if name.starts_with('-') {
        vec![format!("--name={name}"), "--".into()]
    } else {
        vec!["--name".into(), name.into(), "--".into()]
    }
}

/// npm's launcher ends in `.cmd` on Windows, and `npx` and `uvx` take a version after the name.
fn has_our_name(program: &str) -> bool {
    stem(program).strip_prefix(OUR_NAME).is_some_and(|rest| {
        matches!(rest, "" | ".cmd") || rest.starts_with('@') || rest.starts_with("==")
    })
}

/// Returns a program's name without its folder or `.exe`. The path may be from another platform.
pub fn stem(program: &str) -> String {
    let file = program.rsplit(['/', '\\']).next().unwrap_or(program).to_lowercase();
    file.trim_end_matches(".exe").into()
}
