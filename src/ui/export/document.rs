//! Puts the page's files and a snapshot into one document.
//!
//! Each file becomes a `data:` URL. Such a module cannot import by a relative path, so an import map names them.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::{Map, Value, json};
use toolspan_core::ids::Key;

use crate::run::random::random;
use crate::ui::page::{FILES, INDEX, media_type};

/// What would end a URL, an attribute or a script, or be dropped from it.
const RESERVED: &AsciiSet =
    &CONTROLS.add(b'%').add(b'#').add(b'?').add(b'"').add(b'<').add(b'>').add(b'&');
const SCRIPT: &str = r#"<script type="module" src="main.js"></script>"#;

pub fn document(snapshot: &Value) -> String {
    let mut html = INDEX.to_owned();
    let mut imports = Map::new();
    for (name, text) in FILES {
        if name.ends_with(".js") {
            let text = text.replace(r#"from "./"#, r#"from "page/"#);
            imports.insert(format!("page/{name}"), data_url(name, &text).into());
        } else {
            html = html.replace(&format!(r#""{name}""#), &format!(r#""{}""#, data_url(name, text)));
        }
    }
    let nonce = random::<_, Key>();
    let scripts = format!(
        r#"<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'nonce-{nonce}'; style-src data:; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'">
    <script type="importmap" nonce="{nonce}">{}</script>
    <script type="module" nonce="{nonce}">import "page/main.js";</script>
    <script type="application/json" id="snapshot">{}</script>"#,
        json!({"imports": imports}),
        // With no `<`, nothing in the traffic can end the element or open a comment.
        snapshot.to_string().replace('<', r"\u003c")
    );
    html.replacen(SCRIPT, &scripts, 1)
}

fn data_url(name: &str, text: &str) -> String {
    format!("data:{},{}", media_type(name), utf8_percent_encode(text, RESERVED))
}
