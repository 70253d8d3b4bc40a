//! `toolspan install` and `uninstall`, on each host's config.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::{Finished, Home, TOOLSPAN, Wrapped, files_under};

const APPLICATIONS: &str =
    if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
const CURSOR: &str = ".cursor/mcp.json";
const ONE_SERVER: &str = r#"{"mcpServers": {"a": {"command": "cat", "args": ["-u"]}}}"#;

/// Each host's name, its file, and a config in its shape with a server named `files`.
fn hosts() -> Vec<(&'static str, String, String)> {
    let row = |(host, path, fixture): (_, &str, &str)| {
        let fixture = format!("{}/tests/fixtures/hosts/{fixture}", env!("CARGO_MANIFEST_DIR"));
        (host, path.replace("APPS", APPLICATIONS), fs::read_to_string(fixture).unwrap())
    };
    let rows = [
        ("claude-desktop", "APPS/Claude/claude_desktop_config.json", "claude-desktop.json"),
        ("claude-code", ".claude.json", "claude-code.json"),
        ("cursor", CURSOR, "cursor.json"),
        ("vscode", "APPS/Code/User/mcp.json", "vscode.json"),
        ("vscode", "APPS/Code/User/profiles/-1a2b/settings.json", "vscode-settings.json"),
        ("codex", ".codex/config.toml", "codex.toml"),
        ("gemini", ".gemini/settings.json", "gemini.json"),
        ("windsurf", ".codeium/windsurf/mcp_config.json", "windsurf.json"),
        ("zed", ".config/zed/settings.json", "zed.json"),
    ];
    rows.map(row).into()
}

#[track_caller]
fn succeed(home: &Home, arguments: &[&str]) -> String {
    let finished = home.run(arguments);
    finished.assert_silent_success();
    finished.stdout
}

fn entry(path: &str, name: &str) -> Value {
    serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap()["mcpServers"][name].take()
}

#[test]
fn each_hosts_config_is_wrapped_once_and_comes_back_to_the_byte() {
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
    };
    let ways_to_save = [
        &(|text: &str| text.into()) as &dyn Fn(&str) -> Vec<u8>,
        &|text| text.replace('\n', "\r\n").into(),
        &|text| format!("\u{feff}{text}").into(),
        &|text| utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes),
        &|text| utf16(text, u16::to_be_bytes),
    ];
    for (host, relative, clean) in hosts() {
        let home = Home::new();
        let mut wrapped_clean = None;
        for save in ways_to_save {
            let path = home.write(&relative, save(&clean));
            let shown = succeed(&home, &["install", "--yes", "--host", host]);
            assert!(shown.contains(" --name files -- ") && !shown.contains("hunter2"), "{shown}");
            let wrapped = fs::read(&path).unwrap();
            let expected = wrapped_clean.get_or_insert_with(|| fs::read_to_string(&path).unwrap());
            assert!(expected.contains(TOOLSPAN) && wrapped == save(expected), "{host}");

            assert!(succeed(&home, &["install", "--yes"]).ends_with("Nothing to change.\n"));
            assert_eq!(fs::read(&path).unwrap(), wrapped);
            assert!(!succeed(&home, &["uninstall", "--yes"]).contains("hunter2"));
            assert_eq!(fs::read(&path).unwrap(), save(&clean), "{host}");
        }
    }
}

#[test]
fn any_file_is_known_by_its_shape() {
    for (_, _, clean) in hosts() {
        let home = Home::new();
        let path = home.write("somewhere/config", &clean);
        succeed(&home, &["install", "--yes", "--file", &path]);
        assert!(fs::read_to_string(path).unwrap().contains(TOOLSPAN));
    }
}

#[test]
fn nothing_changes_without_a_yes() {
    let home = Home::new();
    let path = home.write(CURSOR, ONE_SERVER);
    let answering = |answer: &str| -> Finished {
        let mut asking = home.toolspan(&["install"]).spawn().unwrap();
        asking.stdin.take().unwrap().write_all(answer.as_bytes()).unwrap();
        asking.wait_with_output().unwrap().into()
    };
    let diff = format!("@@ a, line 1 @@\n- cat …\n+ {TOOLSPAN} --name a -- cat …\n");
    assert!(succeed(&home, &["install", "--dry-run", "--yes"]).contains(&diff));
    assert!(answering("\n").stdout.ends_with("[y/N] Nothing was changed.\n"));
    answering("").assert_one_notice("pass --yes");
    assert_eq!(home.everything_written(), ONE_SERVER);

    answering("Y\r\n").assert_silent_success();
    assert_eq!(entry(&path, "a")["args"], json!(["--name", "a", "--", "cat", "-u"]));
}

#[test]
fn a_file_that_changes_while_we_ask_is_left() {
    let home = Home::new();
    let path = home.write(CURSOR, ONE_SERVER);
    let mut asking = Wrapped::spawn(&mut home.toolspan(&["install"]));
    assert!(asking.read_line().contains("Cursor"));
    let newer = ONE_SERVER.replace("-u", "-n");
    fs::write(&path, &newer).unwrap();
    asking.send("y");
    let finished = asking.close();
    finished.assert_one_notice("changed in the meantime");
    assert_eq!((finished.status.code(), fs::read_to_string(&path).unwrap()), (Some(1), newer));
    assert_eq!(files_under(&home.path(".cursor")).len(), 1);
}

#[test]
fn links_and_permissions_survive_and_the_backup_is_private() {
    let home = Home::new();
    let real = home.write("dotfiles/cursor.json", ONE_SERVER);
    fs::set_permissions(&real, Permissions::from_mode(0o664)).unwrap();
    fs::create_dir(home.path(".cursor")).unwrap();
    symlink("../dotfiles/cursor.json", home.path(CURSOR)).unwrap();
    succeed(&home, &["install", "--yes"]);

    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert!(home.path(CURSOR).is_symlink());
    assert_eq!(
        (entry(&real, "a")["command"].take(), mode(real.as_ref())),
        (json!(TOOLSPAN), 0o664)
    );
    let [backup] = &files_under(&home.state())[..] else { panic!("one backup") };
    assert_eq!((fs::read_to_string(backup).unwrap(), mode(backup)), (ONE_SERVER.into(), 0o600));
}

#[test]
fn with_no_backup_there_is_no_change_and_old_backups_make_room() {
    let home = Home::new();
    let path = home.write(CURSOR, ONE_SERVER);
    home.run(&["install", "--yes", "--state-dir", &path]).assert_one_notice("cannot make a backup");
    assert_eq!(fs::read_to_string(&path).unwrap(), ONE_SERVER);

    (100..220).for_each(|n| _ = home.write(&format!("s/backups/20200101T000{n}Z-a-mcp.json"), ""));
    let foreign = home.write("s/backups/0-mine", "");
    succeed(&home, &["install", "--yes", "--state-dir", "~/s"]);
    assert_eq!(files_under(&home.path("s")).len(), 101);
    assert!(fs::exists(foreign).unwrap());
}

#[test]
fn a_broken_file_is_named_with_its_line_and_the_others_go_on() {
    for (relative, content, line) in [
        (".claude.json", &b"{\n\"a\": \"hunter2\"\n\"b\": 2}"[..], "~/.claude.json: line 2: "),
        (".codex/config.toml", b"a = 1\n\nb = hunter2", "config.toml: line 3: "),
        (".gemini/settings.json", b"{\n// caf\xe9\n}", "line 2: this is not UTF-8"),
    ] {
        let home = Home::new();
        let (broken, sound) = (home.write(relative, content), home.write(CURSOR, ONE_SERVER));
        let finished = home.run(&["install", "--yes"]);
        finished.assert_one_notice(line);
        assert!(finished.status.code() == Some(1) && !finished.stderr.contains("hunter2"));
        assert_eq!(fs::read(broken).unwrap(), content);
        assert_eq!(entry(&sound, "a")["command"], TOOLSPAN);
    }
}

#[test]
fn a_projects_config_is_changed_only_when_named_and_gets_the_bare_name() {
    let home = Home::new();
    let path = home.write("shop/.cursor/mcp.json", ONE_SERVER);
    let in_project = |arguments: &[&str]| -> Finished {
        home.toolspan(arguments).current_dir(home.path("shop")).output().unwrap().into()
    };
    assert!(in_project(&["install", "--yes"]).stdout.contains("add --file .cursor/mcp.json"));
    assert_eq!(fs::read_to_string(&path).unwrap(), ONE_SERVER);
    in_project(&["install", "--yes", "--file", CURSOR]).assert_silent_success();
    assert_eq!(entry(&path, "a")["command"], "toolspan");
}

#[test]
fn the_path_is_mended_and_the_users_edits_and_own_wrappers_are_kept() {
    let home = Home::new();
    let config = |a: Value| {
        let by_hand = json!({"command": "toolspan", "args": ["--tee", "log", "--", "cat"]});
        json!({"mcpServers": {"a": a, "by-hand": by_hand, "other": {"command": "cat"}}}).to_string()
    };
    let moved = json!({"command": "/gone/toolspan", "args": ["--name", "a", "--", "cat", "-n"]});
    let path = home.write(CURSOR, config(moved));
    succeed(&home, &["install", "--yes", "--server", "a", "--server", "by-hand"]);
    assert_eq!(entry(&path, "a")["command"], TOOLSPAN);
    assert_eq!(entry(&path, "other"), json!({"command": "cat"}));

    assert!(succeed(&home, &["uninstall", "--yes"]).contains("wrapped by hand"));
    assert_eq!(
        fs::read_to_string(&path).unwrap(),
        config(json!({"command": "cat", "args": ["-n"]}))
    );
    succeed(&home, &["uninstall", "--yes", "--server", "by-hand"]);
    assert_eq!(entry(&path, "by-hand")["command"], "cat");
    home.run(&["install", "--server", "ohter"]).assert_one_notice("did you mean `other`?");
}

#[test]
fn a_remote_server_gets_entries_that_parse() {
    let home = Home::new();
    let docs = json!({"type": "http", "url": "https://mcp.example.com/v1/mcp"});
    let config = json!({"mcpServers": {"docs": docs}}).to_string();
    home.write(CURSOR, &config);
    let shown = succeed(&home, &["install", "--yes"]);
    assert!(shown.contains(
        "toolspan http --name docs --upstream https://mcp.example.com --listen 127.0.0.1:8787\n"
    ));
    let entries =
        shown.lines().filter_map(|line| serde_json::from_str(&format!("{{{line}}}")).ok());
    let bridge = json!(["--name", "docs", "--", "npx", "-y", "mcp-remote", docs["url"]]);
    assert_eq!(
        entries.filter(|entry| *entry != json!({})).collect::<Vec<Value>>(),
        [
            json!({"docs": {"type": "http", "url": "http://127.0.0.1:8787/v1/mcp"}}),
            json!({"docs": {"type": "stdio", "command": TOOLSPAN, "args": bridge}}),
        ]
    );
    assert_eq!(home.everything_written(), config);
}

#[test]
fn a_remote_servers_other_settings_are_not_lost_sight_of() {
    let home = Home::new();
    let config = "[mcp_servers.a]\nurl = 'https://a.example/?k=hunter2'\nenabled_tools = ['x']";
    home.write(".codex/config.toml", config);
    let shown = succeed(&home, &["install"]);
    assert!(
        shown.contains("other settings: enabled_tools.") && !shown.contains("hunter2"),
        "{shown}"
    );
}

#[test]
fn broken_settings_stop_install_but_not_uninstall() {
    let home = Home::new();
    let path = home.write(CURSOR, ONE_SERVER);
    succeed(&home, &["install", "--yes"]);
    home.write(&format!("{APPLICATIONS}/toolspan/config.toml"), "tea = 1");
    succeed(&home, &["uninstall", "--yes"]);
    home.write(&format!("{APPLICATIONS}/toolspan/config.toml"), "otlp-endpoint = 'nowhere'");
    home.run(&["install", "--yes"]).assert_one_notice("no wrapped server would start");
    assert_eq!(fs::read_to_string(path).unwrap(), ONE_SERVER);
}

#[test]
fn names_from_a_config_stay_text() {
    let home = Home::new();
    let servers = json!({"\x1b[2J": {"command": "\x1b[2J"}, "\u{9b}": {"url": "http://a/\u{9b}"}});
    home.write(CURSOR, json!({"mcpServers": servers}).to_string());
    for arguments in [&["install", "--yes"][..], &["doctor", "--no-otlp"]] {
        let shown = home.run(arguments).stdout;
        assert!(shown.contains(r"\u{1b}[2J") && !shown.contains(['\x1b', '\u{9b}']), "{shown}");
    }
}
