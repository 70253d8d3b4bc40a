//! Answers the page's export button, with the calls that its current view shows.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use parking_lot::Mutex;
use serde::Deserialize;
use toolspan_core::ids::SpanId;
use toolspan_core::redact::Redactor;
use toolspan_store::feed::{Feed, Settings};

use super::export::{Choice, Export};
use super::index::Index;
use super::query::Query;
use super::waterfall::{Scope, members};
use crate::report::sessions::Sessions;

/// What `toolspan ui` was started with.
pub struct Exporter {
    pub settings: Settings,
    pub tool: Option<String>,
    pub redactor: Redactor,
}

/// With no waterfall, session or whole server, the other parameters are a query of the list.
#[derive(Deserialize)]
struct Wanted {
    #[serde(default)]
    with_content: bool,
    of: Option<SpanId>,
    scope: Option<Scope>,
    session: Option<String>,
    /// Unlike the list's `server`, this keeps what belongs to no call, such as the definitions' tokens.
    whole_server: Option<String>,
}

impl Exporter {
    pub fn html(&self, index: &Mutex<Index>, parameters: &str) -> Result<String> {
        let wanted: Wanted = serde_urlencoded::from_str(parameters)?;
        let mut settings = Settings { progress: ProgressBar::hidden(), ..self.settings.clone() };
        let is_pipe = |path: &PathBuf| path.exists() && !path.is_file() && !path.is_dir();
        ensure!(!settings.paths.iter().any(is_pipe), "a pipe cannot be read a second time");
        settings.server = wanted.whole_server.clone().or(settings.server);
        if let Some(id) = &wanted.session {
            let mut sessions = Sessions::default();
            for replayed in Feed::open(Settings { server: None, ..settings.clone() })? {
                sessions.add(&replayed.header, &replayed.event);
            }
            settings.session = Some(sessions.filter(id)?.context("the session was not found")?);
        }
        let choice = choice(&mut index.lock(), &wanted, serde_urlencoded::from_str(parameters)?)?;
        let (tool, redactor) = (self.tool.clone(), self.redactor.clone());
        let export = Export { settings, tool, choice, with_content: wanted.with_content, redactor };
        Ok(export.html()?.0)
    }
}

fn choice(index: &mut Index, wanted: &Wanted, query: Query) -> Result<Choice> {
    let spans: HashSet<_> = match wanted.of.zip(wanted.scope) {
        Some((of, scope)) => {
            let chosen = index.find(of).context("the call was not found")?;
            members(&index.rows, chosen, scope).iter().map(|row| row.span).collect()
        }
        None if query == Query::default() => return Ok(Choice::All),
        None => {
            let (rows, order) = index.query(query);
            order.iter().map(|at| rows[*at].span).collect()
        }
    };
    Ok(Choice::Spans(spans))
}
