//! Remembers the tools and capabilities that the server offers.
//!
//! It finds tools that change, calls to unlisted tools, and uses of undeclared capabilities.

use std::collections::{BTreeMap, BTreeSet};

use crate::analysis::context::Context;
use crate::analysis::storable::mirrored;
use crate::event::{Event, Finding, Handshake, Listing, Opening, Outcome, Problem};
use crate::record::message::{ListedTool, Message, Side};
use crate::text::grouped;

/// The most tools that are remembered. With more, no tool is reported as unlisted.
const MAX_TOOLS: usize = 10_000;
/// The revision of MCP that added the `completions` capability.
const COMPLETIONS_REVISION: &str = "2025-03-26";

/// One catalog serves all sessions. A server may list other tools for other users, so a call that
/// succeeds is never reported as unlisted.
#[derive(Default)]
pub struct ToolCatalog {
    tools: BTreeMap<String, ListedTool>,
    /// The tools that the server had when it last ran, and has not listed again yet.
    earlier: BTreeMap<String, ListedTool>,
    /// The names in `tools` that the last whole listing left out. Their definitions are kept, to
    /// notice a tool that comes back changed.
    withdrawn: BTreeSet<String>,
    /// The names on the pages so far, while a listing that began at its first page goes on.
    pages: Option<BTreeSet<String>>,
    /// Whether `tools` is known to hold every tool that the server offers.
    pub is_complete: bool,
    /// The server's capabilities, for requests that belong to no session.
    capabilities: Option<Vec<String>>,
}

mirrored!(struct ToolCatalog { tools, earlier, withdrawn, pages, is_complete, capabilities });

impl ToolCatalog {
    pub fn current_tools(&self) -> Vec<ListedTool> {
        self.tools.values().filter(|tool| !self.withdrawn.contains(&tool.name)).cloned().collect()
    }

    pub fn current_and_earlier_tools(&self) -> Vec<ListedTool> {
        self.tools.values().chain(self.earlier.values()).take(MAX_TOOLS).cloned().collect()
    }

    pub fn set_earlier_tools(&mut self, tools: Vec<ListedTool>) {
        self.earlier = tools.into_iter().map(|tool| (tool.name.clone(), tool)).collect();
    }

    pub fn is_safe_to_repeat(&self, name: &str) -> bool {
        let tool = self.tools.get(name).or_else(|| self.earlier.get(name));
        tool.is_some_and(|tool| tool.read_only || tool.idempotent)
    }

    pub fn get(&self, name: &str) -> Option<&ListedTool> {
        self.tools.get(name)
    }

    /// Takes in the capabilities or tools that `response` states, and reports tools that have changed.
    pub fn learn(&mut self, cx: &mut Context, call: &mut Opening, response: &Message) {
        if let Some(declared) = response.peer.as_ref().and_then(|peer| peer.capabilities.as_ref()) {
            self.capabilities = Some(declared.clone());
        }
        if call.request.method() != "tools/list" {
            return;
        }
        self.is_complete = response.tools.is_some() && !response.more && !response.cut;
        let Some(tools) = &response.tools else { return };
        // If a listing holds a name twice, only the last counts. Otherwise it would always "change".
        let by_name: BTreeMap<_, _> = tools.iter().map(|tool| (&tool.name, tool)).collect();
        for (name, tool) in by_name {
            if let Some(change) = self.insert(tool) {
                let finding =
                    cx.report_on_span(&call.position, Some(name), Problem::ToolChanged, change);
                call.findings.push(finding);
            }
        }
        let is_whole = self.add_page(&call.request, tools);
        let tools = if is_whole { self.current_tools() } else { tools.clone() };
        cx.emit(Event::Listing(Listing { tools, is_whole }));
    }

    /// Puts a finding on a call to an unlisted tool. [`Self::settle_unlisted`] reports or drops it.
    pub fn check_listed(&self, cx: &Context, call: &mut Opening) {
        if let Some(tool) = &call.request.tool
            && self.is_complete
            && call.earlier_rounds == 0
            && call.request.method() == "tools/call"
            && (!self.tools.contains_key(tool) || self.withdrawn.contains(tool))
        {
            call.findings.push(Finding {
                time: cx.now,
                problem: Problem::UnlistedTool,
                evidence: format!("{tool} was called, but is not among the server's tools"),
                tool: Some(tool.clone()),
                span: Some(call.position.own.span),
            });
        }
    }

    pub fn settle_unlisted(cx: &mut Context, call: &mut Opening, outcome: Outcome) {
        let is_unlisted = |finding: &Finding| finding.problem == Problem::UnlistedTool;
        if !outcome.is_failure() {
            call.findings.retain(|finding| !is_unlisted(finding));
        } else if let Some(finding) = call.findings.iter().find(|finding| is_unlisted(finding)) {
            cx.emit(Event::Finding(Box::new(finding.clone())));
        }
    }

    pub fn check_declared(&self, cx: &mut Context, call: &mut Opening, handshake: &Handshake) {
        let (method, requester) = (call.request.method(), call.request.from);
        let Some(needed) = capability_for(method, handshake.protocol.as_deref()) else { return };
        let (peer, outside_session) = match requester {
            Side::Client => (&handshake.server, self.capabilities.as_ref()),
            _ => (&handshake.client, None),
        };
        let declared =
            peer.as_ref().and_then(|peer| peer.capabilities.as_ref()).or(outside_session);
        if declared.is_some_and(|declared| declared.iter().all(|name| name != needed)) {
            let evidence = format!(
                "the {} asked for {method}, but the {} did not declare {needed}",
                requester.name(),
                requester.other().name()
            );
            cx.report_on_call(call, Problem::UndeclaredCapability, evidence);
        }
    }

    /// Says whether the page completes a whole listing, which then replaces the last.
    fn add_page(&mut self, request: &Message, tools: &[ListedTool]) -> bool {
        if request.first_page {
            self.pages = Some(BTreeSet::new());
        }
        for ListedTool { name, .. } in tools {
            self.withdrawn.remove(name);
            if let Some(pages) = &mut self.pages
                && self.tools.contains_key(name)
            {
                pages.insert(name.clone());
            }
        }
        if !self.is_complete {
            return false;
        }
        let Some(listed) = self.pages.take() else { return false };
        self.withdrawn =
            self.tools.keys().filter(|name| !listed.contains(*name)).cloned().collect();
        true
    }

    /// Describes how the tool differs from its earlier listing, if it does.
    fn insert(&mut self, tool: &ListedTool) -> Option<String> {
        if self.tools.len() >= MAX_TOOLS && !self.tools.contains_key(&tool.name) {
            self.is_complete = false;
            return None;
        }
        let (before, since) = match self.tools.insert(tool.name.clone(), tool.clone()) {
            Some(before) => (before, "it was last listed"),
            None => (self.earlier.remove(&tool.name)?, "the server last ran"),
        };
        (before.hash != tool.hash).then(|| {
            format!(
                "the description or schema of {} has changed since {since} ({} tokens, now {})",
                tool.name,
                grouped(before.tokens.count),
                grouped(tool.tokens.count)
            )
        })
    }
}

fn capability_for(method: &str, protocol: Option<&str>) -> Option<&'static str> {
    Some(match method.split_once('/')? {
        ("resources", "subscribe") => "resources.subscribe",
        ("resources", _) => "resources",
        ("tools", _) => "tools",
        ("prompts", _) => "prompts",
        ("logging", _) => "logging",
        ("completion", _) if protocol >= Some(COMPLETIONS_REVISION) => "completions",
        ("sampling", _) => "sampling",
        ("elicitation", _) => "elicitation",
        ("roots", _) => "roots",
        _ => return None,
    })
}
