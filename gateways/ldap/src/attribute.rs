//! Converts between the key of an attribute, which is any text, and an LDAP attribute description.

use std::borrow::Cow;

use compact_str::CompactString;

use name_model::reserved::label_key;

use crate::schema;

/// The prefix of an escaped key, for one that is not valid in LDAP. After it, each byte other than
/// a letter or digit is written as `-` and two hexadecimal digits.
const ESCAPE_PREFIX: &str = "x--";

/// A key with any of these in it holds a password, a hash of one, or the like, and so is
/// matched byte for byte.
const SECRET_WORDS: [&str; 12] = [
    "password",
    "passwd",
    "secret",
    "unicodepwd",
    "pwdhistory",
    "nthash",
    "krbprincipalkey",
    "krb5key",
    "rootpw",
    "userpkcs12",
    "privatekey",
    "2.5.4.35",
];

/// The keys that asking for one attribute description means: those of its type and its subtypes, under
/// any of their names.
pub(super) struct Selector {
    /// Empty if the type is no standard one.
    names: &'static [&'static str],
    description: CompactString,
}

impl Selector {
    pub(super) fn new(key: &str) -> Self {
        Self {
            names: schema::attribute(key).map_or(&[], |it| &it.covered),
            description: key.into(),
        }
    }

    pub(super) fn covers(&self, key: &str) -> bool {
        if self.names.is_empty() {
            return covers(&self.description, key);
        }
        let kind = without_options(key);
        self.names.iter().any(|it| it.eq_ignore_ascii_case(kind))
            && has_options(key, &self.description)
    }
}

/// Whether `text` is an attribute type: a name or an OID. `_` is allowed, as by common servers and
/// clients.
pub(super) fn is_type(text: &str) -> bool {
    let is_oid = || {
        text.split('.').all(|part| !part.is_empty() && part.bytes().all(|it| it.is_ascii_digit()))
            && text.contains('.')
    };
    text.starts_with(|it: char| it.is_ascii_alphabetic()) && is_word(text) || is_oid()
}

/// Whether `text` is an attribute description: a type with any options, as in `cn;lang-de`.
pub(super) fn is_description(text: &str) -> bool {
    let mut parts = text.split(';');
    text.starts_with(|it: char| it.is_ascii_alphabetic()) && is_word(text)
        || parts.next().is_some_and(is_type) && parts.all(is_word)
}

/// The attribute description for `key`, escaped if need be.
pub(super) fn description(key: &str) -> Cow<'_, str> {
    // In LDIF, these would start a record, or belong to a change.
    let is_keyword = ["dn", "changetype", "control"].iter().any(|it| key.eq_ignore_ascii_case(it));
    if is_description(key) && !is_keyword && strip_escape_prefix(key).is_none() {
        return key.into();
    }
    let part = |byte: u8| {
        if byte.is_ascii_alphanumeric() { char::from(byte).into() } else { format!("-{byte:02x}") }
    };
    std::iter::once(ESCAPE_PREFIX.into()).chain(key.bytes().map(part)).collect::<String>().into()
}

/// The inverse of [`description`].
pub(super) fn key(description: &str) -> Cow<'_, str> {
    let unescaped = || {
        let mut parts = strip_escape_prefix(description)?.split('-').map(str::as_bytes);
        let mut bytes = parts.next()?.to_vec();
        for part in parts {
            bytes
                .extend(base16ct::mixed::decode_vec(part.get(..2)?).ok()?.iter().chain(&part[2..]));
        }
        String::from_utf8(bytes).ok().filter(|key| !key.is_empty())
    };
    unescaped().map_or(description.into(), Cow::Owned)
}

/// Whether asking for `wanted` means `key` too: `cn` covers `CN` and `cn;lang-de`.
fn covers(wanted: &str, key: &str) -> bool {
    if wanted.eq_ignore_ascii_case(key) {
        return true;
    }
    if key.len() >= wanted.len() && key.bytes().any(|byte| byte == b';') {
        return without_options(wanted).eq_ignore_ascii_case(without_options(key))
            && has_options(key, wanted);
    }
    // Case folding can turn other text into ASCII: `ß` becomes `ss`.
    !(key.is_ascii() && wanted.is_ascii()) && eq_folded(key, wanted)
}

/// Whether `key` has each option that `wanted` has.
fn has_options(key: &str, wanted: &str) -> bool {
    wanted
        .split(';')
        .skip(1)
        .all(|option| key.split(';').skip(1).any(|it| it.eq_ignore_ascii_case(option)))
}

/// Whether two labels, or two keys, are equal after the namespace's case folding.
pub(super) fn eq_folded(one: &str, other: &str) -> bool {
    label_key(one).is_some_and(|it| Some(it) == label_key(other))
}

pub(super) fn without_options(key: &str) -> &str {
    key.bytes().position(|it| it == b';').map_or(key, |end| &key[..end])
}

pub(super) fn is_secret(key: &str) -> bool {
    // A fast path for most keys: every secret word has at least six bytes, and one of these
    // characters.
    if key.is_ascii() && (key.len() < 6 || !key.bytes().any(|it| b"wWsSkK2".contains(&it))) {
        return false;
    }
    // Convert both ways to match case folding: upper case maps `ß` and `ſ` to ASCII, and lower case
    // maps the Kelvin sign.
    let mut folded: CompactString =
        if key.is_ascii() { key.into() } else { key.to_lowercase().to_uppercase().into() };
    folded.make_ascii_lowercase();
    SECRET_WORDS.iter().any(|word| folded.contains(word)) && without_options(&folded) != "secretary"
}

fn is_word(text: &str) -> bool {
    !text.is_empty()
        && text.bytes().all(|it| it.is_ascii_alphanumeric() || matches!(it, b'-' | b'_'))
}

fn strip_escape_prefix(text: &str) -> Option<&str> {
    text.split_at_checked(ESCAPE_PREFIX.len())
        .filter(|(start, _)| start.eq_ignore_ascii_case(ESCAPE_PREFIX))
        .map(|(_, rest)| rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_known_in_every_spelling() {
        for word in SECRET_WORDS {
            assert!(is_secret(word) && is_secret(&word.to_uppercase()), "{word}");
        }
        assert!(["userPaßword", "ſecret", "\u{212a}rb5Key;binary"].into_iter().all(is_secret));
        assert!(!["cn", "Secretary", "secretary;lang-de"].into_iter().any(is_secret));
    }
}
