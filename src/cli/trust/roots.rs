//! Finds the root certificates that a child, and the programs that it runs, trust without toolspan.

use std::env::home_dir;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rustls::pki_types::CertificateDer;
use toolspan_proxy::net::tls::{roots_in, system_roots};
use toolspan_store::files::read_text;

use crate::cli::folders::parse_path;
use crate::cli::pem::read_certificates;
use crate::cli::sources::Environment;
use crate::hosts::agent::AgentHost;

pub type Certificates = Vec<CertificateDer<'static>>;

pub const NODE: &str = "NODE_EXTRA_CA_CERTS";
pub const OPENSSL: &str = "SSL_CERT_FILE";
pub const CODEX: &str = "CODEX_CA_CERTIFICATE";

/// A setting in a program's own config that names a file of roots. A variable would override it.
pub struct ConfigKey {
    pub key: &'static str,
    /// A relative path is in the home folder.
    pub files: &'static [&'static str],
}

pub struct Roots<'a> {
    pub environment: &'a Environment,
    pub system: Certificates,
}

impl<'a> Roots<'a> {
    pub fn load(environment: &'a Environment) -> Self {
        Self { environment, system: system_roots() }
    }

    /// The roots in the file that `variable` names, or `None` if it is not set.
    pub fn named_by(&self, variable: &str) -> Option<Result<Certificates>> {
        Some(read_certificates(Path::new(&self.environment.get(variable)?)))
    }

    /// The roots that the child itself would verify a server against. `host` says if it is a known agent.
    pub fn of_host(&self, host: Option<AgentHost>) -> Certificates {
        let named = |variable| self.named_by(variable).and_then(Result::ok);
        let (base, extra) = match host {
            Some(AgentHost::Gemini) => (None, named(NODE)),
            Some(AgentHost::Codex) => (None, named(CODEX).or_else(|| named(OPENSSL))),
            Some(AgentHost::ClaudeCode) => {
                (None, Some([NODE, OPENSSL].into_iter().filter_map(named).flatten().collect()))
            }
            // The child may be in any language, so it may read any of these.
            None => {
                let others = [NODE, CODEX, "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE"];
                (named(OPENSSL), Some(others.into_iter().filter_map(named).flatten().collect()))
            }
        };
        // Node ignores this variable.
        let folders = if host == Some(AgentHost::Gemini) {
            None
        } else {
            self.environment.get("SSL_CERT_DIR")
        };
        let in_folders = std::env::split_paths(&folders.unwrap_or_default())
            .flat_map(|it| roots_in(&it))
            .collect();
        [base.unwrap_or_else(|| self.system.clone()), extra.unwrap_or_default(), in_folders]
            .concat()
    }
}

impl ConfigKey {
    /// The roots in every file that the key names, in any section of these configs.
    pub fn roots(&self) -> Certificates {
        let home = home_dir().unwrap_or_default();
        let texts = Vec::from_iter(self.files.iter().flat_map(|file| read_text(&home.join(file))));
        let named =
            texts.iter().flat_map(|text| text.lines()).filter_map(|line| self.path_in(line));
        named.flat_map(|path| read_certificates(&path)).flatten().collect()
    }

    fn path_in(&self, line: &str) -> Option<PathBuf> {
        let (key, value) = line.split_once('=')?;
        let is_ours = key.trim().eq_ignore_ascii_case(self.key);
        if is_ours { parse_path(value.trim().trim_matches('"')).ok() } else { None }
    }
}
