//! Updates and fresh reads that wait for Raft.

use std::mem;
use std::sync::Arc;

use naming_core::service::{self, Credential, HeldRead, Proposal, Ticket};
use naming_core::{Name, Revision};
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use crate::server::guard::Tokens;
use crate::wire::encode;
use crate::{Address, Grant, Update};

/// What does not fit is dropped, and its client sends it again.
const MAX_QUEUED_BYTES: usize = 32 << 20;
pub(in crate::server) const MAX_QUEUED_READS: usize = 1024;
const JOB_OVERHEAD: usize = 1024;

#[derive(Clone)]
pub(in crate::server) struct Queues {
    tokens: Option<Tokens>,
    pub(in crate::server) jobs: mpsc::UnboundedSender<Job>,
    room: Arc<Semaphore>,
    reads: mpsc::Sender<HeldRead<Address>>,
    pub(in crate::server) lease_is_due: Arc<Notify>,
}

pub(in crate::server) struct Job {
    pub(in crate::server) order: Vec<u8>,
    pub(in crate::server) waiter: Waiter,
}

pub(in crate::server) enum Waiter {
    Agent(
        Proposal<Address>,
        #[expect(dead_code, reason = "it holds its room")] OwnedSemaphorePermit,
    ),
    Import(oneshot::Sender<Result<Revision, service::Error>>),
}

/// An update, with the rights of its caller in place of the token, which is a secret.
#[derive(Serialize, Deserialize)]
pub(in crate::server) struct Order {
    /// An import is not repeated, and has none.
    pub(in crate::server) ticket: Option<Ticket>,
    pub(in crate::server) grant: Grant,
    /// A revocation may come just before it in the log.
    pub(in crate::server) revoked_by: Vec<Name>,
    pub(in crate::server) update: Update,
}

impl Queues {
    pub(in crate::server) fn new(
        tokens: Option<Tokens>,
    ) -> (Self, mpsc::UnboundedReceiver<Job>, mpsc::Receiver<HeldRead<Address>>) {
        let ((jobs, queued), (reads, held)) =
            (mpsc::unbounded_channel(), mpsc::channel(MAX_QUEUED_READS));
        let room = Arc::new(Semaphore::new(MAX_QUEUED_BYTES));
        (Self { tokens, jobs, room, reads, lease_is_due: Arc::default() }, queued, held)
    }

    pub(in crate::server) fn propose(&self, mut proposal: Proposal<Address>) {
        let (credential, update) =
            (mem::take(&mut proposal.credential), mem::take(&mut proposal.update));
        if let Some(order) = self.encode(Some(proposal.ticket), &credential, update)
            && let Ok(room) =
                Arc::clone(&self.room).try_acquire_many_owned((order.len() + JOB_OVERHEAD) as u32)
        {
            // This fails only once the server is stopping.
            let _ = self.jobs.send(Job { order, waiter: Waiter::Agent(proposal, room) });
        }
    }

    pub(in crate::server) fn confirm(&self, read: HeldRead<Address>) {
        let _ = self.reads.try_send(read);
    }

    pub(in crate::server) fn end_leases(&self) {
        self.lease_is_due.notify_one();
    }

    pub(in crate::server) fn encode(
        &self,
        ticket: Option<Ticket>,
        credential: &Credential,
        update: Update,
    ) -> Option<Vec<u8>> {
        Tokens::grant(self.tokens.as_ref(), credential)
            .map(|(grant, revoked_by)| encode(&Order { ticket, grant, revoked_by, update }))
    }
}
