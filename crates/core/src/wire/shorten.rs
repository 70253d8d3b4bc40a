//! Shortens JSON text so that it stays valid, and keeps its shape for as long as it can.
//!
//! Backends parse captured messages, and show nothing if that fails. So the values in an object or
//! array share the room: the short ones stay whole, and the long ones are shortened equally.

use std::borrow::Cow;

use super::items::items;
use super::json::Json;
use crate::text::clip;

/// Stands for a value that has no room, or for elements that were left out.
const OMITTED_VALUE: &str = r#""…""#;
const OMITTED_MEMBERS: &str = r#""…":"…""#;
/// A container that is nested deeper than this, and is too long, is left out.
const MAX_DEPTH: usize = 32;
/// Elements are left out before the others get less room than this, which holds a message's or a tool's fields.
const MIN_ELEMENT_BYTES: usize = 256;
/// The same for an object's values. It holds a name or an id.
const MIN_MEMBER_BYTES: usize = 64;

/// An object's member, or an array's element, which has no key.
#[derive(Clone, Copy)]
struct Entry<'a> {
    key: Option<&'a str>,
    value: &'a str,
}

impl Entry<'_> {
    /// Its length with its punctuation, if its value gets at most `share` bytes.
    fn bytes(self, share: usize) -> usize {
        self.key.map_or(0, |key| key.len() + 1) + self.value.len().min(share) + 1
    }
}

/// Shortens `text` to at most `limit` bytes. JSON stays valid, and any other text is cut at its end.
/// A `…` marks each place where something is missing.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    match Json::parse(text) {
        Some(json) if limit >= OMITTED_VALUE.len() => fit(json.text(), limit, MAX_DEPTH),
        _ => clip(text, limit),
    }
}

/// `limit` must have room for [`OMITTED_VALUE`].
fn fit(value: &str, limit: usize, depth: usize) -> Cow<'_, str> {
    let can_open = depth > 0 && limit >= OMITTED_MEMBERS.len() + 3;
    match value.as_bytes() {
        bytes if bytes.len() <= limit => value.into(),
        [b'"', ..] => fit_string(value, limit).into(),
        [b'{' | b'[', ..] if can_open => fit_container(value, limit, depth - 1).into(),
        _ => OMITTED_VALUE.into(),
    }
}

/// Never cuts inside an escape, or between the halves of a surrogate pair.
fn fit_string(string: &str, limit: usize) -> String {
    const END: &str = "…\"";
    let mut kept = 1;
    loop {
        let next = match &string.as_bytes()[kept..] {
            [
                b'\\',
                b'u',
                b'd' | b'D',
                b'8' | b'9' | b'a' | b'b' | b'A' | b'B',
                _,
                _,
                b'\\',
                b'u',
                ..,
            ] => kept + 12,
            [b'\\', b'u', ..] => kept + 6,
            [b'\\', ..] => kept + 2,
            _ => string.ceil_char_boundary(kept + 1),
        };
        if next + END.len() > limit {
            return [&string[..kept], END].concat();
        }
        kept = next;
    }
}

fn fit_container(container: &str, limit: usize, depth: usize) -> String {
    let is_object = container.starts_with('{');
    // The brackets, the mark and its comma take the rest.
    let room = limit - OMITTED_MEMBERS.len() - 3;
    let min_share = if is_object { MIN_MEMBER_BYTES } else { MIN_ELEMENT_BYTES };
    let min_share = min_share.min(room.saturating_sub(1)).max(OMITTED_VALUE.len());
    let (kept, gap) = choose_entries(container, room, min_share);
    let share = largest_share(&kept, room, min_share);
    let write = |entry: &Entry| match (entry.key, fit(entry.value, share, depth)) {
        (Some(key), value) => format!("{key}:{value}"),
        (None, value) => value.into_owned(),
    };
    let mut texts: Vec<String> = kept.iter().map(write).collect();
    match (gap, is_object) {
        (Some(gap), true) => texts.insert(gap, OMITTED_MEMBERS.into()),
        (Some(gap), false) => mark_omitted_elements(&mut texts, gap),
        (None, _) => {}
    }
    let (open, close) = if is_object { ('{', '}') } else { ('[', ']') };
    format!("{open}{}{close}", texts.join(","))
}

/// Gives the entries that fit, and the index at which others were left out. Both ends are kept,
/// because a conversation's task is at its start and its news at its end.
fn choose_entries(container: &str, room: usize, share: usize) -> (Vec<Entry<'_>>, Option<usize>) {
    let mut remaining: usize = entries(container).map(|entry| entry.bytes(share)).sum();
    let (mut kept, mut gap, mut used) = (Vec::new(), None, 0);
    for entry in entries(container) {
        let bytes = entry.bytes(share);
        let fits_at_start = gap.is_none() && used <= room / 2 && used + bytes <= room;
        if fits_at_start || used + remaining <= room {
            kept.push(entry);
            used += bytes;
        } else {
            gap = Some(kept.len());
        }
        remaining -= bytes;
    }
    (kept, gap)
}

/// The most bytes that each value may have, if all the entries are to fit in `room`.
fn largest_share(entries: &[Entry], room: usize, min_share: usize) -> usize {
    let (mut fitting, mut too_large) = (min_share, room + 1);
    while fitting + 1 < too_large {
        let share = fitting.midpoint(too_large);
        if entries.iter().map(|entry| entry.bytes(share)).sum::<usize>() <= room {
            fitting = share;
        } else {
            too_large = share;
        }
    }
    fitting
}

/// A string would spoil a list of objects for its reader, so there the mark goes inside an object.
fn mark_omitted_elements(elements: &mut Vec<String>, gap: usize) {
    if let Some(before) = elements[..gap].last_mut()
        && let Some(members) = before.strip_suffix('}')
    {
        let comma = if members.trim_end() == "{" { "" } else { "," };
        *before = format!("{members}{comma}{OMITTED_MEMBERS}}}");
    } else {
        elements.insert(gap, OMITTED_VALUE.into());
    }
}

fn entries(container: &str) -> impl Iterator<Item = Entry<'_>> {
    let mut items = items(container);
    std::iter::from_fn(move || {
        let key = if container.starts_with('{') { Some(items.next()?) } else { None };
        Some(Entry { key, value: items.next()? })
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn shortened(value: &Value, limit: usize) -> Value {
        serde_json::from_str(&shorten(&value.to_string(), limit)).unwrap()
    }

    #[test]
    fn the_result_is_valid_and_fits_at_every_limit() {
        let escapes = format!(r#""{}""#, r#"é\n\ud83d\ude00\\\"\u00e9😀"#.repeat(20));
        let rows = json!({"rows": vec![json!({"a": "x".repeat(90), "b": [1, 2, {}]}); 8], "z": {}});
        let wide = Value::from_iter((0..90).map(|key| (key.to_string(), key)));
        let long_key = json!([{"k".repeat(300): 1}, {}, {}]);
        let deep = format!("{}{escapes}{}", "[".repeat(100), "]".repeat(100));
        let empty = format!("[{}{{ }}]", "{ } ,".repeat(40));
        let values = [format!("{rows:#}"), wide.to_string(), long_key.to_string()];
        for text in [escapes, deep, empty, "9".repeat(50)].iter().chain(&values) {
            for limit in OMITTED_VALUE.len()..=text.len() {
                let short = shorten(text, limit);
                assert!(short.len() <= limit, "{short} is over {limit}");
                assert!(serde_json::from_str::<Value>(&short).is_ok(), "{short}");
            }
        }
    }

    #[test]
    fn long_strings_share_the_room_that_short_ones_leave() {
        let value = json!(["a".repeat(5000), "b".repeat(400), {"c": "c".repeat(9000), "d": true}]);
        let short = shortened(&value, 2000);
        assert_eq!((&short[1], &short[2]["d"]), (&value[1], &json!(true)));
        for cut in [&short[0], &short[2]["c"]].map(|cut| cut.as_str().unwrap()) {
            assert!(cut.ends_with('…') && cut.len() > 700, "{cut}");
        }
    }

    #[test]
    fn a_long_list_loses_its_middle_and_says_so() {
        let messages = (0..5000).map(|index| json!({"index": index, "text": "x".repeat(999)}));
        let short = shortened(&messages.collect(), 4000);
        let kept = short.as_array().unwrap();
        assert_eq!((&kept[0]["index"], &kept[kept.len() - 1]["index"]), (&json!(0), &json!(4999)));
        assert!(kept.iter().all(|message| message["text"].is_string()));
        assert_eq!(kept.iter().filter(|message| message["…"] == "…").count(), 1);
        assert_eq!(shortened(&(0..100).collect(), 29), json!([0, 1, 2, 3, "…", 98, 99]));
    }

    #[test]
    fn other_text_is_cut_at_its_end() {
        assert_eq!(shorten("[not JSON at all", 8), "[not …");
    }
}
