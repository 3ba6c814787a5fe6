//! Reports Raft's status to the node.

use std::sync::Arc;
use std::time::Duration;

use name_client::Role;
use naming_core::service::LogStatus;
use openraft::async_runtime::WatchReceiver;
use openraft::{LogIdOptionExt, RaftMetrics};
use protocol_net::endpoint::Peer;
use tokio::time::timeout;
use tracing::info;

use super::{Group, Types};
use crate::consensus::raft_log;
use crate::error::StopError;
use crate::tasks::locked;

/// A leader hands over if one write to its log takes this many times the silence limit.
const HUNG_DISK: u32 = 3;

/// What a follower has heard from its leader.
#[derive(Default)]
pub(super) struct LeaderContact {
    last: Option<Duration>,
    /// Once this many entries are applied, the copy has all that was acknowledged at that time.
    goal: Option<(u64, Duration)>,
    /// Whether a connection with the leader has ended since the last contact.
    is_suspected: bool,
}

impl LeaderContact {
    pub(super) fn note(&mut self, at: Duration, goal: Option<(u64, Duration)>) {
        (self.last, self.is_suspected) = (Some(at), false);
        // A goal that is still open is replaced only by one that needs no more entries.
        if self.goal.is_none_or(|(open, _)| goal.is_some_and(|(new, _)| new <= open)) {
            self.goal = goal;
        }
    }

    /// Returns the time of the last contact, unless the leader is suspected already.
    pub(super) fn suspect(&mut self) -> Option<Duration> {
        self.last.filter(|_| !std::mem::replace(&mut self.is_suspected, true))
    }

    pub(super) fn is_suspected(&self) -> bool {
        self.is_suspected
    }
}

impl Group {
    pub(super) async fn track_status(self: Arc<Self>) -> Result<(), StopError> {
        let (mut changes, config) = (self.raft.server_metrics(), &self.setup.config);
        loop {
            let running = self.raft.metrics().borrow_watched().running_state.clone();
            running.map_err(StopError::internal)?;
            let is_settling = self.report().await;
            if *self.role.borrow() == Role::Primary {
                if self.shared.clock.needs_leader(self.setup.store.id, protocol_net::now()) {
                    self.queues.lease_is_due.notify_one();
                }
                if self.log.disk.stalled_for() > HUNG_DISK * self.setup.silence_limit() {
                    self.hand_over("the disk does not answer").await;
                }
            }
            let pause = config.heartbeat / if is_settling { 50 } else { 2 };
            // The channel closes if Raft's task has panicked.
            if let Ok(Err(_)) = timeout(pause, changes.changed()).await {
                return Err(StopError::internal("consensus has stopped"));
            }
        }
    }

    /// Returns whether this member has just been elected, and is about to serve.
    pub(super) async fn report(&self) -> bool {
        let mut node = self.host.lock().await;
        let metrics = self.raft.metrics().borrow_watched().clone();
        let (role, leader, fresh_at) = self.assess(&metrics);
        let voters: Vec<_> = self
            .voters(&metrics.membership_config)
            .map(|(id, it)| (id, Peer::server(it)))
            .collect();
        let leader = voters.iter().find(|(id, _)| Some(*id) == leader).map(|(_, peer)| peer);
        for (_, peer) in &voters {
            node.effect_handler.learn(peer);
        }
        let old = raft_log::status(&node);
        if role != *self.role.borrow() || old.leader != leader.map(Peer::id) {
            let primary = leader.and_then(Peer::address).map(tracing::field::display);
            info!(%role, primary, term = metrics.current_term, "the group has changed");
        }
        // A server that has yet to be added sends clients on to the group in its settings.
        let servers = match &*voters {
            [] => self.setup.config.members().into_iter().map(|it| Peer::server(it).id()).collect(),
            voters => voters.iter().map(|(_, peer)| peer.id()).collect(),
        };
        let status = LogStatus {
            servers,
            leader: leader.map(Peer::id),
            up_to_date_at: old.up_to_date_at.max(fresh_at).filter(|_| role != Role::Waiting),
        };
        raft_log::set_status(&mut node, status);
        self.role.send_replace(role);
        self.leader
            .send_if_modified(|it| std::mem::replace(it, leader.cloned()).as_ref() != leader);
        let has_own_entry =
            metrics.last_applied.is_some_and(|it| it.leader_id == metrics.vote.leader_id);
        metrics.state.is_leader() && role == Role::Isolated && (!has_own_entry || leader.is_some())
    }

    /// The role, where to send updates, and a newly known time at which this copy had every
    /// acknowledged update.
    fn assess(&self, metrics: &RaftMetrics<Types>) -> (Role, Option<u64>, Option<Duration>) {
        let (now, limit) = (protocol_net::monotonic(), self.setup.silence_limit());
        let voters: Vec<_> = metrics.membership_config.voter_ids().collect();
        let is_claimed = voters.len() == 1 && !self.claims.borrow().allow_serving_alone();
        if is_claimed || !voters.contains(&metrics.id) {
            return (Role::Waiting, None, None);
        }
        let (leadership, is_recent) =
            (&self.shared.leadership, |at| now.saturating_sub(at) < limit);
        if metrics.state.is_leader() {
            return match leadership.standing(now).filter(|it| is_recent(it.confirmed_at)) {
                Some(it) if it.is_settled => {
                    (Role::Primary, Some(metrics.id), Some(it.confirmed_at))
                }
                Some(_) => (Role::Isolated, Some(metrics.id), None),
                None => (Role::Isolated, leadership.successor(metrics.vote.leader_id.into()), None),
            };
        }
        let mut contact = locked(&self.contact);
        let reached = contact.goal.take_if(|(goal, _)| *goal <= metrics.last_applied.next_index());
        let leader = metrics.current_leader.filter(|_| contact.last.is_some_and(is_recent));
        (
            if leader.is_some() { Role::Secondary } else { Role::Isolated },
            leader,
            reached.map(|(_, at)| at),
        )
    }
}
