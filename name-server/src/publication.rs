//! Which contexts the gateways show.
//!
//! A publication is a reference to its context, at `.published/dns/<domain>` or
//! `.published/ldap/<base DN>` in the context's zone. So it is stored, replicated and backed up
//! like any entry. One that has ended stays as an empty context, so that its serial never falls.
//! It ends with its context, or else whatever next took that name would be public.

use std::collections::HashMap;
use std::fmt;

use naming_core::{Attribute, Binding, Directory, Entry, Name, NameError};

use crate::reserved::PUBLICATIONS;
use crate::{Address, CASE, Record, Update};

/// The attribute in which an entry keeps DNS records, each as `[TTL] TYPE DATA`.
pub(crate) const RECORDS: &str = "dns";

/// The attribute of a publication that has the serial of its DNS zone.
const SERIAL: &str = "serial";

/// The attribute of an LDAP publication that has the keys which the publisher shows to everyone.
pub(crate) const ATTRIBUTES: &str = "attributes";

/// A protocol through which stock clients read names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Gateway {
    /// Authoritative DNS.
    Dns,
    /// Read-only LDAP.
    Ldap,
}

/// A context that a gateway shows to anyone who can reach it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Publication {
    /// The full name of the context.
    pub context: Name,
    /// Through which it is shown.
    pub gateway: Gateway,
    /// The domain or the base DN that it has there.
    pub name: String,
    /// For LDAP, the keys that it shows without a token, beside the standard ones.
    pub attributes: Vec<String>,
}

impl Gateway {
    /// The context in which `zone` lists this gateway's publications.
    pub(crate) fn list(self, zone: &Name) -> Result<Name, NameError> {
        zone.child(PUBLICATIONS)?.child(self.label())
    }

    fn label(self) -> &'static str {
        match self {
            Self::Dns => "dns",
            Self::Ldap => "ldap",
        }
    }
}

impl fmt::Display for Gateway {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.label())
    }
}

impl Publication {
    pub(crate) fn from_record(gateway: Gateway, record: Record) -> Option<Self> {
        let named = record.attribute(ATTRIBUTES).into_iter().flat_map(Attribute::texts);
        let attributes = named.map(Into::into).collect();
        let Binding::Reference(context) = record.binding else { return None };
        Some(Self { context, gateway, name: record.name.label()?.into(), attributes })
    }
}

/// What ends the publication at `name`.
pub(crate) fn end(name: &Name) -> Result<Update, naming_core::Error> {
    Update::new().rebind_to(name, Binding::Context(Vec::new()))?.remove_attribute(name, ATTRIBUTES)
}

/// The entry with this full name. No alias is followed.
pub(crate) fn find<'a>(
    directory: &'a Directory<Address>,
    name: &Name,
) -> Option<Entry<'a, Address>> {
    name.labels().try_fold(directory.names().root(), |entry, label| entry.child(label))
}

pub(crate) fn list(directory: &Directory<Address>, gateway: Gateway) -> Option<Entry<'_, Address>> {
    find(directory, directory.top())?.child(PUBLICATIONS)?.child(gateway.label())
}

pub(crate) fn listed(
    directory: &Directory<Address>,
    gateway: Gateway,
) -> impl Iterator<Item = Entry<'_, Address>> {
    list(directory, gateway).into_iter().flat_map(|list| list.children())
}

/// What a publication shows, unless that is gone. An alias or a delegation that has taken its name
/// shows nothing, and neither does a context above the zone.
pub(crate) fn shown<'a>(
    directory: &'a Directory<Address>,
    publication: Entry<'a, Address>,
) -> Option<Entry<'a, Address>> {
    use naming_core::EntryKind::{Context, Object};
    let name = publication
        .target()
        .filter(|name| name.labels().len() >= directory.top().labels().len())?;
    find(directory, name).filter(|entry| matches!(entry.kind(), Context | Object))
}

pub(crate) fn serial(publication: Entry<'_, Address>) -> Option<u32> {
    publication.attribute(SERIAL)?.text()?.parse().ok()
}

/// By the sort keys of their publications.
pub(crate) fn serials(directory: &Directory<Address>) -> HashMap<Vec<u8>, u32> {
    let keyed = |it: Entry<'_, Address>| Some((it.name().sort_key(CASE), serial(it)?));
    listed(directory, Gateway::Dns).filter_map(keyed).collect()
}

/// Counts one change for each DNS zone that has any of the names whose sort keys are `changed`. A
/// zone's serial starts at that of its SOA record, and catches up whenever that is set higher.
/// None falls below what it was `before`, as it would when a backup replaces its publication.
///
/// Every member of a group runs this, whether it is built with the gateway or not.
pub(crate) fn raise_serials(
    directory: &Directory<Address>,
    before: &HashMap<Vec<u8>, u32>,
    mut changed: Vec<Vec<u8>>,
) -> Result<Update, naming_core::Error> {
    let mut update = Update::new();
    changed.sort_unstable();
    let has_changed = |top: &Name| {
        let top = top.sort_key(CASE);
        changed
            .get(changed.partition_point(|key| *key < top))
            .is_some_and(|key| key.starts_with(&top))
    };
    // An alias shows only while its target is published, so any publication may change any zone.
    let all_changed = list(directory, Gateway::Dns).is_some_and(|it| has_changed(&it.name()));
    for publication in listed(directory, Gateway::Dns) {
        let (name, held) = (publication.name(), serial(publication));
        let mut next = later(held, before.get(&name.sort_key(CASE)).copied());
        if publication.target().is_some_and(|top| all_changed || has_changed(top)) {
            let stated = shown(directory, publication).and_then(stated_serial);
            next = later(next.map(|last| last.wrapping_add(1)), stated).or(Some(1));
        }
        if let Some(next) = next.filter(|_| next != held) {
            update = update.set_attribute(name, SERIAL, next.to_string())?;
        }
    }
    Ok(update)
}

/// Serials wrap around.
fn later(first: Option<u32>, second: Option<u32>) -> Option<u32> {
    match (first, second) {
        (Some(first), Some(second)) if second.wrapping_sub(first).cast_signed() > 0 => Some(second),
        _ => first.or(second),
    }
}

fn stated_serial(context: Entry<'_, Address>) -> Option<u32> {
    context.attribute(RECORDS)?.texts().find_map(|record| {
        let words = record.split_whitespace().filter(|word| *word != "(");
        let is_prefix = |word: &&str| {
            word.eq_ignore_ascii_case("IN") || word.starts_with(|it: char| it.is_ascii_digit())
        };
        let mut words = words.skip_while(is_prefix);
        words.next().filter(|word| word.eq_ignore_ascii_case("SOA"))?;
        words.nth(2)?.parse().ok()
    })
}
