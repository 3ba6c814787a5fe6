//! Who gets a vote, and who an inquiry: rules 9 to 13, 15, 23 and 24.

use alloc::vec::Vec;
use core::ops::Bound::{Excluded, Unbounded};

use super::claim::{Mode, State};
use super::table::{ClaimId, Claims, LockId};
use super::{Limit, Votes};
use crate::FencingToken;
use crate::lease_quorum::Nanos;
use crate::lease_quorum::effects::Effects;
use crate::lease_quorum::session::{Decision, Vote};
use crate::lease_quorum::timer::VotesTimer;
use crate::named::Name;

/// How far a ceiling is above its floor. Floors that differ by less still agree on a token in one
/// round trip.
const HEADROOM: u64 = 1 << 16;

/// Why the first waiter gets no vote.
enum Obstacle {
    /// Its slot is with this younger waiter.
    Waiter(ClaimId),
    Other,
}

impl Votes {
    /// Makes the decisions that are due on the locks that were touched, and forgets those that are idle.
    pub(super) fn decide(&mut self, out: &mut Effects<'_>) {
        let limit = self.token_limit(out);
        while let Some(lock) = self.table.next_touched() {
            if let Some(limit) = limit {
                self.confirm_holders(lock, out);
                self.serve_queue(lock, limit);
            }
            if self.watches.contains(&self.table[lock].name) {
                self.report_leader(&self.table[lock].name.clone());
            }
            self.table.forget_if_idle(lock);
        }
    }

    /// Sends a waiter's vote again, with the ceiling that it wants now.
    pub(super) fn repeat_vote(&mut self, id: ClaimId, out: &Effects<'_>) {
        if let (State::Voted { wanted }, Some(limit)) =
            (self.table[id].state, self.token_limit(out))
        {
            let decision = self.vote(id, self.table[id].slot, wanted, limit);
            self.sessions.tell_claim(&self.table[id], decision);
        }
    }

    /// Rule 25.
    pub(super) fn report_leader(&mut self, name: &Name) {
        if !self.may_vote() {
            return;
        }
        let leader_of = |id: ClaimId| {
            self.table[id].leader().filter(|_| !self.broken.contains_key(&self.table[id].request))
        };
        let leader = self.table.find_lock(name).and_then(|lock| match &self.table[lock].claims {
            Claims::Many(queue) => queue.at((Mode::Exclusive, 0)).find_map(leader_of),
            _ => leader_of(self.table[lock].any_claim()?),
        });
        self.watches.report(name, leader, &mut self.sessions);
    }

    /// Rule 13.
    fn confirm_holders(&mut self, lock: LockId, out: &mut Effects<'_>) {
        let (mut after, mut due) = (Unbounded, None);
        while let Some(id) = self.table.next_unconfirmed(lock, after) {
            after = Excluded(self.table[id].key());
            let wait = self.confirm(id, out.now);
            due = due.into_iter().chain(wait).min();
            // The other readers wait for the same rivals, and all holders for the same proxies.
            let waits_for_proxies = self.recall_proxies(lock) > Some(out.now);
            if wait.is_some() && (self.table[id].mode == Mode::Shared || waits_for_proxies) {
                break;
            }
        }
        if let Some(time) = due {
            out.wake_at(VotesTimer::SecondVote(self.table[lock].name.clone()), time);
        }
    }

    /// Returns when to try again, if a waiter may still enter with a vote that the holder needs.
    fn confirm(&mut self, id: ClaimId, now: Nanos) -> Option<Nanos> {
        let rivals: Vec<_> = self.table.conflicts(id, self.table[id].place()).collect();
        let wait = rivals.into_iter().filter_map(|rival| self.inquire(rival)).max();
        let names = self.table[id].locks().map(|lock| &self.table[lock].name);
        let wait =
            wait.max(names.filter_map(|it| self.proxies.recall(it, &mut self.sessions)).max());
        if wait > Some(now) {
            return wait;
        }
        self.table.update(id, |claim| {
            if let State::Holding { is_confirmed, .. } = &mut claim.state {
                *is_confirmed = true;
            }
        });
        self.sessions.tell_claim(&self.table[id], Decision::Confirm);
        None
    }

    /// Rules 9 and 10. Nobody passes the first waiter, so neither readers nor writers starve.
    fn serve_queue(&mut self, lock: LockId, limit: FencingToken) {
        while let Some(id) = self.table.first_queued(lock)
            && let State::Queued { wanted, wish } = self.table[id].state
        {
            // Rule 28. The disk is reserving more, and the claim is served then.
            if wanted > limit && matches!(self.term.limit, Limit::Reserved(_)) {
                return;
            }
            // Rule 15.
            if self.votes_by_proxy(lock) {
                if self.table[lock].queue().is_some_and(|queue| !queue.placed.is_empty()) {
                    return self.inquire_of_younger(lock, id);
                }
                let (floor, ceiling) = self.offer(id, wanted, limit);
                self.give_proxy(id, floor, ceiling);
                continue;
            }
            // Rule 27.
            self.recall_proxies(lock);
            let slot = match self.free_slot(id, wish) {
                Ok(slot) => slot,
                Err(Obstacle::Waiter(rival)) => {
                    self.inquire(rival);
                    return;
                }
                Err(Obstacle::Other) => return self.inquire_of_younger(lock, id),
            };
            let decision = self.vote(id, slot, wanted, limit);
            self.sessions.tell(self.table[id].request, decision);
            if self.table[id].locks().nth(1).is_some() {
                self.table.touch(id);
            }
        }
    }

    /// Rules 9, 23 and 24: the slot that a waiter can have now.
    fn free_slot(&self, id: ClaimId, wish: Option<u16>) -> Result<u16, Obstacle> {
        let (table, claim) = (&self.table, &self.table[id]);
        let slot = match (claim.mode, table[claim.lock].queue()) {
            (Mode::Permit(_), None) => wish.unwrap_or(0),
            (Mode::Permit(permits), Some(queue)) => {
                if let Some(rival) = wish.and_then(|slot| queue.at((claim.mode, slot)).next())
                    && !table[rival].is_ahead_of(claim.key())
                {
                    return Err(Obstacle::Waiter(rival));
                }
                queue.free_slot(permits, wish.unwrap_or(0)).ok_or(Obstacle::Other)?
            }
            _ => 0,
        };
        let is_first = claim
            .locks()
            .all(|lock| table.first_queued(lock) == Some(id) && self.has_one_chair(lock));
        let is_free = is_first && table.conflicts(id, (claim.mode, slot)).next().is_none();
        if is_free { Ok(slot) } else { Err(Obstacle::Other) }
    }

    /// Rule 11: the floor and the ceiling for a waiter.
    fn offer(
        &self,
        id: ClaimId,
        wanted: FencingToken,
        limit: FencingToken,
    ) -> (FencingToken, FencingToken) {
        let floor = self.table.floor_of(id);
        let ceiling = floor.max(wanted).saturating_add(HEADROOM).min(limit);
        (floor, ceiling.max(self.table[id].ceiling))
    }

    fn vote(
        &mut self,
        id: ClaimId,
        slot: u16,
        wanted: FencingToken,
        limit: FencingToken,
    ) -> Decision {
        let (floor, ceiling) = self.offer(id, wanted, limit);
        self.table.update(id, |claim| {
            (claim.state, claim.slot, claim.ceiling) = (State::Voted { wanted }, slot, ceiling);
        });
        let needs_chair =
            self.table[id].locks().any(|it| self.proxies.has_any(&self.table[it].name));
        let vote = Vote { floor, ceiling, slot, needs_chair };
        Decision::Vote { yields: self.table[id].yields, vote }
    }

    fn recall_proxies(&mut self, lock: LockId) -> Option<Nanos> {
        self.proxies.recall(&self.table[lock].name, &mut self.sessions)
    }

    fn inquire_of_younger(&mut self, lock: LockId, id: ClaimId) {
        for rival in self.younger_with_votes(lock, id).collect::<Vec<_>>() {
            self.inquire(rival);
        }
    }

    /// Rule 10. Returns until when the claim can enter with the vote, if it is a waiter.
    pub(super) fn inquire(&mut self, id: ClaimId) -> Option<Nanos> {
        let claim = &self.table[id];
        match claim.state {
            State::Voted { .. } => {
                let elects_until = self.sessions.elects_until(claim.request.into());
                self.sessions.tell_claim(claim, Decision::Inquiry { yields: claim.yields });
                self.table.update(id, |claim| claim.state = State::Inquired { elects_until });
                Some(elects_until)
            }
            State::Inquired { elects_until } => Some(elects_until),
            _ => None,
        }
    }

    pub(super) fn younger_with_votes(
        &self,
        lock: LockId,
        id: ClaimId,
    ) -> impl Iterator<Item = ClaimId> {
        let younger = (Excluded(self.table[id].key()), Unbounded);
        let queue = self.table[lock].queue().into_iter();
        queue.flat_map(move |queue| queue.voted.range(younger).map(|(_, &id)| id))
    }
}
