//! The requests that have entered: rules 2, 5 and 6.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use core::time::Duration;

use super::electorate::{Electorate, VoterSet};
use super::waiter::{Election, Waiter};
use crate::FencingToken;
use crate::lease_quorum::Nanos;
use crate::lease_quorum::effects::Effects;
use crate::lease_quorum::session::{ClientOp, Decision, Holding};
use crate::lease_quorum::timer::ClientTimer;
use crate::named::{Event, Target, Ticket, Value};

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Holders {
    /// Boxed, since the nodes of a map that grows at one end stay half empty.
    all: BTreeMap<Ticket, Box<Holder>>,
    /// Those of the leaders' values that have changed. Apart, so that other holders take no room for one.
    versions: Versions,
    /// When the timer fires. No holder's `until` is before that.
    next_end: Option<Nanos>,
}

type Versions = BTreeMap<Ticket, u64>;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Holder {
    target: Target,
    token: FencingToken,
    slot: u16,
    since: Nanos,
    /// When its phase ends.
    until: Nanos,
    asked: VoterSet,
    votes: VoterSet,
    /// The voters that back it only while the chair does.
    proxies: VoterSet,
    phase: Phase,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Phase {
    /// The voters still take it for a waiter, or have an earlier value.
    Unannounced,
    Announced,
    /// Rule 12. It keeps its votes until its lease is over, so that no release lets the next in sooner.
    Broken,
    /// It keeps its votes for as long as they would last without a session, for the application to stop.
    Lost,
}

impl Holders {
    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(super) fn contains(&self, ticket: Ticket) -> bool {
        self.all.contains_key(&ticket)
    }

    /// Rule 3.
    pub(super) fn enter(
        &mut self,
        (ticket, waiter): (Ticket, Waiter),
        Election { token, slot, votes, proxies, .. }: Election,
        voters: &Electorate,
        out: &mut Effects<'_>,
    ) {
        let (Waiter { target, asked, .. }, until) = (waiter, voters.lasts_until(votes, proxies));
        let permit = target.permits().map(|_| slot.into());
        out.emit(Event::Granted {
            ticket,
            token,
            slot: permit,
            until: Duration::from_nanos(until),
        });
        let (since, phase) = (out.now, Phase::Unannounced);
        let holder = Holder { target, token, slot, since, until, asked, votes, proxies, phase };
        self.all.insert(ticket, holder.into());
        self.wake_by(until, out);
    }

    /// Rule 6. A holder that is broken or lost releases by itself.
    pub(super) fn release(&mut self, ticket: Ticket, voters: &mut Electorate, now: Nanos) {
        let is_held = |_: &_, holder: &mut Box<Holder>| holder.is_held();
        if let Some((_, holder)) = self.all.extract_if(ticket..=ticket, is_held).next() {
            holder.release(ticket, voters, now);
            self.versions.remove(&ticket);
        }
    }

    /// Tells every voter of its entry and its value, unless it has done so.
    pub(super) fn announce(&mut self, ticket: Ticket, voters: &mut Electorate, now: Nanos) {
        if let Some(holder) = self.all.get_mut(&ticket).filter(|it| it.phase == Phase::Unannounced)
        {
            holder.phase = Phase::Announced;
            voters
                .all()
                .for_each(|voter| holder.announce((ticket, voter), &self.versions, voters, now));
        }
    }

    /// Rule 27. From here on the voter's record of the holder stands in for its proxy.
    pub(super) fn drop_proxy(
        &mut self,
        (ticket, voter): (Ticket, usize),
        voters: &mut Electorate,
        now: Nanos,
    ) {
        if let Some(holder) = self.all.get_mut(&ticket).filter(|it| it.proxies.contains(voter)) {
            holder.announce((ticket, voter), &self.versions, voters, now);
        }
    }

    /// Changes a leader's value, for its next announcement.
    pub(super) fn set_value(&mut self, ticket: Ticket, new: Value) {
        if let Some(holder) = self.all.get_mut(&ticket).filter(|holder| holder.is_held())
            && let Target::Leadership(_, value) = &mut holder.target
        {
            (*value, holder.phase) = (new, Phase::Unannounced);
            *self.versions.entry(ticket).or_default() += 1;
        }
    }

    /// Rule 18: disregards all votes so far.
    pub(super) fn forget_voters(&mut self) {
        for holder in self.all.values_mut() {
            (holder.asked, holder.votes, holder.proxies) = Default::default();
        }
    }

    /// States every holder in a new session.
    pub(super) fn resync(&mut self, voter: usize, voters: &mut Electorate, now: Nanos) {
        for (&ticket, holder) in &mut self.all {
            holder.disregard(voter);
            holder.announce((ticket, voter), &self.versions, voters, now);
        }
    }

    pub(super) fn on_decision(
        &mut self,
        (ticket, voter): (Ticket, usize),
        decision: &Decision,
        voters: &mut Electorate,
        out: &mut Effects<'_>,
    ) {
        let Some(holder) = self.all.get_mut(&ticket) else { return };
        match decision {
            Decision::Confirm => holder.votes.insert(voter),
            Decision::Dropped { .. } => holder.disregard(voter),
            Decision::Inquiry { .. } => self.announce(ticket, voters, out.now),
            // That voter's idea of which slots are free is wrong.
            Decision::Vote { vote, .. } if vote.slot != holder.slot => {
                self.announce(ticket, voters, out.now);
            }
            Decision::Broken if holder.is_held() && out.now < holder.until => {
                holder.phase = Phase::Broken;
                out.emit(Event::Broken(ticket));
            }
            _ => {}
        }
    }

    /// Rule 2, for one holder that has gained a vote.
    pub(super) fn renew(&mut self, ticket: Ticket, voters: &Electorate, out: &mut Effects<'_>) {
        let Some(holder) = self.all.get_mut(&ticket) else { return };
        let end = voters.lasts_until(holder.votes, holder.proxies);
        if holder.renew(end, voters.lease, out.now) {
            out.emit(Event::Renewed { tickets: ticket..=ticket, until: Duration::from_nanos(end) });
            self.wake_by(end, out);
        }
    }

    /// Rule 2, for all. Neighbours mostly have the same votes, and then share one event.
    pub(super) fn renew_all(&mut self, voters: &Electorate, out: &mut Effects<'_>) {
        let (now, mut known, mut next_end) = (out.now, None, Nanos::MAX);
        let renewals = self.all.iter_mut().map(|(&ticket, holder)| {
            let backers @ (votes, proxies) = (holder.votes, holder.proxies);
            known.take_if(|(others, _)| *others != backers);
            let (_, end) =
                *known.get_or_insert_with(|| (backers, voters.lasts_until(votes, proxies)));
            let is_renewed = holder.renew(end, voters.lease, now);
            next_end = next_end.min(holder.until);
            (ticket, is_renewed.then_some(end))
        });
        let mut renewals = renewals.peekable();
        while let Some((first, end)) = renewals.next() {
            let mut last = first;
            while let Some((ticket, _)) = renewals.next_if(|&(_, other)| other == end) {
                last = ticket;
            }
            if let Some(until) = end.map(Duration::from_nanos) {
                out.emit(Event::Renewed { tickets: first..=last, until });
            }
        }
        if !self.all.is_empty() && self.next_end != Some(next_end) {
            self.next_end = None;
            self.wake_by(next_end, out);
        }
    }

    /// Rule 5.
    pub(super) fn on_timer(&mut self, voters: &mut Electorate, out: &mut Effects<'_>) {
        self.all.retain(|&ticket, holder| {
            if holder.phase != Phase::Lost && out.now >= holder.until {
                holder.phase = Phase::Lost;
                holder.until = holder.until.saturating_add(voters.drift_margin());
                out.emit(Event::Lost(ticket));
            }
            let is_over = out.now >= holder.until;
            if is_over {
                holder.release(ticket, voters, out.now);
                self.versions.remove(&ticket);
            }
            !is_over
        });
        self.next_end = None;
        if let Some(next_end) = self.all.values().map(|holder| holder.until).min() {
            self.wake_by(next_end, out);
        }
    }

    fn wake_by(&mut self, time: Nanos, out: &mut Effects<'_>) {
        if self.next_end.is_none_or(|set| time < set) {
            self.next_end = Some(time);
            out.wake_at(ClientTimer::EndOfLease, time);
        }
    }
}

impl Holder {
    fn is_held(&self) -> bool {
        matches!(self.phase, Phase::Unannounced | Phase::Announced)
    }

    fn disregard(&mut self, voter: usize) {
        self.votes.remove(voter);
        self.proxies.remove(voter);
    }

    /// Returns whether the lease now ends at `end`. It moves nearer only when new voters allow a shorter one.
    /// One that is over stays so, even if its timer is late.
    fn renew(&mut self, end: Nanos, lease: Nanos, now: Nanos) -> bool {
        let is_shortened = self.until > now + lease && end > now + lease / 2;
        let moves = self.is_held() && now < self.until && (end > self.until || is_shortened);
        if moves {
            self.until = end;
        }
        moves
    }

    fn announce(
        &mut self,
        (ticket, voter): (Ticket, usize),
        versions: &Versions,
        voters: &mut Electorate,
        now: Nanos,
    ) {
        let Self { token, slot, .. } = *self;
        let version = versions.get(&ticket).copied().unwrap_or(0);
        let holding = Holding { token, slot, held_for: now - self.since, version };
        self.asked.insert(voter);
        voters.send(voter, ClientOp::Announce(ticket, self.target.clone(), holding), now);
    }

    fn release(&self, ticket: Ticket, voters: &mut Electorate, now: Nanos) {
        let held = Some((self.token, self.slot));
        for voter in self.asked.iter() {
            voters.send(voter, ClientOp::Release { ticket, held }, now);
        }
    }
}
