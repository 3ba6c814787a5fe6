//! Updates and reads that wait for Raft.

use std::collections::HashSet;
use std::mem;
use std::sync::Arc;

use naming_core::service::{self, Credential, PendingRead, Proposal, Ticket};
use naming_core::{Binding, Directory, Name, Revision};
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use crate::access::Caller;
use crate::access::Tokens;
use name_client::Grant;
use name_client::wire::encode;
use name_model::reserved::label_key;
use name_model::{Address, Update};

/// An update that does not fit is dropped, and its client sends it again.
const MAX_QUEUED_BYTES: usize = 32 << 20;
pub(crate) const MAX_QUEUED_READS: usize = 1024;
const JOB_OVERHEAD: usize = 1024;
const OPERATION_OVERHEAD: usize = 100;

#[derive(Clone)]
pub(crate) struct Queues {
    tokens: Option<Tokens>,
    zone: Name,
    pub(crate) jobs: mpsc::UnboundedSender<Job>,
    room: Arc<Semaphore>,
    reads: mpsc::Sender<PendingRead<Address>>,
    pub(crate) lease_is_due: Arc<Notify>,
}

pub(crate) struct Job {
    /// An update that its caller has no right to make is refused without being logged.
    pub(crate) logged: Result<EncodedUpdate, service::Error>,
    pub(crate) waiter: Waiter,
}

/// A [`LoggedUpdate`], its encoding, and what is needed to tell whether it can orphan a publication.
pub(crate) struct EncodedUpdate {
    pub(crate) logged: LoggedUpdate,
    pub(crate) bytes: Vec<u8>,
    /// Whether it may pass the zone's size limit.
    pub(crate) is_urgent: bool,
    removed_labels: Vec<Vec<u8>>,
    may_publish: bool,
}

pub(crate) enum Waiter {
    Agent(
        Proposal<Address>,
        #[expect(dead_code, reason = "it reserves room in the queue until it is dropped")]
        OwnedSemaphorePermit,
    ),
    Task(oneshot::Sender<Result<Revision, service::Error>>),
}

/// An update, with the rights of its caller in place of the token, which is a secret.
#[derive(Serialize, Deserialize)]
pub(crate) struct LoggedUpdate {
    /// The idempotency key. An import is never retried, and has none.
    pub(crate) ticket: Option<Ticket>,
    pub(crate) grant: Grant,
    /// The names that would revoke the token. A revocation may come just before this in the log.
    pub(crate) revoked_by: Vec<Name>,
    pub(crate) update: Update,
}

impl EncodedUpdate {
    /// An update that the server makes by itself.
    pub(crate) fn own(update: Update) -> Self {
        Self::new(LoggedUpdate {
            ticket: None,
            grant: Grant::everything(),
            revoked_by: Vec::new(),
            update,
        })
    }

    pub(crate) fn new(logged: LoggedUpdate) -> Self {
        let (mut removed_labels, mut may_publish) = (Vec::new(), false);
        for operation in logged.update.operations() {
            removed_labels
                .extend(operation.name.label().filter(|_| operation.removes).and_then(label_key));
            may_publish |= matches!(operation.binding, Some(Binding::Reference(_)));
        }
        Self { bytes: encode(&logged), logged, is_urgent: false, removed_labels, may_publish }
    }
}

impl Job {
    pub(crate) fn bytes(&self) -> usize {
        self.logged.as_ref().map_or(0, |logged| logged.bytes.len())
    }

    pub(crate) fn max_growth(&self, directory: &Directory<Address>) -> usize {
        let limited = self.logged.as_ref().ok().filter(|it| !it.is_urgent);
        limited.map_or(0, |it| directory.max_growth(&it.logged.update))
    }

    /// Whether it can add a publication, or remove a context of one.
    pub(crate) fn affects_publications(&self, published_labels: &HashSet<Vec<u8>>) -> bool {
        self.logged.as_ref().is_ok_and(|logged| {
            logged.may_publish
                || logged.removed_labels.iter().any(|it| published_labels.contains(it))
        })
    }
}

impl Queues {
    pub(crate) fn new(
        tokens: Option<Tokens>,
        zone: Name,
    ) -> (Self, mpsc::UnboundedReceiver<Job>, mpsc::Receiver<PendingRead<Address>>) {
        let ((jobs, queued), (reads, held)) =
            (mpsc::unbounded_channel(), mpsc::channel(MAX_QUEUED_READS));
        let room = Arc::new(Semaphore::new(MAX_QUEUED_BYTES));
        (Self { tokens, zone, jobs, room, reads, lease_is_due: Arc::default() }, queued, held)
    }

    pub(crate) fn propose(&self, mut proposal: Proposal<Address>) {
        let (credential, update) =
            (mem::take(&mut proposal.credential), mem::take(&mut proposal.update));
        let logged = self.encode(Some(proposal.ticket), &credential, update);
        let weight = logged
            .as_ref()
            .map_or(0, |it| 2 * it.bytes.len() + it.logged.update.len() * OPERATION_OVERHEAD);
        // The largest update still fits in an empty queue.
        let weight = (weight + JOB_OVERHEAD).min(MAX_QUEUED_BYTES);
        if let Ok(room) = Arc::clone(&self.room).try_acquire_many_owned(weight as u32) {
            // This fails only once the server is stopping.
            let _ = self.jobs.send(Job { logged, waiter: Waiter::Agent(proposal, room) });
        }
    }

    pub(crate) fn confirm(&self, read: PendingRead<Address>) {
        let _ = self.reads.try_send(read);
    }

    pub(crate) fn encode(
        &self,
        ticket: Option<Ticket>,
        credential: &Credential,
        update: Update,
    ) -> Result<EncodedUpdate, service::Error> {
        let (grant, revoked_by) = Tokens::grant(self.tokens.as_ref(), credential)
            .ok_or(service::Error::Unauthenticated)?;
        Caller::new(grant.clone(), &self.zone).check(&update)?;
        Ok(EncodedUpdate::new(LoggedUpdate { ticket, grant, revoked_by, update }))
    }
}
