//! The calls that ask for a lock, alone or as a reader, or for several.

use std::time::Duration;

use protocol_net::monotonic;
use tokio::sync::oneshot;

use super::dispatch::Reply;
use super::{Denial, Guard, LockError, Locks};
use crate::named::{Command, Names, Target, Wait};

impl Locks {
    /// Waits for the lock, for as long as others hold it. It is safe to drop the future.
    ///
    /// # Errors
    ///
    /// If no majority answers for [`Config::give_up_after`](super::Config::give_up_after), if the voters
    /// refuse this node or its lease, if `name` is empty or above 1,024 bytes, or if it is in use as a semaphore.
    pub async fn lock(&self, name: impl AsRef<str>) -> Result<Guard, LockError> {
        self.acquire(Target::Lock(name.as_ref().parse()?), None).await
    }

    /// Like [`lock`](Self::lock), but waits only for the voters' answers. Of several tries at a free
    /// lock, one succeeds.
    ///
    /// # Errors
    ///
    /// Also [`Denial::Busy`], and whatever else keeps the lock from being granted at once.
    pub async fn try_lock(&self, name: impl AsRef<str>) -> Result<Guard, LockError> {
        self.lock_within(name, Duration::ZERO).await
    }

    /// Like [`lock`](Self::lock), but waits at most `limit`. A limit of zero is a
    /// [try](Self::try_lock).
    ///
    /// # Errors
    ///
    /// Also the [`Denial`] that says why the time was not enough.
    pub async fn lock_within(
        &self,
        name: impl AsRef<str>,
        limit: Duration,
    ) -> Result<Guard, LockError> {
        self.acquire(Target::Lock(name.as_ref().parse()?), Some(limit)).await
    }

    /// Waits for the lock as one of any number of readers. [`lock`](Self::lock) is the write side.
    ///
    /// Requests are served in their order, so neither side starves. A second read by a task that has one thus
    /// waits behind any writer that came in between, which waits for the first.
    ///
    /// # Errors
    ///
    /// As for [`lock`](Self::lock).
    pub async fn read(&self, name: impl AsRef<str>) -> Result<Guard, LockError> {
        self.acquire(Target::Read(name.as_ref().parse()?), None).await
    }

    /// Like [`read`](Self::read), but waits only for the voters' answers.
    ///
    /// # Errors
    ///
    /// As for [`try_lock`](Self::try_lock).
    pub async fn try_read(&self, name: impl AsRef<str>) -> Result<Guard, LockError> {
        self.read_within(name, Duration::ZERO).await
    }

    /// Like [`read`](Self::read), but waits at most `limit`.
    ///
    /// # Errors
    ///
    /// As for [`lock_within`](Self::lock_within).
    pub async fn read_within(
        &self,
        name: impl AsRef<str>,
        limit: Duration,
    ) -> Result<Guard, LockError> {
        self.acquire(Target::Read(name.as_ref().parse()?), Some(limit)).await
    }

    /// Waits for all these locks, and takes them in one step, with one token. Calls cannot deadlock with each
    /// other, in whatever order they list the names.
    ///
    /// # Errors
    ///
    /// As for [`lock`](Self::lock), and unless there are 1 to 256 names.
    pub async fn lock_all(
        &self,
        names: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Guard, LockError> {
        self.acquire(Target::All(Names::new(names)?), None).await
    }

    /// Like [`lock_all`](Self::lock_all), but waits only for the voters' answers.
    ///
    /// # Errors
    ///
    /// As for [`try_lock`](Self::try_lock).
    pub async fn try_lock_all(
        &self,
        names: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Guard, LockError> {
        self.lock_all_within(names, Duration::ZERO).await
    }

    /// Like [`lock_all`](Self::lock_all), but waits at most `limit`.
    ///
    /// # Errors
    ///
    /// As for [`lock_within`](Self::lock_within).
    pub async fn lock_all_within(
        &self,
        names: impl IntoIterator<Item: AsRef<str>>,
        limit: Duration,
    ) -> Result<Guard, LockError> {
        self.acquire(Target::All(Names::new(names)?), Some(limit)).await
    }

    /// Asks for any kind of lock, for a program that learns the kind as it runs. `limit` is as for
    /// [`lock_within`](Self::lock_within), and with `None` this waits as [`lock`](Self::lock) does.
    ///
    /// # Errors
    ///
    /// As for those.
    pub async fn acquire(
        &self,
        target: Target,
        limit: Option<Duration>,
    ) -> Result<Guard, LockError> {
        let mut wait = match limit {
            None => Wait::WhileReachable(self.give_up_after),
            Some(Duration::ZERO) => Wait::Try,
            Some(limit) => Wait::AtMost(limit),
        };
        let deadline = limit.map(|limit| monotonic().saturating_add(limit));
        self.node.started(wait).await?;
        loop {
            if let (Wait::AtMost(left), Some(deadline)) = (&mut wait, deadline) {
                *left = deadline.saturating_sub(monotonic());
            }
            let (reply, outcome) = oneshot::channel();
            let acquire = |ticket| Command::acquire(ticket, target.clone(), wait);
            let request = self.node.request(acquire, Reply::Grant(reply));
            let outcome = tokio::select! {
                biased;
                outcome = outcome => outcome,
                refusal = self.node.refusal() => Ok(Err(refusal.into())),
            };
            match outcome {
                Ok(Ok((token, slot))) if self.node.holdings.until(request.ticket).is_some() => {
                    return Ok(Guard { target, token, slot, request });
                }
                // This task was not polled for so long that the lease has run out.
                Ok(Ok(_)) if matches!(wait, Wait::Try | Wait::AtMost(Duration::ZERO)) => {
                    return Err(Denial::Busy(None).into());
                }
                Ok(Ok(_)) => {}
                Ok(Err(error)) if !matches!(*error, LockError::Stopped) => return Err(*error),
                _ => return Err(self.stopped().await),
            }
        }
    }
}
