use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

/// Builds a megabyte from `source`'s lines in a seeded random order, so that the text has no
/// period.
fn shuffled(source: &str, rng: &mut fastrand::Rng) -> String {
    let lines: Vec<_> = source.split_inclusive('\n').collect();
    let mut text = String::new();
    while text.len() < 1 << 20 {
        text += lines[rng.usize(..lines.len())];
    }
    text
}

fn long_texts(seed: u64) -> Vec<(&'static str, String)> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let rows: Vec<_> = (0..9000)
        .map(|id| serde_json::json!({"id": id, "title": format!("Crash in worker {}", rng.u32(..)), "open": rng.bool()}))
        .collect();
    let noise: Vec<u8> = (0..400_000).map(|_| rng.u8(..)).collect();
    vec![
        ("prose", shuffled(include_str!("../../LICENSE-APACHE"), &mut rng)),
        ("code", shuffled(include_str!("../wire/json.rs"), &mut rng)),
        ("json", serde_json::to_string(&rows).unwrap()),
        ("indented json", serde_json::to_string_pretty(&rows).unwrap()),
        ("base64", BASE64_STANDARD.encode(noise)),
    ]
}

fn relative_error(counted: Tokens, text: &str) -> f64 {
    counted.count as f64 / toolspan_tokenizer::count(text) as f64 - 1.0
}

#[test]
fn short_texts_are_counted_exactly() {
    let counted = Counter::unlimited().count("The quick brown fox jumps over the lazy dog.");
    assert_eq!(counted, Tokens { count: 10, method: Method::O200kBase });
}

#[test]
fn sampling_starts_past_the_limit() {
    let text = "word ".repeat(MAX_EXACT_BYTES);
    assert_eq!(Counter::unlimited().count(&text[..MAX_EXACT_BYTES]).method, Method::O200kBase);
    assert_eq!(Counter::unlimited().count(&text[..=MAX_EXACT_BYTES]).method, Method::Sampled);
}

#[test]
fn samples_are_within_three_percent() {
    for (kind, text) in (0..3).flat_map(long_texts) {
        let error = relative_error(Counter::unlimited().count(&text), &text);
        assert!(error.abs() < 0.03, "{kind}: {error}");
    }
}

#[test]
fn the_heuristic_is_within_a_quarter() {
    for (kind, text) in long_texts(0) {
        let counted = Counter::heuristic().count(&text);
        assert_eq!(counted.method, Method::Heuristic);
        let error = relative_error(counted, &text);
        assert!(error.abs() < 0.25, "{kind}: {error}");
    }
}

#[test]
fn a_spent_allowance_falls_back_and_says_so() {
    let counter = Counter::new(10);
    let (first, second) = (counter.count("ten bytes!"), counter.count("more"));
    assert_eq!((first.method, second.method), (Method::O200kBase, Method::Heuristic));
    assert_eq!((first + second).method, Method::Heuristic);
}

#[test]
fn long_repeats_of_one_character_are_counted() {
    for character in [" ", "a", "語", "😀"] {
        assert!(Counter::unlimited().count(&character.repeat(1 << 20)).count > 1000);
    }
}
