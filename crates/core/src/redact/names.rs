//! Tells from a key's, variable's or flag's name whether its value is a credential.

use super::values::looks_random;
use crate::text::is_among;

/// A longer name counts as ordinary. No real name is that long, and splitting it into words takes
/// time.
const MAX_NAME_BYTES: usize = 128;

/// A pattern for what every credential's name contains. It finds the names that are worth judging.
pub const STEMS: &str =
    r"(?i-u:key|token|secret|pass|pw|psk|cred|auth|cookie|jwt|bearer|_pat|dockerc)";

const SECRET_WORDS: &str = "apikey apikeys authorization bearer cookie cookies credential credentials creds dockercfg dockerconfigjson jwt masterauth requirepass sshpass passcode passphrase passwords secrets";
/// These count at the end of a word too, as in `PGPASSWORD`.
const SECRET_ENDINGS: &str =
    "password passwd secret accesskey accesstoken apikey apitoken authtoken privatekey secretkey";
/// On their own, these words often name a test's result, a kind of login or a working directory.
const AMBIGUOUS_WORDS: &str = "auth pass pat psk pw pwd";
/// These words are skipped at the end of a name, as in `private_key_pem`.
const QUALIFIERS: &str =
    "b base confirm confirmation data dev header hex pem prod production staging string value";
/// A key is a credential with one of these before it: `api_key`, but not `sort_key`.
const SECRET_KEYS: &str = "access account admin anon anthropic api app application auth aws azure client consumer encryption functions \
    gemini google hmac jwt license master openai preshared private role secret service session shared signing ssh storage stripe subscription tls";
/// A key is not a credential with one of these before it.
const ORDINARY_KEYS: &str =
    "cache foreign gpg idempotency partition primary public publishable sort";
/// A token is a credential unless one of these is before it.
const ORDINARY_TOKENS: &str = "bos cancellation continuation cursor eos first idempotency key last max next pad page pagination per prev \
    previous progress resume resumption stop sync unexpected";

/// What a name says about its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NameClass {
    Ordinary,
    /// The value is a credential only if it also looks like one.
    Ambiguous,
    Credential,
}

impl NameClass {
    pub fn of(name: &str) -> Self {
        if name.len() > MAX_NAME_BYTES {
            return Self::Ordinary;
        }
        let words = snake_case(name);
        let mut from_last = words
            .rsplit('_')
            .filter(|word| !word.is_empty())
            .skip_while(|word| is_among(word, QUALIFIERS) || word.parse::<u8>().is_ok());
        let (last, before) = (from_last.next().unwrap_or(""), from_last.next().unwrap_or(""));
        let is_credential = match last {
            _ if is_among(before, "has is use needs requires") => false,
            "token" => !is_among(before, ORDINARY_TOKENS),
            "tokens" => is_among(before, "access api auth refresh"),
            "key" | "keys" if is_among(before, SECRET_KEYS) => true,
            "key" if is_among(before, ORDINARY_KEYS) => false,
            // In an environment variable, an unknown word before `KEY` is often a vendor's name.
            "key" if !before.is_empty() && !name.contains(char::is_lowercase) => {
                return Self::Ambiguous;
            }
            _ if is_among(last, AMBIGUOUS_WORDS) && before.is_empty() => return Self::Ambiguous,
            _ => {
                is_among(last, AMBIGUOUS_WORDS)
                    || is_among(last, SECRET_WORDS)
                    || SECRET_ENDINGS.split(' ').any(|end| last.ends_with(end))
            }
        };
        if is_credential { Self::Credential } else { Self::Ordinary }
    }

    /// Whether `value` is a credential when it has a name of this class.
    pub fn holds_credential(self, value: &str) -> bool {
        let is_ticket_id =
            value.bytes().all(|byte| byte.is_ascii_uppercase() || b"0123456789-.".contains(&byte))
                && value.len() < 16;
        match self {
            Self::Ordinary => false,
            Self::Ambiguous => {
                value.len() >= 6
                    && !is_word(value)
                    && !is_ticket_id
                    && !value.contains(['\\', ' '])
                    && (!value.contains('/') || !value.starts_with('/') && looks_random(value))
            }
            Self::Credential => true,
        }
    }
}

/// Whether a value with this name may be a credential.
pub fn is_credential_name(name: &str) -> bool {
    NameClass::of(name) != NameClass::Ordinary
}

/// Whether `argument` is a flag whose value, the next argument, is a credential.
pub fn is_credential_flag(argument: &str) -> bool {
    argument.starts_with('-')
        && !argument.contains(['=', ' '])
        && !argument.starts_with("--no-")
        && (argument == "--key" || is_credential_name(argument))
}

/// Whether this could be a word of a sentence, or a name in code.
pub fn is_word(text: &str) -> bool {
    let is_jumbled =
        text.contains(char::is_lowercase) && text.matches(char::is_uppercase).count() >= 5;
    text.len() < 20
        && !is_jumbled
        && text.chars().all(|letter| letter.is_alphabetic() || "._,".contains(letter))
}

fn snake_case(name: &str) -> String {
    let mut words = String::with_capacity(name.len() + 4);
    let mut before = ' ';
    for character in name.chars() {
        let starts_word = character.is_ascii_uppercase() && before.is_ascii_lowercase();
        if starts_word || character.is_ascii_digit() != before.is_ascii_digit() {
            words.push('_');
        }
        words.push(if character.is_ascii_alphanumeric() {
            character.to_ascii_lowercase()
        } else {
            '_'
        });
        before = character;
    }
    words
}
