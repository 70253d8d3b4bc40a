//! Compares the counts with those of the `tiktoken` crate.

use fastrand::Rng;
use tiktoken::CoreBpe;

use crate::layout::NO_TOKEN;
use crate::{count, split, tables};

/// Texts are made of these, which are separated by `|`.
const FRAGMENTS: [&str; 9] = [
    "the|The|HTTP|XMLHttpRequest|camelCase|snake_case|a|I|Z|internationalization|zxqj",
    "'s|'S|'t|'re|'RE|'rE|'ve|'m|'ll|'Ll|'d|'|''|'r|'l|'v|'x|’s|don't",
    "0|12|345|6789|3.14|1,000|٣٤|४|½|Ⅷ|²|１２|〇",
    " | | |  |    |\t|\n|\n\n|\r\n|\r|\x0b|\x0c|\u{85}|\u{a0}|\u{2003}|\u{2028}|\u{3000}",
    r#"{"|":|","|"}|[{|}]|\n|\"|\u00e9|null|/|//|/*|://|.|...|-|=>|#|<|>|$|_"#,
    "é|É|ß|İ|ǅ|ʰ|ª|Привет|МИР|Ελληνικά|שלום|مرحبا|नमस्ते|ภาษาไทย|தமிழ்|ქართ|Việt|𝒜|𐐨",
    "語|中文|的|ひらがな|カタカナ|ー|ｶ|한국어|Ａ|ｚ|々|。|、|「|—|…|𠀀",
    "😀|👍🏽|👨‍👩‍👧|🇯🇵|❤️|1️⃣|€|©|→|\u{301}|\u{308}|\u{93e}|\u{20dd}|\u{fe0f}",
    "\0|\x1b|\x1f|\x7f|\u{ad}|\u{200b}|\u{feff}|\u{fffd}|\u{e000}|\u{10ffff}",
];

fn reference() -> &'static CoreBpe {
    tiktoken::get_encoding("o200k_base").unwrap()
}

#[track_caller]
fn assert_agrees(text: &str) {
    assert_eq!(count(text), reference().count(text), "{text:?}");
}

#[test]
fn every_token_is_found_and_the_ranks_keep_their_order() {
    let tokens = (0..reference().vocab_size() as u32).map(|rank| reference().decode(&[rank]));
    let ranks = Vec::from_iter(tokens.map(|token| tables::rank(&token)));
    assert_eq!(ranks.len(), 199_998);
    assert!(ranks.is_sorted_by(|earlier, later| earlier < later) && !ranks.contains(&NO_TOKEN));
}

#[test]
fn a_text_is_split_into_words_numbers_symbols_and_white_space() {
    let pieces = Vec::from_iter(split::pieces("We'll  getURLs(12345) ;\n/ \n 語AB"));
    assert_eq!(
        pieces,
        ["We'll", " ", " get", "URLs", "(", "123", "45", ")", " ;\n/", " \n", " 語", "AB"]
    );
}

#[test]
fn mixtures_of_scripts_symbols_and_white_space_agree() {
    let kinds = FRAGMENTS.map(|kind| Vec::from_iter(kind.split('|')));
    let mut rng = Rng::with_seed(0);
    for _ in 0..100_000 {
        let length = rng.usize(..12);
        let mut fragment = || {
            let kind = &kinds[rng.usize(..kinds.len())];
            kind[rng.usize(..kind.len())]
        };
        assert_agrees(&String::from_iter((0..length).map(|_| fragment())));
    }
}

#[test]
fn single_characters_agree_in_any_surroundings() {
    let mut rng = Rng::with_seed(0);
    let others = (0..5000).map(|_| rng.char(..'\u{20000}'));
    for it in ('\0'..'\u{400}').chain(others) {
        assert_agrees(&format!("a{it}B {it}the{it}{it}'s 12{it}34 .{it}\n  {it}"));
    }
}

#[test]
fn long_words_agree() {
    let mut rng = Rng::with_seed(0);
    for alphabet in ["ab", "etaoinshr", "ACGT", "=-*#", " \t", "的一是不了", "😀🎉"] {
        let alphabet = Vec::from_iter(alphabet.chars());
        for length in 0..300 {
            let word = (0..length).map(|_| alphabet[rng.usize(..alphabet.len())]);
            assert_agrees(&String::from_iter(word));
        }
    }
}

/// This would take many minutes if splitting or merging took quadratic time.
#[test]
fn very_long_runs_agree() {
    for unit in ["a", "A", " ", " \n", "語A", "\u{301}"] {
        let text = unit.repeat((1 << 19) / unit.len());
        // The second count would be wrong if the cache kept one that is too large for it.
        assert_eq!([count(&text), count(&text)], [reference().count(&text); 2], "{unit:?}");
    }
}

#[test]
fn a_special_token_is_ordinary_text() {
    assert_eq!(count("<|endoftext|>"), 7);
}
