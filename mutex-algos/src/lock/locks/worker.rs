//! A permit as the lease on a worker number, for the 63-bit ids of `rota-uuid-gen`.
//!
//! The number is the permit's slot. Its times are fencing tokens, read as Unix nanoseconds, of a
//! second lock that belongs to the slot:
//!
//! 1. The holder of the permit takes that lock once. Its times start at that token.
//! 2. It then takes it again and again as a [`Target::Time`]. If it still has the permit afterwards,
//!    its times end at that token.
//!
//! The next holder's first token is above all of those. So no two holders share a millisecond,
//! whatever their clocks say.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use protocol_net::monotonic;
use tokio::task::AbortHandle;
use tokio::time::sleep;
use uuid_gen::snowflake::WorkerLease;

use super::{Guard, LockError, Locks, Semaphore};
use crate::named::{Name, Target, Ticket};

const MILLI: u64 = 1_000_000;

/// A worker number that this node holds until this is dropped. Give it to a
/// [`Snowflake`](uuid_gen::snowflake::Snowflake).
#[derive(Debug)]
#[must_use = "the number is released when this is dropped"]
pub struct Worker {
    permit: Guard,
    times: Times,
    renewals: AbortHandle,
}

/// In Unix milliseconds.
#[derive(Debug, Clone)]
struct Times(Arc<Mutex<Range<u64>>>);

struct Renewer {
    locks: Locks,
    name: Name,
    permit: Ticket,
    times: Times,
}

impl Semaphore {
    /// Waits for a permit, and makes its slot a worker number. It is safe to drop the future.
    ///
    /// This also uses the lock `NAME/time/SLOT`, about four times a second.
    ///
    /// # Errors
    ///
    /// As for [`acquire`](Self::acquire), or [`LockError::Lost`].
    pub async fn acquire_worker(&self) -> Result<Worker, LockError> {
        let permit = self.acquire().await?;
        let name: Name = format!("{}/time/{}", permit.name(), permit.slot()).parse()?;
        let start = self.locks.lock(&name).await?.token().get().div_ceil(MILLI);
        let times = Times(Arc::new(Mutex::new(start..start)));
        let (locks, ticket) = (self.locks.clone(), permit.request.ticket);
        let renewer = Renewer { locks, name, permit: ticket, times: times.clone() };
        loop {
            let pause = renewer.renew().await?;
            permit.check()?;
            if !times.get().is_empty() {
                let renewals = tokio::spawn(renewer.run(pause)).abort_handle();
                return Ok(Worker { permit, times, renewals });
            }
            sleep(pause / 16).await;
        }
    }
}

impl WorkerLease for Worker {
    type Error = LockError;

    fn worker(&self) -> u64 {
        self.permit.slot() as u64
    }

    fn times(&mut self) -> Result<Range<u64>, LockError> {
        self.permit.check().map(|()| self.times.get().clone())
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.renewals.abort();
    }
}

impl Renewer {
    async fn run(self, mut pause: Duration) {
        while self.has_permit() {
            sleep(pause).await;
            // If the voters stay out of reach, the permit ends too.
            pause = self.renew().await.unwrap_or(pause);
        }
    }

    /// Rule 2. Returns when to do it again.
    async fn renew(&self) -> Result<Duration, LockError> {
        let time = self.locks.acquire(Target::Time(self.name.clone()), None).await?;
        let until = self.locks.node.holdings.until(time.request.ticket).unwrap_or_default();
        let lead = Target::lead(until.saturating_sub(monotonic()));
        if self.has_permit() {
            let (end, mut times) = (time.token().get() / MILLI, self.times.get());
            // The start follows the voters' clocks, for a holder whose own is behind.
            let start = end.saturating_sub(lead.as_millis() as u64 + 1);
            *times = times.start.max(start)..end;
        }
        Ok((lead / 4).max(Duration::from_millis(1)))
    }

    fn has_permit(&self) -> bool {
        self.locks.node.holdings.until(self.permit).is_some()
    }
}

impl Times {
    fn get(&self) -> MutexGuard<'_, Range<u64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
