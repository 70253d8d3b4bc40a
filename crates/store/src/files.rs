//! Helpers for files and folders. On Unix, only their owner can read the ones created here.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;

/// After this many tries, the caller goes on without the lock. Its holder may have been suspended.
pub(crate) const LOCK_TRIES: u32 = 500;
pub(crate) const LOCK_PAUSE: Duration = Duration::from_millis(1);
/// The size of a block on most file systems.
pub(crate) const BLOCK_BYTES: u64 = 4096;

/// Reads a text file that a person saved. A byte-order mark decides the encoding, which is otherwise UTF-8.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// The disk space that a file, or a folder with all that is in it, takes.
pub fn bytes_under(path: &Path) -> u64 {
    let Ok(entry) = path.symlink_metadata() else { return 0 };
    let inside = entry.is_dir().then(|| children(path).map(|child| bytes_under(&child)).sum());
    disk_use(&entry) + inside.unwrap_or(0)
}

/// A file takes whole blocks, so a small one takes far more than its length.
pub(crate) fn disk_use(file: &Metadata) -> u64 {
    let rounded = file.len().next_multiple_of(BLOCK_BYTES);
    #[cfg(unix)]
    let rounded = rounded.max(512 * std::os::unix::fs::MetadataExt::blocks(file));
    rounded
}

/// The time since the file was last written to. A missing file counts as infinitely old.
pub fn age_of(path: &Path) -> Duration {
    let written = fs::metadata(path).and_then(|file| file.modified());
    written.map_or(Duration::MAX, |time| time.elapsed().unwrap_or_default())
}

pub fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Locks the file, unless that takes too long or its file system has no locks.
pub(crate) fn wait_for_lock(file: &File) {
    for _ in 0..LOCK_TRIES {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_PAUSE),
            _ => break,
        }
    }
}

pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}
