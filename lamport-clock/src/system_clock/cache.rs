//! Each thread's last clock reading, with its age measured by the x86-64 time-stamp counter.

use core::arch::x86_64::__cpuid;
use core::cell::Cell;
use core::sync::atomic::{AtomicU8, Ordering};

use crate::{UnixTime, sys};

/// Under a millisecond on any processor faster than 132 MHz.
const MAX_AGE_CYCLES: u64 = 1 << 17;

std::thread_local! {
    /// The cycle count just before the last reading, and that reading.
    static LAST: Cell<Option<(u64, UnixTime)>> = const { Cell::new(None) };
}

/// The cached reading if it is fresh, and otherwise a new one from `read`.
#[inline]
pub(super) fn get_or_read(read: impl FnOnce() -> UnixTime) -> UnixTime {
    get_or_read_at(sys::cycles(), read)
}

#[inline]
fn get_or_read_at(cycles: u64, read: impl FnOnce() -> UnixTime) -> UnixTime {
    match LAST.get() {
        // If the counter went back, as after a suspend, the age wraps round to a large number.
        Some((then, time)) if cycles.wrapping_sub(then) < MAX_AGE_CYCLES => time,
        _ => refresh(cycles, read),
    }
}

#[cold]
fn refresh(cycles: u64, read: impl FnOnce() -> UnixTime) -> UnixTime {
    let time = read();
    LAST.set(can_trust_counter().then_some((cycles, time)));
    time
}

/// Remembers the answer, because CPUID is slow in a virtual machine. It uses no `OnceLock`, which
/// could hang a forked child.
fn can_trust_counter() -> bool {
    const UNKNOWN: u8 = 2;
    static ANSWER: AtomicU8 = AtomicU8::new(UNKNOWN);
    if ANSWER.load(Ordering::Relaxed) == UNKNOWN {
        ANSWER.store(counter_runs_while_idle().into(), Ordering::Relaxed);
    }
    ANSWER.load(Ordering::Relaxed) == 1
}

fn counter_runs_while_idle() -> bool {
    const POWER_LEAF: u32 = 0x8000_0007;

    let is_invariant =
        __cpuid(0x8000_0000).eax >= POWER_LEAF && __cpuid(POWER_LEAF).edx & 1 << 8 != 0;
    // Hypervisors often hide that flag, so that a guest can move to another host.
    let is_virtual = __cpuid(1).ecx & 1 << 31 != 0;
    is_invariant || is_virtual
}

#[test]
fn a_reading_is_reused_until_it_is_too_old_or_the_counter_goes_back() {
    let read = |cycles, nanos| get_or_read_at(cycles, || UnixTime::from_nanos(nanos)).as_nanos();
    assert_eq!(read(5, 1), 1);
    assert_eq!(read(4 + MAX_AGE_CYCLES, 2), if can_trust_counter() { 1 } else { 2 });
    assert_eq!(read(5 + MAX_AGE_CYCLES, 3), 3);
    assert_eq!(read(4 + MAX_AGE_CYCLES, 4), 4);
}
