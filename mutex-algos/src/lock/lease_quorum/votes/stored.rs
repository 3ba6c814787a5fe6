//! The votes that a clean stop keeps: rule 14. These are stored formats, and their times count from the stop.

use alloc::vec::Vec;

use super::claim::{Mode, State};
use super::sessions::Session;
use super::table::ClaimId;
use super::{ClientId, Votes};
use crate::FencingToken;
use crate::lease_quorum::effects::Effects;
use crate::lease_quorum::timer::VotesTimer;
use crate::lease_quorum::{Nanos, nanos};
use crate::named::{Name, Names, RequestId, Target, Ticket};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(in crate::lock::lease_quorum) struct StoredVotes {
    /// The wall time.
    pub(in crate::lock::lease_quorum) stopped_at: Nanos,
    sessions: Vec<StoredSession>,
    broken: Vec<RequestId>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct StoredSession {
    client: ClientId,
    number: u64,
    lease: Nanos,
    left: Nanos,
    claims: Vec<StoredClaim>,
    proxies: Vec<Name>,
}

/// A holder, or a waiter with the vote.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct StoredClaim {
    ticket: Ticket,
    stamp: u64,
    target: Target,
    slot: u16,
    /// That of a leader's value.
    version: u64,
    /// A holder's token, and the time since it entered.
    held: Option<(FencingToken, Nanos)>,
}

impl StoredVotes {
    pub(super) fn of(votes: &Votes, out: &Effects<'_>) -> Self {
        let sessions = votes.sessions.all.iter().map(|(&client, session)| {
            let placed = votes.table.claims_of(client).filter(|&id| !votes.table[id].is_queued());
            StoredSession {
                client,
                number: session.number,
                lease: session.lease,
                left: session.expires.saturating_sub(out.now),
                claims: placed.map(|id| StoredClaim::of(votes, id, out.now)).collect(),
                proxies: votes.proxies.names_of(client).cloned().collect(),
            }
        });
        Self {
            stopped_at: nanos(out.wall),
            sessions: sessions
                .filter(|it| !it.claims.is_empty() || !it.proxies.is_empty())
                .collect(),
            broken: votes.broken.keys().copied().collect(),
        }
    }

    /// The time since the stop is unknown, so it counts as none. The floors are above the old ceilings.
    pub(super) fn restore(&self, votes: &mut Votes, out: &mut Effects<'_>) {
        for &StoredSession { client, number, lease, left, ref claims, ref proxies } in
            &self.sessions
        {
            let expires = out.now.saturating_add(left);
            votes
                .sessions
                .all
                .insert(client, Session { number, lease, expires, open: None }.into());
            out.wake_at(VotesTimer::Expiry(client), expires);
            for claim in claims {
                claim.restore(client, votes, out.now);
            }
            for name in proxies {
                votes.proxies.mark_stale(client, name, &votes.sessions);
            }
        }
        self.broken.iter().for_each(|&request| votes.refuse(request, out));
    }
}

impl StoredClaim {
    fn of(votes: &Votes, id: ClaimId, now: Nanos) -> Self {
        let claim = &votes.table[id];
        let names = Names(claim.locks().map(|lock| votes.table[lock].name.clone()).collect());
        let target = match (claim.mode, claim.value(), names.0[0].clone()) {
            (Mode::Shared, _, name) => Target::Read(name),
            (Mode::Permit(permits), _, name) => Target::Permit(name, permits),
            (_, Some((value, _)), _) => Target::Leadership(names, value.clone()),
            (_, None, _) => Target::All(names),
        };
        let held = match claim.state {
            State::Holding { token, since, .. } => Some((token, now.wrapping_sub(since))),
            _ => None,
        };
        let version = claim.value().map_or(0, |&(_, version)| version);
        let (ticket, stamp, slot) = (claim.request.ticket, claim.stamp, claim.slot);
        Self { ticket, stamp, target, slot, version, held }
    }

    fn restore(&self, client: ClientId, votes: &mut Votes, now: Nanos) {
        let state = match self.held {
            Some((token, held_for)) => {
                State::Holding { token, since: now.wrapping_sub(held_for), is_confirmed: true }
            }
            None => State::Voted { wanted: FencingToken::default() },
        };
        let id = votes.table.insert((self.stamp, client.request(self.ticket)), &self.target, state);
        votes.table.update(id, |claim| {
            (claim.slot, claim.is_stale) = (self.slot, true);
            claim.set_value(&self.target, self.version);
        });
    }
}
