//! Starts and supervises the server's process. All that differs between platforms is here.

mod descriptors;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

pub use self::descriptors::InheritedDescriptors;
pub use self::platform::{
    Server, await_ready, exit_like, has_reader, raise_open_file_limit, share_stderr,
    survive_file_size_limit, take_stdio,
};

#[derive(Clone, Copy)]
pub enum Readiness {
    Read,
    Write,
}
