//! Groups the subcommands by task in `--help`, and gives each its examples.

use std::fmt::Write;

use clap::Command;

/// A subcommand's name, and its examples. The first example is also shown in the main help.
type Examples = (&'static str, &'static [&'static str]);

const TASKS: [(&str, &[Examples]); 5] = [
    (
        "Get started",
        &[
            ("demo", &["demo"]),
            ("install", &["install --dry-run", "install"]),
            ("uninstall", &["uninstall"]),
            ("doctor", &["doctor"]),
        ],
    ),
    (
        "Trace",
        &[
            ("agent", &["agent -- claude"]),
            ("http", &["http --upstream https://mcp.example.com/mcp"]),
            ("model", &["model --upstream https://api.openai.com/v1"]),
        ],
    ),
    (
        "See what happened",
        &[
            (
                "report",
                &[
                    "report --since 1h",
                    "report calls.jsonl --fail-on all --max-errors 0 --max-p95 2s",
                ],
            ),
            ("tail", &["tail"]),
            ("calls", &["calls --failed", "calls --grep timeout --since 1h --json"]),
            ("show", &["show 3f2a91c0", "show 3f2a91c0 calls.jsonl --full"]),
            ("ui", &["ui"]),
            ("export", &["export calls.jsonl", "export --html session.html --session last"]),
            ("prices", &["prices update"]),
        ],
    ),
    (
        "Debug and test your server",
        &[
            (
                "call",
                &[
                    "call search query=tea -- python server.py",
                    "call -- python server.py",
                    "call search --args '{\"query\": \"tea\"}' --url http://localhost:8000/mcp",
                ],
            ),
            (
                "replay",
                &[
                    "replay calls.jsonl -- python server.py",
                    "replay --span 3f2a91c0 --allow add_note -- python server.py",
                ],
            ),
            (
                "snapshot",
                &[
                    "snapshot --check surface.json -- python server.py",
                    "snapshot --out surface.json -- python server.py",
                ],
            ),
            (
                "diff",
                &["diff before.jsonl after.jsonl", "diff old.json new.json --format markdown"],
            ),
        ],
    ),
    ("Set up your shell", &[("completions", &["completions bash"]), ("man", &["man --out man1"])]),
];

/// Adds the examples to each subcommand that has no `after_help` of its own.
pub fn with_examples(mut root: Command) -> Command {
    for (name, examples) in TASKS.iter().flat_map(|(_, commands)| *commands) {
        let lines: String = examples.iter().map(|it| format!("\n  toolspan {it}")).collect();
        let heading = if examples.len() == 1 { "Example" } else { "Examples" };
        root = root.mut_subcommand(name, |command| match command.get_after_help() {
            Some(_) => command,
            None => command.after_help(format!("{heading}:{lines}")),
        });
    }
    root
}

/// clap can only list subcommands under one heading, so its list is hidden and replaced.
pub fn grouped(root: Command) -> Command {
    let (heading, literal) = (root.get_styles().get_header(), root.get_styles().get_literal());
    let mut list = String::new();
    for (task, commands) in TASKS {
        _ = writeln!(list, "{heading}{task}:{heading:#}");
        for (name, examples) in commands {
            let about = root.find_subcommand(name).and_then(Command::get_about);
            let about = about.expect("each subcommand has a description");
            _ = writeln!(
                list,
                "  {literal}{name:<13}{literal:#}{about}\n{:17}toolspan {}",
                "", examples[0]
            );
        }
        list.push('\n');
    }
    let template =
        format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{{all-args}}{{after-help}}");
    root.help_template(template).mut_subcommands(|command| command.hide(true))
}
