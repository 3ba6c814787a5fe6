//! What the calls of the blocking API return. Each keeps the node's thread alive.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::node_thread::NodeThread;
use crate::FencingToken;
use crate::locks::{self, LockError};
use crate::named::{Name, Observation};

/// A lock that this node holds, until this is dropped: see [`locks::Guard`].
#[derive(Debug)]
#[must_use = "the lock is released when the guard is dropped"]
pub struct Guard {
    // Dropped first, so that a node that stops with it still delivers its release.
    pub(super) inner: locks::Guard,
    pub(super) node: Arc<NodeThread>,
}

/// A leader's time in office: see [`locks::Term`].
#[derive(Debug)]
#[must_use = "the leader resigns when the term is dropped"]
pub struct Term(pub(super) Guard);

/// A semaphore: see [`locks::Semaphore`].
#[derive(Debug, Clone)]
#[must_use = "it holds nothing until it is acquired"]
pub struct Semaphore {
    pub(super) inner: locks::Semaphore,
    pub(super) node: Arc<NodeThread>,
}

/// An iterator that waits for each state of an election: see [`locks::Observer`].
#[derive(Debug)]
pub struct Observer {
    pub(super) inner: locks::Observer,
    pub(super) node: Arc<NodeThread>,
}

/// A worker number for 63-bit ids: see [`locks::Worker`].
#[cfg(feature = "ids")]
#[derive(Debug)]
#[must_use = "the number is released when this is dropped"]
pub struct Worker {
    inner: locks::Worker,
    _node: Arc<NodeThread>,
}

impl Guard {
    /// The name of the lock. Of a multi-lock, it is the first in sorted order.
    pub fn name(&self) -> &str {
        self.inner.name()
    }

    /// The names of all its locks, sorted.
    pub fn names(&self) -> &[Name] {
        self.inner.names()
    }

    /// The fencing token: see [`locks::Guard::token`].
    pub fn token(&self) -> FencingToken {
        self.inner.token()
    }

    /// The slot of a permit, from 0.
    pub fn slot(&self) -> usize {
        self.inner.slot()
    }

    /// Whether the lease still lasts, by the clock. Once false, it stays so.
    pub fn is_held(&self) -> bool {
        self.inner.is_held()
    }

    /// Like [`is_held`](Self::is_held), for `?` between the steps of a job.
    pub fn check(&self) -> Result<(), LockError> {
        self.inner.check()
    }

    /// Whether the lock was lost because someone broke it.
    pub fn was_broken(&self) -> bool {
        self.inner.was_broken()
    }

    /// Waits up to `limit` for the lock to be lost, and returns whether it is.
    pub fn lost_within(&self, limit: Duration) -> bool {
        self.node.wait(async { timeout(limit, self.inner.lost()).await.is_ok() })
    }

    /// Releases the lock, and waits until the voters know: see [`locks::Guard::release`].
    pub fn release(self) {
        self.node.wait(self.inner.release());
    }
}

impl Term {
    /// Shows the observers another value: see [`locks::Term::publish`].
    pub fn publish(&self, value: impl AsRef<[u8]>) -> Result<(), LockError> {
        self.0.inner.publish(value.as_ref())
    }

    /// Hands over to the next candidate, and waits until the voters know.
    pub fn resign(self) {
        self.0.release();
    }
}

impl Deref for Term {
    type Target = Guard;

    fn deref(&self) -> &Guard {
        &self.0
    }
}

impl Semaphore {
    /// Waits for whichever slot is free first: see [`locks::Semaphore::acquire`].
    pub fn acquire(&self) -> Result<Guard, LockError> {
        self.node.guard(self.inner.acquire())
    }

    /// Like [`acquire`](Self::acquire), but waits only for the voters' answers.
    pub fn try_acquire(&self) -> Result<Guard, LockError> {
        self.node.guard(self.inner.try_acquire())
    }

    /// Like [`acquire`](Self::acquire), but waits at most `limit`.
    pub fn acquire_within(&self, limit: Duration) -> Result<Guard, LockError> {
        self.node.guard(self.inner.acquire_within(limit))
    }

    /// Waits for a worker number: see [`locks::Semaphore::acquire_worker`].
    #[cfg(feature = "ids")]
    pub fn acquire_worker(&self) -> Result<Worker, LockError> {
        Ok(Worker {
            inner: self.node.wait(self.inner.acquire_worker())?,
            _node: Arc::clone(&self.node),
        })
    }
}

#[cfg(feature = "ids")]
impl uuid_gen::snowflake::WorkerLease for Worker {
    type Error = LockError;

    fn worker(&self) -> u64 {
        self.inner.worker()
    }

    fn times(&mut self) -> Result<std::ops::Range<u64>, LockError> {
        self.inner.times()
    }
}

impl Observer {
    /// Like [`next`](Iterator::next), but also `None` if nothing changes within `limit`.
    pub fn next_within(&mut self, limit: Duration) -> Option<Observation> {
        self.node.wait(async { timeout(limit, self.inner.next()).await.ok()? })
    }
}

impl Iterator for Observer {
    type Item = Observation;

    fn next(&mut self) -> Option<Observation> {
        self.node.wait(self.inner.next())
    }
}
