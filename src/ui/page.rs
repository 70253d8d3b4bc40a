//! Serves the page's files, which are compiled into the binary.

use http::StatusCode;
use toolspan_proxy::http::plain_text;

use super::reply::{Reply, with_content_type};

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("page/", $name)))),*] };
}

pub const INDEX: &str = include_str!("page/index.html");
pub const FILES: &[(&str, &str)] = files![
    "agents.js",
    "api.js",
    "apis.js",
    "body.js",
    "callers.js",
    "calls.js",
    "chart.js",
    "charts.css",
    "columns.js",
    "contents.js",
    "conversation.js",
    "detail.js",
    "dom.js",
    "exporter.js",
    "findings.js",
    "format.js",
    "frame.css",
    "icon.svg",
    "keys.js",
    "list.css",
    "main.js",
    "messages.js",
    "overview.js",
    "pages.js",
    "pane.css",
    "parts.js",
    "route.js",
    "rows.js",
    "run.js",
    "scroller.js",
    "search.js",
    "server.js",
    "session.js",
    "snapshot.js",
    "table.js",
    "toolbar.js",
    "tools.js",
    "views.css",
    "waterfall.js",
    "welcome.js",
];

pub fn file(path: &str) -> Reply {
    if matches!(path, "/" | "/index.html") {
        return with_content_type("text/html;charset=utf-8", INDEX);
    }
    match FILES.iter().find(|(name, _)| *name == path.trim_start_matches('/')) {
        Some((name, text)) => with_content_type(media_type(name), *text),
        None => plain_text(StatusCode::NOT_FOUND, "not found\n"),
    }
}

pub fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("css") => "text/css;charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript;charset=utf-8",
    }
}
