//! Builds the attributes of a span or the labels of a metric. A value of `None` adds nothing.

use opentelemetry::{Array, KeyValue, StringValue, Value};
use toolspan_core::event::Handshake;
use toolspan_core::record::header::{Header, Role, Target};

use crate::names;

/// The most strings that a list attribute holds.
const MAX_LIST_LENGTH: usize = 1000;

#[derive(Default)]
pub struct Attributes(pub Vec<KeyValue>);

impl Attributes {
    pub fn set(&mut self, name: &'static str, value: impl Into<Value>) {
        self.0.push(KeyValue::new(name, value));
    }

    pub fn text(&mut self, name: &'static str, value: Option<&str>) {
        self.0.extend(value.map(|value| KeyValue::new(name, value.to_owned())));
    }

    pub fn count(&mut self, name: &'static str, value: Option<u64>) {
        self.0.extend(
            value.map(|value| KeyValue::new(name, i64::try_from(value).unwrap_or(i64::MAX))),
        );
    }

    /// Adds the attribute only if it is true.
    pub fn flag(&mut self, name: &'static str, is_set: bool) {
        self.0.extend(is_set.then(|| KeyValue::new(name, true)));
    }

    pub fn real(&mut self, name: &'static str, value: Option<f64>) {
        self.0.extend(value.map(|value| KeyValue::new(name, value)));
    }

    pub fn list<'a>(&mut self, name: &'static str, values: impl IntoIterator<Item = &'a String>) {
        let values = values.into_iter().take(MAX_LIST_LENGTH).cloned().map(StringValue::from);
        self.set(name, Value::Array(Array::String(values.collect())));
    }

    /// Adds what the client and the server said about themselves.
    pub fn peers(&mut self, handshake: &Handshake) {
        for ([name, version, capabilities], peer) in
            [(names::CLIENT_INFO, &handshake.client), (names::SERVER_INFO, &handshake.server)]
        {
            let Some(peer) = peer else { continue };
            self.text(name, peer.name.as_deref());
            self.text(version, peer.version.as_deref());
            if let Some(declared) = &peer.capabilities {
                self.list(capabilities, declared);
            }
        }
    }

    /// Adds only the client's name and version.
    pub fn client(&mut self, handshake: &Handshake) {
        let [name, version, _] = names::CLIENT_INFO;
        if let Some(client) = &handshake.client {
            self.text(name, client.name.as_deref());
            self.text(version, client.version.as_deref());
        }
    }

    /// Adds the upstream's address, if toolspan reports as the client.
    pub fn upstream(&mut self, header: &Header) {
        if let (Target::Upstream { host, port }, Role::Client) = (&header.target, header.spans.role)
        {
            self.text(names::SERVER_ADDRESS, Some(host));
            self.set(names::SERVER_PORT, i64::from(*port));
        }
    }

    pub fn transport(&mut self, header: &Header) {
        match header.target {
            Target::Command(_) => self.set(names::TRANSPORT, "pipe"),
            Target::Upstream { .. } | Target::ModelApis => {
                self.set(names::TRANSPORT, "tcp");
                self.set(names::NETWORK_PROTOCOL, "http");
            }
            Target::Unknown(_) => {}
        }
    }
}
