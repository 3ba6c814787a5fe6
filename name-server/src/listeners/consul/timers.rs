//! Keeps the timers of sessions and checks while this member leads, and does what falls due.

use std::sync::Arc;
use std::time::Duration;

use gateway_consul::{Access, Contexts, Due, Timers, View};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tracing::debug;

use super::leader::Attempt;
use super::probe::Prober;
use super::{Leader, PATIENCE};
use crate::consensus::Group;
use crate::error::StopError;
use crate::tasks::blocking;

const TICK: Duration = Duration::from_millis(100);

/// The most expiries that are being committed at a time.
const MAX_COMMITS: usize = 256;

/// What the jobs share.
struct Worker {
    leader: Arc<Leader>,
    prober: Prober,
    /// No job depends on them, since a session or a check may lie anywhere.
    contexts: Arc<Contexts>,
    commits: Semaphore,
}

impl Leader {
    pub(super) async fn keep_timers(self: Arc<Self>) -> Result<(), StopError> {
        let member = &*self.member;
        let worker = Arc::new(Worker {
            leader: Arc::clone(&self),
            prober: Prober::new(Arc::clone(&self.networks)),
            contexts: Arc::new(
                Contexts::new(&naming_core::Name::root(), None, None)
                    .map_err(StopError::internal)?,
            ),
            commits: Semaphore::new(MAX_COMMITS),
        });
        let (mut jobs, mut last_term) = (JoinSet::new(), None);
        loop {
            sleep(TICK).await;
            while let Some(ended) = jobs.try_join_next() {
                ended.map_err(StopError::internal)?;
            }
            let term = match &member.group {
                Group::Raft(group) => group.primary_term(),
                Group::Symmetric(group) => group.is_formed().then_some(0),
            };
            // Renewals have gone to another leader meanwhile, or have failed.
            if std::mem::replace(&mut last_term, term) != term {
                jobs.shutdown().await;
                *self.timers.lock().await = Timers::default();
            }
            if term.is_none() {
                continue;
            }
            let (node, now) = (member.host.lock().await, protocol_net::monotonic());
            let mut timers = Arc::clone(&self.timers).lock_owned().await;
            if !timers.follow(member.directory(&node), now) {
                let directory = member.setup.snapshot(&node);
                drop(node);
                blocking(move || timers.rescan(&directory, now)).await;
                continue;
            }
            // A symmetric member may have missed the heartbeats that another has taken.
            let is_in_touch =
                member.current_at(&node).is_some_and(|at| now.saturating_sub(at) < PATIENCE);
            drop(node);
            for due in timers.take_due(now) {
                if due.deregisters() && !is_in_touch {
                    timers.finish(&due, now);
                } else {
                    jobs.spawn(Arc::clone(&worker).run(Arc::new(due)));
                }
            }
        }
    }
}

impl Worker {
    async fn run(self: Arc<Self>, due: Arc<Due>) {
        let verdict = match due.probe() {
            Some(probe) => Some(self.prober.run(probe).await),
            None => None,
        };
        let _slot = self.commits.acquire().await;
        let (worker, due, verdict) = (&*self, &due, &verdict);
        let plan = |_| async move {
            let (own, verdict) = (Arc::clone(due), verdict.clone());
            let plan = move |view: View<'_>| own.plan(view, verdict.as_ref());
            let admit = |_: &_| Ok(Access::everything());
            let plan = worker
                .leader
                .with_view(&worker.contexts, admit, |view| due.is_large(view), plan)
                .await??;
            Ok(Attempt { plan, ticket: None, revoked_by: Vec::new() })
        };
        if let Err(failure) = self.leader.commit(plan).await {
            debug!("cannot update a session or a check, and will try again: {failure}");
        }
        self.leader.timers.lock().await.finish(due, protocol_net::monotonic());
    }
}
