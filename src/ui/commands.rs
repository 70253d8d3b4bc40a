//! The command lines that the page offers. They name the state folder or the files that this page reads.

use std::path::{Path, absolute};

use serde::Serialize;
use toolspan_core::text::printable;
use toolspan_store::feed::Settings;

#[derive(Serialize)]
pub struct Commands {
    /// `--state-dir DIR`, unless the folder is the default one.
    state_option: String,
    /// The files that the page reads, if it does not read the state folder.
    files: String,
}

impl Commands {
    pub fn new(settings: &Settings, state_dir: Option<&Path>) -> Self {
        let whole = |path: &Path| absolute(path).unwrap_or(path.into()).display().to_string();
        let option = state_dir.map(|folder| ["--state-dir".into(), whole(folder)]);
        Self {
            state_option: option.map(|words| shell_words(&words)).unwrap_or_default(),
            files: shell_words(&Vec::from_iter(settings.paths.iter().map(|path| whole(path)))),
        }
    }
}

/// Control characters are escaped first, since a terminal would obey them even inside quotes.
pub fn shell_words(words: &[String]) -> String {
    let words = Vec::from_iter(words.iter().map(|word| printable(word)));
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}
