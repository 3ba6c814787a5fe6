//! Keys as names. Keys are bytes, and labels are text that ignores case, so labels are escaped:
//!
//! | In a segment of a key | In its label |
//! | --- | --- |
//! | an ASCII capital | `^` and the small letter |
//! | `%`, `^`, a control character or a byte beyond ASCII | `%` and two hexadecimal digits |
//! | nothing, as after the slash of `a/` | `%` alone |
//! | more than a label holds | `%-` at the end, and the rest in the next label |
//!
//! This is a stored format.

use std::fmt::Write;

use name_model::{CASE, Entry};
use naming_core::Name;
use naming_core::limits::MAX_LABEL_BYTES;
use percent_encoding::percent_decode_str;

use crate::{Contexts, Error, View};

const MAX_BYTES: usize = 1024;
const MAX_SEGMENTS: usize = 100;

const EMPTY: &str = "%";
const CONTINUED: &str = "%-";

#[derive(Debug)]
pub(crate) struct Key(Vec<u8>);

/// The keys with a prefix lie at and below the entries of `context` whose labels begin with `start`.
pub(crate) struct Prefix {
    pub(crate) context: Name,
    start: String,
    /// The part of the keys that `context` stands for.
    stem: Vec<u8>,
}

impl Key {
    pub(crate) fn new(bytes: Vec<u8>) -> Result<Self, Error> {
        if bytes.len() > MAX_BYTES || bytes.split(|&it| it == b'/').count() > MAX_SEGMENTS {
            let limit = format!("the limit is {MAX_BYTES} bytes in {MAX_SEGMENTS} segments");
            return Err(Error::invalid("key", limit));
        }
        Ok(Self(bytes))
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn name(&self, contexts: &Contexts) -> Result<Name, Error> {
        let Prefix { context, start, .. } = self.as_prefix(contexts)?;
        Ok(context.child(or_empty(&start))?)
    }

    pub(crate) fn as_prefix(&self, contexts: &Contexts) -> Result<Prefix, Error> {
        let (mut context, mut label, mut stem) = (contexts.keys.clone(), String::new(), 0);
        for (at, &byte) in self.0.iter().enumerate() {
            if byte == b'/' {
                (context, stem) = (context.child(or_empty(&label))?, at + 1);
                label.clear();
                continue;
            }
            if is_full(&label) {
                (context, stem) = (context.child(&format!("{label}{CONTINUED}"))?, at);
                label.clear();
            }
            escape(byte, &mut label);
        }
        Ok(Prefix { context, start: label, stem: self.0[..stem].into() })
    }
}

impl Prefix {
    pub(crate) fn tops<'a>(&self, view: View<'a>) -> impl Iterator<Item = Entry<'a>> {
        let from =
            view.find(&self.context).into_iter().flat_map(|it| it.children_from(&self.start));
        from.take_while(|it| self.begins(it.label()))
    }

    /// Whether `name` is at or below one of the [tops](Self::tops).
    pub(crate) fn covers(&self, name: &Name) -> bool {
        let label = name.labels().nth(self.context.labels().len());
        label.is_some_and(|it| self.begins(it)) && name.is_within(&self.context, CASE)
    }

    /// Visits the tops and all below them, each with the key that has its name, if one has.
    pub(crate) fn walk<'a>(&self, view: View<'a>, mut visit: impl FnMut(Option<&[u8]>, Entry<'a>)) {
        let mut key = self.stem.clone();
        self.tops(view).for_each(|top| walk(top, &mut key, &mut visit));
    }

    /// A label beyond ASCII is no key's, but may sort among those of keys.
    fn begins(&self, label: &str) -> bool {
        let start = self.start.as_bytes();
        match label.as_bytes().get(..start.len()) {
            Some(begin) if begin.is_ascii() => begin.eq_ignore_ascii_case(start),
            _ if label.is_ascii() => false,
            _ => {
                let key = |text| name_model::reserved::label_key(text).unwrap_or_default();
                key(label).starts_with(key(&self.start).strip_suffix(&[0]).unwrap_or_default())
            }
        }
    }
}

fn walk<'a>(entry: Entry<'a>, key: &mut Vec<u8>, visit: &mut impl FnMut(Option<&[u8]>, Entry<'a>)) {
    let length = key.len();
    let is_mid_segment = key.last().is_some_and(|&it| it != b'/');
    match unescape(entry.label(), key).filter(|_| key.len() > length || !is_mid_segment) {
        None => std::iter::once(entry).chain(entry.descendants()).for_each(|it| visit(None, it)),
        Some(is_continued) => {
            visit((!is_continued && !key.is_empty()).then_some(key), entry);
            key.extend((!is_continued).then_some(b'/'));
            entry.children().for_each(|child| walk(child, key, visit));
        }
    }
    key.truncate(length);
}

fn or_empty(label: &str) -> &str {
    if label.is_empty() { EMPTY } else { label }
}

/// Whether the longest escape and the mark would no longer fit.
fn is_full(label: &str) -> bool {
    label.len() + "%ff".len() + CONTINUED.len() > MAX_LABEL_BYTES
}

fn is_plain(byte: u8) -> bool {
    matches!(byte, b' '..=b'~') && !matches!(byte, b'A'..=b'Z' | b'%' | b'^' | b'/')
}

fn escape(byte: u8, label: &mut String) {
    if is_plain(byte) {
        label.push(byte.into());
    } else if byte.is_ascii_uppercase() {
        label.extend(['^', byte.to_ascii_lowercase().into()]);
    } else {
        write!(label, "%{byte:02x}").expect("a string takes all that is written to it");
    }
}

/// Appends the bytes of `label` to `key`, and returns whether the segment goes on in the next label.
/// `None` if no key has this label.
fn unescape(label: &str, key: &mut Vec<u8>) -> Option<bool> {
    if label.bytes().all(is_plain) && !is_full(label) {
        key.extend(label.bytes());
        return Some(false);
    }
    if label == EMPTY {
        return Some(false);
    }
    let (label, start) = (label.to_ascii_lowercase(), key.len());
    let text = label.strip_suffix(CONTINUED).unwrap_or(&label);
    for (index, part) in text.split('^').enumerate() {
        let at = key.len();
        key.extend(percent_decode_str(part));
        if index > 0 {
            key.get_mut(at)?.make_ascii_uppercase();
        }
    }
    // Only one spelling is a key's, or two entries would show as the same key.
    let mut again = String::new();
    for &byte in &key[start..] {
        if byte == b'/' || is_full(&again) {
            return None;
        }
        escape(byte, &mut again);
    }
    let is_continued = text.len() < label.len();
    (again == text && (is_full(text) || !is_continued)).then_some(is_continued)
}
