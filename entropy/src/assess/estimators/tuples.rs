//! The estimates from how often runs of symbols recur, which a suffix array counts for all lengths
//! at once.

use std::vec;
use std::vec::Vec;

use libsais::SuffixArrayConstruction;

use super::{min_entropy, upper_bound};
use crate::assess::sequence::Sequence;

/// A tuple that occurs this often is common enough for its share to be trusted.
const COMMON: u32 = 35;

/// Counts for each length of tuple, from 0 up to the longest that occurs twice.
pub(super) struct Tuples {
    symbols: usize,
    /// How often the most common tuple occurs.
    most: Vec<u32>,
    /// How many pairs of places hold the same tuple.
    pairs: Vec<u64>,
}

impl Tuples {
    pub(super) fn count(sequence: &Sequence) -> Self {
        let mut shared = shared_prefixes(&sequence.symbols);
        let longest = shared.iter().fold(0, |longest, len| len.unsigned_abs().max(longest));
        let (mut most, mut pairs) = (vec![0; longest as usize + 1], vec![0; longest as usize + 1]);

        // The places of a tuple are neighbours in the suffix array, and these groups nest. Each
        // open one has a start, and a length that is kept in the part of `shared` already read.
        let mut starts = vec![0];
        for end in 1..=shared.len() {
            let len = shared.get(end).copied().unwrap_or(0);
            let mut start = end as u32 - 1;
            while shared[starts.len() - 1] > len {
                let closed = shared[starts.len() - 1].unsigned_abs() as usize;
                start = starts.pop().unwrap_or_default();
                let parent = shared[starts.len() - 1].max(len).unsigned_abs() as usize;
                let size = end as u32 - start;
                let new_pairs = u64::from(size) * u64::from(size - 1) / 2;
                most[closed] = size.max(most[closed]);
                // The parent counts these again. The difference may wrap until it has.
                pairs[closed] = new_pairs.wrapping_add(pairs[closed]);
                pairs[parent] = u64::wrapping_sub(pairs[parent], new_pairs);
            }
            if shared[starts.len() - 1] < len {
                shared[starts.len()] = len;
                starts.push(start);
            }
        }

        // Positions that share a long tuple also share each of its prefixes.
        for len in (1..longest as usize).rev() {
            most[len] = most[len].max(most[len + 1]);
            pairs[len] += pairs[len + 1];
        }
        Self { symbols: sequence.len(), most, pairs }
    }

    /// 6.3.5: from the share of the most common tuple, at each length where it is common.
    pub(super) fn t_tuple(&self) -> Option<f64> {
        self.estimate(1..self.first_rare_len(), |len, places| f64::from(self.most[len]) / places)
    }

    /// 6.3.6: from the chance that two tuples are equal, at each greater length.
    pub(super) fn lrs(&self) -> Option<f64> {
        self.estimate(self.first_rare_len()..self.pairs.len(), |len, places| {
            self.pairs[len] as f64 / (places * (places - 1.0) / 2.0)
        })
    }

    fn first_rare_len(&self) -> usize {
        1 + self.most[1..].partition_point(|&count| count >= COMMON)
    }

    fn estimate(
        &self,
        lens: std::ops::Range<usize>,
        chance: impl Fn(usize, f64) -> f64,
    ) -> Option<f64> {
        let log_per_symbol = |len| chance(len, (self.symbols - len + 1) as f64).ln() / len as f64;
        let highest = lens.map(log_per_symbol).reduce(f64::max)?;
        Some(min_entropy(upper_bound(highest.exp(), self.symbols)))
    }
}

/// The length of the longest tuple that occurs twice.
pub(in crate::assess) fn longest_repeat(symbols: &[u8]) -> u32 {
    shared_prefixes(symbols).into_iter().fold(0, i32::max).unsigned_abs()
}

/// For the suffixes in sorted order, how many symbols each shares with the one before. The first
/// shares none.
fn shared_prefixes(symbols: &[u8]) -> Vec<i32> {
    let build = || {
        let sorted = SuffixArrayConstruction::for_text(symbols).in_owned_buffer32();
        let permuted =
            sorted.single_threaded().run()?.plcp_construction().single_threaded().run()?;
        permuted.lcp_construction().replace_suffix_array().single_threaded().run()
    };
    build().expect("libsais fails only without memory, or past 2^31 symbols").into_parts().0
}
