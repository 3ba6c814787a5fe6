//! The voters as a client's claims see them: its links with them, and its lease.

use alloc::vec::Vec;
use core::mem;
use core::ops::Range;
use core::time::Duration;

use protocol_core::NodeId;

use super::PATIENCE;
use super::link::{Link, Session};
use crate::lease_quorum::config::MILLION;
use crate::lease_quorum::effects::Effects;
use crate::lease_quorum::membership::{Epoch, Quorum};
use crate::lease_quorum::message::Kind;
use crate::lease_quorum::session::{ClientOp, Request, SessionId};
use crate::lease_quorum::stream::Segment;
use crate::lease_quorum::{Config, Membership, Nanos};
use crate::named::Denial;

/// The voter whose vote a proxy follows.
pub(super) const CHAIR: usize = 0;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Electorate {
    pub(super) run: u64,
    /// `None` while the client knows no membership, and so has no voters.
    pub(super) epoch: Option<Epoch>,
    /// One for each voter, in the same order at every client.
    pub(super) links: Vec<Link>,
    pub(super) quorum: Quorum,
    pub(super) lease: Nanos,
    /// The lease that the client would like, and whether it takes no other.
    asked: (Nanos, bool),
    /// The bound on clock drift, in parts per million.
    drift: u64,
    sessions: u64,
    /// No claim has gone to these voters yet.
    is_new: bool,
}

/// Some of the voters, by their indices in the electorate. There are at most ten.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct VoterSet(u16);

impl Electorate {
    pub(super) fn unknown(config: &Config, run: u64) -> Self {
        let lease = config.lease.unwrap_or(config.own_lease());
        Self {
            run,
            epoch: None,
            links: Vec::new(),
            quorum: Quorum::UNKNOWN,
            lease,
            asked: (lease, config.lease.is_some()),
            drift: config.drift,
            sessions: 0,
            is_new: true,
        }
    }

    pub(super) fn follow(&mut self, membership: &Membership) {
        let nodes = membership.all_voters().into_iter().map(|voter| voter.node());
        let seats = |node| membership.seats_where(|seat| seat.contact.node() == node);
        self.links = nodes.map(|node| Link::new(node, seats(node))).collect();
        (self.epoch, self.quorum) = (Some(membership.epoch), membership.quorum());
        self.is_new = true;
        self.lease = self.asked.0.min(membership.longest_lease());
    }

    pub(super) fn check_lease(&self) -> Result<(), Denial> {
        let [lease, max] = [self.asked.0, self.lease].map(Duration::from_nanos);
        if self.asked.1 && lease > max { Err(Denial::LeaseTooLong { lease, max }) } else { Ok(()) }
    }

    pub(super) fn all(&self) -> Range<usize> {
        0..self.links.len()
    }

    pub(super) fn index_of(&self, voter: NodeId) -> Option<usize> {
        self.links.iter().position(|link| link.node == voter)
    }

    pub(super) fn those(&self, counts: impl Fn(&Link) -> bool) -> VoterSet {
        self.all().filter(|&voter| counts(&self.links[voter])).collect()
    }

    /// Whether they are a quorum by the seats that the membership lists.
    pub(super) fn could_elect(&self, voters: VoterSet) -> bool {
        self.quorum.is_met_by(voters.iter().map(|voter| self.links[voter].listed))
    }

    /// Whether they are a quorum by the seats in which they vote.
    pub(super) fn elect(&self, voters: VoterSet) -> bool {
        self.quorum.is_met_by(voters.iter().map(|voter| self.links[voter].seats()))
    }

    /// Rule 1: the first quorum that answers promptly, or else all.
    pub(super) fn first_choice(&mut self, now: Nanos) -> VoterSet {
        // Rule 21 needs each voter to learn that its group is in use.
        if mem::take(&mut self.is_new) {
            return self.all().collect();
        }
        let prompt = self.those(|link| {
            let is_late = link.owed_since.is_some_and(|since| now - since >= PATIENCE);
            link.admits_waiters && !link.is_silent && link.recovering.is_none() && !is_late
        });
        let mut chosen = VoterSet::default();
        for voter in prompt.iter() {
            chosen.insert(voter);
            if self.could_elect(chosen) {
                return chosen;
            }
        }
        self.all().collect()
    }

    /// The part of a lease that the client gives up, since its clock may be slow while a voter's is fast.
    pub(super) fn drift_margin(&self) -> Nanos {
        (self.lease * (2 * self.drift)).div_ceil(MILLION)
    }

    /// Rule 3: whether a vote that lasts from `echo` has half a lease left.
    pub(super) fn is_fresh(&self, echo: Option<Nanos>, now: Nanos) -> bool {
        echo.is_some_and(|echo| now - echo <= self.lease / 2 - self.drift_margin())
    }

    /// Whether the voter has answered one of the last few heartbeats.
    pub(super) fn is_recent(&self, echo: Option<Nanos>, now: Nanos) -> bool {
        echo.is_some_and(|echo| now - echo < self.lease / 4 * 3)
    }

    /// Rules 2, 5 and 26: when the votes and the proxies of these voters no longer make a quorum.
    pub(super) fn lasts_until(&self, votes: VoterSet, proxies: VoterSet) -> Nanos {
        let chair = self.links.get(CHAIR).and_then(Link::echo).filter(|_| votes.contains(CHAIR));
        let echo = |voter: usize| {
            let echo = self.links[voter].echo();
            if votes.contains(voter) { echo } else { echo.min(chair) }
        };
        let backers = votes.union(proxies).iter();
        let is_backed = |&time: &Nanos| {
            self.elect(backers.clone().filter(|&voter| echo(voter) >= Some(time)).collect())
        };
        let since = backers.clone().filter_map(echo).filter(is_backed).max();
        since.map_or(0, |since| since.saturating_add(self.lease - self.drift_margin()))
    }

    /// Starts a new session. The caller states all its claims in it, and then `Synced`.
    pub(super) fn open(&mut self, voter: usize, now: Nanos) {
        self.sessions += 1;
        let link = &mut self.links[voter];
        link.session = Some(Session::new(self.sessions, now));
        (link.is_silent, link.is_heartbeat_due) = (false, true);
    }

    /// A silent voter is told everything once it answers again.
    pub(super) fn send(&mut self, voter: usize, op: ClientOp, now: Nanos) {
        if let Some(session) = self.session(voter, now) {
            session.stream.push(op);
        }
    }

    pub(super) fn send_heartbeat(&mut self, voter: usize, now: Nanos) {
        if let Some(session) = self.session(voter, now) {
            session.stream.rewind();
        }
        self.links[voter].is_heartbeat_due = true;
    }

    /// Sends what is due to these voters.
    pub(super) fn flush(&mut self, is_to: impl Fn(NodeId) -> bool, out: &mut Effects<'_>) {
        let Some(epoch) = self.epoch else { return };
        let Self { run, lease, .. } = *self;
        for link in self.links.iter_mut().filter(|link| is_to(link.node)) {
            let has_more = |link: &Link| link.session.as_ref().is_some_and(|it| it.stream.is_due());
            while link.is_heartbeat_due || has_more(link) {
                let (number, opens, segment) = match &mut link.session {
                    Some(it) => (it.number, it.instance.is_none(), it.stream.next_segment()),
                    None => (0, false, Segment::empty()),
                };
                let is_heartbeat = !has_more(link) && mem::take(&mut link.is_heartbeat_due);
                if is_heartbeat {
                    link.owed_since.get_or_insert(out.now);
                    link.session.iter_mut().for_each(|session| session.beat_at = out.now);
                }
                let request = Request {
                    session: SessionId { run, number },
                    epoch,
                    lease,
                    sent: out.now,
                    opens,
                    is_heartbeat,
                    segment,
                };
                out.send(link.node, Kind::Request(request));
            }
        }
    }

    /// A voter that is not silent has no session only while no claim has been put to it.
    fn session(&mut self, voter: usize, now: Nanos) -> Option<&mut Session> {
        if self.links[voter].session.is_none() && !self.links[voter].is_silent {
            self.open(voter, now);
            self.send(voter, ClientOp::Synced, now);
        }
        self.links[voter].session.as_mut()
    }
}

impl VoterSet {
    pub(super) fn insert(&mut self, voter: usize) {
        self.0 |= 1 << voter;
    }

    pub(super) fn remove(&mut self, voter: usize) {
        self.0 &= !(1 << voter);
    }

    pub(super) fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(super) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub(super) fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(super) fn contains(self, voter: usize) -> bool {
        self.0 >> voter & 1 == 1
    }

    pub(super) fn iter(self) -> impl Iterator<Item = usize> + Clone {
        (0..(u16::BITS - self.0.leading_zeros()) as usize).filter(move |&it| self.contains(it))
    }
}

impl FromIterator<usize> for VoterSet {
    fn from_iter<I: IntoIterator<Item = usize>>(voters: I) -> Self {
        Self(voters.into_iter().fold(0, |bits, voter| bits | 1 << voter))
    }
}
