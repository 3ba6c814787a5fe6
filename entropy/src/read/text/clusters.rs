//! Finding rounding errors in times that went through floating point, but were then written as whole
//! numbers, clock times or a few places. Real jitter can look the same, so the user must say which it is.

use std::collections::BTreeSet;
use std::string::ToString;
use std::vec::Vec;

use super::Decimal;

const BATCH: usize = 64;
const BATCHES: u32 = 16;
/// Between 64-bit floats that count the seconds since 1970.
const EPOCH_SPACING: f64 = 1.0 / (1 << 22) as f64;

#[derive(Debug, Default)]
pub(super) struct Clusters {
    batch: Vec<Decimal>,
    batches: u32,
}

impl Clusters {
    /// Takes the next interval. Returns the size of the errors, if the latest intervals show any.
    pub(super) fn push(&mut self, interval: Decimal) -> Option<f64> {
        if self.batches == BATCHES {
            return None;
        }
        self.batch.push(interval);
        if self.batch.len() < BATCH {
            return None;
        }
        self.batches += 1;
        let distinct: BTreeSet<_> = self.batch.drain(..).collect();
        let places =
            |it: &Decimal| it.to_string().chars().skip_while(|&c| c != '.').skip(1).count();
        let unit = 10_f64.powf(-(distinct.iter().map(places).max()? as f64));
        let values: Vec<_> = distinct.into_iter().map(Decimal::to_f64).collect();
        on_epoch_floats(&values, unit).or_else(|| near_round_ticks(&values, unit))
    }
}

/// All are differences of such floats, in seconds, milliseconds, microseconds or nanoseconds.
fn on_epoch_floats(values: &[f64], unit: f64) -> Option<f64> {
    let spacings = [1.0, 1e3, 1e6, 1e9].map(|scale| scale * EPOCH_SPACING);
    spacings.into_iter().find(|&spacing| {
        let is_near = |&value: &f64| offset(value, spacing).abs() <= 1.01 * unit;
        values.len() >= 8 && spacing >= 16.0 * unit && values.iter().all(is_near)
    })
}

/// All are very near to multiples of a power of ten, and miss them in only a few ways. Around a single
/// multiple, those ways must have gaps between them.
fn near_round_ticks(values: &[f64], unit: f64) -> Option<f64> {
    (3..16).map(|digits| unit * 10_f64.powi(digits)).find_map(|tick| {
        let whole = |value: f64| value.round() as i64;
        let misses: BTreeSet<_> = values.iter().map(|&it| whole(offset(it, tick) / unit)).collect();
        let multiples: BTreeSet<_> = values.iter().map(|&it| whole(it / tick)).collect();
        let span = (misses.last()? - misses.first()?) as f64;
        let error = misses.first()?.abs().max(misses.last()?.abs()) as f64 * unit;
        // Two values that stand for one multiple are a tie that the errors would break.
        let breaks_ties = values.len() > multiples.len() && !multiples.contains(&0);
        let is_sparse = multiples.len() > 1 || span > 4.0 * misses.len() as f64;
        (error <= tick / 250.0 && misses.len() <= 12 && breaks_ties && is_sparse).then_some(error)
    })
}

/// From the nearest multiple of `tick`.
pub(super) fn offset(value: f64, tick: f64) -> f64 {
    value - (value / tick).round() * tick
}
