//! Distinguished names (RFC 4514), and the label of each of their parts.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::str::FromStr;

use naming_core::is_unprintable;
use naming_core::limits::MAX_DEPTH;

use super::attribute::{eq_folded, is_type};
use super::schema;

const MAX_BYTES: usize = 16 << 10;

/// The name of an LDAP entry, such as `ou=people,dc=example,dc=org`. Comparison ignores letter
/// case, spaces around separators, and the style of escaping.
#[derive(Clone)]
pub struct Dn {
    /// The RDNs from right to left, so the one nearest the root comes first.
    pub(super) parts: Vec<Rdn>,
}

/// A relative distinguished name: attribute types with their values, sorted.
#[derive(Clone)]
pub(super) struct Rdn(pub(super) Vec<(String, String)>);

/// The text is not a valid [`Dn`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{text:.200}` is not a DN such as dc=example,dc=org: {reason}")]
pub struct ParseDnError {
    text: String,
    reason: &'static str,
}

impl Dn {
    /// Like `from_str`, but also accepts the empty DN of the root.
    pub(super) fn parse(text: &str) -> Result<Self, ParseDnError> {
        let failed = |reason| ParseDnError { text: text.into(), reason };
        let (mut parts, mut pairs) = (Vec::new(), Vec::new());
        let mut rest = Some(text).filter(|text| !text.trim().is_empty());
        while let Some(next) = rest {
            if text.len() > MAX_BYTES || parts.len() == MAX_DEPTH {
                return Err(failed("it has more than 16 KiB, or 128 parts"));
            }
            let (kind, next) = next.split_once('=').ok_or_else(|| failed("a part has no `=`"))?;
            let kind = Some(kind.trim_matches(' '))
                .filter(|it| is_type(it))
                .ok_or_else(|| failed("a type is not valid"))?;
            let (value, next) = parse_value(next.trim_start_matches(' ')).map_err(failed)?;
            pairs.push((kind.to_owned(), value));
            if !next.starts_with('+') {
                pairs.sort_by_cached_key(|(kind, value)| {
                    (kind.to_ascii_lowercase(), value.to_lowercase())
                });
                parts.push(Rdn(std::mem::take(&mut pairs)));
            }
            rest = next.get(1..);
        }
        parts.reverse();
        Ok(Self { parts })
    }

    /// How many parts it shares with `other`, starting at the root.
    pub(super) fn common_depth(&self, other: &Self) -> usize {
        self.parts.iter().zip(&other.parts).take_while(|(ours, theirs)| ours.is(theirs)).count()
    }

    pub(super) fn prefix(&self, depth: usize) -> Self {
        Self { parts: self.parts[..depth].to_vec() }
    }
}

impl Rdn {
    /// The inverse of [`label`](Self::label).
    pub(super) fn of_label(label: &str) -> Self {
        let single = |(kind, value): (&str, &str)| Self(vec![(kind.into(), value.into())]);
        let written = simple_rdn(label).map(single).or_else(|| Self::parse_label(label));
        written.unwrap_or_else(|| single(("cn", label)))
    }

    pub(super) fn label(&self) -> Cow<'_, str> {
        self.bare_cn().map_or_else(|| self.to_string().into(), Cow::Borrowed)
    }

    /// The value of a lone `cn`, unless that would be taken for another RDN.
    fn bare_cn(&self) -> Option<&str> {
        match &self.0[..] {
            [(kind, value)]
                if kind.eq_ignore_ascii_case("cn")
                    && !value.is_empty()
                    && Self::parse_label(value).is_none() =>
            {
                Some(value)
            }
            _ => None,
        }
    }

    /// The RDN that `label` spells out, such as `ou=people`. `None` if the label stands for a `cn`.
    fn parse_label(label: &str) -> Option<Self> {
        // No label is that long, and this bounds the recursion.
        let text = Some(label).filter(|it| it.contains('=') && it.len() <= 1024)?;
        let [rdn] = <[Self; 1]>::try_from(Dn::parse(text).ok()?.parts).ok()?;
        (rdn.to_string().eq_ignore_ascii_case(label) && rdn.bare_cn().is_none()).then_some(rdn)
    }

    fn is(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.label(), other.label());
        ours == theirs || eq_folded(&ours, &theirs)
    }
}

impl FromStr for Dn {
    type Err = ParseDnError;

    fn from_str(text: &str) -> Result<Self, ParseDnError> {
        Some(Self::parse(text)?)
            .filter(|dn| !dn.parts.is_empty())
            .ok_or(ParseDnError { text: text.into(), reason: "it is empty" })
    }
}

impl PartialEq for Dn {
    fn eq(&self, other: &Self) -> bool {
        self.parts.len() == other.parts.len() && self.common_depth(other) == self.parts.len()
    }
}

impl Eq for Dn {}

impl fmt::Display for Dn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.parts
            .iter()
            .rev()
            .enumerate()
            .try_for_each(|(index, part)| write!(f, "{}{part}", if index > 0 { "," } else { "" }))
    }
}

impl fmt::Debug for Dn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Rdn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (kind, value)) in self.0.iter().enumerate() {
            [if index > 0 { "+" } else { "" }, kind, "="]
                .iter()
                .try_for_each(|it| f.write_str(it))?;
            for (place, character) in value.char_indices() {
                match character {
                    '"' | '+' | ',' | ';' | '<' | '>' | '\\' => write!(f, "\\{character}"),
                    ' ' | '#' if place == 0 => write!(f, "\\{character}"),
                    ' ' if place + 1 == value.len() => f.write_str("\\ "),
                    _ if is_unprintable(character) => {
                        character.to_string().bytes().try_for_each(|byte| write!(f, "\\{byte:02X}"))
                    }
                    _ => f.write_char(character),
                }?;
            }
        }
        Ok(())
    }
}

/// A spelling that is the same for all DNs that match. `None` if `text` is no DN.
pub(super) fn canonical(text: &str) -> Option<String> {
    let is_simple = |part: &str| {
        let (kind, value) = part.split_once('=').unwrap_or_default();
        ["cn", "uid", "ou", "dc", "o"].iter().any(|it| it.eq_ignore_ascii_case(kind))
            && value.split(' ').all(|word| {
                !word.is_empty()
                    && word.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.@".contains(&it))
            })
    };
    if text.split(',').all(is_simple) {
        return Some(text.to_ascii_lowercase());
    }
    let mut dn = Dn::parse(text).ok()?;
    for Rdn(pairs) in &mut dn.parts {
        for (kind, value) in &mut *pairs {
            *kind = schema::attribute(kind).map_or(&**kind, |it| it.name()).to_ascii_lowercase();
            *value = value.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
        }
        pairs.sort();
    }
    Some(dn.to_string().to_lowercase())
}

/// The type and the value of a label's RDN, where it has one of each and needs no escape.
pub(super) fn simple_rdn(label: &str) -> Option<(&str, &str)> {
    let (kind, value) = match label.split_once('=') {
        Some((kind, _)) if kind.eq_ignore_ascii_case("cn") || !is_type(kind) => return None,
        pair => pair.unwrap_or(("cn", label)),
    };
    let is_safe = |byte: u8| byte.is_ascii_alphanumeric() || b" -_.@".contains(&byte);
    let is_trimmed = !value.is_empty() && value.trim_ascii().len() == value.len();
    (is_trimmed && value.bytes().all(is_safe)).then_some((kind, value))
}

/// Parses the value of an RDN. Also returns the remaining text, starting at the separator. Quotes
/// and `;` are accepted as in RFC 2253.
fn parse_value(text: &str) -> Result<(String, &str), &'static str> {
    if text.starts_with('#') {
        return Err("a value in hexadecimal BER is not taken; write it as text, or `\\#`");
    }
    let mut is_quoted = text.starts_with('"');
    let (mut rest, mut bytes, mut kept) =
        (&text.as_bytes()[usize::from(is_quoted)..], Vec::new(), 0);
    loop {
        let (byte, length) = match *rest {
            [] if is_quoted => return Err("a quote is not closed"),
            [] | [b',' | b'+' | b';', ..] if !is_quoted => break,
            [b'"', ..] if is_quoted => {
                (is_quoted, rest) = (false, &rest[1..]);
                continue;
            }
            [b'\\', byte, ..] if byte == b' ' || byte.is_ascii_punctuation() => (byte, 2),
            [b'\\', ..] | [] => {
                let decoded =
                    rest.get(1..3).and_then(|digits| base16ct::mixed::decode_vec(digits).ok());
                (decoded.ok_or("a backslash needs a sign, or two hexadecimal digits")?[0], 3)
            }
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        if byte != b' ' || length > 1 || is_quoted {
            kept = bytes.len();
        }
        rest = &rest[length..];
    }
    bytes.truncate(kept);
    Ok((
        String::from_utf8(bytes).map_err(|_| "a value is not UTF-8")?,
        &text[text.len() - rest.len()..],
    ))
}
