//! Who observes which election at one voter, and what they were told last: rule 25.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

use super::ClientId;
use super::sessions::Sessions;
use crate::lease_quorum::session::Decision;
use crate::named::{Leader, Name, Observation, RequestId};

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Watches {
    names: BTreeMap<RequestId, Name>,
    elections: BTreeMap<Name, Election>,
    /// The observers that have missed a change, since their sessions were backlogged. An endless queue of
    /// reports would hold back the echoes that renew their nodes' locks.
    behind: BTreeSet<RequestId>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Election {
    observers: BTreeSet<RequestId>,
    /// `OutOfTouch` until the voter may vote, since it may have forgotten the leader.
    told: Observation,
}

impl Watches {
    pub(super) fn contains(&self, name: &Name) -> bool {
        self.elections.contains_key(name)
    }

    pub(super) fn names(&self) -> Vec<Name> {
        self.elections.keys().cloned().collect()
    }

    pub(super) fn add(&mut self, observer: RequestId, name: &Name, sessions: &mut Sessions) {
        self.remove(observer);
        self.names.insert(observer, name.clone());
        let new = || Election { observers: BTreeSet::new(), told: Observation::OutOfTouch };
        let election = self.elections.entry(name.clone()).or_insert_with(new);
        election.observers.insert(observer);
        if election.told != Observation::OutOfTouch {
            sessions.tell(observer, Decision::Leader(election.told.leader().cloned()));
        }
    }

    pub(super) fn remove(&mut self, observer: RequestId) {
        self.behind.remove(&observer);
        let Some(name) = self.names.remove(&observer) else { return };
        let Some(election) = self.elections.get_mut(&name) else { return };
        election.observers.remove(&observer);
        if election.observers.is_empty() {
            self.elections.remove(&name);
        }
    }

    pub(super) fn remove_all(&mut self, client: ClientId) {
        let theirs = self.names.range(client.requests());
        for observer in theirs.map(|(&observer, _)| observer).collect::<Vec<_>>() {
            self.remove(observer);
        }
    }

    /// Tells the observers, if this is news.
    pub(super) fn report(&mut self, name: &Name, leader: Option<Leader>, sessions: &mut Sessions) {
        let state = leader.map_or(Observation::NoLeader, Observation::Leader);
        let Some(election) = self.elections.get_mut(name).filter(|it| it.told != state) else {
            return;
        };
        for &observer in &election.observers {
            if sessions.is_backlogged(observer.into()) {
                self.behind.insert(observer);
            } else {
                sessions.tell(observer, Decision::Leader(state.leader().cloned()));
            }
        }
        election.told = state;
    }

    /// Tells the client's observers that are behind of the present state, if it has room for that now.
    pub(super) fn catch_up(&mut self, client: ClientId, sessions: &mut Sessions) {
        if sessions.is_backlogged(client) {
            return;
        }
        for observer in self.behind.extract_if(client.requests(), |_| true) {
            let election = self.names.get(&observer).and_then(|name| self.elections.get(name));
            let leader = election.and_then(|election| election.told.leader().cloned());
            sessions.tell(observer, Decision::Leader(leader));
        }
    }
}
