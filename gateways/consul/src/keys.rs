//! The key-value store. A key is a context with the attribute `value`, so `a` and `a/b` can both be
//! keys. Entries without that attribute only lead to keys, or are none of the API's business.

mod change;
mod name;
mod remove;

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use name_model::Entry;
use naming_core::{EntryKind, Name, Rights};
use serde::{Serialize, Serializer};

pub(crate) use self::change::{Condition, Put, unlock};
pub(crate) use self::name::Key;
pub(crate) use self::remove::{Removal, delete, delete_tree};
use crate::view::{attribute, number, text};
use crate::{Error, View, json, sessions};

const VALUE: &str = "value";
const FLAGS: &str = "flags";
/// The id of the session that holds the key's lock.
pub(crate) const SESSION: &str = ".session";
const LOCK_INDEX: &str = ".lock-index";
pub(crate) const CREATE_INDEX: &str = ".create-index";

/// What a read returns.
#[derive(Debug)]
pub(crate) enum Shape {
    One,
    Raw,
    /// Each key with the prefix.
    Tree,
    /// Only their names, each cut after the first separator that follows the prefix.
    Names(String),
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Pair<'a> {
    lock_index: u64,
    key: std::borrow::Cow<'a, str>,
    flags: u64,
    #[serde(serialize_with = "base64_or_null")]
    value: &'a [u8],
    #[serde(skip_serializing_if = "Option::is_none")]
    session: Option<&'a str>,
    create_index: u64,
    modify_index: u64,
}

/// The body of the answer. `None` if no key was found.
pub(crate) fn read(view: View<'_>, key: &Key, shape: &Shape) -> Result<Option<Vec<u8>>, Error> {
    let one = || Ok::<_, Error>(find(view, &key.name(view.contexts)?));
    Ok(match shape {
        Shape::One => one()?.map(|entry| json(&[Pair::new(view, key.as_bytes(), entry)])),
        Shape::Raw => one()?.and_then(value).map(Into::into),
        Shape::Tree => {
            let found = with_prefix(view, key)?;
            let pairs = found.iter().map(|(key, entry)| Pair::new(view, key, *entry));
            (!found.is_empty()).then(|| json(&pairs.collect::<Vec<_>>()))
        }
        Shape::Names(separator) => {
            let (found, start) = (with_prefix(view, key)?, key.as_bytes().len());
            let cut = found.iter().map(|(key, _)| cut(key, start, separator.as_bytes()));
            let mut names: Vec<_> = cut.map(String::from_utf8_lossy).collect();
            names.dedup();
            (!names.is_empty() || key.is_empty()).then(|| json(&names))
        }
    })
}

pub(crate) fn find<'a>(view: View<'a>, name: &Name) -> Option<Entry<'a>> {
    view.find(name).filter(|it| value(*it).is_some())
}

/// Whoever can write an entry can give it the attribute of a lock. One that could not be taken off again
/// must not keep a session from ending.
pub(crate) fn is_locked(entry: Entry<'_>) -> bool {
    value(entry).is_some() && attribute(entry, SESSION).is_some_and(|it| it.values().len() == 1)
}

fn can_be_key(entry: Entry<'_>) -> bool {
    matches!(entry.kind(), EntryKind::Context | EntryKind::Object)
}

fn value(entry: Entry<'_>) -> Option<&[u8]> {
    attribute(entry, VALUE).filter(|_| can_be_key(entry))?.values().next()
}

/// The session that holds the lock. A backup may bring a key without its session.
fn holder<'a>(view: View<'a>, entry: Entry<'a>) -> Option<&'a str> {
    text(entry, SESSION).filter(|id| sessions::exists(view, id))
}

/// The keys that start with `prefix` and that the caller may list, in the order of their bytes.
fn with_prefix<'a>(view: View<'a>, prefix: &Key) -> Result<Vec<(Vec<u8>, Entry<'a>)>, Error> {
    let prefix = prefix.as_prefix(view.contexts)?;
    let sees_all = view.access.allows(&prefix.context, Rights::READ);
    let mut found = Vec::new();
    prefix.walk(view, |key, entry| {
        if let Some(key) = key
            && value(entry).is_some()
            && (sees_all || view.access.allows(&entry.name(), Rights::READ))
        {
            found.push((key.to_vec(), entry));
        }
    });
    found.sort_by(|(a, _), (b, _)| a.cmp(b));
    Ok(found)
}

fn cut<'a>(key: &'a [u8], start: usize, separator: &[u8]) -> &'a [u8] {
    let at =
        (start..key.len()).find(|&at| !separator.is_empty() && key[at..].starts_with(separator));
    at.map_or(key, |at| &key[..at + separator.len()])
}

impl<'a> Pair<'a> {
    fn new(view: View<'a>, key: &'a [u8], entry: Entry<'a>) -> Self {
        Self {
            lock_index: number(entry, LOCK_INDEX).unwrap_or(0),
            key: String::from_utf8_lossy(key),
            flags: number(entry, FLAGS).unwrap_or(0),
            value: value(entry).unwrap_or_default(),
            session: holder(view, entry),
            create_index: view.created(entry, number(entry, CREATE_INDEX)),
            modify_index: view.index_of(entry),
        }
    }
}

fn base64_or_null<S: Serializer>(value: &&[u8], serializer: S) -> Result<S::Ok, S::Error> {
    match value {
        [] => serializer.serialize_none(),
        _ => serializer.collect_str(&Base64Display::new(value, &BASE64_STANDARD)),
    }
}
