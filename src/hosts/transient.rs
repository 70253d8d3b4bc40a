//! Tells whether a host's config can rely on a path to toolspan.
//!
//! `npx`, `uvx` and their like run toolspan from a folder that they later delete. An entry that
//! named such a path would work at first, and then stop its server from starting.

use std::env::{home_dir, temp_dir, var_os};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

/// This is outside the state folder, which users may delete. Unlike macOS's usual folder, it has no
/// space in it, which some hosts would split the command at.
const LASTING_COPY: &str = cfg_select! {
    windows => r"AppData\Local\Programs\toolspan\toolspan.exe",
    _ => ".local/share/toolspan/bin/toolspan",
};

/// A kind of folder whose files may be deleted or moved without the user's asking.
#[derive(Clone, Copy)]
pub enum Transient {
    /// npm, pnpm, Yarn and Bun all use this name, in their caches too. The Node launcher is always
    /// in such a folder.
    NodeModules,
    Cache,
    Temporary,
}

/// Returns where `install` copies a binary whose own folder is transient.
pub fn lasting_copy() -> Option<PathBuf> {
    Some(home_dir()?.join(LASTING_COPY))
}

impl Transient {
    /// A symbolic link lasts only if both the link and its target do.
    pub fn of_file(path: &Path) -> Option<Self> {
        Self::of_folder(path.parent()?)
            .or_else(|| Self::of_folder(path.canonicalize().ok()?.parent()?))
    }

    pub fn of_folder(folder: &Path) -> Option<Self> {
        let home = home_dir().and_then(|home| home.canonicalize().ok());
        let copy = home.map(|home| home.join(LASTING_COPY));
        // A folder that would hold the copy too lasts as long as the copy would.
        let excludes_copy = |it: &&Path| copy.as_ref().is_none_or(|copy| !copy.starts_with(it));
        folder.canonicalize().ok()?.ancestors().take_while(excludes_copy).find_map(Self::rooted_at)
    }

    fn rooted_at(folder: &Path) -> Option<Self> {
        let is_this = |other: PathBuf| other.canonicalize().is_ok_and(|other| other == folder);
        let in_home = |name| Some(home_dir()?.join(name));
        let caches = [
            var_os("XDG_CACHE_HOME").map(Into::into),
            in_home(".cache"),
            in_home("Library/Caches"),
        ];
        if folder.ends_with("node_modules") {
            Some(Self::NodeModules)
        } else if is_tagged_as_cache(folder) || caches.into_iter().flatten().any(is_this) {
            Some(Self::Cache)
        } else if [temp_dir(), "/tmp".into(), "/var/tmp".into()].into_iter().any(is_this) {
            Some(Self::Temporary)
        } else {
            None
        }
    }
}

/// uv and pipx tag their caches, wherever a setting has moved them. Virtual environments and Cargo's
/// target folders have the tag too, but nothing prunes those.
fn is_tagged_as_cache(folder: &Path) -> bool {
    fs::read_to_string(folder.join("CACHEDIR.TAG"))
        .is_ok_and(|tag| !tag.contains("created by cargo") && !folder.join("pyvenv.cfg").exists())
}

impl fmt::Display for Transient {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::NodeModules => "an npm package, which may be moved or deleted",
            Self::Cache => "a cache, which may be pruned",
            Self::Temporary => "a temporary folder, which may be emptied",
        })
    }
}
