use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::document::{Document, Syntax};
use super::plan::{Goal, Request, Step};
use super::servers::ServerKind;

const OURS: &str = "/opt/my tools/toolspan";

fn parse(text: &str) -> Document {
    Document::parse(text.into(), Syntax::of(text)).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn edit(goal: Goal, text: &str) -> String {
    let document = parse(text);
    let plan = Request { goal, ours: OURS, names: &[] }.plan(&document);
    plan.unwrap_or_else(|error| panic!("{error}\n{text}")).text.unwrap_or(text.into())
}

fn only_step(goal: Goal, entry: &str) -> Step {
    let document = parse(&format!(r#"{{"mcpServers": {{"a": {entry}}}}}"#));
    Request { goal, ours: OURS, names: &[] }.plan(&document).unwrap().steps.remove(0).1
}

#[test]
fn new_text_follows_the_layout_around_it() {
    for (original, wrapped) in [
        (
            r#"{"servers": {"a": {"command": "npx", "args": ["-y"]}}}"#,
            r#"{"servers": {"a": {"command": "/opt/my tools/toolspan", "args": ["--name", "a", "--", "npx", "-y"]}}}"#,
        ),
        (
            "{\"servers\": {\"a\": {\r\n\t\"command\": \"x\" // mine\r\n}}}",
            "{\"servers\": {\"a\": {\r\n\t\"command\": \"/opt/my tools/toolspan\",\r\n\t\"args\": [\"--name\", \"a\", \"--\", \"x\"] // mine\r\n}}}",
        ),
        (
            "[mcp_servers.-a]\ncommand = 'C:\\x'\nargs = [\n  1,\n]\n",
            "[mcp_servers.-a]\ncommand = \"/opt/my tools/toolspan\"\nargs = [\n  \"--name=-a\", \"--\", 'C:\\x',\n  1,\n]\n",
        ),
        (
            "mcp_servers.a.command = 'x'",
            "mcp_servers.a.command = \"/opt/my tools/toolspan\"\nmcp_servers.a.args = [\"--name\", \"a\", \"--\", 'x']",
        ),
    ] {
        assert_eq!(edit(Goal::Wrapped, original), wrapped);
        assert_eq!(edit(Goal::Unwrapped, wrapped), original);
    }
}

#[test]
fn unwrapping_keeps_what_the_user_added_after_install() {
    for (edited, unwrapped) in [
        (r#"["--name", "a", "--tee", "log", "--", "y", "--new"]"#, r#"["--new"]"#),
        ("[\"--name\", \"a\", \"--\", \"y\", // why\n 1]", "[// why\n 1]"),
        ("[\"--name\" /* a, b */ , \"a\", \"--\", \"y\", 1]", "[ /* a, b */ 1]"),
        ("[\n  \"--name\",\n  \"a\",\n  \"--\",\n  \"y\"\n]", "[]"),
        ("[\n  \"--name\",\n  \"a\",\n  \"--\",\n  \"y\",\n  1\n]", "[\n  1\n]"),
    ] {
        let config = |command, args| {
            format!(r#"{{"servers": {{"a": {{"command": "{command}", "args": {args}}}}}}}"#)
        };
        assert_eq!(edit(Goal::Unwrapped, &config("toolspan", edited)), config("y", unwrapped));
    }
}

#[test]
fn install_skips_entries_that_it_cannot_wrap_or_that_are_wrapped() {
    for entry in [
        r#"{"command": "npx -y server"}"#,
        r#"{"command": "/bin/python -m server"}"#,
        r#"{"command": "x", "args": "-y"}"#,
        r#"{"command": "toolspan", "args": ["--name", "a", "x"]}"#,
        r#"{"settings": {}}"#,
        "null",
    ] {
        assert!(matches!(only_step(Goal::Wrapped, entry), Step::Skip(_)), "{entry}");
    }
    for entry in [
        r#"{"command": "toolspan", "args": ["--", "x"]}"#,
        r#"{"command": "${userHome}\\bin\\Toolspan.exe", "args": ["--name", "b", "--", "x"]}"#,
        r#"{"command": "cmd", "args": ["/c", "toolspan", "--", "x"]}"#,
        r#"{"command": "sh", "args": ["-c", "exec toolspan --tee log -- x"]}"#,
    ] {
        assert_eq!(only_step(Goal::Wrapped, entry), Step::AlreadyDone, "{entry}");
    }
    for entry in [
        r#"{"command": "C:\\Program Files\\nodejs\\npx.cmd"}"#,
        r#"{"command": "git-server", "args": ["/src/toolspan"]}"#,
        r#"{"command": "uv", "args": ["--directory", "/src/toolspan", "run", "--", "x"]}"#,
        r#"{"command": "/moved/toolspan", "args": ["--", "x"]}"#,
    ] {
        assert!(matches!(only_step(Goal::Wrapped, entry), Step::Change(..)), "{entry}");
    }
}

#[test]
fn uninstall_unwraps_only_what_install_wrapped() {
    let uninstall = |command: &str, name: &str| {
        let args = format!(r#"["--name", "{name}", "--", "x"]"#);
        only_step(Goal::Unwrapped, &format!(r#"{{"command": "{command}", "args": {args}}}"#))
    };
    assert_eq!(uninstall("toolspanner", "a"), Step::AlreadyDone);
    assert!(matches!(uninstall("toolspan", "my-own-name"), Step::Skip(_)));
    assert!(matches!(uninstall("/gone/renamed", "a"), Step::Change(_)));
}

#[test]
fn a_file_with_a_lone_surrogate_can_be_edited() {
    let text = r#"{"history": ["\ud83d", "\\ud83d", "\ud83d\ude00\ude00"], "mcpServers": {"a": {"command": "x"}}}"#;
    let wrapped = edit(Goal::Wrapped, text);
    assert!(wrapped.contains(OURS));
    assert_eq!(edit(Goal::Unwrapped, &wrapped), text);
}

fn json_config() -> impl Strategy<Value = String> {
    const GAPS: &[&str] =
        &["", " ", "  ", "\n", "\n\t\t", "\r\n  ", " /* \"a\", [ */ ", " // ], b\n  "];
    const WORDS: &[&str] = &[r#""npx""#, r#""--""#, r#""\u00e9\/é""#, r#""${env:A}""#, r#""a,b""#];
    let gap = || select(GAPS);
    let padded = move |inner: BoxedStrategy<String>| {
        (gap(), inner, gap()).prop_map(|(before, inner, after)| format!("{before}{inner}{after}"))
    };
    let enclosed = move |[open, close]: [char; 2], parts: BoxedStrategy<Vec<String>>| {
        let text = move |(parts, comma, gap): (Vec<String>, bool, &str)| {
            let comma = if comma && !parts.is_empty() { "," } else { "" };
            format!("{open}{}{comma}{gap}{close}", parts.join(","))
        };
        (parts, any::<bool>(), gap()).prop_map(text).boxed()
    };
    let member = move |key: &'static str, value: BoxedStrategy<String>| {
        padded(
            (gap(), padded(value))
                .prop_map(move |(gap, it)| format!("\"{key}\"{gap}:{it}"))
                .boxed(),
        )
    };
    let word = || select(WORDS).prop_map(String::from).boxed();
    let args = enclosed(['[', ']'], prop::collection::vec(padded(word()), 0..4).boxed());
    let members = (
        member("command", word()),
        prop::option::of(member("args", args)),
        prop::option::of(member("cwd", word())),
    )
        .prop_map(|(command, args, cwd)| {
            Vec::from_iter([Some(command), args, cwd].into_iter().flatten())
        });
    let entry = enclosed(['{', '}'], members.prop_shuffle().boxed());
    let servers =
        (member("a \\\"é", entry.clone()), member("-b", entry)).prop_map(|(a, b)| vec![a, b]);
    member("mcpServers", enclosed(['{', '}'], servers.boxed())).prop_map(|it| format!("{{{it}}}"))
}

fn toml_config() -> impl Strategy<Value = String> {
    const WORDS: &[&str] = &["\"npx\"", r"'C:\x'", "'''\n--'''", "\"a,#b\""];
    const GAPS: &[&str] = &["", " ", "\n  ", " # a, ]\n"];
    let item = (select(GAPS), select(WORDS), select(GAPS)).prop_map(|(a, b, c)| [a, b, c].concat());
    let args = (prop::collection::vec(item, 0..3), any::<bool>(), select(GAPS)).prop_map(
        |(items, comma, gap)| {
            let comma = if comma && !items.is_empty() { "," } else { "" };
            format!("[{}{comma}{gap}]", items.join(","))
        },
    );
    let pairs = (select(WORDS), prop::option::of(args), select(&["=", " = "][..]))
        .prop_map(|(command, args, equals)| {
            let args = args.map(|args| format!("args{equals}{args}"));
            let others = [format!("command{equals}{command}"), format!("enabled{equals}true")];
            Vec::from_iter(others.into_iter().chain(args))
        })
        .prop_shuffle();
    // Each layout has an opening, a prefix for each pair, a separator and a closing.
    let layouts = select(vec![
        ["[mcp_servers.a]\n", "", "\n", ""],
        ["[mcp_servers.\"a.b\"] # mine\n", "\t", " # c\n", "\n[other]\n"],
        ["[mcp_servers]\n", "a.", "\n", "\n"],
        ["", "mcp_servers . a . ", "\n\n", ""],
        ["[mcp_servers]\na = {", " ", ",", " }\n"],
        ["mcp_servers = {", "a.", ", ", "}"],
    ]);
    (pairs, layouts, select(&["\n", "\r\n"][..])).prop_map(
        |(pairs, [open, lead, between, close], end)| {
            let pairs = Vec::from_iter(pairs.iter().map(|pair| format!("{lead}{pair}")));
            format!("{open}{}{close}", pairs.join(between)).replace('\n', end)
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn install_then_uninstall_gives_back_every_byte(text in prop_oneof![json_config(), toml_config()]) {
        let wrapped = edit(Goal::Wrapped, &text);
        let document = parse(&wrapped);
        prop_assert!(!document.servers().is_empty());
        for server in document.servers() {
            prop_assert!(matches!(server.kind(), ServerKind::Stdio(launch) if launch.program() == OURS));
        }
        prop_assert_eq!(&edit(Goal::Wrapped, &wrapped), &wrapped);
        prop_assert_eq!(edit(Goal::Unwrapped, &wrapped), text);
    }
}

#[test]
fn a_mistake_that_came_from_copying_is_named() {
    for (text, syntax, cause) in [
        ("```json\n{}\n```", Syntax::Json, "Markdown"),
        ("{\n“a”: 1}", Syntax::Json, "curly quotes"),
        ("a = 1\nb =\u{a0}'c'", Syntax::Toml, "no-break"),
    ] {
        let error = Document::parse(text.into(), syntax).err().unwrap();
        assert!(error.reason.contains(cause), "{error}");
    }
}

/// Reading the text again for each server would make this take many minutes.
#[test]
fn a_config_of_very_many_servers_is_planned_with_their_lines() {
    let entry = |number| format!("\"{number}\": {{\"command\": \"npx\"}},\n");
    let document =
        parse(&format!("{{\"servers\": {{{}}}}}", String::from_iter((0..30_000).map(entry))));
    let plan = Request { goal: Goal::Wrapped, ours: OURS, names: &[] }.plan(&document).unwrap();
    assert!(plan.steps.iter().map(|(server, _)| server.line()).eq(1..=30_000));
}
