//! Reads from a request's headers who sent it: the user, and the address behind trusted proxies.
//!
//! Nothing here is verified. It is as true as the gateway in front of toolspan makes it.

use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName};
use serde_json::Value;

use crate::redact::is_credential_name;
use crate::text::is_among;
use crate::url::bare_host;

/// A longer header is not read, since this runs while the request waits.
const MAX_HEADER_BYTES: usize = 16 << 10;
/// A longer id is likely to be a token.
const MAX_USER_BYTES: usize = 256;
/// A name that ends in one of these words holds proof of who the user is, and not just who it is.
const PROOF_WORDS: &str = "assertion dpop key session sid signature ticket";

static FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");

#[derive(Clone, Debug)]
pub enum UserSource {
    Header(HeaderName),
    /// A claim of the JWT in the `Authorization` header.
    Claim(String),
}

#[derive(Clone, Default)]
pub struct CallerRules {
    pub user: Option<UserSource>,
    /// How many proxies in front of toolspan each add an entry to `X-Forwarded-For`.
    pub trusted_proxies: u8,
}

#[derive(Default)]
pub struct Caller {
    pub user: Option<ClaimedUser>,
    pub forwarded_for: Option<IpAddr>,
}

pub struct ClaimedUser {
    pub id: Box<str>,
    /// Whether `id` is a credential by where it came from. If so, only its hash may be recorded.
    pub is_credential: bool,
}

impl FromStr for UserSource {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (kind, name) = text.split_once(':').unwrap_or_default();
        match (kind.trim().to_ascii_lowercase().as_str(), name.trim()) {
            ("header", name) => name.parse().map(Self::Header).map_err(
                |_| "write only a header's name after `header:`, such as header:X-Forwarded-User",
            ),
            ("jwt", claim) if !claim.is_empty() => Ok(Self::Claim(claim.into())),
            _ => Err("write header:NAME or jwt:CLAIM, such as header:X-Forwarded-User or jwt:sub"),
        }
    }
}

impl CallerRules {
    pub fn read(&self, headers: &HeaderMap) -> Caller {
        Caller {
            user: self.user.as_ref().and_then(|source| source.read(headers)),
            forwarded_for: forwarded_for(headers, self.trusted_proxies),
        }
    }
}

impl UserSource {
    fn read(&self, headers: &HeaderMap) -> Option<ClaimedUser> {
        let authorization = last_value(headers, &AUTHORIZATION).unwrap_or_default();
        let token = authorization.rsplit(' ').next().unwrap_or_default();
        let (name, id) = match self {
            Self::Header(name) => (name.as_str(), last_value(headers, name)?),
            Self::Claim(name) => (name.as_str(), claim(token, name)?),
        };
        let has_scheme = id.split_once(' ').is_some_and(|(it, _)| is_among(it, "basic bearer"));
        let is_credential =
            names_credential(name) || has_scheme || id == token || id.len() > MAX_USER_BYTES;
        (!id.is_empty()).then(|| ClaimedUser { id: id.into(), is_credential })
    }
}

fn names_credential(name: &str) -> bool {
    let subject = name.trim_end_matches("-id").trim_end_matches("_id");
    let last_word = subject.rsplit(['-', '_', '.']).next().unwrap_or_default();
    is_credential_name(name) || is_among(last_word, PROOF_WORDS)
}

/// A gateway that adds a header without removing the client's own puts its value last.
fn last_value(headers: &HeaderMap, name: &HeaderName) -> Option<String> {
    let value = headers.get_all(name).iter().next_back()?.as_bytes();
    (value.len() <= MAX_HEADER_BYTES).then(|| String::from_utf8_lossy(value).trim().into())
}

/// A name with dots is a path into nested claims, unless a claim has that whole name.
fn claim(token: &str, name: &str) -> Option<String> {
    let payload = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    let claims: Value = serde_json::from_slice(&payload).ok()?;
    let nested = || name.split('.').try_fold(&claims, |object, key| object.get(key));
    match claims.get(name).or_else(nested)? {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// Each proxy appends the address that it was called from. So only the last `trusted_proxies`
/// entries are true, and the first of those is the client's. A client can write any before it.
fn forwarded_for(headers: &HeaderMap, trusted_proxies: u8) -> Option<IpAddr> {
    let later_entries = usize::from(trusted_proxies).checked_sub(1)?;
    let lines = headers.get_all(&FORWARDED_FOR).into_iter().rev();
    let mut from_last = lines.flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b','));
    let entry = str::from_utf8(from_last.nth(later_entries)?).ok()?.trim();
    let with_port = || entry.parse::<SocketAddr>().ok().map(|address| address.ip());
    bare_host(entry).parse::<IpAddr>().ok().or_else(with_port).map(|it| it.to_canonical())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn headers(pairs: &[(&str, &str)]) -> HeaderMap {
        let pair = |(name, value): &(&str, &str)| (name.parse().unwrap(), value.parse().unwrap());
        pairs.iter().map(pair).collect()
    }

    fn user(source: &str, pairs: &[(&str, &str)]) -> Option<ClaimedUser> {
        source.parse::<UserSource>().unwrap().read(&headers(pairs))
    }

    #[test]
    fn a_claim_is_found_by_its_name_or_its_path() {
        let claims = json!({"sub": "é", "n": 7, "https://a.example/u": "b", "act": {"sub": "c"}});
        let token = format!("bearer e30.{}.x", URL_SAFE_NO_PAD.encode(claims.to_string()));
        let ids = ["sub", "n", "https://a.example/u", "act.sub", "act", "none"].map(|claim| {
            let user = user(&format!("jwt:{claim}"), &[("authorization", &token)]);
            user.map_or("-".into(), |user| user.id.into_string())
        });
        assert_eq!(ids, ["é", "7", "b", "c", "-", "-"]);
        assert!(user("jwt:sub", &[("authorization", "Bearer opaque.to.ken")]).is_none());
    }

    #[test]
    fn a_header_is_known_for_a_credential_by_its_name_scheme_or_length() {
        let is_credential = |name: &str, value: &str| {
            user(&format!("header:{name}"), &[(name, value)]).unwrap().is_credential
        };
        for name in "Authorization Cookie X-Api-Key X-Auth X-Tenant-Key X-Session-Id X-Forwarded-Access-Token".split(' ') {
            assert!(is_credential(name, "a"), "{name}");
        }
        for name in ["X-User-Id", "X-Auth-Request-Email", "X-Session-User"] {
            assert!(!is_credential(name, &"a".repeat(MAX_USER_BYTES)), "{name}");
        }
        assert!(is_credential("x-user", "Basic YTpi"));
        assert!(is_credential("x-user", &"a".repeat(MAX_USER_BYTES + 1)));
        assert!(user("header:a", &[("a", &"a".repeat(MAX_HEADER_BYTES + 1))]).is_none());
    }

    #[test]
    fn only_the_entries_that_trusted_proxies_wrote_are_believed() {
        let name = FORWARDED_FOR.as_str();
        let sent = headers(&[(name, "unknown, [2001:db8::1]:80"), (name, "192.0.2.1:5,10.0.0.1")]);
        let addresses = [0, 1, 2, 3, 4, 5]
            .map(|proxies| forwarded_for(&sent, proxies).map_or("-".into(), |it| it.to_string()));
        assert_eq!(addresses, ["-", "10.0.0.1", "192.0.2.1", "2001:db8::1", "-", "-"]);
    }
}
