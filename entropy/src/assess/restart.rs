//! The restart tests of SP 800-90B, section 3.1.4.

use std::fmt;
use std::vec::Vec;

use rayon::prelude::*;
use statrs::function::beta::beta_reg;

use super::estimators::{most_common_value, passes};
use super::sequence::{Sequence, histogram};
use super::{Iid, Recording};
use crate::health::Claim;
use crate::setting::{SettingError, within};

/// The number of restarts, and of the samples that are taken after each.
pub const RESTARTS: usize = 1000;

/// Whether a source has its entropy from its first sample on, and differs from one start to the next.
/// `Display` prints a summary.
///
/// The recording has a *row* for each of 1,000 restarts, with its first 1,000 samples. A *column* has
/// the samples at one place after each restart.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Restart {
    /// Whether every test passed.
    pub passed: bool,
    /// The first test that failed. Those after it were not run.
    pub failed: Option<RestartFailure>,
    /// The estimate that was tested, in bits a sample.
    pub h_initial: f64,
    /// The highest count of one value in any row or column.
    pub max_count: u32,
    /// The highest such count that passes the sanity check.
    pub cutoff: u32,
    /// The estimate from the rows, one after another.
    pub h_rows: Option<f64>,
    /// The estimate from the columns, one after another.
    pub h_columns: Option<f64>,
    /// On the IID track: its tests on the rows.
    pub iid_rows: Option<Iid>,
    /// On the IID track: its tests on the columns.
    pub iid_columns: Option<Iid>,
    /// The lowest of the three estimates, if every test passed.
    pub assessed: Option<f64>,
}

/// A restart test that failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum RestartFailure {
    /// One value is too common in a row or a column.
    SanityCheck,
    /// The rows or the columns fail the IID tests.
    Iid,
    /// The rows or the columns have less than half of the entropy.
    Estimate,
}

/// Why the restart tests could not run.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum RestartError {
    /// The recording is no matrix of 1,000 by 1,000.
    #[error(
        "the restart tests need exactly 1000 samples from each of 1000 restarts, one restart after another; this has {samples}"
    )]
    Size {
        /// The number of samples.
        samples: usize,
    },
    /// The estimate is out of range.
    #[error(transparent)]
    Setting(#[from] SettingError),
}

impl Restart {
    /// Tests `min_entropy`, the estimate from a long recording of the same source, with the non-IID
    /// estimators.
    ///
    /// # Errors
    ///
    /// Unless there are a million samples, and `min_entropy` is from 0.001 to their width.
    pub fn of(recording: &Recording, min_entropy: f64) -> Result<Self, RestartError> {
        Self::run(recording, min_entropy, None)
    }

    /// Like [`of`](Self::of), on the IID track. The rows and the columns must pass the [`Iid`] tests.
    ///
    /// # Errors
    ///
    /// As for [`of`](Self::of).
    pub fn of_iid(
        recording: &Recording,
        min_entropy: f64,
        seed: u64,
    ) -> Result<Self, RestartError> {
        Self::run(recording, min_entropy, Some(seed))
    }

    fn run(rows: &Recording, h_initial: f64, seed: Option<u64>) -> Result<Self, RestartError> {
        let (samples, bits) = (rows.samples(), f64::from(rows.bits()));
        if samples.len() != RESTARTS * RESTARTS {
            return Err(RestartError::Size { samples: samples.len() });
        }
        within("the min-entropy of a sample", Claim::MIN_ENTROPY..=bits, h_initial)?;
        let columns = rows.reordered(|at| at % RESTARTS * RESTARTS + at / RESTARTS);
        let lines = [rows, &columns].into_iter().flat_map(|it| it.samples().chunks(RESTARTS));
        let max_count = lines.flat_map(histogram).fold(0, u64::max) as u32;
        let cutoff = cutoff(h_initial);
        let mut failed = (max_count > cutoff).then_some(RestartFailure::SanityCheck);

        let [iid_rows, iid_columns] = [rows, &columns].map(|recording| {
            let iid = Iid::of(recording, seed.filter(|_| failed.is_none())?);
            failed = (!iid.passed).then_some(RestartFailure::Iid);
            Some(iid)
        });
        let [h_rows, h_columns] = [rows, &columns].map(|recording| {
            failed.is_none().then(|| estimate(recording.samples(), seed.is_some()).min(bits))
        });
        let lowest = h_rows.zip(h_columns).map(|(rows, columns)| rows.min(columns));
        if lowest.is_some_and(|lowest| lowest < h_initial / 2.0) {
            failed = Some(RestartFailure::Estimate);
        }
        let (passed, assessed) = (failed.is_none(), lowest.map(|it| it.min(h_initial)));
        let assessed = assessed.filter(|_| passed);
        Ok(Self {
            passed,
            failed,
            h_initial,
            max_count,
            cutoff,
            h_rows,
            h_columns,
            iid_rows,
            iid_columns,
            assessed,
        })
    }
}

/// As in NIST's tool, of the samples alone and not of their bits.
fn estimate(samples: &[u8], is_iid: bool) -> f64 {
    let sequence = Sequence::literal(samples, &histogram(samples));
    if is_iid {
        return most_common_value(&sequence);
    }
    let results: Vec<_> = passes(&sequence).par_iter().flat_map(|pass| pass(&sequence)).collect();
    results.into_iter().filter_map(|(_, value)| value).fold(f64::INFINITY, f64::min)
}

/// The count that the worst source with this entropy passes in all 2,000 lines, 99 times in 100. That
/// source has as many values as it can at the highest probability, and one with the rest.
///
/// NIST's tool simulates it. The counts of the values are negatively associated, so at this level the sum
/// of their tails is within a few millionths of the chance that any is too high.
fn cutoff(min_entropy: f64) -> u32 {
    let level = -(0.99_f64.ln() / (2 * RESTARTS) as f64).exp_m1();
    let (chance, trials) = ((-min_entropy).exp2(), RESTARTS as u32);
    let likeliest = chance.recip().floor();
    let rest = (1.0 - likeliest * chance).max(0.0);
    let above =
        |count: u32, chance| beta_reg(f64::from(count + 1), f64::from(trials - count), chance);
    let passes = |&count: &u32| likeliest * above(count, chance) + above(count, rest) <= level;
    (0..trials).find(passes).unwrap_or(trials)
}

impl fmt::Display for Restart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { h_initial, max_count, cutoff, .. } = self;
        writeln!(f, "Tested:          {h_initial:.6} bits a sample")?;
        writeln!(
            f,
            "Sanity check:    one value comes {max_count} times in a row or column; {cutoff} would pass"
        )?;
        for (name, estimate) in [("Rows:", self.h_rows), ("Columns:", self.h_columns)] {
            match estimate {
                Some(estimate) => writeln!(f, "{name:17}{estimate:.6} bits a sample")?,
                None => writeln!(f, "{name:17}not estimated")?,
            }
        }
        for (name, iid) in [("rows", &self.iid_rows), ("columns", &self.iid_columns)] {
            if let Some(iid) = iid.as_ref().filter(|iid| !iid.passed) {
                writeln!(f, "\nOf the {name}:\n{iid}")?;
            }
        }
        let finding = match (self.failed, self.assessed) {
            (Some(RestartFailure::SanityCheck), _) => {
                "The sanity check failed: after a restart, a value is more predictable than the estimate allows"
            }
            (Some(RestartFailure::Iid), _) => {
                "The IID tests failed: the samples are not IID within a start, or from one start to the next"
            }
            (_, None) => {
                "The estimates failed: the rows or the columns have less than half of the entropy"
            }
            (_, Some(assessed)) => {
                return write!(
                    f,
                    "\nThe restart tests pass. The source has {assessed:.6} bits a sample."
                );
            }
        };
        write!(f, "\n{finding}. No entropy can be claimed from this.")
    }
}
