//! A server that has started from an old copy of its disk, and so has forgotten writes.
//!
//! 1. It may have names whose tombstones the others have dropped. So each server keeps a *horizon*,
//!    which covers all that it has dropped. A peer that is behind it gets every register, and drops
//!    what they lack. Until then, its own batches are refused, unless each is behind the other.
//! 2. Once it writes, its version vector claims its own forgotten writes too. Their stamps lie in the
//!    *gap* between its last stored stamp and the first of this run. It answers no peer whose vector
//!    ends there, and first pulls from the start of the gap.

use alloc::collections::BTreeSet;
use alloc::vec::Vec;

use protocol_core::NodeId;

use super::Registers;
use crate::service::AddressType;
use crate::service::register::{Stamp, VersionVector};
use crate::service::sync_batch::{Item, SyncBatch};

/// The counters, between these two, of which this server knows no write of its own.
pub(super) struct Gap {
    after: u64,
    before: u64,
    /// The peers whose latest vectors end in it.
    peers: BTreeSet<NodeId>,
}

impl Gap {
    pub(super) fn new(after: u64, before: u64) -> Self {
        Self { after, before, peers: BTreeSet::new() }
    }
}

impl<A: AddressType> Registers<A> {
    /// What this server pulls from at `peer`.
    pub(in crate::service::replica) fn position(&self, peer: NodeId) -> VersionVector {
        match &self.gap {
            Some(gap) if gap.peers.contains(&peer) => self.seen_with_own(gap.after),
            _ => self.version_vector.clone(),
        }
    }

    /// The batch for a peer's pull, unless this server must pull from that peer first.
    pub(in crate::service::replica) fn answer(
        &mut self,
        peer: NodeId,
        theirs: &VersionVector,
    ) -> Option<SyncBatch<A>> {
        self.gap_at(peer, theirs).is_none().then(|| self.batch_since(theirs))
    }

    /// Whether a peer's batch can be merged. One that fills the gap is marked, so that a replay of it
    /// does the same.
    pub(super) fn admit(
        &mut self,
        peer: NodeId,
        [from, to]: [&VersionVector; 2],
        items: &mut Vec<Item<A>>,
    ) -> bool {
        let me = *self.clock.node();
        let is_behind = missed_horizon(items, &self.position(peer)).is_some();
        if !(self.horizon.le(to) || is_behind)
            || items.iter().any(|it| matches!(it, Item::Regained(_)))
        {
            return false;
        }
        let Some(gap) = self.gap_at(peer, to) else { return true };
        let fills = from.get(&me) <= gap.after;
        if fills {
            items.push(Item::Regained(gap.after));
            *gap = Gap::new(to.get(&me), gap.before);
        }
        fills
    }

    /// The writes that this server had seen before these items.
    pub(super) fn seen_before(&self, items: &[Item<A>]) -> VersionVector {
        match items.last() {
            Some(&Item::Regained(after)) => self.seen_with_own(after),
            _ => self.version_vector.clone(),
        }
    }

    /// The gap, if the vector of `peer` ends in it.
    fn gap_at(&mut self, peer: NodeId, theirs: &VersionVector) -> Option<&mut Gap> {
        let (own, gap) = (theirs.get(self.clock.node()), self.gap.as_mut()?);
        if gap.after < own && own < gap.before {
            gap.peers.insert(peer);
            return Some(gap);
        }
        gap.peers.remove(&peer);
        None
    }

    fn seen_with_own(&self, own: u64) -> VersionVector {
        let mut seen = VersionVector::new();
        for (&server, counter) in self.version_vector.iter() {
            let counter = if server == *self.clock.node() { own } else { counter };
            seen.insert(&Stamp::new(counter, server)).expect("it is no longer than the original");
        }
        seen
    }
}

/// The sender's horizon, if the receiver, which has `seen` these writes, is behind it. A late pull can
/// also get every register, and must not end a lease by the sender's clock.
pub(super) fn missed_horizon<'a, A>(
    items: &'a [Item<A>],
    seen: &VersionVector,
) -> Option<&'a VersionVector> {
    match items.first() {
        Some(Item::Whole(horizon)) if !horizon.le(seen) => Some(horizon),
        _ => None,
    }
}
