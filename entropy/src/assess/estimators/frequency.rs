//! The estimates from the frequencies of symbols, and of pairs of bits.

use super::{min_entropy, upper_bound};
use crate::assess::sequence::{Sequence, histogram};

/// 6.3.1: from the share of the most common symbol.
pub(in crate::assess) fn most_common_value(sequence: &Sequence) -> f64 {
    let most = histogram(&sequence.symbols).into_iter().fold(0, u64::max);
    min_entropy(upper_bound(most as f64 / sequence.len() as f64, sequence.len()))
}

/// 6.3.3: from the likeliest of six strings of 128 bits, by the first-order chain that fits.
pub(super) fn markov(bits: &[u8]) -> f64 {
    const LEN: i32 = 128;

    let mut steps = [[0.0; 2]; 2];
    for (from, row) in (0..).zip(&mut steps) {
        let pairs = || bits.iter().zip(&bits[1..]);
        let count = |to: u8| pairs().filter(|&(&a, &b)| a ^ from | b ^ to == 0).count() as f64;
        let counts = [count(0), count(1)];
        *row = counts.map(|count| count / (counts[0] + counts[1]).max(1.0));
    }
    let ones = bits.iter().map(|&bit| u64::from(bit)).sum::<u64>() as f64 / bits.len() as f64;

    let ([[stay_0, rise], [fall, stay_1]], zeros) = (steps, 1.0 - ones);
    let candidates = [
        zeros * stay_0.powi(LEN - 1),
        zeros * rise * (fall * rise).powi(LEN / 2 - 1),
        zeros * rise * stay_1.powi(LEN - 2),
        ones * fall * stay_0.powi(LEN - 2),
        ones * fall * (rise * fall).powi(LEN / 2 - 1),
        ones * stay_1.powi(LEN - 1),
    ];
    (min_entropy(candidates.into_iter().fold(0.0, f64::max)) / f64::from(LEN)).min(1.0)
}
