//! An index of the publications, so that an update costs nothing for those that it does not concern.
//! It finds the publications whose contexts are gone, and the DNS serials that must rise.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use name_model::publication::{self, RECORDS_KEY, SERIAL_KEY, serial};
use name_model::reserved::{PUBLICATIONS, label_key};
use name_model::{Address, CASE, Commit, Entry, Gateway, Update};
use naming_core::{Change, Directory, LargeCommit, Name, ReadDirectory};

/// A [sort key](Name::sort_key). That of a context is a prefix of those of its entries.
type Key = Vec<u8>;

#[derive(Default)]
pub(super) struct Publications {
    /// The keys of the context that holds all publications, and of that for DNS.
    lists: [Key; 2],
    /// For each published context, its name and its publications.
    by_context: BTreeMap<Key, (Name, Vec<(Gateway, Name)>)>,
    /// The serial of each DNS publication, ended or not.
    serials: HashMap<Key, u32>,
    labels: Arc<HashSet<Vec<u8>>>,
    /// The published contexts that are gone.
    missing: BTreeSet<Key>,
    changed: Changed,
}

/// What has happened since the index was last brought up to date.
#[derive(Default)]
struct Changed {
    /// Whether any publication has changed, and whether one for DNS has.
    lists: [bool; 2],
    /// The published contexts with a change at or below them.
    contexts: BTreeSet<Key>,
}

impl Publications {
    pub(super) fn new(directory: &Directory<Address>) -> Self {
        let lists = [directory.top().child(PUBLICATIONS), Gateway::Dns.list(directory.top())];
        // No name has this key.
        let lists = lists.map(|it| it.map_or(vec![0], |name| name.sort_key(CASE)));
        let (mut index, mut labels) = (Self { lists, ..Self::default() }, HashSet::new());
        for gateway in [Gateway::Dns, Gateway::Ldap] {
            for entry in publication::all(directory, gateway) {
                if let Some(serial) = serial(entry).filter(|_| gateway == Gateway::Dns) {
                    index.serials.insert(entry.name().sort_key(CASE), serial);
                }
                let Some(context) = entry.target() else { continue };
                labels.extend(context.labels().filter_map(label_key));
                let key = context.sort_key(CASE);
                if publication::context(directory, entry).is_none() {
                    index.missing.insert(key.clone());
                }
                let (_, all) = index.by_context.entry(key).or_insert((context.clone(), Vec::new()));
                all.push((gateway, entry.name()));
            }
        }
        Self { labels: Arc::new(labels), ..index }
    }

    /// The [keys](label_key) of the labels on the way to each published context. Only the removal of
    /// an entry with such a label can orphan a publication, whatever aliases its name leads through.
    pub(super) fn labels(&self) -> Arc<HashSet<Vec<u8>>> {
        Arc::clone(&self.labels)
    }

    pub(super) fn note(&mut self, commit: &Commit) {
        for change in commit.changes.iter().filter(|it| !matches!(it, Change::Renewed(..))) {
            let key = change.name().sort_key(CASE);
            for (list, has_changed) in self.lists.iter().zip(&mut self.changed.lists) {
                *has_changed |= key.starts_with(list);
            }
            let published = prefixes(&key).filter(|it| self.by_context.contains_key(*it));
            self.changed.contexts.extend(published.map(Into::into));
        }
    }

    pub(super) fn note_large(&mut self, commit: &LargeCommit<Address>) {
        let tops: BTreeSet<_> = commit.subtrees().map(|it| it.sort_key(CASE)).collect();
        let has_changed = |key: &Key, name: &Name| {
            let is_change = |it: Change<Address>| !matches!(it, Change::Renewed(..));
            if prefixes(key).any(|it| tops.contains(it)) {
                return commit.changes_within(name).any(is_change);
            }
            let mut below = commit.subtrees().filter(|top| top.is_within(name, CASE));
            tops.range(key.clone()..).next().is_some_and(|top| top.starts_with(key))
                && below.any(|top| commit.changes_within(top).any(is_change))
        };
        let zone = commit.after.top();
        let lists =
            [zone.child(PUBLICATIONS), Gateway::Dns.list(zone)].into_iter().zip(&self.lists);
        for ((name, key), flag) in lists.zip(&mut self.changed.lists) {
            *flag |= name.is_ok_and(|name| has_changed(key, &name));
        }
        let changed = self.by_context.iter().filter(|(key, (name, _))| has_changed(key, name));
        self.changed.contexts.extend(changed.map(|(key, _)| key.clone()));
    }

    /// Brings the index up to date with the commits that were noted. Returns the update that counts
    /// one change for each DNS zone among them.
    ///
    /// A zone's serial starts at that of its SOA record, and catches up whenever that is set higher.
    /// None falls, as it would when a backup replaces its publication.
    pub(super) fn settle(&mut self, directory: &Directory<Address>) -> Update {
        let Changed { lists: [has_any_changed, has_dns_changed], contexts } =
            std::mem::take(&mut self.changed);
        let mut before = None;
        if has_any_changed {
            before = Some(std::mem::replace(self, Self::new(directory)).serials);
        }
        let mut zones = Vec::new();
        for (key, (_, publications)) in
            contexts.iter().filter_map(|it| self.by_context.get_key_value(it))
        {
            let entries = publications
                .iter()
                .filter_map(|(gateway, name)| Some((*gateway, directory.find(name)?)));
            if entries.clone().any(|(_, it)| publication::context(directory, it).is_none()) {
                self.missing.insert(key.clone());
            } else {
                self.missing.remove(key);
            }
            zones.extend(entries.filter(|(gateway, _)| *gateway == Gateway::Dns).map(|(_, it)| it));
        }
        // An alias shows only while its target is published, so any publication may change any zone.
        if has_dns_changed {
            zones = publication::all(directory, Gateway::Dns).collect();
        }
        let mut update = Update::new();
        for zone in zones {
            let (name, held) = (zone.name(), serial(zone));
            let key = name.sort_key(CASE);
            let mut next = later(held, before.as_ref().and_then(|it| it.get(&key)).copied());
            if zone.target().is_some() {
                let stated = publication::context(directory, zone).and_then(stated_serial);
                next = later(next.map(|last| last.wrapping_add(1)), stated).or(Some(1));
            }
            if let Some(next) = next.filter(|_| next != held) {
                self.serials.insert(key, next);
                let raise = Update::new().set_attribute(name, SERIAL_KEY, next.to_string());
                update = update.followed_by(raise.unwrap_or_default());
            }
        }
        update
    }

    /// Ends the publications whose contexts are gone at `now`.
    pub(super) fn end_orphans(&self, directory: &Directory<Address>, now: Duration) -> Update {
        let due =
            directory.leases().take_while(|(_, end)| *end <= now && !self.by_context.is_empty());
        let gone: BTreeSet<_> =
            due.map(|(it, _)| it.name().sort_key(CASE)).chain(self.missing.clone()).collect();
        let orphans =
            gone.iter().filter_map(|key| self.by_context.get(key)).flat_map(|(_, all)| all);
        orphans
            .flat_map(|(_, name)| publication::end(name))
            .fold(Update::new(), Update::followed_by)
    }
}

/// The keys of the root, of each context on the way to `key`, and `key` itself.
pub(crate) fn prefixes(key: &[u8]) -> impl Iterator<Item = &[u8]> {
    (0..=key.len()).filter(|&end| end == 0 || key[end - 1] == 0).map(|end| &key[..end])
}

/// The later of two DNS serial numbers, which wrap around.
fn later(first: Option<u32>, second: Option<u32>) -> Option<u32> {
    match (first, second) {
        (Some(first), Some(second)) if second.wrapping_sub(first).cast_signed() > 0 => Some(second),
        _ => first.or(second),
    }
}

fn stated_serial(context: Entry<'_>) -> Option<u32> {
    context.attribute(RECORDS_KEY)?.texts().find_map(|record| {
        let words = record.split_whitespace().filter(|word| *word != "(");
        let is_prefix = |word: &&str| {
            word.eq_ignore_ascii_case("IN") || word.starts_with(|it: char| it.is_ascii_digit())
        };
        let mut words = words.skip_while(is_prefix);
        words.next().filter(|word| word.eq_ignore_ascii_case("SOA"))?;
        words.nth(2)?.parse().ok()
    })
}
