//! Adds to a model call's span what filled its input, and what a cache miss cost.

use toolspan_core::event::agent::ModelCall;
use toolspan_core::event::context::Compaction;

use super::attributes::Attributes;
use crate::names;

pub fn describe_context(attributes: &mut Attributes, call: &ModelCall) {
    if let Some(parts) = &call.context {
        attributes.count(names::PART_INSTRUCTIONS, Some(parts.instructions));
        attributes.count(names::PART_DEFINITIONS, Some(parts.definition_tokens()));
        attributes.count(names::PART_RESULTS, Some(parts.results));
        attributes.count(names::PART_CONVERSATION, Some(parts.conversation));
        attributes.set(names::PARTS_METHOD, "estimated");
    }
    attributes.text(names::COMPACTION, call.compaction.map(Compaction::name));
    if let Some(miss) = &call.cache_miss {
        attributes.set(names::MISS_CAUSE, miss.cause.name());
        attributes.count(names::LOST_TOKENS, Some(miss.lost_tokens));
        attributes.real(names::LOST_COST, miss.lost_cost);
        if let Some((server, change)) = miss.changes.first() {
            attributes.set(names::MISS_SERVER, server);
            attributes.set(names::MISS_CHANGE, change.name());
        }
    }
    for (window, name) in names::QUOTAS {
        attributes.real(name, call.response.quota.get(window).copied());
    }
}
