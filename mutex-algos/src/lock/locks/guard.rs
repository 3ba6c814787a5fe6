//! A lock that is held.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use protocol_net::monotonic;

use super::LockError;
use super::node_handle::Request;
use super::survey::end_leases;
use crate::FencingToken;
use crate::named::{Command, Ending, Name, RequestId, Target, Value};

/// A lock, a permit or a set of locks that this node holds. Its lease is renewed until this is dropped,
/// which releases it.
#[derive(Debug)]
#[must_use = "the lock is released when the guard is dropped"]
pub struct Guard {
    pub(super) target: Target,
    pub(super) token: FencingToken,
    pub(super) slot: usize,
    pub(super) request: Request,
}

impl Guard {
    /// The name of the lock. Of a multi-lock, it is the first in sorted order.
    pub fn name(&self) -> &str {
        self.names()[0].as_str()
    }

    /// The names of all its locks, sorted.
    pub fn names(&self) -> &[Name] {
        self.target.names()
    }

    /// The fencing token. Give it to the resource with each access.
    ///
    /// It is above that of every earlier holder that this one excludes. So a reader's is above every earlier
    /// writer's and below every later one's, and a permit's is above the earlier ones of its slot.
    pub fn token(&self) -> FencingToken {
        self.token
    }

    /// The slot of a permit, from 0. No other holder of the semaphore has it. Any other guard has slot 0.
    pub fn slot(&self) -> usize {
        self.slot
    }

    /// The id by which the voters know this holder. `None` in a classic group.
    pub fn id(&self) -> Option<RequestId> {
        self.request.node.quorum().ok().map(|quorum| quorum.request_id(self.request.ticket))
    }

    /// Whether the lease still lasts, by the clock. Once false, it stays so.
    pub fn is_held(&self) -> bool {
        self.request.node.holdings.until(self.request.ticket).is_some()
    }

    /// Like [`is_held`](Self::is_held), for `?` between the steps of a job.
    ///
    /// # Errors
    ///
    /// [`LockError::Lost`].
    pub fn check(&self) -> Result<(), LockError> {
        if self.is_held() { Ok(()) } else { Err(self.loss()) }
    }

    /// Waits until the lock is lost: its lease has run out, it was broken, or the node has stopped.
    pub async fn lost(&self) {
        self.request.node.holdings.lease_end(self.request.ticket, |_| false).await;
    }

    /// Runs `work` while the lock is held. Once it is lost, `work` is dropped and never polled again.
    ///
    /// # Errors
    ///
    /// [`LockError::Lost`], also if the loss came during the last step of `work`.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> Result<T, LockError> {
        let (mut work, mut lost) = (pin!(work), pin!(self.lost()));
        let outcome = poll_fn(|cx| {
            // After a pause, the timer of `lost` may not have fired yet.
            if !self.is_held() || lost.as_mut().poll(cx).is_ready() {
                return Poll::Ready(None);
            }
            work.as_mut().poll(cx).map(Some)
        });
        outcome.await.filter(|_| self.is_held()).ok_or_else(|| self.loss())
    }

    /// Whether the lock was lost because someone [broke](super::Locks::break_lock) it. Nobody else enters
    /// before the last [end of its lease](Self::lease_end).
    pub fn was_broken(&self) -> bool {
        self.request.node.holdings.was_broken(self.request.ticket)
    }

    /// Waits until the lease ends at another time than `known`, and returns that; `None` once the lock is
    /// lost. Both are readings of [`protocol_net::monotonic`]. Zero gives the present end at once.
    ///
    /// Each renewal moves the end later. It moves nearer only if the voters lower their longest lease.
    pub async fn lease_end(&self, known: Duration) -> Option<Duration> {
        self.request.node.holdings.lease_end(self.request.ticket, |until| until != known).await
    }

    /// Releases the lock, and waits until the voters know. A try from any node then succeeds, unless another
    /// request comes first. Without a majority, this waits for the rest of the lease.
    pub async fn release(self) {
        let (node, id) = (Arc::clone(&self.request.node), self.id());
        let until = node.holdings.until(self.request.ticket);
        drop(self);
        if let Some((id, until)) = id.zip(until) {
            // After any failure, the lease runs out.
            let left = until.saturating_sub(monotonic());
            let _ = end_leases(&node, vec![id], Ending::Release, left).await;
        }
    }

    pub(super) fn publish(&self, value: &[u8]) -> Result<(), LockError> {
        let value = Value::new(value)?;
        self.check()?;
        self.request.node.tell(Command::Publish(self.request.ticket, value));
        Ok(())
    }

    fn loss(&self) -> LockError {
        LockError::Lost(self.names()[0].clone())
    }
}
