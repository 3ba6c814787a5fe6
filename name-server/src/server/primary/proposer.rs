//! Updates and fresh reads on their way through Raft. One batch of each is under way at a time, and
//! whatever arrives meanwhile forms the next.

use std::sync::Arc;
use std::time::Duration;

use naming_core::service::{self, Command, Credential, HeldRead};
use protocol_core::Input;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout, timeout_at};

use super::batch::{PIECE_BYTES, pieces};
use super::{Group, Results};
use crate::server::queues::primary::{Job, MAX_QUEUED_READS, Waiter};
use crate::server::{StopError, blocking};
use crate::wire::Refusal;
use crate::{Address, Role, Update};

const LONGEST_GATHERING: Duration = Duration::from_millis(2);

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
