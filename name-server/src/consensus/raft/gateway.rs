//! What a gateway that writes needs from Raft. It plans its updates at the leader, and checks its
//! callers' rights itself.

use name_client::{Grant, Role};
use name_model::Update;
use naming_core::Name;
use naming_core::service::{self, Ticket};
use openraft::LogIdOptionExt;
use openraft::async_runtime::WatchReceiver;

use super::Group;
use crate::consensus::queues::raft::{EncodedUpdate, LoggedUpdate};

impl Group {
    /// Whether this member leads, and shows every update that was acknowledged before this call. Unless
    /// the answer must be `fresh`, its read lease may prove that.
    pub(crate) async fn is_current(&self, fresh: bool) -> bool {
        !fresh && self.shared.leadership.holds_lease(protocol_net::monotonic())
            || self.confirm_leadership().await
    }

    /// The term in which this member is the primary, if it is.
    pub(crate) fn primary_term(&self) -> Option<u64> {
        let is_primary = *self.role.borrow() == Role::Primary;
        is_primary.then(|| self.raft.metrics().borrow_watched().current_term)
    }

    /// A position for a new [`Ticket`]: no entry before it can hold the update.
    pub(crate) fn position(&self) -> u64 {
        self.raft.metrics().borrow_watched().last_applied.next_index()
    }

    /// Commits an update with every right, unless one of the names `revoked_by` is bound by then. An urgent
    /// one may pass the zone's size limit.
    pub(crate) async fn commit_checked(
        &self,
        ticket: Option<Ticket>,
        revoked_by: Vec<Name>,
        update: Update,
        is_urgent: bool,
    ) -> Result<(), service::Error> {
        let logged = LoggedUpdate { ticket, grant: Grant::everything(), revoked_by, update };
        let mut encoded = EncodedUpdate::new(logged);
        encoded.is_urgent = is_urgent;
        self.submit(encoded).await.ok_or(service::Error::OutcomeUnknown)?.map(drop)
    }

    /// The result of the update with this ticket, if it has been applied.
    pub(crate) async fn result_of(&self, ticket: &Ticket) -> Option<Result<(), service::Error>> {
        let stored = self.machine.0.state.lock().await.dedup.find(ticket)?;
        Some(stored.map(drop).map_err(|error| *error))
    }
}
