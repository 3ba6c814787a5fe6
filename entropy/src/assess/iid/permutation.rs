//! The permutation tests, of section 5.1: is a statistic unusual among those of shuffled samples?

use std::cmp::Ordering;
use std::vec::Vec;

use rayon::prelude::*;

use super::shuffle::Shuffler;
use super::statistics::Meter;
use super::{IidTest, Outcome, Verdict};

/// The most shuffles for a test.
pub const SHUFFLES: u32 = 10_000;

/// A statistic passes if this many shuffles reach it from each side.
const ENOUGH: u32 = 6;

/// How many shuffles gave a higher, the same and a lower statistic than the samples' own.
///
/// The shuffles stop once there are six on each side, with ties counted for both, or there cannot be.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[expect(missing_docs, reason = "the type says what they count")]
pub struct ShuffleCounts {
    pub higher: u32,
    pub equal: u32,
    pub lower: u32,
}

/// With `has_failed`, there are only the samples' own statistics.
pub(super) fn run(
    samples: &[u8],
    histogram: &[u64],
    seed: u64,
    mut has_failed: bool,
    mut progress: impl FnMut(u32),
) -> Vec<Outcome> {
    let tests: Vec<_> = IidTest::all().skip_while(|&test| test != IidTest::Excursion).collect();
    let mut workers: Vec<_> =
        (0..rayon::current_num_threads()).map(|_| (Meter::new(histogram), Vec::new())).collect();
    let shuffler = Shuffler::new(histogram, seed);
    let own = workers[0].0.measure(samples, &tests);
    let mut outcomes: Vec<_> =
        tests.iter().zip(own).map(|(&test, it)| Outcome::not_run(test, it)).collect();

    // Compression costs more than all the others together, so it waits for their verdict.
    let (quick, slow) = outcomes.split_at_mut(tests.len() - 1);
    for group in [quick, slow] {
        let mut done = 0;
        while !has_failed && group.iter().any(is_open) {
            let mut open: Vec<_> = group.iter_mut().filter(|it| is_open(it)).collect();
            let tests: Vec<_> = open.iter().map(|it| it.test).collect();
            // Longer rounds spare the threads from waiting, and little of the last one is wasted.
            let each = (done / 32 / workers.len() as u32).max(1);
            let round =
                workers.par_iter_mut().enumerate().flat_map_iter(|(index, (meter, shuffled))| {
                    let (first, shuffler, tests) = (done + each * index as u32, &shuffler, &tests);
                    (first..first + each).map(move |number| {
                        shuffler.shuffle(number, shuffled);
                        meter.measure(shuffled, tests)
                    })
                });
            // In the order of the shuffles, so that the number of threads changes nothing.
            for values in round.collect::<Vec<_>>() {
                open.iter_mut().zip(values).for_each(|(outcome, value)| tally(outcome, value));
                done += 1;
            }
            progress(done.min(SHUFFLES));
        }
        has_failed |= group.iter().any(|it| it.verdict == Verdict::Failed);
    }
    outcomes
}

fn is_open(outcome: &Outcome) -> bool {
    outcome.verdict == Verdict::NotRun
}

fn tally(outcome: &mut Outcome, value: f64) {
    if !is_open(outcome) {
        return;
    }
    let ShuffleCounts { higher, equal, lower } = outcome.shuffles.get_or_insert_default();
    match value.total_cmp(&outcome.statistic) {
        Ordering::Greater => *higher += 1,
        Ordering::Equal => *equal += 1,
        Ordering::Less => *lower += 1,
    }
    outcome.shuffled.push(value);
    let (rarer_side, left) =
        (*higher.min(lower) + *equal, SHUFFLES - outcome.shuffled.len() as u32);
    if rarer_side >= ENOUGH {
        outcome.verdict = Verdict::Passed;
    } else if rarer_side + left < ENOUGH {
        outcome.verdict = Verdict::Failed;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sixth_shuffle_on_the_rarer_side_decides() {
        for (common, rare) in [(1.0, -1.0), (-1.0, 1.0), (1.0, 0.0)] {
            for (rare_ones, verdict, shuffles) in
                [(6, Verdict::Passed, 10_000), (5, Verdict::Failed, 9_995)]
            {
                let mut outcome = Outcome::not_run(IidTest::Excursion, 0.0);
                let value = |left| if left > rare_ones { common } else { rare };
                (1..=SHUFFLES).rev().for_each(|left| tally(&mut outcome, value(left)));
                assert_eq!((outcome.verdict, outcome.shuffled.len()), (verdict, shuffles));
            }
        }
    }
}
