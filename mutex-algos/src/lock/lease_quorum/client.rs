//! All requests of one node, and its sessions with the voters: rules 1 to 7, 18, 26 and 27.

mod electorate;
mod heartbeat;
mod holders;
mod link;
mod observer;
mod proxies;
mod waiter;

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::mem;
use core::time::Duration;

use lamport_clock::{HybridClock, Timestamp};
use protocol_core::NodeId;

use self::electorate::Electorate;
use self::holders::Holders;
use self::observer::Observer;
use self::proxies::Recent;
use self::waiter::{Election, Waiter};
use super::discovery::Discovery;
use super::effects::Effects;
use super::membership::Epoch;
use super::session::{Answer, Body, ClientOp, Decision, VoterOp};
use super::timer::ClientTimer;
use super::{Config, MILLISECOND, Membership, Nanos};
use crate::error::expect;
use crate::named::{Denial, Event, Name, RequestId, Target, Ticket, Value, Wait};
use crate::{Error, FencingToken};

/// Stamps only order the queue, so any clock will do that leaves room to rise.
const MAX_AHEAD: Duration = Duration::from_hours(100 * 365 * 24);

/// How long a request keeps to the voters that it asked first. A shorter wait or critical section costs no
/// more messages.
const PATIENCE: Nanos = 10 * MILLISECOND;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Client {
    clock: HybridClock<()>,
    voters: Electorate,
    waiters: BTreeMap<Ticket, Box<Waiter>>,
    holders: Holders,
    observers: BTreeMap<Ticket, Observer>,
    /// The requests that have not told every voter of their state, and when they will.
    young: BTreeMap<Ticket, Nanos>,
    is_young_timer_set: bool,
    recent: Recent,
    /// The highest with which a request has entered by a proxy.
    highest_token: FencingToken,
    /// When the heartbeats began, or turned to the present voters. `None` while the client is idle.
    active_since: Option<Nanos>,
}

impl Client {
    pub(super) fn new(config: &Config, run: u64) -> Self {
        let (waiters, holders, observers, young, is_young_timer_set, active_since) =
            Default::default();
        Self {
            clock: HybridClock::new((), ()).with_max_ahead(MAX_AHEAD),
            voters: Electorate::unknown(config, run),
            waiters,
            holders,
            observers,
            young,
            is_young_timer_set,
            recent: Recent::default(),
            highest_token: FencingToken::default(),
            active_since,
        }
    }

    pub(super) fn epoch(&self) -> Option<Epoch> {
        self.voters.epoch
    }

    pub(super) fn request_id(&self, ticket: Ticket, node: NodeId) -> RequestId {
        RequestId { node, run: self.voters.run, ticket }
    }

    pub(super) fn acquire(
        &mut self,
        (ticket, target, wait): (Ticket, Target, Wait),
        out: &mut Effects<'_>,
    ) -> Result<(), Error> {
        self.check_unused(ticket)?;
        let stamp = self.clock.tick_at(out.wall)?.counter();
        if let Err(denial) = self.voters.check_lease() {
            out.emit(Event::Denied(ticket, denial));
            return Ok(());
        }
        self.activate(out);
        let mut waiter = Box::new(Waiter::new(ticket, target, stamp, wait, out.now));
        waiter.turn_to(&self.voters, out);
        if waiter.ask_first(&mut self.voters, &mut self.recent, out.now) {
            self.tell_all_later(ticket, out);
        }
        self.waiters.insert(ticket, waiter);
        Ok(())
    }

    pub(super) fn observe(
        &mut self,
        ticket: Ticket,
        name: Name,
        out: &mut Effects<'_>,
    ) -> Result<(), Error> {
        self.check_unused(ticket)?;
        self.activate(out);
        let mut observer = Observer::new(ticket, name, &self.voters, out.now);
        self.voters.all().for_each(|voter| observer.watch(voter, &mut self.voters, out.now));
        self.observers.insert(ticket, observer);
        Ok(())
    }

    /// Values that follow each other closely are merged, so that they cannot flood the sessions.
    pub(super) fn publish(&mut self, ticket: Ticket, value: Value, out: &mut Effects<'_>) {
        self.holders.set_value(ticket, value);
        if self.holders.contains(ticket) && !self.young.contains_key(&ticket) {
            self.holders.announce(ticket, &mut self.voters, out.now);
            self.tell_all_later(ticket, out);
        }
    }

    /// Rule 6.
    pub(super) fn release(&mut self, ticket: Ticket, out: &mut Effects<'_>) {
        self.young.remove(&ticket);
        if let Some(mut waiter) = self.take_waiter(ticket, out) {
            self.voters.all().for_each(|voter| waiter.withdraw(voter, &mut self.voters, out.now));
        } else if self.observers.remove(&ticket).is_some() {
            for voter in self.voters.all() {
                self.voters.send(voter, ClientOp::Unwatch(ticket), out.now);
            }
        } else {
            self.holders.release(ticket, &mut self.voters, out.now);
        }
    }

    /// Rule 18.
    pub(super) fn follow(&mut self, membership: &Membership, out: &mut Effects<'_>) {
        let (is_first, lease) = (self.voters.epoch.is_none(), self.voters.lease);
        self.recent.disregard(self.voters.all().collect());
        self.voters.follow(membership);
        self.holders.forget_voters();
        for waiter in self.waiters.values_mut() {
            // Its stamp is from the wall clock alone, which may be behind the claims that came first.
            if is_first && let Ok(stamp) = self.clock.tick_at(out.wall) {
                waiter.stamp = stamp.counter();
            }
            waiter.turn_to(&self.voters, out);
        }
        if let Err(denial) = self.voters.check_lease() {
            for ticket in self.waiters.keys().copied().collect::<Vec<_>>() {
                self.deny(ticket, denial.clone(), out);
            }
        }
        if self.active_since.is_some() {
            self.active_since = Some(out.now);
            self.voters.all().for_each(|voter| self.reopen(voter, out.now));
            if self.voters.lease != lease {
                self.beat_later(out);
            }
        }
    }

    /// Returns whether the voter is in another epoch than this client.
    pub(super) fn on_answer(
        &mut self,
        from: NodeId,
        Answer { session, echo, latest_stamp, recovering, body }: Answer,
        out: &mut Effects<'_>,
    ) -> Result<bool, Error> {
        let is_current = |&voter: &usize| {
            let number = self.voters.links[voter].session.as_ref().map_or(0, |it| it.number);
            let is_expected = self.active_since.is_some() && session.number == number;
            is_expected && session.run == self.voters.run
        };
        let Some(voter) = self.voters.index_of(from).filter(is_current) else { return Ok(false) };
        expect(echo <= out.now, from)?;
        self.observe_stamp(latest_stamp, out);
        self.note_answer(voter, echo, recovering, out.now);
        let was_fresh = self.voters.is_fresh(self.voters.links[voter].echo(), out.now);
        let link = &mut self.voters.links[voter];
        match (body, &mut link.session) {
            (Body::Open { instance, seats, end, segment }, Some(session))
                if session.instance.is_none_or(|known| known == instance) =>
            {
                session.instance = Some(instance);
                (session.seats, session.last_answer) = (seats, out.now);
                let ops = session.stream.receive(segment);
                self.on_decisions(voter, ops, (end, echo), out);
                self.on_echo(voter, was_fresh, out);
            }
            (Body::Abstention(epoch), _) => {
                link.fall_silent();
                return Ok(epoch != self.voters.epoch);
            }
            // A voter that refuses a new session would refuse the next at once, too.
            (Body::Closed, Some(session)) if session.instance.is_none() => link.fall_silent(),
            _ => self.reopen(voter, out.now),
        }
        Ok(false)
    }

    pub(super) fn observe_stamp(&mut self, stamp: u64, out: &Effects<'_>) {
        // A stamp that is absurdly far ahead is not worth catching up with.
        let _ = self.clock.observe_at(&Timestamp::new(stamp, ()), out.wall);
    }

    /// The voter has reported this client's epoch.
    pub(super) fn on_voter_in_step(&mut self, node: NodeId, out: &Effects<'_>) {
        if self.voters.index_of(node).is_some_and(|voter| self.voters.links[voter].is_silent) {
            self.on_connection(node, out);
        }
    }

    pub(super) fn on_connection(&mut self, node: NodeId, out: &Effects<'_>) {
        match self.voters.index_of(node) {
            Some(voter) if self.active_since.is_some() => {
                self.voters.send_heartbeat(voter, out.now);
            }
            Some(voter) => self.voters.links[voter].owed_since = None,
            None => {}
        }
    }

    /// New claims avoid the voter until it answers again, and the young ones ask the rest now.
    pub(super) fn on_disconnection(&mut self, node: NodeId, out: &mut Effects<'_>) {
        if let Some(voter) = self.voters.index_of(node) {
            self.voters.links[voter].owed_since = Some(0);
            self.young.values_mut().for_each(|due| *due = out.now);
            self.tell_all(out);
        }
    }

    pub(super) fn on_timer(
        &mut self,
        timer: ClientTimer,
        peers: &Discovery,
        out: &mut Effects<'_>,
    ) {
        match timer {
            ClientTimer::Beat => self.on_beat(peers, out),
            ClientTimer::Watchdog => self.on_watchdog(out),
            ClientTimer::Young => self.tell_all(out),
            ClientTimer::Proxies => self.sweep_proxies(out),
            ClientTimer::EndOfLease => self.holders.on_timer(&mut self.voters, out),
            ClientTimer::Waiter(ticket) => {
                let Some(waiter) = self.waiters.get_mut(&ticket) else { return };
                match waiter.on_timer(&mut self.voters, out) {
                    Ok(()) if matches!(waiter.target, Target::Time(_)) => self.advance(ticket, out),
                    Ok(()) => {}
                    Err(_) if self.voters.epoch.is_none() => {
                        self.deny(ticket, peers.denial(out.now), out);
                    }
                    Err(denial) => self.deny(ticket, denial, out),
                }
            }
        }
    }

    /// No more acknowledgements will be read, so releases must not wait for them.
    pub(super) fn stop(&mut self, out: &Effects<'_>) {
        self.surrender_all(out.now);
        let sessions = self.voters.links.iter_mut().filter_map(|link| link.session.as_mut());
        sessions.for_each(|session| session.stream.lift_window());
    }

    pub(super) fn flush(&mut self, is_to: impl Fn(NodeId) -> bool, out: &mut Effects<'_>) {
        self.voters.flush(is_to, out);
    }

    fn check_unused(&self, ticket: Ticket) -> Result<(), Error> {
        let is_used = self.waiters.contains_key(&ticket)
            || self.holders.contains(ticket)
            || self.observers.contains_key(&ticket);
        if is_used { Err(Error::AlreadyWaiting) } else { Ok(()) }
    }

    /// Rule 2: the decisions come first, then the echo, and only then what follows from both.
    fn on_decisions(
        &mut self,
        voter: usize,
        mut ops: Vec<VoterOp>,
        (end, echo): (u64, Nanos),
        out: &mut Effects<'_>,
    ) {
        for (ticket, decision) in &mut ops {
            match mem::replace(decision, Decision::Next) {
                Decision::Proxy(proxy) => self.on_proxy((*ticket, voter), *proxy, out),
                Decision::Recall(name) => self.on_recall(&name, out.now),
                other => self.on_decision(voter, *ticket, other, out),
            }
        }
        if let Some(session) = &mut self.voters.links[voter].session {
            session.take_echo(end, echo);
        }
        for (ticket, _) in ops {
            self.advance(ticket, out);
        }
    }

    fn on_decision(
        &mut self,
        voter: usize,
        ticket: Ticket,
        decision: Decision,
        out: &mut Effects<'_>,
    ) {
        // The vote and the inquiry may have come together.
        if matches!(decision, Decision::Inquiry { .. })
            && let Some(Ok(election)) =
                self.waiters.get(&ticket).map(|waiter| waiter.count(&self.voters, out.now))
        {
            self.enter(ticket, election, out);
        }
        if let Some(waiter) = self.waiters.get_mut(&ticket) {
            if let Err(denial) = waiter.on_decision(voter, decision, &mut self.voters, out.now) {
                self.deny(ticket, denial, out);
            }
        } else if let Decision::Leader(leader) = decision {
            if let Some(observer) = self.observers.get_mut(&ticket) {
                observer.on_report(voter, leader);
            }
        } else {
            self.holders.on_decision((ticket, voter), &decision, &mut self.voters, out);
        }
    }

    fn advance(&mut self, ticket: Ticket, out: &mut Effects<'_>) {
        if let Some(waiter) = self.waiters.get_mut(&ticket) {
            match waiter.advance(&mut self.voters, out) {
                Ok(Some(election)) => self.enter(ticket, election, out),
                Ok(None) => {}
                Err(denial) => self.deny(ticket, denial, out),
            }
        } else if let Some(observer) = self.observers.get_mut(&ticket) {
            observer.advance(&self.voters, out);
        } else {
            self.holders.renew(ticket, &self.voters, out);
        }
    }

    fn enter(&mut self, ticket: Ticket, election: Election, out: &mut Effects<'_>) {
        let Some(waiter) = self.take_waiter(ticket, out) else { return };
        let is_urgent = waiter.target.value().is_some() || election.has_other_slots;
        let is_quick = self.voters.links.len() > 1 && out.now - waiter.began < PATIENCE;
        if let Some(name) = waiter.target.sole_name().filter(|_| is_quick) {
            self.recent.on_quick_entry(name, out);
        }
        if !election.proxies.is_empty() {
            self.highest_token = self.highest_token.max(election.token);
        }
        self.holders.enter((ticket, *waiter), election, &self.voters, out);
        if is_urgent {
            self.young.remove(&ticket);
            self.holders.announce(ticket, &mut self.voters, out.now);
        } else {
            // Until the other voters hear of it, their votes may be with a waiter that can die.
            self.tell_all_later(ticket, out);
        }
    }

    fn deny(&mut self, ticket: Ticket, denial: Denial, out: &mut Effects<'_>) {
        self.release(ticket, out);
        out.emit(Event::Denied(ticket, denial));
    }

    fn take_waiter(&mut self, ticket: Ticket, out: &mut Effects<'_>) -> Option<Box<Waiter>> {
        let waiter = self.waiters.remove(&ticket)?;
        if waiter.wakes_at.is_some() {
            out.cancel(ClientTimer::Waiter(ticket));
        }
        Some(waiter)
    }

    fn tell_all_later(&mut self, ticket: Ticket, out: &mut Effects<'_>) {
        let due = out.now.saturating_add(PATIENCE);
        self.young.insert(ticket, due);
        if !mem::replace(&mut self.is_young_timer_set, true) {
            out.wake_at(ClientTimer::Young, due);
        }
    }

    /// Rule 1, for the requests that are no longer young.
    fn tell_all(&mut self, out: &mut Effects<'_>) {
        for (ticket, _) in self.young.extract_if(.., |_, &mut due| due <= out.now) {
            match self.waiters.get_mut(&ticket) {
                Some(waiter) => waiter.widen(&mut self.voters, out.now),
                None => self.holders.announce(ticket, &mut self.voters, out.now),
            }
        }
        let next = self.young.values().min();
        self.is_young_timer_set = next.is_some();
        if let Some(&due) = next {
            out.wake_at(ClientTimer::Young, due.max(out.now + MILLISECOND));
        }
    }
}
