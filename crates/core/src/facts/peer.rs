//! Extracts the name, version and capabilities that each side declares. They are in the handshake
//! or, since MCP 2026-07-28, in every message.

use super::FactExtractor;
use crate::record::message::Peer;
use crate::wire::json::{Json, Object};

const MAX_CAPABILITIES: usize = 64;

impl FactExtractor<'_> {
    pub(super) fn peer(&self, info: Option<Json>, capabilities: Option<Json>) -> Option<Box<Peer>> {
        info.or(capabilities)?;
        let info = info.and_then(Json::object).unwrap_or_default();
        Some(Box::new(Peer {
            name: self.name(&info, "name"),
            version: self.name(&info, "version"),
            capabilities: capabilities
                .and_then(Json::object)
                .map(|declared| self.capabilities(&declared)),
        }))
    }

    /// Gives the names of the capabilities and of their direct options. Their values are never
    /// kept.
    fn capabilities(&self, declared: &Object) -> Vec<String> {
        let is_on = |(_, value): &(&str, Json)| !matches!(value.text(), "false" | "null");
        let mut names = Vec::new();
        for (name, value) in declared.iter().filter(is_on).take(MAX_CAPABILITIES) {
            names.push(name.to_owned());
            let options = value.object().unwrap_or_default();
            let options = options.iter().filter(is_on).take(MAX_CAPABILITIES);
            names.extend(options.map(|(option, _)| format!("{name}.{option}")));
        }
        names.sort();
        names.iter().take(MAX_CAPABILITIES).map(|name| self.mask_name(name)).collect()
    }
}
