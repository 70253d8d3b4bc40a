//! Writes the certificate bundles through which a child, and the programs that it runs, trust the proxy.
//!
//! Each bundle holds the roots that its readers trusted before, and the proxy's authority. The files outlast
//! toolspan, because a program that outlives the child could not make any TLS connection without them.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use log::warn;
use pem::{EncodeConfig, LineEnding, Pem};
use rustls::pki_types::CertificateDer;
use toolspan_core::ids::Key;
use toolspan_store::files::{children, create_private_folder, private_file};
use toolspan_store::folder::Store;

use super::roots::{CODEX, Certificates, ConfigKey, NODE, OPENSSL, Roots};
use crate::hosts::locations::file_name;
use crate::run::random::random;

/// The most folders of ended processes that are kept. Each takes about 250 kB.
const MAX_KEPT_FOLDERS: usize = 50;
const FOLDER_PREFIX: &str = "toolspan-bundles-";

const PIP_CONFIG: ConfigKey =
    ConfigKey { key: "cert", files: &["/etc/pip.conf", ".pip/pip.conf", ".config/pip/pip.conf"] };
const GIT_CONFIG: ConfigKey =
    ConfigKey { key: "sslCAInfo", files: &["/etc/gitconfig", ".gitconfig", ".config/git/config"] };
const NPM_CONFIG: ConfigKey = ConfigKey { key: "cafile", files: &[".npmrc"] };
const AWS_CONFIG: ConfigKey = ConfigKey { key: "ca_bundle", files: &[".aws/config"] };

/// A variable that names a file of roots, and what its readers trust if it is not set.
enum Unset {
    /// Their own roots, which the variable only adds to.
    OwnRoots,
    /// The system's roots, or a built-in copy of the same, and any that their config names.
    System(Option<ConfigKey>),
    /// What another of these variables names, unless their config names a file.
    OtherVariable(Option<ConfigKey>),
}

const VARIABLES: [(&str, Unset); 13] = [
    (NODE, Unset::OwnRoots),
    ("DENO_CERT", Unset::OwnRoots),
    (OPENSSL, Unset::System(None)),
    ("REQUESTS_CA_BUNDLE", Unset::System(Some(PIP_CONFIG))),
    ("GIT_SSL_CAINFO", Unset::System(Some(GIT_CONFIG))),
    ("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", Unset::System(None)),
    (CODEX, Unset::OtherVariable(None)),
    ("CURL_CA_BUNDLE", Unset::OtherVariable(None)),
    ("PIP_CERT", Unset::OtherVariable(None)),
    ("CARGO_HTTP_CAINFO", Unset::OtherVariable(None)),
    ("AWS_CA_BUNDLE", Unset::OtherVariable(Some(AWS_CONFIG))),
    ("npm_config_cafile", Unset::OtherVariable(Some(NPM_CONFIG))),
    ("NPM_CONFIG_CAFILE", Unset::OtherVariable(None)),
];

pub struct Bundles {
    /// Each variable for the child, with its file.
    pub variables: Vec<(String, OsString)>,
    folder: PathBuf,
    /// Keeps other toolspan processes from deleting the folder.
    _lock: File,
}

impl Bundles {
    /// The files go in the state folder, or else in a temporary one.
    pub fn write(roots: &Roots, authority: &CertificateDer, store: Option<&Store>) -> Result<Self> {
        let in_store = store.and_then(|store| new_folder(&store.bundles()).ok());
        let folder = in_store.map_or_else(|| new_folder(&std::env::temp_dir()), Ok);
        let folder = folder.context("cannot make a folder for the proxy's certificate")?;
        let lock = private_file().create_new(true).open(folder.join("lock"))?;
        _ = lock.try_lock();

        let mut written: Vec<(Certificates, PathBuf)> = Vec::new();
        let mut variables = Vec::new();
        for (variable, unset) in &VARIABLES {
            let Some(earlier) = earlier_roots(roots, variable, unset) else { continue };
            let path = match written.iter().find(|(same, _)| *same == earlier) {
                Some((_, path)) => path.clone(),
                None => {
                    let path = folder.join(format!("bundle-{}.pem", written.len()));
                    let text = as_pem(earlier.iter().chain([authority]));
                    private_file()
                        .create_new(true)
                        .open(&path)
                        .and_then(|mut file| file.write_all(text.as_bytes()))
                        .with_context(|| format!("cannot write {}", path.display()))?;
                    written.push((earlier, path.clone()));
                    path
                }
            };
            variables.push(((*variable).into(), path.into()));
        }
        Ok(Self { variables, folder, _lock: lock })
    }

    /// Deletes the oldest of the neighbouring folders that no running toolspan process uses.
    pub fn delete_old(&self) {
        let is_unused = |folder: &PathBuf| {
            file_name(folder).starts_with(FOLDER_PREFIX)
                && File::open(folder.join("lock")).is_ok_and(|lock| lock.try_lock().is_ok())
        };
        let mut folders =
            Vec::from_iter(self.folder.parent().into_iter().flat_map(children).filter(is_unused));
        folders.sort();
        for folder in folders.iter().rev().skip(MAX_KEPT_FOLDERS) {
            _ = fs::remove_dir_all(folder);
        }
    }
}

/// `None` leaves the variable as it is.
fn earlier_roots(roots: &Roots, variable: &str, unset: &Unset) -> Option<Certificates> {
    let configured =
        |key: &Option<ConfigKey>| key.as_ref().map(ConfigKey::roots).unwrap_or_default();
    // Python's requests reads curl's variable if its own is not set.
    let fallback =
        || if variable == "REQUESTS_CA_BUNDLE" { roots.named_by("CURL_CA_BUNDLE") } else { None };
    match (roots.named_by(variable).or_else(fallback), unset) {
        (Some(Ok(named)), _) => Some(named),
        (Some(Err(error)), _) => {
            warn!("{variable}: {error:#}");
            // Node goes on without the file, so it must still get the proxy's authority.
            matches!(unset, Unset::OwnRoots).then(Vec::new)
        }
        (None, Unset::OwnRoots) => Some(Vec::new()),
        // A program's built-in roots must not be replaced by nothing.
        (None, Unset::System(_)) if roots.system.is_empty() => None,
        (None, Unset::System(key)) => {
            let more = configured(key).into_iter().filter(|root| !roots.system.contains(root));
            Some(roots.system.iter().cloned().chain(more).collect())
        }
        (None, Unset::OtherVariable(key)) => Some(configured(key)).filter(|it| !it.is_empty()),
    }
}

fn new_folder(parent: &Path) -> Result<PathBuf> {
    let name = format!(
        "{FOLDER_PREFIX}{}-{}",
        Timestamp::now().strftime("%Y%m%dT%H%M%SZ"),
        random::<_, Key>()
    );
    let folder = std::path::absolute(parent.join(name))?;
    create_private_folder(&folder)?;
    Ok(folder)
}

fn as_pem<'a>(certificates: impl Iterator<Item = &'a CertificateDer<'a>>) -> String {
    let blocks = Vec::from_iter(certificates.map(|der| Pem::new("CERTIFICATE", der.to_vec())));
    pem::encode_many_config(&blocks, EncodeConfig::new().set_line_ending(LineEnding::LF))
}
