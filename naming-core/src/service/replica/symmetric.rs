//! Symmetric (multi-writer) replication: any server takes updates, and each field of an entry is
//! merged by itself.
//!
//! 1. An update gets one stamp from a hybrid clock, and adds a write to the [`Register`] of each
//!    name for each field that it sets. Stamps only choose among concurrent writes.
//! 2. A server sends its [`VersionVector`], and gets each register with a stamp beyond that. Writes
//!    that it has seen are ignored, so a late message brings nothing back.
//! 3. Each server ends leases by its own clock. That is not a write, so it cannot override a
//!    renewal.
//! 4. Removals, and the register of a name that shows nothing, are tombstones. One is dropped once
//!    every peer has seen it, and all that they wrote before then has arrived. Any write yet to come
//!    has seen it.

mod conflicts;
mod local;
mod merge;
mod migration;
mod rollback;
mod show;

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::ops::Bound::{Excluded, Unbounded};
use core::time::Duration;
use core::{iter, mem};

use lamport_clock::{HybridClock, LeapFilter};
use protocol_core::{NodeId, Now};

pub(in crate::service) use self::migration::OldWrite;
use self::rollback::Gap;
use super::ZoneCopy;
use crate::limits::MAX_LABEL_BYTES;
use crate::service::error::MAX_SYMMETRIC_NAME_BYTES;
use crate::service::register::{Register, Stamp, VersionVector, Write};
use crate::service::sync_batch::{Item, Position, SyncBatch};
use crate::service::{AddressType, Config, Error, Field, NotSymmetric};
use crate::weight::page_len;
use crate::{CaseRule, Name, Record};

/// The registers of a zone. Every name in here is a key, with its case folded if case is ignored.
pub(super) struct Registers<A> {
    clock: HybridClock<NodeId>,
    leaps: LeapFilter,
    version_vector: VersionVector,
    by_name: BTreeMap<Name, Register<A>>,
    /// An index of the registers by each server's latest stamp in them.
    by_stamp: BTreeSet<(NodeId, u64, Name)>,
    /// The names that may have a tombstone.
    untidy: BTreeSet<Name>,
    /// The losing writes of each name that has any.
    losers: BTreeMap<Name, BTreeSet<(Stamp, Field)>>,
    /// Each peer's version vector in its last complete batch, and when that batch was requested.
    peer_versions: BTreeMap<NodeId, (VersionVector, Duration)>,
    /// The writes that every server had at the last collection of tombstones, unless leases have
    /// ended since.
    collected_at: Option<VersionVector>,
    /// The servers whose clocks have been reported as ahead since the last tick.
    ahead: BTreeSet<NodeId>,
    /// Covers the writes that were dropped by rule 4.
    horizon: VersionVector,
    /// `None` until its first write since its start.
    gap: Option<Gap>,
}

impl<A: AddressType> Registers<A> {
    pub(super) fn new(me: NodeId, config: &Config) -> Self {
        let (leaps, version_vector, by_name, by_stamp, untidy, losers, peer_versions, ahead) =
            Default::default();
        Self {
            clock: HybridClock::new(me, ()).with_max_ahead(config.max_clock_ahead),
            leaps,
            version_vector,
            by_name,
            by_stamp,
            untidy,
            losers,
            peer_versions,
            collected_at: None,
            ahead,
            horizon: VersionVector::new(),
            gap: None,
        }
    }

    pub(super) fn tombstones(&self, copy: &ZoneCopy<A>) -> usize {
        self.untidy.iter().filter(|key| !copy.has(key)).count()
    }

    pub(super) fn synced_at(&self, peer: NodeId) -> Option<Duration> {
        self.peer_versions.get(&peer).map(|&(_, at)| at)
    }

    /// Rule 2.
    pub(super) fn batch_since(&self, peer_version: &VersionVector) -> SyncBatch<A> {
        let newer_from = |(&server, _): (&NodeId, u64)| {
            let first = (server, peer_version.get(&server).saturating_add(1), Name::root());
            let later = self.by_stamp.range(first..);
            later.take_while(move |(origin, ..)| *origin == server).map(|(.., key)| key)
        };
        let is_whole = !self.horizon.le(peer_version);
        let keys: BTreeSet<&Name> = if is_whole {
            self.by_name.keys().collect()
        } else {
            self.version_vector.iter().flat_map(newer_from).collect()
        };
        let mut items = Vec::with_capacity(keys.len() + 1);
        items.extend(is_whole.then(|| Item::Whole(self.horizon.clone())));
        for key in keys {
            // With its siblings, a register can be larger than a message.
            let mut rest = &self.by_name[key].writes[..];
            while let Some(page @ [_, ..]) =
                rest.split_off(..page_len(rest.iter().map(Write::weight)))
            {
                items.push(Item::Writes(Box::new((key.clone(), page.to_vec()))));
            }
        }
        let [from, to] =
            [peer_version, &self.version_vector].map(|it| Position::Vector(it.clone()));
        SyncBatch { from, to, items }
    }

    /// Returns what must be stored.
    pub(super) fn tick(&mut self, copy: &mut ZoneCopy<A>, now: Now) -> Option<SyncBatch<A>> {
        self.ahead.clear();
        self.collect_tombstones(copy);
        // A server that has lost its disk may not write before it has its earlier writes back.
        let may_write =
            self.gap.is_some() || self.peer_versions.len() + 1 == copy.zone.servers.len();
        may_write.then(|| self.trim(copy, now)).flatten()
    }

    /// Rule 4.
    fn collect_tombstones(&mut self, copy: &ZoneCopy<A>) {
        let peers = copy.zone.servers.iter().filter(|&server| server != self.clock.node());
        let stable = peers.fold(self.version_vector.clone(), |all, peer| {
            self.peer_versions
                .get(peer)
                .map_or_else(VersionVector::new, |(theirs, _)| all.intersection(theirs))
        });
        if self.collected_at.as_ref() == Some(&stable) {
            return;
        }
        // Innermost first. A name keeps its writes while one below it may come back.
        for key in mem::take(&mut self.untidy).into_iter().rev() {
            let Some(register) = self.by_name.get(&key) else { continue };
            let is_stable = register.writes.iter().all(|write| stable.contains(&write.stamp));
            let is_shown = is_stable && copy.has(&key);
            let is_gone = || !self.losers.contains_key(&key) && !self.has_registers_below(&key);
            if !(is_shown || is_stable && is_gone()) {
                self.untidy.insert(key);
                continue;
            }
            let latest = register.latest_stamps();
            self.horizon.merge(&latest).expect("the servers of a zone fit in a vector");
            if is_shown {
                self.edit(&key, |register| register.drop_tombstones(copy.case()));
                self.untidy.remove(&key);
            } else {
                self.edit(&key, |register| register.writes.clear());
            }
        }
        self.collected_at = Some(stable);
    }

    /// The wall time, without a leap that would put this server's stamps ahead for good.
    fn steady_time(&mut self, now: Now) -> Duration {
        let time = self.leaps.filter(now.wall, now.monotonic);
        Duration::new(time.as_secs().try_into().unwrap_or(0), time.subsec_nanos())
    }

    fn next_stamp(&mut self, now: Now) -> Result<Stamp, Error> {
        let time = self.steady_time(now);
        self.clock.tick_at(time).map_err(|_| Error::ClockOverflow)
    }

    /// Ends the writes that have `stamp`, and returns them.
    fn commit(&mut self, stamp: Stamp) -> SyncBatch<A> {
        let before = self.version_vector.clone();
        self.gap.get_or_insert(Gap::new(before.get(stamp.node()), stamp.counter()));
        self.version_vector.insert(&stamp).expect("the servers of a zone fit in a vector");
        self.batch_since(&before)
    }

    /// Changes a register, and keeps the indexes in step.
    fn edit(&mut self, key: &Name, change: impl FnOnce(&mut Register<A>)) {
        let register = self.by_name.entry(key.clone()).or_insert(Register::EMPTY);
        let entry = |(&server, counter): (&NodeId, u64)| (server, counter, key.clone());
        register.latest_stamps().iter().for_each(|it| _ = self.by_stamp.remove(&entry(it)));
        change(register);
        register.writes.shrink_to_fit();
        self.by_stamp.extend(register.latest_stamps().iter().map(entry));
        if register.writes.is_empty() {
            self.by_name.remove(key);
        } else if register.writes.iter().any(Write::is_tombstone) {
            self.untidy.insert(key.clone());
        }
    }

    fn has_registers_below(&self, key: &Name) -> bool {
        let next = self.by_name.range((Excluded(key), Unbounded)).next();
        next.is_some_and(|(name, _)| name.is_within(key, CaseRule::Sensitive))
    }
}

impl<A: AddressType> ZoneCopy<A> {
    fn case(&self) -> CaseRule {
        self.directory.names().case_rule()
    }

    fn has(&self, key: &Name) -> bool {
        self.directory.names().find_without_aliases(key).is_some()
    }

    fn record(&self, key: &Name) -> Option<Record<A>> {
        self.directory.names().find_without_aliases(key).map(|id| self.directory.record(id))
    }

    fn children(&self, key: &Name) -> usize {
        let names = self.directory.names();
        names.find_without_aliases(key).map_or(0, |id| names.tree().node(id).children().len())
    }
}

/// The top is left out, since nothing can remove it.
fn contexts_above(key: &Name, top: &Name) -> impl Iterator<Item = Name> + use<> {
    let depth = top.depth();
    iter::successors(key.parent(), Name::parent).take_while(move |context| context.depth() > depth)
}

/// A key is sent as a name, and can become the spelling of a context that a merge brings back. No
/// spelling is over three times as long as its key, so however servers mix them, a name stays
/// within its limit.
fn check_key(key: &Name) -> Result<(), NotSymmetric> {
    if key.bytes() > MAX_SYMMETRIC_NAME_BYTES
        || key.labels().any(|label| label.len() > MAX_LABEL_BYTES)
    {
        return Err(NotSymmetric::LongName);
    }
    Ok(())
}
