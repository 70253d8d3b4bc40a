//! The `/api/` routes, which give the page its data as JSON.

use std::fmt::Display;

use http::{StatusCode, Uri};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use toolspan_core::event::Outcome;
use toolspan_core::ids::SpanId;
use toolspan_proxy::http::plain_text;

use super::commands::Commands;
use super::detail::Detail;
use super::download::Exporter;
use super::index::Index;
use super::reply::{Reply, with_content_type};
use super::waterfall::{self, Scope, Trace};

const MAX_PAGE_ROWS: usize = 500;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Window {
    /// The offset of the first row. Without it, the last rows are returned.
    from: Option<usize>,
    count: usize,
    /// The id of a span whose offset in the list the page wants to know.
    locate: Option<String>,
}

#[derive(Deserialize)]
struct Wanted {
    text: String,
    #[serde(default)]
    stop: bool,
}

#[derive(Deserialize)]
struct Part {
    scope: Scope,
    near: Option<String>,
}

/// `None` means that there is no such thing, and an error that the parameters have a mistake.
type Answer = anyhow::Result<Option<Value>>;

/// What the routes need besides the index.
pub struct Setup {
    pub commands: Commands,
    pub exporter: Exporter,
}

pub fn answer(index: &Mutex<Index>, setup: &Setup, uri: &Uri) -> Reply {
    let path: Vec<_> = uri.path().split('/').skip(2).collect();
    let parameters = uri.query().unwrap_or_default();
    let answer = match path[..] {
        ["status"] => Ok(Some(json!(index.lock().status))),
        ["commands"] => Ok(Some(json!(setup.commands))),
        ["report"] => Ok(Some(index.lock().report().to_json())),
        ["search"] => search(index, parameters).map(Some),
        ["calls"] => calls(&mut index.lock(), parameters),
        ["calls", id] => Ok(id.parse().ok().and_then(|span| call(index, span))),
        ["calls", id, "waterfall"] => waterfall(&index.lock(), id, parameters),
        ["calls", id, "trace"] => Ok(around(&index.lock(), id, Scope::Trace)),
        ["calls", id, "session"] => Ok(around(&index.lock(), id, Scope::Session)),
        ["export"] => {
            return match setup.exporter.html(index, parameters) {
                Ok(html) => with_content_type("application/octet-stream", html),
                Err(error) => mistake(format_args!("{error:#}")),
            };
        }
        _ => Ok(None),
    };
    match answer {
        Ok(Some(json)) => with_content_type("application/json", json.to_string()),
        Ok(None) => plain_text(StatusCode::NOT_FOUND, "not found\n"),
        Err(error) => mistake(error),
    }
}

fn mistake(message: impl Display) -> Reply {
    let mut reply = with_content_type("text/plain;charset=utf-8", message.to_string());
    *reply.status_mut() = StatusCode::BAD_REQUEST;
    reply
}

fn search(index: &Mutex<Index>, parameters: &str) -> anyhow::Result<Value> {
    let Wanted { text, stop } = serde_urlencoded::from_str(parameters)?;
    if stop {
        index.lock().searches.stop(&text);
        return Ok(Value::Null);
    }
    Ok(json!(index.lock().search_for(&text)?))
}

fn calls(index: &mut Index, parameters: &str) -> Answer {
    let window: Window = serde_urlencoded::from_str(parameters)?;
    let (rows, order) = index.query(serde_urlencoded::from_str(parameters)?);
    let count = window.count.min(MAX_PAGE_ROWS);
    let now = Timestamp::now();
    let from = window.from.unwrap_or(usize::MAX).min(order.len().saturating_sub(count));
    let wanted: Option<SpanId> = window.locate.and_then(|id| id.parse().ok());
    Ok(Some(json!({
        "total": order.len(),
        "from": from,
        "rows": order[from..].iter().take(count).map(|at| rows[*at].json(now)).collect::<Vec<_>>(),
        "located": wanted.and_then(|span| order.iter().position(|at| rows[*at].span == span)),
    })))
}

/// Returns one call's details. The index is unlocked while the recording is read.
fn call(index: &Mutex<Index>, span: SpanId) -> Option<Value> {
    let (mut answer, bookmark, seq, outcome) = {
        let index = index.lock();
        let row = index.find(span)?;
        let (trace, now) = (Trace::of(row, &index.rows), Timestamp::now());
        let answer = json!({
            "call": row.json(now),
            "trace": row.trace,
            "is_alone": !trace.has_several_spans(),
            "parent": trace.parent(row).map(|row| row.json(now)),
            "run": trace.runs(row).next().map(|run| run.span),
            "children": Vec::from_iter(trace.children(row).iter().map(|row| row.json(now))),
            "findings": row.finding_rows(),
        });
        (answer, row.bookmark.clone(), row.seq, row.outcome)
    };
    let event = bookmark.reread(seq, span, outcome.unwrap_or(Outcome::Unobserved));
    answer["detail"] = json!(event.as_ref().and_then(|event| Detail::of(&bookmark.header, event)));
    Some(answer)
}

fn waterfall(index: &Index, id: &str, parameters: &str) -> Answer {
    let Part { scope, near } = serde_urlencoded::from_str(parameters)?;
    let near = near.and_then(|id| id.parse().ok());
    let chosen = id.parse().ok().and_then(|span| index.find(span));
    Ok(chosen.map(|chosen| waterfall::part(&index.rows, chosen, scope, near)))
}

/// The page no longer asks for this, but scripts may.
fn around(index: &Index, id: &str, scope: Scope) -> Option<Value> {
    Some(waterfall::around(&index.rows, index.find(id.parse().ok()?)?, scope))
}
