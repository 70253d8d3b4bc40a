//! Remembers which hosts were opened, and what kept others from being opened.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;

use log::warn;
use parking_lot::Mutex;

use super::hello::Fingerprint;

/// The most entries in each table. A further host is still opened or tunnelled, but not remembered.
const MAX_ENTRIES: usize = 4096;

/// Why a connection to a named host was not opened.
#[derive(Clone, Debug, PartialEq)]
pub enum Obstacle {
    ClientRefusedOurCertificate,
    HostWantsClientCertificate,
    /// toolspan's own TLS handshake with the host failed, with this error.
    Handshake(String),
    Unreachable(String),
}

#[derive(Default)]
pub struct HostLog(Mutex<Tables>);

#[derive(Default)]
struct Tables {
    opened: BTreeSet<String>,
    /// The first obstacle of each host.
    obstacles: BTreeMap<String, Obstacle>,
    /// The hosts and ports that ask for a client certificate.
    mutual_tls: HashSet<(String, u16)>,
    trusting_clients: HashSet<Fingerprint>,
    refusals: HashSet<(String, Fingerprint)>,
}

impl HostLog {
    pub fn opened(&self) -> Vec<String> {
        self.0.lock().opened.iter().cloned().collect()
    }

    pub fn obstacle(&self, host: &str) -> Option<Obstacle> {
        self.0.lock().obstacles.get(host).cloned()
    }

    pub(super) fn must_tunnel(&self, host: &str, port: u16, client: Fingerprint) -> bool {
        let tables = self.0.lock();
        let has_refused = tables.refusals.contains(&(host.into(), client))
            && !tables.trusting_clients.contains(&client);
        has_refused || tables.mutual_tls.contains(&(host.into(), port))
    }

    pub(super) fn note_opened(&self, host: &str, client: Fingerprint) {
        let mut tables = self.0.lock();
        if tables.opened.len().max(tables.trusting_clients.len()) < MAX_ENTRIES {
            tables.opened.insert(host.into());
            tables.trusting_clients.insert(client);
        }
    }

    /// A client that has trusted our certificate before is taken to have left for another reason.
    pub(super) fn note_refusal(&self, host: &str, client: Fingerprint) {
        let mut tables = self.0.lock();
        if !tables.trusting_clients.contains(&client) && tables.refusals.len() < MAX_ENTRIES {
            tables.refusals.insert((host.into(), client));
            tables.note(host, Obstacle::ClientRefusedOurCertificate);
        }
    }

    pub(super) fn note_mutual_tls(&self, host: &str, port: u16) {
        let mut tables = self.0.lock();
        if tables.mutual_tls.len() < MAX_ENTRIES {
            tables.mutual_tls.insert((host.into(), port));
            tables.note(host, Obstacle::HostWantsClientCertificate);
        }
    }

    pub(super) fn note(&self, host: &str, obstacle: Obstacle) {
        self.0.lock().note(host, obstacle);
    }
}

impl Tables {
    /// The user is told of each host's first obstacle.
    fn note(&mut self, host: &str, obstacle: Obstacle) {
        if !self.obstacles.contains_key(host) && self.obstacles.len() < MAX_ENTRIES {
            warn!("{host}: {obstacle}");
            self.obstacles.insert(host.into(), obstacle);
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::ClientRefusedOurCertificate => f.write_str(
                "a program refused toolspan's certificate, and lost that one connection. Its later \
                 connections to this host are tunnelled unread.",
            ),
            Self::HostWantsClientCertificate => f.write_str(
                "it asks for a client certificate, so its connections are tunnelled unread.",
            ),
            Self::Handshake(error) => write!(
                f,
                "toolspan's TLS handshake with it failed ({error}), so the connection was tunnelled \
                 unread. If it has a private CA, add that to the CA variable that your program reads."
            ),
            Self::Unreachable(error) => write!(f, "it could not be reached ({error})."),
        }
    }
}
