//! The leases of a node's holders: written by the node's task, and read by the application's.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use protocol_net::monotonic;
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::named::Ticket;

#[derive(Debug, Default)]
pub(super) struct Holdings(Mutex<BTreeMap<Ticket, Holding>>);

#[derive(Debug)]
struct Holding {
    until: Duration,
    was_broken: bool,
    /// Made when a task first waits for a change.
    changed: Option<Arc<Notify>>,
}

impl Holdings {
    pub(super) fn grant(&self, ticket: Ticket, until: Duration) {
        self.all().insert(ticket, Holding { until, was_broken: false, changed: None });
    }

    /// The application may have seen a lease end a moment ago, and that must stay true.
    pub(super) fn renew(&self, tickets: RangeInclusive<Ticket>, until: Duration) {
        let (mut all, now) = (self.all(), monotonic());
        let held = all.range_mut(tickets).filter(|(_, holding)| now < holding.until);
        held.for_each(|(_, holding)| holding.end_at(until));
    }

    pub(super) fn lose(&self, ticket: Ticket, was_broken: bool) {
        if let Some(holding) = self.all().get_mut(&ticket) {
            holding.was_broken |= was_broken;
            holding.end_at(Duration::ZERO);
        }
    }

    pub(super) fn lose_all(&self) {
        self.all().values_mut().for_each(|holding| holding.end_at(Duration::ZERO));
    }

    pub(super) fn forget(&self, ticket: Ticket) {
        self.all().remove(&ticket);
    }

    pub(super) fn was_broken(&self, ticket: Ticket) -> bool {
        self.all().get(&ticket).is_some_and(|holding| holding.was_broken)
    }

    /// When the lease ends, unless it is over.
    pub(super) fn until(&self, ticket: Ticket) -> Option<Duration> {
        self.all().get(&ticket).map(|holding| holding.until).filter(|&until| monotonic() < until)
    }

    /// Waits until the end of the lease is one that `is_news`, or the lock is lost.
    pub(super) async fn lease_end(
        &self,
        ticket: Ticket,
        is_news: impl Fn(Duration) -> bool,
    ) -> Option<Duration> {
        let changed = Arc::clone(self.all().get_mut(&ticket)?.changed.get_or_insert_default());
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

    fn all(&self) -> MutexGuard<'_, BTreeMap<Ticket, Holding>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Holding {
    fn end_at(&mut self, until: Duration) {
        self.until = until;
        self.changed.as_ref().inspect(|changed| changed.notify_waiters());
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
        holdings.renew(0..=1, Duration::MAX);
        assert_eq!([0, 1].map(|ticket| holdings.until(ticket)), [None, Some(Duration::MAX)]);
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
