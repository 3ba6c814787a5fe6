//! The operating system's wall time.

#[cfg(target_arch = "x86_64")]
mod cache;
mod leaps;

use crate::{UnixTime, WallClock};

/// The operating system's wall time, behind a [`LeapFilter`](crate::LeapFilter) that the whole process
/// shares. A reading far in the future is ignored, and a correction is taken up after 10 s. On Linux a
/// suspend is taken up at once.
///
/// [`now`](WallClock::now) asks the system at every call. On x86-64,
/// [`recent`](WallClock::recent) reuses the thread's last reading for 2^17 processor cycles, about
/// 50 µs, because a reading costs more than all the rest of a version 7 UUID. For a clock that never
/// reuses a reading, pass `|| SystemClock.now()` instead.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct SystemClock;

impl WallClock for SystemClock {
    #[inline]
    fn now(&mut self) -> UnixTime {
        leaps::filtered_time()
    }

    #[cfg(target_arch = "x86_64")]
    #[inline]
    fn recent(&mut self) -> UnixTime {
        cache::get_or_read(|| self.now())
    }
}

impl WallClock for &SystemClock {
    #[inline]
    fn now(&mut self) -> UnixTime {
        SystemClock.now()
    }

    #[inline]
    fn recent(&mut self) -> UnixTime {
        SystemClock.recent()
    }
}
