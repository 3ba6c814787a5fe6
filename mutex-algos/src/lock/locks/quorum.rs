//! What a node of a lease quorum knows of its group, and its links with the voters.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use protocol_net::{DialFailure, Mesh, ServerAddress};
use tokio::sync::watch;
use tracing::{debug, info};

use super::{Config, LockError, Voters};
use crate::lease_quorum::{Member, Membership};
use crate::named::{Notice, RequestId, Ticket};

#[derive(Debug)]
pub(super) struct Quorum {
    pub(super) mesh: Mesh,
    pub(super) listed: Voters,
    pub(super) membership: watch::Sender<Option<Arc<Membership>>>,
    /// The votes that this node's voter has taken back, since their leases ran out.
    pub(super) expired: AtomicU64,
    lease: Duration,
    /// That of ticket 0.
    first_request: RequestId,
}

impl Quorum {
    pub(super) fn new(config: &Config, member: &Member) -> Arc<Self> {
        let (mesh, membership, expired) = Default::default();
        let (listed, lease) = (config.voters.clone(), config.longest_lease());
        let quorum =
            Self { mesh, listed, membership, expired, lease, first_request: member.request_id(0) };
        quorum.pace_dialing(lease);
        quorum.into()
    }

    pub(super) fn on_notice(&self, notice: Notice) {
        match notice {
            Notice::Contacts(voters) => self.mesh.dial(Voters::of(&voters).addresses().to_vec()),
            Notice::Unanswered(voter) => self.mesh.redial(voter),
            Notice::Expired(name) => {
                self.expired.fetch_add(1, Ordering::Relaxed);
                debug!("a lease on {name:?} has run out");
            }
            Notice::Membership(membership) => {
                let (voters, epoch) = (Voters::of(&membership.voters()), membership.epoch());
                match &*membership.next_voters() {
                    [] => info!(epoch, "the voters are {voters}"),
                    next => {
                        info!(epoch, "the voters {voters} are changing to {}", Voters::of(next));
                    }
                }
                self.pace_dialing(self.lease.min(membership.max_lease()));
                self.membership.send_replace(Some(membership));
            }
        }
    }

    pub(super) fn request_id(&self, ticket: Ticket) -> RequestId {
        RequestId { ticket, ..self.first_request }
    }

    /// The group's voters, or the listed ones while it is unknown.
    pub(super) fn voters(&self) -> Voters {
        let membership = self.membership.borrow();
        membership.as_ref().map_or(self.listed.clone(), |it| Voters::of(&it.all_voters()))
    }

    pub(super) fn dial_failures(&self) -> Vec<(ServerAddress, DialFailure)> {
        self.mesh.dial_failures().borrow().clone().into_iter().collect()
    }

    /// Waits until a majority of the voters refuse this node's connections.
    pub(super) async fn refusal(&self) -> LockError {
        let mut dial_failures = self.mesh.dial_failures();
        loop {
            if dial_failures.borrow().values().any(|failure| failure.is_refusal) {
                let (mut refusals, voters) = (self.dial_failures(), self.voters());
                refusals.retain(|(voter, it)| it.is_refusal && voters.addresses().contains(voter));
                if refusals.len() > voters.addresses().len() / 2 {
                    let (voter, DialFailure { reason, .. }) = refusals.swap_remove(0);
                    return LockError::Refused { voter, reason };
                }
            }
            if dial_failures.changed().await.is_err() {
                return LockError::Stopped;
            }
        }
    }

    /// Many attempts to dial must fit into one lease.
    fn pace_dialing(&self, lease: Duration) {
        self.mesh.set_attempt_delay((lease / 32).min(Duration::from_secs(1)));
    }
}
