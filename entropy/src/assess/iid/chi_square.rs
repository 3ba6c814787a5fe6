//! The chi-square tests, of sections 5.2.1 to 5.2.4.

use std::vec;
use std::vec::Vec;

use statrs::function::gamma::gamma_ur;

use super::{IidTest, Outcome, Verdict};
use crate::assess::sequence::{Sequence, histogram};

/// The least count that a bin is expected to have.
const LEAST: f64 = 5.0;

pub(super) fn independence(sequence: &Sequence) -> Outcome {
    let (shares, alphabet) = (shares(sequence), sequence.alphabet);
    if sequence.is_binary() {
        return binary_independence(&sequence.symbols);
    }
    let pairs = sequence.symbols.as_chunks().0;
    let expected =
        shares.iter().flat_map(|a| shares.iter().map(move |b| a * b * pairs.len() as f64));
    let bins = Bins::merging(&expected.collect::<Vec<_>>());
    let cells = pairs.iter().map(|&[a, b]| usize::from(a) * alphabet + usize::from(b));
    outcome(IidTest::Independence, bins.score(cells), bins.expected.len().saturating_sub(alphabet))
}

fn binary_independence(samples: &[u8]) -> Outcome {
    let one = histogram(samples)[1] as f64 / samples.len() as f64;
    let is_common = |&len: &u8| {
        one.min(1.0 - one).powi(len.into()) * (samples.len() / usize::from(len)) as f64 >= LEAST
    };
    let Some(len) = (2..=11).rfind(is_common) else {
        // As the standard says. NIST's tool passes such bits, untested.
        return Outcome { verdict: Verdict::Failed, ..outcome(IidTest::Independence, 0.0, 0) };
    };
    let tuples = samples.chunks_exact(len.into());
    let expected = |tuple: u16| {
        let ones = f64::from(tuple.count_ones());
        one.powf(ones) * (1.0 - one).powf(f64::from(len) - ones) * tuples.len() as f64
    };
    let bins = Bins::apart((0..1 << len).map(expected).collect());
    let cells = tuples.map(|tuple| tuple.iter().fold(0, |cell, &bit| cell << 1 | usize::from(bit)));
    outcome(IidTest::Independence, bins.score(cells), (1 << len) - 2)
}

pub(super) fn goodness_of_fit(sequence: &Sequence) -> Outcome {
    let len = sequence.len() / 10;
    if len == 0 {
        return outcome(IidTest::GoodnessOfFit, 0.0, 0);
    }
    let expected: Vec<_> = shares(sequence).iter().map(|share| share * len as f64).collect();
    let bins = if sequence.is_binary() { Bins::apart(expected) } else { Bins::merging(&expected) };
    let tenths = sequence.symbols.chunks(len).take(10);
    let score = tenths.map(|tenth| bins.score(tenth.iter().map(|&symbol| symbol.into()))).sum();
    outcome(IidTest::GoodnessOfFit, score, 9 * (bins.expected.len() - 1))
}

/// Summed a sample at a time, as by NIST's tool: the rounding orders cells that are equally likely,
/// and so decides their bins.
fn shares(sequence: &Sequence) -> Vec<f64> {
    let (mut shares, step) = (vec![0.0; sequence.alphabet], 1.0 / sequence.len() as f64);
    sequence.symbols.iter().for_each(|&symbol| shares[usize::from(symbol)] += step);
    shares
}

fn outcome(test: IidTest, score: f64, freedom: usize) -> Outcome {
    let p_value =
        if freedom > 0 && score > 0.0 { gamma_ur(freedom as f64 / 2.0, score / 2.0) } else { 1.0 };
    Outcome {
        degrees_of_freedom: Some(freedom as u32),
        ..Outcome::by_p_value(test, score, p_value)
    }
}

struct Bins {
    of_cell: Vec<usize>,
    expected: Vec<f64>,
}

impl Bins {
    fn apart(expected: Vec<f64>) -> Self {
        Self { of_cell: (0..expected.len()).collect(), expected }
    }

    /// Joins cells, the rarest first, until each bin expects [`LEAST`].
    fn merging(cells: &[f64]) -> Self {
        let mut order: Vec<_> = (0..cells.len()).collect();
        order.sort_by(|&a, &b| cells[a].total_cmp(&cells[b]));
        let (mut of_cell, mut expected, mut open) = (vec![0; cells.len()], Vec::new(), 0.0);
        for cell in order {
            of_cell[cell] = expected.len();
            open += cells[cell];
            if open >= LEAST {
                expected.push(std::mem::take(&mut open));
            }
        }
        match expected.last_mut() {
            Some(last) => *last += open,
            None => expected.push(open),
        }
        for bin in &mut of_cell {
            *bin = (*bin).min(expected.len() - 1);
        }
        Self { of_cell, expected }
    }

    fn score(&self, cells: impl Iterator<Item = usize>) -> f64 {
        let mut seen = vec![0_u32; self.expected.len()];
        cells.for_each(|cell| seen[self.of_cell[cell]] += 1);
        let term =
            |(&seen, expected): (&u32, &f64)| (f64::from(seen) - expected).powi(2) / expected;
        seen.iter().zip(&self.expected).map(term).sum()
    }
}
