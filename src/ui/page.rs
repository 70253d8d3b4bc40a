//! Serves the page's files, which are compiled into the binary.

use http::StatusCode;
use toolspan_proxy::http::plain_text;

use super::reply::{Reply, with_content_type};

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("page/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "index.html",
    "icon.svg",
    "frame.css",
    "views.css",
    "charts.css",
    "agents.js",
    "api.js",
    "apis.js",
    "body.js",
    "callers.js",
    "calls.js",
    "chart.js",
    "detail.js",
    "dom.js",
    "findings.js",
    "format.js",
    "main.js",
    "parts.js",
    "route.js",
    "scroller.js",
    "table.js",
    "tools.js",
    "waterfall.js",
];

pub fn file(path: &str) -> Reply {
    let wanted = if path == "/" { "index.html" } else { path.trim_start_matches('/') };
    let Some((name, text)) = FILES.iter().find(|(name, _)| *name == wanted) else {
        return plain_text(StatusCode::NOT_FOUND, "not found\n");
    };
    let media = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    with_content_type(media, *text)
}
