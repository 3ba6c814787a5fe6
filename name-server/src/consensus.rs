//! One member of a group, and how it replicates its zone: by Raft, or symmetrically.

mod dispatch;
mod maintenance;
mod parent_revocations;
mod publications;
mod queues;
mod raft;
mod raft_log;
mod salvage;
mod symmetric;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use name_client::wire::{Envelope, Refusal, deliver};
use name_client::{Grant, Role, ServerAddress, Status};
use name_model::{Address, Update};
use naming_core::service::{self, Credential, Rejection};
use naming_core::{Directory, Name};
use protocol_core::Input;
use protocol_net::endpoint::Peer;
use tracing::warn;

use self::dispatch::{Host, directory};
pub(crate) use self::dispatch::{HostState, Setup};
#[cfg(feature = "consul")]
pub(crate) use self::publications::prefixes as key_prefixes;
#[cfg(any(feature = "consul", feature = "dns"))]
pub(crate) use self::raft::Group as RaftGroup;
pub use self::salvage::salvage;
use crate::access::Tokens;
use crate::config::Mode;
use crate::error::{StartError, StopError};
use crate::tasks::Tasks;

/// A server's copy of the zone, which the listeners read and change.
pub(crate) struct Member {
    pub(crate) setup: Setup,
    pub(crate) group: Group,
    pub(crate) host: Host,
}

pub(crate) enum Group {
    Raft(Arc<raft::Group>),
    Symmetric(Arc<symmetric::Group>),
}

/// The part of a [`Status`] that depends on how the group replicates.
pub(crate) struct GroupStatus {
    role: Role,
    pub(crate) members: Vec<ServerAddress>,
    log_entries: u64,
}

impl Member {
    /// Recovers what the store holds.
    pub(crate) async fn start(setup: Setup, tasks: &mut Tasks) -> Result<Arc<Self>, StartError> {
        let group = match setup.config.mode {
            Mode::Primary => Group::Raft(raft::Group::start(&setup, tasks).await?),
            Mode::Symmetric => Group::Symmetric(symmetric::Group::start(&setup, tasks).await?),
        };
        let host = match &group {
            Group::Raft(group) => group.host.clone(),
            Group::Symmetric(group) => group.host.clone(),
        };
        Ok(Arc::new(Self { setup, group, host }))
    }

    /// Call this once peers can reach the server.
    pub(crate) async fn join_group(self: &Arc<Self>, tasks: &mut Tasks) -> Result<(), StopError> {
        if let Group::Raft(group) = &self.group {
            group.begin(tasks).await?;
        }
        tasks.spawn(log_clock_steps());
        if self.setup.tokens.is_some() {
            tasks.spawn(Arc::clone(self).follow_parent_revocations());
        }
        Ok(())
    }

    /// Call this before the server closes its connections.
    pub(crate) async fn prepare_to_stop(&self) {
        if let Group::Raft(group) = &self.group {
            group.hand_over("it is stopping").await;
        }
    }

    pub(crate) async fn note_lost(&self, server: &Peer) {
        if let (Group::Raft(group), Some(address)) = (&self.group, server.address()) {
            group.note_lost(address);
        }
        self.host.lock().await.feed_or_log(Input::PeerLost(server.id()));
    }

    /// The time on the clock by which leases end.
    #[cfg(any(feature = "consul", feature = "dns"))]
    pub(crate) fn lease_time(&self, now: protocol_core::Now) -> Duration {
        match &self.group {
            Group::Raft(group) => group.shared.clock.time(now),
            Group::Symmetric(_) => now.wall,
        }
    }

    /// How many updates have changed something since this server started.
    pub(crate) fn commits(&self, node: &HostState) -> u64 {
        match &self.group {
            Group::Raft(group) => group.shared.commits.load(Relaxed),
            Group::Symmetric(group) => self.directory(node).revision().number - group.first_commit,
        }
    }

    pub(crate) async fn shutdown(&self) {
        if let Group::Raft(group) = &self.group {
            group.shutdown().await;
        }
    }

    pub(crate) async fn status(&self) -> Status {
        let (zone, node) = (&self.setup.config.zone, self.host.lock().await);
        let GroupStatus { role, members, log_entries } = self.group_status();
        let directory = self.directory(&node);
        let address = self.setup.me.address().expect("it is a server");
        let mut status = Status::new(address.clone(), zone.clone());
        (status.role, status.members, status.log_entries) = (role, members, log_entries);
        status.revision = directory.revision();
        status.names = directory.names().len() - zone.labels().len();
        status.size = directory.size();
        status.max_size = self.setup.max_zone;
        status.lag = self.current_at(&node).map(|at| protocol_net::monotonic().saturating_sub(at));
        status
    }

    pub(crate) fn group_status(&self) -> GroupStatus {
        match &self.group {
            Group::Raft(group) => group.status(),
            Group::Symmetric(group) => group.status(),
        }
    }

    /// The last monotonic time at which this member is known to have had every write.
    pub(crate) fn current_at(&self, node: &HostState) -> Option<Duration> {
        match &self.group {
            Group::Raft(_) => raft_log::status(node).up_to_date_at,
            Group::Symmetric(group) => group.synced_at(node),
        }
    }

    pub(crate) fn directory<'a>(&self, node: &'a HostState) -> &'a Directory<Address> {
        directory(node, &self.setup.config.zone)
    }

    /// Whether this member may answer reads from its copy.
    pub(crate) fn is_recent(&self, node: &HostState) -> bool {
        let is_recent =
            |at| protocol_net::monotonic().saturating_sub(at) <= self.setup.config.max_staleness;
        match &self.group {
            Group::Raft(_) => raft_log::status(node).up_to_date_at.is_some_and(is_recent),
            Group::Symmetric(group) => group.is_formed(),
        }
    }

    /// The grant of a token that is valid now, and the names that would revoke it, its own last.
    pub(crate) fn admit(
        &self,
        node: &HostState,
        credential: &Credential,
    ) -> Result<(Grant, Vec<Name>), service::Error> {
        let admitted = node.machine.admit(credential, protocol_net::now().wall);
        let grant = admitted.and_then(|_| Tokens::grant(self.setup.tokens.as_ref(), credential));
        grant.ok_or(service::Error::Unauthenticated)
    }

    /// Gives the node a message from a client or another server.
    pub(crate) async fn receive(&self, from: &Peer, envelope: Envelope) {
        let node = &mut *self.host.lock().await;
        match &self.group {
            Group::Symmetric(group) if envelope.message.is_request() && !group.is_formed() => {}
            Group::Symmetric(group) => {
                group.run_maintenance(node);
                let _ = deliver(node, from, envelope);
                group.run_maintenance(node);
            }
            Group::Raft(group) => {
                // A sync message comes from a member of a symmetric group that lists this server.
                // If that group has never formed, it has only listed the wrong address.
                let has_formed = envelope.data_id != 0;
                if let Err(Rejection::UnknownReplica(..)) = deliver(node, from, envelope)
                    && let Some(from) = from.address().filter(|_| has_formed)
                {
                    group.note_claim(from);
                }
            }
        }
    }

    pub(crate) async fn import(
        &self,
        credential: Credential,
        parts: Vec<Bytes>,
    ) -> Result<(), Refusal> {
        match &self.group {
            Group::Raft(group) => group.import(&credential, parts).await,
            Group::Symmetric(group) => group.import(credential, parts).await,
        }
    }
}

/// A part of an import that is not an update is treated as one that did not arrive.
fn decode_part(part: &[u8]) -> Result<Update, service::Error> {
    postcard::from_bytes(part).map_err(|_| service::Error::Unavailable)
}

async fn log_clock_steps() -> Result<(), StopError> {
    let mut last = protocol_net::now();
    loop {
        tokio::time::sleep(Duration::from_millis(250)).await;
        let now = protocol_net::now();
        let expected = last.wall.saturating_add(now.monotonic.saturating_sub(last.monotonic));
        let step = now.wall.as_secs_f64() - expected.as_secs_f64();
        if step.abs() > 0.5 {
            warn!("the wall clock has stepped by {step:+.1} s");
        }
        last = now;
    }
}
