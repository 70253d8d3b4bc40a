//! `install`, `uninstall` and `doctor`, when toolspan runs from a folder that will not last.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{ECHO_SERVER, Finished, Home, TOOLSPAN, Wrapped, files_under};

const CURSOR: &str = ".cursor/mcp.json";
const COPY: &str = ".local/share/toolspan/bin/toolspan";
const NPX: &str = ".npm/_npx/1a2b/node_modules/@toolspan/linux-x64/bin/toolspan";
const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55";

/// Another process writes the file. If this one did, a test that forks meanwhile would hold the
/// file open, and it could not be run.
fn place(home: &Home, relative: &str) -> PathBuf {
    let path = home.path(relative);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    assert!(Command::new("cp").arg(TOOLSPAN).arg(&path).status().unwrap().success());
    path
}

fn link(home: &Home, relative: &str, target: &Path) -> PathBuf {
    let path = home.path(relative);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    symlink(target, &path).unwrap();
    path
}

fn command(home: &Home, binary: &Path, arguments: &[&str]) -> Command {
    let mut command = home.command(binary.to_str().unwrap());
    command.args(arguments).env("TMPDIR", home.path("tmp")).env("XDG_CACHE_HOME", home.path("xdg"));
    command.env("PATH", format!("{}:/usr/bin:/bin", home.path("bin").display()));
    command
}

fn run(home: &Home, binary: &Path, arguments: &[&str]) -> Finished {
    command(home, binary, arguments).output().unwrap().into()
}

#[track_caller]
fn install(home: &Home, binary: &Path) -> String {
    let finished = run(home, binary, &["install", "--yes"]);
    finished.assert_silent_success();
    finished.stdout
}

fn doctor(home: &Home, binary: &Path) -> String {
    run(home, binary, &["doctor", "--no-otlp"]).stdout
}

fn configure(home: &Home, entry: Value) -> String {
    let config = json!({"mcpServers": {"a": entry}}).to_string();
    home.write(CURSOR, &config);
    config
}

fn config(home: &Home) -> String {
    fs::read_to_string(home.path(CURSOR)).unwrap()
}

fn program(home: &Home) -> PathBuf {
    let config: Value = serde_json::from_str(&config(home)).unwrap();
    config["mcpServers"]["a"]["command"].as_str().unwrap().into()
}

#[test]
fn only_a_binary_in_a_transient_folder_is_copied() {
    let home = Home::new();
    let binary = place(&home, "toolspan");
    for folder in ["moved-uv", "moved-uv/archive-v0/x", "venv"] {
        home.write(&format!("{folder}/CACHEDIR.TAG"), TAG);
    }
    home.write("moved-uv/archive-v0/x/pyvenv.cfg", "");
    home.write("venv/pyvenv.cfg", "");
    let cargos = format!("{TAG}\n# This file is a cache directory tag created by cargo.");
    home.write("target/CACHEDIR.TAG", cargos);
    for (folder, reason) in [
        ("moved-npm/_npx/1a2b/node_modules/@toolspan/linux-x64/bin", Some("an npm package")),
        ("prefix/lib/node_modules/@toolspan/linux-x64/bin", Some("an npm package")),
        ("moved-uv/archive-v0/x/bin", Some("a cache")),
        (".cache/pipx/1a2b/bin", Some("a cache")),
        ("Library/Caches/pipx/1a2b/bin", Some("a cache")),
        ("xdg/any", Some("a cache")),
        ("tmp/unpacked", Some("a temporary folder")),
        (".cargo/bin", None),
        ("venv/bin", None),
        ("target/release", None),
    ] {
        let path = home.path(folder).join("toolspan");
        fs::create_dir_all(home.path(folder)).unwrap();
        fs::hard_link(&binary, &path).unwrap();
        configure(&home, json!({"command": "cat"}));
        let shown = run(&home, &path, &["install", "--dry-run"]).stdout;
        let named = if reason.is_some() { home.path(COPY) } else { path };
        assert!(shown.contains(&format!("+ {} --name a", named.display())), "{shown}");
        let said = shown.split_once("This toolspan is in ").and_then(|(_, it)| it.split_once(','));
        assert_eq!(said.map(|(reason, _)| reason), reason, "{shown}");
    }
    assert!(!home.path(COPY).exists());
}

#[test]
fn the_copy_waits_for_a_yes_and_outlives_the_cache() {
    let home = Home::new();
    let original = configure(&home, json!({"command": "cat"}));
    let binary = place(&home, NPX);
    let mut asking = command(&home, &binary, &["install"]).spawn().unwrap();
    asking.stdin.take().unwrap().write_all(b"n\n").unwrap();
    let shown = Finished::from(asking.wait_with_output().unwrap()).stdout;
    assert!(shown.contains("Copy toolspan and change 1 server in 1 file? [y/N]"), "{shown}");
    assert!(!home.path(".local").exists());

    assert!(install(&home, &binary).contains(&format!("Copied toolspan to ~/{COPY}.")));
    assert!(install(&home, &binary).ends_with("Nothing to change.\n"));
    fs::remove_dir_all(home.path(".npm")).unwrap();
    let copy = program(&home);
    assert_eq!(copy, home.path(COPY));

    let shown = run(&home, &copy, &["uninstall", "--yes"]).stdout;
    assert!(shown.contains(&format!("~/{COPY} stays")), "{shown}");
    assert_eq!(config(&home), original);
}

#[test]
fn another_build_replaces_the_copy_while_it_runs() {
    let home = Home::new();
    configure(&home, json!({"command": "cat"}));
    let binary = place(&home, NPX);
    install(&home, &binary);
    let copy = home.path(COPY);
    let old_file = copy.metadata().unwrap().ino();
    let mut running = Wrapped::spawn(command(&home, &copy, &["--no-otlp", "--"]).args(ECHO_SERVER));
    running.call_each([1]);
    assert!(!doctor(&home, &binary).contains("another build"));

    let append = Command::new("sh").args(["-c", r#"echo newer >>"$0""#]).arg(&binary).status();
    assert!(append.unwrap().success());
    assert!(doctor(&home, &binary).contains("is a copy of another build"));
    let shown = run(&home, &binary, &["install", "--dry-run"]).stdout;
    assert!(shown.ends_with("Would copy toolspan.\n"), "{shown}");
    assert_eq!(copy.metadata().unwrap().ino(), old_file);

    assert!(install(&home, &binary).contains("replaces the different one"));
    assert!(fs::read(&copy).unwrap().ends_with(b"newer\n"));
    assert_eq!(files_under(copy.parent().unwrap()), [copy]);
    running.call_each([2]);
    running.close().assert_silent_success();
}

#[test]
fn no_entry_changes_if_the_copy_fails() {
    let home = Home::new();
    let original = configure(&home, json!({"command": "cat"}));
    home.write(".local/share/toolspan", "");
    let finished = run(&home, &place(&home, NPX), &["install", "--yes"]);
    finished.assert_one_notice("cannot copy toolspan to ~/.local/share");
    assert!(!finished.status.success());
    assert_eq!(config(&home), original);
}

#[test]
fn a_copy_is_made_only_if_an_entry_or_a_suggestion_names_it() {
    let home = Home::new();
    let binary = place(&home, NPX);
    for runner in [["npx", "toolspan@latest"], ["uvx", "toolspan==0.1.0"]] {
        configure(&home, json!({"command": runner[0], "args": [runner[1], "--", "cat"]}));
        assert!(install(&home, &binary).ends_with("Nothing to change.\n"));
    }
    assert!(!home.path(COPY).exists());

    configure(&home, json!({"url": "https://mcp.example.com/mcp"}));
    assert!(install(&home, &binary).contains(home.path(COPY).to_str().unwrap()));
    assert!(home.path(COPY).exists());
}

#[test]
fn a_link_on_the_path_is_named_only_if_it_lasts() {
    let home = Home::new();
    let binary = place(&home, "opt/toolspan");
    configure(&home, json!({"command": "cat"}));
    let lasting = link(&home, "bin/toolspan", &binary);
    install(&home, &binary);
    assert_eq!(program(&home), lasting);

    fs::remove_dir_all(home.path("bin")).unwrap();
    link(&home, ".cache/shell/toolspan", &binary);
    link(&home, "bin", &home.path(".cache/shell"));
    install(&home, &binary);
    assert_eq!(program(&home), binary);
}

#[test]
fn an_entry_that_names_the_node_launcher_is_found_and_mended() {
    let home = Home::new();
    let binary = place(&home, "lib/node_modules/@toolspan/linux-x64/bin/toolspan");
    let launcher = link(&home, "bin/toolspan", &place(&home, "lib/node_modules/toolspan/launcher"));
    configure(&home, json!({"command": launcher, "args": ["--", "cat"]}));
    assert!(doctor(&home, &binary).contains("bin/toolspan is in an npm package"));
    install(&home, &binary);
    assert_eq!(program(&home), home.path(COPY));
    assert!(!doctor(&home, &binary).contains("npm package"));
}

#[test]
fn doctor_does_not_count_the_folder_that_npx_puts_on_the_path() {
    let home = Home::new();
    let binary = place(&home, NPX);
    configure(&home, json!({"command": "toolspan", "args": ["--", "cat"]}));
    link(&home, "bin", binary.parent().unwrap());
    assert!(doctor(&home, &binary).contains("toolspan is not on the PATH"));

    fs::remove_file(home.path("bin")).unwrap();
    link(&home, "bin/toolspan", &binary);
    assert!(!doctor(&home, &binary).contains("not on the PATH"));
}

#[test]
fn a_shared_config_gets_a_warning_if_its_bare_name_would_not_be_found() {
    let home = Home::new();
    home.write("shop/.mcp.json", r#"{"mcpServers": {"a": {"command": "cat"}}}"#);
    let warns = || {
        let mut install = home.toolspan(&["install", "--dry-run", "--file", ".mcp.json"]);
        let output = install.current_dir(home.path("shop")).env("PATH", home.path("bin")).output();
        String::from_utf8(output.unwrap().stdout).unwrap().contains("It is not on yours")
    };
    assert!(warns());
    link(&home, "bin/toolspan", &place(&home, NPX));
    assert!(!warns());
}
