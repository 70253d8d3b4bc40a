//! Checks the web page's search, on a table of one row.

use std::sync::Arc;

use toolspan_core::ids::{Key, RecordingId, SpanId, TraceId};
use toolspan_core::record::header::{Header, Target};
use toolspan_store::feed::{Bookmark, Source};

use super::support::NOW;
use crate::report::call::CallKind;
use crate::ui::query::View;
use crate::ui::row::{Label, Row};

/// Exactly one of a word and its negation must find the row.
pub fn search(text: &str) {
    let rows = [row()];
    let count = |parameters: &str| {
        Some(
            View::default()
                .order(serde_urlencoded::from_str(parameters).ok()?, &rows, 0, None)
                .len(),
        )
    };
    assert!(count(text) <= Some(1));
    if let Some(word) = text.split_whitespace().find(|word| !word.starts_with('-')) {
        let found = |word: &str| count(&serde_urlencoded::to_string([("q", word)]).ok()?);
        assert_ne!(found(word), found(&format!("-{word}")));
    }
}

fn row() -> Row {
    let header = Arc::new(Header::new("files".into(), Target::ModelApis, NOW, Key::ZERO));
    let (server, name, words) = ("files".into(), "read".into(), "files tools/call read".into());
    Row {
        label: Arc::new(Label {
            kind: CallKind::Tool,
            server,
            name,
            user: None,
            client: None,
            words,
        }),
        bookmark: Arc::new(Bookmark {
            prices: None,
            source: Source::Files([].into()),
            recording: RecordingId::ZERO,
            header,
        }),
        seq: 1,
        trace: TraceId([0x1f; 16]),
        span: SpanId([0x2e; 8]),
        parent: None,
        session: 0,
        start_micros: 0,
        outcome: None,
        millis: None,
        tokens_in: None,
        tokens_out: Some(1),
        marks: Default::default(),
        findings: [].into(),
    }
}
