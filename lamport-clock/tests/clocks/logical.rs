//! What every clock promises, and the bounds of the plain and shared ones.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use lamport_clock::{
    Clock, Error, HybridClock, LamportClock, SharedClock, SharedHybridClock, Timestamp,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

const NODES: u8 = 4;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1978), ..Default::default() })]

    #[test]
    fn stamps_are_unique_and_follow_happened_before(
        history in vec((0..NODES, any::<Option<Index>>()), 0..200),
        readings in vec(0..300_u64, 1..50),
    ) {
        check_history(LamportClock::new, &history);
        check_history(SharedClock::new, &history);
        let hybrid = |node| {
            let mut readings = readings.iter().cycle().skip(7 * usize::from(node));
            HybridClock::new(node, move || Duration::from_nanos(*readings.next().unwrap()))
        };
        check_history(hybrid, &history);
        let count = std::cell::Cell::new(0);
        let wall = || Duration::from_nanos(readings[count.replace(count.get() + 1) % readings.len()]);
        check_history(|node| SharedHybridClock::new(node, wall), &history);
    }
}

/// Each step is an event at a node: local, or the receipt of any earlier stamp. Happened-before is
/// the closure of the two edges checked here.
fn check_history<C: Clock<Node = u8>>(new: impl Fn(u8) -> C, history: &[(u8, Option<Index>)]) {
    let mut clocks: Vec<C> = (0..NODES).map(new).collect();
    let mut stamps: Vec<Timestamp<u8>> = Vec::new();
    for (node, message) in history {
        let clock = &mut clocks[usize::from(*node)];
        let sent = message.filter(|_| !stamps.is_empty()).map(|index| index.get(&stamps));
        let stamp = match sent {
            Some(sent) => clock.observe(sent).unwrap(),
            None => clock.tick().unwrap(),
        };
        let previous = stamps.iter().rfind(|stamp| stamp.node() == node);
        assert!(previous.into_iter().chain(sent).all(|cause| cause.counter() < stamp.counter()));
        assert_eq!(stamp.node(), node);
        stamps.push(stamp);
    }
    assert_eq!(BTreeSet::from_iter(&stamps).len(), stamps.len());
}

#[test]
fn a_resumed_clock_continues_above_the_saved_counter() {
    for_every_clock(41, |clock| assert_eq!(clock.tick(), Ok(Timestamp::new(42, 0))));
}

#[test]
fn the_maximum_minus_one_is_refused_by_default() {
    for_every_clock(5, |clock| {
        assert!(clock.observe(&remote(u64::MAX - 1)).is_err());
        assert_eq!(clock.tick(), Ok(Timestamp::new(6, 0)));
    });
}

#[test]
fn the_counter_never_wraps() {
    for_every_clock(u64::MAX - 1, |clock| {
        assert_eq!(clock.tick(), Ok(Timestamp::new(u64::MAX, 0)));
        assert_eq!(clock.tick(), Err(Error::Overflow));
        assert_eq!(clock.observe(&remote(3)), Err(Error::Overflow));
        assert_eq!(clock.tick(), Err(Error::Overflow));
    });
}

#[test]
fn a_stamp_that_would_overflow_leaves_the_clock_usable() {
    let check = |clock: &mut dyn Clock<Node = u8>| {
        assert_eq!(clock.observe(&remote(u64::MAX)), Err(Error::Overflow));
        assert_eq!(clock.tick(), Ok(Timestamp::new(1, 0)));
    };
    check(&mut LamportClock::new(0).with_max_jump(u64::MAX));
    check(&mut SharedClock::new(0).with_max_jump(u64::MAX));
    check(&mut HybridClock::new(0, || Duration::ZERO).with_max_ahead(Duration::MAX));
}

#[test]
fn the_jump_bound_is_inclusive_and_measured_from_the_counter() {
    let check = |clock: &mut dyn Clock<Node = u8>, max_jump| {
        let refusal = Error::JumpTooLarge { jump: max_jump + 1, max_jump };
        assert_eq!(clock.observe(&remote(101 + max_jump)), Err(refusal));
        assert_eq!(clock.observe(&remote(100 + max_jump)), Ok(Timestamp::new(101 + max_jump, 0)));
        assert_eq!(clock.observe(&remote(0)), Ok(Timestamp::new(102 + max_jump, 0)));
    };
    check(&mut LamportClock::resume(0, 100), 1 << 48);
    check(&mut SharedClock::resume(0, 100), 1 << 48);
    check(&mut LamportClock::resume(0, 100).with_max_jump(10), 10);
    check(&mut SharedClock::resume(0, 100).with_max_jump(10), 10);
}

#[test]
fn real_threads_take_each_counter_once() {
    fn counters(mut clock: impl Clock) -> Vec<u64> {
        (0..50_000).map(|_| clock.tick().unwrap().counter()).collect()
    }
    let clock = SharedClock::new(0);
    let per_thread = thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| counters(&clock))).map(|thread| thread.join().unwrap())
    });
    assert!(per_thread.iter().all(|counters| counters.is_sorted()));
    let mut all = per_thread.concat();
    all.sort_unstable();
    assert!(all.into_iter().eq(1..=200_000));
}

fn for_every_clock(saved: u64, check: impl Fn(&mut dyn Clock<Node = u8>)) {
    check(&mut LamportClock::resume(0, saved));
    check(&mut &mut LamportClock::resume(0, saved));
    check(&mut SharedClock::resume(0, saved));
    check(&mut &SharedClock::resume(0, saved));
    check(&mut HybridClock::resume(0, saved, || Duration::ZERO));
}

fn remote(counter: u64) -> Timestamp<u8> {
    Timestamp::new(counter, 1)
}
