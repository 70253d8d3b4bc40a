//! Recognises the steps of an OAuth sign-in, and reads the few facts that are kept of each.
//!
//! A step is recognised by the request alone. A client may refresh its token with no discovery before it,
//! so the endpoints cannot be learned from the traffic.

use std::borrow::Cow;

use http::{Method, Uri, request};
use serde::{Deserialize, Serialize};

use super::json::Object;
use crate::url::{bare_host, port_of};

pub const RESOURCE_METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
const DISCOVERY_PATHS: [&str; 3] = [
    RESOURCE_METADATA_PATH,
    "/.well-known/oauth-authorization-server",
    "/.well-known/openid-configuration",
];
const MAX_ERROR_BYTES: usize = 64;
const MAX_SIGN_IN_HOSTS: usize = 8;
const MAX_HOST_BYTES: usize = 253;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Discovery,
    Registration,
    Token,
    Refresh,
    #[serde(other)]
    Unknown,
}

impl Step {
    pub fn name(self) -> &'static str {
        match self {
            Self::Discovery => "discovery",
            Self::Registration => "registration",
            Self::Token => "token",
            Self::Refresh => "refresh",
            Self::Unknown => "unknown",
        }
    }
}

pub struct OAuthHead {
    pub step: Step,
    pub host: String,
    pub port: u16,
    /// The URL of the MCP server that the step is for, if the request says. It is not recorded.
    pub resource: Option<Uri>,
}

impl OAuthHead {
    /// `None` unless the request is a step of a sign-in. `origin` is where it goes.
    pub fn new(head: &request::Parts, body: &[u8], origin: &Uri) -> Option<Self> {
        let (step, resource) = match head.method {
            Method::GET => (Step::Discovery, discovered_resource(head.uri.path(), origin)?),
            Method::POST => {
                let fields = String::from_utf8_lossy(body);
                let fields = Fields::parse(&fields);
                (fields.step()?, fields.get("resource").and_then(|url| url.parse().ok()))
            }
            _ => return None,
        };
        Some(Self { step, host: bare_host(origin.host()?).into(), port: port_of(origin), resource })
    }
}

/// `None` unless `path` is for discovery. The rest of the path is often that of the resource.
fn discovered_resource(path: &str, origin: &Uri) -> Option<Option<Uri>> {
    let (before, after) = DISCOVERY_PATHS.iter().find_map(|known| path.split_once(known))?;
    Some(format!("https://{}{before}{after}", origin.authority()?).parse().ok())
}

/// The fields of a body, which is either JSON or a form.
pub enum Fields<'a> {
    Json(Object<'a>),
    Form(&'a str),
}

impl<'a> Fields<'a> {
    pub fn parse(body: &'a str) -> Self {
        Object::parse(body.trim()).map_or(Self::Form(body.trim()), Self::Json)
    }

    /// OAuth's error code. Only a short word in snake case is taken, so that it cannot be a token.
    pub fn error(&self) -> Option<String> {
        let is_code = |code: &Cow<str>| {
            (1..=MAX_ERROR_BYTES).contains(&code.len())
                && code.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
        };
        self.get("error").filter(is_code).map(Cow::into_owned)
    }

    /// The hosts that a discovery document sends the client to.
    pub fn sign_in_hosts(&self) -> Vec<String> {
        let Self::Json(document) = self else { return Vec::new() };
        let servers = document.array("authorization_servers");
        let endpoints = ["registration_endpoint", "token_endpoint"].map(|name| document.get(name));
        let urls = servers.into_iter().chain(endpoints.into_iter().flatten());
        let mut hosts: Vec<_> = urls
            .filter_map(|url| Some(url.string()?.parse::<Uri>().ok()?.host()?.to_ascii_lowercase()))
            .filter(|host| host.len() <= MAX_HOST_BYTES)
            .take(MAX_SIGN_IN_HOSTS)
            .collect();
        hosts.dedup();
        hosts
    }

    fn step(&self) -> Option<Step> {
        match (self.get("grant_type").as_deref(), self) {
            (Some("refresh_token"), _) => Some(Step::Refresh),
            (Some(_), _) => Some(Step::Token),
            (None, Self::Json(members)) => members.get("redirect_uris").map(|_| Step::Registration),
            (None, Self::Form(_)) => None,
        }
    }

    fn get(&self, name: &str) -> Option<Cow<'a, str>> {
        match self {
            Self::Json(members) => members.string(name),
            Self::Form(form) => {
                let mut pairs = form_urlencoded::parse(form.as_bytes());
                pairs.find(|(key, _)| key == name).map(|(_, value)| value)
            }
        }
    }
}
