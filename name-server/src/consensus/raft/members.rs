//! Forming a group, and changing its members.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use naming_core::service;
use openraft::async_runtime::WatchReceiver;
use openraft::errors::{ClientWriteError, InitializeError, RaftError};
use openraft::{BasicNode, ChangeMembers, LogIdOptionExt};
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::{Group, Membership};
use crate::error::StopError;
use name_client::wire::Refusal;
use name_client::{MembershipError, Role, ServerAddress};

const TIME_TO_CATCH_UP: Duration = Duration::from_mins(5);
const TIME_TO_COMMIT: Duration = Duration::from_secs(30);

impl Group {
    /// The first address in the list founds the group, once all servers are up and none has been in
    /// a group. So servers that share a list cannot found two groups.
    pub(super) async fn form(self: Arc<Self>) -> Result<(), StopError> {
        let (listed, mut last_obstacle) = (self.setup.config.members(), String::new());
        while !self.raft.is_initialized().await.map_err(StopError::internal)? {
            match self.founders(&listed).await {
                Ok(founders)
                    if listed
                        .first()
                        .is_none_or(|first| Some(first) == self.setup.me.address()) =>
                {
                    return match self.raft.initialize(founders).await {
                        Ok(()) | Err(RaftError::APIError(InitializeError::NotAllowed(_))) => Ok(()),
                        Err(error) => Err(StopError::internal(error)),
                    };
                }
                Err(obstacle) if obstacle != last_obstacle => {
                    info!("waiting to form or join a group: {obstacle}");
                    last_obstacle = obstacle;
                }
                _ => {}
            }
            sleep(self.setup.config.heartbeat).await;
        }
        Ok(())
    }

    pub(crate) fn knows(&self, server: &ServerAddress) -> bool {
        self.setup.config.group.contains(server)
            || self.claims.borrow().by.contains(server)
            || !self.ids_at(server, &self.membership()).is_empty()
    }

    pub(crate) async fn add_member(&self, address: ServerAddress) -> Result<(), Refusal> {
        let _changing = self.begin_change()?;
        let (me, before) = (self.setup.store.id, self.membership());
        match self.setup.me.address() {
            Some(own) if *own == address => return Ok(()),
            Some(own) if self.setup.config.group.len() < 2 => {
                return Err(Refusal::Membership(MembershipError::Alone(own.clone())));
            }
            _ => {}
        }
        // If it is catching up already, the question queues behind the entries on a slow link.
        let is_learner =
            self.ids_at(&address, &before).iter().any(|id| !before.voter_ids().any(|it| it == *id));
        let network = if is_learner { self.network().patient() } else { self.network() };
        let new = match network.identify(&address).await {
            Ok(Some(identity)) if self.setup.config.holds(&identity.zone) => identity,
            Ok(_) => return Err(Refusal::Membership(MembershipError::NotWaiting(address))),
            Err(error) => {
                return Err(Refusal::Membership(MembershipError::Unreachable(
                    address,
                    error.to_string(),
                )));
            }
        };
        // Whatever it has of this group's log, or has never applied, is safe to build on.
        if ![0, self.directory().await.revision().branch].contains(&new.branch) {
            return Err(Refusal::Membership(MembershipError::HasData(address)));
        }
        let size = self.directory().await.size();
        if new.max_zone < size {
            return Err(Refusal::Membership(MembershipError::TooSmall(address, size)));
        }
        // This also notes a member's new address, and that of a server which has been alone so far.
        let own = self.address_of(me, &before).map(|own| (me, BasicNode::new(own)));
        let nodes = own.into_iter().chain([(new.id, BasicNode::new(&address))]).collect();
        let added = self.change(ChangeMembers::SetNodes(nodes)).await?;

        let mut metrics = self.raft.metrics();
        let caught_up = metrics.wait_until(|it| {
            it.replication
                .as_ref()
                .is_none_or(|all| all.get(&new.id).is_some_and(|it| it.next_index() > added))
        });
        if timeout(TIME_TO_CATCH_UP, caught_up).await.is_err() {
            return Err(Refusal::Membership(MembershipError::CatchingUp(address)));
        }
        let mut replaced = self.ids_at(&address, &before);
        replaced.remove(&new.id);
        let voters = before.voter_ids().filter(|id| !replaced.contains(id)).chain([new.id]);
        self.change(ChangeMembers::ReplaceAllVoters(voters.collect())).await?;
        self.forget(replaced).await?;
        info!(%address, "added a member");
        Ok(())
    }

    pub(crate) async fn remove_member(&self, address: ServerAddress) -> Result<(), Refusal> {
        let _changing = self.begin_change()?;
        let before = self.membership();
        let leaving = self.ids_at(&address, &before);
        if leaving.is_empty() {
            return Err(Refusal::Membership(MembershipError::NotAMember(address)));
        }
        let staying: BTreeMap<_, _> =
            self.voters(&before).filter(|(id, _)| !leaving.contains(id)).collect();
        let network = self.network();
        let is_running = async |(&id, address)| {
            id == self.setup.store.id
                || matches!(network.identify(address).await, Ok(Some(it)) if it.id == id)
        };
        let running =
            join_all(staying.iter().map(is_running)).await.into_iter().filter(|&it| it).count();
        if 2 * running <= staying.len() {
            return Err(Refusal::Membership(MembershipError::NoMajority(address)));
        }
        // The next leader does the removal, so updates go on meanwhile.
        if leaving.contains(&self.setup.store.id) {
            return Err(Refusal::NotLeader(self.hand_over("it is being removed").await));
        }
        self.change(ChangeMembers::ReplaceAllVoters(staying.into_keys().collect())).await?;
        self.forget(leaving).await?;
        info!(%address, "removed a member");
        Ok(())
    }

    /// Each listed server by its Raft id, or what keeps them from forming a group.
    async fn founders(
        &self,
        listed: &BTreeSet<ServerAddress>,
    ) -> Result<BTreeMap<u64, BasicNode>, String> {
        let (me, network) = (self.setup.me.address(), self.network());
        let mut founders: BTreeMap<_, _> =
            me.map(|me| (self.setup.store.id, BasicNode::new(me))).into_iter().collect();
        for server in listed.iter().filter(|&server| Some(server) != me) {
            let identity = match network.identify(server).await {
                Ok(Some(it)) if it.has_joined => Err("is in a group, which must add this server"),
                Ok(Some(it)) if it.group == *listed && self.setup.config.holds(&it.zone) => Ok(it),
                Ok(Some(_)) => Err("was given another group or zone"),
                Ok(None) => Err("does not list this server, so its group must add it"),
                Err(_) => Err("does not answer"),
            };
            let id = identity.map_err(|reason| format!("{server} {reason}"))?.id;
            if founders.insert(id, BasicNode::new(server)).is_some() {
                return Err(format!(
                    "{server} is listed under two addresses, or has a copy of another's data"
                ));
            }
        }
        Ok(founders)
    }

    fn begin_change(&self) -> Result<tokio::sync::MutexGuard<'_, ()>, Refusal> {
        let (role, leader) =
            (*self.role.borrow(), self.raft.server_metrics().borrow_watched().current_leader);
        if role != Role::Primary {
            let leader = leader.filter(|_| role == Role::Secondary);
            return Err(Refusal::NotLeader(
                leader.and_then(|id| self.address_of(id, &self.membership())),
            ));
        }
        self.changing.try_lock().map_err(|_| Refusal::Membership(MembershipError::Busy))
    }

    /// Removes those of `ids` that are still learners. Voters are removed when they lose their
    /// vote.
    async fn forget(&self, mut ids: BTreeSet<u64>) -> Result<(), Refusal> {
        let membership = self
            .raft
            .with_raft_state(|it| it.membership_state.effective().membership().clone())
            .await;
        ids.retain(|id| membership.as_ref().is_ok_and(|it| it.get_node(id).is_some()));
        if !ids.is_empty() {
            self.change(ChangeMembers::RemoveNodes(ids)).await?;
        }
        Ok(())
    }

    /// Returns the index of the change in the log.
    async fn change(&self, change: ChangeMembers<u64, BasicNode>) -> Result<u64, Refusal> {
        match timeout(TIME_TO_COMMIT, self.raft.change_membership(change, false)).await {
            Ok(Ok(response)) => Ok(response.log_id.index),
            Ok(Err(RaftError::APIError(ClientWriteError::ChangeMembershipError(error)))) => {
                warn!("cannot change the members: {error}");
                Err(Refusal::Membership(MembershipError::Busy))
            }
            _ => Err(service::Error::OutcomeUnknown.into()),
        }
    }

    pub(super) fn membership(&self) -> Arc<Membership> {
        Arc::clone(&self.raft.server_metrics().borrow_watched().membership_config)
    }

    fn ids_at(&self, server: &ServerAddress, membership: &Membership) -> BTreeSet<u64> {
        let ids = membership.nodes().map(|(&id, _)| id);
        ids.filter(|&id| self.address_of(id, membership).as_ref() == Some(server)).collect()
    }
}
