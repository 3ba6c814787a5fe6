//! How a client keeps its sessions alive, replaces them, and lets them end: rules 2, 7 and 22.

use alloc::vec::Vec;

use super::Client;
use crate::lease_quorum::discovery::Discovery;
use crate::lease_quorum::effects::Effects;
use crate::lease_quorum::session::ClientOp;
use crate::lease_quorum::timer::ClientTimer;
use crate::lease_quorum::{MILLISECOND, Nanos};
use crate::named::Notice;

impl Client {
    /// Starts the heartbeats, and gives every voter a fresh chance.
    pub(super) fn activate(&mut self, out: &mut Effects<'_>) {
        if self.active_since.is_none() {
            self.active_since = Some(out.now);
            for link in &mut self.voters.links {
                (link.is_silent, link.admits_waiters) = (false, true);
            }
            self.beat_later(out);
        }
    }

    pub(super) fn beat_later(&self, out: &mut Effects<'_>) {
        out.wake_at(ClientTimer::Beat, out.now.saturating_add(self.voters.lease / 4));
    }

    pub(super) fn on_beat(&mut self, peers: &Discovery, out: &mut Effects<'_>) {
        let (now, lease) = (out.now, self.voters.lease);
        for link in &mut self.voters.links {
            if link.session.as_ref().is_some_and(|session| now - session.last_answer >= lease) {
                link.fall_silent();
            }
        }
        let is_idle = self.waiters.is_empty()
            && self.holders.is_empty()
            && self.observers.is_empty()
            && self.recent.is_empty();
        for voter in self.voters.all() {
            let session = &mut self.voters.links[voter].session;
            // The voter forgets it after a lease.
            session.take_if(|session| is_idle && session.stream.is_delivered());
            if session.is_some() || !is_idle {
                self.voters.send_heartbeat(voter, now);
            }
        }
        if is_idle && self.voters.links.iter().all(|link| link.session.is_none()) {
            self.active_since = None;
            return;
        }
        self.admit_waiters(now);
        let expects_group = self.voters.epoch.is_none() && peers.expects_group(now);
        for waiter in self.waiters.values_mut() {
            if expects_group {
                waiter.last_quorum_at = now;
            }
            waiter.on_beat(&mut self.voters, out);
        }
        self.observers.values_mut().for_each(|observer| observer.on_beat(&self.voters, out));
        let patience = self.time_to_answer();
        if self.voters.epoch.is_some() && patience < lease / 4 {
            out.wake_at(ClientTimer::Watchdog, now.saturating_add(patience));
        } else {
            self.on_watchdog(out);
        }
        self.beat_later(out);
    }

    pub(super) fn on_watchdog(&mut self, out: &mut Effects<'_>) {
        let is_late = |since| out.now - since >= self.time_to_answer();
        let late = self.voters.those(|link| link.owed_since.is_some_and(is_late));
        late.iter().for_each(|it| out.notify(Notice::Unanswered(self.voters.links[it].node)));
    }

    pub(super) fn note_answer(
        &mut self,
        voter: usize,
        echo: Nanos,
        recovering: Option<Nanos>,
        now: Nanos,
    ) {
        let is_timely = self.voters.is_fresh(Some(echo), now);
        let link = &mut self.voters.links[voter];
        link.owed_since = None;
        if is_timely && link.heard <= Some(echo) {
            (link.heard, link.recovering) = (Some(echo), recovering);
        }
    }

    /// Does what a later echo from the voter allows.
    pub(super) fn on_echo(&mut self, voter: usize, was_fresh: bool, out: &mut Effects<'_>) {
        let (lease, link) = (self.voters.lease, &mut self.voters.links[voter]);
        let Some((echo, session)) = link.echo().zip(link.session.as_mut()) else { return };
        // Each answer has an echo, but a pass over all holders is worth it only once for each heartbeat.
        if session.beat_at > session.renewed_with && echo >= session.renewed_with + lease / 32 {
            session.renewed_with = echo;
            self.holders.renew_all(&self.voters, out);
        }
        if self.voters.links.iter().any(|link| !link.admits_waiters) {
            self.admit_waiters(out.now);
        }
        if !was_fresh && self.voters.is_fresh(Some(echo), out.now) {
            for ticket in
                self.waiters.keys().chain(self.observers.keys()).copied().collect::<Vec<_>>()
            {
                self.advance(ticket, out);
            }
        }
    }

    /// Rule 22: starts a new session with the voter, and states everything in it.
    pub(super) fn reopen(&mut self, voter: usize, now: Nanos) {
        self.voters.open(voter, now);
        self.recent.disregard([voter].into_iter().collect());
        self.holders.resync(voter, &mut self.voters, now);
        for waiter in self.waiters.values_mut() {
            waiter.disregard(voter);
            waiter.ask(voter, &mut self.voters, now);
        }
        self.observers.values_mut().for_each(|it| it.watch(voter, &mut self.voters, now));
        self.voters.send(voter, ClientOp::Synced, now);
    }

    /// After this long without an answer to a heartbeat, the connection is suspect.
    fn time_to_answer(&self) -> Nanos {
        (self.voters.lease / 16).max(20 * MILLISECOND)
    }

    /// Rule 7.
    fn admit_waiters(&mut self, now: Nanos) {
        let is_within_lease = |time: Nanos| now - time < self.voters.lease;
        let responsive = self
            .voters
            .those(|link| link.heard.max(self.active_since).is_some_and(is_within_lease));
        let reaches_quorum = self.voters.could_elect(responsive);
        for voter in self.voters.all() {
            let admits = reaches_quorum && responsive.contains(voter);
            if core::mem::replace(&mut self.voters.links[voter].admits_waiters, admits) == admits {
                continue;
            }
            for waiter in self.waiters.values_mut() {
                if admits {
                    waiter.ask(voter, &mut self.voters, now);
                } else {
                    waiter.withdraw(voter, &mut self.voters, now);
                }
            }
        }
    }
}
