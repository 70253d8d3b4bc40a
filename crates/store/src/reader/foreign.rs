//! Recognises the files that people mistake for a recording, in order to say what they are.

use memchr::memmem;

/// What a line of each kind of file holds, and what to say about that file.
const KINDS: [(&str, &str); 4] = [
    (r#""seq":"#, "it looks like a tee log, but no line is a whole record"),
    (
        r#""jsonrpc""#,
        "this is raw JSON-RPC, with no times or senders, and not a toolspan tee log. \
         To make one, run the server as `toolspan --tee FILE -- COMMAND`",
    ),
    (
        r#""resourceSpans""#,
        "this is OTLP JSON, and not a toolspan recording. Pass the recording that it came from",
    ),
    (
        r#""agent_runs""#,
        "this is a report's JSON, and not a toolspan recording. Pass the recording that it came from",
    ),
];

pub fn describe(line: &[u8]) -> Option<&'static str> {
    let kind = KINDS.iter().find(|(mark, _)| memmem::find(line, mark.as_bytes()).is_some());
    kind.map(|(_, description)| *description)
}
