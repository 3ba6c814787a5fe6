//! Interval comparison.

use core::cmp::Ordering;

use crate::wiped::Wiped;
use crate::{Bits, Extractor};

/// Compares the times between random events, as John Walker's `HotBits` does with radioactive
/// decay.
///
/// 1. Intervals are taken in pairs (T1, T2) that do not overlap.
/// 2. T1 < T2 gives 0, T1 > T2 gives 1, and a tie gives nothing.
/// 3. The sense is reversed on every second bit emitted, starting unreversed.
///
/// The bits are unbiased if the two intervals of a pair are independent and have the same
/// distribution. An interval yields at most half a bit, and may be of any ordered type: ticks,
/// a `Duration`, an exact decimal.
///
/// Reversal **hides** a steady bias, such as that of a decaying source, and **adds no entropy**:
/// whoever flips every second bit back sees the bias again. Turn it off to measure a source.
///
/// ```
/// use entropy::{Bits, Extractor, IntervalComparison};
///
/// let mut out = Bits::new();
/// IntervalComparison::new().push(&[3, 8, 5, 5, 2, 7, 9, 4], &mut out);
/// assert!(out.iter().eq([false, true, true]));
/// ```
#[derive(Clone)]
pub struct IntervalComparison<T> {
    reversal: bool,
    /// At most one.
    unpaired: Wiped<T>,
    intervals_in: u64,
    bits_out: u64,
}

impl<T> IntervalComparison<T> {
    /// An extractor with reversal on.
    pub const fn new() -> Self {
        Self { reversal: true, unpaired: Wiped::new(), intervals_in: 0, bits_out: 0 }
    }

    /// Turns the reversal of every second bit on or off.
    #[must_use]
    pub const fn with_reversal(mut self, reversal: bool) -> Self {
        self.reversal = reversal;
        self
    }
}

impl<T> Default for IntervalComparison<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Ord + Clone> Extractor for IntervalComparison<T> {
    type Chunk = [T];

    fn push(&mut self, intervals: &[T], out: &mut Bits) {
        self.intervals_in += intervals.len() as u64;
        for interval in intervals {
            if let Some(bit) = self.pair(interval).and_then(|first| compare(&first, interval)) {
                out.push(bit ^ self.is_reversed());
                self.bits_out += 1;
            }
        }
    }

    fn finish(&mut self, _: &mut Bits) {
        self.unpaired.clear();
    }

    fn noise_in(&self) -> u64 {
        self.intervals_in
    }

    fn bits_out(&self) -> u64 {
        self.bits_out
    }

    fn block_len(&self) -> u64 {
        2
    }
}

impl<T: Ord + Clone> core::fmt::Debug for IntervalComparison<T> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        crate::extractor::describe("IntervalComparison", self, f)
    }
}

impl<T: Clone> IntervalComparison<T> {
    /// Rule 1: the first interval of the pair, if `interval` is the second.
    fn pair(&mut self, interval: &T) -> Option<T> {
        let first = self.unpaired.pop();
        if first.is_none() {
            self.unpaired.push(interval.clone());
        }
        first
    }

    /// Rule 3.
    fn is_reversed(&self) -> bool {
        self.reversal && self.bits_out % 2 == 1
    }
}

/// Rule 2.
fn compare<T: Ord>(first: &T, second: &T) -> Option<bool> {
    let order = first.cmp(second);
    (order != Ordering::Equal).then_some(order == Ordering::Greater)
}
