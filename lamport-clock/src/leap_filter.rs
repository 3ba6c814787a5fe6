//! Holding wall time against elapsed time.
//!
//! The *offset* of a reading is its wall time less its elapsed time. It changes only when someone
//! sets the clock, or the elapsed time misses a suspend.
//!
//! 1. The first offset is trusted, and so is each that is close to the trusted one.
//! 2. Any other is a *leap*. The time is then the reading or what the trusted offset gives,
//!    whichever is earlier.
//! 3. Once readings have leapt in one direction for long enough, the smallest of those leaps is
//!    trusted.

use core::time::Duration;

use crate::UnixTime;

/// Keeps a wrong reading of wall time out of a clock that cannot go back.
///
/// A reading that has leapt ahead of elapsed time is followed only once the leap has lasted for
/// [`PATIENCE`](Self::PATIENCE). `SystemClock` has a filter built in. Use one for a source of your
/// own:
///
/// ```
/// use core::time::Duration;
/// use lamport_clock::LeapFilter;
///
/// let mut filter = LeapFilter::new();
/// let mut read = |wall, elapsed| {
///     filter.filter(Duration::from_secs(wall), Duration::from_secs(elapsed)).as_secs()
/// };
/// assert_eq!([read(100, 0), read(9999, 1), read(102, 2)], [100, 101, 102]);
/// // A correction by 400 s stays, and is taken up.
/// assert_eq!([read(503, 3), read(513, 13)], [103, 513]);
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct LeapFilter {
    /// In nanoseconds.
    pub(crate) trusted: Option<i64>,
    /// The offset of the smallest leap since a reading last agreed, and when the first came.
    pub(crate) leap: Option<(i64, Duration)>,
}

impl LeapFilter {
    /// A smaller step is followed at once. Peers accept it: it is below
    /// [`DEFAULT_MAX_AHEAD`](crate::DEFAULT_MAX_AHEAD).
    pub const TOLERANCE: Duration = Duration::from_millis(100);

    /// How long a leap must last to count as a correction.
    pub const PATIENCE: Duration = Duration::from_secs(10);

    /// A filter that trusts its first reading.
    pub const fn new() -> Self {
        Self { trusted: None, leap: None }
    }

    /// The time to use for the reading `wall`. `elapsed` counts from any fixed moment, and never
    /// steps. Read it first, so that a pause between the two readings does no harm.
    pub fn filter(&mut self, wall: impl Into<UnixTime>, elapsed: Duration) -> UnixTime {
        let (wall, elapsed_nanos) = (wall.into(), UnixTime::from(elapsed).as_nanos());
        let offset =
            (wall.as_nanos() - elapsed_nanos).clamp(-i128::from(i64::MAX), i64::MAX.into());
        let offset = offset as i64;
        let agrees = |other: i64| Duration::from_nanos(other.abs_diff(offset)) <= Self::TOLERANCE;
        let mut trusted = self.trusted.unwrap_or(offset);
        let mut leap = match self.leap {
            Some((least, since)) if least.cmp(&trusted) == offset.cmp(&trusted) => {
                (if least > trusted { least.min(offset) } else { least.max(offset) }, since)
            }
            _ => (offset, elapsed),
        };
        if elapsed.saturating_sub(leap.1) >= Self::PATIENCE {
            (trusted, leap) = (leap.0, (offset, elapsed));
        }
        if agrees(trusted) {
            *self = Self { trusted: Some(offset), leap: None };
            return wall;
        }
        *self = Self { trusted: Some(trusted), leap: Some(leap) };
        wall.min(UnixTime::from_nanos(elapsed_nanos + i128::from(trusted)))
    }
}
