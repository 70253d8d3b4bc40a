//! Checks the toolspan binary that a wrapped entry runs.

use std::path::Path;

use crate::cli::own_binary::OwnBinary;
use crate::hosts::servers::Launch;
use crate::hosts::transient::lasting_copy;

/// Says what is wrong with a binary that starts today.
pub fn warning(launch: &Launch, own: &OwnBinary) -> Option<String> {
    let program = launch.program();
    let is_copy = lasting_copy().is_some_and(|copy| copy == Path::new(program));
    let fault = match launch.transient_folder() {
        Some(folder) => format!("is in {folder}"),
        None if is_copy && !own.is_same_build(program) => "is a copy of another build".into(),
        None => return None,
    };
    Some(format!("{program} {fault}. Run `toolspan install` again."))
}
