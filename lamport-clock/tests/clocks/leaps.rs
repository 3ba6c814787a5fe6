//! Wall time held against elapsed time.

use std::time::Duration;

use lamport_clock::{Clock, HybridClock, LeapFilter};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const START: i64 = 1_700_000_000_000;
const YEAR: i64 = 365 * 24 * 3_600_000;

fn millis(count: i64) -> Duration {
    Duration::from_millis(count.try_into().unwrap())
}

/// Each reading is an elapsed time and the wall clock's error, in milliseconds. Returns the error of each result.
fn errors(readings: impl IntoIterator<Item = (i64, i64)>) -> Vec<i64> {
    let mut filter = LeapFilter::new();
    let read = |(elapsed, error)| {
        let time = filter.filter(millis(START + elapsed + error), millis(elapsed));
        time.as_millis() as i64 - START - elapsed
    };
    readings.into_iter().map(read).collect()
}

#[test]
fn one_reading_in_the_future_does_not_stay_in_a_hybrid_clock() {
    let (mut filter, mut readings) = (LeapFilter::new(), [(0, 0), (1, YEAR), (2, 0)].into_iter());
    let mut clock = HybridClock::new(0, || {
        let (elapsed, error) = readings.next().unwrap();
        filter.filter(millis(START + elapsed + error), millis(elapsed))
    });
    for elapsed in 0..3 {
        let stamp = clock.tick().unwrap();
        assert_eq!(Duration::from_nanos(stamp.counter()), millis(START + elapsed));
        HybridClock::new(1, || millis(START + elapsed)).observe(&stamp).unwrap();
    }
}

#[test]
fn a_leap_is_followed_once_it_has_lasted_ten_seconds() {
    assert_eq!(errors([(0, 0), (5, YEAR), (10_004, YEAR), (10_005, YEAR)]), [0, 0, 0, YEAR]);
    // A reading that agrees starts the wait anew.
    assert_eq!(errors([(0, 0), (5, YEAR), (6, 0), (10_005, YEAR)]), [0; 4]);
    assert_eq!(errors([(0, 0), (1, 100), (2, 201)]), [0, 100, 100]);
}

#[test]
fn a_bad_reading_after_a_correction_is_not_taken_up_with_it() {
    assert_eq!(errors([(0, 0), (5, 900), (60_000, YEAR), (60_001, 900)]), [0, 0, 900, 900]);
}

#[test]
fn a_step_back_passes_at_once_and_its_end_is_no_leap() {
    assert_eq!(errors([(0, 0), (5, -YEAR), (6, 0)]), [0, -YEAR, 0]);
    // Once it is trusted, though, it is.
    assert_eq!(
        errors([(0, 0), (5, -YEAR), (10_005, -YEAR), (10_006, 0)]),
        [0, -YEAR, -YEAR, -YEAR]
    );
}

#[test]
fn suspends_that_elapsed_time_misses_do_not_add_up() {
    let readings = (0..5).map(|count| (count * 20_000, count * 3_600_000));
    assert_eq!(errors(readings), [0, 0, 3_600_000, 7_200_000, 10_800_000]);
}

#[test]
fn the_extremes_cause_no_panic() {
    use lamport_clock::UnixTime;
    let mut filter = LeapFilter::new();
    for (wall, elapsed) in
        [(i128::MIN, Duration::MAX), (i128::MAX, Duration::ZERO), (0, Duration::MAX)]
    {
        assert!(filter.filter(UnixTime::from_nanos(wall), elapsed) <= UnixTime::from_nanos(wall));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2038), ..Default::default() })]

    #[test]
    fn no_short_spell_of_wrong_readings_puts_the_time_ahead(
        spells in vec((0..100_000_i64, vec((0..1000_i64, 101..YEAR, any::<bool>()), 0..10)), 1..20),
    ) {
        let (mut elapsed, mut readings) = (0, Vec::new());
        for (pause, wrong) in spells {
            elapsed += pause;
            readings.push((elapsed, 0));
            for (pause, error, is_ahead) in wrong {
                elapsed += pause;
                readings.push((elapsed, if is_ahead { error } else { -error }));
            }
        }
        let expected: Vec<_> = readings.iter().map(|&(_, error)| error.min(0)).collect();
        prop_assert_eq!(errors(readings), expected);
    }
}
