//! The kinds of event, and what they have in common.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::agent::{AgentRun, ModelCall, PendingToolCall, ToolCall};
use super::api::ApiCall;
use super::finding::{Finding, UnattachedFindings};
use super::mcp::{Listing, Operation, ServerFailure, SessionSummary};
use super::oauth::OAuthStep;
use super::position::SpanPosition;
use crate::record::OwnSpan;

/// Events are serialised only for indexes, which no other build of toolspan reads. The events of a
/// model's traffic cannot be, since they depend on the prices at the time of reading.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    Operation(Box<Operation>),
    SessionEnded(Box<SessionSummary>),
    ServerFailed(Box<ServerFailure>),
    #[serde(skip)]
    Agent(Box<AgentRun>),
    #[serde(skip)]
    Model(Box<ModelCall>),
    #[serde(skip)]
    Tool(Box<ToolCall>),
    #[serde(skip)]
    PendingToolCall(Box<PendingToolCall>),
    OAuth(Box<OAuthStep>),
    Api(Box<ApiCall>),
    Own(Box<OwnSpan>),
    Listing(Listing),
    Finding(Box<Finding>),
    UnattachedFindings(Box<UnattachedFindings>),
}

impl Event {
    /// When the event ended. A listing and a pending tool call have no such time.
    pub fn time(&self) -> Option<Timestamp> {
        match self {
            Self::Operation(operation) => Some(operation.end()),
            Self::SessionEnded(session) => Some(session.ended),
            Self::ServerFailed(failure) => Some(failure.time),
            Self::Agent(run) => Some(run.ending.time),
            Self::Model(call) => Some(call.ending.time),
            Self::Tool(call) => Some(call.ending.time),
            Self::OAuth(step) => Some(step.ending.time),
            Self::Api(call) => Some(call.ending.time),
            Self::Own(span) => Some(span.ended),
            Self::Finding(finding) => Some(finding.time),
            Self::UnattachedFindings(unattached) => Some(unattached.time),
            Self::PendingToolCall(_) | Self::Listing(_) => None,
        }
    }

    /// Whether the clock was set back past the event's start, so that its duration is unknown.
    pub fn ends_before_it_begins(&self) -> bool {
        match self {
            Self::Operation(operation) => operation.seconds().is_none(),
            Self::SessionEnded(session) => session.ended < session.began,
            Self::Agent(run) => run.ending.time < run.start.time,
            Self::Model(call) => call.ending.time < call.request().began,
            Self::Tool(call) => call.ending.time < call.opening.time,
            Self::OAuth(step) => step.ending.time < step.exchange.began,
            Self::Api(call) => call.ending.time < call.activity.began,
            Self::Own(span) => span.ended < span.began,
            _ => false,
        }
    }

    /// The position of the event's span, if the span describes traffic.
    pub fn position(&self) -> Option<&SpanPosition> {
        match self {
            Self::Operation(operation) => Some(&operation.opening.position),
            Self::SessionEnded(session) => session.position.as_ref(),
            Self::ServerFailed(failure) => Some(&failure.position),
            Self::Agent(run) => Some(&run.start.position),
            Self::Model(call) => Some(&call.opening.position),
            Self::Tool(call) => Some(&call.opening.position),
            Self::OAuth(step) => Some(&step.position),
            Self::Api(call) => Some(&call.activity.position),
            Self::UnattachedFindings(unattached) => Some(&unattached.position),
            Self::PendingToolCall(_) | Self::Own(_) | Self::Listing(_) | Self::Finding(_) => None,
        }
    }

    /// The findings that go on the event's span.
    pub fn findings(&self) -> &[Finding] {
        match self {
            Self::Operation(operation) => &operation.opening.findings,
            Self::ServerFailed(failure) => &failure.findings,
            Self::Model(call) => &call.findings,
            Self::Tool(call) => &call.findings,
            Self::OAuth(step) => &step.findings,
            Self::UnattachedFindings(unattached) => &unattached.findings,
            _ => &[],
        }
    }

    /// The findings that are about the event's span. The others are on it only because they have none of their own.
    pub fn own_findings(&self) -> impl Iterator<Item = &Finding> {
        let span = self.position().map(|position| position.own.span);
        self.findings().iter().filter(move |finding| finding.span == span)
    }
}
