//! A Raft group: openraft orders the updates, and the node's directory is its state machine. Settings
//! and status call the leader "primary", and a follower "secondary".
//!
//! A member's Raft id is the random id of its data directory. A member that has lost its disk rejoins
//! under a new id, so it cannot vote twice or forget an entry that it acknowledged.

mod apply;
mod backlog;
mod batch;
mod checkpoint;
mod clock;
mod dedup;
mod foreign_group;
mod format;
#[cfg(feature = "consul")]
mod gateway;
mod handover;
mod import;
mod leadership;
mod log;
mod members;
mod network;
mod proposer;
mod salvage;
mod state_machine;
mod status;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use name_client::{Role, ServerAddress};
use naming_core::Revision;
use naming_core::service;
use openraft::alias::{EntryOf, LogIdOf, StoredMembershipOf, VoteOf};
use openraft::async_runtime::WatchReceiver;
use openraft::{SnapshotPolicy, StepDownPolicy};
use protocol_net::endpoint::Peer;
use tokio::sync::watch;

use self::apply::AppliedState;
use self::clock::LeaseClock;
use self::foreign_group::Claims;
use self::format::Payload;
use self::leadership::Leadership;
use self::log::Log;
use self::network::{IncomingSnapshot, Network};
pub(super) use self::salvage::salvage;
use self::state_machine::StateMachine;
use self::status::LeaderContact;
use super::GroupStatus;
use super::dispatch::{Host, Replication, Setup};
use super::queues::raft::Queues;
use super::raft_log::RaftLog;
use crate::error::{StartError, StopError};
use crate::tasks::Tasks;

/// For this many heartbeats after a call from its leader, a follower votes for no other.
const PROMISE_HEARTBEATS: u32 = 6;

openraft::declare_raft_types!(pub(crate) Types: D = Payload, R = Results, Node = openraft::BasicNode);

/// The result of each update in a batch.
type Results = Vec<Result<Revision, service::Error>>;
type Raft = openraft::Raft<Types, StateMachine>;
type RaftEntry = EntryOf<Types>;
type RaftLogId = LogIdOf<Types>;
type RaftVote = VoteOf<Types>;
type Membership = StoredMembershipOf<Types>;

pub(crate) struct Group {
    pub(crate) host: Host,
    pub(crate) shared: Arc<Shared>,
    setup: Setup,
    raft: Raft,
    queues: Queues,
    machine: StateMachine,
    log: Log,
    role: watch::Sender<Role>,
    /// Where updates go, as far as this member knows.
    pub(crate) leader: watch::Sender<Option<Peer>>,
    claims: watch::Sender<Claims>,
    contact: Mutex<LeaderContact>,
    incoming: Mutex<IncomingSnapshot>,
    /// Held while updates are sized and logged, so that nothing else changes the directory.
    turn: tokio::sync::Mutex<()>,
    importing: tokio::sync::Mutex<()>,
    /// Held while the members change.
    changing: tokio::sync::Mutex<()>,
}

/// What the group shares with its node, its state machine and its links, which all exist before it.
#[derive(Default)]
pub(crate) struct Shared {
    pub(crate) leadership: Leadership,
    pub(crate) clock: LeaseClock,
    /// The updates that have changed something since the start.
    pub(crate) commits: AtomicU64,
    /// The length of the log at the start. Earlier entries are replayed, and not counted again.
    first_new_entry: AtomicU64,
    /// Each link holds a clone while it sends a snapshot.
    snapshots_being_sent: Arc<()>,
}

impl Shared {
    fn note_applied(&self, state: &AppliedState) {
        self.clock.set(state.clock);
        self.leadership.note_applied(state.applied.map(|id| id.term));
    }
}

impl Group {
    pub(crate) async fn start(setup: &Setup, tasks: &mut Tasks) -> Result<Arc<Self>, StartError> {
        let (queues, jobs, reads) = Queues::new(setup.tokens.clone(), setup.config.zone.clone());
        let shared = Arc::<Shared>::default();
        let host = setup
            .host(Replication::Raft(RaftLog::new(queues.clone(), Arc::clone(&shared))), &[])?;
        let machine =
            StateMachine::open(setup, host.clone(), Arc::clone(&shared), setup.config.history)
                .await?;
        let log =
            Log::open(Arc::clone(&setup.store), machine.0.checkpointed.subscribe(), tasks).await?;
        shared.first_new_entry.store(log.len(), Relaxed);
        let network = Network::new(setup, Arc::clone(&shared));
        let raft =
            Raft::new(setup.store.id, settings(setup), network, log.clone(), machine.clone())
                .await
                .map_err(StopError::internal)?;
        shared.leadership.follow_metrics(raft.server_metrics());
        let (contact, incoming, turn, importing, changing) = Default::default();
        let group = Arc::new(Self {
            host,
            shared,
            setup: setup.clone(),
            raft,
            queues,
            machine,
            log,
            role: watch::Sender::new(Role::Waiting),
            leader: watch::Sender::new(None),
            claims: watch::Sender::new(Claims::new()),
            contact,
            incoming,
            turn,
            importing,
            changing,
        });
        tasks.spawn(Arc::clone(&group).write_checkpoints());
        tasks.spawn(Arc::clone(&group).propose(jobs));
        tasks.spawn(Arc::clone(&group).confirm_reads(reads));
        tasks.spawn(Arc::clone(&group).track_status());
        Ok(group)
    }

    /// Call this once peers can reach the server. A server that is alone then takes updates, unless
    /// another group has a member at its address.
    pub(crate) async fn begin(self: &Arc<Self>, tasks: &mut Tasks) -> Result<(), StopError> {
        let is_unclaimed = self.listen_for_claims().await?;
        tasks.spawn(Arc::clone(self).remember_claim());
        if self.setup.config.group.len() > 1 {
            tasks.spawn(Arc::clone(self).form());
        } else if is_unclaimed {
            Arc::clone(self).form().await?;
        }
        let outcome = self.lead_if_alone().await;
        outcome.map_err(|error| self.setup.store.failure().map_or(error, StopError::Store))
    }

    pub(crate) fn status(&self) -> GroupStatus {
        let metrics = self.raft.metrics().borrow_watched().clone();
        let mut members: Vec<_> =
            self.voters(&metrics.membership_config).map(|(_, it)| it).collect();
        members.sort();
        let checkpoint = metrics.snapshot.map_or(0, |id| id.index);
        let log_entries = metrics.last_log_index.unwrap_or(0).saturating_sub(checkpoint);
        GroupStatus { role: *self.role.borrow(), members, log_entries }
    }

    pub(crate) async fn shutdown(&self) {
        self.machine.0.stopping.cancel();
        // Shutdown fails only if Raft's task has failed, which is reported already.
        let _ = self.raft.shutdown().await;
    }

    async fn lead_if_alone(&self) -> Result<(), StopError> {
        let voters = self.raft.with_raft_state(|state| {
            state.membership_state.effective().voter_ids().collect::<Vec<_>>()
        });
        if voters.await.map_err(StopError::internal)? != [self.setup.store.id] {
            return Ok(());
        }
        let (mut role, mut metrics) = (self.role.subscribe(), self.raft.metrics());
        tokio::select! {
            biased;
            _ = role.wait_for(|role| *role == Role::Primary) => Ok(()),
            () = self.await_claim() => Ok(()),
            _ = metrics.wait_until(|it| it.running_state.is_err()) => Err(StopError::internal("consensus has stopped")),
        }
    }

    /// The Raft id and the address of each member with a vote.
    fn voters<'a>(
        &'a self,
        membership: &'a Membership,
    ) -> impl Iterator<Item = (u64, ServerAddress)> + 'a {
        membership.voter_ids().filter_map(|id| Some((id, self.address_of(id, membership)?)))
    }

    fn address_of(&self, id: u64, membership: &Membership) -> Option<ServerAddress> {
        if id == self.setup.store.id {
            return self.setup.me.address().cloned();
        }
        membership.membership().get_node(&id)?.addr.parse().ok()
    }
}

fn settings(setup: &Setup) -> Arc<openraft::Config> {
    let heartbeat = setup.config.heartbeat.as_millis() as u64;
    let promise = u64::from(PROMISE_HEARTBEATS) * heartbeat;
    Arc::new(openraft::Config {
        heartbeat_interval: heartbeat,
        // A follower waits for the maximum, and then for its own random timeout.
        election_timeout_min: promise / 2,
        election_timeout_max: promise,
        // With these two, a member that returns does not unseat the leader.
        enable_pre_vote: Some(true),
        enable_leader_restore: Some(false),
        // No follower shows an update before its leader does.
        enable_relaxed_read: Some(true),
        // The read lease of a leader that is removed has ended by then.
        removed_leader_step_down: StepDownPolicy::After(promise),
        // While a follower applies a large update, it goes on storing entries.
        enable_unbounded_state_machine_buffer: Some(true),
        // Checkpoints lag the log by the history, which also serves members that are a little behind.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: 0,
        replication_lag_threshold: 100,
        ..openraft::Config::default()
    })
}
