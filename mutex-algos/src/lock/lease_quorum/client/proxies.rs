//! The locks that a client takes often, and the proxies that it has for them: rules 26 and 27.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::mem;

use super::electorate::VoterSet;
use super::{Client, PATIENCE};
use crate::lease_quorum::Nanos;
use crate::lease_quorum::effects::Effects;
use crate::lease_quorum::session::{ClientOp, Proxy};
use crate::lease_quorum::timer::ClientTimer;
use crate::named::{Name, Ticket};

/// A client that takes more locks than this between two sweeps treats the rest as rare.
const MAX_RECENT: usize = 1024;

/// The locks that were taken with little delay, since the last sweep but one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Recent(BTreeMap<Name, Usage>);

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
struct Usage {
    /// Each with its voter.
    proxies: Vec<(usize, Proxy)>,
    /// The requests that may count on them. Those that have ended stay until the next sweep.
    users: Vec<Ticket>,
    /// Nobody has asked for the lock or entered since the last sweep.
    is_idle: bool,
}

impl Recent {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The proxies for a new request, if its lock is in frequent use.
    pub(super) fn on_request(&mut self, ticket: Ticket, name: &Name) -> Option<&[(usize, Proxy)]> {
        let usage = self.0.get_mut(name)?;
        usage.is_idle = false;
        usage.users.extend((!usage.proxies.is_empty()).then_some(ticket));
        Some(&usage.proxies)
    }

    pub(super) fn on_quick_entry(&mut self, name: &Name, out: &mut Effects<'_>) {
        if self.0.len() < MAX_RECENT {
            self.usage(name.clone(), out).is_idle = false;
        }
    }

    /// Rules 18 and 22: disregards the proxies of these voters.
    pub(super) fn disregard(&mut self, voters: VoterSet) {
        for usage in self.0.values_mut() {
            usage.proxies.retain(|&(voter, _)| !voters.contains(voter));
        }
    }

    fn usage(&mut self, name: Name, out: &mut Effects<'_>) -> &mut Usage {
        if self.is_empty() {
            sweep_later(out);
        }
        self.0.entry(name).or_default()
    }
}

impl Client {
    pub(super) fn on_proxy(
        &mut self,
        (ticket, voter): (Ticket, usize),
        (name, proxy): (Name, Proxy),
        out: &mut Effects<'_>,
    ) {
        let waiter =
            self.waiters.get_mut(&ticket).filter(|it| it.target.sole_name() == Some(&name));
        let usage = self.recent.usage(name, out);
        usage.proxies.retain(|&(other, _)| other != voter);
        usage.proxies.push((voter, proxy));
        if let Some(waiter) = waiter {
            waiter.take_proxy(voter, proxy);
            usage.users.push(ticket);
        }
    }

    /// The other voters soon have the same reason to recall theirs, so all are surrendered.
    pub(super) fn on_recall(&mut self, name: &Name, now: Nanos) {
        if let Some(usage) = self.recent.0.get_mut(name).map(mem::take) {
            self.surrender(name, &usage, now);
        }
    }

    /// Rule 27, for the locks that were not in use since the last sweep.
    pub(super) fn sweep_proxies(&mut self, out: &mut Effects<'_>) {
        let unused = self.recent.0.extract_if(.., |_, usage| {
            usage.users.retain(|it| self.waiters.contains_key(it) || self.holders.contains(*it));
            mem::replace(&mut usage.is_idle, true)
        });
        for (name, usage) in unused.collect::<Vec<_>>() {
            self.surrender(&name, &usage, out.now);
        }
        if !self.recent.is_empty() {
            sweep_later(out);
        }
    }

    pub(super) fn surrender_all(&mut self, now: Nanos) {
        for (name, usage) in mem::take(&mut self.recent.0) {
            self.surrender(&name, &usage, now);
        }
    }

    /// Rule 27. The voter hears of the requests first, so it votes for nobody else meanwhile.
    fn surrender(&mut self, name: &Name, Usage { proxies, users, .. }: &Usage, now: Nanos) {
        for &(voter, Proxy { serial, .. }) in proxies {
            for &ticket in users {
                match self.waiters.get_mut(&ticket) {
                    Some(waiter) => waiter.drop_proxy(voter, &mut self.voters, now),
                    None => self.holders.drop_proxy((ticket, voter), &mut self.voters, now),
                }
            }
            let (name, used) = (name.clone(), self.highest_token);
            self.voters.send(voter, ClientOp::Surrender { name, serial, used }, now);
        }
    }
}

fn sweep_later(out: &mut Effects<'_>) {
    out.wake_at(ClientTimer::Proxies, out.now.saturating_add(PATIENCE));
}
