//! One [`LeapFilter`] for the whole process, without a lock, which could hang a forked child.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicI64, AtomicU64};
use core::time::Duration;

use crate::{LeapFilter, UnixTime, sys};

/// A reading this soon after one that was checked needs no check, and so no second clock.
const WINDOW_NANOS: u64 = 50_000_000;
const NONE: i64 = i64::MIN;

static FILTER: SharedFilter = SharedFilter::new();

#[inline]
pub(super) fn filtered_time() -> UnixTime {
    FILTER.read(sys::wall_time, sys::elapsed)
}

struct SharedFilter {
    checked: AtomicU64,
    trusted: AtomicI64,
    leap: AtomicI64,
    leap_since: AtomicU64,
}

impl SharedFilter {
    const fn new() -> Self {
        Self {
            checked: AtomicU64::new(0),
            trusted: AtomicI64::new(NONE),
            leap: AtomicI64::new(NONE),
            leap_since: AtomicU64::new(0),
        }
    }

    #[inline]
    fn read(&self, wall: impl Fn() -> UnixTime, elapsed: impl Fn() -> Duration) -> UnixTime {
        let time = wall();
        let age = low_bits(time).wrapping_sub(self.checked.load(Relaxed));
        if age < WINDOW_NANOS { time } else { self.check(wall, elapsed) }
    }

    /// Threads may race here. A leap's start is written before it, read after it and never lowered,
    /// so no leap seems older than it is. A lost update only delays a correction.
    #[cold]
    fn check(&self, wall: impl Fn() -> UnixTime, elapsed: impl Fn() -> Duration) -> UnixTime {
        let load = |offset: &AtomicI64| Some(offset.load(SeqCst)).filter(|&it| it != NONE);
        let since = || Duration::from_nanos(self.leap_since.load(SeqCst));
        let leap = load(&self.leap).map(|leap| (leap, since()));
        let before = LeapFilter { trusted: load(&self.trusted), leap };
        let (mut filter, elapsed, wall) = (before, elapsed(), wall());
        let time = filter.filter(wall, elapsed);
        if filter != before {
            if let Some((_, since)) = filter.leap {
                self.leap_since.fetch_max(since.as_nanos() as u64, SeqCst);
            }
            self.leap.store(filter.leap.map_or(NONE, |(offset, _)| offset), SeqCst);
            self.trusted.store(filter.trusted.unwrap_or(NONE), SeqCst);
        }
        if time == wall {
            self.checked.store(low_bits(wall), Relaxed);
        }
        time
    }
}

#[inline]
fn low_bits(time: UnixTime) -> u64 {
    time.as_nanos().cast_unsigned() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leap_is_followed_only_once_it_has_lasted() {
        const START: u64 = 1_800_000_000;
        let filter = SharedFilter::new();
        let at = |seconds| UnixTime::from(Duration::from_secs(START + seconds));
        let read = |wall, elapsed| filter.read(|| at(wall), || Duration::from_secs(elapsed));

        assert_eq!(read(0, 0), at(0));
        assert_eq!(read(3_601, 1), at(1));
        assert_eq!(read(2, 2), at(2));
        assert_eq!(read(3_603, 3), at(3));
        assert_eq!(read(3_612, 12), at(12));
        assert_eq!(read(3_614, 14), at(3_614));
    }
}
