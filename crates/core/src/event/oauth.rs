//! The event of one step of an OAuth sign-in.

use serde::{Deserialize, Serialize};

use super::ending::Ending;
use super::finding::Finding;
use super::position::SpanPosition;
use crate::record::OAuthExchange;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OAuthStep {
    pub position: SpanPosition,
    pub exchange: OAuthExchange,
    pub ending: Ending,
    pub findings: Vec<Finding>,
}
