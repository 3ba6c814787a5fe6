//! Updates and fresh reads on their way through Raft. One batch of each is under way at a time, and
//! whatever arrives meanwhile forms the next.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use naming_core::Revision;
use naming_core::service::{self, Command, Credential, HeldRead, Proposal, Ticket};
use protocol_core::Input;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::time::{Instant, timeout, timeout_at};

use super::batch::{Order, PIECE_BYTES, pieces};
use super::{Group, Results};
use crate::server::guard::Tokens;
use crate::server::{StopError, blocking};
use crate::wire::{Refusal, encode};
use crate::{Address, Role, Update};

/// What does not fit is dropped, and its client sends it again.
const MAX_QUEUED_BYTES: usize = 32 << 20;
const MAX_QUEUED_READS: usize = 1024;
const JOB_OVERHEAD: usize = 1024;
const LONGEST_GATHERING: Duration = Duration::from_millis(2);

#[derive(Clone)]
pub(in crate::server) struct Queues {
    tokens: Option<Tokens>,
    jobs: mpsc::UnboundedSender<Job>,
    room: Arc<Semaphore>,
    reads: mpsc::Sender<HeldRead<Address>>,
    lease_is_due: Arc<Notify>,
}

pub(super) struct Job {
    order: Vec<u8>,
    waiter: Waiter,
}

enum Waiter {
    Agent(
        Proposal<Address>,
        #[expect(dead_code, reason = "it holds its room")] OwnedSemaphorePermit,
    ),
    Import(oneshot::Sender<Result<Revision, service::Error>>),
}

impl Queues {
    pub(super) fn new(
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

    pub(super) fn end_leases(&self) {
        self.lease_is_due.notify_one();
    }

    fn encode(
        &self,
        ticket: Option<Ticket>,
        credential: &Credential,
        update: Update,
    ) -> Option<Vec<u8>> {
        Tokens::grant(self.tokens.as_ref(), credential)
            .map(|(grant, revoked_by)| encode(&Order { ticket, grant, revoked_by, update }))
    }
}

impl Group {
    pub(in crate::server) async fn import(
        &self,
        credential: &Credential,
        update: Update,
    ) -> Result<(), Refusal> {
        if *self.role.borrow() != Role::Primary {
            return Err(Refusal::NotPrimary(None));
        }
        let (queues, credential) = (self.queues.clone(), credential.clone());
        let order = blocking(move || queues.encode(None, &credential, update)).await;
        let (waiter, result) = oneshot::channel();
        let job = Job {
            order: order.ok_or(service::Error::Unauthenticated)?,
            waiter: Waiter::Import(waiter),
        };
        self.queues.jobs.send(job).map_err(|_| service::Error::Unavailable)?;
        Ok(result.await.unwrap_or(Err(service::Error::OutcomeUnknown)).map(drop)?)
    }

    pub(super) async fn propose(
        self: Arc<Self>,
        mut queued: mpsc::UnboundedReceiver<Job>,
    ) -> Result<(), StopError> {
        let (mut expected, mut gathered_by) = (0, Instant::now());
        loop {
            let mut jobs = Vec::new();
            tokio::select! {
                Some(job) = queued.recv() => jobs.push(job),
                () = self.queues.lease_is_due.notified() => {}
            }
            let mut bytes: usize = jobs.iter().map(|job| job.order.len()).sum();
            while bytes < PIECE_BYTES / 2
                && (!queued.is_empty() || jobs.len() < expected && Instant::now() < gathered_by)
                && let Ok(Some(job)) = timeout_at(gathered_by, queued.recv()).await
            {
                bytes += job.order.len();
                jobs.push(job);
            }
            let started = Instant::now();
            let mut results = self.commit(&jobs).await.unwrap_or_default().into_iter();
            // Clients that are answered now tend to be back at once. Without a short wait for them,
            // they and those who are queued would take turns, and need twice the disk writes.
            expected = jobs.len() + queued.len();
            gathered_by = Instant::now() + started.elapsed().min(LONGEST_GATHERING);
            let mut hosted = self.host.lock().await;
            for job in jobs {
                match (job.waiter, results.next()) {
                    (Waiter::Agent(proposal, _), result) => {
                        hosted.offer(Input::Command(Command::conclude(proposal, result)));
                    }
                    (Waiter::Import(waiter), Some(result)) => drop(waiter.send(result)),
                    (Waiter::Import(_), None) => {}
                }
            }
        }
    }

    pub(super) async fn confirm_reads(
        self: Arc<Self>,
        mut held: mpsc::Receiver<HeldRead<Address>>,
    ) -> Result<(), StopError> {
        let mut reads = Vec::new();
        while held.recv_many(&mut reads, MAX_QUEUED_READS).await > 0 {
            let confirmed = timeout(self.setup.patience(), self.raft.ensure_linearizable()).await;
            let mut hosted = self.host.lock().await;
            for read in reads.drain(..) {
                hosted.offer(Input::Command(Command::resume(read, matches!(confirmed, Ok(Ok(_))))));
            }
        }
        Ok(())
    }

    /// `None` once this server is not the primary. The next one may still commit the batch.
    async fn commit(&self, jobs: &[Job]) -> Option<Results> {
        let write = async {
            let mut results = None;
            for piece in pieces(protocol_net::now().wall, jobs.iter().map(|job| &*job.order)) {
                results = Some(self.raft.client_write(piece).await.ok()?.data);
            }
            results
        };
        let mut metrics = self.raft.server_metrics();
        let vote = metrics.borrow().vote;
        tokio::select! {
            biased;
            results = write => results,
            _ = metrics.wait_for(|now| now.vote != vote || !now.state.is_leader()) => None,
        }
    }
}
