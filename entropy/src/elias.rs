//! Elias' block extractor.

use crate::setting::{SettingError, within};
use crate::{Bits, Extractor};

/// Elias' extractor, from "The efficient construction of an unbiased random sequence" (1972).
///
/// 1. The input is cut into blocks. Blocks with the same number of ones are equally likely; a
///    block gets its number among those, in rising order.
/// 2. The numbers are split into groups whose sizes are different powers of two, the largest
///    first. The output is the number's place in its group.
///
/// If the input bits are independent, with a steady bias, the output is exactly unbiased. No
/// exact method gets more from a block of the same length: 0.92 bits a bit from 64 fair bits.
/// Blocks of 2 are von Neumann's extractor.
///
/// ```
/// use entropy::{Bits, Elias, Extractor};
///
/// // Six blocks of four bits have two ones. 0110 is number 2, in the group 0 to 3.
/// let (mut extractor, mut out) = (Elias::new().with_block(4)?, Bits::new());
/// extractor.push(&Bits::from(vec![0b0110_1111]), &mut out);
/// assert!(out.iter().eq([true, false]));
/// # Ok::<(), entropy::SettingError>(())
/// ```
#[derive(Clone)]
pub struct Elias {
    block_len: u32,
    block: Block,
    bits_in: u64,
    bits_out: u64,
}

impl Elias {
    /// An extractor with blocks of 64 bits.
    pub const fn new() -> Self {
        Self { block_len: Block::MAX_LEN, block: Block::EMPTY, bits_in: 0, bits_out: 0 }
    }

    /// Sets the bits in a block, and forgets a block that was begun.
    ///
    /// # Errors
    ///
    /// Unless `bits` is from 2 to 64.
    pub fn with_block(self, bits: u32) -> Result<Self, SettingError> {
        Ok(Self { block_len: Block::checked_len(bits)?, block: Block::EMPTY, ..self })
    }
}

impl Drop for Elias {
    fn drop(&mut self) {
        zeroize::Zeroize::zeroize(&mut self.block.bits);
    }
}

impl Default for Elias {
    fn default() -> Self {
        Self::new()
    }
}

impl Extractor for Elias {
    type Chunk = Bits;

    fn push(&mut self, noise: &Bits, out: &mut Bits) {
        self.bits_in += noise.len();
        let mut start = 0;
        while start < noise.len() {
            let count = (noise.len() - start).min((self.block_len - self.block.len).into());
            self.block.append(noise.word_at(start) >> (64 - count), count as u32);
            if self.block.len == self.block_len {
                self.finish(out);
            }
            start += count;
        }
    }

    fn finish(&mut self, out: &mut Bits) {
        let (bits, count) = self.block.flush();
        out.push_word(bits, count);
        self.bits_out += u64::from(count);
    }

    fn noise_in(&self) -> u64 {
        self.bits_in
    }

    fn bits_out(&self) -> u64 {
        self.bits_out
    }

    fn block_len(&self) -> u64 {
        self.block_len.into()
    }
}

impl core::fmt::Debug for Elias {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        crate::extractor::describe("Elias", self, f)
    }
}

/// Up to 64 bits, the last one lowest.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Block {
    bits: u64,
    pub(crate) len: u32,
}

impl Block {
    pub(crate) const EMPTY: Self = Self { bits: 0, len: 0 };
    const MAX_LEN: u32 = 64;

    pub(crate) fn checked_len(bits: u32) -> Result<u32, SettingError> {
        within("the length of a block", 2..=Self::MAX_LEN, bits)
    }

    pub(crate) fn append(&mut self, bits: u64, count: u32) {
        *self = Self { bits: self.bits.unbounded_shl(count) | bits, len: self.len + count };
    }

    /// Empties the block, and returns the bits that it gives and their number.
    pub(crate) fn flush(&mut self) -> (u64, u32) {
        let (number, arrangements) = core::mem::replace(self, Self::EMPTY).number();
        // Rule 2. A number's group is the highest bit that `arrangements` has and the number lacks.
        let width = (number ^ arrangements).ilog2();
        (number & !(u64::MAX << width), width)
    }

    /// Like [`flush`](Self::flush) for a block of two bits, without a branch. A shorter block is kept.
    pub(crate) fn flush_if_pair(&mut self) -> (u64, u32) {
        let is_pair = u64::from(self.len >> 1);
        let (first, count) = (self.bits >> 1, (self.bits >> 1 ^ self.bits) & is_pair);
        *self = Self { bits: self.bits & !is_pair & 1, len: self.len & 1 };
        (first & count, count as u32)
    }

    /// Rule 1: how many blocks with as many ones are lower, and how many there are in all.
    fn number(self) -> (u64, u64) {
        let (mut rest, mut ones, mut number) = (self.bits, 0, 0);
        while rest != 0 {
            ones += 1;
            // Count the blocks that agree above this bit but have a 0 here, and so are lower.
            number += CHOOSE[rest.trailing_zeros() as usize][ones];
            rest &= rest - 1;
        }
        (number, CHOOSE[self.len as usize][ones])
    }
}

/// Pascal's triangle.
static CHOOSE: [[u64; 65]; 65] = {
    let mut choose = [[0; 65]; 65];
    let mut n = 0;
    while n <= 64 {
        choose[n][0] = 1;
        let mut k = 1;
        while k <= n {
            choose[n][k] = choose[n - 1][k - 1] + choose[n - 1][k];
            k += 1;
        }
        n += 1;
    }
    choose
};
