//! What a voter tells of its locks: to an operator, and to a waiter that asks who is ahead.

use alloc::collections::BinaryHeap;
use alloc::vec::Vec;
use core::time::Duration;

use super::Votes;
use super::claim::{Mode, State};
use super::table::{ClaimId, LockId};
use crate::lease_quorum::Nanos;
use crate::lease_quorum::effects::Effects;
use crate::lease_quorum::session::Decision;
use crate::named::{Holder, LockStatus, Name, Permits};

const MAX_LISTED: usize = 1000;

/// The holders in one list of locks. It keeps the answer below 4 MiB.
const MAX_HOLDERS: usize = 4 * MAX_LISTED;

impl Votes {
    /// The lock `name`, or else the first few.
    pub(in crate::lock::lease_quorum) fn list(
        &self,
        name: Option<&Name>,
        now: Nanos,
    ) -> Vec<LockStatus> {
        let mut first = BinaryHeap::<&Name>::new();
        for (_, lock) in self.table.locks().take_while(|_| name.is_none()) {
            if first.len() < MAX_LISTED || first.peek().is_some_and(|&last| lock.name < *last) {
                first.push(&lock.name);
            }
            if first.len() > MAX_LISTED {
                first.pop();
            }
        }
        first.extend(name);
        let holders = (MAX_HOLDERS / first.len().max(1)).min(Permits::MAX);
        let locks = first.into_sorted_vec().into_iter().filter_map(|it| self.table.find_lock(it));
        locks.map(|lock| self.status(lock, holders, None, now)).collect()
    }

    /// The answer to a waiter that has no vote. The oldest of several tries at a free lock is never `Queued`.
    pub(super) fn position(&self, id: ClaimId, out: &Effects<'_>) -> Decision {
        let is_blocked = |&lock: &LockId| !self.may_vote() || self.is_behind(id, lock);
        match self.table[id].locks().find(is_blocked) {
            Some(lock) => Decision::Queued(self.status(lock, 1, Some(id), out.now).into()),
            None => Decision::Next,
        }
    }

    /// Whether the waiter would get no vote on this lock even if all younger ones yielded.
    fn is_behind(&self, id: ClaimId, lock: LockId) -> bool {
        let (table, claim) = (&self.table, &self.table[id]);
        let Some(queue) = table[lock].queue() else { return false };
        let mut older = queue.queued.range(..claim.key()).map(|(_, &other)| &table[other]);
        if let Mode::Permit(permits) = claim.mode {
            let yielding = queue.inquired + self.younger_with_votes(lock, id).count();
            let left = permits.get().saturating_sub(queue.placed.len() - yielding);
            return left == 0 || older.nth(left - 1).is_some();
        }
        queue.conflicts((claim.mode, 0)).any(|other| table[other].is_ahead_of(claim.key()))
            || older.any(|other| (claim.mode, other.mode) != (Mode::Shared, Mode::Shared))
    }

    /// Only the front is looked at, so that a long queue costs no more. `asker` is left out of the waiters.
    fn status(
        &self,
        lock: LockId,
        holders: usize,
        asker: Option<ClaimId>,
        now: Nanos,
    ) -> LockStatus {
        let (table, lock) = (&self.table, &self.table[lock]);
        let (mut placed, queued, mut holding, mut waiting): (Vec<_>, Vec<_>, _, _);
        if let Some(queue) = lock.queue() {
            let listed = holders + LockStatus::MAX_WAITERS;
            // Broken holders come last, so that one break after another reaches them all.
            let is_last =
                |id: &ClaimId| asker.is_none() && self.broken.contains_key(&table[*id].request);
            let all = queue.placed.values().copied();
            placed = all
                .clone()
                .filter(|id| !is_last(id))
                .chain(all.filter(is_last))
                .take(listed)
                .collect();
            queued = queue.queued.values().take(LockStatus::MAX_WAITERS + 1).copied().collect();
            (holding, waiting) = (queue.placed.len(), queue.queued.len());
        } else {
            (queued, placed) = lock.any_claim().into_iter().partition(|&id| table[id].is_queued());
            (holding, waiting) = (placed.len(), queued.len());
        }
        // A waiter's vote does not count once a holder is known in its place.
        let is_displaced = |&mut id: &mut ClaimId| {
            let mut rivals = table.conflicts(id, table[id].place());
            table[id].token().is_none() && rivals.any(|other| table[other].token().is_some())
        };
        let displaced: Vec<_> = placed.extract_if(.., is_displaced).collect();
        holding -= displaced.len();
        waiting += displaced.len();
        waiting -= usize::from(asker.is_some());
        let waiters = displaced.into_iter().chain(queued).filter(|&id| Some(id) != asker);
        let label = |id: ClaimId| self.clients.label(table[id].request.node);
        LockStatus {
            name: lock.name.clone(),
            permits: lock.any_claim().and_then(|id| table[id].mode.permits()),
            holding: holding as u64,
            holders: placed.into_iter().take(holders).map(|id| self.holder(id, now)).collect(),
            waiting: waiting as u64,
            waiters: waiters.take(LockStatus::MAX_WAITERS).map(label).collect(),
        }
    }

    fn holder(&self, id: ClaimId, now: Nanos) -> Holder {
        let claim = &self.table[id];
        let since = if let State::Holding { since, .. } = claim.state { since } else { now };
        Holder {
            request: claim.request,
            label: self.clients.label(claim.request.node),
            token: claim.token(),
            slot: claim.mode.permits().map(|_| claim.slot.into()),
            is_reader: claim.mode == Mode::Shared,
            held_for: Duration::from_nanos(now.wrapping_sub(since)),
            is_broken: self.broken.contains_key(&claim.request),
        }
    }
}
