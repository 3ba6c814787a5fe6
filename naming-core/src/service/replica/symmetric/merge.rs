//! Taking in a batch, from a peer or from the disk.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::time::Duration;

use lamport_clock::Counter;
use protocol_core::NodeId;

use super::rollback::missed_horizon;
use super::{Registers, check_key, migration};
use crate::service::effects::Effects;
use crate::service::register::{Content, Stamp, VersionVector, Write};
use crate::service::replica::ZoneCopy;
use crate::service::sync_batch::{Item, Position, SyncBatch};
use crate::service::{AddressType, Conflict, Event, ReplayError};
use crate::{Binding, Name};

impl<A: AddressType> Registers<A> {
    /// Returns whether the batch was accepted.
    pub(in crate::service::replica) fn receive(
        &mut self,
        copy: &mut ZoneCopy<A>,
        from: NodeId,
        mut batch: SyncBatch<A>,
        asked_at: Duration,
        out: &mut Effects<'_, A>,
    ) -> bool {
        let Ok([since, theirs]) = self.check(copy, &batch).map(|it| it.map(Clone::clone)) else {
            return false;
        };
        if !self.admit(from, [&since, &theirs], &mut batch.items) {
            return false;
        }
        let ours = self.seen_before(&batch.items);
        let news = theirs.iter().map(|(&server, counter)| Stamp::new(counter, server));
        let news: Vec<_> = news.filter(|stamp| !ours.contains(stamp)).collect();
        let time = self.steady_time(out.now);
        for stamp in &news {
            // The order of writes does not rest on stamps, so one that is far ahead is just not followed.
            if self.clock.observe_at(stamp, time).is_err() && self.ahead.insert(*stamp.node()) {
                out.emit(Event::ClockAhead { zone: copy.zone.top.clone(), peer: *stamp.node() });
            }
        }
        if !news.is_empty() {
            for conflict in self.merge(copy, &batch.items, &theirs, out.now.wall) {
                out.emit(Event::Conflict(conflict));
            }
            out.persist(&copy.zone.top, batch);
        }
        let (reported, synced_at) = self.peer_versions.entry(from).or_default();
        reported.merge(&theirs).expect("the servers of a zone fit in a vector");
        *synced_at = asked_at.min(out.now.monotonic).max(*synced_at);
        true
    }

    pub(in crate::service::replica) fn recover(
        &mut self,
        copy: &mut ZoneCopy<A>,
        batches: &[&SyncBatch<A>],
    ) -> Result<(), ReplayError> {
        let (first, rest) = migration::convert(batches, *self.clock.node(), &copy.zone.top)?;
        for batch in [&first].into_iter().chain(rest.iter().copied()) {
            let [_, theirs] = self.check(copy, batch)?;
            self.merge(copy, &batch.items, theirs, Duration::ZERO);
        }
        Ok(())
    }

    /// Makes sure that a merge cannot fail. Returns the batch's two positions.
    fn check<'b>(
        &self,
        copy: &ZoneCopy<A>,
        batch: &'b SyncBatch<A>,
    ) -> Result<[&'b VersionVector; 2], ReplayError> {
        let (Position::Vector(from), Position::Vector(to)) = (&batch.from, &batch.to) else {
            return Err(ReplayError::OtherScheme);
        };
        let (top, case) = (&copy.zone.top, copy.case());
        let is_valid = |item: &Item<A>| {
            let (key, writes) = match item {
                Item::Writes(item) => &**item,
                Item::Whole(horizon) => return horizon.le(to),
                other => return matches!(other, Item::Regained(_)),
            };
            *key == key.key(case)
                && key.is_absolute()
                && key.is_within(top, case)
                && check_key(key).is_ok()
                && writes.iter().all(|write| to.contains(&write.stamp) && copy.allows(key, write))
        };
        if !to.iter().all(|(server, _)| copy.zone.servers.contains(server)) {
            Err(ReplayError::OtherServers)
        } else if !from.le(&self.version_vector) {
            Err(ReplayError::Gap)
        } else if !batch.items.iter().all(is_valid) {
            Err(ReplayError::InvalidWrite)
        } else {
            Ok([from, to])
        }
    }

    fn merge(
        &mut self,
        copy: &mut ZoneCopy<A>,
        items: &[Item<A>],
        theirs: &VersionVector,
        now: Duration,
    ) -> Vec<Conflict<A>> {
        let mut by_key = BTreeMap::<&Name, Vec<&Write<A>>>::new();
        for item in items {
            if let Item::Writes(item) = item {
                by_key.entry(&item.0).or_default().extend(&item.1);
            }
        }
        let ours = self.seen_before(items);
        let horizon = missed_horizon(items, &ours);
        by_key.retain(|key, writes| {
            (horizon.is_some() && self.by_name.contains_key(key))
                || writes.iter().any(|write| !ours.contains(&write.stamp))
        });
        let mut gone = Vec::new();
        if let Some(horizon) = horizon {
            self.horizon.merge(horizon).expect("the servers of a zone fit in a vector");
            gone.extend(self.by_name.keys().filter(|key| !by_key.contains_key(key)).cloned());
        }
        by_key.extend(gone.iter().map(|key| (key, Vec::new())));
        for (key, writes) in &by_key {
            let writes = writes.iter().copied().cloned().collect();
            self.edit(key, |register| register.merge(writes, [&ours, theirs], copy.case()));
        }
        self.version_vector.merge(theirs).expect("the servers of a zone fit in a vector");
        self.clock.advance_to(self.version_vector.get(self.clock.node()));
        self.show(copy, by_key.into_keys().cloned(), now)
    }
}

impl<A: AddressType> ZoneCopy<A> {
    fn allows(&self, key: &Name, write: &Write<A>) -> bool {
        let Content::Binding { label, binding, .. } = &write.content else { return true };
        let is_spelling = |label: &str| {
            let name = key.parent().and_then(|parent| parent.child(label).ok());
            name.is_some_and(|name| name.key(self.case()) == *key)
        };
        label.as_deref().is_none_or(is_spelling)
            && binding.as_ref().is_none_or(|binding| binding.check(key).is_ok())
            && (key.depth() > self.zone.top.depth() || matches!(binding, Some(Binding::Context(_))))
    }
}
