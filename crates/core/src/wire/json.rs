//! A lazy view of JSON text that serde_json has checked.
//!
//! `serde_json::Value` refuses lone surrogates, deep nesting and `1e999`, and rounds large
//! integers. Real SDKs send all four, so a value stays text until someone asks for it.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde::de::{Deserialize, Deserializer, IgnoredAny, Visitor};
use serde_json::value::RawValue;

use super::items::items;

/// The most members or elements that are read from one object or array. The rest are validated and
/// skipped.
const MAX_ITEMS: usize = 100_000;
/// A value that is nested deeper than this is not made canonical. It is copied as it was sent.
const MAX_CANONICAL_DEPTH: usize = 16;

/// One valid JSON value, as a slice of the text that it came from.
#[derive(Clone, Copy, Debug)]
pub struct Json<'a>(&'a str);

/// An object's members. If a member is missing or has the wrong type, the getters give `None` or an
/// empty value.
#[derive(Clone, Debug, Default)]
pub struct Object<'a>(Vec<(Cow<'a, str>, Json<'a>)>);

impl<'a> Json<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str::<IgnoredAny>(text).ok().map(|_| Self(text.trim_ascii()))
    }

    pub fn text(self) -> &'a str {
        self.0
    }

    /// Where this value lies in `source`, the text that it was parsed from.
    pub fn range_in(self, source: &str) -> Range<usize> {
        let start = self.0.as_ptr().addr() - source.as_ptr().addr();
        start..start + self.0.len()
    }

    pub fn object(self) -> Option<Object<'a>> {
        let mut items = self.items('{')?;
        let members = std::iter::from_fn(|| Some((items.next()?.string()?, items.next()?)));
        Some(Object(members.take(MAX_ITEMS).collect()))
    }

    pub fn array(self) -> Option<Vec<Json<'a>>> {
        Some(self.items('[')?.take(MAX_ITEMS).collect())
    }

    /// The elements of an array, or else the value itself. Many fields take either form.
    pub fn one_or_many(self) -> Vec<Json<'a>> {
        self.array().unwrap_or_else(|| vec![self])
    }

    fn items(self, opening: char) -> Option<impl Iterator<Item = Json<'a>>> {
        self.0.starts_with(opening).then(|| items(self.0).map(Json))
    }

    pub fn string(self) -> Option<Cow<'a, str>> {
        let inner = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if memchr::memchr(b'\\', inner.as_bytes()).is_none() {
            return Some(inner.into());
        }
        serde_json::from_str(self.0).ok().map(|LossyString(text)| text)
    }

    pub fn number<T: FromStr>(self) -> Option<T> {
        self.0.parse().ok()
    }

    /// Writes the value compactly, with sorted keys and no needless escapes. Equal values give the
    /// same text, however an SDK wrote them. The text is also close to what a model would write.
    pub fn canonical(self) -> String {
        let mut text = Vec::with_capacity(self.0.len());
        self.write_canonical(&mut text, MAX_CANONICAL_DEPTH);
        String::from_utf8(text).unwrap_or_default()
    }

    fn write_canonical(self, out: &mut Vec<u8>, depth: usize) {
        match self.0.as_bytes() {
            [b'{', ..] if depth > 0 => {
                let mut members = self.object().unwrap_or_default().0;
                members.sort_by(|(left, _), (right, _)| left.cmp(right));
                write_list(out, *b"{}", members, |out, (key, value)| {
                    _ = serde_json::to_writer(&mut *out, &key);
                    out.push(b':');
                    value.write_canonical(out, depth - 1);
                });
            }
            [b'[', ..] if depth > 0 => {
                write_list(out, *b"[]", self.array().unwrap_or_default(), |out, element| {
                    element.write_canonical(out, depth - 1);
                });
            }
            [b'"', ..] if self.0.contains('\\') => _ = serde_json::to_writer(out, &self.string()),
            [b'-' | b'0'..=b'9', ..] => write_number(out, self.0),
            text => out.extend_from_slice(text),
        }
    }
}

/// Writes `2.0` and `2e0` as `2`. An integer is copied unchanged, since a float could round it.
fn write_number(out: &mut Vec<u8>, text: &str) {
    let real = text.contains(['.', 'e', 'E']).then(|| text.parse::<f64>().ok()).flatten();
    match real.filter(|real| *real == 0.0 || (1e-21..1e21).contains(&real.abs())) {
        Some(real) => out.extend(real.to_string().bytes()),
        None => out.extend(text.bytes()),
    }
}

fn write_list<T>(
    out: &mut Vec<u8>,
    [open, close]: [u8; 2],
    items: Vec<T>,
    mut write: impl FnMut(&mut Vec<u8>, T),
) {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(out, item);
    }
    out.push(close);
}

impl<'a> From<&'a RawValue> for Json<'a> {
    fn from(raw: &'a RawValue) -> Self {
        Self(raw.get())
    }
}

impl<'a> Object<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        if text.starts_with('{') { Json::parse(text)?.object() } else { None }
    }

    /// Gives a member even if it is `null`, unlike [`Self::get`]. If a key is repeated, the last
    /// one wins, as in every SDK.
    pub fn member(&self, key: &str) -> Option<Json<'a>> {
        self.iter().rfind(|(name, _)| *name == key).map(|(_, value)| value)
    }

    pub fn get(&self, key: &str) -> Option<Json<'a>> {
        self.member(key).filter(|value| value.0 != "null")
    }

    pub fn object(&self, key: &str) -> Object<'a> {
        self.get(key).and_then(Json::object).unwrap_or_default()
    }

    pub fn array(&self, key: &str) -> Vec<Json<'a>> {
        self.get(key).and_then(Json::array).unwrap_or_default()
    }

    pub fn string(&self, key: &str) -> Option<Cow<'a, str>> {
        self.get(key)?.string()
    }

    pub fn number<T: FromStr>(&self, key: &str) -> Option<T> {
        self.get(key)?.number()
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.0 == "true")
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&str, Json<'a>)> {
        self.0.iter().map(|(key, value)| (key.as_ref(), *value))
    }
}

/// A string in which lone surrogates become U+FFFD. serde_json accepts them only if the string is
/// read as bytes.
struct LossyString(Cow<'static, str>);

impl<'de> Deserialize<'de> for LossyString {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(LossyString(Cow::default()))
    }
}

impl Visitor<'_> for LossyString {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self, E> {
        let (text, _) = encoding_rs::UTF_8.decode_without_bom_handling(bytes);
        Ok(Self(text.into_owned().into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_a_value_tree_refuses() {
        let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
        let text = format!(r#"{{"a":"x\ud83d","b":1e999,"c":{deep},"\u0069d":1,"id":2}}"#);
        let object = Object::parse(&text).unwrap();
        assert!(object.string("a").unwrap().starts_with("x\u{fffd}"));
        assert_eq!(object.get("b").unwrap().text(), "1e999");
        assert_eq!(object.get("c").unwrap().canonical(), deep);
        assert_eq!(object.number("id"), Some(2));
    }

    #[test]
    fn equal_values_have_one_canonical_text() {
        let canonical = |text| Json::parse(text).unwrap().canonical();
        assert_eq!(
            canonical(r#"{ "b": [1, {"z": "\u00e9\n"}], "a": null }"#),
            r#"{"a":null,"b":[1,{"z":"é\n"}]}"#
        );
        assert_eq!(
            canonical("[2.0, 1e2, 0.50, 9007199254740993, 1e999]"),
            "[2,100,0.5,9007199254740993,1e999]"
        );
    }

    #[test]
    fn wide_values_are_read_up_to_the_limit() {
        let wide = format!("[{}0]", "0,".repeat(MAX_ITEMS));
        assert_eq!(Json::parse(&wide).unwrap().array().unwrap().len(), MAX_ITEMS);
    }
}
