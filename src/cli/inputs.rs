//! The options of the commands that read recordings and tee logs.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use log::warn;
use toolspan_core::analysis::DisplayOptions;
use toolspan_core::prices::{Price, Prices};
use toolspan_store::feed::{CallerFilter, Feed, Needs, Settings};
use toolspan_store::prices::prices;

use super::options::Folders;
use crate::report::sessions::Sessions;

/// When no file is named, this much of the state folder's history is read.
const RECENT: Duration = Duration::from_secs(24 * 3600);

/// The exit status when no file that the user named holds a record.
pub const UNUSABLE_INPUT: u8 = 2;

#[derive(clap::Args)]
pub struct Selection {
    /// Recordings, folders of recordings, or tee logs [default: the state folder's last 24 hours]
    #[arg(value_name = "FILE")]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub period: Period,
    /// Show only this server or agent
    #[arg(long = "server", value_name = "NAME")]
    server_name: Option<String>,
    /// Show only this tool
    #[arg(long, value_name = "NAME")]
    pub tool: Option<String>,
    /// Show only this user's calls; `toolspan http --user-from` records the user
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// Show only the calls of the client with this name
    #[arg(long, value_name = "NAME")]
    client: Option<String>,
}

/// Which stretch of the recordings to read.
#[derive(clap::Args, Default)]
#[command(about = None, long_about = None)]
pub struct Period {
    /// Only calls that ended since WHEN: an age such as 10m or 3d, or a date and time
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    pub since: Option<Timestamp>,
    /// Only calls that had ended by WHEN
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    pub until: Option<Timestamp>,
    /// Only this agent session and its servers' calls: the start of its id, or `last`
    #[arg(long, value_name = "ID|last")]
    pub session: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("--session {0}: found no such agent session; `toolspan report` lists them")]
pub struct UnknownSession(String);

impl Period {
    pub fn settings(&self, paths: &[PathBuf], folders: &Folders) -> Result<Settings> {
        let all = settings(paths, folders);
        if let Some((since, until)) = self.since.zip(self.until) {
            ensure!(since <= until, "--until is before --since, so no call can match");
        }
        let day_before = |until: Timestamp| until.checked_sub(RECENT).unwrap_or(Timestamp::MIN);
        let default_since = all.since.map(|recent| self.until.map_or(recent, day_before));
        let settings = Settings { since: self.since.or(default_since), until: self.until, ..all };
        let Some(wanted) = &self.session else { return Ok(settings) };
        // A session may be older than the last day, or may have been resumed from an older one.
        let settings = Settings { since: self.since, ..settings };
        let mut sessions = Sessions::default();
        let (display, progress) = (Some(DisplayOptions::default()), ProgressBar::hidden());
        let figures = Settings { display, needs: Needs::Figures, progress, ..settings.clone() };
        for replayed in Feed::open(figures)? {
            sessions.add(&replayed.header, &replayed.event);
        }
        let unknown = || UnknownSession(wanted.clone());
        Ok(Settings { session: Some(sessions.filter(wanted)?.ok_or_else(unknown)?), ..settings })
    }
}

impl Selection {
    pub fn settings(&self, folders: &Folders) -> Result<Settings> {
        let all = self.period.settings(&self.files, folders)?;
        let server = self.server_name.clone();
        let caller = CallerFilter { user: self.user.clone(), client: self.client.clone() };
        Ok(Settings { server, caller, display: Some(DisplayOptions::default()), ..all })
    }
}

/// The `--price` option of the commands that show costs.
#[derive(clap::Args)]
pub struct Pricing {
    /// A model's price, in dollars per million tokens, in place of its recorded cost; may be repeated
    #[arg(long, value_name = "MODEL=IN,OUT[,READ[,WRITE]]")]
    price: Vec<Price>,
}

impl Pricing {
    pub fn prices(&self, folders: &Folders) -> Prices {
        prices(self.price.clone(), folders.store())
    }
}

/// Returns the settings for reading `paths` once, with a progress bar on stderr. With no paths, the
/// state folder's recent recordings are read.
pub fn settings(paths: &[PathBuf], folders: &Folders) -> Settings {
    let style = ProgressStyle::with_template("{bar:40} {bytes}/{total_bytes} {msg}")
        .expect("a valid template");
    Settings {
        paths: paths.into(),
        store: folders.store(),
        since: paths.is_empty().then(|| ago(RECENT)),
        until: None,
        session: None,
        server: None,
        caller: CallerFilter::default(),
        display: None,
        needs: Needs::Everything,
        prices: None,
        follows: false,
        progress: ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear),
    }
}

/// Says which options left traffic out. Call it when nothing was found, since a misspelt name may
/// be the cause.
pub fn note_unknown_names(feed: &Feed) {
    if feed.settings.caller.is_set() {
        warn!("found no call by that user or client; `toolspan report` lists those that called");
    }
    if let Some(server) = &feed.settings.server
        && !feed.other_servers.is_empty()
    {
        let others: Vec<_> = feed.other_servers.iter().map(String::as_str).collect();
        warn!("found nothing from {server}; there is traffic from {}", others.join(", "));
    }
}

fn ago(age: Duration) -> Timestamp {
    Timestamp::now().checked_sub(age).unwrap_or(Timestamp::MIN)
}

fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    let local = || TimeZone::system().to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let age = humantime::parse_duration(text).ok().map(ago);
    age.or_else(|| text.parse().ok())
        .or_else(local)
        .ok_or("give an age such as 10m, 2h or 3d, or a time such as 2027-01-31T09:30")
}
