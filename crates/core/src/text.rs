//! Helpers for text: clipping it, making it safe to print, and formatting numbers for people.

use std::borrow::Cow;

/// Cuts `text` to at most `limit` bytes, ending in `…` if anything was cut.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    const ELLIPSIS: &str = "…";
    if text.len() <= limit {
        return text.into();
    }
    let kept = text.floor_char_boundary(limit.saturating_sub(ELLIPSIS.len()));
    format!("{}{ELLIPSIS}", &text[..kept]).into()
}

/// Escapes control characters, which a terminal would obey, and the Unicode characters that reorder
/// a line.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unprintable(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Escapes the same characters in serialised JSON, without changing its value. JSON itself requires
/// that only of the characters below the space.
pub fn printable_json(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for character in json.chars() {
        if character > ' ' && is_unprintable(character) {
            shown += &format!("\\u{:04x}", u32::from(character));
        } else {
            shown.push(character);
        }
    }
    shown
}

pub fn is_unprintable(character: char) -> bool {
    let is_direction_mark = matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}');
    let moves_text = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    character.is_control() || is_direction_mark || moves_text
}

/// Whether `word` is in the space-separated `list`, ignoring ASCII case.
pub fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

/// Gives up to five of `names` that resemble `wanted`, the closest first.
pub fn near_names<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let wanted = wanted.to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        let is_part = name.contains(&wanted) || wanted.contains(&name);
        strsim::normalized_damerau_levenshtein(&wanted, &name) + f64::from(u8::from(is_part))
    };
    let mut near: Vec<_> =
        names.map(|name| (likeness(name), name)).filter(|(likeness, _)| *likeness >= 0.5).collect();
    near.sort_by(|(first, first_name), (second, second_name)| {
        second.total_cmp(first).then(first_name.cmp(second_name))
    });
    near.dedup();
    near.into_iter().take(5).map(|(_, name)| name.into()).collect()
}

/// Formats a count with its noun, as in "1 span" and "2 spans".
pub fn counted(count: u64, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", grouped(count))
}

/// Formats a number with commas, as in "12,345".
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// Formats a duration, as in "4.2 ms", "120 ms", "1.25 s", "3m 20s" and "2h 05m".
pub fn duration(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    match seconds {
        ..0.00995 => format!("{:.1} ms", seconds * 1e3),
        ..0.9995 => format!("{:.0} ms", seconds * 1e3),
        ..59.995 => format!("{seconds:.2} s"),
        ..3599.5 => format!("{}m {:02}s", whole / 60, whole % 60),
        _ => format!("{}h {:02}m", whole / 3600, whole / 60 % 60),
    }
}

/// Formats an age in its largest unit only, as in "40s", "3m", "2h" and "5days".
pub fn roughly(age: std::time::Duration) -> String {
    let exact = humantime::format_duration(std::time::Duration::from_secs(age.as_secs()));
    exact.to_string().split(' ').next().unwrap_or_default().into()
}

/// Formats an amount of money, as in "$12.34" and "$0.0042".
pub fn dollars(amount: f64) -> String {
    match amount {
        0.0 | 1.0.. => format!("${amount:.2}"),
        ..0.0001 => "<$0.0001".into(),
        _ => format!("${amount:.4}"),
    }
}

/// Formats an error and its causes on one line.
pub fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    let mut causes: Vec<String> = chain.map(ToString::to_string).collect();
    causes.dedup();
    causes.join(": ")
}

/// The number of the line that holds the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_respects_characters_and_the_limit() {
        assert_eq!(clip("abcdef", 6), "abcdef");
        assert_eq!(clip("ééééé", 8), "éé…");
    }

    #[test]
    fn escape_codes_become_text() {
        assert_eq!(printable("é\x1b[2J\n\u{202e}"), r"é\u{1b}[2J\n\u{202e}");
    }

    #[test]
    fn numbers_read_naturally() {
        assert_eq!(counted(1, "span"), "1 span");
        assert_eq!(counted(1_002_030, "span"), "1,002,030 spans");
        assert_eq!(
            [0.0042, 0.9999, 200.0, 7500.0].map(duration),
            ["4.2 ms", "1.00 s", "3m 20s", "2h 05m"]
        );
    }
}
