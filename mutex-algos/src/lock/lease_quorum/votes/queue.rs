//! The indexes of a lock that has several claims. Each question costs the logarithm of their number.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::ops::Bound::{Excluded, Included, Unbounded};

use protocol_core::NodeId;

use super::claim::{Claim, Key, Mode, Place, State};
use super::table::ClaimId;
use crate::named::{Permits, RequestId};

const FIRST: Key = (0, RequestId { node: NodeId(0), run: 0, ticket: 0 });
const LAST: Key = (u64::MAX, RequestId { node: NodeId(u64::MAX), run: u64::MAX, ticket: u64::MAX });

#[derive(Debug, Clone, Default)]
pub(super) struct Queue {
    /// The waiters without the vote.
    pub(super) queued: BTreeMap<Key, ClaimId>,
    /// All others: holders, and waiters with the vote.
    pub(super) placed: BTreeMap<(Place, Key), ClaimId>,
    /// The waiters with the vote that have had no inquiry.
    pub(super) voted: BTreeMap<Key, ClaimId>,
    /// How many have had one.
    pub(super) inquired: usize,
    /// The holders that await an answer.
    pub(super) unconfirmed: BTreeMap<Key, ClaimId>,
    /// How many claims accept no proxy.
    pub(super) need_votes: usize,
    /// A bit for each slot that is taken.
    slots: Vec<u64>,
}

impl Queue {
    pub(super) fn insert(&mut self, id: ClaimId, claim: &Claim) {
        self.need_votes += usize::from(!claim.accepts_proxy);
        if let Some(index) = self.index_for(claim) {
            index.insert(claim.key(), id);
        }
        if !claim.is_queued() {
            self.inquired += usize::from(matches!(claim.state, State::Inquired { .. }));
            self.placed.insert((claim.place(), claim.key()), id);
            self.mark_slot(claim.place());
        }
    }

    pub(super) fn remove(&mut self, claim: &Claim) {
        self.need_votes -= usize::from(!claim.accepts_proxy);
        if let Some(index) = self.index_for(claim) {
            index.remove(&claim.key());
        }
        if !claim.is_queued() {
            self.inquired -= usize::from(matches!(claim.state, State::Inquired { .. }));
            self.placed.remove(&(claim.place(), claim.key()));
            self.mark_slot(claim.place());
        }
    }

    pub(super) fn any(&self) -> Option<ClaimId> {
        self.placed.values().next().or(self.queued.values().next()).copied()
    }

    /// The placed claims that exclude one in this place: those of any other mode, and those in the same place
    /// unless it is shared.
    pub(super) fn conflicts(&self, (mode, slot): Place) -> impl Iterator<Item = ClaimId> {
        let bounds = match mode {
            Mode::Exclusive => [Some((Unbounded, Unbounded)), None, None],
            _ => [
                Some((Unbounded, Excluded(((mode, 0), FIRST)))),
                Some((Excluded(((mode, u16::MAX), LAST)), Unbounded)),
                mode.permits()
                    .map(|_| (Included(((mode, slot), FIRST)), Included(((mode, slot), LAST)))),
            ],
        };
        bounds.into_iter().flatten().flat_map(|bounds| self.placed.range(bounds)).map(|(_, &id)| id)
    }

    pub(super) fn at(&self, place: Place) -> impl Iterator<Item = ClaimId> {
        self.placed.range((place, FIRST)..=(place, LAST)).map(|(_, &id)| id)
    }

    /// The first free slot from `start` on, going round. It looks at no more than 17 words.
    pub(super) fn free_slot(&self, Permits(count): Permits, start: u16) -> Option<u16> {
        let first_from = |from: u16| {
            let free = (from / 64..count.div_ceil(64)).find_map(|word| {
                let skipped = if word == from / 64 { (1 << (from % 64)) - 1 } else { 0 };
                let taken = self.slots.get(usize::from(word)).unwrap_or(&0) | skipped;
                (taken != u64::MAX).then(|| word * 64 + taken.trailing_ones() as u16)
            });
            free.filter(|&slot| slot < count)
        };
        first_from(start).or_else(|| first_from(0))
    }

    fn index_for(&mut self, claim: &Claim) -> Option<&mut BTreeMap<Key, ClaimId>> {
        match claim.state {
            State::Queued { .. } => Some(&mut self.queued),
            State::Voted { .. } => Some(&mut self.voted),
            State::Holding { is_confirmed: false, .. } => Some(&mut self.unconfirmed),
            _ => None,
        }
    }

    fn mark_slot(&mut self, place @ (mode, slot): Place) {
        if mode.permits().is_some() {
            let (word, bit) = (usize::from(slot / 64), slot % 64);
            let is_taken = self.at(place).next().is_some();
            self.slots.resize(self.slots.len().max(word + 1), 0);
            self.slots[word] = self.slots[word] & !(1 << bit) | u64::from(is_taken) << bit;
        }
    }
}
