//! Estimates tokens without a vocabulary.
//!
//! Most tokens begin where the kind of character changes. Counting those changes works for both
//! prose and base64, which dividing the bytes by four does not.

/// A table of [`weight`] for every pair of bytes. On real text, a lookup is several times faster
/// than that function's branches.
static WEIGHTS: [[u8; 256]; 256] = {
    let (mut weights, mut pair) = ([[0; 256]; 256], 0);
    while pair < 256 * 256 {
        weights[pair / 256][pair % 256] = weight((pair / 256) as u8, pair as u8);
        pair += 1;
    }
    weights
};

pub fn estimate(text: &str) -> f64 {
    let bytes = text.as_bytes();
    let before = std::iter::once(&b' ').chain(bytes);
    let hundredths: u64 = before
        .zip(bytes)
        .map(|(&before, &byte)| u64::from(WEIGHTS[usize::from(before)][usize::from(byte)]))
        .sum();
    hundredths as f64 / 100.0
}

/// How many hundredths of a token `byte` adds when it follows `before`.
const fn weight(before: u8, byte: u8) -> u8 {
    match (before, byte) {
        (b'a'..=b'z' | b'A'..=b'Z', b'a'..=b'z') => 5,
        (b'A'..=b'Z', b'A'..=b'Z') => 45,
        (b'0'..=b'9', b'0'..=b'9') => 30,
        (b'a'..=b'z' | b'0'..=b'9', b'A'..=b'Z') => 140,
        (_, b'a'..=b'z' | b'A'..=b'Z') => 90,
        (_, b'0'..=b'9') => 115,
        (_, b' ') => 5,
        (_, b'\n' | b'\r' | b'\t') => 50,
        (_, 0x80..=0xbf) => 0,
        (_, 0xc0..=0xdf) => 35,
        (_, 0xe0..=0xef) => 75,
        (_, 0xf0..) => 150,
        _ if before.is_ascii_punctuation() => 20,
        _ => 70,
    }
}
