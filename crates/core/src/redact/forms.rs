//! The ways of giving a name its value other than by an operator, as a table of patterns.

use std::sync::LazyLock;

use regex::Regex;

use super::regexes::compile;
use super::search::{Name, Search};
use super::values::{is_ordinary, looks_like_password, looks_random};

/// How far from a name its value is looked for, on each side.
const MAX_FORM_BYTES: usize = 8 << 10;

/// These abbreviations may be used in [`FORMS`]. Quotes may be escaped, as in JSON within a string.
const PARTS: [(&str, &str); 5] = [
    ("{value}", r#"("(?:[^"\\\n]|\\.)*"|\\+"[^\\\n]*\\+"|'[^'\n]*'|`[^`\n]*`|[^ \t\r\n"'`,;|]+)"#),
    ("{next}", "(?:,|{_}){_}*"),
    ("{is}", r"{q}{_}*(?:=>|[:=]){_}*"),
    ("{q}", r#"(?:\\*["'`])?"#),
    ("{_}", r"[ \t\r\n]"),
];

/// A pattern for the text that ends at the name, one for the text that follows it, and a test of
/// the value. The value is the one group of the two patterns.
type Form<Pattern> = (Pattern, Pattern, fn(&str) -> bool);

const FORMS: &[Form<&str>] = &[
    // `name: API_KEY, value: X`, in JSON, YAML, XML attributes or code
    (
        "(?i-u:name|key){is}{q}(?:[0-9A-Za-z_/-]*/)?",
        "{q}{next}(?:{q}(?i-u:type|scope){is}{q}[A-Za-z_]+{q}{next})?{q}(?i-u:(?:parameter)?value){is}{value}",
        anything,
    ),
    // The same, with the value first
    ("(?i-u:value){is}{value}{next}{q}(?i-u:name|key){is}{q}", "", anything),
    // `<password>X</password>`, `<entry key="password">X</entry>`
    (
        r#"(?:<(?:[a-z]+:)?|(?:name|key)=["'])"#,
        r#"["']?(?: [^<>\n]*)?>(?:<!\[CDATA\[)?([^<\n]+?)(?:\]\]>)?</"#,
        anything,
    ),
    // `<key>Password</key><string>X</string>`
    ("<(?i-u:name|key)>", r"</[A-Za-z]+>{_}*<(?i-u:string|value)>([^<\n]+)</", anything),
    // `ENV API_KEY X`
    (
        "(?:ENV|(?i-u:setenv)|setx|set -[a-zA-Z]+|#define) +",
        r#"[ \t]+("[^"\n]*"|'[^'\n]*'|[^ \t\r\n=]+)"#,
        anything,
    ),
    // `char password[] = "X"`, a literal on the line after its `=`, and a here-document
    (
        "",
        r#"(?:\[[0-9]*\] = ["']| =\r?\n[ \t]+["']| = <<-?[A-Z]+\r?\n[ \t]*)([^"'\r\n]+)"#,
        anything,
    ),
    // Terraform's `variable "password" { default = "X" }`
    (r#"variable ""#, r#"" \{[^}]*default += "([^"\n]+)""#, anything),
    // `<input type="password" value="X">`
    (r#"type=["']"#, r#"["'][^<>]* value=["']([^"'\n]+)"#, anything),
    // `gh secret set API_KEY --body X`
    ("secret set ", " (?:-b|--body) +{value}", anything),
    // A login in `.netrc`
    ("login [^ \t\r\n]+{_}+", " +{value}", looks_like_password),
    // `setPassword("X")`, `define("API_KEY", "X")`, `getenv("API_KEY") or "X"`
    ("", r#"(?:\(|{q}, *|{q}[)\]]? (?:or|\|\||\?\?) )["']([^"'\n]+)["']"#, looks_like_password),
    // `auth=("me", "X")`
    ("", r#" ?= ?[A-Za-z]*\(["'][^"'\n]*["'], *["']([^"'\n]+)["']\)"#, looks_like_password),
    // `the password is X`
    ("", r"{q}\**(?: for [^ \r\n]+)? (?:is|was|to|provided):? +{value}", looks_like_password),
    // `requirepass X`, a row of a table, and a value on the next line
    ("", r#"{q}\**(?:[ \t|│,]+|:[ \t]*\r?\n[ \t-]*){value}"#, is_random_word),
];

static COMPILED: LazyLock<Vec<Form<Regex>>> = LazyLock::new(|| {
    let expand = |pattern: String| {
        compile(&PARTS.iter().fold(pattern, |pattern, (part, full)| pattern.replace(part, full)))
    };
    let form = |&(before, after, test): &Form<&str>| {
        (expand(format!("{before}$")), expand(format!("^{after}")), test)
    };
    FORMS.iter().map(form).collect()
});

pub fn find(name: &Name, search: &mut Search) {
    let start = name.before.ceil_char_boundary(name.before.len().saturating_sub(MAX_FORM_BYTES));
    let before = &name.before[start..];
    let after = &name.after[..name.after.floor_char_boundary(MAX_FORM_BYTES)];
    for (leading, trailing, is_secret) in COMPILED.iter() {
        if !trailing.is_match(after) || !leading.is_match(before) {
            continue;
        }
        let group = |pattern: &Regex, text, offset| {
            let value = pattern.captures(text)?.get(1)?;
            Some((offset + value.start(), value.as_str()))
        };
        let Some((at, written)) =
            group(trailing, after, name.end()).or_else(|| group(leading, before, start))
        else {
            continue;
        };
        search.read += written.len();
        let quotes = ['\\', '"', '\'', '`'];
        let at = at + written.len() - written.trim_start_matches(quotes).len();
        let value = written.trim_matches(quotes);
        if !is_ordinary(value) && is_secret(value) && name.class.holds_credential(value) {
            search.secrets.push(at..at + value.len());
        }
    }
}

fn anything(_: &str) -> bool {
    true
}

/// With only a space to tie a value to its name, it must not be a name, a path or an expression.
fn is_random_word(value: &str) -> bool {
    looks_random(value)
        && !value.trim_end_matches('=').contains(['=', ' ', '(', '[', '<', '{', ':', '\\'])
        && !value.starts_with(['/', '-'])
}
