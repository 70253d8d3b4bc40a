//! A tap's file of the tool calls that are open, or lately were. It is no recording: it is
//! rewritten whole, and means nothing once its tap has gone.

use std::collections::VecDeque;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::SignedDuration;

use crate::analysis::agents::event::Ask;
use crate::files::{age_of, children, create_private_folder, private_file};
use crate::notice::notice;
use crate::recording::store::{RunFolder, Store};

const MAX_ASKS: usize = 1000;
/// A wrapper may lag: a returned call stays this long,
const RETURNED_STAY: SignedDuration = SignedDuration::from_secs(10);
/// and so does the board of a tap that has gone.
const BOARD_STAY: Duration = RETURNED_STAY.unsigned_abs();

pub struct Board {
    path: PathBuf,
    /// In the run's own folder, where no reader looks.
    draft: PathBuf,
    asks: VecDeque<Ask>,
    has_failed: bool,
}

impl Board {
    pub fn put_up(store: &Store, run: &RunFolder) -> Self {
        let path = store.boards().join(run.0.file_name().unwrap_or_default());
        let mut board =
            Self { path, draft: run.0.join("board"), asks: VecDeque::new(), has_failed: false };
        // Listing the boards takes down the stale ones.
        all(store).for_each(drop);
        _ = create_private_folder(&store.boards());
        board.save();
        board
    }

    pub fn post<'a>(&mut self, news: impl Iterator<Item = &'a Ask>) {
        let mut latest = None;
        for ask in news {
            self.asks.retain(|old| old.span.span != ask.span.span);
            self.asks.push_back(ask.clone());
            latest = ask.returned.or(Some(ask.asked));
        }
        if let Some(now) = latest {
            self.asks.retain(|ask| {
                ask.returned.is_none_or(|time| now.duration_since(time) < RETURNED_STAY)
            });
            while self.asks.len() > MAX_ASKS {
                self.asks
                    .remove(self.asks.iter().position(|ask| ask.returned.is_some()).unwrap_or(0));
            }
            self.save();
        }
    }

    fn save(&mut self) {
        let write = || -> io::Result<()> {
            let text = serde_json::to_vec(&self.asks)?;
            private_file().create(true).truncate(true).open(&self.draft)?.write_all(&text)?;
            fs::rename(&self.draft, &self.path)
        };
        if let Err(error) = write()
            && !std::mem::replace(&mut self.has_failed, true)
        {
            notice!(
                "cannot write {}: {error}. MCP calls will have traces of their own.",
                self.path.display()
            );
        }
    }
}

/// The boards that are up.
pub fn all(store: &Store) -> impl Iterator<Item = PathBuf> {
    children(&store.boards()).filter(|path| {
        let run = store.run(path.file_name().unwrap_or_default());
        let is_stale = age_of(path) > BOARD_STAY && run.is_over();
        if is_stale && run.is_ours() {
            _ = fs::remove_file(path);
        }
        !is_stale
    })
}

pub fn read(path: &Path) -> Vec<Ask> {
    fs::read(path).ok().and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default()
}
