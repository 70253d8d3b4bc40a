//! Completions, manual pages, and the reference's hold on the flags.

use std::collections::BTreeSet;
use std::fs;

use regex::Regex;

use crate::support::{Finished, Home, files_under};

fn docs(page: &str) -> String {
    fs::read_to_string(format!("{}/docs/reference/{page}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn all(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].into()).collect()
}

#[test]
fn bash_completes_a_subcommands_flag() {
    let home = Home::new();
    let script = home.write("toolspan.bash", home.run(&["completions", "bash"]).stdout);
    let complete = r#"source "$0"; COMP_WORDS=(toolspan install --dr) COMP_CWORD=2
        _toolspan toolspan --dr install; echo "${COMPREPLY[@]}""#;
    let finished: Finished =
        home.command("bash").args(["-c", complete, &script]).output().unwrap().into();
    assert_eq!(finished.stdout, "--dry-run\n");
}

#[test]
fn the_reference_has_every_flag_of_the_manual_pages_and_no_other() {
    let home = Home::new();
    assert!(home.run(&["man"]).stdout.contains(".TH toolspan 1"));
    home.run(&["man", "--out", "~/man"]).assert_silent_success();
    assert!(files_under(&home.path("man")).contains(&home.path("man/toolspan-install.1")));
    let pages = home.everything_written().replace(r"\-", "-");
    assert_eq!(
        all(r"\\fB(--[a-z0-9-]+)\\fR", &pages),
        all(r"[ `](--[a-z][a-z0-9-]+)", &docs("commands.md"))
    );
}

#[test]
fn the_reference_has_every_attribute_and_metric() {
    let names = include_str!("../../crates/export/src/names.rs");
    let reference = ["attributes.md", "metrics.md"].map(docs).concat();
    let mut missing = all(r#""([a-z_]+\.[a-z_.]+)""#, names);
    assert!(missing.len() > 50);
    missing.retain(|name| !reference.contains(&format!("`{name}`")));
    assert!(missing.is_empty(), "{missing:#?}");
}
