//! What each operation of a client does to a voter's claims: rules 8, 10 and 11.

use alloc::vec::Vec;

use super::claim::{Place, State};
use super::table::ClaimId;
use super::{ClientId, Votes};
use crate::FencingToken;
use crate::lease_quorum::effects::Effects;
use crate::lease_quorum::session::{ClientOp, Decision, Holding, Waiting};
use crate::named::{RequestId, Target};

impl Votes {
    pub(super) fn apply(&mut self, client: ClientId, op: ClientOp, out: &mut Effects<'_>) {
        match op {
            ClientOp::Claim(ticket, target, waiting) => {
                self.on_claim(client.request(ticket), &target, waiting, out);
            }
            ClientOp::Announce(ticket, target, holding) => {
                self.on_announce(client.request(ticket), &target, holding, out);
            }
            ClientOp::Release { ticket, held } => {
                self.on_release(client.request(ticket), held, out);
            }
            ClientOp::Surrender { name, serial, used } => {
                self.on_surrender((client, &name), serial, used);
            }
            ClientOp::Watch(ticket, name) => {
                self.watches.add(client.request(ticket), &name, &mut self.sessions);
                self.report_leader(&name);
            }
            ClientOp::Unwatch(ticket) => self.watches.remove(client.request(ticket)),
            ClientOp::Synced => {
                let stale = self.table.claims_of(client).filter(|&id| self.table[id].is_stale);
                for id in stale.collect::<Vec<_>>() {
                    self.drop_claim(id);
                }
                self.drop_stale_proxies(client);
            }
        }
        self.decide(out);
    }

    /// Ends a claim that may have used any token of its vote, and tells its client.
    pub(super) fn drop_claim(&mut self, id: ClaimId) {
        let claim = self.table.remove(id, self.table[id].ceiling);
        self.sessions.tell_claim(&claim, Decision::Dropped { yields: claim.yields });
    }

    fn on_claim(
        &mut self,
        request: RequestId,
        target: &Target,
        Waiting { stamp, wanted, wish, yields, wants_position, accepts_proxy }: Waiting,
        out: &mut Effects<'_>,
    ) {
        self.latest_stamp = self.latest_stamp.max(stamp);
        let queued = State::Queued { wanted, wish };
        let id = match self.table.find(request) {
            Some(id) => id,
            None if let Some(mismatch) = self.mismatch(target) => {
                return self.sessions.tell(request, mismatch);
            }
            None => self.table.insert((stamp, request), target, queued),
        };
        let claim = &self.table[id];
        // A client disregards the votes of its earlier sessions.
        let has_yielded = claim.is_stale || claim.yields != yields;
        match claim.state {
            State::Holding { .. } => return,
            State::Queued { .. } if claim.state == queued && !has_yielded => {}
            State::Voted { .. } if !has_yielded => {
                self.table.update(id, |claim| claim.state = State::Voted { wanted });
                self.repeat_vote(id, out);
            }
            State::Inquired { .. } if !has_yielded => {}
            _ => self.table.update(id, |claim| {
                (claim.state, claim.yields, claim.is_stale) = (queued, yields, false);
                claim.ceiling = FencingToken::default();
            }),
        }
        let accepts_proxy = accepts_proxy && !wants_position && target.names().len() == 1;
        if self.table[id].accepts_proxy != accepts_proxy {
            self.table.update(id, |claim| claim.accepts_proxy = accepts_proxy);
        }
        self.table.touch(id);
        if wants_position {
            self.decide(out);
            if self.table[id].is_queued() {
                self.sessions.tell(request, self.position(id, out));
            }
        }
    }

    /// Rule 23: the refusal, if one of the target's names is in use in a way that does not go with it.
    fn mismatch(&mut self, target: &Target) -> Option<Decision> {
        let (name, in_use) = target.names().iter().find_map(|name| {
            let claim = self.table.find_lock(name).and_then(|lock| self.table[lock].any_claim());
            let claimed = claim.map(|claim| self.table[claim].mode.permits());
            let in_use = claimed.or_else(|| self.proxies.permits_in_use(name))?;
            (in_use != target.permits()).then_some((name, in_use))
        })?;
        // Their clients may be done with the name.
        self.proxies.recall(name, &mut self.sessions);
        Some(Decision::Mismatch(name.clone(), in_use))
    }

    fn on_announce(
        &mut self,
        request: RequestId,
        target: &Target,
        Holding { token, slot, held_for, version }: Holding,
        out: &Effects<'_>,
    ) {
        let (since, is_broken) =
            (out.now.wrapping_sub(held_for), self.broken.contains_key(&request));
        let holding = State::Holding { token, since, is_confirmed: is_broken };
        let id = self.table.find(request);
        let id = id.unwrap_or_else(|| self.table.insert((0, request), target, holding));
        self.table.update(id, |claim| {
            (claim.state, claim.slot) = (holding, slot);
            (claim.is_stale, claim.accepts_proxy) = (false, false);
            claim.set_value(target, version);
            // Not every voter has seen its stamp, and all should list the holders in one order.
            claim.stamp = 0;
        });
        if is_broken {
            self.sessions.tell(request, Decision::Broken);
        }
        self.table.touch(id);
        let place = self.table[id].place();
        if self.table.conflicts(id, place).any(|other| self.table[other].token() > Some(token)) {
            return self.drop_claim(id);
        }
        self.note_entry(id, place, token, out);
    }

    fn on_release(
        &mut self,
        request: RequestId,
        held: Option<(FencingToken, u16)>,
        out: &Effects<'_>,
    ) {
        let Some(id) = self.table.find(request) else { return };
        if let Some((token, slot)) = held {
            self.note_entry(id, (self.table[id].mode, slot), token, out);
        }
        self.table.remove(id, FencingToken::default());
    }

    /// Rules 8 and 11. A higher token shows that an earlier holder has left, even if its release was lost. No
    /// token above the voter's limit is taken on trust.
    fn note_entry(&mut self, id: ClaimId, place: Place, token: FencingToken, out: &Effects<'_>) {
        let limit = self.token_limit(out).unwrap_or_default();
        self.table.raise_floor(id, token.min(limit.max(self.table[id].ceiling)));
        let has_left = |&other: &ClaimId| self.table[other].token().is_some_and(|it| it < token);
        let earlier = self.table.conflicts(id, place).filter(has_left);
        for request in earlier.map(|other| self.table[other].request).collect::<Vec<_>>() {
            // A multi-lock is listed once for each lock that the two share.
            if let Some(other) = self.table.find(request) {
                self.drop_claim(other);
            }
        }
    }
}
