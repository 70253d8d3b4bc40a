//! Recognises stack traces and error messages in the text that a program writes to stderr.

use crate::text::is_among;

/// A line that begins so belongs to the entry before it, though it is not indented.
const CONTINUATIONS: [&str; 12] = [
    "Caused by",
    "goroutine ",
    "created by ",
    "stack backtrace:",
    "note: run with `RUST_BACKTRACE",
    "Node.js v",
    NODE_REQUIRE_STACK,
    "npm error",
    "}",
    "╭",
    "│",
    "╰",
];
/// Python writes one of these between the tracebacks of a chain.
const PYTHON_CHAIN: [&str; 2] = ["During handling of the above", "The above exception was"];
const PYTHON_TRACEBACK: &str = "Traceback (most recent call last)";
const NODE_REQUIRE_STACK: &str = "Require stack:";
const RUST_PANIC: &str = " panicked at ";
/// A line that begins so states an error, though it names no exception's type.
const ERROR_STARTS: [&str; 6] = [
    "panic:",
    "fatal error:",
    "error:",
    "npm error ",
    "Exception in thread",
    "Unhandled exception",
];
const ERROR_TYPE_ENDS: [&str; 5] = ["Error", "Exception", "Exit", "Interrupt", "Timeout"];
const LEVELS: &str = "trace debug info notice warn warning error critical fatal";
/// The most lines of a wrapped error that are put together again.
const MAX_WRAPPED_LINES: usize = 8;

/// Whether `line` continues `entry`. `is_same_write` says whether it was read together with the entry's
/// last line.
pub fn continues(entry: &str, line: &str, is_same_write: bool) -> bool {
    if line.is_empty() || is_indented(line) {
        return true;
    }
    let last = entry.trim_end().rsplit('\n').next().unwrap_or_default();
    // Node points at the source of an error with carets, and then names it.
    if last.trim_start().starts_with('^') && names_error(line) {
        return true;
    }
    if line.starts_with(PYTHON_TRACEBACK) {
        // A logger writes its message and the traceback at once.
        return is_same_write || PYTHON_CHAIN.iter().any(|start| last.starts_with(start));
    }
    if CONTINUATIONS.iter().chain(&PYTHON_CHAIN).any(|start| line.starts_with(start)) {
        return true;
    }
    let heading = entry.rsplit('\n').find(|line| !is_indented(line)).unwrap_or_default();
    let awaits_message = heading.starts_with(PYTHON_TRACEBACK) || heading.contains(RUST_PANIC);
    let is_go_frame = line.ends_with(')') && entry.contains("\ngoroutine ");
    let is_node_module = line.starts_with("- ") && entry.contains(NODE_REQUIRE_STACK);
    awaits_message
        || is_go_frame
        || is_node_module
        || is_same_write && !begins_log_line(line) && has_frames(entry)
}

/// The line of `entry` that names the error. In a chain of exceptions, that is the first one's.
pub fn error_line(entry: &str) -> Option<String> {
    let lines = || entry.lines().map(without_margins);
    // Python and Rust put the message on the first plain line after their heading, whatever it says.
    let is_heading = |line: &&str| line.starts_with(PYTHON_TRACEBACK) || line.contains(RUST_PANIC);
    let after_heading = entry.lines().skip_while(|line| !is_heading(line)).skip(1);
    let mut messages = after_heading.filter(|line| !is_indented(line) && !line.is_empty());
    let logged = || {
        lines().find(|line| {
            level_of(line).is_some_and(|level| is_among(level, "error critical fatal"))
        })
    };
    messages
        .next()
        .map(Into::into)
        .or_else(|| named_error(entry))
        .or_else(|| logged().map(Into::into))
}

/// The first line that begins with an error's name.
fn named_error(entry: &str) -> Option<String> {
    let lines: Vec<_> = entry.lines().collect();
    let width = lines.iter().skip(1).map(|line| line.trim().len()).max().unwrap_or_default();
    (0..lines.len()).map(|at| unwrapped(&lines[at..], width)).find(|line| names_error(line))
}

/// The first of `lines`, with those that it was wrapped into in a column of `width`.
fn unwrapped(lines: &[&str], width: usize) -> String {
    let mut text = String::new();
    for line in lines.iter().take(MAX_WRAPPED_LINES) {
        let words = without_margins(line);
        text += words;
        if words.is_empty() || !is_in_column(line) {
            break;
        }
        let is_cut_word = words.len() == width && !words.contains([' ', '^']);
        if !is_cut_word {
            text.push(' ');
        }
    }
    text.trim_end().into()
}

/// Python's `rich`, which the SDK logs with if it can, wraps text into a column and pads each line on both sides.
pub fn is_in_column(line: &str) -> bool {
    is_indented(line) && line.trim_end_matches('\r').ends_with(' ')
}

fn without_margins(line: &str) -> &str {
    line.trim_matches([' ', '\t', '|', '│'])
}

pub fn begins_error(line: &str) -> bool {
    line.starts_with(PYTHON_TRACEBACK) || line.contains(RUST_PANIC) || error_line(line).is_some()
}

/// The line that best says why a program ended, given the end of its stderr.
pub fn last_words(stderr: &str) -> Option<String> {
    let stderr = stderr.trim_end();
    let (mut start, mut end) = (0, 0);
    for line in stderr.split_inclusive('\n') {
        if !continues(stderr[start..end].trim_end_matches('\n'), line.trim_end(), true) {
            start = end;
        }
        end += line.len();
    }
    let last_entry = &stderr[start..];
    error_line(last_entry)
        .or(last_entry.lines().find(|line| !line.trim().is_empty()).map(Into::into))
}

fn is_indented(line: &str) -> bool {
    line.starts_with([' ', '\t'])
}

fn has_frames(entry: &str) -> bool {
    entry
        .lines()
        .map(str::trim_start)
        .any(|line| line.starts_with("File \"") || line.starts_with("at "))
}

fn names_error(line: &str) -> bool {
    let (name, rest) = line.split_at(line.find([':', ' ']).unwrap_or(line.len()));
    let is_type = ERROR_TYPE_ENDS.iter().any(|end| name.ends_with(end))
        && (rest.is_empty() || rest.starts_with(':') || rest.starts_with(" ["));
    is_type || ERROR_STARTS.iter().any(|start| line.starts_with(start))
}

/// Whether a logger began the line, with a time, a level or a JSON object.
fn begins_log_line(line: &str) -> bool {
    line.starts_with(|first: char| first.is_ascii_digit() || matches!(first, '[' | '{'))
        || level_of(line).is_some()
}

/// A level's name in capitals, among the first words of a line.
fn level_of(line: &str) -> Option<&str> {
    let words = line.split(|it: char| !it.is_ascii_alphabetic()).filter(|word| !word.is_empty());
    words
        .take(3)
        .find(|word| word.bytes().all(|it| it.is_ascii_uppercase()) && is_among(word, LEVELS))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crash_is_told_by_the_errors_own_line_in_every_runtime() {
        for (stderr, expected) in [
            (
                "file:///s.mjs:1\nthrow new Error('no key');\n      ^\n\nError: no key\n    at file:///s.mjs:1:7\n\nNode.js v24.16.0\n",
                "Error: no key",
            ),
            (
                "node:internal/modules/esm/resolve:873\n  throw new ERR_MODULE_NOT_FOUND(x);\n        ^\n\nError [ERR_MODULE_NOT_FOUND]: Cannot find package 'zod'\n    at resolve (node:internal:1:1) {\n  code: 'ERR_MODULE_NOT_FOUND'\n}\n\nNode.js v24.16.0\n",
                "Error [ERR_MODULE_NOT_FOUND]: Cannot find package 'zod'",
            ),
            (
                "Traceback (most recent call last):\n  File \"s.py\", line 2, in <module>\n    os.environ['KEY']\nKeyError: 'KEY'\n\nThe above exception was the direct cause of the following exception:\n\nTraceback (most recent call last):\n  File \"s.py\", line 4, in <module>\nRuntimeError: cannot start\n",
                "KeyError: 'KEY'",
            ),
            (
                "  + Exception Group Traceback (most recent call last):\n  | ExceptionGroup: unhandled errors (1 sub-exception)\n    | Traceback (most recent call last):\n    |   File \"s.py\", line 2\n    | ValueError: bad port\n    +------------------------------------\n",
                "ValueError: bad port",
            ),
            (
                "Error: Cannot find module 'zod'\nRequire stack:\n- /s/a.js\n- /s/b.js\n    at require (node:internal:1:1) {\n  code: 'MODULE_NOT_FOUND'\n}\n\nNode.js v24.16.0\n",
                "Error: Cannot find module 'zod'",
            ),
            (
                "starting\npanic: no config\n\ngoroutine 1 [running]:\nmain.main()\n\t/s/main.go:5 +0x25\n",
                "panic: no config",
            ),
            (
                "\nthread 'main' panicked at src/main.rs:2:5:\nno config\nnote: run with `RUST_BACKTRACE=1` environment variable to display a backtrace\n",
                "no config",
            ),
            (
                "Exception in thread \"main\" java.lang.IllegalStateException: no key\n\tat S.main(S.java:3)\n",
                "Exception in thread \"main\" java.lang.IllegalStateException: no key",
            ),
            (
                "ValueError: handled long ago\nINFO ready\nSet GITHUB_TOKEN first\n\n",
                "Set GITHUB_TOKEN first",
            ),
        ] {
            assert_eq!(last_words(stderr).as_deref(), Some(expected));
        }
        assert_eq!(last_words("\n \n"), None);
    }

    #[test]
    fn an_error_that_was_wrapped_into_a_column_is_quoted_whole() {
        let column = [
            "Traceback (most recent call last):",
            "  File",
            "\"/srv/tracker/lib/python3.11/site-pac",
            "kages/tracker.py\", line 60, in create",
            "^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^",
            "tracker.client.exceptions.Unauthorize",
            "dError: Client error '401",
            "Unauthorized' for url",
            "",
            "The above exception was the direct",
        ];
        let lines: String = column.iter().map(|line| format!("\n{:29}{line:51}", "")).collect();
        assert_eq!(
            error_line(&format!("[12/29/26 11:39:52] ERROR    Tool 'create' raised{lines}"))
                .unwrap(),
            "tracker.client.exceptions.UnauthorizedError: Client error '401 Unauthorized' for url"
        );
    }

    #[test]
    fn a_chain_stays_whole_though_its_empty_lines_are_not_recorded() {
        let first =
            "KeyError: 'KEY'\nDuring handling of the above exception, another exception occurred:";
        assert!(continues(first, PYTHON_TRACEBACK, false));
        assert!(!continues("KeyError: 'KEY'", PYTHON_TRACEBACK, false));
    }

    #[test]
    fn nodes_source_line_and_its_stack_are_one_entry() {
        assert!(continues("file:///s.mjs:1\n  throw error;\n  ^", "RangeError: no shelf", false));
    }

    #[test]
    fn ordinary_lines_name_no_error() {
        for line in [
            "INFO no error so far",
            "Error handling is on",
            "retrying on ConnectionError",
            "0 errors",
        ] {
            assert_eq!(error_line(line), None, "{line}");
        }
    }
}
