//! Whether intervals are steady.

use std::vec::Vec;

use crate::{Bits, Correlation};

/// Watches whether each interval is above the median of the first ones. Under drift or dependence
/// those answers are correlated.
pub(super) struct Drift<T> {
    first: Vec<T>,
    median: Option<T>,
    is_long: Bits,
}

impl<T: Copy + Ord> Drift<T> {
    const FIRST: usize = 1000;

    pub(super) fn new() -> Self {
        Self { first: Vec::new(), median: None, is_long: Bits::new() }
    }

    pub(super) fn push(&mut self, intervals: &[T]) {
        for &interval in intervals {
            if let Some(median) = self.median {
                self.is_long.push(interval > median);
                continue;
            }
            self.first.push(interval);
            if self.first.len() == Self::FIRST {
                let median = *self.first.clone().select_nth_unstable(Self::FIRST / 2).1;
                self.is_long = self.first.iter().map(|&interval| interval > median).collect();
                self.median = Some(median);
            }
        }
    }

    /// Whether the first ones are in order, and too many to be so by chance.
    pub(super) fn only_rises(&self) -> bool {
        self.first.len() >= 20 && self.first.is_sorted() && self.first.first() < self.first.last()
    }

    pub(super) fn is_absent(&self) -> bool {
        let mut meter = Correlation::new();
        meter.push(&self.is_long);
        meter.at_lag(1).is_some() && meter.strongest().is_none()
    }
}
