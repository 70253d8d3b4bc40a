//! Collects each server's tools, and what the server and its client said about themselves.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use toolspan_core::event::{Handshake, Operation};
use toolspan_core::record::message::{ListedTool, Peer};
use toolspan_core::text::near_names;
use toolspan_core::tokens::{Method, Tokens};

use super::apis::{ApiTally, HostRow, ModelUseRow};
use super::maps::tool_entry;
use super::tools::{ToolRow, ToolTally};

/// The most clients, and the most protocol versions, that are listed for one server.
const MAX_CLIENTS: usize = 100;

#[derive(Default)]
pub struct ServerTally {
    tools: BTreeMap<String, ToolTally>,
    /// The last handshake seen. Most operations share it, so it is merged only once.
    latest: Arc<Handshake>,
    /// All the handshakes so far, merged.
    handshake: Handshake,
    apis: ApiTally,
    /// One entry for each name and version, in the order that they were first seen.
    clients: Vec<Peer>,
    protocols: BTreeSet<String>,
    pub was_called: bool,
    uncounted_results: u64,
    pub unobserved_bytes: u64,
    pub unread_calls: u64,
}

#[derive(Serialize)]
pub struct ServerRow {
    pub server: String,
    pub listed_tools: u64,
    pub definition_tokens: u64,
    /// The least precise of the methods that counted the definitions.
    pub definition_method: Method,
    /// The tool with the largest definition comes first.
    pub uncalled_tools: Vec<String>,
    pub uncalled_tokens: u64,
    pub uncounted_results: u64,
    pub unobserved_bytes: u64,
    pub unread_calls: u64,
    /// This is absent without `--api-calls`, and empty if no API call was seen.
    pub api_hosts: Option<Vec<HostRow>>,
    pub model_calls: Option<ModelUseRow>,
    pub protocol: Option<String>,
    pub protocols: BTreeSet<String>,
    /// The last of `clients` to call.
    pub client_info: Option<Box<Peer>>,
    pub clients: Vec<Peer>,
    pub server_info: Option<Box<Peer>>,
}

/// Says which servers list a tool.
#[derive(Serialize)]
pub struct Lookup {
    pub tool: String,
    pub listed_by: Vec<String>,
    /// Similar names of listed tools. This is empty if a server lists the tool itself.
    pub near_names: Vec<String>,
}

impl ServerTally {
    pub fn add(&mut self, operation: &Operation) {
        self.was_called = true;
        if !Arc::ptr_eq(&self.latest, &operation.handshake) {
            self.latest = operation.handshake.clone();
            self.merge_handshake(&operation.handshake);
        }
        if let Some(split) = &operation.inside.time {
            self.add_to_apis(operation.request().tool.as_deref(), |apis| apis.add_split(split));
        }
        if let Some(name) = &operation.request().tool {
            self.uncounted_results +=
                u64::from(operation.response().is_some_and(|response| response.cut));
            tool_entry(&mut self.tools, name).add(operation);
        }
    }

    /// Applies `add` to the server's totals, and to the tool's if it is known.
    pub fn add_to_apis(&mut self, tool: Option<&str>, add: impl Fn(&mut ApiTally)) {
        add(&mut self.apis);
        if let Some(tool) = tool {
            add(&mut tool_entry(&mut self.tools, tool).apis);
        }
    }

    pub fn list(&mut self, tools: &[ListedTool]) {
        for listed in tools {
            tool_entry(&mut self.tools, &listed.name).list(listed);
        }
    }

    /// A tool that is no longer listed keeps its row only if it was called.
    pub fn withdraw_all_but(&mut self, listed: &[ListedTool]) {
        let listed: BTreeSet<_> = listed.iter().map(|tool| &tool.name).collect();
        self.tools.retain(|name, tool| {
            if !listed.contains(name) {
                tool.definition = None;
            }
            listed.contains(name) || tool.calls > 0
        });
    }

    pub fn tool_rows(&self, server: &str) -> impl Iterator<Item = ToolRow> {
        self.tools.iter().map(move |(name, tool)| tool.row(server, name))
    }

    pub fn row(&self, server: &str) -> ServerRow {
        let listed = || {
            self.tools
                .iter()
                .filter_map(|(name, tool)| Some((name, tool.definition?.count, tool.calls)))
        };
        let mut uncalled: Vec<_> = listed().filter(|(.., calls)| *calls == 0).collect();
        uncalled.sort_by_key(|(_, tokens, _)| std::cmp::Reverse(*tokens));
        let Handshake { protocol, client, server: server_info } = self.handshake.clone();
        ServerRow {
            server: server.into(),
            listed_tools: listed().count() as u64,
            definition_tokens: listed().map(|(_, tokens, _)| tokens).fold(0, u64::saturating_add),
            definition_method: self
                .tools
                .values()
                .filter_map(|tool| tool.definition)
                .sum::<Tokens>()
                .method,
            uncalled_tools: uncalled.iter().map(|(name, ..)| (*name).clone()).collect(),
            uncalled_tokens: uncalled
                .iter()
                .map(|(_, tokens, _)| *tokens)
                .fold(0, u64::saturating_add),
            uncounted_results: self.uncounted_results,
            unobserved_bytes: self.unobserved_bytes,
            unread_calls: self.unread_calls,
            api_hosts: self.apis.is_watched().then(|| self.apis.host_rows()),
            model_calls: self.apis.model_row(),
            protocol,
            protocols: self.protocols.clone(),
            client_info: client,
            clients: self.clients.clone(),
            server_info,
        }
    }

    /// Merges a handshake into what is known. Without a session, each exchange gives only a part.
    fn merge_handshake(&mut self, said: &Handshake) {
        let known = &mut self.handshake;
        known.protocol = said.protocol.clone().or(known.protocol.take());
        for (known, said) in [(&mut known.client, &said.client), (&mut known.server, &said.server)]
        {
            if let Some(said) = said {
                let earlier = known.take().filter(|known| may_be_same(known, said));
                *known = Some(Box::new(said.or(earlier.map(|known| *known).unwrap_or_default())));
            }
        }
        if let (Some(_), Some(client)) = (&said.client, known.client.as_deref()) {
            match self.clients.iter().position(|listed| may_be_same(listed, client)) {
                Some(index) => self.clients[index] = client.or(self.clients[index].clone()),
                None if self.clients.len() < MAX_CLIENTS => self.clients.push(client.clone()),
                None => {}
            }
        }
        if self.protocols.len() < MAX_CLIENTS {
            self.protocols.extend(said.protocol.clone());
        }
    }
}

/// Whether nothing that the two have said of themselves tells them apart.
fn may_be_same(first: &Peer, second: &Peer) -> bool {
    [(&first.name, &second.name), (&first.version, &second.version)]
        .into_iter()
        .all(|(first, second)| first.is_none() || second.is_none() || first == second)
}

impl Lookup {
    /// `is_meant` says whether `tool` means the tool of this server and name.
    pub fn new(tool: &str, all: &[ToolRow], is_meant: impl Fn(&str, &str) -> bool) -> Self {
        let listed = || all.iter().filter(|row| row.definition_tokens.is_some());
        let listed_by: Vec<_> = listed()
            .filter(|row| is_meant(&row.server, &row.tool))
            .map(|row| row.server.clone())
            .collect();
        let near_names = if listed_by.is_empty() {
            near_names(tool, listed().map(|row| row.tool.as_str()))
        } else {
            Vec::new()
        };
        Self { tool: tool.into(), near_names, listed_by }
    }
}
