//! Reads, and blocking queries.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use gateway_consul::{About, Answer, Consistency, Members, Read, View};
use hyper::header::{HeaderName, HeaderValue};
use name_client::ServerAddress;
use naming_core::service::Credential;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout, timeout_at};

use super::connection::{Response, json, plain_text};
use super::{Failure, Gateway, PATIENCE, RESPONSE_BUDGET, admit, replication};
use crate::consensus::{Group, HostState};

/// A smaller response needs no share of the budget.
const SMALL_RESPONSE_BYTES: usize = 32 << 10;
const TIME_FOR_A_SHARE: Duration = Duration::from_secs(30);

/// A body, which keeps its share of the budget until it has been sent.
struct Budgeted {
    body: Vec<u8>,
    _share: OwnedSemaphorePermit,
}

impl Gateway {
    pub(super) async fn read(
        &self,
        read: Arc<Read>,
        credential: &Credential,
    ) -> Result<Response, Failure> {
        let known = read.index.and_then(|it| replication(&self.member).revision_number(it));
        // A stale answer too must not be older than the one that the client has.
        let is_behind = known.is_some_and(|it| it > self.waiters.revision.borrow().number);
        if read.consistency != Consistency::Stale || is_behind {
            self.catch_up(read.consistency == Consistency::Consistent).await?;
        }
        let unchanged_at = match read.index {
            Some(_) => self.block(&read, credential).await?,
            None => None,
        };
        let (mut answer, mut lag) = self.answer(&read, credential, unchanged_at).await?;
        let body = match answer.body.len().min(RESPONSE_BUDGET) as u32 {
            size if size as usize <= SMALL_RESPONSE_BYTES => answer.body.into(),
            size => {
                let mut share = Arc::clone(&self.responses).try_acquire_many_owned(size).ok();
                if share.is_none() {
                    drop(answer);
                    let wait = Arc::clone(&self.responses).acquire_many_owned(size);
                    share = timeout(TIME_FOR_A_SHARE, wait).await.map_err(|_| Failure::Busy)?.ok();
                    (answer, lag) = self.answer(&read, credential, unchanged_at).await?;
                }
                Bytes::from_owner(Budgeted {
                    body: answer.body,
                    _share: share.ok_or(Failure::Busy)?,
                })
            }
        };
        let mut response = if answer.is_raw { plain_text(answer.status, body) } else { json(body) };
        *response.status_mut() = answer.status;
        Ok(self.with_headers(response, answer.index, read.consistency, lag))
    }

    pub(super) async fn describe(&self, about: About) -> Result<Response, Failure> {
        let (member, node) = (&*self.member, self.member.host.lock().await);
        let me = member.setup.me.address().expect("it is a server");
        let leader = match &member.group {
            Group::Raft(group) => {
                group.leader.borrow().as_ref().and_then(|it| it.address().cloned())
            }
            Group::Symmetric(_) => Some(me.clone()).filter(|_| member.is_recent(&node)),
        };
        let members = Members {
            host: me.host().into(),
            leader: leader.as_ref().map(ServerAddress::to_string),
            peers: member.group_status().members.iter().map(ToString::to_string).collect(),
        };
        let index = replication(member).index(member.directory(&node).revision());
        Ok(self.with_headers(
            json(about.answer(&members).into()),
            index,
            Consistency::Stale,
            self.lag(&node),
        ))
    }

    /// The time since this member was last known to have every write.
    pub(super) fn lag(&self, node: &HostState) -> Duration {
        let at = self.member.current_at(node);
        at.map_or(Duration::MAX, |at| protocol_net::monotonic().saturating_sub(at))
    }

    /// Waits until this member shows every write that was acknowledged before the call.
    async fn catch_up(&self, fresh: bool) -> Result<(), Failure> {
        let Group::Raft(group) = &self.member.group else { return Ok(()) };
        if self.leader.is_me(group) && group.is_current(fresh).await {
            return Ok(());
        }
        let (needed, mut revision) =
            (self.relay.revision(fresh).await?, self.waiters.revision.subscribe());
        let reached = timeout(PATIENCE, revision.wait_for(|it| it.number >= needed)).await;
        reached.map(drop).map_err(|_| Failure::NoLeader)
    }

    /// Holds a blocking query. If it times out, this returns the number of the revision up to which its
    /// answer has not changed.
    async fn block(&self, read: &Read, credential: &Credential) -> Result<Option<u64>, Failure> {
        let (member, deadline) = (&*self.member, Instant::now() + read.wait);
        let (mut checked, mut channel) = (None, None::<tokio::sync::watch::Receiver<()>>);
        loop {
            let node = member.host.lock().await;
            let (directory, (access, _)) =
                (member.directory(&node), admit(member, &node, credential)?);
            let view = View {
                directory,
                contexts: &self.contexts,
                access: &access,
                replication: replication(member),
            };
            let (subtree, now) = (read.subtree(view)?, directory.revision().number);
            let is_cut_off = matches!(member.group, Group::Raft(_)) && self.lag(&node) > PATIENCE;
            if !member.is_recent(&node)
                && (checked.is_some() || read.consistency == Consistency::Stale)
                || is_cut_off && checked.is_some() && read.consistency != Consistency::Stale
            {
                return Err(Failure::NoLeader);
            }
            self.waiters.catch_up(directory);
            let is_undisturbed = channel.is_some_and(|it| it.has_changed().is_ok());
            let Some(since) = checked.or_else(|| read.waits_from(view)) else { return Ok(None) };
            if !is_undisturbed && read.has_changed(view, since) {
                return Ok(None);
            }
            if Instant::now() >= deadline {
                return Ok(Some(now));
            }
            let mut waiter = self.waiters.add(&subtree);
            drop(node);
            let _ = timeout_at(deadline, waiter.changed()).await;
            (checked, channel) = (Some(now), Some(waiter));
        }
    }

    async fn answer(
        &self,
        read: &Arc<Read>,
        credential: &Credential,
        unchanged_at: Option<u64>,
    ) -> Result<(Answer, Duration), Failure> {
        let (own, mut lag) = (Arc::clone(read), Duration::ZERO);
        let admit = |node: &HostState| {
            if read.consistency == Consistency::Stale
                || replication(&self.member) != gateway_consul::Replication::Leader
            {
                lag =
                    self.member.is_recent(node).then(|| self.lag(node)).ok_or(Failure::NoLeader)?;
            }
            Ok(admit(&self.member, node, credential)?.0)
        };
        let answer = move |view: View<'_>| {
            own.answer(view, unchanged_at.is_some_and(|since| !own.has_changed(view, since)))
        };
        let answer = self
            .leader
            .with_view(&self.contexts, admit, |view| read.is_large(view), answer)
            .await?;
        Ok((answer?, lag))
    }

    fn with_headers(
        &self,
        mut response: Response,
        index: u64,
        consistency: Consistency,
        lag: Duration,
    ) -> Response {
        let has_leader = match &self.member.group {
            Group::Raft(group) => group.leader.borrow().is_some(),
            Group::Symmetric(_) => true,
        };
        let consistency = match consistency {
            Consistency::Stale => "stale",
            Consistency::Default => "leader",
            Consistency::Consistent => "consistent",
        };
        let headers = [
            ("x-consul-index", index.into()),
            (
                "x-consul-knownleader",
                HeaderValue::from_static(if has_leader { "true" } else { "false" }),
            ),
            ("x-consul-lastcontact", u32::try_from(lag.as_millis()).unwrap_or(u32::MAX).into()),
            ("x-consul-effective-consistency", HeaderValue::from_static(consistency)),
        ];
        response
            .headers_mut()
            .extend(headers.map(|(name, value)| (HeaderName::from_static(name), value)));
        response
    }
}

impl AsRef<[u8]> for Budgeted {
    fn as_ref(&self) -> &[u8] {
        &self.body
    }
}
