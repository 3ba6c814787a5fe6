//! Runs the shared clocks on loom's atomic, which tries the interleavings of its threads.
//!
//! Only unit tests get this atomic. Tests on real threads belong in `tests/`.

use core::ops::Deref;
use core::time::Duration;
use std::sync::{Arc, OnceLock};
use std::vec::Vec;

use loom::sync::atomic::{self, AtomicBool, Ordering};
use loom::thread;

use crate::{Error, HybridClock, SharedClock, SharedHybridClock, Timestamp};

/// Loom's atomic, made on first use because its own constructor is not `const`.
#[derive(Debug)]
pub(super) struct AtomicU64 {
    initial: u64,
    atomic: OnceLock<atomic::AtomicU64>,
}

impl AtomicU64 {
    pub(super) const fn new(initial: u64) -> Self {
        Self { initial, atomic: OnceLock::new() }
    }
}

impl Deref for AtomicU64 {
    type Target = atomic::AtomicU64;

    fn deref(&self) -> &Self::Target {
        self.atomic.get_or_init(|| atomic::AtomicU64::new(self.initial))
    }
}

#[test]
fn racing_ticks_share_no_stamp_and_skip_none() {
    loom::model(|| {
        assert_eq!(race(0, &[tick, tick, tick]), ([Ok(1), Ok(2), Ok(3)].into(), 3));
    });
}

#[test]
fn a_tick_falls_wholly_before_or_after_a_receipt() {
    loom::model(|| {
        let outcome = race(0, &[tick, |clock| clock.observe(&Timestamp::new(10, 1))]);
        let tick_first = ([Ok(1), Ok(11)].into(), 11);
        let receipt_first = ([Ok(11), Ok(12)].into(), 12);
        assert!(outcome == tick_first || outcome == receipt_first, "{outcome:?}");
    });
}

#[test]
fn one_thread_gets_the_last_stamp_and_the_counter_does_not_wrap() {
    loom::model(|| {
        let stamps = [Ok(u64::MAX), Err(Error::Overflow), Err(Error::Overflow)];
        assert_eq!(race(u64::MAX - 1, &[tick, tick, tick]), (stamps.into(), u64::MAX));
    });
}

#[test]
fn a_refused_stamp_is_never_seen_by_a_racing_tick() {
    loom::model(|| {
        let (stamps, counter) =
            race(0, &[tick, |clock| clock.observe(&Timestamp::new(u64::MAX - 1, 1))]);
        assert!(matches!(stamps[..], [Ok(1), Err(Error::JumpTooLarge { .. })]), "{stamps:?}");
        assert_eq!(counter, 1);
    });
}

#[test]
fn a_tick_that_happens_after_another_threads_tick_is_higher() {
    loom::model(|| {
        let clock = share(0);
        let done = Arc::new(AtomicBool::new(false));
        let other = thread::spawn({
            let (clock, done) = (clock.clone(), done.clone());
            move || {
                let stamp = clock.tick().unwrap();
                done.store(true, Ordering::Release);
                stamp
            }
        });
        let happens_after = done.load(Ordering::Acquire);
        let (ours, theirs) = (clock.tick().unwrap(), other.join().unwrap());
        assert!(!happens_after || ours > theirs);
    });
}

/// Each thread has a wall reading of its own: one is behind the others, and one equals a stamp.
#[test]
fn racing_hybrid_calls_give_what_a_plain_clock_gives_in_some_order() {
    const CALLS: [(u64, Option<u64>); 3] = [(20, None), (10, Some(19)), (21, None)];
    const ORDERS: [[usize; 3]; 6] =
        [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
    loom::thread_local!(static NOW: core::cell::Cell<u64> = 0.into());

    // The first allows the receipt in any order, and the second only once the counter has reached it.
    for max_ahead in [9, 8].map(Duration::from_nanos) {
        let one_at_a_time = ORDERS.map(|order| {
            let mut clock = HybridClock::new(0, ()).with_max_ahead(max_ahead);
            let mut stamps = [Err(Error::Overflow); 3];
            for index in order {
                let now = Duration::from_nanos(CALLS[index].0);
                stamps[index] = match CALLS[index].1 {
                    Some(remote) => clock.observe_at(&Timestamp::new(remote, 1), now),
                    None => clock.tick_at(now),
                };
            }
            stamps
        });
        loom::model(move || {
            let wall = || Duration::from_nanos(NOW.with(core::cell::Cell::get));
            let clock = Arc::new(SharedHybridClock::new(0, wall).with_max_ahead(max_ahead));
            assert_eq!(clock.counter(), 0);
            let threads = CALLS.map(|(now, remote)| {
                let clock = clock.clone();
                thread::spawn(move || {
                    NOW.with(|it| it.set(now));
                    remote.map_or_else(|| clock.tick(), |it| clock.observe(&Timestamp::new(it, 1)))
                })
            });
            let stamps = threads.map(|thread| thread.join().unwrap());
            assert!(one_at_a_time.contains(&stamps), "{stamps:?}");
        });
    }
}

type Event = fn(&SharedClock<u8>) -> Result<Timestamp<u8>, Error>;

fn tick(clock: &SharedClock<u8>) -> Result<Timestamp<u8>, Error> {
    clock.tick()
}

/// Runs each event on a thread. Returns their counters in order, errors last, and the clock's.
fn race(start: u64, events: &[Event]) -> (Vec<Result<u64, Error>>, u64) {
    let clock = share(start);
    let spawn = |&event: &Event| {
        let clock = clock.clone();
        thread::spawn(move || event(&clock).map(|stamp| stamp.counter()))
    };
    let threads: Vec<_> = events.iter().map(spawn).collect();
    let mut counters: Vec<_> = threads.into_iter().map(|thread| thread.join().unwrap()).collect();
    counters.sort_by_key(|counter| counter.map_err(drop));
    (counters, clock.counter())
}

fn share(start: u64) -> Arc<SharedClock<u8>> {
    let clock = SharedClock::resume(0, start);
    // This read makes the atomic, which must exist before any thread does.
    assert_eq!(clock.counter(), start);
    Arc::new(clock)
}
