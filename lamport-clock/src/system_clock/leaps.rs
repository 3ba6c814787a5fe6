//! One [`LeapFilter`] for the whole process, without a lock, which could hang a forked child.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicI64, AtomicU64};
use core::time::Duration;

use crate::{LeapFilter, UnixTime, sys};

/// A reading this soon after one that was checked needs no check, and so no second clock.
const WINDOW_NANOS: u64 = 50_000_000;
const NONE: i64 = i64::MIN;

static CHECKED: AtomicU64 = AtomicU64::new(0);
static TRUSTED: AtomicI64 = AtomicI64::new(NONE);
static LEAP: AtomicI64 = AtomicI64::new(NONE);
static LEAP_SINCE: AtomicU64 = AtomicU64::new(0);

#[inline]
pub(super) fn filtered_time() -> UnixTime {
    let wall = sys::wall_time();
    if low_bits(wall).wrapping_sub(CHECKED.load(Relaxed)) < WINDOW_NANOS { wall } else { check() }
}

/// Threads may race here. A leap's start is written before it, read after it and never lowered, so
/// no leap seems older than it is. A lost update only delays a correction.
#[cold]
fn check() -> UnixTime {
    let load = |offset: &AtomicI64| Some(offset.load(SeqCst)).filter(|&it| it != NONE);
    let leap = load(&LEAP).map(|leap| (leap, Duration::from_nanos(LEAP_SINCE.load(SeqCst))));
    let before = LeapFilter { trusted: load(&TRUSTED), leap };
    let (mut filter, elapsed, wall) = (before, sys::elapsed(), sys::wall_time());
    let time = filter.filter(wall, elapsed);
    if filter != before {
        if let Some((_, since)) = filter.leap {
            LEAP_SINCE.fetch_max(since.as_nanos() as u64, SeqCst);
        }
        LEAP.store(filter.leap.map_or(NONE, |(offset, _)| offset), SeqCst);
        TRUSTED.store(filter.trusted.unwrap_or(NONE), SeqCst);
    }
    if time == wall {
        CHECKED.store(low_bits(wall), Relaxed);
    }
    time
}

#[inline]
fn low_bits(time: UnixTime) -> u64 {
    time.as_nanos().cast_unsigned() as u64
}
