//! Leader election: a lock whose holder publishes a value, and its observers.

use std::fmt;
use std::ops::Deref;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::stream::{self, Stream, StreamExt};
use tokio::sync::broadcast::{self, error::RecvError};

use super::dispatch::Reply;
use super::node_handle::Request;
use super::{Guard, LockError, Locks};
use crate::named::{Command, Names, Observation, Target, Value};

/// How many observations wait for an observer that is not polled.
const BACKLOG: usize = 64;

/// A leader's time in office. It is a [`Guard`], and dropping it resigns.
#[derive(Debug)]
#[must_use = "the leader resigns when the term is dropped"]
pub struct Term(pub(super) Guard);

/// A [`Stream`] of the states of an election: the present one, and then each change. It ends when the node
/// stops. An observer that falls behind by more than 64 skips the oldest.
#[must_use = "it does nothing unless it is polled"]
pub struct Observer {
    observations: Pin<Box<dyn Stream<Item = Observation> + Send + Sync>>,
    _request: Request,
}

impl Locks {
    /// Waits to become the leader of `name`, and shows its observers `value`, of up to 4,096 bytes. Candidates
    /// lead in about the order of their requests. It is safe to drop the future.
    ///
    /// # Errors
    ///
    /// As for [`lock`](Self::lock), and if `value` is too long.
    pub async fn elect(
        &self,
        name: impl AsRef<str>,
        value: impl AsRef<[u8]>,
    ) -> Result<Term, LockError> {
        self.acquire(leadership(name, value)?, None).await.map(Term)
    }

    /// Like [`elect`](Self::elect), but waits only for the voters' answers.
    ///
    /// # Errors
    ///
    /// Also as for [`try_lock`](Self::try_lock).
    pub async fn try_elect(
        &self,
        name: impl AsRef<str>,
        value: impl AsRef<[u8]>,
    ) -> Result<Term, LockError> {
        self.elect_within(name, value, Duration::ZERO).await
    }

    /// Like [`elect`](Self::elect), but waits at most `limit`.
    ///
    /// # Errors
    ///
    /// Also as for [`lock_within`](Self::lock_within).
    pub async fn elect_within(
        &self,
        name: impl AsRef<str>,
        value: impl AsRef<[u8]>,
        limit: Duration,
    ) -> Result<Term, LockError> {
        self.acquire(leadership(name, value)?, Some(limit)).await.map(Term)
    }

    /// Follows the election `name`, without taking part. A holder of the plain lock counts as no leader.
    ///
    /// # Errors
    ///
    /// If `name` is invalid, or the group is a classic one.
    pub fn observe(&self, name: impl AsRef<str>) -> Result<Observer, LockError> {
        let name = name.as_ref().parse()?;
        self.node.quorum().map_err(|_| crate::Error::OnlyLocks)?;
        let (sender, receiver) = broadcast::channel(BACKLOG);
        let request =
            self.node.request(|ticket| Command::Observe(ticket, name), Reply::Observations(sender));
        let observations = stream::unfold(receiver, async |mut receiver| {
            loop {
                match receiver.recv().await {
                    Ok(observation) => return Some((observation, receiver)),
                    Err(RecvError::Lagged(_)) => {}
                    Err(RecvError::Closed) => return None,
                }
            }
        });
        Ok(Observer { observations: Box::pin(observations.fuse()), _request: request })
    }
}

fn leadership(name: impl AsRef<str>, value: impl AsRef<[u8]>) -> Result<Target, crate::Error> {
    Ok(Target::Leadership(Names::new([name])?, Value::new(value)?))
}

impl Term {
    /// Shows the observers another value, with the same token. It does not wait for them or the voters.
    ///
    /// # Errors
    ///
    /// If `value` is above 4,096 bytes, or the term is lost.
    pub fn publish(&self, value: impl AsRef<[u8]>) -> Result<(), LockError> {
        self.0.publish(value.as_ref())
    }

    /// Hands over to the next candidate, and waits until the voters know, as [`Guard::release`] does.
    pub async fn resign(self) {
        self.0.release().await;
    }
}

impl Deref for Term {
    type Target = Guard;

    fn deref(&self) -> &Guard {
        &self.0
    }
}

impl Observer {
    /// Waits for the next state. `None` once the node has stopped. It is safe to drop the future.
    pub async fn next(&mut self) -> Option<Observation> {
        self.observations.next().await
    }
}

impl Stream for Observer {
    type Item = Observation;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Observation>> {
        self.observations.as_mut().poll_next(cx)
    }
}

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Observer").finish_non_exhaustive()
    }
}
