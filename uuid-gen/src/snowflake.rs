//! Ids of 63 bits that sort by time, and fit a signed 64-bit column.
//!
//! An id is a millisecond, a worker's number and a counter. The number comes from a [`WorkerLease`],
//! together with the milliseconds for which this holder alone may use it. So ids are unique whatever
//! any clock says, and however long a holder is paused.
//!
//! 1. Before each id, ask the lease. Without it the call fails.
//! 2. The time is the clock's, moved into the first three quarters of the lease's times. The rest
//!    is room for the counter, in case the lease is renewed late.
//! 3. A full counter carries into the next millisecond. If that is the clock's next, or is beyond
//!    the lease, the call waits.
//!
//! ```
//! # #[cfg(feature = "std")] {
//! use uuid_gen::IdGenerator;
//! use uuid_gen::snowflake::{FixedWorker, Layout, Snowflake};
//!
//! let mut ids = Snowflake::new(Layout::DEFAULT, FixedWorker(7))?;
//! let (first, second) = (ids.generate()?, ids.generate()?);
//! assert!(first < second);
//! assert_eq!(Layout::DEFAULT.decode(first).worker, 7);
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod layout;

use core::convert::Infallible;
use core::fmt;
use core::ops::Range;

use lamport_clock::fork;

pub use self::layout::{Fields, Layout, LayoutError};
use crate::timeline::{Scale, Timeline};
use crate::{IdGenerator, WallClock};
#[cfg(feature = "std")]
use crate::{StateFile, SystemClock};

/// The right to use a worker number.
///
/// `rota-mutex-algos` has one that a lock group gives out, `Semaphore::acquire_worker`.
pub trait WorkerLease {
    /// Why the lease is over.
    type Error: core::error::Error + 'static;

    /// The number. It is read once.
    fn worker(&self) -> u64;

    /// The Unix milliseconds that ids may have now. No other holder of the number, earlier or
    /// later, may ever get one of them. Both ends may rise from call to call.
    ///
    /// # Errors
    ///
    /// If the lease is over.
    fn times(&mut self) -> Result<Range<u64>, Self::Error>;
}

/// A number that you assign, for all time. Nothing checks that no other generator has it, unless the
/// two share a state file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FixedWorker(pub u64);

impl WorkerLease for FixedWorker {
    type Error = Infallible;

    fn worker(&self) -> u64 {
        self.0
    }

    #[inline]
    fn times(&mut self) -> Result<Range<u64>, Infallible> {
        Ok(0..u64::MAX)
    }
}

/// Makes 63-bit ids, each higher than the one before.
pub struct Snowflake<L, #[cfg(feature = "std")] T = SystemClock, #[cfg(not(feature = "std"))] T> {
    layout: Layout,
    lease: L,
    worker: u64,
    clock: T,
    timeline: Timeline,
    fork_epoch: usize,
}

/// Why a [`Snowflake`] made no id. `E` is the error of its lease.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error<E> {
    /// The lease is over. Get a new one, and a new generator.
    #[error("the lease on the worker number is over")]
    Lease(#[source] E),
    /// No id is left until the clock moves or the lease is renewed. Try again.
    #[error("no id is left until the clock moves on, or the lease is renewed")]
    Exhausted,
    /// Another process may have a copy of this generator.
    #[error(
        "this generator was copied by a fork or a snapshot, and needs a worker number of its own"
    )]
    Copied,
    /// The layout cannot hold the time, or the state file has failed.
    #[error(transparent)]
    Time(crate::Error<Infallible>),
}

#[cfg(feature = "std")]
impl<L: WorkerLease> Snowflake<L> {
    /// A generator on the default clock.
    ///
    /// # Errors
    ///
    /// [`LayoutError::Worker`].
    pub fn new(layout: Layout, lease: L) -> Result<Self, LayoutError> {
        Self::from_parts(layout, lease, SystemClock)
    }
}

impl<L: WorkerLease, T: WallClock> Snowflake<L, T> {
    /// A generator on `clock`. With `std` this sleeps for a millisecond, which the generator that had
    /// the number just before may have used.
    ///
    /// # Errors
    ///
    /// [`LayoutError::Worker`].
    pub fn from_parts(layout: Layout, lease: L, clock: T) -> Result<Self, LayoutError> {
        let (worker, workers) = (lease.worker(), layout.workers());
        if worker >= workers {
            return Err(LayoutError::Worker { worker, workers });
        }
        #[cfg(feature = "std")]
        std::thread::sleep(core::time::Duration::from_millis(1));
        let (Range { start, end }, bits) = (layout.millis(), layout.counter_bits);
        let range = i128::from(start) << bits..i128::from(end) << bits;
        let timeline = Timeline::new(Scale { per_milli: 1 << bits, range });
        Ok(Self { layout, lease, worker, clock, timeline, fork_epoch: fork::track() })
    }

    /// Keeps its ids above all that were made with `file`. A [`FixedWorker`] needs that if the clock
    /// may be set back across a restart.
    #[cfg(feature = "std")]
    #[must_use]
    pub fn with_state(mut self, file: StateFile) -> Self {
        self.timeline.set_state_file(file);
        self
    }

    /// Makes the next id, and never waits for the clock or the lease.
    ///
    /// # Errors
    ///
    /// Any [`Error`].
    #[inline]
    pub fn try_generate(&mut self) -> Result<u64, Error<L::Error>> {
        #[cfg(feature = "std")]
        if self.timeline.has_state_file() {
            self.fork_epoch = fork::epoch();
        }
        if self.fork_epoch != fork::epoch() {
            return Err(Error::Copied);
        }
        let Range { start, end } = self.lease.times().map_err(Error::Lease)?;
        let clock = self.clock.recent().as_millis();
        let now = clock.clamp(start.into(), (start + end.saturating_sub(start) / 4 * 3).into());
        let bits = self.layout.counter_bits;
        if self.timeline.next() == (clock + 1) << bits && now == clock {
            return Err(Error::Exhausted);
        }
        let position =
            self.timeline.take(now << bits, 1, || Ok(0)).map_err(Error::Time)?.cast_unsigned();
        match (position >> bits) as u64 {
            millis if millis < end => {
                Ok(self.layout.encode(millis, self.worker, position as u64 % (1 << bits)))
            }
            _ => {
                self.timeline.put_back();
                Err(Error::Exhausted)
            }
        }
    }

    #[cfg(feature = "std")]
    #[cold]
    fn wait_for_id(&mut self) -> Result<u64, Error<L::Error>> {
        use std::time::{Duration, Instant};
        let start = Instant::now();
        loop {
            std::thread::sleep(Duration::from_micros(50));
            match self.try_generate() {
                Err(Error::Exhausted) if start.elapsed() < Duration::from_secs(1) => {}
                outcome => return outcome,
            }
        }
    }
}

impl<L: WorkerLease, T: WallClock> IdGenerator for Snowflake<L, T> {
    type Id = u64;
    type Error = Error<L::Error>;

    /// With `std`, this waits up to a second before it gives [`Error::Exhausted`].
    #[inline]
    fn generate(&mut self) -> Result<u64, Self::Error> {
        match self.try_generate() {
            #[cfg(feature = "std")]
            Err(Error::Exhausted) => self.wait_for_id(),
            outcome => outcome,
        }
    }
}

impl<L, T> fmt::Debug for Snowflake<L, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snowflake").field("worker", &self.worker).finish_non_exhaustive()
    }
}
