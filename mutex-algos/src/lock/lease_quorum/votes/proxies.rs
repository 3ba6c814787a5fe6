//! The proxies that a voter has given: rules 15 and 27.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

use super::sessions::Sessions;
use super::table::{ClaimId, LockId};
use super::{ClientId, Votes};
use crate::FencingToken;
use crate::lease_quorum::Nanos;
use crate::lease_quorum::session::{Decision, Proxy};
use crate::named::{Name, Permits};

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Proxies {
    by_client: BTreeMap<ClientId, BTreeMap<Name, Given>>,
    by_name: BTreeMap<Name, BTreeSet<(Phase, ClientId)>>,
    latest_serial: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Given {
    phase: Phase,
    serial: u64,
    ceiling: FencingToken,
    /// Those of the claim that it was given for.
    permits: Option<Permits>,
}

/// Each time is that from which no waiter can enter with the proxy, as in rule 13.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Phase {
    #[default]
    InForce,
    Recalled(Nanos),
    /// It is from an earlier session, which may have had another chair.
    Stale(Nanos),
}

impl Proxies {
    pub(super) fn has_any(&self, name: &Name) -> bool {
        self.by_name.contains_key(name)
    }

    pub(super) fn names_of(&self, client: ClientId) -> impl Iterator<Item = &Name> {
        self.by_client.get(&client).into_iter().flat_map(BTreeMap::keys)
    }

    /// The kind of lock that the name is in frequent use as, if it is.
    #[expect(clippy::option_option, reason = "a plain lock has no permits")]
    pub(super) fn permits_in_use(&self, name: &Name) -> Option<Option<Permits>> {
        self.first_in_force(name).map(|client| self.by_client[&client][name].permits)
    }

    /// Returns until when a waiter can enter with one.
    pub(super) fn recall(&mut self, name: &Name, sessions: &mut Sessions) -> Option<Nanos> {
        while let Some(client) = self.first_in_force(name) {
            sessions.tell(client.request(0), Decision::Recall(name.clone()));
            self.update(client, name, |it| {
                it.phase = Phase::Recalled(sessions.elects_until(client));
            });
        }
        let all = self.by_name.get(name)?;
        let last_recalled = all.range(..(Phase::Stale(0), ClientId::MIN)).next_back();
        last_recalled.into_iter().chain(all.last()).filter_map(|it| it.0.elects_until()).max()
    }

    /// Also takes note of one that an earlier run gave.
    pub(super) fn mark_stale(&mut self, client: ClientId, name: &Name, sessions: &Sessions) {
        self.update(client, name, |given| {
            let time = given.phase.elects_until().unwrap_or(sessions.elects_until(client));
            given.phase = Phase::Stale(time);
        });
    }

    fn first_in_force(&self, name: &Name) -> Option<ClientId> {
        let &(phase, client) = self.by_name.get(name)?.first()?;
        (phase == Phase::InForce).then_some(client)
    }

    /// Changes a proxy, or adds it.
    fn update(&mut self, client: ClientId, name: &Name, change: impl FnOnce(&mut Given)) {
        let given = self.by_client.entry(client).or_default().entry(name.clone()).or_default();
        let index = self.by_name.entry(name.clone()).or_default();
        index.remove(&(given.phase, client));
        change(given);
        index.insert((given.phase, client));
    }

    fn remove_if(
        &mut self,
        client: ClientId,
        name: &Name,
        is_over: impl FnOnce(&Given) -> bool,
    ) -> Option<Given> {
        let (theirs, index) = self.by_client.get_mut(&client).zip(self.by_name.get_mut(name))?;
        let given = theirs.get(name).copied().filter(is_over)?;
        theirs.remove(name);
        index.remove(&(given.phase, client));
        if theirs.is_empty() {
            self.by_client.remove(&client);
        }
        if index.is_empty() {
            self.by_name.remove(name);
        }
        Some(given)
    }
}

impl Votes {
    /// Whether the waiters for this lock are to get proxies, and no votes.
    pub(super) fn votes_by_proxy(&self, lock: LockId) -> bool {
        self.table.all_accept_proxies(lock) && self.term.gives_proxies && self.has_one_chair(lock)
    }

    /// Whether all proxies for this lock follow the chair of the present epoch.
    pub(super) fn has_one_chair(&self, lock: LockId) -> bool {
        let last = self.proxies.by_name.get(&self.table[lock].name).and_then(BTreeSet::last);
        !matches!(last, Some((Phase::Stale(_), _)))
    }

    /// Gives a waiter's client a proxy in place of its claim.
    pub(super) fn give_proxy(&mut self, id: ClaimId, floor: FencingToken, ceiling: FencingToken) {
        let claim = self.table.remove(id, FencingToken::default());
        let (name, permits) = (self.table[claim.lock].name.clone(), claim.mode.permits());
        self.proxies.latest_serial += 1;
        let serial = self.proxies.latest_serial;
        self.proxies.update(claim.request.into(), &name, |it| {
            *it =
                Given { phase: Phase::InForce, serial, ceiling: ceiling.max(it.ceiling), permits };
        });
        self.raise_highest(ceiling);
        let proxy = Proxy { floor, ceiling, serial };
        self.sessions.tell(claim.request, Decision::Proxy(Box::new((name, proxy))));
    }

    pub(super) fn on_surrender(
        &mut self,
        (client, name): (ClientId, &Name),
        serial: u64,
        used: FencingToken,
    ) {
        if let Some(given) = self.proxies.remove_if(client, name, |it| it.serial == serial) {
            self.on_end_of_proxy(name, used.min(given.ceiling));
        }
    }

    pub(super) fn mark_proxies_stale(&mut self, client: ClientId) {
        for name in self.proxies.names_of(client).cloned().collect::<Vec<_>>() {
            self.proxies.mark_stale(client, &name, &self.sessions);
        }
    }

    /// The client may have used any of their tokens.
    pub(super) fn drop_stale_proxies(&mut self, client: ClientId) {
        for name in self.proxies.names_of(client).cloned().collect::<Vec<_>>() {
            let is_stale = |given: &Given| matches!(given.phase, Phase::Stale(_));
            if let Some(given) = self.proxies.remove_if(client, &name, is_stale) {
                self.on_end_of_proxy(&name, given.ceiling);
            }
        }
    }

    /// With the last proxy, the votes that need the chair are taken back. Those that follow do not.
    fn on_end_of_proxy(&mut self, name: &Name, used: FencingToken) {
        self.table.raise_floor_by_name(name, used);
        let Some(lock) = self.table.find_lock(name).filter(|_| !self.proxies.has_any(name)) else {
            return;
        };
        let voted = self.table[lock].queue().into_iter().flat_map(|it| it.voted.values().copied());
        for id in voted.chain(self.table[lock].any_claim()).collect::<Vec<_>>() {
            self.inquire(id);
        }
    }
}

impl Phase {
    fn elects_until(self) -> Option<Nanos> {
        match self {
            Self::InForce => None,
            Self::Recalled(time) | Self::Stale(time) => Some(time),
        }
    }
}
