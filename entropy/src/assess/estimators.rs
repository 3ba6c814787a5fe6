//! The estimators. Each gives bits of min-entropy a symbol, or `None` if it cannot run on the
//! data. Section numbers are those of SP 800-90B.

mod collision;
mod compression;
mod frequency;
mod predict;
mod tuples;

use std::vec;
use std::vec::Vec;

pub(super) use self::frequency::most_common_value;
pub(super) use self::tuples::longest_repeat;
use super::Estimator;
use super::sequence::Sequence;

/// The 99.5th percentile of the normal distribution, which the standard rounds to 2.576.
const Z: f64 = 2.575_829_303_548_901;

/// Work that one thread does on one sequence.
pub(super) type Pass = fn(&Sequence) -> Vec<(Estimator, Option<f64>)>;

/// The passes that apply to `sequence`, the slowest first.
pub(super) fn passes(sequence: &Sequence) -> &'static [Pass] {
    const ALL: &[Pass] = &[
        |sequence| {
            let tuples = tuples::Tuples::count(sequence);
            vec![(Estimator::TTuple, tuples.t_tuple()), (Estimator::Lrs, tuples.lrs())]
        },
        |sequence| vec![(Estimator::MultiMmc, predict::multi_mmc(sequence))],
        |sequence| vec![(Estimator::Lz78y, predict::lz78y(sequence))],
        |sequence| vec![(Estimator::MultiMcw, predict::multi_mcw(sequence))],
        |sequence| vec![(Estimator::Lag, predict::lag(sequence))],
        |sequence| vec![(Estimator::MostCommonValue, Some(frequency::most_common_value(sequence)))],
        |bits| vec![(Estimator::Compression, compression::estimate(&bits.symbols))],
        |bits| vec![(Estimator::Collision, collision::estimate(&bits.symbols))],
        |bits| vec![(Estimator::Markov, Some(frequency::markov(&bits.symbols)))],
    ];
    match sequence.alphabet {
        1 => &ALL[5..6],
        2 => ALL,
        _ => &ALL[..6],
    }
}

/// The upper end of the 99% confidence interval of a proportion seen in `trials` trials.
fn upper_bound(proportion: f64, trials: usize) -> f64 {
    let variance = (proportion * (1.0 - proportion)).max(0.0) / (trials - 1) as f64;
    (proportion + Z * variance.sqrt()).min(1.0)
}

/// The min-entropy where the likeliest outcome has probability `chance`. It is never -0.
fn min_entropy(chance: f64) -> f64 {
    chance.log2().abs()
}

/// Bisects for the highest probability from `low` to 1 at which `holds` is true, or returns `low` if
/// there is none. `holds` must be true up to some point, and false above it.
fn highest_chance(mut low: f64, holds: impl Fn(f64) -> bool) -> f64 {
    if !holds(low) {
        return low;
    }
    let mut high = 1.0;
    while high - low > 1e-13 * high {
        let middle = low.midpoint(high);
        *(if holds(middle) { &mut low } else { &mut high }) = middle;
    }
    high
}
