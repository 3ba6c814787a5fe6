//! Who gets a vote, and who an inquiry: rules 9 to 13, 23 and 24.

use alloc::vec::Vec;
use core::ops::Bound::{Excluded, Unbounded};

use protocol_core::NodeId;

use super::claim::{Mode, State};
use super::table::{ClaimId, Claims, LockId};
use super::{Mandate, Votes};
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
    /// Makes the decisions that are due on the locks that were touched, and forgets those that are idle. A
    /// vote for the node that is `elected` without it is not worth a message.
    pub(super) fn decide(&mut self, elected: Option<NodeId>, out: &mut Effects<'_>) {
        let mandate = self.mandate(out);
        while let Some(lock) = self.table.next_touched() {
            if let Some(mandate) = mandate {
                self.confirm_holders(lock, out);
                self.serve_queue(lock, mandate, elected);
            }
            if self.watches.contains(&self.table[lock].name) {
                self.report_leader(&self.table[lock].name.clone(), out);
            }
            self.table.forget_if_idle(lock);
        }
    }

    /// Sends a waiter's vote again, with the ceiling that it wants now.
    pub(super) fn repeat_vote(&mut self, id: ClaimId, out: &Effects<'_>) {
        if let (State::Voted { wanted }, Some(mandate)) = (self.table[id].state, self.mandate(out))
        {
            let decision = self.vote(id, self.table[id].slot, wanted, mandate);
            self.sessions.tell_claim(&self.table[id], decision);
        }
    }

    /// Rule 25.
    pub(super) fn report_leader(&mut self, name: &Name, out: &Effects<'_>) {
        if self.mandate(out).is_none() {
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
            // The other readers wait for the same rivals.
            if wait.is_some() && self.table[id].mode == Mode::Shared {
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
    fn serve_queue(&mut self, lock: LockId, mandate: Mandate, elected: Option<NodeId>) {
        while let Some(id) = self.table.first_queued(lock)
            && let State::Queued { wanted, wish } = self.table[id].state
        {
            let slot = match self.free_slot(id, wish) {
                Ok(slot) => slot,
                Err(Obstacle::Waiter(rival)) => {
                    self.inquire(rival);
                    return;
                }
                Err(Obstacle::Other) => {
                    let younger: Vec<_> = self.younger_with_votes(lock, id).collect();
                    return younger.into_iter().for_each(|rival| _ = self.inquire(rival));
                }
            };
            let (decision, claim) = (self.vote(id, slot, wanted, mandate), &self.table[id]);
            if elected == Some(claim.request.node) && self.is_plain(id) {
                self.sessions.tell_later(claim.request, decision);
            } else {
                self.sessions.tell(claim.request, decision);
            }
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
        let is_first = claim.locks().all(|lock| table.first_queued(lock) == Some(id));
        let is_free = is_first && table.conflicts(id, (claim.mode, slot)).next().is_none();
        if is_free { Ok(slot) } else { Err(Obstacle::Other) }
    }

    /// Rule 11.
    fn vote(&mut self, id: ClaimId, slot: u16, wanted: FencingToken, mandate: Mandate) -> Decision {
        let floor = self.table.floor_of(id);
        let ceiling = floor.max(wanted).saturating_add(HEADROOM).min(mandate.limit);
        let ceiling = ceiling.max(self.table[id].ceiling);
        self.table.update(id, |claim| {
            (claim.state, claim.slot, claim.ceiling) = (State::Voted { wanted }, slot, ceiling);
        });
        Decision::Vote { yields: self.table[id].yields, vote: Vote { floor, ceiling, slot } }
    }

    /// Rule 10. Returns until when the claim can enter with the vote, if it is a waiter.
    fn inquire(&mut self, id: ClaimId) -> Option<Nanos> {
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

    /// Whether it is for one lock, alone. Only then does rule 15 know who is next.
    pub(super) fn is_plain(&self, id: ClaimId) -> bool {
        self.table[id].mode == Mode::Exclusive && self.table[id].locks().nth(1).is_none()
    }
}
