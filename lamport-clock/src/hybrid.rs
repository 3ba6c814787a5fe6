//! A hybrid logical clock: Lamport's two rules, and a third that keeps the counter at or above
//! wall time.
//!
//! The counter is in nanoseconds since the Unix epoch and has no separate logical field. Where
//! wall time has not passed the counter, an event adds one nanosecond.

use core::time::Duration;

use crate::lamport::after_event;
use crate::{Clock, Counter, Error, Timestamp, UnixTime, WallClock};

/// How far ahead of its wall time a hybrid clock accepts a stamp, by default.
pub const DEFAULT_MAX_AHEAD: Duration = Duration::from_millis(500);

/// A clock whose counter follows wall time, in nanoseconds since the Unix epoch, and never goes
/// back.
///
/// It reads the wall clock anew for every stamp, and takes a time before 1970 as zero. The counter
/// stays below 2<sup>63</sup> until the year 2262, and overflows in 2554. A clone can issue the
/// same stamps as the original, so only one of the two may stay in use.
///
/// ```
/// # #[cfg(feature = "std")] {
/// use lamport_clock::{Clock, HybridClock, SystemClock};
///
/// let mut clock = HybridClock::new("zurich", SystemClock);
/// assert!(clock.tick()? < clock.tick()?);
/// # }
/// # Ok::<(), lamport_clock::Error>(())
/// ```
///
/// A state machine that is handed the time needs no [`WallClock`]. It passes `()`, and calls
/// [`tick_at`](Self::tick_at) and [`observe_at`](Self::observe_at) with the time from its
/// [`LeapFilter`](crate::LeapFilter):
///
/// ```
/// use core::time::Duration;
/// use lamport_clock::HybridClock;
///
/// let mut clock = HybridClock::new("zurich", ());
/// assert_eq!(clock.tick_at(Duration::from_secs(5))?.counter(), 5_000_000_000);
/// assert_eq!(clock.tick_at(Duration::from_secs(4))?.counter(), 5_000_000_001);
/// # Ok::<(), lamport_clock::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct HybridClock<N, W = ()> {
    node: N,
    counter: u64,
    max_ahead: Duration,
    wall: W,
}

impl<N, W> HybridClock<N, W> {
    /// A clock that follows `wall`: `SystemClock`, a closure, or `()` if you give the time to
    /// [`tick_at`](Self::tick_at).
    pub const fn new(node: N, wall: W) -> Self {
        Self::resume(node, 0, wall)
    }

    /// A clock whose stamps are all above `counter`, even if wall time has been set back.
    pub const fn resume(node: N, counter: u64, wall: W) -> Self {
        Self { node, counter, max_ahead: DEFAULT_MAX_AHEAD, wall }
    }

    /// Refuses a remote stamp more than `max_ahead` ahead of wall time, in place of
    /// [`DEFAULT_MAX_AHEAD`]. A stamp that this clock has already reached is never refused.
    #[must_use]
    pub const fn with_max_ahead(mut self, max_ahead: Duration) -> Self {
        self.max_ahead = max_ahead;
        self
    }

    /// The node id in this clock's stamps.
    pub const fn node(&self) -> &N {
        &self.node
    }

    /// The counter of the latest stamp: the value to [resume](Self::resume) from.
    pub const fn counter(&self) -> u64 {
        self.counter
    }
}

impl<N: Clone, W> HybridClock<N, W> {
    /// Stamps a local event at the wall time `now`, counted from the Unix epoch.
    ///
    /// # Errors
    ///
    /// As [`Clock::tick`].
    pub fn tick_at(&mut self, now: Duration) -> Result<Timestamp<N>, Error> {
        self.after_event(now.into())
    }

    /// Stamps the receipt of `remote` at the wall time `now`, counted from the Unix epoch.
    ///
    /// # Errors
    ///
    /// As [`Clock::observe`].
    pub fn observe_at(
        &mut self,
        remote: &Timestamp<N>,
        now: Duration,
    ) -> Result<Timestamp<N>, Error> {
        self.after_receipt(remote, now.into())
    }

    #[inline]
    fn after_event(&mut self, now: UnixTime) -> Result<Timestamp<N>, Error> {
        self.counter = after_event_at(self.counter, now.as_counter()?)?;
        Ok(Timestamp::new(self.counter, self.node.clone()))
    }

    #[inline]
    fn after_receipt(
        &mut self,
        remote: &Timestamp<N>,
        now: UnixTime,
    ) -> Result<Timestamp<N>, Error> {
        self.counter =
            after_receipt_at(self.counter, remote.counter(), now.as_counter()?, self.max_ahead)?;
        Ok(Timestamp::new(self.counter, self.node.clone()))
    }
}

impl<N: Clone, W: WallClock> Clock for HybridClock<N, W> {
    type Node = N;

    #[inline]
    fn tick(&mut self) -> Result<Timestamp<N>, Error> {
        let now = self.wall.now();
        self.after_event(now)
    }

    #[inline]
    fn observe(&mut self, remote: &Timestamp<N>) -> Result<Timestamp<N>, Error> {
        let now = self.wall.now();
        self.after_receipt(remote, now)
    }
}

impl<N, W> Counter for HybridClock<N, W> {
    fn counter(&self) -> u64 {
        self.counter
    }

    fn advance_to(&mut self, counter: u64) {
        self.counter = self.counter.max(counter);
    }
}

/// The counter after a local event at the wall time `now`.
#[inline]
pub(crate) fn after_event_at(counter: u64, now: u64) -> Result<u64, Error> {
    Ok(after_event(counter)?.max(now))
}

/// The counter after a receipt.
///
/// The bound is measured from wall time. If it were measured from the counter, each accepted stamp
/// would move it, and a peer could push the clock into the future step by step.
#[inline]
pub(crate) fn after_receipt_at(
    counter: u64,
    remote: u64,
    now: u64,
    max_ahead: Duration,
) -> Result<u64, Error> {
    let ahead = Duration::from_nanos(remote.saturating_sub(now));
    if remote > counter && ahead > max_ahead {
        return Err(Error::AheadOfWallTime { ahead, max_ahead });
    }
    after_event_at(counter.max(remote), now)
}
