//! The hybrid clock's rules on one atomic word.

use core::time::Duration;

use super::SharedClock;
use crate::hybrid::{after_event_at, after_receipt_at};
use crate::{Clock, Counter, DEFAULT_MAX_AHEAD, Error, Timestamp, WallClock};

/// A lock-free [`HybridClock`](crate::HybridClock) that threads share by reference.
///
/// It gives the stamps and errors of one that takes the calls one at a time, and reads the wall
/// clock anew for every stamp. That is `SystemClock`, or an `Fn` closure.
///
/// ```
/// # #[cfg(feature = "std")] {
/// use lamport_clock::{SharedHybridClock, SystemClock};
///
/// static CLOCK: SharedHybridClock<u8, SystemClock> = SharedHybridClock::new(1, SystemClock);
///
/// let first = std::thread::spawn(|| CLOCK.tick()).join().unwrap()?;
/// assert!(first < CLOCK.tick()?);
/// # }
/// # Ok::<(), lamport_clock::Error>(())
/// ```
#[derive(Debug)]
pub struct SharedHybridClock<N, W> {
    logical: SharedClock<N>,
    max_ahead: Duration,
    wall: W,
}

impl<N, W> SharedHybridClock<N, W> {
    /// A clock that follows `wall`.
    pub const fn new(node: N, wall: W) -> Self {
        Self::resume(node, 0, wall)
    }

    /// A clock whose stamps are all above `counter`, even if wall time has been set back.
    pub const fn resume(node: N, counter: u64, wall: W) -> Self {
        Self { logical: SharedClock::resume(node, counter), max_ahead: DEFAULT_MAX_AHEAD, wall }
    }

    /// As [`HybridClock::with_max_ahead`](crate::HybridClock::with_max_ahead).
    #[must_use]
    pub const fn with_max_ahead(mut self, max_ahead: Duration) -> Self {
        self.max_ahead = max_ahead;
        self
    }

    /// The node id in this clock's stamps.
    pub const fn node(&self) -> &N {
        self.logical.node()
    }

    /// The counter of the latest stamp.
    pub fn counter(&self) -> u64 {
        self.logical.counter()
    }
}

impl<N: Clone, W> SharedHybridClock<N, W>
where
    for<'a> &'a W: WallClock,
{
    /// Stamps a local event, or the sending of a message.
    ///
    /// # Errors
    ///
    /// As [`Clock::tick`].
    #[inline]
    pub fn tick(&self) -> Result<Timestamp<N>, Error> {
        let now = (&self.wall).now().as_counter()?;
        self.logical.advance(|counter| after_event_at(counter, now))
    }

    /// Stamps the receipt of a message that carries the stamp `remote`.
    ///
    /// # Errors
    ///
    /// As [`Clock::observe`].
    #[inline]
    pub fn observe(&self, remote: &Timestamp<N>) -> Result<Timestamp<N>, Error> {
        let (now, remote) = ((&self.wall).now().as_counter()?, remote.counter());
        self.logical.advance(|counter| after_receipt_at(counter, remote, now, self.max_ahead))
    }
}

macro_rules! as_clock {
    ($($clock:ty),*) => {$(
        impl<N: Clone, W> Clock for $clock
        where
            for<'a> &'a W: WallClock,
        {
            type Node = N;

            #[inline]
            fn tick(&mut self) -> Result<Timestamp<N>, Error> {
                SharedHybridClock::tick(self)
            }

            #[inline]
            fn observe(&mut self, remote: &Timestamp<N>) -> Result<Timestamp<N>, Error> {
                SharedHybridClock::observe(self, remote)
            }
        }

        impl<N, W> Counter for $clock {
            fn counter(&self) -> u64 {
                self.logical.counter()
            }

            fn advance_to(&mut self, counter: u64) {
                (&self.logical).advance_to(counter);
            }
        }
    )*};
}

as_clock!(SharedHybridClock<N, W>, &SharedHybridClock<N, W>);
