//! Builds the attributes of a span or the labels of a metric. A value of `None` adds nothing.
//!
//! Each attribute is written at once as protobuf, in the field that an OTLP span has for it. So a span's
//! attributes take one allocation, and the same bytes are the key of a metric's series.

use opentelemetry::{Array, KeyValue, StringValue, Value};
use opentelemetry_proto::tonic::common::v1::{self as common, AnyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use toolspan_core::event::Handshake;
use toolspan_core::record::header::{Header, Role, Target};

use crate::names;

/// The most strings that a list attribute holds.
const MAX_LIST_LENGTH: usize = 1000;
/// This is room for the attributes of a call without content.
const USUAL_BYTES: usize = 1024;

/// The numbers of the protobuf fields that are written here.
const SPAN_ATTRIBUTES: u8 = 9;
const PAIR_KEY: u8 = 1;
const PAIR_VALUE: u8 = 2;
const VALUE_STRING: u8 = 1;

pub struct Attributes {
    encoded: Vec<u8>,
    count: usize,
}

impl Default for Attributes {
    fn default() -> Self {
        Self { encoded: Vec::with_capacity(USUAL_BYTES), count: 0 }
    }
}

impl Attributes {
    pub fn set(&mut self, name: &str, text: &str) {
        self.begin_pair(name, field_bytes(text.len()));
        self.begin_field(VALUE_STRING, text.len());
        self.encoded.extend_from_slice(text.as_bytes());
    }

    pub fn text(&mut self, name: &str, text: Option<&str>) {
        if let Some(text) = text {
            self.set(name, text);
        }
    }

    pub fn integer(&mut self, name: &str, value: Option<impl Into<i64>>) {
        self.add(name, value.map(|value| any_value::Value::IntValue(value.into())));
    }

    pub fn count(&mut self, name: &str, value: Option<u64>) {
        self.integer(name, value.map(|value| i64::try_from(value).unwrap_or(i64::MAX)));
    }

    /// Adds the attribute only if it is true.
    pub fn flag(&mut self, name: &str, is_set: bool) {
        self.add(name, is_set.then_some(any_value::Value::BoolValue(true)));
    }

    pub fn real(&mut self, name: &str, value: Option<f64>) {
        self.add(name, value.map(any_value::Value::DoubleValue));
    }

    pub fn list<'a>(&mut self, name: &str, values: impl IntoIterator<Item = &'a String>) {
        let values = values.into_iter().take(MAX_LIST_LENGTH).cloned().map(StringValue::from);
        self.add(name, AnyValue::from(Value::Array(Array::String(values.collect()))).value);
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn encoded(&self) -> &[u8] {
        &self.encoded
    }

    pub fn decode(&self) -> Vec<common::KeyValue> {
        attributes_in(&self.encoded)
    }

    fn add(&mut self, name: &str, value: Option<any_value::Value>) {
        if let Some(value) = value {
            self.begin_pair(name, value.encoded_len());
            value.encode(&mut self.encoded);
        }
    }

    /// Writes a pair up to its value, which must follow and take so many bytes.
    fn begin_pair(&mut self, name: &str, value_bytes: usize) {
        self.count += 1;
        self.begin_field(SPAN_ATTRIBUTES, field_bytes(name.len()) + field_bytes(value_bytes));
        self.begin_field(PAIR_KEY, name.len());
        self.encoded.extend_from_slice(name.as_bytes());
        self.begin_field(PAIR_VALUE, value_bytes);
    }

    fn begin_field(&mut self, number: u8, bytes: usize) {
        const LENGTH_DELIMITED: u8 = 2;
        let tag = number << 3 | LENGTH_DELIMITED;
        if let Ok(short @ ..0x80) = u8::try_from(bytes) {
            return self.encoded.extend([tag, short]);
        }
        self.encoded.push(tag);
        prost::encode_length_delimiter(bytes, &mut self.encoded).expect("a vector grows");
    }
}

/// Attributes that several kinds of span and metric have.
impl Attributes {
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
            self.set(names::SERVER_ADDRESS, host);
            self.integer(names::SERVER_PORT, Some(*port));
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

/// The size of a field whose content takes so many `bytes`.
fn field_bytes(bytes: usize) -> usize {
    1 + prost::length_delimiter_len(bytes) + bytes
}

fn attributes_in(span: &[u8]) -> Vec<common::KeyValue> {
    Span::decode(span).expect("toolspan encoded it").attributes
}

/// The attributes of an encoded span, in the types of the OpenTelemetry API.
pub fn pairs_in(span: &[u8]) -> Vec<KeyValue> {
    let pair = |pair: common::KeyValue| Some(KeyValue::new(pair.key, api_value(pair.value?)?));
    attributes_in(span).into_iter().filter_map(pair).collect()
}

fn api_value(value: AnyValue) -> Option<Value> {
    Some(match value.value? {
        any_value::Value::StringValue(text) => text.into(),
        any_value::Value::BoolValue(flag) => flag.into(),
        any_value::Value::IntValue(integer) => integer.into(),
        any_value::Value::DoubleValue(real) => real.into(),
        any_value::Value::ArrayValue(list) => {
            let texts = list.values.into_iter().filter_map(api_value).map(StringValue::from);
            Value::Array(Array::String(texts.collect()))
        }
        _ => return None,
    })
}
