//! Keeps the timers of sessions and checks while this member leads, and does what falls due.

use std::sync::Arc;
use std::time::Duration;

use gateway_consul::{Access, Contexts, Due, Timers, View};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::sleep;
use tracing::debug;

use super::Leader;
use super::leader::Attempt;
use super::probe::Prober;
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

    commits: Semaphore,
}

impl Leader {
    pub(super) async fn keep_timers(self: Arc<Self>) -> Result<(), StopError> {
        let member = &*self.member;
        // A zone that has no room for the default contexts has no sessions or checks either.
        let Ok(own_contexts) = super::contexts(&member.setup.config) else { return Ok(()) };
        let worker = Arc::new(Worker {
            leader: Arc::clone(&self),
            prober: Prober::new(Arc::clone(&self.networks)),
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
            let contexts = Contexts::recorded(member.directory(&node));
            let contexts = Arc::new(contexts.unwrap_or_else(|| own_contexts.clone()));
            if !timers.follow(member.directory(&node), &contexts, now) {
                let directory = member.setup.snapshot(&node);
                drop(node);
                blocking(move || timers.rescan(&directory, &contexts, now)).await;
                continue;
            }
            drop(node);
            for due in timers.take_due(now) {
                jobs.spawn(Arc::clone(&worker).run(Arc::new(due), Arc::clone(&contexts)));
            }
        }
    }
}

impl Worker {
    async fn run(self: Arc<Self>, due: Arc<Due>, contexts: Arc<Contexts>) {
        let verdict = match due.probe() {
            Some(probe) => Some(self.prober.run(probe).await),
            None => None,
        };
        // In a symmetric group the later of two concurrent writes wins, so one from an old copy could hide what clients have done.
        let is_current = match &self.leader.member.group {
            Group::Symmetric(group) => group.catch_up().await,
            Group::Raft(_) => true,
        };
        let _slot = self.commits.acquire().await;
        let (worker, due, verdict, contexts) = (&*self, &due, &verdict, &contexts);
        let plan = |_| async move {
            let (own, verdict) = (Arc::clone(due), verdict.clone());
            let plan = move |view: View<'_>| own.plan(view, verdict.as_ref());
            let admit = |_: &_| Ok(Access::everything());
            let plan =
                worker.leader.with_view(contexts, admit, |view| due.is_large(view), plan).await??;
            Ok(Attempt { plan, ticket: None, revoked_by: Vec::new() })
        };
        if is_current && let Err(failure) = self.leader.commit(plan).await {
            debug!("cannot update a session or a check, and will try again: {failure}");
        }
        self.leader.timers.lock().await.finish(due, protocol_net::monotonic());
    }
}
