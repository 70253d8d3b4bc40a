//! The `/api/` routes, which give the page its data as JSON.

use http::{StatusCode, Uri};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use toolspan_core::event::Outcome;
use toolspan_core::ids::SpanId;
use toolspan_proxy::http::plain_text;

use super::detail::Detail;
use super::index::Index;
use super::reply::{Reply, with_content_type};
use super::row::Row;
use crate::report::findings::FindingRow;

const MAX_PAGE_ROWS: usize = 500;
const MAX_WATERFALL_ROWS: usize = 1000;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Window {
    /// The offset of the first row. Without it, the last rows are returned.
    from: Option<usize>,
    count: usize,
    /// The id of a span whose offset in the list the page wants to know.
    locate: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wanted {
    text: String,
}

pub fn answer(index: &Mutex<Index>, uri: &Uri) -> Reply {
    let path: Vec<_> = uri.path().split('/').skip(2).collect();
    let answer = match path[..] {
        ["status"] => Some(json!(index.lock().status)),
        ["report"] => Some(json!(index.lock().report())),
        ["search"] => match search(index, uri.query().unwrap_or_default()) {
            Ok(status) => Some(status),
            Err(error) => return plain_text(StatusCode::BAD_REQUEST, format!("{error}\n")),
        },
        ["calls"] => calls(&mut index.lock(), uri.query().unwrap_or_default()),
        ["calls", id] => id.parse().ok().and_then(|span| call(index, span)),
        ["calls", id, "trace"] => {
            waterfall(&index.lock(), id, |first, second| first.trace == second.trace)
        }
        ["calls", id, "session"] => {
            waterfall(&index.lock(), id, |first, second| first.session == second.session)
        }
        _ => None,
    };
    match answer {
        Some(json) => with_content_type("application/json", json.to_string()),
        None => plain_text(StatusCode::NOT_FOUND, "not found\n"),
    }
}

fn search(index: &Mutex<Index>, parameters: &str) -> anyhow::Result<Value> {
    let Wanted { text } = serde_urlencoded::from_str(parameters)?;
    Ok(json!(index.lock().search_for(&text)?))
}

fn calls(index: &mut Index, parameters: &str) -> Option<Value> {
    let Index { rows, view, status, search, .. } = index;
    let window: Window = serde_urlencoded::from_str(parameters).ok()?;
    let order = view.order(
        serde_urlencoded::from_str(parameters).ok()?,
        rows,
        status.version,
        |text, span| search.has_found(text, span),
    );
    let count = window.count.min(MAX_PAGE_ROWS);
    let now = Timestamp::now();
    let from = window.from.unwrap_or(usize::MAX).min(order.len().saturating_sub(count));
    let wanted: Option<SpanId> = window.locate.and_then(|id| id.parse().ok());
    Some(json!({
        "total": order.len(),
        "from": from,
        "rows": order[from..].iter().take(count).map(|at| rows[*at].json(now)).collect::<Vec<_>>(),
        "located": wanted.and_then(|span| order.iter().position(|at| rows[*at].span == span)),
    }))
}

/// Returns one call's details. The index is unlocked while the recording is read.
fn call(index: &Mutex<Index>, span: SpanId) -> Option<Value> {
    let (mut answer, bookmark, seq, outcome) = {
        let index = index.lock();
        let row = index.find(span)?;
        let findings: Vec<_> = row
            .findings
            .iter()
            .map(|finding| FindingRow::new(&row.label.server, finding))
            .collect();
        let is_alone =
            index.rows.iter().all(|other| other.trace != row.trace || other.span == span);
        let answer = json!({
            "call": row.json(Timestamp::now()),
            "trace": row.trace,
            "is_alone": is_alone,
            "findings": findings,
        });
        (answer, row.bookmark.clone(), row.seq, row.outcome)
    };
    let event = bookmark.reread(seq, span, outcome.unwrap_or(Outcome::Unobserved));
    answer["detail"] = json!(event.as_ref().and_then(|event| Detail::of(&bookmark.header, event)));
    Some(answer)
}

/// Returns the rows that belong with the row `id`, sorted by start time. If there are too many,
/// only those around that row are returned.
fn waterfall(index: &Index, id: &str, belong: impl Fn(&Row, &Row) -> bool) -> Option<Value> {
    let chosen = index.find(id.parse().ok()?)?;
    let now = Timestamp::now();
    let mut rows: Vec<_> = index.rows.iter().filter(|row| belong(chosen, row)).collect();
    rows.sort_by_key(|row| row.start_micros);
    let at = rows.iter().position(|row| row.span == chosen.span)?;
    let from = at
        .saturating_sub(MAX_WATERFALL_ROWS / 2)
        .min(rows.len().saturating_sub(MAX_WATERFALL_ROWS));
    let shown: Vec<_> =
        rows[from..].iter().take(MAX_WATERFALL_ROWS).map(|row| row.json(now)).collect();
    Some(json!({"total": rows.len(), "rows": shown}))
}
