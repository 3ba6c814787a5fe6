//! Whether intervals are steady.

use std::vec::Vec;

use crate::{Bits, Correlation};

/// Watches whether each interval is above the median of the first ones. Under drift or dependence
/// those answers are correlated.
pub(super) struct Drift<T> {
    first: Vec<T>,
    median: Option<T>,
    is_long: Bits,
    first_rise: bool,
}

impl<T: Copy + Ord> Drift<T> {
    const FIRST: usize = 1000;

    pub(super) fn new() -> Self {
        Self { first: Vec::new(), median: None, is_long: Bits::new(), first_rise: false }
    }

    pub(super) fn push(&mut self, intervals: &[T]) {
        for &interval in intervals {
            if let Some(median) = self.median {
                self.is_long.push(interval > median);
                continue;
            }
            self.first.push(interval);
            if self.first.len() == Self::FIRST {
                self.first_rise = rises(&self.first);
                self.median = Some(*self.first.clone().select_nth_unstable(Self::FIRST / 2).1);
                let first = std::mem::take(&mut self.first);
                self.push(&first);
            }
        }
    }

    /// Judged by the first ones.
    pub(super) fn only_rises(&self) -> bool {
        self.first_rise || rises(&self.first)
    }

    pub(super) fn is_absent(&self) -> bool {
        let mut meter = Correlation::new();
        meter.push(&self.is_long);
        meter.at_lag(1).is_some() && meter.strongest().is_none()
    }
}

/// Whether there are too many `values` to be in order by chance, and they are.
fn rises<T: Ord>(values: &[T]) -> bool {
    values.len() >= 20 && values.is_sorted() && values.first() < values.last()
}
