//! The statistics of the permutation tests, of sections 5.1.1 to 5.1.11.

use std::vec::Vec;

use multiversion::multiversion;

use super::IidTest;
use super::bzip2::Bzip2;

/// Measures any order of one set of samples, and keeps its memory for the next.
pub(super) struct Meter {
    /// The lowest value that is not below the median. Of two values, the higher.
    median: u8,
    is_binary: bool,
    sum: i64,
    /// For binary samples: each eight as a byte, and as their number of ones.
    packed: Vec<u8>,
    weights: Vec<u8>,
    bzip2: Bzip2,
}

impl Meter {
    pub(super) fn new(histogram: &[u64]) -> Self {
        let present = || (0..=255_u8).zip(histogram).filter(|&(_, &count)| count > 0);
        let (is_binary, len) = (present().count() == 2, histogram.iter().sum::<u64>());
        let mut before = 0;
        let reached = present().take_while(|&(_, count)| {
            before += count;
            is_binary || before - count <= len / 2
        });
        let median = reached.last().map_or(0, |(value, _)| value);
        let sum = present().map(|(value, count)| i64::from(value) * count.cast_signed()).sum();
        let (packed, weights, bzip2) = Default::default();
        Self { median, is_binary, sum, packed, weights, bzip2 }
    }

    pub(super) fn measure(&mut self, samples: &[u8], tests: &[IidTest]) -> Vec<f64> {
        let (bytes, levels) = if self.is_binary {
            convert(samples, self.median, &mut self.packed, &mut self.weights);
            (&self.packed[..], &self.weights[..])
        } else {
            (samples, samples)
        };
        let after = |lag: u8| levels.get(lag.into()..).unwrap_or_default();
        let falls = || levels.iter().zip(after(1)).map(|(a, b)| a > b);
        let is_low = |sample| sample < self.median;
        let mut collisions = None;
        let measure = |test: &IidTest| match *test {
            IidTest::Excursion => excursion(samples, self.sum),
            IidTest::DirectionalRuns => f64::from(turns(levels) + u32::from(levels.len() > 1)),
            IidTest::LongestDirectionalRun => longest_run(falls()),
            IidTest::IncreasesAndDecreases => {
                let falls = sum_pairs(levels, after(1), |a, b| (a > b).into());
                falls.max(after(1).len() as f64 - falls)
            }
            IidTest::MedianRuns => {
                1.0 + sum_pairs(samples, &samples[1..], |a, b| (is_low(a) != is_low(b)).into())
            }
            IidTest::LongestMedianRun => longest_run(samples.iter().copied().map(is_low)),
            IidTest::AverageCollision => collisions.get_or_insert_with(|| collide(bytes))[0],
            IidTest::MaximumCollision => collisions.get_or_insert_with(|| collide(bytes))[1],
            IidTest::Periodicity(lag) => sum_pairs(levels, after(lag), |a, b| (a == b).into()),
            IidTest::Covariance(lag) => {
                sum_pairs(levels, after(lag), |a, b| u32::from(a) * u32::from(b))
            }
            // The other tests do not shuffle.
            _ => self.bzip2.compressed_len(samples) as f64,
        };
        tests.iter().map(measure).collect()
    }
}

/// The standard's conversions II and I. A last, shorter group is padded with zeros.
#[multiversion(targets("x86_64+avx2+popcnt"))]
fn convert(samples: &[u8], one: u8, packed: &mut Vec<u8>, weights: &mut Vec<u8>) {
    // The product has the low bit of each byte in its top byte.
    let pack = |eight: &[u8; 8]| {
        let bits = u64::from_le_bytes(eight.map(|sample| u8::from(sample == one)));
        (bits.wrapping_mul(0x8040_2010_0804_0201) >> 56) as u8
    };
    let (eights, rest) = samples.as_chunks();
    packed.resize(eights.len(), 0);
    packed.iter_mut().zip(eights).for_each(|(byte, eight)| *byte = pack(eight));
    if !rest.is_empty() {
        packed.push(pack(&std::array::from_fn(|index| *rest.get(index).unwrap_or(&0))));
    }
    weights.resize(packed.len(), 0);
    weights.iter_mut().zip(packed).for_each(|(weight, byte)| *weight = byte.count_ones() as u8);
}

/// In whole numbers, multiplied by the length, so that equal excursions are equal.
fn excursion(samples: &[u8], sum: i64) -> f64 {
    let (len, mut distance, mut low, mut high) = ((samples.len() as u64).cast_signed(), 0, 0, 0);
    for &sample in samples {
        distance += i64::from(sample) * len - sum;
        (low, high) = (distance.min(low), distance.max(high));
    }
    high.max(-low) as f64 / len as f64
}

#[multiversion(targets("x86_64+avx2"))]
fn turns(levels: &[u8]) -> u32 {
    let turn = |&[a, b, c]: &[u8; 3]| u32::from((a > b) != (b > c));
    levels.array_windows().map(turn).fold(0, u32::wrapping_add)
}

fn longest_run(sides: impl Iterator<Item = bool>) -> f64 {
    let (mut last, mut run, mut longest) = (false, 0_u32, 1);
    for side in sides {
        run = std::hint::select_unpredictable(side == last, run, 0) + 1;
        (last, longest) = (side, run.max(longest));
    }
    longest.into()
}

/// The mean and the greatest length of the stretches that end at their first repeated value.
fn collide(samples: &[u8]) -> [f64; 2] {
    // Places count from 1. `ended` is that of the last collision.
    let (mut seen_at, mut ended, mut count, mut longest) = ([0; 256], 0, 0, 0);
    for (place, &sample) in (1_u32..).zip(samples) {
        let collides = std::mem::replace(&mut seen_at[usize::from(sample)], place) > ended;
        let end = std::hint::select_unpredictable(collides, place, ended);
        (longest, count, ended) = (longest.max(end - ended), count + u32::from(collides), end);
    }
    [f64::from(ended) / f64::from(count.max(1)), longest.into()]
}

/// The sum of a term below 2^16 for each pair.
#[multiversion(targets("x86_64+avx2"))]
fn sum_pairs<F: Fn(u8, u8) -> u32>(a: &[u8], b: &[u8], term: F) -> f64 {
    let mut total = 0;
    // The sum of a part fits in 32 bits, which vector instructions add quickly.
    for (a, b) in a.chunks(1 << 16).zip(b.chunks(1 << 16)) {
        total += u64::from(a.iter().zip(b).map(|(&a, &b)| term(a, b)).fold(0, u32::wrapping_add));
    }
    total as f64
}
