//! Finds MCP servers in what hosts send to their models: in tools' names, in scripts, and in instructions.

use std::collections::BTreeSet;

/// The most servers that are taken from one text.
const MAX_SERVERS: usize = 64;

const CLAUDE_HEADING: &str = "# MCP Server Instructions\n";
/// What Claude Code puts after the last server's instructions.
const CLAUDE_ENDS: [&str; 3] =
    ["\n\nThe following skills are available", "</system-reminder>", "\n\n# Environment"];
const GEMINI_START: &str = "instructions provided by the tool server '";
const GEMINI_END: &str = "---[end of server instructions]---";
const CODEX_START: &str = "\n- mcp__";

/// The server of the tool that a model knows as `name`. Claude Code and Codex write `mcp__SERVER__TOOL`, and
/// Gemini CLI writes `mcp_SERVER_TOOL`. Codex may also name the server alone, as a namespace.
pub fn server_of(name: &str) -> Option<&str> {
    let server = match name.strip_prefix("mcp__") {
        Some(rest) => rest.split("__").next()?,
        None => name.strip_prefix("mcp_")?.split_once('_')?.0,
    };
    (!server.is_empty()).then_some(server)
}

/// The servers whose tools a script calls.
pub fn servers_in_script(script: &str) -> BTreeSet<&str> {
    let names = script.match_indices("mcp__").map(|(at, _)| &script[at..]);
    let names = names.filter_map(|rest| {
        rest.split(|it: char| !it.is_alphanumeric() && !"_-".contains(it)).next()
    });
    names.take(MAX_SERVERS).filter_map(server_of).collect()
}

/// Each server whose instructions a host has put in `text`, with those instructions.
pub fn instructions_in(text: &str) -> Vec<(&str, &str)> {
    let of_gemini = text
        .split(GEMINI_START)
        .skip(1)
        .filter_map(|rest| rest.split_once(GEMINI_END)?.0.split_once('\''));
    let of_codex =
        text.split(CODEX_START).skip(1).filter_map(|rest| rest.lines().next()?.split_once(": "));
    of_claude(text).into_iter().chain(of_gemini).chain(of_codex).take(MAX_SERVERS).collect()
}

/// Each server has a heading with its name. A heading with spaces in it belongs to the instructions above it.
fn of_claude(text: &str) -> Vec<(&str, &str)> {
    let Some((_, section)) = text.split_once(CLAUDE_HEADING) else { return Vec::new() };
    let section = &section
        [..CLAUDE_ENDS.iter().filter_map(|end| section.find(end)).min().unwrap_or(section.len())];
    let headings = section
        .match_indices("\n## ")
        .map(|(at, mark)| (at, section[at + mark.len()..].lines().next().unwrap_or_default()));
    let is_server = |name: &str| {
        text.contains(&format!("mcp__{name}__"))
            || !name.contains(' ') && !name.starts_with(char::is_uppercase)
    };
    let headings: Vec<_> =
        headings.take(4 * MAX_SERVERS).filter(|(_, name)| is_server(name)).collect();
    let ends = headings.iter().skip(1).map(|(at, _)| *at).chain([section.len()]);
    headings.iter().zip(ends).map(|((at, name), end)| (*name, &section[*at..end])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_host_names_a_server_in_its_own_way() {
        for name in ["mcp__my_db__run_query", "mcp__my_db", "mcp__my_db__"] {
            assert_eq!(server_of(name), Some("my_db"));
        }
        assert_eq!(server_of("mcp_shelf_read_page"), Some("shelf"));
        assert_eq!([server_of("Bash"), server_of("mcp__")], [None, None]);
        let script = "text(await tools.mcp__a__x({})); tools['mcp__b-c__y']()";
        assert_eq!(Vec::from_iter(servers_in_script(script)), ["a", "b-c"]);
    }

    #[test]
    fn each_hosts_copy_of_a_servers_instructions_is_found() {
        for text in [
            "Hi\n\n# MCP Server Instructions\n\nThese are they:\n\n## shelf\nBe wise.\n## Usage\nGently.\n\nThe following skills are available: x",
            "The following are instructions provided by the tool server 'shelf':\nBe wise. Gently.\n---[end of server instructions]---\nskills",
            "<tools>\nDeferred tool namespaces:\n- mcp__shelf: Be wise. Gently.\n- skills: x\n</tools>",
        ] {
            let [(server, found)] = instructions_in(text)[..] else { panic!("{text}") };
            assert!(
                server == "shelf"
                    && found.contains("Be wise.")
                    && found.contains("Gently.")
                    && !found.contains("skills")
            );
        }
    }
}
