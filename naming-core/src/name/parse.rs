//! Text to names. Each label is cut out, then unescaped, then composed: in that order, so that an
//! escaped accent composes like any other and nothing that composition yields is read as syntax.

use alloc::vec::Vec;
use core::iter;

use compact_str::CompactString;

use super::Name;
use super::checked_label;
use crate::NameError;
use crate::limits::{MAX_DEPTH, MAX_LABEL_BYTES, MAX_NAME_BYTES};

/// Room for the longest name with every character decomposed (three for two bytes) and escaped
/// (ten bytes each).
const MAX_TEXT_BYTES: usize = 16 * MAX_NAME_BYTES;

pub(super) fn path(text: &str) -> Result<Name, NameError> {
    check_length(text)?;
    let absolute = text.starts_with('/');
    let mut labels = Vec::new();
    for (offset, component) in components(text, usize::from(absolute), b'/') {
        match component {
            "." => {}
            ".." => return Err(NameError::ParentStep { offset }),
            _ => push(&mut labels, component, offset)?,
        }
    }
    Name::checked(absolute, labels)
}

pub(super) fn domain(text: &str) -> Result<Name, NameError> {
    check_length(text)?;
    if text == "." {
        return Ok(Name::root());
    }
    let mut absolute = true;
    let mut labels = Vec::new();
    for (offset, component) in components(text, 0, b'.') {
        if component == "@" && offset + 1 == text.len() {
            absolute = false;
        } else {
            push(&mut labels, component, offset)?;
        }
    }
    labels.reverse();
    Name::checked(absolute, labels)
}

/// Whether this text, as a step of a path, is the label with the same bytes.
#[inline]
pub(crate) fn is_plain(label: &[u8]) -> bool {
    (1..=MAX_LABEL_BYTES).contains(&label.len())
        && !matches!(label, b"." | b"..")
        && label.iter().all(|byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'\\' | b'/'))
}

fn check_length(text: &str) -> Result<(), NameError> {
    match text.len() {
        0 => Err(NameError::Empty),
        1..=MAX_TEXT_BYTES => Ok(()),
        _ => Err(NameError::TooLong),
    }
}

/// The text between unescaped separators, with its offset. A final separator starts nothing.
fn components(text: &str, mut start: usize, separator: u8) -> impl Iterator<Item = (usize, &str)> {
    let bytes = text.as_bytes();
    iter::from_fn(move || {
        if start >= bytes.len() {
            return None;
        }
        let mut end = start;
        while end < bytes.len() && bytes[end] != separator {
            end += if bytes[end] == b'\\' { 2 } else { 1 };
        }
        let component = (start, &text[start..end.min(bytes.len())]);
        start = end + 1;
        Some(component)
    })
}

fn push(labels: &mut Vec<CompactString>, component: &str, offset: usize) -> Result<(), NameError> {
    if labels.len() == MAX_DEPTH {
        return Err(NameError::TooDeep);
    }
    labels.push(if is_plain(component.as_bytes()) {
        checked_label(component, offset)?
    } else {
        checked_label(&unescape(component, offset)?, offset)?
    });
    Ok(())
}

fn unescape(component: &str, start: usize) -> Result<CompactString, NameError> {
    let mut label = CompactString::default();
    let mut rest = component;
    while let Some(first) = rest.chars().next() {
        let offset = start + component.len() - rest.len();
        let (character, length) = match first {
            '\\' => escape(rest).ok_or(NameError::BadEscape { offset })?,
            _ if first.is_control() => return Err(NameError::ControlCharacter { offset }),
            _ => (first, first.len_utf8()),
        };
        label.push(character);
        rest = &rest[length..];
    }
    Ok(label)
}

/// The character that the escape at the start of `text` stands for, and the escape's length.
fn escape(text: &str) -> Option<(char, usize)> {
    if let Some(rest) = text.strip_prefix(r"\u{") {
        let (digits, _) = rest.split_once('}').filter(|(digits, _)| digits.len() <= 6)?;
        return Some((code_point(digits, 16)?, r"\u{}".len() + digits.len()));
    }
    match *text.as_bytes().get(1)? {
        // In DNS these count bytes, which are characters only within ASCII.
        b'0'..=b'9' => Some((code_point(text.get(1..4)?, 10).filter(char::is_ascii)?, 4)),
        byte if byte == b' ' || byte.is_ascii_punctuation() => Some((char::from(byte), 2)),
        _ => None,
    }
}

fn code_point(digits: &str, radix: u32) -> Option<char> {
    if digits.starts_with('+') {
        return None;
    }
    char::from_u32(u32::from_str_radix(digits, radix).ok()?)
}
