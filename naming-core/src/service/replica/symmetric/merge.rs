//! Merging a peer's registers: first the stamps, and then the visible entry of each name that they
//! affect.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::time::Duration;

use super::{Registers, check_key, contexts_above};
use crate::service::register::{Register, Visible, Write};
use crate::service::replica::ZoneCopy;
use crate::service::sync_batch::{Item, Position, SyncBatch};
use crate::service::version_vector::{Stamp, VersionVector};
use crate::service::{AddressType, Conflict, ReplayError};
use crate::{Binding, Change, Name, Record};

/// The writes that compete for one name.
struct Candidates<A> {
    /// The entry of the newest write.
    newest: Option<Record<A>>,
    /// The writes that were live until now, here or at the peer, and that no write has knowingly
    /// replaced.
    live_writes: Vec<(Stamp, Option<Record<A>>)>,
}

impl Registers {
    /// Makes sure that a merge cannot fail. Returns the sender's version vector.
    pub(super) fn check<'s, A: AddressType>(
        &self,
        copy: &ZoneCopy<A>,
        batch: &'s SyncBatch<A>,
    ) -> Result<&'s VersionVector, ReplayError> {
        let (Position::Vector(from), Position::Vector(to)) = (&batch.from, &batch.to) else {
            return Err(ReplayError::OtherScheme);
        };
        let (top, case) = (&copy.zone.top, copy.directory.names().case_rule());
        let is_valid = |item: &Item<A>| {
            let Item::Write(write) = item else { return false };
            let Write { key, register, record } = &**write;
            let fits = |record: &Record<A>| {
                record.name.is_absolute()
                    && record.name.key(case) == *key
                    && record.check(case).is_ok()
                    && !register.is_removal()
                    && register.is_context() == matches!(record.binding, Binding::Context(_))
            };
            *key == key.key(case)
                && key.is_within(top, case)
                && check_key(key).is_ok()
                && (key.depth() > top.depth()
                    || register.is_context() && register.cleared.is_none() && register.is_live)
                && register.is_covered_by(to)
                && record.as_ref().map_or(!(register.is_live && register.is_context()), fits)
        };
        let is_of_members = to.stamps().len() <= copy.zone.servers.len()
            && to.stamps().iter().all(|stamp| copy.zone.servers.contains(stamp.node()));
        if !is_of_members {
            Err(ReplayError::OtherServers)
        } else if !self.version_vector.covers_all(from) {
            Err(ReplayError::Gap)
        } else if !batch.items.iter().all(is_valid) {
            Err(ReplayError::InvalidWrite)
        } else {
            Ok(to)
        }
    }

    pub(super) fn merge<A: AddressType>(
        &mut self,
        copy: &mut ZoneCopy<A>,
        items: &[Item<A>],
        theirs: &VersionVector,
        now: Duration,
    ) -> Vec<Conflict<A>> {
        let mut by_key = BTreeMap::new();
        for item in items {
            if let Item::Write(write) = item {
                self.merge_register(copy, write, now, &mut by_key);
            }
        }
        self.version_vector.add_all(theirs);

        let (mut removals, mut puts, mut conflicts) = (Vec::new(), Vec::new(), Vec::new());
        for (key, Candidates { newest, live_writes }) in by_key {
            let kept = self.pick_winner(&key, newest, &copy.zone.top);
            for (stamp, lost) in live_writes
                .into_iter()
                .filter(|(_, live_write)| is_lost(live_write.as_ref(), kept.as_ref()))
            {
                let name =
                    lost.as_ref().or(kept.as_ref()).map_or(&key, |record| &record.name).clone();
                conflicts.push(Conflict { name, stamp, lost, kept: kept.clone() });
            }
            match (copy.record(&key), kept) {
                (Some(old), None) => removals.push(Change::Removed(old.name)),
                (Some(old), Some(new))
                    if is_same(Some(&old), Some(&new)) && old.name.label() == new.name.label() =>
                {
                    match new.expires {
                        expires if expires == old.expires => {}
                        Some(expires) => puts.push(Change::Renewed(old.name, expires)),
                        None => puts.push(Change::Put(new)),
                    }
                }
                (_, new) => puts.extend(new.map(Change::Put)),
            }
        }
        let changes: Vec<_> = removals.into_iter().rev().chain(puts).collect();
        // Only a peer that breaks the rules can make this fail, and then the directory stays as it is.
        let revision = copy.directory.next_revision();
        _ = copy.directory_mut().commit_changes(revision, &changes);
        conflicts
    }

    /// Merges the stamps of one register, and collects the candidates for each name that this may
    /// change.
    fn merge_register<A: AddressType>(
        &mut self,
        copy: &ZoneCopy<A>,
        write: &Write<A>,
        now: Duration,
        by_key: &mut BTreeMap<Name, Candidates<A>>,
    ) {
        let Write { key, register: theirs, record } = write;
        let [bound, cleared, bound_below, newest] =
            [theirs.bound, theirs.cleared, theirs.bound_below, theirs.newest()]
                .map(|it| it.filter(|&stamp| !self.version_vector.covers(stamp)));
        if bound.is_none() && cleared.is_none() {
            return;
        }
        let record =
            record.clone().filter(|record| record.expires.is_none_or(|expires| expires > now));
        let ours = self.by_name.get(key).cloned().unwrap_or_default();
        let candidates = self.candidates_for(copy, key, by_key);
        let is_newer = newest > ours.newest();
        if is_newer {
            candidates.live_writes.retain(|&(stamp, _)| !theirs.writer_version.covers(stamp));
            candidates.newest.clone_from(&record);
        }
        candidates.live_writes.extend(live_write(theirs, record).filter(|_| newest.is_some()));
        self.edit(key, |register| {
            register.bound = register.bound.max(bound);
            register.cleared = register.cleared.max(cleared);
            register.bound_below = register.bound_below.max(bound_below);
            if is_newer {
                (register.writer_version, register.is_live) =
                    (theirs.writer_version.clone(), theirs.is_live);
            }
        });

        let mut affected = self.mark_ancestors(key, bound.max(bound_below), &copy.zone.top);
        if cleared > ours.cleared {
            affected.extend(self.below(key).cloned());
        }
        for name in affected {
            self.candidates_for(copy, &name, by_key);
        }
    }

    fn candidates_for<'c, A: AddressType>(
        &self,
        copy: &ZoneCopy<A>,
        key: &Name,
        by_key: &'c mut BTreeMap<Name, Candidates<A>>,
    ) -> &'c mut Candidates<A> {
        by_key.entry(key.clone()).or_insert_with(|| {
            let ours = self.by_name.get(key).filter(|register| register.is_live);
            let newest = ours.and_then(|_| copy.record(key));
            Candidates {
                live_writes: ours
                    .and_then(|it| live_write(it, newest.clone()))
                    .into_iter()
                    .collect(),
                newest,
            }
        })
    }

    /// Decides which entry the name has from now on, and returns it.
    fn pick_winner<A>(
        &mut self,
        key: &Name,
        newest: Option<Record<A>>,
        top: &Name,
    ) -> Option<Record<A>> {
        let cleared_above = contexts_above(key, top)
            .filter_map(|context| self.by_name.get(&context)?.cleared)
            .max();
        let register = self.by_name.entry(key.clone()).or_default();
        let visible = register.visible(cleared_above);
        register.is_live = visible == Visible::NewestWrite;
        let kept = match visible {
            Visible::NewestWrite => newest,
            Visible::EmptyContext => Some(Record::new(key.clone(), Binding::Context(Vec::new()))),
            Visible::Nothing => None,
        };
        match kept {
            Some(_) => self.tombstones.remove(key),
            None => self.tombstones.insert(key.clone()),
        };
        kept
    }
}

/// The register's newest write, if it is live. A binding whose lease has ended is not.
fn live_write<A>(
    register: &Register,
    record: Option<Record<A>>,
) -> Option<(Stamp, Option<Record<A>>)> {
    let stamp = register
        .newest()
        .filter(|_| register.is_live && (record.is_some() || register.is_removal()))?;
    Some((stamp, record))
}

/// A write is not lost if the name keeps the same content, for at least as long.
fn is_lost<A: PartialEq>(live_write: Option<&Record<A>>, kept: Option<&Record<A>>) -> bool {
    let end =
        |record: Option<&Record<A>>| record.and_then(|it| it.expires).unwrap_or(Duration::MAX);
    !is_same(live_write, kept) || end(kept) < end(live_write)
}

/// Compares two entries, ignoring spelling, lease and version.
fn is_same<A: PartialEq>(ours: Option<&Record<A>>, theirs: Option<&Record<A>>) -> bool {
    ours.map(|it| (&it.binding, &it.attributes)) == theirs.map(|it| (&it.binding, &it.attributes))
}
