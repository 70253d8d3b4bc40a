//! Keeps what a provider says in an authentication error, and no part of the key that it may quote.
//!
//! A key can look like any word, and a provider may quote only its start or its end. So no rule about
//! shapes is safe, and only the words of a fixed vocabulary are kept.

use crate::redact::MASK;
use crate::text::is_among;

/// The words of providers' and gateways' authentication errors. Words that people choose as keys, such as
/// "secret", "password" and "test", are left out on purpose.
const VOCABULARY: &str = "a about access accessed account accounts action active added address \
    administrator after again all allowed already an and any api api-key apikey application are as \
    associated at auth authenticate authenticated authenticating authentication authorisation \
    authorised authorization authorized available bad balance banned be bearer because been before \
    belong belongs billing blocked budget but by calculated call caller callers can can't cannot check \
    client code configuration configured console contact correct could country create credential \
    credentials credit credits current currently dashboard deactivated deleted denied deployment \
    details did didn't disabled do documentation does doesn't don't due empty enable enabled ending \
    endpoint ends ensure error exceeded exist existing expected expire expired failed failure find for \
    forbidden format found from generate get given go had has have header headers i id identity if in \
    inactive included incorrect information insufficient invalid ip is isn't issue it its jwt key keys \
    later leaked limit location log logged login longer low made make malformed match may member method \
    missing model models more must need needs new no not oauth obtain of on one only operation or \
    organisation organization other our owner pass passed perform permission permissions permitted plan \
    please policy project provide provided provider proxy quota reached received recognised recognized \
    refresh refused region rejected renew reported request requested requests require required requires \
    resource restricted retry revoked right role rotated run scope scopes security see send sent server \
    service session settings should sign signature signing specified starting starts subscription \
    supplied support supported sure suspended team territory that the there this to token tokens too \
    try type unable unauthenticated unauthorised unauthorized unavailable unknown unregistered \
    unsupported up update upgrade usage use used user using valid validate validation value verified \
    verify via visit was we were when which with without workspace wrong x-api-key x-goog-api-key \
    you your";

/// Replaces each stretch of other words with one mask.
pub fn only_known_words(text: &str) -> String {
    let keep = |word| {
        let letters = str::trim_end_matches(word, ['.', ',', ':', ';', '!', '?']);
        if is_among(letters, VOCABULARY) { word } else { MASK }
    };
    let mut words = Vec::from_iter(text.split_whitespace().map(keep));
    words.dedup_by(|word, last| *word == MASK && *last == MASK);
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn providers_messages_stay_whole() {
        for text in [
            "invalid x-api-key",
            "OAuth token has expired. Please obtain a new token or refresh your existing token.",
            "Your API key does not have permission to use the specified resource.",
            "You didn't provide an API key.",
            "API key not valid. Please pass a valid API key.",
            "The security token included in the request is invalid.",
            "Access denied due to invalid subscription key or wrong API endpoint.",
            "Authentication Error: No auth credentials found",
        ] {
            assert_eq!(only_known_words(text), text);
        }
    }

    #[test]
    fn no_part_of_a_key_is_kept() {
        for key in [
            "letmein",
            "Letmein.",
            "'letmein'",
            "key=letmein",
            "sk-local",
            "sk-ab***yz",
            "sk-ab... ...yz",
            "ABCD",
            "wxyz",
            "secret",
            "invalid-key",
            "horse battery staple",
        ] {
            let text = format!("The key {key} has expired.");
            assert_eq!(only_known_words(&text), "The key [masked] has expired.");
        }
    }
}
