//! Adds the servers' side to an agent's summary. The wrappers are other processes, so it is read from their
//! recordings.

use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use jiff::Timestamp;
use toolspan_core::record::header::Target;
use toolspan_store::feed::{Feed, Settings};

use crate::cli::inputs;
use crate::cli::options::Folders;
use crate::report::sessions::Sessions;

/// The summary waits no longer than this. A busy sidecar's recordings may be in the same folder.
const READ_LIMIT: Duration = Duration::from_secs(1);

pub fn add_servers(sessions: &mut Sessions, folders: &Folders, since: Timestamp) {
    let settings = Settings {
        since: Some(since),
        progress: ProgressBar::hidden(),
        ..inputs::settings(&[], folders)
    };
    let began = Instant::now();
    let events =
        Feed::open(settings).into_iter().flatten().take_while(|_| began.elapsed() < READ_LIMIT);
    for replayed in events.filter(|replayed| !matches!(replayed.header.target, Target::ModelApis)) {
        sessions.add(&replayed.header, &replayed.event);
    }
}
