//! The IID track of SP 800-90B: the tests of section 5, and the estimate of section 6.1.

mod bzip2;
mod chi_square;
mod permutation;
mod shuffle;
mod statistics;
mod summary;
mod test;

use std::vec::Vec;

pub use self::permutation::{SHUFFLES, ShuffleCounts};
pub use self::test::IidTest;
use super::Recording;
use super::estimators::{longest_repeat, most_common_value};
use super::sequence::{Sequence, histogram};

/// A test fails at a lower p-value.
const SIGNIFICANCE: f64 = 0.001;

/// Whether samples look independent and identically distributed (IID), by the 22 tests of
/// SP 800-90B. `Display` prints a summary.
///
/// The same samples and seed give the same result, on any number of threads. Each test rejects IID
/// samples about once in 1,000 recordings, and all together about once in 50.
///
/// ```
/// use entropy::assess::{Iid, IidTest, Recording};
///
/// let ramp = Recording::new((0..=255).cycle().take(100_000).collect(), None)?;
/// let iid = Iid::of(&ramp, 0);
/// assert!(iid.failed.contains(&IidTest::Independence));
/// assert_eq!(iid.assessed, None);
/// # Ok::<(), entropy::assess::RecordingError>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Iid {
    /// Whether every test passed.
    pub passed: bool,
    /// The tests that failed.
    pub failed: Vec<IidTest>,
    /// The tests that were left out, since another had failed.
    pub not_run: Vec<IidTest>,
    /// The min-entropy of a sample in bits, if every test passed.
    pub assessed: Option<f64>,
    /// The seed of the shuffles.
    pub seed: u64,
    /// Each test's figures, in the order in which the tests run.
    pub tests: Vec<Outcome>,
}

/// What one test found.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Outcome {
    /// The test.
    pub test: IidTest,
    /// Whether it passed.
    pub verdict: Verdict,
    /// Its statistic, of the samples in their own order.
    pub statistic: f64,
    /// For a chi-square test. With none, the samples are too few for it.
    pub degrees_of_freedom: Option<u32>,
    /// For the tests that do not shuffle: the chance that IID samples give so high a statistic.
    pub p_value: Option<f64>,
    /// For a permutation test that ran: where the statistic lies among those of the shuffles.
    pub shuffles: Option<ShuffleCounts>,
    /// The statistic of each of those shuffles. It is not serialised.
    #[cfg_attr(feature = "serde", serde(skip))]
    pub shuffled: Vec<f64>,
}

/// How a test ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Verdict {
    /// It found nothing.
    Passed,
    /// The samples are unlike IID ones.
    Failed,
    /// An earlier test had failed.
    NotRun,
}

impl Iid {
    /// Tests `recording` with the shuffles that `seed` gives, on rayon's current pool.
    pub fn of(recording: &Recording, seed: u64) -> Self {
        Self::with_progress(recording, seed, |_| {})
    }

    /// Like [`of`](Self::of), and calls `progress` with the number of shuffles so far. They stop at
    /// [`SHUFFLES`] or sooner, and then start again for the compression test.
    pub fn with_progress(recording: &Recording, seed: u64, progress: impl FnMut(u32)) -> Self {
        let (samples, bits) = (recording.samples(), recording.bits());
        let counts = histogram(samples);
        let literal = Sequence::literal(samples, &counts);
        let ((independence, fit), repeat) = rayon::join(
            || (chi_square::independence(&literal), chi_square::goodness_of_fit(&literal)),
            || longest_repeated_substring(&literal, &counts),
        );
        let mut tests = std::vec![independence, fit, repeat];
        let has_failed = tests.iter().any(|it| it.verdict == Verdict::Failed);
        tests.extend(permutation::run(samples, &counts, seed, has_failed, progress));

        let with = |verdict| -> Vec<_> {
            tests.iter().filter(|it| it.verdict == verdict).map(|it| it.test).collect()
        };
        let (failed, not_run) = (with(Verdict::Failed), with(Verdict::NotRun));
        let assessed = failed.is_empty().then(|| {
            let per_bit = || most_common_value(&Sequence::bitstring(samples, bits));
            let bitstring = if literal.alphabet > 2 { per_bit() } else { 1.0 };
            most_common_value(&literal).min(bitstring * f64::from(bits))
        });
        Self { passed: failed.is_empty(), failed, not_run, assessed, seed, tests }
    }
}

impl Outcome {
    fn not_run(test: IidTest, statistic: f64) -> Self {
        Self {
            test,
            verdict: Verdict::NotRun,
            statistic,
            degrees_of_freedom: None,
            p_value: None,
            shuffles: None,
            shuffled: Vec::new(),
        }
    }

    fn by_p_value(test: IidTest, statistic: f64, p_value: f64) -> Self {
        let verdict = if p_value < SIGNIFICANCE { Verdict::Failed } else { Verdict::Passed };
        Self { verdict, p_value: Some(p_value), ..Self::not_run(test, statistic) }
    }
}

/// 5.2.5: the chance that any two places hold the same tuple, of the longest length that repeats.
fn longest_repeated_substring(sequence: &Sequence, counts: &[u64]) -> Outcome {
    let (len, longest) = (sequence.len() as f64, f64::from(longest_repeat(&sequence.symbols)));
    let collision: f64 = counts.iter().map(|&count| (count as f64 / len).powi(2)).sum();
    let pairs = (len - longest + 1.0) * (len - longest) / 2.0;
    let p_value = -(pairs * (-collision.powf(longest)).ln_1p()).exp_m1();
    Outcome::by_p_value(IidTest::LongestRepeatedSubstring, longest, p_value)
}
