//! Symmetric (multi-writer) replication: any server takes updates, and each name is
//! last-writer-wins.
//!
//! 1. An update gets one stamp from a hybrid clock, and writes the [`Register`] of each name that
//!    it changes.
//! 2. A server sends its [`VersionVector`], and gets each register with a stamp beyond that. Stamps
//!    that it has seen are ignored, so a late message brings nothing back.
//! 3. Each server ends leases by its own clock. That is not a write, so it cannot override a
//!    renewal.
//! 4. The register of a name with no visible entry is a tombstone. It is dropped once every peer
//!    has seen it, and all that they wrote before then has arrived. Any write yet to come is newer.

mod merge;

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::ops::Bound::{Excluded, Unbounded};
use core::time::Duration;
use core::{iter, mem};

use lamport_clock::HybridClock;
use protocol_core::NodeId;

use super::ZoneCopy;
use crate::limits::MAX_LABEL_BYTES;
use crate::service::effects::Effects;
use crate::service::error::MAX_SYMMETRIC_NAME_BYTES;
use crate::service::register::{Register, Write};
use crate::service::sync_batch::{Item, Position, SyncBatch};
use crate::service::version_vector::{Stamp, VersionVector};
use crate::service::{AddressType, Config, Error, Event, NotSymmetric, ReplayError};
use crate::update::Action;
use crate::{Authority, Binding, CaseRule, Change, Name, Record, Update};

/// The registers of a zone. Every name in here is a key, with its case folded if case is ignored.
pub(super) struct Registers {
    clock: HybridClock<NodeId>,
    version_vector: VersionVector,
    by_name: BTreeMap<Name, Register>,
    /// An index of the registers by each of their own stamps.
    by_stamp: BTreeSet<(NodeId, u64, Name)>,
    tombstones: BTreeSet<Name>,
    /// Each peer's version vector in its last complete batch, and when that batch was requested.
    peer_versions: BTreeMap<NodeId, (VersionVector, Duration)>,
    /// The minimum of all version vectors at the last collection of tombstones, unless leases have
    /// ended since.
    collected_at: Option<VersionVector>,
}

impl Registers {
    pub(super) fn new(me: NodeId, config: &Config) -> Self {
        let clock = HybridClock::new(me, ()).with_max_ahead(config.max_clock_ahead);
        let (version_vector, by_name, by_stamp, tombstones, peer_versions) = Default::default();
        Self {
            clock,
            version_vector,
            by_name,
            by_stamp,
            tombstones,
            peer_versions,
            collected_at: None,
        }
    }

    pub(super) fn version_vector(&self) -> &VersionVector {
        &self.version_vector
    }

    pub(super) fn tombstones(&self) -> usize {
        self.tombstones.len()
    }

    pub(super) fn synced_at(&self, peer: NodeId) -> Option<Duration> {
        self.peer_versions.get(&peer).map(|&(_, at)| at)
    }

    pub(super) fn apply<A: AddressType>(
        &mut self,
        copy: &mut ZoneCopy<A>,
        caller: &dyn Authority,
        update: &Update<A>,
        now: Duration,
    ) -> Result<Option<SyncBatch<A>>, Error> {
        update.actions().try_for_each(check_action)?;
        let case = copy.directory.names().case_rule();
        for expired in copy.directory_mut().apply(now, &Update::new())?.changes {
            self.tombstones.insert(expired.name().key(case));
            self.collected_at = None;
        }
        let mut batch = None;
        if !update.is_empty() {
            let stamp = self.clock.tick_at(now).map_err(|_| Error::ClockOverflow)?;
            let commit = copy
                .directory_mut()
                .apply_checked(caller, now, update, |key| check_key(key).map_err(Error::from))?;
            if !commit.changes.is_empty() {
                let before = self.version_vector.clone();
                commit
                    .changes
                    .iter()
                    .for_each(|change| self.write(change, stamp, &copy.zone.top, case));
                self.version_vector.add(stamp);
                batch = Some(self.batch_since(copy, &before));
            }
        }
        if copy.zone.servers.len() == 1 {
            self.collect_tombstones(copy);
        }
        Ok(batch)
    }

    pub(super) fn batch_since<A: AddressType>(
        &self,
        copy: &ZoneCopy<A>,
        peer_version: &VersionVector,
    ) -> SyncBatch<A> {
        let newer_from = |latest: &Stamp| {
            let server = *latest.node();
            let first = (server, peer_version.counter_of(server).saturating_add(1), Name::root());
            self.by_stamp
                .range(first..)
                .take_while(move |(origin, ..)| *origin == server)
                .map(|(.., key)| key)
        };
        let keys: BTreeSet<&Name> =
            self.version_vector.stamps().iter().flat_map(newer_from).collect();
        let write = |key: &Name| {
            let register = self.by_name[key].clone();
            let record = copy.record(key).filter(|_| register.is_live);
            Item::Write(Box::new(Write { key: key.clone(), register, record }))
        };
        let (from, to) =
            (Position::Vector(peer_version.clone()), Position::Vector(self.version_vector.clone()));
        SyncBatch { from, to, items: keys.into_iter().map(write).collect() }
    }

    /// Returns whether the batch was accepted.
    pub(super) fn receive<A: AddressType>(
        &mut self,
        copy: &mut ZoneCopy<A>,
        from: NodeId,
        batch: SyncBatch<A>,
        asked_at: Duration,
        out: &mut Effects<'_, A>,
    ) -> bool {
        let Ok(theirs) = self.check(copy, &batch).cloned() else { return false };
        if !self.version_vector.covers_all(&theirs) {
            if theirs
                .stamps()
                .iter()
                .max()
                .is_some_and(|latest| self.clock.observe_at(latest, out.now.wall).is_err())
            {
                out.emit(Event::ClockAhead { zone: copy.zone.top.clone(), peer: from });
                return false;
            }
            for conflict in self.merge(copy, &batch.items, &theirs, out.now.wall) {
                out.emit(Event::Conflict(conflict));
            }
            out.persist(&copy.zone.top, batch);
        }
        let (reported, synced_at) = self.peer_versions.entry(from).or_default();
        reported.add_all(&theirs);
        *synced_at = asked_at.min(out.now.monotonic).max(*synced_at);
        true
    }

    pub(super) fn recover<A: AddressType>(
        &mut self,
        copy: &mut ZoneCopy<A>,
        batch: &SyncBatch<A>,
        config: &Config,
    ) -> Result<(), ReplayError> {
        let theirs = self.check(copy, batch)?;
        self.merge(copy, &batch.items, theirs, Duration::ZERO);
        let latest = self.version_vector.stamps().iter().max().map_or(0, Stamp::counter);
        self.clock = HybridClock::resume(*self.clock.node(), latest, ())
            .with_max_ahead(config.max_clock_ahead);
        Ok(())
    }

    pub(super) fn collect_tombstones<A>(&mut self, copy: &ZoneCopy<A>) {
        let peers = copy.zone.servers.iter().filter(|&server| server != self.clock.node());
        let empty = VersionVector::default();
        let stable = peers.fold(self.version_vector.clone(), |all, peer| {
            all.minimum(
                self.peer_versions.get(peer).map_or(&empty, |(version_vector, _)| version_vector),
            )
        });
        if self.collected_at.as_ref() == Some(&stable) {
            return;
        }
        // Innermost first. A tombstone stays while there is a register below it, which it may
        // override.
        for key in mem::take(&mut self.tombstones).into_iter().rev() {
            if self.by_name[&key].is_covered_by(&stable) && self.below(&key).next().is_none() {
                self.edit(&key, |register| *register = Register::default());
                self.by_name.remove(&key);
            } else {
                self.tombstones.insert(key);
            }
        }
        self.collected_at = Some(stable);
    }

    /// Updates the registers for a change that this server has made to its directory.
    fn write<A>(&mut self, change: &Change<A>, stamp: Stamp, top: &Name, case: CaseRule) {
        let key = change.name().key(case);
        let is_removal = matches!(change, Change::Removed(_));
        let is_context = matches!(change, Change::Put(Record { binding: Binding::Context(_), .. }));
        let writer_version = self.version_vector.clone();
        self.edit(&key, |register| {
            register.bound = register.bound.max((!is_removal).then_some(stamp));
            register.cleared = register.cleared.max((!is_context).then_some(stamp));
            (register.writer_version, register.is_live) = (writer_version, true);
        });
        if is_removal {
            self.tombstones.insert(key);
        } else {
            self.mark_ancestors(&key, Some(stamp), top);
            self.tombstones.remove(&key);
        }
    }

    /// Raises `bound_below` in the contexts above `key`, and returns those that changed.
    fn mark_ancestors(&mut self, key: &Name, stamp: Option<Stamp>, top: &Name) -> Vec<Name> {
        let mut raised = Vec::new();
        for context in contexts_above(key, top) {
            let register = self.by_name.entry(context.clone()).or_default();
            if register.bound_below < stamp {
                register.bound_below = stamp;
                raised.push(context);
            }
        }
        raised
    }

    fn edit(&mut self, key: &Name, change: impl FnOnce(&mut Register)) {
        let register = self.by_name.entry(key.clone()).or_default();
        let entry = |stamp: Stamp| (*stamp.node(), stamp.counter(), key.clone());
        register.own_stamps().for_each(|stamp| _ = self.by_stamp.remove(&entry(stamp)));
        change(register);
        self.by_stamp.extend(register.own_stamps().map(entry));
    }

    fn below(&self, key: &Name) -> impl Iterator<Item = &Name> {
        let later = self.by_name.range((Excluded(key), Unbounded)).map(|(name, _)| name);
        later.take_while(|name| name.is_within(key, CaseRule::Sensitive))
    }
}

impl<A: AddressType> ZoneCopy<A> {
    fn record(&self, key: &Name) -> Option<Record<A>> {
        self.directory.names().find_without_aliases(key).map(|id| self.directory.record(id))
    }
}

/// The top is left out, since nothing can remove it.
fn contexts_above(key: &Name, top: &Name) -> impl Iterator<Item = Name> + use<> {
    let depth = top.depth();
    iter::successors(key.parent(), Name::parent).take_while(move |context| context.depth() > depth)
}

fn check_action<A>(action: &Action<A>) -> Result<(), NotSymmetric> {
    match action {
        Action::Expect(_) | Action::ExpectAttribute(_) => Err(NotSymmetric::Condition),
        Action::Rename(_) => Err(NotSymmetric::Move),
        Action::Protect(_) => Err(NotSymmetric::Protection),
        _ => Ok(()),
    }
}

/// A key is sent as a name, and becomes the spelling of a context that a merge brings back. No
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
