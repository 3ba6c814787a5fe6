//! The calls with which an operator looks at a group and steers it.

use std::collections::BTreeMap;
use std::time::Duration;

use super::health::{Health, health};
use super::quorum::Quorum;
use super::survey::{end_leases, survey};
use super::{LockError, LockSummary, Locks, Status, Voters};
use crate::lease_quorum::Membership;
use crate::named::{Command, Ending, Event, Holder, Name, RequestId};

impl Locks {
    /// Asks each voter for its state and its locks, and waits up to `limit` for the answers.
    ///
    /// # Errors
    ///
    /// If the group is a classic one, which has no voters.
    pub async fn status(&self, limit: Duration) -> Result<Status, LockError> {
        self.inspect(None, |_| false, limit).await
    }

    /// Like [`status`](Self::status), but lists only the lock `name`.
    ///
    /// # Errors
    ///
    /// Also if `name` is invalid.
    pub async fn status_of(
        &self,
        name: impl AsRef<str>,
        limit: Duration,
    ) -> Result<Status, LockError> {
        self.inspect(Some(name.as_ref().parse()?), |_| false, limit).await
    }

    /// The state of this node's own voter.
    ///
    /// # Errors
    ///
    /// If this node is not a voter, or has stopped.
    pub async fn health(&self) -> Result<Health, LockError> {
        health(&self.node).await
    }

    /// The group's present voters, once a majority of them has answered.
    ///
    /// # Errors
    ///
    /// If none has within `limit`.
    pub async fn voters(&self, limit: Duration) -> Result<Voters, LockError> {
        let has_quorum = |status: &Status| status.check_quorum().is_ok();
        let status = self.inspect(Some(Name::only()), has_quorum, limit).await?;
        status.check_quorum()?;
        Ok(Voters::of(&status.membership().map(Membership::voters).unwrap_or_default()))
    }

    /// The voters that this node knows of, without asking. During a change they are the present ones and the
    /// next. `None` in a classic group.
    pub fn known_voters(&self) -> Option<Voters> {
        self.node.quorum().ok().map(Quorum::voters)
    }

    /// Makes these the group's voters, while holders keep their locks and waiters their places. It takes
    /// as long as the leases that are running, and returns once the voters that are left out can be stopped.
    ///
    /// Start each new voter first, with `voters` as its list. A voter that has lost its directory comes back
    /// in the same way. It is safe to drop the future, to repeat the call, and to make two at once.
    ///
    /// # Errors
    ///
    /// Unless there are 1, 3 or 5, or if a new voter or a majority of the present ones does not answer for
    /// [`Config::give_up_after`](super::Config::give_up_after), or if another change comes in between.
    pub async fn set_voters(&self, voters: &Voters) -> Result<(), LockError> {
        let set = |ticket| Command::SetVoters(ticket, voters.contacts(), self.give_up_after);
        let mut events = self.node.quorum().map(|_| self.node.ask(set))?;
        tokio::select! {
            event = events.next() => match event? {
                Event::VotersSet(_, outcome) => Ok(outcome?),
                _ => Err(LockError::Stopped),
            },
            refusal = self.node.refusal() => Err(refusal),
        }
    }

    /// Ends the lock of a holder that hangs, and returns that holder; none if the lock is not held. Of readers
    /// and permits it ends all. A multi-lock ends whole. A holder may go unseen for its first 10 ms.
    ///
    /// The voters refuse its renewals, and tell it of the loss. The next request enters only
    /// once its lease has run out.
    ///
    /// # Errors
    ///
    /// If no majority answers within `limit`, or `name` is invalid.
    pub async fn break_lock(
        &self,
        name: impl AsRef<str>,
        limit: Duration,
    ) -> Result<Vec<Holder>, LockError> {
        let (name, mut broken): (Name, _) = (name.as_ref().parse()?, BTreeMap::new());
        let is_held = |status: &Status| status.locks().pop().is_some_and(|lock| lock.is_held);
        // A voter lists 1,024 at a time. Holders that enter meanwhile must not keep this going.
        let mut at_first = None;
        loop {
            let status = self.inspect(Some(name.clone()), is_held, limit).await?;
            status.check_quorum()?;
            let Some(LockSummary { mut holders, holding, .. }) = status.locks().pop() else {
                break;
            };
            holders.retain(|holder| !broken.contains_key(&holder.request));
            if holders.is_empty() {
                break;
            }
            let requests = holders.iter().map(|holder| holder.request).collect();
            end_leases(&self.node, requests, Ending::Break, limit).await?;
            broken.extend(holders.into_iter().map(|holder| (holder.request, holder)));
            if broken.len() as u64 >= *at_first.get_or_insert(holding) {
                break;
            }
        }
        Ok(broken.into_values().collect())
    }

    /// Releases a lock for a holder that has died, so that the next need not wait for its lease.
    ///
    /// This is for a supervisor that has seen the holder's process and all its work end. For any other holder,
    /// [`break_lock`](Self::break_lock) is the safe way. `holder` is from [`Guard::id`](super::Guard::id).
    ///
    /// # Errors
    ///
    /// If no majority answers within `limit`.
    pub async fn release_for_dead_holder(
        &self,
        holder: RequestId,
        limit: Duration,
    ) -> Result<(), LockError> {
        end_leases(&self.node, vec![holder], Ending::Release, limit).await
    }

    async fn inspect(
        &self,
        name: Option<Name>,
        is_enough: impl Fn(&Status) -> bool,
        limit: Duration,
    ) -> Result<Status, LockError> {
        survey(&self.node, |ticket| Command::Inspect { ticket, name }, is_enough, limit).await
    }
}
