//! Atomic updates. Entries change in place, and each is copied once, before its first change. The
//! copies then give either the net changes of the commit, or the undo log. A transaction of a
//! [`Draft`](super::Draft) makes no copies, since a draft that fails is dropped whole.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::time::Duration;

use super::history::ProtectionChange;
use super::size::PER_CHANGE;
use super::subtrees::Subtrees;
use super::{Directory, Written};
use crate::tree::{Extent, Id};
use crate::{Change, Commit, Entry, Error, Name, Protection, Record, Revision};

pub(super) struct Transaction<'a, A> {
    pub(super) directory: &'a mut Directory<A>,
    pub(super) revision: Revision,
    /// Each touched entry as it was before the transaction, by the key of its full name.
    originals: BTreeMap<Name, Option<Box<Original<A>>>>,
    /// The original protection of each touched context, for the entries below it that are touched
    /// later.
    old_protections: BTreeMap<Id, Option<Protection>>,
    /// The touched entries, which are left out of the directory's size while they may change.
    unmeasured: BTreeSet<Id>,
    old_size: usize,
    can_undo: bool,
    pub(super) tally: Tally,
    /// By the key of each name, if the caller wants to know.
    pub(super) written: Option<BTreeMap<Name, Written>>,
}

/// What the parts of one update have done so far.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) costly_moves: usize,
    pub(super) cost: usize,
    /// Whether an entry that is otherwise unchanged got a lease. That is a change even if the end
    /// stays the same.
    pub(super) has_renewed: bool,
    /// Without an undo log: where entries were changed, or a condition was checked.
    pub(super) subtrees: Subtrees,
}

struct Original<A> {
    record: Record<A>,
    protection_over: Option<Protection>,
}

impl<'a, A: Clone + PartialEq> Transaction<'a, A> {
    pub(super) fn run<E>(
        directory: &'a mut Directory<A>,
        revision: Revision,
        work: impl FnOnce(&mut Self) -> Result<(), E>,
    ) -> Result<Commit<A>, E> {
        let mut transaction = Self::without_undo(directory, revision, Tally::default());
        transaction.can_undo = true;
        match work(&mut transaction) {
            Ok(()) => Ok(transaction.commit()),
            Err(error) => {
                transaction.roll_back();
                Err(error)
            }
        }
    }

    pub(super) fn without_undo(
        directory: &'a mut Directory<A>,
        revision: Revision,
        tally: Tally,
    ) -> Self {
        let (old_size, (originals, old_protections, unmeasured)) =
            (directory.size, Default::default());
        let can_undo = false;
        Self {
            directory,
            revision,
            originals,
            old_protections,
            unmeasured,
            old_size,
            can_undo,
            tally,
            written: None,
        }
    }

    /// Ends a transaction that has no undo log.
    pub(super) fn into_tally(mut self) -> Tally {
        self.measure();
        self.tally
    }

    pub(super) fn check_size(&mut self) -> Result<(), Error> {
        self.measure();
        let Directory { size, size_limit: limit, .. } = *self.directory;
        let case = self.directory.names.case_rule();
        let reserve = self.directory.reserve.as_ref();
        let reserve = reserve.filter(|(top, _)| self.touched().all(|it| it.is_within(top, case)));
        let most = limit.saturating_add(reserve.map_or(0, |(_, bytes)| *bytes)).max(self.old_size);
        if size > most { Err(Error::ZoneFull { limit }) } else { Ok(()) }
    }

    /// Notes that the outcome depends on the entry at `name`.
    pub(super) fn depend_on(&mut self, name: &Name) {
        if !self.can_undo {
            self.tally.subtrees.add(name.key(self.directory.names.case_rule()));
        }
    }

    pub(super) fn note(&mut self, name: &Name, note: impl FnOnce(&mut Written)) {
        if let Some(written) = &mut self.written {
            note(written.entry(name.key(self.directory.names.case_rule())).or_default());
        }
    }

    /// The keys of the names that have been touched.
    pub(super) fn touched(&self) -> impl Iterator<Item = &Name> {
        self.originals.keys()
    }

    pub(super) fn expire(&mut self, now: Duration) {
        while let Some(&(_, id)) = self.directory.deadlines.first().filter(|(end, _)| *end <= now) {
            self.erase(id);
        }
    }

    pub(super) fn replay(&mut self, change: &Change<A>) -> Result<(), Error> {
        let at = || change.name().clone();
        let found = self.directory.names.find_without_aliases(change.name());
        match (change, found) {
            (Change::Put(record), _) => self.put(record.clone()),
            (_, None) => Err(Error::NotFound { at: at() }),
            (Change::Renewed(_, expires), Some(id)) => self.lease(id, *expires),
            (_, Some(id)) if id == self.directory.top_id => Err(Error::IsRoot),
            (_, Some(id)) if self.entry(id).children().len() > 0 => {
                Err(Error::NotEmpty { at: at() })
            }
            (_, Some(id)) => {
                self.erase(id);
                Ok(())
            }
        }
    }

    pub(super) fn put(&mut self, record: Record<A>) -> Result<(), Error> {
        self.touch(&record.name);
        self.note(&record.name, |it| it.is_new = true);
        self.unmeasured.insert(self.directory.store(Record { version: self.revision, ..record })?);
        Ok(())
    }

    pub(super) fn erase(&mut self, id: Id) {
        let key = self.touch(&self.entry(id).name());
        self.unmeasured.remove(&id);
        self.directory.erase(id, &key);
    }

    /// Moves the entries `ids`, which are the subtree at `from` in order. Their new names are
    /// checked.
    pub(super) fn move_subtree(&mut self, ids: &[Id], from: &Name, to: &Name) -> Result<(), Error> {
        if self.can_undo {
            let records: Vec<_> = ids.iter().map(|&id| self.directory.record(id)).collect();
            ids.iter().rev().for_each(|&id| self.erase(id));
            return records.into_iter().try_for_each(|record| {
                self.put(Record { name: record.name.with_start(from.depth(), to)?, ..record })
            });
        }
        let (names, label) = (&self.directory.names, to.label().unwrap_or_default());
        let parent = to.parent().and_then(|it| names.find_without_aliases(&it));
        let parent = parent.ok_or_else(|| Error::NotFound { at: to.clone() })?;
        names.check_extent(
            parent,
            Extent::of_label(label) + names.tree().node(ids[0]).below(),
            to,
        )?;
        self.touch(from);
        self.depend_on(to);
        self.directory.names.relocate(ids[0], parent, label);
        for &id in ids {
            self.directory.set_version(id, self.revision);
            self.tally.cost += 2 * (PER_CHANGE + to.bytes() + self.directory.size_of(id));
        }
        Ok(())
    }

    pub(super) fn lease(&mut self, id: Id, expires: Duration) -> Result<(), Error> {
        let entry = self.entry(id);
        let name = entry.name();
        if matches!(entry.kind(), crate::EntryKind::Context | crate::EntryKind::Delegation) {
            return Err(Error::CannotBeLeased { at: name });
        }
        self.touch(&name);
        self.note(&name, |it| it.lease = true);
        self.directory.set_lease(id, Some(expires));
        self.tally.has_renewed |= self.directory.version(id) != self.revision;
        Ok(())
    }

    /// Saves the original of an entry, before a change that the caller then makes in place.
    pub(super) fn edit(&mut self, id: Id, name: &Name) -> &mut Directory<A> {
        self.touch(name);
        self.directory.set_version(id, self.revision);
        self.directory
    }

    pub(super) fn entry(&self, id: Id) -> Entry<'_, A> {
        Entry::new(&self.directory.names, id)
    }

    fn touch(&mut self, name: &Name) -> Name {
        let found = self.directory.names.find_without_aliases(name);
        if let Some(id) = found.filter(|&id| self.unmeasured.insert(id)) {
            let size = self.directory.size_of(id);
            // The contexts above the top are not counted, and no change to them succeeds.
            self.directory.size = self.directory.size.saturating_sub(size);
            self.tally.cost += PER_CHANGE + name.bytes() + size;
        }
        let directory = &*self.directory;
        let key = name.key(directory.names.case_rule());
        if !self.can_undo {
            self.tally.subtrees.add(key.clone());
            return key;
        }
        self.originals.entry(key.clone()).or_insert_with(|| {
            let id = found?;
            let (record, tree) = (directory.record(id), directory.names.tree());
            if tree.node(id).is_context() {
                self.old_protections.insert(id, record.protection.clone());
            }
            let old = |id| {
                self.old_protections.get(&id).map_or(directory.protections.get(&id), Option::as_ref)
            };
            let protection_over = tree.path_to_root(id).chain([Id::ROOT]).find_map(old).cloned();
            Some(Box::new(Original { record, protection_over }))
        });
        key
    }

    fn measure(&mut self) {
        for id in core::mem::take(&mut self.unmeasured) {
            let size = self.directory.size_of(id);
            self.directory.size += size;
            self.tally.cost += PER_CHANGE + size;
        }
    }

    fn commit(mut self) -> Commit<A> {
        self.measure();
        let Self { directory, revision, originals, .. } = self;
        let (mut removals, mut others) = (Vec::new(), Vec::new());
        for (key, original) in originals {
            match (original.map(|it| *it), directory.names.find_without_aliases(&key)) {
                (None, None) => {}
                (Some(Original { record, protection_over }), None) => {
                    removals.push((
                        Change::Removed(record.name),
                        ProtectionChange::unchanged(protection_over),
                    ));
                }
                (original, Some(id)) => {
                    let after = directory.protection_over(id).cloned();
                    let before = original.map_or_else(|| after.clone(), |it| it.protection_over);
                    let change = match directory.leases.get(&id) {
                        Some(&expires) if directory.version(id) != revision => {
                            Change::Renewed(Entry::new(&directory.names, id).name(), expires)
                        }
                        _ => Change::Put(directory.record(id)),
                    };
                    others.push((change, ProtectionChange { before, after }));
                }
            }
        }
        let (changes, protections): (Vec<_>, _) = removals.into_iter().rev().chain(others).unzip();
        let previous = directory.revision;
        if changes.is_empty() {
            return Commit { previous, revision: previous, changes };
        }
        let commit = Commit { previous, revision, changes };
        directory.revision = revision;
        directory.history.push(&commit, protections, directory.names.case_rule());
        commit
    }

    fn roll_back(self) {
        let Self { directory, originals, old_size, .. } = self;
        directory.size = old_size;
        for (key, _) in originals.iter().rev().filter(|(_, original)| original.is_none()) {
            if let Some(id) = directory.names.find_without_aliases(key) {
                directory.erase(id, key);
            }
        }
        for original in originals.into_values().flatten() {
            directory.store_again(original.record);
        }
    }
}
