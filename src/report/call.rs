//! Summarises any span of the traffic as the one line that `calls`, `tail` and `ui` show for it.

use jiff::Timestamp;
use serde::Serialize;
use toolspan_core::event::log::CallLogs;
use toolspan_core::event::position::SpanPosition;
use toolspan_core::event::{Ending, Event, Operation, OperationKind, Outcome};
use toolspan_core::join::is_name_for;
use toolspan_core::record::header::Header;
use toolspan_core::time::known_seconds;
use toolspan_core::tokens::{Method, Tokens};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CallKind {
    Tool,
    Request,
    Notification,
    Task,
    /// A server failed.
    Failure,
    Agent,
    Model,
    /// A tool call as a tap saw it, in the model's traffic.
    ModelTool,
    /// A step of an OAuth sign-in.
    #[serde(rename = "oauth")]
    OAuth,
    /// A server's own request or connection.
    Api,
}

impl CallKind {
    /// Whether such a call has a request or a response to show, where content is kept.
    pub fn has_bodies(self) -> bool {
        matches!(self, Self::Tool | Self::Request | Self::Model)
    }
}

/// Sorts calls into the order in which they began. Messages that came in one write have the same time,
/// and a run begins with the same record as its first model call.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RecordedOrder {
    start_micros: i64,
    seq: u64,
    is_step: bool,
}

impl RecordedOrder {
    pub fn new(start_micros: i64, seq: u64, kind: CallKind) -> Self {
        Self { start_micros, seq, is_step: kind != CallKind::Agent }
    }
}

pub struct CallSummary<'a> {
    pub kind: CallKind,
    /// The MCP method or the GenAI operation.
    pub verb: &'a str,
    /// The tool, resource, model or agent that the verb acts on.
    pub target: Option<&'a str>,
    pub position: &'a SpanPosition,
    pub session: Option<&'a str>,
    pub user: Option<&'a str>,
    /// The client's name.
    pub client: Option<&'a str>,
    pub start: Timestamp,
    pub end: Timestamp,
    pub outcome: Outcome,
    pub reason: Option<&'a str>,
    pub tokens_in: Option<u64>,
    pub tokens_out: Option<u64>,
    /// Whether the token counts come from samples or from a heuristic.
    pub is_rough: bool,
    /// Whether the token counts are lower bounds, because some of a run's model calls had no usage.
    pub is_lower_bound: bool,
    pub request: Option<&'a str>,
    pub response: Option<&'a str>,
    pub logs: Option<&'a CallLogs>,
    /// The tool on whose behalf a server made this call.
    pub for_tool: Option<&'a str>,
}

impl<'a> CallSummary<'a> {
    pub fn of(header: &'a Header, event: &'a Event) -> Option<Self> {
        Some(match event {
            Event::Operation(operation) => Self::of_operation(operation),
            Event::Agent(run) => Self {
                target: Some(&header.server),
                tokens_in: run.totals.known_input(),
                tokens_out: run.totals.known_output(),
                is_lower_bound: run.totals.without_usage > 0,
                ..Self::new(
                    CallKind::Agent,
                    "invoke_agent",
                    &run.start.position,
                    run.start.time,
                    &run.ending,
                )
            },
            Event::Model(call) => Self {
                target: call.model(),
                tokens_in: call.response.usage.input,
                tokens_out: call.response.usage.output,
                request: call.opening.content.messages.as_deref(),
                for_tool: call.opening.callers.as_ref().and_then(|callers| callers.tool.as_deref()),
                ..Self::new(
                    CallKind::Model,
                    call.request().api.operation(),
                    &call.opening.position,
                    call.request().began,
                    &call.ending,
                )
            },
            Event::Tool(call) => {
                let opening = &call.opening;
                let plain = Self::new(
                    CallKind::ModelTool,
                    "execute_tool",
                    &opening.position,
                    opening.time,
                    &call.ending,
                );
                Self {
                    target: Some(&opening.tool.name),
                    request: opening.content.as_deref(),
                    ..plain
                }
                .with_tokens(Some(opening.tool.tokens), call.result)
            }
            Event::OAuth(step) => Self {
                target: Some(step.exchange.step.name()),
                ..Self::new(
                    CallKind::OAuth,
                    "oauth",
                    &step.position,
                    step.exchange.began,
                    &step.ending,
                )
            },
            Event::Api(call) => Self {
                target: Some(&call.target.host),
                request: call.path.as_deref(),
                for_tool: call.activity.callers.tool.as_deref(),
                ..Self::new(
                    CallKind::Api,
                    call.verb(),
                    &call.activity.position,
                    call.activity.began,
                    &call.ending,
                )
            },
            Event::ServerFailed(failure) => Self {
                kind: CallKind::Failure,
                verb: "server failed",
                target: None,
                position: &failure.position,
                session: None,
                user: None,
                client: None,
                start: failure.began(header),
                end: failure.time,
                outcome: Outcome::Error,
                reason: None,
                tokens_in: None,
                tokens_out: None,
                is_rough: false,
                is_lower_bound: false,
                request: None,
                response: failure.stderr.as_deref(),
                logs: None,
                for_tool: None,
            },
            _ => return None,
        })
    }

    /// Returns the name to display. An MCP tool call is shown by the tool's name alone.
    pub fn name(&self) -> String {
        match (self.kind, self.target) {
            (CallKind::Tool, Some(tool)) => tool.into(),
            (_, Some(target)) => format!("{} {target}", self.verb),
            (_, None) => self.verb.into(),
        }
    }

    /// What is printed before each token count: `>` for a lower bound, and `~` for a rough count.
    pub fn token_mark(&self) -> &'static str {
        match self {
            Self { is_lower_bound: true, .. } => ">",
            Self { is_rough: true, .. } => "~",
            _ => "",
        }
    }

    pub fn recorded_order(&self) -> RecordedOrder {
        RecordedOrder::new(self.start.as_microsecond(), self.position.seq, self.kind)
    }

    /// The error that the server logged during a call that failed.
    pub fn logged_error(&self) -> Option<String> {
        if self.outcome.is_failure() { self.logs?.error_line() } else { None }
    }

    /// `tool` is a server's name for a tool, or a model's. `server` is where this call was seen.
    pub fn is_of_tool(&self, server: &str, tool: &str) -> bool {
        match self.kind {
            CallKind::ModelTool => self.target.is_some_and(|name| is_name_for(name, tool)),
            _ => [self.target, self.for_tool]
                .into_iter()
                .flatten()
                .any(|own| own == tool || names_server_and_tool(tool, server, own)),
        }
    }

    /// Whether a pending span's work is still going on. A tool call can be finished while its span
    /// is pending, because the span waits for the usage of the next model call.
    pub fn is_unfinished(&self) -> bool {
        self.outcome == Outcome::Unobserved
    }

    /// Whether a pending span is waiting for a response. An agent run only waits for its own calls,
    /// which are listed by themselves.
    pub fn is_awaited(&self) -> bool {
        self.is_unfinished() && self.kind != CallKind::Agent
    }

    pub fn seconds_until(&self, end: Timestamp) -> Option<f64> {
        known_seconds(self.start, end)
    }

    fn new(
        kind: CallKind,
        verb: &'a str,
        position: &'a SpanPosition,
        start: Timestamp,
        ending: &'a Ending,
    ) -> Self {
        Self {
            kind,
            verb,
            target: None,
            position,
            session: None,
            user: None,
            client: None,
            start,
            end: ending.time,
            outcome: ending.outcome,
            reason: ending.reason(),
            tokens_in: None,
            tokens_out: None,
            is_rough: false,
            is_lower_bound: false,
            request: None,
            response: ending.content.as_deref(),
            logs: None,
            for_tool: None,
        }
    }

    fn of_operation(operation: &'a Operation) -> Self {
        let (request, opening) = (operation.request(), &operation.opening);
        let (kind, verb) = match operation.kind {
            OperationKind::Task => (CallKind::Task, "task"),
            OperationKind::Notification => (CallKind::Notification, request.method()),
            _ if operation.is_tool_call() => (CallKind::Tool, request.method()),
            _ => (CallKind::Request, request.method()),
        };
        let listed =
            || Some(operation.response()?.tools.as_ref()?.iter().map(|tool| tool.tokens).sum());
        Self {
            target: request.target().or(request.uri.as_deref()),
            session: request.session.as_deref(),
            logs: Some(&operation.inside.logs),
            user: operation.user(),
            client: operation.client_name(),
            request: opening.content.as_deref(),
            ..Self::new(kind, verb, &opening.position, opening.time, &operation.ending)
        }
        .with_tokens(
            request.tokens,
            operation.response().and_then(|response| response.tokens).or_else(listed),
        )
    }

    fn with_tokens(self, sent: Option<Tokens>, received: Option<Tokens>) -> Self {
        let [tokens_in, tokens_out] =
            [sent, received].map(|tokens| tokens.map(|tokens| tokens.count));
        let is_rough =
            sent.into_iter().chain(received).any(|tokens| tokens.method != Method::O200kBase);
        Self { tokens_in, tokens_out, is_rough, ..self }
    }
}

/// Whether `name` ends in both, as `mcp__files__read` does for the tool `read` of `files`.
pub fn names_server_and_tool(name: &str, server: &str, tool: &str) -> bool {
    name.len() > tool.len()
        && ["__", "_"]
            .iter()
            .any(|separator| is_name_for(name, &[server, separator, tool].concat()))
}
