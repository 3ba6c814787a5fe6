//! Updates and reads on their way through Raft. One batch of each is under way at a time, and
//! whatever arrives meanwhile forms the next.

use std::collections::HashSet;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use name_client::Role;
use name_model::{Address, Update};
use naming_core::service::{self, PendingRead};
use naming_core::{Error, Revision};
use openraft::ReadPolicy;
use openraft::async_runtime::WatchReceiver;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::info;

use super::apply::SharedDirectory;
use super::batch::{CHUNK_BYTES, chunks};
use super::clock::Setting;
use super::format::Payload;
use super::{Group, Results, Shared};
use crate::consensus::maintenance::keep_revocations;
use crate::consensus::queues::raft::{EncodedUpdate, Job, MAX_QUEUED_READS, Waiter};
use crate::consensus::raft_log::with_state;
use crate::error::StopError;

const MAX_BATCH_DELAY: Duration = Duration::from_millis(2);

/// What the leader has found before a batch.
pub(super) struct Turn<'a> {
    /// The lease time of the batch.
    pub(super) time: Duration,
    /// The labels that lead to published contexts.
    published: Arc<HashSet<Vec<u8>>>,
    _exclusive: tokio::sync::MutexGuard<'a, ()>,
}

impl Group {
    /// Proposes an update of the server's own, if it is the leader.
    pub(crate) async fn maintain(&self, update: Update) {
        if *self.role.borrow() == Role::Primary {
            self.submit(EncodedUpdate::own(update)).await;
        }
    }

    /// Queues an update that has no ticket. `None` if its outcome is unknown.
    pub(super) async fn submit(
        &self,
        update: EncodedUpdate,
    ) -> Option<Result<Revision, service::Error>> {
        let (waiter, result) = oneshot::channel();
        self.queues.jobs.send(Job { logged: Ok(update), waiter: Waiter::Task(waiter) }).ok()?;
        result.await.ok()
    }

    pub(super) async fn propose(
        self: Arc<Self>,
        mut queued: mpsc::UnboundedReceiver<Job>,
    ) -> Result<(), StopError> {
        let (mut expected, mut batch_deadline, mut left_over) = (0, Instant::now(), None);
        loop {
            let mut jobs: Vec<Job> = left_over.take().into_iter().collect();
            tokio::select! {
                biased;
                () = async {}, if !jobs.is_empty() => {}
                Some(job) = queued.recv() => jobs.push(job),
                () = self.queues.lease_is_due.notified() => {}
            }
            let (mut results, mut started) = (Vec::new(), Instant::now());
            if let Some(turn) = self.take_turn().await {
                let directory = self.directory().await;
                let limit = self.max_zone();
                let mut room = limit.saturating_sub(directory.size());
                let mut fits = |job: &Job| {
                    room.checked_sub(job.max_growth(&directory)).map(|left| room = left).is_some()
                };
                // An update that may not fit goes alone, so that it can be tried on the exact state.
                let must_try = !jobs.iter().all(&mut fits);
                // A publication must end before anything else can take the name of its context.
                let ends_batch = |job: &Job| job.affects_publications(&turn.published);
                let mut bytes: usize = jobs.iter().map(Job::bytes).sum();
                while !must_try
                    && bytes < CHUNK_BYTES / 2
                    && !jobs.last().is_some_and(ends_batch)
                    && (!queued.is_empty()
                        || jobs.len() < expected && Instant::now() < batch_deadline)
                    && let Ok(Some(job)) = timeout_at(batch_deadline, queued.recv()).await
                {
                    if !fits(&job) {
                        left_over = Some(job);
                        break;
                    }
                    bytes += job.bytes();
                    jobs.push(job);
                }
                started = Instant::now();
                let directory = Some(directory).filter(|_| must_try);
                let refused = self.find_too_large(directory, jobs.first(), turn.time, limit).await;
                results = self
                    .commit_batch(&jobs, &turn, refused.then_some(limit))
                    .await
                    .unwrap_or_default();
                if jobs.last().is_some_and(ends_batch) {
                    self.run_maintenance(turn.time).await;
                }
            }
            // Group commit: clients that are answered now tend to be back at once. Without a short
            // wait for them, they and the queued clients would take turns, and need twice the disk
            // writes.
            expected = jobs.len() + queued.len();
            batch_deadline = Instant::now() + started.elapsed().min(MAX_BATCH_DELAY);
            self.answer_jobs(jobs, results).await;
        }
    }

    pub(super) async fn confirm_reads(
        self: Arc<Self>,
        mut held: mpsc::Receiver<PendingRead<Address>>,
    ) -> Result<(), StopError> {
        let mut reads = Vec::new();
        while held.recv_many(&mut reads, MAX_QUEUED_READS).await > 0 {
            let is_confirmed = self.confirm_leadership().await;
            let reads = mem::take(&mut reads);
            with_state(&mut *self.host.lock().await, move |state| {
                for read in reads {
                    state.finish_read(read, is_confirmed);
                }
            });
        }
        Ok(())
    }

    /// Asks a majority whether this member still leads, and waits until it shows every acknowledged update.
    pub(super) async fn confirm_leadership(&self) -> bool {
        // A read need not wait for entries that this leader has yet to apply and acknowledge.
        let option = openraft::LinearizerOption::from(ReadPolicy::ReadIndex).with_relaxed(true);
        let confirm = async {
            self.raft.get_read_linearizer(option).await.ok()?.await_ready(&self.raft).await.ok()
        };
        matches!(timeout(self.setup.silence_limit(), confirm).await, Ok(Some(_)))
    }

    /// Waits until no other update is being logged, and commits what must come before the next.
    /// `None` if this server is not the leader.
    pub(super) async fn take_turn(&self) -> Option<Turn<'_>> {
        let exclusive = self.turn.lock().await;
        let Shared { leadership, clock, .. } = &*self.shared;
        let term = loop {
            match leadership.standing(protocol_net::monotonic())? {
                standing if standing.is_settled => break standing.term,
                _ => sleep(self.setup.config.heartbeat / 50).await,
            }
        };
        let now = protocol_net::now();
        clock.lead(term, now);
        if let Some(Setting { offset, time }) = clock.correction(now) {
            info!(
                "moving the ends of leases, so that they keep their lengths under this wall clock"
            );
            self.commit([Payload::Clock { offset, time }]).await?;
        }
        let time = clock.time(protocol_net::now());
        Some(Turn { time, published: self.run_maintenance(time).await?, _exclusive: exclusive })
    }

    /// Commits the maintenance that must come before a batch at `time`, and returns the labels that
    /// lead to published contexts. `None` if this server is no longer the leader.
    pub(super) async fn run_maintenance(&self, time: Duration) -> Option<Arc<HashSet<Vec<u8>>>> {
        let (update, published) = {
            let (state, directory) = (self.machine.0.state.lock().await, self.directory().await);
            let update = state.publications.end_orphans(&directory, time);
            (update.followed_by(keep_revocations(&directory, time)), state.publications.labels())
        };
        if !update.is_empty() {
            let logged = EncodedUpdate::own(update).bytes;
            // No lease ends at this time.
            self.commit(chunks(Duration::ZERO, [&*logged].into_iter())).await?;
        }
        Some(published)
    }

    /// The results of the last entry. `None` if this server is no longer the leader. The next leader
    /// may still commit the entries.
    pub(super) async fn commit(
        &self,
        entries: impl IntoIterator<Item = Payload>,
    ) -> Option<Results> {
        let write = async {
            let mut results = None;
            for entry in entries {
                if results.is_some() {
                    self.shared.leadership.set_busy_for(2 * self.setup.silence_limit());
                }
                results = Some(self.raft.client_write(entry).await.ok()?.data);
            }
            results
        };
        let mut metrics = self.raft.server_metrics();
        let vote = metrics.borrow_watched().vote;
        tokio::select! {
            biased;
            results = write => results,
            _ = metrics.wait_until(|now| now.vote != vote || !now.state.is_leader()) => None,
        }
    }

    /// The directory as it is now. While it is held, the next entry is not applied in place.
    pub(super) async fn directory(&self) -> SharedDirectory {
        self.setup.snapshot(&*self.host.lock().await)
    }

    /// If the only job is refused for the size limit `full_at`, only that refusal is logged.
    async fn commit_batch(
        &self,
        jobs: &[Job],
        turn: &Turn<'_>,
        full_at: Option<usize>,
    ) -> Option<Results> {
        let updates = || jobs.iter().filter_map(|job| job.logged.as_ref().ok());
        match (full_at, updates().next().map(|it| it.logged.ticket)) {
            (Some(limit), Some(Some(ticket))) => {
                self.commit([Payload::ZoneFull { ticket, limit }]).await
            }
            (Some(limit), _) => Some(vec![Err(Error::ZoneFull { limit }.into())]),
            (None, None) if !jobs.is_empty() => None,
            // With no job, a lease is due.
            (None, _) => self.commit(chunks(turn.time, updates().map(|it| &*it.bytes))).await,
        }
    }

    async fn answer_jobs(&self, jobs: Vec<Job>, results: Results) {
        let mut results = results.into_iter();
        if results.len() == 0 {
            // The clients are then sent to the right server.
            self.report().await;
        }
        with_state(&mut *self.host.lock().await, move |state| {
            for Job { logged, waiter } in jobs {
                let result = logged.map_or_else(|refusal| Some(Err(refusal)), |_| results.next());
                match (waiter, result) {
                    (Waiter::Agent(proposal, _), result) => state.finish_update(proposal, result),
                    (Waiter::Task(waiter), Some(result)) => drop(waiter.send(result)),
                    (Waiter::Task(_), None) => {}
                }
            }
        });
    }
}
