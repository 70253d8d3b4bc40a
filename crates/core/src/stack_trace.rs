//! Recognises stack traces and error messages in the text that a program writes to stderr.

use crate::text::is_among;

/// A line that begins so belongs to the entry before it, though it is not indented.
const CONTINUATIONS: [&str; 13] = [
    "During handling of the above",
    "The above exception was",
    "Caused by",
    "goroutine ",
    "created by ",
    "stack backtrace:",
    "note: run with `RUST_BACKTRACE",
    "Node.js v",
    "npm error",
    "}",
    "╭",
    "│",
    "╰",
];
const PYTHON_TRACEBACK: &str = "Traceback (most recent call last)";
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

/// Whether `line` continues `entry`. `is_same_write` says whether it was read together with the entry's
/// last line.
pub fn continues(entry: &str, line: &str, is_same_write: bool) -> bool {
    if line.is_empty() || is_indented(line) {
        return true;
    }
    if line.starts_with(PYTHON_TRACEBACK) {
        // A logger writes its message and the traceback at once. A chain has an empty line between its parts.
        return is_same_write || entry.ends_with('\n');
    }
    if CONTINUATIONS.iter().any(|start| line.starts_with(start)) {
        return true;
    }
    let heading = entry.rsplit('\n').find(|line| !is_indented(line)).unwrap_or_default();
    let awaits_message = heading.starts_with(PYTHON_TRACEBACK) || heading.contains(RUST_PANIC);
    let is_go_frame = line.ends_with(')') && entry.contains("\ngoroutine ");
    awaits_message || is_go_frame || is_same_write && !begins_log_line(line) && has_frames(entry)
}

/// The line of `entry` that names the error. In a chain of exceptions, that is the first one's.
pub fn error_line(entry: &str) -> Option<&str> {
    let lines = || entry.lines().map(|line| line.trim_matches([' ', '\t', '|', '│']));
    // Python and Rust put the message on the first plain line after their heading, whatever it says.
    let is_heading = |line: &&str| line.starts_with(PYTHON_TRACEBACK) || line.contains(RUST_PANIC);
    let after_heading = entry.lines().skip_while(|line| !is_heading(line)).skip(1);
    let mut messages = after_heading.filter(|line| !is_indented(line) && !line.is_empty());
    let logged = || {
        lines().find(|line| {
            level_of(line).is_some_and(|level| is_among(level, "error critical fatal"))
        })
    };
    messages.next().or_else(|| lines().find(|line| names_error(line))).or_else(logged)
}

pub fn begins_error(line: &str) -> bool {
    line.starts_with(PYTHON_TRACEBACK) || line.contains(RUST_PANIC) || error_line(line).is_some()
}

/// The line that best says why a program ended, given the end of its stderr.
pub fn last_words(stderr: &str) -> Option<&str> {
    let stderr = stderr.trim_end();
    let (mut start, mut end) = (0, 0);
    for line in stderr.split_inclusive('\n') {
        if !continues(stderr[start..end].trim_end_matches('\n'), line.trim_end(), true) {
            start = end;
        }
        end += line.len();
    }
    let last_entry = &stderr[start..];
    error_line(last_entry).or(last_entry.lines().find(|line| !line.trim().is_empty()))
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
            assert_eq!(last_words(stderr), Some(expected));
        }
        assert_eq!(last_words("\n \n"), None);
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
