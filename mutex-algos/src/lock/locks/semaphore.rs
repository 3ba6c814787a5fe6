//! A semaphore with numbered slots.

use std::time::Duration;

use super::{Guard, LockError, Locks};
use crate::Error;
use crate::named::Target;

/// A name that up to a fixed number of holders share, each in a [slot](Guard::slot) of its own.
#[derive(Debug, Clone)]
#[must_use = "it holds nothing until it is acquired"]
pub struct Semaphore {
    pub(super) locks: Locks,
    target: Result<Target, Error>,
}

impl Locks {
    /// The semaphore `name`, with 1 to 1,024 permits. All who use the name at one time must give the same
    /// number.
    pub fn semaphore(&self, name: impl AsRef<str>, permits: usize) -> Semaphore {
        let target =
            name.as_ref().parse().and_then(|it| Ok(Target::Permit(it, permits.try_into()?)));
        Semaphore { locks: self.clone(), target }
    }
}

impl Semaphore {
    /// Waits for whichever slot is free first. It is safe to drop the future.
    ///
    /// # Errors
    ///
    /// As for [`Locks::lock`], if the number of permits is out of range, and with
    /// [`Denial::Mismatch`](super::Denial::Mismatch) while others use the name with another number.
    pub async fn acquire(&self) -> Result<Guard, LockError> {
        self.locks.acquire(self.target.clone()?, None).await
    }

    /// Like [`acquire`](Self::acquire), but waits only for the voters' answers.
    ///
    /// # Errors
    ///
    /// Also as for [`Locks::try_lock`].
    pub async fn try_acquire(&self) -> Result<Guard, LockError> {
        self.acquire_within(Duration::ZERO).await
    }

    /// Like [`acquire`](Self::acquire), but waits at most `limit`.
    ///
    /// # Errors
    ///
    /// Also as for [`Locks::lock_within`].
    pub async fn acquire_within(&self, limit: Duration) -> Result<Guard, LockError> {
        self.locks.acquire(self.target.clone()?, Some(limit)).await
    }
}
