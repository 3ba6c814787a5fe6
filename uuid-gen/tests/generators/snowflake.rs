//! 63-bit ids, on scripted leases and clocks.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::ops::Range;
use std::time::Duration;
use std::{fmt, iter};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use uuid_gen::snowflake::{Error, FixedWorker, Layout, LayoutError, Snowflake, WorkerLease};

use crate::scripted::{NOW, frozen};

/// Four ids a millisecond.
fn small() -> Layout {
    Layout::new(Duration::ZERO, 1, 2).unwrap()
}

struct Lease<'a>(&'a RefCell<Option<Range<u64>>>);

impl WorkerLease for Lease<'_> {
    type Error = fmt::Error;

    fn worker(&self) -> u64 {
        1
    }

    fn times(&mut self) -> Result<Range<u64>, fmt::Error> {
        self.0.borrow().clone().ok_or(fmt::Error)
    }
}

fn millis(id: u64) -> u64 {
    small().decode(id).time.as_millis().try_into().unwrap()
}

#[test]
fn an_id_is_the_time_the_worker_and_a_counter() {
    let layout = Layout::new(Duration::from_millis(NOW - 5), 10, 12).unwrap();
    let mut ids = Snowflake::from_parts(layout, FixedWorker(1023), frozen(NOW)).unwrap();
    let second = ids.try_generate().and_then(|_| ids.try_generate()).unwrap();
    assert_eq!(second, 5 << 22 | 1023 << 12 | 1);
    let fields = layout.decode(second);
    assert_eq!((fields.time, fields.worker, fields.counter), (frozen(NOW)().into(), 1023, 1));
}

#[test]
fn what_a_layout_cannot_hold_is_refused() {
    assert_eq!(Layout::new(Duration::ZERO, 17, 12), Err(LayoutError::TooManyBits));
    assert_eq!(Layout::new(Duration::ZERO, u32::MAX, 1), Err(LayoutError::TooManyBits));
    assert_eq!(Layout::new(Duration::MAX, 1, 1), Err(LayoutError::Epoch));
    let refusal = Snowflake::from_parts(small(), FixedWorker(2), frozen(NOW)).unwrap_err();
    assert_eq!(refusal, LayoutError::Worker { worker: 2, workers: 2 });

    let layout = Layout::new(Duration::from_millis(NOW), 28, 0).unwrap();
    let at = |now| {
        Snowflake::from_parts(layout, FixedWorker((1 << 28) - 1), frozen(now))
            .unwrap()
            .try_generate()
    };
    assert_eq!(at(NOW + (1 << 35) - 1).unwrap(), i64::MAX.cast_unsigned());
    for now in [NOW - 2, NOW + (1 << 35)] {
        assert!(matches!(at(now), Err(Error::Time(uuid_gen::Error::TimeOutOfRange))));
    }
}

#[test]
fn a_full_counter_waits_for_the_clock_unless_that_has_stepped_back() {
    let now = Cell::new(NOW);
    let mut ids =
        Snowflake::from_parts(small(), FixedWorker(0), || Duration::from_millis(now.get()))
            .unwrap();
    let mut times =
        || iter::from_fn(|| ids.try_generate().ok().map(millis)).take(6).collect::<Vec<_>>();
    assert_eq!(times(), [NOW; 4]);
    now.set(NOW - 60_000);
    assert_eq!(times(), [1, 1, 1, 1, 2, 2].map(|it| NOW + it));
}

#[test]
fn ids_stay_within_the_lease_and_stop_without_it() {
    for (clock, first) in [(0, 100), (102, 102), (NOW, 106)] {
        let times = RefCell::new(Some(100..108));
        let mut ids = Snowflake::from_parts(small(), Lease(&times), frozen(clock)).unwrap();
        let made: Vec<_> = iter::from_fn(|| ids.try_generate().ok().map(millis)).collect();
        assert_eq!((made[0], made[made.len() - 1]), (first, if clock == 102 { 102 } else { 107 }));
        assert!(matches!(ids.try_generate(), Err(Error::Exhausted)));
        times.replace(Some(108..109));
        assert_eq!(ids.try_generate().unwrap(), 108 << 3 | 1 << 2);
        times.replace(None);
        assert!(matches!(ids.try_generate(), Err(Error::Lease(_))));
    }
}

#[test]
#[cfg(feature = "std")]
fn generate_waits_for_the_next_millisecond_and_short_lived_generators_share_none() {
    use crate::scripted::take;
    let run = |_| take(Snowflake::new(small(), FixedWorker(0)).unwrap(), 9);
    assert!((0..20).flat_map(run).is_sorted_by(|a, b| a < b));
}

#[test]
#[cfg(feature = "std")]
fn a_state_file_keeps_a_fixed_worker_rising_when_the_clock_is_set_back() {
    let folder = tempfile::tempdir().unwrap();
    let file = uuid_gen::StateFile::open(folder.path().join("ids")).unwrap();
    let run = |now| {
        let ids = Snowflake::from_parts(small(), FixedWorker(0), frozen(now)).unwrap();
        ids.with_state(file.clone()).try_generate().unwrap()
    };
    assert!([NOW, NOW, 5, NOW - 1, NOW].map(run).is_sorted_by(|a, b| a < b));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(63), cases: 64, failure_persistence: None, ..Default::default() })]

    /// The holders take the number in turn. An earlier one never learns that, as if it was paused after its check.
    #[test]
    fn no_id_repeats_whatever_the_clocks_say_and_however_late_a_holder_runs(
        steps in vec((0..4_usize, 0..60_u64, 0..12_usize, 0..3_u64), 100),
    ) {
        let (leases, now) = ([(); 4].map(|()| RefCell::new(None)), Cell::new(0));
        let clock = || Duration::from_millis(now.get());
        let mut holders = leases.each_ref().map(|it| Snowflake::from_parts(small(), Lease(it), clock).unwrap());
        let (mut all, mut end) = (HashSet::new(), 0);
        for (index, (holder, reading, count, renewal)) in steps.into_iter().enumerate() {
            leases[index / 25].borrow_mut().get_or_insert(end..end).end += renewal;
            end += renewal;
            now.set(reading);
            for id in iter::from_fn(|| holders[holder].try_generate().ok()).take(count) {
                prop_assert!(all.insert(id));
            }
        }
        prop_assert!(!all.is_empty());
    }
}
