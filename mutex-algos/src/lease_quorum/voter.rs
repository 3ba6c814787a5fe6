//! A node's votes on all locks, and its silence after a start.

use alloc::collections::BTreeMap;
use alloc::collections::btree_map::Entry;
use alloc::vec::Vec;
use core::time::Duration;

use protocol_core::NodeId;

use super::mail::Mail;
use super::memory::{Ledger, Memory};
use super::message::{Answer, Kind, Release, Request, Round, Stance, Verdict};
use super::poll::{Key, Poll};
use super::{Config, Nanos, Reservation, Timer};
use crate::algorithm::expect;
use crate::named::{Name, VoterStatus};
use crate::{Error, FencingToken};

const MAX_LISTED: usize = 1000;

/// No honest client wants a token from here up, before the year 2116. One that did would use up all.
const ABSURD: u64 = 1 << 62;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Voter {
    max_lease: Nanos,
    two_votes_suffice: bool,
    ledger: Ledger,
    /// `None` once the silence after the start is over.
    silent_until: Option<Nanos>,
    /// Only the locks that have claims.
    polls: BTreeMap<Name, Poll>,
    /// The floor of every other lock.
    idle_floor: FencingToken,
    /// The highest token that any lock has needed.
    needed: FencingToken,
    latest_stamp: u64,
}

impl Voter {
    pub(super) fn new(config: Config, memory: Memory) -> Self {
        Self {
            max_lease: config.max_lease,
            two_votes_suffice: config.majority() == 2,
            ledger: Ledger::new(memory),
            silent_until: Some(Nanos::MAX),
            polls: BTreeMap::new(),
            idle_floor: FencingToken::default(),
            needed: FencingToken::default(),
            latest_stamp: 0,
        }
    }

    /// For a group that is known to be new.
    pub(super) fn skip_silence(&mut self) {
        self.silent_until = None;
    }

    /// Rule 12.
    pub(super) fn start(&mut self, mail: &mut Mail<'_>) {
        if let Some(until) = &mut self.silent_until {
            *until = mail.now.saturating_add(self.ledger.silence(self.max_lease));
            mail.wake_at(Timer::silence(), *until);
        }
    }

    /// Rule 12. The first write waits until now, since it forgets the earlier run's longest lease.
    pub(super) fn end_silence(&mut self, mail: &mut Mail<'_>) {
        self.silent_until = None;
        let floor = self.ledger.floor(mail.wall);
        self.idle_floor = self.idle_floor.max(floor);
        for poll in self.polls.values_mut() {
            poll.floor = poll.floor.max(floor);
        }
        self.need(floor, mail);
        self.settle_all(mail);
    }

    pub(super) fn on_persisted(&mut self, reservation: Reservation, mail: &mut Mail<'_>) {
        self.ledger.on_persisted(reservation);
        self.need(self.needed, mail);
        self.settle_all(mail);
    }

    pub(super) fn on_claim(
        &mut self,
        from: NodeId,
        name: &Name,
        request: &Request,
        mail: &mut Mail<'_>,
    ) -> Result<(), Error> {
        let Request { id, round, lease, stance, .. } = *request;
        if let Stance::Waiting(wanted) = stance {
            expect(wanted.get() < ABSURD, from)?;
            self.need(wanted, mail);
        }
        let refusal = if lease > self.max_lease {
            Verdict::LeaseTooLong(self.max_lease)
        } else if !self.is_ready(mail) {
            Verdict::Recovering(self.silence_left(mail.now))
        } else {
            Verdict::Queued
        };
        if lease <= self.max_lease && stance != Stance::Probing {
            self.latest_stamp = self.latest_stamp.max(id.stamp);
            let poll = self.polls.entry(name.clone()).or_insert_with(|| Poll::new(self.idle_floor));
            let earlier_expiry = poll.next_expiry;
            let is_news = poll.on_claim(from, request, mail.now);
            if poll.next_expiry < earlier_expiry {
                mail.wake_at(Timer::lock(name), poll.next_expiry);
            }
            self.settle(name, mail);
            let has_vote = self.polls.get(name).is_some_and(|poll| poll.has_vote((id, from)));
            if !is_news || has_vote || (refusal == Verdict::Queued && !request.wants_answer) {
                return Ok(());
            }
        }
        self.answer(name, (id, from), round, refusal, mail);
        Ok(())
    }

    pub(super) fn on_release(
        &mut self,
        from: NodeId,
        name: &Name,
        Release { id, token, heir }: Release,
        mail: &mut Mail<'_>,
    ) {
        let limit = self.limit(mail).unwrap_or_default();
        match self.polls.get_mut(name) {
            Some(poll) => poll.on_release((id, from), token, limit),
            None => self.idle_floor = self.idle_floor.max(token.min(limit)),
        }
        // Rule 13.
        let is_third = |&heir: &NodeId| heir != from && heir != mail.me && from != mail.me;
        let elected = heir.filter(is_third).filter(|_| self.two_votes_suffice);
        self.settle_sparing(elected, name, mail);
    }

    /// Rule 13: the node that gets the vote when `key` is released, if that one votes for itself.
    pub(super) fn heir(&self, name: &Name, key: Key) -> Option<NodeId> {
        self.polls.get(name).filter(|poll| poll.has_vote(key))?.heir()
    }

    pub(super) fn is_ready(&self, mail: &Mail<'_>) -> bool {
        self.limit(mail).is_some()
    }

    pub(super) fn on_expiry(&mut self, name: &Name, mail: &mut Mail<'_>) {
        if let Some(poll) = self.polls.get_mut(name) {
            poll.expire(mail.now);
            mail.wake_at(Timer::lock(name), poll.next_expiry);
            self.settle(name, mail);
        }
    }

    pub(super) fn status(&self, name: Option<&Name>, mail: &Mail<'_>) -> VoterStatus {
        let listed = match name {
            Some(name) => self.polls.range(name..=name),
            None => self.polls.range::<Name, _>(..),
        };
        let silence_left = || Duration::from_nanos(self.silence_left(mail.now));
        VoterStatus {
            recovering: (!self.is_ready(mail)).then(silence_left),
            max_lease: Duration::from_nanos(self.max_lease),
            locks: self.polls.len() as u64,
            listed: listed.take(MAX_LISTED).map(|(name, poll)| poll.status(name)).collect(),
        }
    }

    fn settle(&mut self, name: &Name, mail: &mut Mail<'_>) {
        self.settle_sparing(None, name, mail);
    }

    /// Sends the vote that is due, unless it is for a node that is `elected` without it. Forgets a lock
    /// that is idle.
    fn settle_sparing(&mut self, elected: Option<NodeId>, name: &Name, mail: &mut Mail<'_>) {
        let limit = self.limit(mail);
        let Entry::Occupied(mut poll) = self.polls.entry(name.clone()) else { return };
        let floor = poll.get().floor;
        if poll.get().is_idle() {
            poll.remove();
            self.idle_floor = self.idle_floor.max(floor);
            mail.cancel(Timer::lock(name));
        } else if let Some((key, round, vote)) =
            limit.and_then(|limit| poll.get_mut().next_vote(limit))
            && elected != Some(key.1)
        {
            self.answer(name, key, round, vote, mail);
        }
        self.need(floor, mail);
    }

    /// The limit has risen.
    fn settle_all(&mut self, mail: &mut Mail<'_>) {
        self.polls.values_mut().filter(|poll| poll.is_cramped()).for_each(Poll::repeat_vote);
        for name in self.polls.keys().cloned().collect::<Vec<_>>() {
            self.settle(&name, mail);
        }
    }

    fn need(&mut self, token: FencingToken, mail: &mut Mail<'_>) {
        self.needed = self.needed.max(token);
        if self.silent_until.is_none() {
            self.ledger.reserve(self.needed, self.max_lease, mail);
        }
    }

    fn answer(
        &self,
        name: &Name,
        (id, to): Key,
        round: Round,
        verdict: Verdict,
        mail: &mut Mail<'_>,
    ) {
        let answer = Answer { id, round, latest_stamp: self.latest_stamp, verdict };
        mail.send(to, Kind::Answer(name.clone(), answer));
    }

    /// The highest ceiling that it may give; `None` while it may not vote.
    fn limit(&self, mail: &Mail<'_>) -> Option<FencingToken> {
        self.ledger.limit(mail.wall, self.max_lease).filter(|_| self.silent_until.is_none())
    }

    fn silence_left(&self, now: Nanos) -> Nanos {
        self.silent_until.map_or(0, |until| until.saturating_sub(now))
    }
}
