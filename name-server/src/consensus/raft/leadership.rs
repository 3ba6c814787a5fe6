//! What a leader knows from the acknowledgements that it has timed itself: when a majority last
//! followed it, and for how long no other can be elected. The second is its *read lease*.
//!
//! A follower that takes a call votes for no other candidate for a time, also after a restart. That
//! is counted here from when the call was sent, less a fifth for clocks that run at different rates.
//! The lease ends early when this member sees a later term, or hands over.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use openraft::alias::WatchReceiverOf;
use openraft::async_runtime::WatchReceiver;
use openraft::metrics::RaftServerMetrics;

use super::Types;
use super::format::Term;
use crate::tasks::locked;

/// All times are on the monotonic clock.
#[derive(Default)]
pub(crate) struct Leadership {
    metrics: OnceLock<WatchReceiverOf<Types, RaftServerMetrics<Types>>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    acks: BTreeMap<u64, Ack>,
    latest_seen: Option<Term>,
    /// The term of the last applied entry.
    applied: Option<Term>,
    /// The term that this member has given up, and its successor.
    handed_over: Option<(Term, u64)>,
    busy_until: Duration,
}

/// A follower's answer to a call.
#[derive(Clone, Copy)]
pub(super) struct Ack {
    pub(super) term: Term,
    pub(super) sent_at: Duration,
    /// For how long the follower votes for no other.
    pub(super) promise: Duration,
    /// The follower's own monotonic time, which the next call returns to it.
    pub(super) its_time: Duration,
    pub(super) max_zone: usize,
}

/// A leader's standing at one moment.
#[derive(Clone, Copy)]
pub(super) struct Standing {
    pub(super) term: Term,
    /// The last time at which a majority is known to have followed it.
    pub(super) confirmed_at: Duration,
    lease_end: Duration,
    /// Whether it has applied an entry of its own, and so all that was committed before.
    pub(super) is_settled: bool,
}

impl Leadership {
    pub(crate) fn holds_lease(&self, now: Duration) -> bool {
        self.standing(now).is_some_and(|it| it.is_settled && now < it.lease_end)
    }

    /// Whether a long job is making progress.
    pub(crate) fn is_busy(&self) -> bool {
        let until = locked(&self.state).busy_until;
        !until.is_zero() && protocol_net::monotonic() < until
    }

    pub(super) fn set_busy_for(&self, time: Duration) {
        locked(&self.state).busy_until =
            if time.is_zero() { time } else { protocol_net::monotonic().saturating_add(time) };
    }

    pub(super) fn follow_metrics(&self, metrics: WatchReceiverOf<Types, RaftServerMetrics<Types>>) {
        self.metrics.get_or_init(|| metrics);
    }

    /// `None` unless this member leads, has a vote, and has heard from a majority.
    pub(super) fn standing(&self, now: Duration) -> Option<Standing> {
        let (metrics, state) = (self.metrics.get()?.borrow_watched(), locked(&self.state));
        let (term, voters) =
            (metrics.vote.leader_id.into(), metrics.membership_config.get_joint_config());
        let is_over =
            state.latest_seen > Some(term) || state.handed_over.is_some_and(|it| it.0 == term);
        if !metrics.state.is_leader()
            || is_over
            || !voters.iter().any(|it| it.contains(&metrics.id))
        {
            return None;
        }
        // The latest time that a majority of each set of voters has reached.
        let of_majority = |own, time_of: fn(&Ack) -> Duration| {
            let time = |id: &u64| match state.acks.get(id) {
                _ if *id == metrics.id => Some(own),
                ack => ack.filter(|it| it.term == term).map(time_of),
            };
            let in_set = |set: &std::collections::BTreeSet<u64>| {
                let is_reached = |at: &Duration| {
                    2 * set.iter().filter(|id| time(id) >= Some(*at)).count() > set.len()
                };
                set.iter().filter_map(time).filter(is_reached).max()
            };
            voters.iter().map(in_set).min().flatten()
        };
        Some(Standing {
            term,
            confirmed_at: of_majority(now, |it| it.sent_at)?,
            lease_end: of_majority(Duration::MAX, |it| {
                it.sent_at.saturating_add(it.promise / 5 * 4)
            })?,
            is_settled: state.applied == Some(term),
        })
    }

    pub(super) fn note_ack(&self, from: u64, ack: Ack) {
        let acks = &mut locked(&self.state).acks;
        if acks.get(&from).is_none_or(|last| (last.term, last.sent_at) <= (ack.term, ack.sent_at)) {
            acks.insert(from, ack);
        }
    }

    pub(super) fn last_ack(&self, from: u64) -> Option<Ack> {
        locked(&self.state).acks.get(&from).copied()
    }

    /// Call this before telling any other member that this one has accepted `term`.
    pub(super) fn note_term(&self, term: Term) {
        let mut state = locked(&self.state);
        state.latest_seen = state.latest_seen.max(Some(term));
    }

    /// Call this once readers see the entries up to one of `term`.
    pub(super) fn note_applied(&self, term: Option<Term>) {
        locked(&self.state).applied = term;
    }

    /// Call this before asking `successor` to stand, since the followers' promises then end.
    pub(super) fn hand_over(&self, term: Term, successor: u64) {
        locked(&self.state).handed_over = Some((term, successor));
    }

    pub(super) fn successor(&self, term: Term) -> Option<u64> {
        locked(&self.state).handed_over.filter(|it| it.0 == term).map(|it| it.1)
    }
}
