//! The running binary, and the copy of it that entries name when its own folder is transient.

use std::env::current_exe;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::Builder;

use super::folders::abbreviate;
use crate::hosts::locations::is_same_file;
use crate::hosts::servers::OUR_NAME;
use crate::hosts::transient::{Transient, lasting_copy};

pub struct OwnBinary {
    /// A lasting link to the binary on `PATH` is preferred, since the link still works after a
    /// package upgrade.
    pub path: String,
}

/// A copy of the running binary. It may not have been made yet, or may be of another build.
pub struct LastingCopy {
    pub path: String,
    pub reason: Transient,
}

impl OwnBinary {
    pub fn find() -> Result<Self> {
        let binary = current_exe().context("cannot tell where toolspan is")?;
        let link = which::which(OUR_NAME)
            .ok()
            .filter(|link| is_same_file(link, &binary) && Transient::of_file(link).is_none());
        Ok(Self { path: as_text(link.unwrap_or(binary))? })
    }

    /// Gives `None` if entries can name the binary where it is.
    pub fn needed_copy(&self) -> Result<Option<LastingCopy>> {
        let Some(reason) = Transient::of_file(self.path.as_ref()) else { return Ok(None) };
        let path = lasting_copy().with_context(|| {
            format!("toolspan is in {reason}, and there is no home folder to copy it to")
        })?;
        Ok(Some(LastingCopy { path: as_text(path)?, reason }))
    }

    /// Whether `other` is a program with the same bytes. Two builds can have the same version.
    pub fn is_same_build(&self, other: &str) -> bool {
        let have_same_bytes = || Some(fs::read(other).ok()? == fs::read(&self.path).ok()?);
        which::which(other).is_ok() && have_same_bytes() == Some(true)
    }

    /// Replaces the copy in one step, so a host never starts half of it, and wrappers that are
    /// running keep the old one.
    pub fn copy_to(&self, copy: &LastingCopy) -> Result<()> {
        let target = Path::new(&copy.path);
        replace(self.path.as_ref(), target)
            .with_context(|| format!("cannot copy toolspan to {}", abbreviate(target)))
    }
}

fn as_text(path: PathBuf) -> Result<String> {
    let path = std::path::absolute(path)?;
    path.into_os_string().into_string().ok().context("toolspan's own path is not UTF-8")
}

fn replace(source: &Path, target: &Path) -> io::Result<()> {
    let folder = target.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut draft = Builder::new().prefix(".toolspan-").tempfile_in(folder)?;
    io::copy(&mut File::open(source)?, draft.as_file_mut())?;
    #[cfg(unix)]
    draft.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    draft.as_file().sync_all()?;
    // A file that is open for writing cannot be run, so it is closed before it gets its name.
    let draft = draft.into_temp_path();
    #[cfg(windows)]
    move_aside(target, folder);
    draft.persist(target).map_err(|failure| failure.error)
}

/// Windows can rename a running program, but cannot replace or delete it. So the old copies are
/// deleted here, once they have stopped.
#[cfg(windows)]
fn move_aside(program: &Path, folder: &Path) {
    _ = fs::rename(program, program.with_extension(format!("{}.old", std::process::id())));
    for file in toolspan_store::files::children(folder) {
        if file.extension().is_some_and(|end| end == "old") {
            _ = fs::remove_file(file);
        }
    }
}

/// Whether a host would find `program`. `npx` and `uvx` put a transient folder on this process's
/// `PATH`, and a host does not get that folder.
pub fn is_found(program: &str) -> bool {
    let is_on_hosts_path = |found: &Path| found.parent().and_then(Transient::of_folder).is_none();
    which::which_all(program).is_ok_and(|mut candidates| {
        candidates.any(|found| Path::new(program).has_root() || is_on_hosts_path(&found))
    })
}
