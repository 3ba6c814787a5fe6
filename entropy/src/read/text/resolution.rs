//! Keeping the rounding errors of floating-point times from passing for noise.
//!
//! 1. A value is *suspect* if it has more digits than a float of 32 or 64 bits can hold apart, and is
//!    still such a float, written out. A value with that many digits that is no such float clears all.
//! 2. From the first suspect value on, intervals are held back, up to 64.
//! 3. If all of those are within the floats' error of multiples of a power of ten, that is the clock's
//!    resolution, and every interval is rounded to it. If not, the reader must be told the resolution.

use std::format;
use std::string::ToString;
use std::vec::Vec;

use super::clusters::{Clusters, offset};
use super::{Decimal, TextError};

const HELD: usize = 64;
/// Exact values look like floats by chance less than once in 2^20 logs.
const SURE_BITS: f64 = 20.0;
/// Of a tick. By chance, 64 intervals are this near to multiples of it less than once in 10^14 logs.
const MOST_ERROR: f64 = 0.3;

#[derive(Debug, Default)]
pub(super) struct Rounding {
    pub(super) given: Option<Decimal>,
    /// The exponent of the resolution that was found.
    found: Option<i32>,
    /// For floats of 32 bits and of 64: whether a value has shown that these are none.
    is_cleared: [bool; 2],
    /// Minus the logarithm of the chance that exact values look as these do.
    evidence: [f64; 2],
    /// The least step between the suspect floats, and the largest spacing of floats at their size.
    step: Option<f64>,
    spacing: [f64; 2],
    held: Vec<Decimal>,
    clusters: Clusters,
}

impl Rounding {
    pub(super) fn found(&self) -> Option<Decimal> {
        format!("1e{}", self.found?).parse().ok()
    }

    /// Rule 1, for a value that was written with a decimal mark.
    pub(super) fn inspect(&mut self, value: Decimal) {
        if self.found.is_some() || self.is_cleared == [true; 2] || value == Decimal::default() {
            return;
        }
        let text = value.to_string();
        let float: f64 = text.parse().unwrap_or_default();
        let digits = text.replace('.', "").trim_matches('0').len();
        let unit = 10_f64.powf(float.log10().floor() + 1.0 - digits as f64);
        let single = float as f32;
        let kinds = [
            (single.into(), f64::from(single.next_up() - single)),
            (float, float.next_up() - float),
        ];
        for (kind, (float, spacing)) in kinds.into_iter().enumerate() {
            // A spreadsheet cuts a float to 15 digits, of which no clock gives the last.
            let is_cut = kind == 1 && digits >= 14 && unit < 1e-12;
            if unit >= spacing && !is_cut || self.is_cleared[kind] {
                continue;
            }
            let exact = format!("{float:.38}").parse().unwrap_or_default();
            let gap = value.max(exact).checked_sub(value.min(exact)).unwrap_or_default();
            // Binary fractions such as 62836.5625 are what an exact clock writes too.
            if kind == 0 && exact == value {
                continue;
            }
            if gap.to_f64() <= 0.501 * unit {
                self.evidence[kind] += (spacing / unit).log2().clamp(1.0, 4.0);
                self.spacing[kind] = self.spacing[kind].max(spacing).max(unit);
                // A difference of large floats is small, but keeps their coarse steps.
                let step = (f64::from(float.to_bits().trailing_zeros().min(52))).exp2()
                    * (float.next_up() - float);
                self.step = Some(self.step.map_or(step, |least| least.min(step)));
            } else {
                (self.is_cleared[kind], self.evidence[kind], self.spacing[kind]) = (true, 0.0, 0.0);
            }
        }
    }

    /// Takes the next interval, or `None` at the end, and appends those that are ready to `out`.
    pub(super) fn pass(
        &mut self,
        interval: Option<Decimal>,
        line: u64,
        out: &mut Vec<Decimal>,
    ) -> Result<(), TextError> {
        self.held.extend(interval);
        let evidence = self.evidence[0].max(self.evidence[1]);
        if self.found.is_none() && evidence > 0.0 {
            if interval.is_some() && self.held.len() < HELD {
                return Ok(());
            }
            let error = self.spacing[0].max(self.spacing[1]).max(self.step.unwrap_or(0.0));
            let is_sure = evidence >= SURE_BITS;
            match self.given {
                Some(given) if is_sure && given.to_f64() < error => {
                    return Err(TextError::FloatTimes { line, error });
                }
                Some(_) => self.is_cleared = [is_sure; 2],
                None => self.found = self.find_resolution(error),
            }
            if is_sure && self.found.is_none() && self.given.is_none() {
                return Err(TextError::FloatTimes { line, error });
            }
            if self.found.is_none() {
                self.evidence = [0.0; 2];
            }
        }
        for interval in self.held.drain(..) {
            let (value, exponent) = (interval.to_f64(), self.found.unwrap_or(0));
            let tick = self.given.map_or(10_f64.powi(exponent), Decimal::to_f64);
            let rounded = match (self.given, self.found) {
                (None, None) => match self.clusters.push(interval) {
                    Some(error) => return Err(TextError::FloatTimes { line, error }),
                    None => Some(interval),
                },
                (None, _) if offset(value, tick).abs() > MOST_ERROR * tick => None,
                _ => format!("{:.0}e{exponent}", value / tick).parse().ok(),
            };
            out.push(rounded.ok_or(TextError::OffResolution { line })?);
        }
        Ok(())
    }

    /// Rule 3. Sums of floats gather more error than one has, which a millionth of a tick allows for.
    fn find_resolution(&self, error: f64) -> Option<i32> {
        let values: Vec<_> = self.held.iter().map(|interval| interval.to_f64()).collect();
        let longest = values.iter().copied().fold(0.0, f64::max);
        (-12..=18).rev().find(|&exponent| {
            let tick = 10_f64.powi(exponent);
            let allowed = (2.0 * error).clamp(1e-6 * tick, MOST_ERROR * tick);
            (error..=2.0 * longest).contains(&tick)
                && values.iter().all(|&it| offset(it, tick).abs() <= allowed)
        })
    }
}
