//! Converts between the label of an entry, which is text, and a DNS label, which is bytes.
//!
//! ASCII stays as it is, and other text takes its IDNA form. A dot separates DNS labels. A byte above
//! 127, a backslash or a dot within a DNS label, which only a zone file has, is written in an entry's label as `\DDD`.

use name_model::Entry;
use std::borrow::Cow;

use idna::uts46::{AsciiDenyList, DnsLength, Hyphens, Uts46};
use naming_core::{CaseRule, Name};

use super::lexer::decimal;
use name_model::CASE;
use smallvec::SmallVec;

const MAX_BYTES: usize = 63;

/// `None` for a label that is not one label in DNS.
pub(super) fn to_wire(label: &str) -> Option<Cow<'_, [u8]>> {
    let wire: Cow<'_, [u8]> = if label.contains('.') {
        return None;
    } else if !label.is_ascii() {
        let ascii = Uts46::new().to_ascii(
            label.as_bytes(),
            AsciiDenyList::EMPTY,
            Hyphens::Allow,
            DnsLength::Ignore,
        );
        ascii.ok().filter(|ascii| !ascii.contains('.'))?.into_owned().into_bytes().into()
    } else if let Some((first, escapes)) = label.split_once('\\') {
        let mut bytes = first.as_bytes().to_vec();
        for part in escapes.split('\\').map(str::as_bytes) {
            bytes.push(decimal(part.get(..3)).filter(|&byte| needs_escape(byte))?);
            bytes.extend(&part[3..]);
        }
        bytes.into()
    } else {
        label.as_bytes().into()
    };
    (wire.len() <= MAX_BYTES).then_some(wire)
}

/// The DNS labels of an entry label, which may have dots, from right to left.
pub(super) fn segments(label: &str) -> Option<SmallVec<[Cow<'_, [u8]>; 2]>> {
    label.rsplit('.').map(|it| to_wire(it).filter(|it| !it.is_empty())).collect()
}

/// The inverse of [`segments`].
pub(super) fn joined(path: &[&[u8]]) -> String {
    path.iter().rev().map(|it| from_wire(it)).collect::<Vec<_>>().join(".")
}

/// The entry label for a DNS label. Labels that differ in DNS must stay distinct, so an IDNA form
/// is decoded only if case folding leaves the text unchanged. Otherwise `straße` would collide with
/// `strasse`.
pub(super) fn from_wire(wire: &[u8]) -> Cow<'_, str> {
    let is_folded = |text: &String| {
        Name::root()
            .child(text)
            .is_ok_and(|name| name.sort_key(CASE) == name.sort_key(CaseRule::Sensitive))
    };
    decoded(wire).filter(is_folded).map_or_else(|| literal(wire), Cow::Owned)
}

/// The entry in `context` that DNS knows by the label `wire`.
pub(super) fn find<'a>(context: Entry<'a>, wire: &[u8]) -> Option<Entry<'a>> {
    let is_match =
        |entry: &Entry<'_>| to_wire(entry.label()).is_some_and(|it| it.eq_ignore_ascii_case(wire));
    context
        .child(&literal(wire))
        .filter(is_match)
        .or_else(|| context.child(&decoded(wire)?).filter(is_match))
}

fn literal(wire: &[u8]) -> Cow<'_, str> {
    let part = |&byte: &u8| {
        if needs_escape(byte) { format!("\\{byte:03}") } else { char::from(byte).into() }
    };
    match str::from_utf8(wire) {
        Ok(text) if !wire.iter().any(|&byte| needs_escape(byte)) => text.into(),
        _ => wire.iter().map(part).collect::<String>().into(),
    }
}

fn decoded(wire: &[u8]) -> Option<String> {
    let code =
        wire.split_at_checked(4).filter(|(prefix, _)| prefix.eq_ignore_ascii_case(b"xn--"))?.1;
    let text = idna::punycode::decode_to_string(&str::from_utf8(code).ok()?.to_ascii_lowercase())?;
    (!text.is_ascii() && to_wire(&text)?.eq_ignore_ascii_case(wire)).then_some(text)
}

fn needs_escape(byte: u8) -> bool {
    matches!(byte, b'\\' | b'.') || !byte.is_ascii()
}
