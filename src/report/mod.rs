//! Adds up events into a report, which prints as text or as JSON.
//!
//! The JSON form is public: add fields, but never rename one.

mod agents;
mod apis;
pub mod call;
pub mod callers;
pub mod findings;
mod host_tools;
mod maps;
mod missing_costs;
mod servers;
pub mod sessions;
mod sign_in;
pub mod summary;
#[cfg(test)]
mod tests;
mod text;
mod tools;
mod turns;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use toolspan_core::analysis::Replayed;
use toolspan_core::event::{Event, Problem};
use toolspan_core::join::is_name_for;
use toolspan_core::record::header::Header;
use toolspan_store::feed;

use self::agents::{AgentRunRow, Agents};
use self::apis::ApiTally;
use self::call::CallSummary;
use self::callers::{CallerRow, Callers};
use self::findings::{FindingRow, Findings};
use self::host_tools::HostToolRow;
use self::maps::entry;
use self::missing_costs::{MissingCostRow, MissingCosts};
use self::servers::{Lookup, ServerRow, ServerTally};
use self::sessions::{SessionRow, Sessions};
pub use self::text::layout::table;
pub use self::tools::ToolRow;

/// The running totals. A report can be made from them at any time.
#[derive(Default)]
pub struct Tally {
    /// The one server or agent to report on. The others are added up too, to work out its costs.
    only_server: Option<String>,
    /// Whether the events are of one user or client. Servers that it never called are left out.
    is_of_one_caller: bool,
    servers: BTreeMap<String, ServerTally>,
    callers: Callers,
    agents: Agents,
    sessions: Sessions,
    findings: Findings,
    missing_costs: MissingCosts,
}

#[derive(Serialize)]
pub struct Report {
    /// The tool with the most result tokens comes first.
    pub tools: Vec<ToolRow>,
    host_tools: Vec<HostToolRow>,
    servers: Vec<ServerRow>,
    users: Vec<CallerRow>,
    clients: Vec<CallerRow>,
    /// The session that was active last comes last.
    sessions: Vec<SessionRow>,
    agent_runs: Vec<AgentRunRow>,
    missing_costs: Vec<MissingCostRow>,
    /// The call that has waited longest comes first.
    pending: Vec<PendingRow>,
    pub findings: Vec<FindingRow>,
    /// This is present only in a report on one tool.
    lookup: Option<Lookup>,
}

/// A call that has no response yet, in a toolspan process that is still running.
#[derive(Serialize)]
struct PendingRow {
    server: String,
    name: String,
    started: Timestamp,
    seconds: Option<f64>,
}

impl Tally {
    pub fn new(settings: &feed::Settings) -> Self {
        Self {
            only_server: settings.server.clone(),
            is_of_one_caller: settings.caller.is_set(),
            ..Self::default()
        }
    }

    /// Adds up all that the feed has so far.
    pub fn of(feed: &mut feed::Feed) -> Self {
        let mut tally = Self::new(&feed.settings);
        while let Some(replayed) = feed.next_of_any_server() {
            tally.add(&replayed.header, &replayed.event);
        }
        feed.settings.progress.finish_and_clear();
        tally
    }

    pub fn add(&mut self, header: &Header, event: &Event) {
        let name = &header.server;
        self.sessions.add(header, event);
        if let Event::Model(call) = event {
            self.missing_costs.add(name, call);
        }
        match event {
            Event::Operation(operation) => {
                entry(&mut self.servers, name).add(operation);
                self.callers.add(name, operation);
            }
            Event::Listing(listing) if listing.is_whole || !listing.tools.is_empty() => {
                let server = entry(&mut self.servers, name);
                if listing.is_whole {
                    server.withdraw_all_but(&listing.tools);
                }
                server.list(&listing.tools)
            }
            Event::Api(call) => {
                let add = |apis: &mut ApiTally| {
                    apis.add_call(&call.target.host, call.method().is_some(), &call.ending)
                };
                entry(&mut self.servers, name)
                    .add_to_apis(call.activity.callers.tool.as_deref(), add);
            }
            Event::Model(call) if let Some(callers) = &call.opening.callers => {
                entry(&mut self.servers, name)
                    .add_to_apis(callers.tool.as_deref(), |apis| apis.add_model_call(call));
            }
            Event::Finding(finding) => {
                if let Problem::Gap { bytes, calls } = finding.problem {
                    let server = entry(&mut self.servers, name);
                    server.unobserved_bytes = server.unobserved_bytes.saturating_add(bytes);
                    server.unread_calls = server.unread_calls.saturating_add(calls);
                }
                self.findings.add(name, finding);
            }
            _ => self.agents.add(name, event),
        }
    }

    pub fn count_findings(&self, tool: Option<&str>) -> usize {
        let is_of_tool = |row: &FindingRow| {
            tool.is_none_or(|name| row.tool.as_ref().is_some_and(|it| is_name_for(name, it)))
        };
        self.findings.rows().filter(|row| self.shows(&row.server) && is_of_tool(row)).count()
    }

    /// Makes the report for one tool, or for all of them.
    pub fn report(&self, tool: Option<&str>) -> Report {
        let mut tools: Vec<_> =
            self.servers.iter().flat_map(|(name, server)| server.tool_rows(name)).collect();
        tools::add_context_costs(&mut tools, self.agents.context_costs());
        let sent = tools::add_deliveries(&mut tools, self.sessions.results());
        let mut agent_runs = self.agents.rows();
        agent_runs.retain(|run| self.shows(&run.agent));
        let host_tools = host_tools::rows(&agent_runs, &tools);
        tools.retain(|row| self.shows(&row.server));
        tools::rank(&mut tools);
        let servers = self.servers.iter().filter(|(name, _)| self.shows(name));
        let mut report = Report {
            tools,
            servers: servers.map(|(name, server)| server.row(name)).collect(),
            host_tools,
            agent_runs,
            sessions: self
                .sessions
                .rows()
                .into_iter()
                .filter(|row| tool.is_none() && self.shows(&row.agent))
                .collect(),
            missing_costs: self
                .missing_costs
                .rows()
                .filter(|row| self.shows(&row.server))
                .collect(),
            users: Vec::new(),
            clients: Vec::new(),
            pending: Vec::new(),
            findings: self.findings.rows().filter(|row| self.shows(&row.server)).cloned().collect(),
            lookup: None,
        };
        for finding in &mut report.findings {
            finding.note_cut(&sent);
        }
        if let Some(tool) = tool {
            report.narrow_to(tool, self.agents.context_costs().contains_key(tool));
        }
        [report.users, report.clients] = self.callers.rows(|server, called| match tool {
            Some(_) => report.tools.iter().any(|row| row.server == server && row.tool == called),
            None => self.shows(server),
        });
        report
    }

    fn shows(&self, server: &str) -> bool {
        let was_called = || self.servers.get(server).is_some_and(|tally| tally.was_called);
        self.only_server.as_ref().is_none_or(|only| only.eq_ignore_ascii_case(server))
            && (!self.is_of_one_caller || was_called())
    }
}

impl Report {
    /// The report with the digits that `report --json` prints. Converting it directly would widen each `f32`,
    /// so that 4.45 became 4.4499998 and was rounded the other way.
    pub fn to_json(&self) -> serde_json::Value {
        let printed = serde_json::to_string(self).and_then(|text| serde_json::from_str(&text));
        printed.expect("a report has only string keys")
    }

    pub fn add_pending(&mut self, spans: impl Iterator<Item = Replayed>, tool: Option<&str>) {
        let now = Timestamp::now();
        let row = |Replayed { header, event, .. }| {
            let call = CallSummary::of(&header, &event).filter(|call| {
                call.is_awaited() && tool.is_none_or(|tool| call.is_of_tool(&header.server, tool))
            })?;
            let server = header.server.clone();
            let seconds = call.seconds_until(now);
            Some(PendingRow { server, name: call.name(), started: call.start, seconds })
        };
        self.pending.extend(spans.filter_map(row));
        self.pending.sort_by_key(|row| row.started);
    }

    /// Whether nothing at all was seen.
    pub fn is_empty(&self) -> bool {
        self.servers.is_empty()
            && self.agent_runs.is_empty()
            && self.pending.is_empty()
            && self.findings.is_empty()
    }

    /// Whether any server gave its name or had a tool, or any agent made a run.
    pub fn has_traffic(&self) -> bool {
        !self.tools.is_empty()
            || !self.agent_runs.is_empty()
            || self.servers.iter().any(|server| server.server_info.is_some())
    }

    /// `name` is a server's name for a tool, or a model's.
    fn narrow_to(&mut self, name: &str, was_used_by_model: bool) {
        let meant = tools::meant_by(name, was_used_by_model, &self.tools);
        let is_meant = |server: &str, tool: &str| match &meant {
            Some(meant) => meant.0 == server && meant.1 == tool,
            None => tool == name,
        };
        self.lookup = Some(Lookup::new(name, &self.tools, is_meant));
        self.tools.retain(|row| is_meant(&row.server, &row.tool));
        self.host_tools.retain(|row| is_name_for(&row.tool, name));
        self.findings.retain(|row| row.tool.as_ref().is_some_and(|it| is_meant(&row.server, it)));
        self.servers.retain(|server| self.tools.iter().any(|row| row.server == server.server));
        self.agent_runs.retain(|run| run.tools.iter().any(|row| is_name_for(&row.tool, name)));
        self.missing_costs.retain(|row| {
            self.agent_runs.iter().any(|run| run.agent == row.server)
                || self.servers.iter().any(|server| server.server == row.server)
        });
    }
}
