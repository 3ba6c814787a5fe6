//! The proxies that a voter has given: rules 15 and 27.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use core::ops::RangeInclusive;

use super::sessions::Sessions;
use super::table::{ClaimId, LockId};
use super::{ClientId, Votes};
use crate::FencingToken;
use crate::lease_quorum::Nanos;
use crate::lease_quorum::session::{Decision, Proxy};
use crate::named::Name;

/// They are few, since a client keeps one only while it asks for that lock many times a second.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Proxies {
    all: BTreeMap<(Name, ClientId), Given>,
    latest_serial: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Given {
    serial: u64,
    ceiling: FencingToken,
    /// Once it is recalled: from when no waiter can enter with it, as in rule 13.
    elects_until: Option<Nanos>,
    /// It is from an earlier session, which may have had another chair.
    is_stale: bool,
}

impl Proxies {
    pub(super) fn has_any(&self, name: &Name) -> bool {
        !self.all.is_empty() && self.all.range(of(name)).next().is_some()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &(Name, ClientId)> {
        self.all.keys()
    }

    /// Takes note of one that an earlier run gave.
    pub(super) fn restore(&mut self, name: Name, client: ClientId) {
        self.all.insert((name, client), Given { is_stale: true, ..Given::default() });
    }

    pub(super) fn mark_stale(&mut self, client: ClientId) {
        let theirs = self.all.iter_mut().filter(|((_, holder), _)| *holder == client);
        theirs.for_each(|(_, given)| given.is_stale = true);
    }

    /// Returns until when a waiter can enter with one.
    pub(super) fn recall(&mut self, name: &Name, sessions: &mut Sessions) -> Option<Nanos> {
        if self.all.is_empty() {
            return None;
        }
        let recall = |(&(_, client), given): (&(Name, ClientId), &mut Given)| {
            if given.elects_until.is_none() && !given.is_stale {
                sessions.tell(client.request(0), Decision::Recall(name.clone()));
            }
            *given.elects_until.get_or_insert(sessions.elects_until(client))
        };
        self.all.range_mut(of(name)).map(recall).max()
    }
}

impl Votes {
    /// Whether the waiters for this lock are to get proxies, and no votes.
    pub(super) fn votes_by_proxy(&self, lock: LockId) -> bool {
        self.table.all_accept_proxies(lock)
            && self.term.gives_proxies
            && self.proxies.all.range(of(&self.table[lock].name)).all(|(_, given)| !given.is_stale)
    }

    /// Gives a waiter's client a proxy in place of its claim.
    pub(super) fn give_proxy(&mut self, id: ClaimId, floor: FencingToken, ceiling: FencingToken) {
        let claim = self.table.remove(id, FencingToken::default());
        let name = self.table[claim.lock].name.clone();
        self.proxies.latest_serial += 1;
        let serial = self.proxies.latest_serial;
        let given = self.proxies.all.entry((name.clone(), claim.request.into())).or_default();
        *given = Given { serial, ceiling: ceiling.max(given.ceiling), ..Given::default() };
        self.raise_highest(ceiling);
        let proxy = Proxy { floor, ceiling, serial };
        self.sessions.tell(claim.request, Decision::Proxy(Box::new((name, proxy))));
    }

    pub(super) fn on_surrender(&mut self, key: &(Name, ClientId), serial: u64, used: FencingToken) {
        if let Some(&given) = self.proxies.all.get(key).filter(|given| given.serial == serial) {
            self.proxies.all.remove(key);
            self.table.raise_floor_by_name(&key.0, used.min(given.ceiling));
        }
    }

    /// Ends the proxies from the client's earlier sessions. It may have used any of their tokens.
    pub(super) fn drop_stale_proxies(&mut self, client: ClientId) {
        let is_over = |key: &(Name, ClientId), given: &mut Given| key.1 == client && given.is_stale;
        for ((name, _), given) in self.proxies.all.extract_if(.., is_over) {
            self.table.raise_floor_by_name(&name, given.ceiling);
        }
    }
}

fn of(name: &Name) -> RangeInclusive<(Name, ClientId)> {
    (name.clone(), ClientId::MIN)..=(name.clone(), ClientId::MAX)
}
