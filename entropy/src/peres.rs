//! Peres' iteration of von Neumann's extractor.

mod tree;

use crate::pairs::Kernel;
use crate::setting::{SettingError, within};
use crate::wiped::Wiped;
use crate::{Bits, Extractor};

/// Peres' extractor, from "Iterating von Neumann's procedure for extracting random bits" (1992).
///
/// The input is cut into blocks, and a block is taken in pairs that do not overlap. It gives:
///
/// 1. the first bit of each unequal pair, as for [`VonNeumann`](crate::VonNeumann);
/// 2. what the same procedure gives for the string that says of each pair whether it is unequal;
/// 3. what it gives for the string of the first bits of the equal pairs.
///
/// The recursion stops at a set depth; depth 1 is von Neumann's extractor.
///
/// If the input bits are independent, with a steady bias, the output is exactly unbiased. With
/// the default settings it keeps over 98% of their Shannon entropy for P(1) from 0.1 to 0.9.
/// So it has no margin: correlation in the input passes to the output.
///
/// Nothing comes out until a block is full, or the input ends. A slow source should choose a
/// small block, at some cost in yield.
///
/// ```
/// use entropy::{Bits, Extractor, Peres};
///
/// let (mut extractor, mut out) = (Peres::new().with_block(8)?, Bits::new());
/// extractor.push(&Bits::from(vec![0b01_11_10_00]), &mut out);
/// assert!(out.iter().eq([false, true, true, true, true]));
/// # Ok::<(), entropy::SettingError>(())
/// ```
#[derive(Clone)]
pub struct Peres {
    kernel: Kernel,
    depth: u32,
    block_len: u64,
    block: Bits,
    arena: Wiped<u8>,
    bits_in: u64,
    bits_out: u64,
}

impl Peres {
    /// Depth 16 on blocks of 2^23 bits (1 MiB), by the fastest path on this CPU, which is chosen as
    /// for [`VonNeumann::new`](crate::VonNeumann::new).
    pub fn new() -> Self {
        Self { kernel: Kernel::fastest(), ..Self::portable() }
    }

    /// The default settings on the portable path, whatever the CPU. Its output is identical.
    pub const fn portable() -> Self {
        Self {
            kernel: Kernel::Table,
            depth: 16,
            block_len: 1 << 23,
            block: Bits::new(),
            arena: Wiped::new(),
            bits_in: 0,
            bits_out: 0,
        }
    }

    /// Sets the bits in a block, and forgets a block that was begun. The extractor needs memory
    /// for three blocks.
    ///
    /// # Errors
    ///
    /// Unless `bits` is from 2 to 2^27.
    pub fn with_block(mut self, bits: u32) -> Result<Self, SettingError> {
        self.block_len = within("the length of a block", 2..=1 << 27, bits)?.into();
        self.block.clear();
        Ok(self)
    }

    /// Sets the depth of the recursion.
    ///
    /// # Errors
    ///
    /// Unless `depth` is from 1 to 32.
    pub fn with_depth(mut self, depth: u32) -> Result<Self, SettingError> {
        self.depth = within("the depth", 1..=tree::MAX_DEPTH, depth)?;
        Ok(self)
    }

    fn split_block(&mut self, block: &[u8], len: u64, out: &mut Bits) {
        let (len, len_before) = (len as usize, out.len());
        self.kernel.run(tree::Walk { block, len, depth: self.depth, arena: &mut self.arena, out });
        self.bits_out += out.len() - len_before;
    }

    fn flush_block(&mut self, out: &mut Bits) {
        let (len, mut block) = (self.block.len(), core::mem::take(&mut self.block));
        block.push_word(0, 7);
        self.split_block(block.bytes(), len, out);
        block.clear();
        self.block = block;
    }
}

impl Default for Peres {
    fn default() -> Self {
        Self::new()
    }
}

impl Extractor for Peres {
    type Chunk = Bits;

    fn push(&mut self, noise: &Bits, out: &mut Bits) {
        self.bits_in += noise.len();
        let mut start = 0;
        while start < noise.len() {
            let end = noise.len().min(start + self.block_len - self.block.len());
            if end - start == self.block_len && (start | end).is_multiple_of(8) {
                self.split_block(&noise.bytes()[(start / 8) as usize..], self.block_len, out);
            } else {
                self.block.extend_from(noise, start..end);
            }
            if self.block.len() == self.block_len {
                self.flush_block(out);
            }
            start = end;
        }
    }

    fn finish(&mut self, out: &mut Bits) {
        self.flush_block(out);
    }

    fn noise_in(&self) -> u64 {
        self.bits_in
    }

    fn bits_out(&self) -> u64 {
        self.bits_out
    }

    fn block_len(&self) -> u64 {
        self.block_len
    }
}

impl core::fmt::Debug for Peres {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        crate::extractor::describe("Peres", self, f)
    }
}
