//! The default clock.

use std::time::SystemTime;

use crate::{UnixTime, WallClock};

/// The operating system's wall time.
///
/// Asking the system costs more than all the rest of a version 7 id. So on x86-64,
/// [`recent`](WallClock::recent) reuses the thread's last reading for 2^17 processor cycles, about
/// 50 µs. To ask each time, give `SystemTime::now` as the clock instead.
#[derive(Debug, Clone, Copy, Default)]
pub struct SystemClock;

impl WallClock for SystemClock {
    #[inline]
    fn now(&self) -> UnixTime {
        SystemTime::now().into()
    }

    #[cfg(target_arch = "x86_64")]
    #[inline]
    fn recent(&self) -> UnixTime {
        recent::at(crate::sys::cycles(), || self.now())
    }
}

#[cfg(target_arch = "x86_64")]
mod recent {
    use core::cell::Cell;
    use core::sync::atomic::{AtomicU8, Ordering};

    use crate::UnixTime;

    /// Under a millisecond on any processor faster than 132 MHz.
    const FRESH_FOR: u64 = 1 << 17;

    std::thread_local! {
        /// The last reading, and the cycle count just before it.
        static LAST: Cell<Option<(u64, UnixTime)>> = const { Cell::new(None) };
    }

    #[inline]
    pub(super) fn at(cycles: u64, read: impl FnOnce() -> UnixTime) -> UnixTime {
        match LAST.get() {
            // A count that went back, as after a suspend, wraps to a great age.
            Some((then, time)) if cycles.wrapping_sub(then) < FRESH_FOR => time,
            _ => refresh(cycles, read),
        }
    }

    #[cold]
    fn refresh(cycles: u64, read: impl FnOnce() -> UnixTime) -> UnixTime {
        let time = read();
        LAST.set(can_trust_cycles().then_some((cycles, time)));
        time
    }

    /// Asked once, since a hypervisor takes long to answer. A `OnceLock` could hang a forked child.
    fn can_trust_cycles() -> bool {
        const UNKNOWN: u8 = 2;
        static ANSWER: AtomicU8 = AtomicU8::new(UNKNOWN);
        if ANSWER.load(Ordering::Relaxed) == UNKNOWN {
            ANSWER.store(crate::sys::has_steady_cycles().into(), Ordering::Relaxed);
        }
        ANSWER.load(Ordering::Relaxed) == 1
    }

    #[test]
    fn a_reading_is_reused_only_while_the_count_is_a_little_above_its_own() {
        let read = |cycles, nanos| at(cycles, || UnixTime::from_nanos(nanos)).as_nanos();
        assert_eq!(read(5, 1), 1);
        assert_eq!(read(4 + FRESH_FOR, 2), if can_trust_cycles() { 1 } else { 2 });
        assert_eq!(read(5 + FRESH_FOR, 3), 3);
        assert_eq!(read(4 + FRESH_FOR, 4), 4);
    }
}
