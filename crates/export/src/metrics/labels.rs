//! Limits the number of label values that come from traffic, so that the number of series stays bounded.

use std::collections::{HashMap, HashSet};

use opentelemetry::{Key, KeyValue, StringValue, Value};
use toolspan_core::text::{is_unprintable, printable};

use crate::names;
use crate::spans::{Attributes, pairs_in};

/// How many distinct values each of these labels may have. Further values become `_OTHER`.
const LIMITS: [(&str, usize); 9] = [
    (names::METHOD, 1000),
    (names::TOOL_NAME, 1000),
    (names::PROMPT_NAME, 1000),
    (names::PROTOCOL_VERSION, 16),
    (names::SERVER_ADDRESS, 200),
    (names::RPC_STATUS, 64),
    (names::ERROR_TYPE, 64),
    (names::REQUEST_MODEL, 200),
    (names::RESPONSE_MODEL, 200),
];
const OTHER: &str = "_OTHER";

#[derive(Default)]
pub struct Labels(HashMap<Key, HashSet<StringValue>>);

impl Labels {
    pub fn bounded(&mut self, attributes: &Attributes) -> Vec<KeyValue> {
        let mut labels = pairs_in(attributes.encoded());
        for KeyValue { key, value, .. } in &mut labels {
            // Prometheus's text format passes control characters on to whoever reads it.
            if let Value::String(text) = value
                && text.as_str().contains(is_unprintable)
            {
                *text = printable(text.as_str()).into();
            }
            let limit = LIMITS.iter().find(|(name, _)| *name == key.as_str());
            if let (Some((_, limit)), Value::String(text)) = (limit, value) {
                let known = self.0.entry(key.clone()).or_default();
                if !known.contains(text) && (known.len() >= *limit || !known.insert(text.clone())) {
                    *text = OTHER.into();
                }
            }
        }
        labels
    }

    pub fn tool(&mut self, name: &str) -> Vec<KeyValue> {
        let mut attributes = Attributes::default();
        attributes.set(names::TOOL_NAME, name);
        self.bounded(&attributes)
    }
}
