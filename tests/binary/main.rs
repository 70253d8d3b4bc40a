//! Runs the real binary, against peers and collectors that each test starts on loopback.
#![cfg(unix)]

mod agent;
mod author;
mod bytes;
mod calls;
mod delivery;
mod doctor;
#[cfg(target_os = "linux")]
mod expansion;
mod export;
mod findings;
mod html;
mod http;
mod indexes;
mod inside;
mod install;
mod lasting_copy;
mod launchers;
mod lifecycle;
mod manuals;
mod metrics;
mod model;
mod overload;
mod prices;
mod privacy;
mod report;
mod resilience;
mod rmcp_peer;
mod settings;
mod support;
mod tail;
mod ui;
