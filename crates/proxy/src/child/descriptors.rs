//! The descriptors beyond stdio that our parent passed to us, which are meant for the server.
//!
//! Once the server has its copies, ours must be closed. Otherwise the other end of a pipe would not see
//! the server close it, and a lock or a listening socket would stay taken.

use std::path::Path;

/// Dropping this closes the descriptors. On Windows it is always empty.
#[derive(Default)]
pub struct InheritedDescriptors {
    _files: Vec<std::fs::File>,
}

impl InheritedDescriptors {
    /// Call this once, before other threads open anything. A descriptor for the file at `own` stays open,
    /// because a path such as `/dev/fd/3` depends on it.
    #[cfg(unix)]
    pub fn take(own: Option<&Path>) -> Self {
        use std::os::unix::fs::MetadataExt;

        let identity = |file: std::fs::Metadata| (file.dev(), file.ino());
        let own = own.and_then(|path| path.metadata().ok()).map(identity);
        let inherited = |entry: std::fs::DirEntry| {
            let number = entry.file_name().to_str()?.parse().ok().filter(|number| *number > 2)?;
            let is_own = own.is_some() && own == entry.path().metadata().ok().map(identity);
            if is_own { None } else { take_if_inherited(number) }
        };
        let entries = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
        Self { _files: entries.filter_map(inherited).collect() }
    }

    #[cfg(windows)]
    pub fn take(_own: Option<&Path>) -> Self {
        Self::default()
    }
}

#[cfg(unix)]
#[expect(unsafe_code, reason = "no safe call takes ownership of an inherited descriptor")]
fn take_if_inherited(number: std::os::fd::RawFd) -> Option<std::fs::File> {
    // SAFETY: reading the flags is harmless for any number. Everything that this process opens is
    // close-on-exec, so an open descriptor without that flag has no owner here.
    unsafe {
        (libc::fcntl(number, libc::F_GETFD) == 0)
            .then(|| std::os::fd::FromRawFd::from_raw_fd(number))
    }
}
