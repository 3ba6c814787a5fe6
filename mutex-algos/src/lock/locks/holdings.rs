//! The leases of a node's holders: written by the node's task, and read by the application's.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use protocol_net::monotonic;
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::lease_quorum::nanos;
use crate::named::Ticket;

#[derive(Debug, Default)]
pub(super) struct Holdings(Mutex<Tables>);

/// A node may have millions of holders, of which few are broken or awaited.
#[derive(Debug, Default)]
struct Tables {
    /// When each lease ends, in nanoseconds.
    ends: BTreeMap<Ticket, u64>,
    broken: BTreeSet<Ticket>,
    awaited: BTreeMap<Ticket, Arc<Notify>>,
}

impl Holdings {
    pub(super) fn grant(&self, ticket: Ticket, until: Duration) {
        self.tables().ends.insert(ticket, nanos(until));
    }

    /// The application may have seen a lease end a moment ago, and that must stay true.
    pub(super) fn renew(&self, tickets: RangeInclusive<Ticket>, until: Duration) {
        let (mut tables, now, until) = (self.tables(), nanos(monotonic()), nanos(until));
        let held = tables.ends.range_mut(tickets.clone()).filter(|(_, end)| now < **end);
        held.for_each(|(_, end)| *end = until);
        tables.notify(tickets);
    }

    pub(super) fn lose(&self, ticket: Ticket, was_broken: bool) {
        let mut tables = self.tables();
        if tables.ends.remove(&ticket).is_some() && was_broken {
            tables.broken.insert(ticket);
        }
        tables.notify(ticket..=ticket);
    }

    pub(super) fn lose_all(&self) {
        let mut tables = self.tables();
        tables.ends.clear();
        tables.notify(0..=Ticket::MAX);
    }

    pub(super) fn forget(&self, ticket: Ticket) {
        let mut tables = self.tables();
        tables.ends.remove(&ticket);
        tables.broken.remove(&ticket);
        tables.awaited.remove(&ticket);
    }

    pub(super) fn was_broken(&self, ticket: Ticket) -> bool {
        self.tables().broken.contains(&ticket)
    }

    /// When the lease ends, unless it is over.
    pub(super) fn until(&self, ticket: Ticket) -> Option<Duration> {
        let tables = self.tables();
        tables
            .ends
            .get(&ticket)
            .map(|&end| Duration::from_nanos(end))
            .filter(|&it| monotonic() < it)
    }

    /// Waits until the end of the lease is one that `is_news`, or the lock is lost.
    pub(super) async fn lease_end(
        &self,
        ticket: Ticket,
        is_news: impl Fn(Duration) -> bool,
    ) -> Option<Duration> {
        let changed = Arc::clone(self.tables().awaited.entry(ticket).or_default());
        loop {
            let changed = changed.notified();
            let until = self.until(ticket)?;
            if is_news(until) {
                return Some(until);
            }
            // The node may be on a runtime that is stalled, and would then not report the loss.
            let _ = timeout(until.saturating_sub(monotonic()), changed).await;
        }
    }

    fn tables(&self) -> MutexGuard<'_, Tables> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Tables {
    fn notify(&self, tickets: RangeInclusive<Ticket>) {
        self.awaited.range(tickets).for_each(|(_, changed)| changed.notify_waiters());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_that_has_ended_is_not_held_and_cannot_be_renewed() {
        let holdings = Holdings::default();
        holdings.grant(0, monotonic());
        holdings.grant(1, monotonic() + Duration::from_hours(1));
        let later = monotonic() + Duration::from_hours(2);
        holdings.renew(0..=1, later);
        assert_eq!([0, 1].map(|ticket| holdings.until(ticket)), [None, Some(later)]);
    }

    #[tokio::test]
    async fn a_loss_is_noticed_even_if_the_node_does_not_report_it() {
        let holdings = Holdings::default();
        holdings.grant(0, monotonic() + Duration::from_millis(20));
        tokio::select! {
            biased;
            () = tokio::time::sleep(Duration::from_secs(30)) => panic!("it still waits"),
            until = holdings.lease_end(0, |_| false) => assert_eq!(until, None),
        }
    }
}
