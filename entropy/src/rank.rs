//! Rank extraction from intervals.

mod natural;

use self::natural::Natural;
use crate::setting::{SettingError, within};
use crate::wiped::Wiped;
use crate::{Bits, Extractor};

/// Takes its bits from the order in which a block of intervals came.
///
/// 1. The input is cut into blocks. All arrangements of the same intervals are equally likely; a
///    block is numbered among those, in dictionary order. Swapping two equal intervals makes no
///    new arrangement, so ties cost yield and cause no bias.
/// 2. The number gives bits as in [`Elias`](crate::Elias)' method.
///
/// If the intervals are independent and have the same distribution, the output is exactly
/// unbiased. The default block of 64 yields 4.6 bits an interval where ties are rare. Blocks of 2
/// are [`IntervalComparison`](crate::IntervalComparison) without reversal.
///
/// It is more sensitive to drift than comparison, since it compares intervals that are a whole
/// block apart. If the mean interval grows by 1% with each event, comparison is biased by a quarter
/// of a percentage point, and the first bit of a block of 64 by about three points.
///
/// ```
/// use entropy::{Bits, Extractor, Rank};
///
/// // Of the twelve arrangements, 5 7 5 9 is number 2, in the group 0 to 7.
/// let (mut extractor, mut out) = (Rank::new().with_block(4)?, Bits::new());
/// extractor.push(&[5, 7, 5, 9], &mut out);
/// assert!(out.iter().eq([false, true, false]));
/// # Ok::<(), entropy::SettingError>(())
/// ```
#[derive(Clone)]
pub struct Rank<T> {
    block_len: usize,
    block: Wiped<T>,
    intervals_in: u64,
    bits_out: u64,
}

impl<T> Rank<T> {
    /// An extractor with blocks of 64 intervals.
    pub const fn new() -> Self {
        Self { block_len: 64, block: Wiped::new(), intervals_in: 0, bits_out: 0 }
    }

    /// Sets the intervals in a block, and forgets a block that was begun.
    ///
    /// # Errors
    ///
    /// Unless `intervals` is from 2 to 1,024.
    pub fn with_block(self, intervals: u32) -> Result<Self, SettingError> {
        let block_len = within("the length of a block", 2..=1024, intervals)? as usize;
        Ok(Self { block_len, block: Wiped::new(), ..self })
    }
}

impl<T> Default for Rank<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Ord + Clone> Extractor for Rank<T> {
    type Chunk = [T];

    fn push(&mut self, intervals: &[T], out: &mut Bits) {
        self.intervals_in += intervals.len() as u64;
        for interval in intervals {
            self.block.push(interval.clone());
            if self.block.len() == self.block_len {
                self.finish(out);
            }
        }
    }

    fn finish(&mut self, out: &mut Bits) {
        let (number, arrangements) = number(&self.block);
        // Rule 2.
        let width = arrangements.highest_difference(&number);
        out.extend((0..width).rev().map(|place| number.bit(place)));
        self.bits_out += width;
        self.block.clear();
    }

    fn noise_in(&self) -> u64 {
        self.intervals_in
    }

    fn bits_out(&self) -> u64 {
        self.bits_out
    }

    fn block_len(&self) -> u64 {
        self.block_len as u64
    }
}

impl<T: Ord + Clone> core::fmt::Debug for Rank<T> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        crate::extractor::describe("Rank", self, f)
    }
}

/// Rule 1: how many arrangements come before this one, and how many there are in all. Both are
/// worked out for ever longer suffixes of the block, and every division is exact.
fn number<T: Ord>(block: &[T]) -> (Natural, Natural) {
    let (mut number, mut arrangements, mut before) =
        (Natural::new(0), Natural::new(1), Natural::new(0));
    for (index, first) in block.iter().enumerate().rev() {
        let end = &block[index..];
        let lower = end.iter().filter(|&other| other < first).count();
        let equal = end.iter().filter(|&other| other == first).count().max(1);
        before.assign(&arrangements);
        before.scale(lower as u32, equal as u32);
        number.add(&before);
        arrangements.scale(end.len() as u32, equal as u32);
    }
    (number, arrangements)
}
