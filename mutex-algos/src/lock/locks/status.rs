//! The state of the voters and their locks, as the voters report it.

use std::collections::BTreeMap;
use std::sync::Arc;

use protocol_core::NodeId;
use protocol_net::ServerAddress;

use super::Voters;
use crate::FencingToken;
use crate::lease_quorum::Membership;
use crate::named::{Denial, Holder, LockStatus, Name, NotReady, Permits, VoterStatus};

/// The voters' answers to [`Locks::status`](super::Locks::status). Each answers at its own moment, so
/// this is for people to read, and nothing to rely on for exclusion.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Status {
    voters: Voters,
    membership: Option<Arc<Membership>>,
    /// By the id under which each was asked.
    answers: BTreeMap<NodeId, VoterStatus>,
}

/// One lock, over all voters that answered.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct LockSummary {
    /// The name of the lock.
    pub name: Name,
    /// The size of the semaphore, if it is one.
    pub permits: Option<usize>,
    /// Whether a request has the votes of a majority.
    pub is_held: bool,
    /// The highest token of such a request, once it has announced its entry.
    pub token: Option<FencingToken>,
    /// How many such requests there are.
    pub holding: u64,
    /// Those requests, by slot. They are up to 1,024 if one lock was asked for, and otherwise at least 4.
    pub holders: Vec<Holder>,
    /// How many other requests there are.
    pub waiting: u64,
    /// The labels of the first 16 of those, in their order.
    pub waiters: Vec<String>,
}

impl Status {
    pub(super) fn new(listed: Voters) -> Self {
        Self { voters: listed, membership: None, answers: BTreeMap::new() }
    }

    pub(super) fn record(&mut self, asked: NodeId, answer: VoterStatus) {
        self.answers.insert(asked, answer);
    }

    pub(super) fn follow(&mut self, membership: Option<&Arc<Membership>>) {
        let Some(membership) = membership else { return };
        if self.membership.as_ref() != Some(membership) {
            self.voters = Voters::of(&membership.all_voters());
            self.membership = Some(Arc::clone(membership));
        }
        let is_foreign =
            |it: &&mut VoterStatus| it.group.is_some_and(|it| it != membership.group());
        for answer in self.answers.values_mut().filter(is_foreign) {
            (answer.not_ready, answer.listed) = (Some(NotReady::OtherGroup), Vec::new());
        }
    }

    pub(super) fn is_complete(&self) -> bool {
        self.voters().all(|(_, answer)| answer.is_some())
    }

    /// Each voter, with its answer if it gave one. During a change they are the present voters and the
    /// next. If no group was found, they are the listed ones.
    pub fn voters(&self) -> impl Iterator<Item = (&ServerAddress, Option<&VoterStatus>)> {
        self.voters.addresses().iter().map(|voter| (voter, self.answers.get(&voter.node_id())))
    }

    /// The answers from listed addresses that are not those of voters.
    pub fn others(&self) -> impl Iterator<Item = &VoterStatus> {
        let is_voter = |it: &VoterStatus| {
            self.voters().any(|(_, answer)| answer.is_some_and(|known| known.voter == it.voter))
        };
        self.answers.values().filter(move |answer| !is_voter(answer))
    }

    /// The group's membership, if the group was found.
    pub fn membership(&self) -> Option<&Membership> {
        self.membership.as_deref()
    }

    /// Whether a majority has answered, and is ready.
    pub fn is_available(&self) -> bool {
        self.has_quorum(|answer| answer.not_ready.is_none())
    }

    /// Checks that a majority of the group's voters has answered, whether or not they are ready.
    ///
    /// # Errors
    ///
    /// With the reason that a request for a lock would get.
    pub fn check_quorum(&self) -> Result<(), Denial> {
        let group = self.membership().map(Membership::group);
        if self.has_quorum(|answer| answer.group == group) {
            return Ok(());
        }
        let answers = || self.voters().filter_map(|(_, answer)| answer);
        let mut in_groups = answers().filter(|answer| answer.group.is_some());
        let first = in_groups.next();
        let (answering, voters) = (answers().count(), self.voters.addresses().len());
        let not_ready = answers().find_map(|it| Some((it.voter.clone(), it.not_ready.clone()?)));
        Err(
            match (first, in_groups.find(|it| it.group != first.and_then(|it| it.group)), not_ready)
            {
                (Some(one), Some(other), _) => {
                    Denial::TwoGroups(one.voter.clone(), other.voter.clone())
                }
                (.., Some((voter, why))) if answering > voters / 2 => {
                    Denial::NoGroup(voter, why.into())
                }
                _ => Denial::NoMajority { answering, voters },
            },
        )
    }

    /// The locks that are held or asked for, by name. Each voter lists at most 1,000.
    pub fn locks(&self) -> Vec<LockSummary> {
        let mut by_name = BTreeMap::<_, BTreeMap<_, _>>::new();
        for answer in self.voters().filter_map(|(_, answer)| answer) {
            for lock in &answer.listed {
                by_name.entry(&lock.name).or_default().insert(answer.voter.node(), lock);
            }
        }
        by_name.into_iter().map(|(name, views)| self.summarise(name, &views)).collect()
    }

    fn has_quorum(&self, counts: impl Fn(&VoterStatus) -> bool) -> bool {
        let counts = |voter| self.answers.get(&voter).is_some_and(&counts);
        self.membership().is_some_and(|membership| membership.has_quorum(counts))
    }

    fn summarise(&self, name: &Name, views: &BTreeMap<NodeId, &LockStatus>) -> LockSummary {
        let mut votes = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (&voter, view) in views {
            for holder in &view.holders {
                votes.entry((holder.slot, holder.request)).or_default().insert(voter, holder);
            }
        }
        votes.retain(|_, votes| {
            self.membership().is_some_and(|it| it.has_quorum(|voter| votes.contains_key(&voter)))
        });
        let is_elected = |it: &&Holder| votes.contains_key(&(it.slot, it.request));
        let best_informed = |votes: &BTreeMap<_, &Holder>| {
            votes.values().max_by_key(|it| (it.is_broken, it.token, it.held_for)).copied().cloned()
        };
        let holders: Vec<_> = votes.values().filter_map(best_informed).collect();
        let agreement = |view: &LockStatus| view.holders.iter().filter(is_elected).count();
        let (mut holding, mut waiting, mut waiters) = (holders.len() as u64, 0, Vec::new());
        let view = views.values().max_by_key(|view| (agreement(view), view.waiting));
        if let Some(view) = view {
            let unelected = view.holders.iter().filter(|it| !is_elected(it));
            let count = unelected.clone().count() as u64;
            holding = holding.max(view.holding.saturating_sub(count));
            waiting = view.waiting.saturating_add(count);
            let labels = unelected.map(|it| &it.label).chain(&view.waiters);
            waiters = labels.take(LockStatus::MAX_WAITERS).cloned().collect();
        }
        LockSummary {
            name: name.clone(),
            permits: view.and_then(|view| view.permits).map(Permits::get),
            is_held: !holders.is_empty(),
            token: holders.iter().filter_map(|holder| holder.token).max(),
            holding,
            holders,
            waiting,
            waiters,
        }
    }
}
