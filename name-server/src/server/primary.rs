//! A group with a primary: openraft orders the updates, and the node's directory is its state machine.
//!
//! A member's Raft id is the random id of its data directory. So one that has lost its data is a
//! stranger, and cannot vote twice or unsay an entry.

mod batch;
mod checkpoint;
mod claim;
mod ledger;
mod log;
mod machine;
mod members;
mod network;
mod proposer;
mod receipts;
mod salvage;
mod standing;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use naming_core::Revision;
use naming_core::service;
use openraft::{BasicNode, SnapshotPolicy, StorageIOError};
use tokio::sync::watch;

use self::batch::Piece;
use self::checkpoint::Rows;
use self::claim::Claims;
use self::ledger::Ledger;
use self::log::Log;
use self::machine::Machine;
use self::network::{Arriving, Network};
pub use self::salvage::salvage;
use self::standing::Heard;
use super::desk::{self, Host, Hosted, Setup};
use super::queues::primary::Queues;
use super::{StartError, StopError, StoreError, Tasks, locked};
use crate::{Role, ServerAddress};

openraft::declare_raft_types!(Types: D = Piece, R = Results, SnapshotData = Rows);

/// One for each update of a batch.
type Results = Vec<Result<Revision, service::Error>>;
type Raft = openraft::Raft<Types>;
type Entry = openraft::Entry<Types>;
type LogId = openraft::LogId<u64>;
type Membership = openraft::StoredMembership<u64, BasicNode>;
type StorageError = openraft::StorageError<u64>;

pub(super) struct Group {
    pub(super) host: Host,
    setup: Setup,
    raft: Raft,
    queues: Queues,
    ledger: Arc<Mutex<Ledger>>,
    role: watch::Sender<Role>,
    claims: watch::Sender<Claims>,
    heard: Mutex<Heard>,
    arriving: Mutex<Arriving>,
    /// Held while the members change.
    changing: tokio::sync::Mutex<()>,
}

impl Group {
    pub(super) async fn start(setup: &Setup, tasks: &mut Tasks) -> Result<Arc<Self>, StartError> {
        let (queues, jobs, reads) = Queues::new(setup.tokens.clone(), setup.config.zone.clone());
        let host = setup.host(desk::Queues::Primary(queues.clone()), &[])?;
        let machine = Machine::open(setup, host.clone(), setup.config.history).await?;
        let log = Log::open(Arc::clone(&setup.store), machine.checkpointed()).await?;
        let (ledger, network) = (machine.ledger(), Network::new(setup));
        let raft = Raft::new(setup.store.id, settings(setup), network, log, machine)
            .await
            .map_err(internal)?;
        let (heard, arriving, changing) = Default::default();
        let role = watch::Sender::new(Role::Waiting);
        let group = Arc::new(Self {
            host,
            setup: setup.clone(),
            raft,
            queues,
            ledger,
            role,
            claims: watch::Sender::new(Claims::new()),
            heard,
            arriving,
            changing,
        });
        tasks.spawn(Arc::clone(&group).propose(jobs));
        tasks.spawn(Arc::clone(&group).confirm_reads(reads));
        tasks.spawn(Arc::clone(&group).keep_standing());
        Ok(group)
    }

    /// Call this once peers can reach the server. One that is alone then takes updates, unless a
    /// group claims its address.
    pub(super) async fn begin(self: &Arc<Self>, tasks: &mut Tasks) -> Result<(), StopError> {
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

    pub(super) fn status(
        &self,
        hosted: &Hosted,
    ) -> (Role, Vec<ServerAddress>, Option<Duration>, u64) {
        let metrics = self.raft.metrics().borrow().clone();
        let mut members: Vec<_> =
            self.voters(&metrics.membership_config).map(|(_, it)| it).collect();
        members.sort();
        let checkpoint = metrics.snapshot.map_or(0, |id| id.index);
        let log_entries = metrics.last_log_index.unwrap_or(0).saturating_sub(checkpoint);
        (*self.role.borrow(), members, hosted.surroundings.owner.standing.fresh_at, log_entries)
    }

    pub(super) async fn shutdown(&self) {
        // It fails only if its task has, which is reported already.
        let _ = self.raft.shutdown().await;
    }

    async fn lead_if_alone(&self) -> Result<(), StopError> {
        let voters = self.raft.with_raft_state(|state| {
            state.membership_state.effective().voter_ids().collect::<Vec<_>>()
        });
        if voters.await.map_err(internal)? != [self.setup.store.id] {
            return Ok(());
        }
        let (mut role, mut metrics) = (self.role.subscribe(), self.raft.metrics());
        tokio::select! {
            _ = role.wait_for(|role| *role == Role::Primary) => Ok(()),
            () = self.await_claim() => Ok(()),
            _ = metrics.wait_for(|it| it.running_state.is_err()) => Err(internal("consensus has stopped")),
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
    Arc::new(openraft::Config {
        heartbeat_interval: heartbeat,
        // A follower waits for the maximum, and then for its own random timeout.
        election_timeout_min: 3 * heartbeat,
        election_timeout_max: 6 * heartbeat,
        // Checkpoints lag the log by the history, which also serves members that are a little behind.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: 0,
        replication_lag_threshold: 100,
        ..openraft::Config::default()
    })
}

fn internal(error: impl std::fmt::Display) -> StopError {
    StopError::Internal(error.to_string())
}

#[expect(clippy::needless_pass_by_value, reason = "it is made for `map_err`")]
fn storage(error: StoreError) -> StorageError {
    StorageIOError::write(&error).into()
}
