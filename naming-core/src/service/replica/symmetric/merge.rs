//! Taking in a peer's registers: first the stamps, then what each name that they affect now shows.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::time::Duration;

use super::{Registers, check_key, contexts_above};
use crate::service::register::{Register, Shown, Write};
use crate::service::replica::{Misfit, ZoneCopy};
use crate::service::seen::{Seen, Stamp};
use crate::service::shipment::{Item, Position, Shipment};
use crate::service::{Address, Conflict};
use crate::{Binding, Change, Name, Record};

/// The writes that meet at one name.
struct Contest<A> {
    /// What the newest of them bound.
    newest: Option<Record<A>>,
    /// Those that stood until now, here or at the peer, and that no write has knowingly replaced.
    claims: Vec<(Stamp, Option<Record<A>>)>,
}

impl Registers {
    /// Makes sure that a merge cannot fail. Returns what the sender has seen.
    pub(super) fn check<'s, A: Address>(
        &self,
        copy: &ZoneCopy<A>,
        shipment: &'s Shipment<A>,
    ) -> Result<&'s Seen, Misfit> {
        let (Position::Seen(from), Position::Seen(to)) = (&shipment.from, &shipment.to) else {
            return Err(Misfit);
        };
        let (top, case) = (&copy.zone.top, copy.directory.names().case_rule());
        let is_sound = |item: &Item<A>| {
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
                    || register.is_context() && register.cleared.is_none() && register.stands)
                && register.is_covered_by(to)
                && record.as_ref().map_or(!(register.stands && register.is_context()), fits)
        };
        let is_of_members = to.stamps().len() <= copy.zone.servers.len()
            && to.stamps().iter().all(|stamp| copy.zone.servers.contains(stamp.node()));
        if is_of_members && self.seen.covers_all(from) && shipment.items.iter().all(is_sound) {
            Ok(to)
        } else {
            Err(Misfit)
        }
    }

    pub(super) fn merge<A: Address>(
        &mut self,
        copy: &mut ZoneCopy<A>,
        items: &[Item<A>],
        theirs: &Seen,
        now: Duration,
    ) -> Vec<Conflict<A>> {
        let mut contests = BTreeMap::new();
        for item in items {
            if let Item::Write(write) = item {
                self.take_in(copy, write, now, &mut contests);
            }
        }
        self.seen.add_all(theirs);

        let (mut removals, mut puts, mut conflicts) = (Vec::new(), Vec::new(), Vec::new());
        for (key, Contest { newest, claims }) in contests {
            let kept = self.settle(&key, newest, &copy.zone.top);
            for (stamp, lost) in
                claims.into_iter().filter(|(_, claim)| is_lost(claim.as_ref(), kept.as_ref()))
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
        _ = copy.directory.commit_changes(copy.directory.next_revision(), &changes);
        conflicts
    }

    /// Merges the stamps of one register, and opens a contest for each name that this may change.
    fn take_in<A: Address>(
        &mut self,
        copy: &ZoneCopy<A>,
        write: &Write<A>,
        now: Duration,
        contests: &mut BTreeMap<Name, Contest<A>>,
    ) {
        let Write { key, register: theirs, record } = write;
        let [bound, cleared, needed, newest] =
            [theirs.bound, theirs.cleared, theirs.needed, theirs.newest()]
                .map(|it| it.filter(|&stamp| !self.seen.covers(stamp)));
        if bound.is_none() && cleared.is_none() {
            return;
        }
        let record =
            record.clone().filter(|record| record.expires.is_none_or(|expires| expires > now));
        let ours = self.by_name.get(key).cloned().unwrap_or_default();
        let contest = self.open(copy, key, contests);
        let is_newer = newest > ours.newest();
        if is_newer {
            contest.claims.retain(|&(stamp, _)| !theirs.knew.covers(stamp));
            contest.newest.clone_from(&record);
        }
        contest.claims.extend(claim(theirs, record).filter(|_| newest.is_some()));
        self.edit(key, |register| {
            register.bound = register.bound.max(bound);
            register.cleared = register.cleared.max(cleared);
            register.needed = register.needed.max(needed);
            if is_newer {
                (register.knew, register.stands) = (theirs.knew.clone(), theirs.stands);
            }
        });

        let mut affected = self.need_contexts_above(key, bound.max(needed), &copy.zone.top);
        if cleared > ours.cleared {
            affected.extend(self.below(key).cloned());
        }
        for name in affected {
            self.open(copy, &name, contests);
        }
    }

    fn open<'c, A: Address>(
        &self,
        copy: &ZoneCopy<A>,
        key: &Name,
        contests: &'c mut BTreeMap<Name, Contest<A>>,
    ) -> &'c mut Contest<A> {
        contests.entry(key.clone()).or_insert_with(|| {
            let ours = self.by_name.get(key).filter(|register| register.stands);
            let newest = ours.and_then(|_| copy.record(key));
            Contest {
                claims: ours.and_then(|it| claim(it, newest.clone())).into_iter().collect(),
                newest,
            }
        })
    }

    /// What the name shows from now on.
    fn settle<A>(
        &mut self,
        key: &Name,
        newest: Option<Record<A>>,
        top: &Name,
    ) -> Option<Record<A>> {
        let floor = contexts_above(key, top)
            .filter_map(|context| self.by_name.get(&context)?.cleared)
            .max();
        let register = self.by_name.entry(key.clone()).or_default();
        let shown = register.shown(floor);
        register.stands = shown == Shown::NewestWrite;
        let kept = match shown {
            Shown::NewestWrite => newest,
            Shown::EmptyContext => Some(Record::new(key.clone(), Binding::Context(Vec::new()))),
            Shown::Nothing => None,
        };
        match kept {
            Some(_) => self.tombstones.remove(key),
            None => self.tombstones.insert(key.clone()),
        };
        kept
    }
}

/// A binding whose lease has ended claims nothing.
fn claim<A>(register: &Register, record: Option<Record<A>>) -> Option<(Stamp, Option<Record<A>>)> {
    let stamp = register
        .newest()
        .filter(|_| register.stands && (record.is_some() || register.is_removal()))?;
    Some((stamp, record))
}

/// A write is not lost if the name has the same, for at least as long.
fn is_lost<A: PartialEq>(claim: Option<&Record<A>>, kept: Option<&Record<A>>) -> bool {
    let end =
        |record: Option<&Record<A>>| record.and_then(|it| it.expires).unwrap_or(Duration::MAX);
    !is_same(claim, kept) || end(kept) < end(claim)
}

/// Apart from spelling, lease and version.
fn is_same<A: PartialEq>(ours: Option<&Record<A>>, theirs: Option<&Record<A>>) -> bool {
    ours.map(|it| (&it.binding, &it.attributes)) == theirs.map(|it| (&it.binding, &it.attributes))
}
