//! The leader's part: it plans writes and commits them. In a symmetric group every member does.

use std::sync::Arc;
use std::time::Duration;

use gateway_consul::{Access, Contexts, Networks, Origin, Plan, Replication, Timers, View, Write};
use naming_core::Name;
use naming_core::service::{self, Command, Ticket};
use protocol_net::endpoint::Peer;
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{Instant, sleep, timeout};

use super::writes::Order;
use super::{Failure, PATIENCE, RETRY_DELAY, admit, replication};
use crate::consensus::{Group, HostState, Member, RaftGroup};
use crate::tasks::blocking;

/// A write may wait behind a large job, but not for longer than this.
const MAX_WAIT: Duration = Duration::from_mins(1);

/// Each holds a snapshot and its answer.
const LARGE_JOBS: usize = 2;

pub(in crate::listeners) struct Leader {
    pub(super) member: Arc<Member>,
    pub(super) networks: Arc<Networks>,
    pub(super) timers: Arc<Mutex<Timers>>,
    large_jobs: Arc<Semaphore>,
    /// A symmetric zone takes no conditions, so this is held from a plan until its update is applied.
    turn: Mutex<()>,
}

/// A plan, and what its update is logged with.
pub(super) struct Attempt {
    pub(super) plan: Plan,
    pub(super) ticket: Option<Ticket>,
    pub(super) revoked_by: Vec<Name>,
}

impl Leader {
    pub(in crate::listeners) fn new(member: &Arc<Member>) -> Arc<Self> {
        let networks = member.setup.config.http_check_networks.iter().map(|it| it.0).collect();
        Arc::new(Self {
            member: Arc::clone(member),
            networks: Arc::new(Networks(networks)),
            timers: Arc::default(),
            large_jobs: Arc::new(Semaphore::new(LARGE_JOBS)),
            turn: Mutex::default(),
        })
    }

    pub(super) fn is_me(&self, group: &RaftGroup) -> bool {
        group.leader.borrow().as_ref() == Some(&self.member.setup.me)
    }

    /// Returns the body of the response.
    pub(super) async fn carry_out(
        &self,
        write: &Arc<Write>,
        order: &Order,
    ) -> Result<Vec<u8>, Failure> {
        if self.member.setup.tokens.is_none() && !order.credential.as_bytes().is_empty() {
            return Err(Failure::NoTokenKey);
        }
        let plan = |nth| async move {
            let planned = self.plan(write, order).await;
            // The plan may have seen the write's own effect.
            let is_done = order.is_retry && self.was_applied(order).await?;
            let (plan, revoked_by) = if is_done { Default::default() } else { planned? };
            Ok(Attempt { plan, ticket: Some(order.ticket(nth)), revoked_by })
        };
        Ok(self.commit(plan).await?.unwrap_or_else(|| write.confirmation(order.nonce)))
    }

    /// Applies the update of a `plan`, and plans again after a conflict. Returns the last plan's reply.
    pub(super) async fn commit<F: Future<Output = Result<Attempt, Failure>>>(
        &self,
        plan: impl Fn(u64) -> F,
    ) -> Result<Option<Vec<u8>>, Failure> {
        let deadline = Instant::now() + PATIENCE;
        for nth in 0.. {
            let outcome = match &self.member.group {
                Group::Raft(group) => {
                    if !group.is_current(false).await {
                        return Err(Failure::NoLeader);
                    }
                    let Attempt { plan, ticket, revoked_by } = plan(nth).await?;
                    if plan.update.is_empty() {
                        return Ok(plan.reply);
                    }
                    let commit = |_| async move {
                        Ok(group
                            .commit_checked(ticket, revoked_by, plan.update, plan.is_urgent)
                            .await)
                    };
                    while_leader_stays(group, commit).await?.map(|()| plan.reply)
                }
                Group::Symmetric(group) if group.is_formed() => {
                    let turn = self.turn.lock().await;
                    let (plan, zone) = (plan(nth).await?.plan, &self.member.setup.config.zone);
                    let outcome =
                        group.apply(Command::maintain(zone, plan.update), plan.is_urgent).await;
                    drop(turn);
                    // Even with no update, a confirmation may rest on one that is not yet on disk.
                    outcome.and(group.flush().await).map(|()| plan.reply)
                }
                Group::Symmetric(_) => return Err(Failure::NoLeader),
            };
            match outcome {
                Err(service::Error::Refused(error)) if Plan::is_conflict(&error) => {}
                outcome => return Ok(outcome?),
            }
            if nth > 1 && Instant::now() >= deadline {
                break;
            }
        }
        Err(Failure::Contended)
    }

    /// Does `work` on the directory as the caller sees it: under the node's lock, or on a snapshot if that
    /// would keep others waiting.
    pub(super) async fn with_view<T: Send + 'static>(
        &self,
        contexts: &Arc<Contexts>,
        mut admit: impl FnMut(&HostState) -> Result<Access, Failure>,
        is_large: impl Fn(View<'_>) -> bool,
        work: impl FnOnce(View<'_>) -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let (member, replication) = (&*self.member, replication(&self.member));
        {
            let node = member.host.lock().await;
            let view = View {
                directory: member.directory(&node),
                contexts,
                access: &admit(&node)?,
                replication,
            };
            if !is_large(view) {
                return Ok(work(view));
            }
        }
        let slot = Arc::clone(&self.large_jobs).acquire_owned().await;
        let node = member.host.lock().await;
        let (directory, access, contexts) =
            (member.setup.snapshot(&node), admit(&node)?, Arc::clone(contexts));
        drop(node);
        let work = move || {
            let _slot = slot;
            work(View { directory: &directory, contexts: &contexts, access: &access, replication })
        };
        Ok(blocking(work).await)
    }

    /// Plans a write, and starts the timers that it renews. Also returns the names that would revoke its
    /// token.
    async fn plan(&self, write: &Arc<Write>, order: &Order) -> Result<(Plan, Vec<Name>), Failure> {
        let deadline = Instant::now() + PATIENCE;
        while Instant::now() < deadline {
            let mut revoked_by = Vec::new();
            let admit = |node: &HostState| {
                let access;
                (access, revoked_by) = admit(&self.member, node, &order.credential)?;
                Ok(access)
            };
            let (own, networks, timers) =
                (Arc::clone(write), Arc::clone(&self.networks), Arc::clone(&self.timers));
            let (host, nonce, time) = (order.host, order.nonce, protocol_net::now());
            let now = self.member.lease_time(time);
            let plan = move |view: View<'_>| {
                let plan = own.plan(view, Origin { host, nonce, now, networks: &networks })?;
                // Under the node's lock, so that no expiry can come between the plan and this.
                let renew = |renewal| {
                    timers.try_lock().is_ok_and(|mut it| it.renew(renewal, time.monotonic))
                };
                // In a symmetric group the update itself restarts them.
                let renewal =
                    plan.renewal.as_ref().filter(|_| view.replication == Replication::Leader);
                Ok::<_, Failure>(renewal.is_none_or(renew).then_some(plan))
            };
            match self
                .with_view(&order.contexts, admit, |view| write.is_large(view), plan)
                .await??
            {
                Some(plan) => return Ok((plan, revoked_by)),
                None => sleep(RETRY_DELAY).await,
            }
        }
        Err(Failure::Contended)
    }

    async fn was_applied(&self, order: &Order) -> Result<bool, Failure> {
        let Group::Raft(group) = &self.member.group else { return Ok(false) };
        for nth in 0.. {
            match group.result_of(&order.ticket(nth)).await {
                Some(Ok(())) => return Ok(true),
                Some(Err(service::Error::OutcomeUnknown)) => return Err(Failure::OutcomeUnknown),
                Some(Err(_)) => {}
                None => break,
            }
        }
        Ok(false)
    }
}

/// Does `work` with the leader, and gives it up once another leads, or none.
pub(super) async fn while_leader_stays<T, F: Future<Output = Result<T, Failure>>>(
    group: &RaftGroup,
    work: impl FnOnce(Peer) -> F,
) -> Result<T, Failure> {
    let mut changes = group.leader.subscribe();
    let leader = changes.borrow_and_update().clone().ok_or(Failure::NoLeader)?;
    tokio::select! {
        biased;
        outcome = timeout(MAX_WAIT, work(leader)) => outcome.unwrap_or(Err(Failure::OutcomeUnknown)),
        _ = changes.changed() => Err(Failure::OutcomeUnknown),
    }
}
