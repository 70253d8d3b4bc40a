//! Finds credentials in free text: by their shape, or by the name that they are assigned to.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use regex::bytes::{RegexSet, RegexSetBuilder};

use super::names::{STEMS, is_credential_flag, is_word};
use super::regexes::{compile, labelled};
use super::{named, proxy_secret};
use crate::record::SecretRule;

/// The length of the shortest token that [`SHAPES`] matches, which is Slack's.
const MIN_SHAPE_BYTES: usize = 15;
/// These match tokens whose issuers gave them a recognisable prefix.
const SHAPES: &[&str] = &[
    r"sk-(?:ant|proj|svcacct|admin|or)-[0-9A-Za-z_-]{16,}", // Anthropic, OpenAI, OpenRouter
    r"sk-[0-9A-Za-z]{20,}",
    r"gh[pousr]_[0-9A-Za-z]{20,}", // GitHub
    r"github_pat_[0-9A-Za-z_]{20,}",
    r"glpat-[0-9A-Za-z_.-]{20,}",              // GitLab
    r"(?:xox[abeprs]|xapp)-[0-9A-Za-z-]{10,}", // Slack
    r"hooks\.slack\.com/services/[0-9A-Za-z/]{20,}",
    r"(?:AKIA|ASIA)[0-9A-Z]{16}", // AWS
    r"AIza[0-9A-Za-z_-]{30,}",    // Google
    r"(?:ya29\.|GOCSPX-)[0-9A-Za-z_.-]{20,}",
    r"(?:[sr]k_(?:live|test)|whsec)_[0-9A-Za-z]{16,}", // Stripe
    r"(?:npm|hf|ntn|secret|lin_api|sbp|gsk|dop_v1|shpat)_[0-9A-Za-z]{30,}",
    r"(?:pypi-AgE|sntry[su]_|glsa_|glc_|ATATT|xai-)[0-9A-Za-z_=+/-]{30,}",
    r"SG\.[0-9A-Za-z_-]{16,}\.[0-9A-Za-z_-]{16,}", // SendGrid
    r"eyJ[0-9A-Za-z_-]{8,}\.[0-9A-Za-z_-]{8,}\.[0-9A-Za-z_-]*", // JSON Web Tokens
    r"(?:glrt|gldt|glptt|pplx|nvapi|tvly|PMAK|xkeysib)-[0-9A-Za-z_-]{20,}",
    r"(?:shp(?:ss|ca|pa)|do[or]_v1|rubygems|dckr_pat|sb_secret|pscale_(?:pw|tkn)|figd)_[0-9A-Za-z-]{24,}",
    r"(?:hv[sb]\.|dp\.(?:pt|st)\.|ops_eyJ|AGE-SECRET-KEY-1)[0-9A-Za-z_.-]{30,}", // Vault, Doppler, 1Password, age
    r"dapi[0-9a-f]{32}",                                                         // Databricks
    r"discord(?:app)?\.com/api/webhooks/[0-9]+/[0-9A-Za-z_-]{30,}",
    r"LS0tLS1CRUdJTiB(?:SU0EgUFJJVkFURS|QUklWQVRFIEtFW|FQyBQUklWQVRF|PUEVOU1NIIFBSSVZBVEU)[0-9A-Za-z+/=]{20,}", // A private key in base64
    proxy_secret::SHAPE,
];
const PRIVATE_KEY: &str =
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*-----|\z)";
/// These match a password by its place in a URL or a command. In each, it is the last group.
const LOGINS: &[&str] = &[
    r#"://[^ \t\r\n/:@"]*:([^ \t\r\n/?#"]+)@"#,
    // People do not escape a `/`, `?` or `#` in a password. Digits before one are a port.
    r#"://[0-9A-Za-z_.%+-]*:((?:[0-9]+[A-Za-z+]|[^0-9 \t\r\n"'$<{])[^ \t\r\n"@]*)@[0-9A-Za-z]"#,
    r"://([0-9A-Za-z_-]{20,})@",
    r#"[0-9A-Za-z_]:([^ \t\r\n"':]+)@(?:tcp|unix)\("#, // Go's MySQL driver
    r#"(?:jdbc:oracle:[a-z]+:|sqlplus +)[0-9A-Za-z_]+/([^ \t\r\n"'@]+)@"#,
    r#" (?:-u|--user|--proxy-user)[ =]+["']?[A-Za-z][0-9A-Za-z_.@-]*:([^ \t\r\n"']+)"#,
    r#"(?:mysql|mariadb)[a-z]*(?: +[^ \r\n|;&]+){0,12}? +-p["']?([^ \t\r\n"']+)"#,
    r#"(?:sshpass|(?:docker|podman|az|registry) login|mongo(?:sh|dump|restore)?)(?: +-[^ \r\n]+(?: +[^ \r\n-][^ \r\n]*)?| +[a-z0-9-]+[.:][^ \r\n]+){0,12}? +-p *["']?([^ \t\r\n"']+)"#,
    r#"redis-cli(?: +[^ \r\n|;&]+){0,12}? +-a +["']?([^ \t\r\n"']+)"#,
    r#"sqlcmd(?: +[^ \r\n|;&]+){0,12}? +-P *["']?([^ \t\r\n"']+)"#,
    r#"ldap[a-z]+(?: +[^ \r\n|;&]+){0,12}? +-w +["']?([^ \t\r\n"']+)"#,
    r#"(?:htpasswd -[A-Za-z]*b[A-Za-z]* [^ \r\n]+ [^ \r\n]+ | -(?:store|key)pass +| -U [0-9A-Za-z_.-]+%)["']?([^ \t\r\n"']+)"#,
    r#"echo (?:-n )?["']?([^ \t\r\n"'$]+)["']? \| [^\r\n|]* --(?:password-stdin|with-token)"#,
    r"(?:PASSWORD|(?i-u:identified (?:with \w+ )?by|(?:with|encrypted|login) password)) (?:= N)?'([^'\n]+)'",
    r"(?m:^)[0-9A-Za-z_.*-]+:(?:543[0-9]|\*):[0-9A-Za-z_*-]+:[0-9A-Za-z_*-]+:([^ \r\n]+)", // .pgpass
];
/// In each of these, one group is a scheme, flag or parameter, and the next may be its secret.
const LABELLED: &[&str] = &[
    r"((?i-u:bearer)|Basic)(?: +|%20)([0-9A-Za-z_.~+/=-]{8,})",
    r#" (--[0-9A-Za-z_-]+) +("[^"\n]+"|'[^'\n]+'|[^ \t\r\n"'<$-][^ \t\r\n"';`]*)"#,
    r#"([?&](?i-u:key|sig|signature|x-amz-signature|x-goog-signature))=([^ \t\r\n&#"'\\]+)"#,
];

static SHAPE: LazyLock<Regex> = LazyLock::new(|| compile(&shape_pattern()));
static LOGIN: LazyLock<Regex> = LazyLock::new(|| compile(&LOGINS.join("|")));
static LABEL: LazyLock<Regex> = LazyLock::new(|| compile(&LABELLED.join("|")));
/// Tells in one pass which searches are worth making in a text, so most are seldom even compiled.
/// A call is not recorded until this is compiled. So it matches bytes, and allows a command any
/// number of arguments. That halves the time to compile it.
static SEARCHES: LazyLock<RegexSet> = LazyLock::new(|| {
    let logins = LOGINS.join("|").replace("{0,12}?", "*");
    let patterns = [shape_pattern(), logins, LABELLED.join("|"), STEMS.into()];
    RegexSetBuilder::new(patterns).unicode(false).build().expect("valid patterns")
});

/// A part of a text that may be a credential. It is always masked, but is not always a finding.
pub struct Candidate {
    pub range: Range<usize>,
    pub rule: SecretRule,
}

/// Finds what may be credentials in `text`, the surest kinds first. Their ranges may overlap.
pub fn candidates(text: &str) -> Vec<Candidate> {
    let mut found = Vec::new();
    if is_short_name(text) {
        return found;
    }
    let [has_shape, has_login, has_label, has_name] = searches(text);
    if has_shape {
        found.extend(shapes(text));
    }
    if has_login {
        found.extend(find_logins(text));
    }
    let named_value = |range| Candidate { range, rule: SecretRule::NamedValue };
    if has_label {
        let secrets = labelled(&LABEL, text)
            .filter(|(label, value)| is_labelled_secret(label, value.as_str()));
        found.extend(secrets.map(|(_, value)| named_value(value.range())));
    }
    if has_name {
        found.extend(named::secrets(text).into_iter().map(named_value));
    }
    found
}

pub fn logins(text: &str) -> Vec<Candidate> {
    let [_, has_login, ..] = searches(text);
    if has_login { find_logins(text).collect() } else { Vec::new() }
}

fn searches(text: &str) -> [bool; 4] {
    let matches = SEARCHES.matches(text.as_bytes());
    std::array::from_fn(|index| matches.matched(index))
}

/// Most texts are the names of methods and tools, which have no room for a token or for a value.
fn is_short_name(text: &str) -> bool {
    text.len() < MIN_SHAPE_BYTES
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-./".contains(&byte))
}

fn shape_pattern() -> String {
    format!("{}|{PRIVATE_KEY}", SHAPES.join("|"))
}

fn shapes(text: &str) -> impl Iterator<Item = Candidate> {
    SHAPE.find_iter(text).filter_map(|token| {
        let is_key = token.as_str().starts_with('-');
        let rule = if is_key { SecretRule::PrivateKey } else { SecretRule::KnownFormat };
        (is_key || ends_at_boundary(&text[..token.start()]))
            .then(|| Candidate { range: token.range(), rule })
    })
}

fn find_logins(text: &str) -> impl Iterator<Item = Candidate> {
    // A command's arguments may hold another login, so the next search starts inside this match.
    let mut from = 0;
    let mut rereads = 0;
    std::iter::from_fn(move || {
        let groups = LOGIN.captures_at(text, from)?;
        let (whole, password) = (groups.get(0)?, groups.iter().flatten().last()?);
        rereads += whole.len();
        let may_reread = rereads <= named::MAX_REREADS * text.len();
        from = if may_reread { whole.start() + 1 } else { whole.end() };
        let range = if may_reread { password.range() } else { whole.range() };
        Some(Candidate { range, rule: SecretRule::Login })
    })
}

/// Whether a token can start after the text `before`. A known prefix inside a word or base64 is a
/// coincidence, but one after an escape or a colour code is not.
fn ends_at_boundary(before: &str) -> bool {
    let after_colour_code = || {
        before.strip_suffix('m').is_some_and(|code| {
            code.trim_end_matches(|part: char| part.is_ascii_digit() || part == ';').ends_with('[')
        })
    };
    match before.as_bytes() {
        [.., b'\\', _] | [.., b'%', _, _] | [.., b'\\', b'u', _, _, _, _] => true,
        [.., last] if last.is_ascii_alphanumeric() => after_colour_code(),
        _ => true,
    }
}

fn is_labelled_secret(label: &str, value: &str) -> bool {
    match label {
        // "Basic information/overview" is prose. Real base64 has a length that is a multiple of
        // four.
        "Basic" => {
            !is_word(value)
                && value.len().is_multiple_of(4)
                && value.contains(char::is_uppercase)
                && !value.contains(['-', '.'])
        }
        _ if label.eq_ignore_ascii_case("bearer") => !is_word(value),
        _ if label.starts_with("--") => is_credential_flag(label) && !is_word(value),
        _ => true,
    }
}

/// Whether `line` lies inside a private key that began on an earlier one.
pub fn continues_key(line: &[u8], within_key: &mut bool) -> bool {
    let has = |marker: &str| memchr::memmem::find(line, marker.as_bytes()).is_some();
    let is_base64 =
        line.trim_ascii().iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte));
    let continues = *within_key && is_base64;
    *within_key = continues || (has("-----BEGIN ") && has("PRIVATE KEY") && !has("-----END "));
    continues
}
