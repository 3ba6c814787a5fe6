//! Blum's extractor for Markov sources.

use alloc::vec;
use core::mem::take;

use crate::elias::Block;
use crate::setting::{SettingError, within};
use crate::wiped::Wiped;
use crate::{Bits, Extractor};

/// Blum's extractor, from "Independent unbiased coin flips from a correlated biased source: a
/// finite state Markov chain" (1986).
///
/// 1. The state is the last `order` bits. Each state collects its *exits*: the bits that followed
///    it.
/// 2. A state's exits are taken in pairs. 01 gives 0, 10 gives 1, and equal pairs give nothing.
/// 3. A pair's bit is held back until the source *returns* to that state.
///
/// The output is exactly unbiased and independent if each input bit depends on no more than the
/// `order` bits before it, with fixed probabilities. Without rule 3 the order of the
/// output bits would depend on their values. Long-run statistics do not show that, but the
/// first bits would be biased. For the same reason, bits still held when the input ends are lost.
///
/// [`with_block`](Self::with_block) replaces rule 2 by [`Elias`](crate::Elias)' method on longer
/// blocks of exits, as Zhou and Bruck (2012) do. That is as exact, and yields up to 3.7 times as
/// much from a long input.
///
/// ```
/// use entropy::{Bits, Blum, Extractor};
///
/// // State 0 is left by 0, then by 1. The pair's bit waits for the next 0.
/// let (mut extractor, mut out) = (Blum::new(1)?, Bits::new());
/// extractor.push(&Bits::from_iter([false, false, true]), &mut out);
/// assert!(out.is_empty());
/// extractor.push(&Bits::from_iter([false]), &mut out);
/// assert!(out.iter().eq([false]));
/// # Ok::<(), entropy::SettingError>(())
/// ```
#[derive(Clone)]
pub struct Blum {
    order: u32,
    block_len: u32,
    state: usize,
    /// How many more bits must arrive before `state` is known.
    unknown: u32,
    /// The exits collected so far, indexed by state.
    exits: Wiped<Block>,
    bits_in: u64,
    bits_out: u64,
}

impl Blum {
    /// An extractor for bits that depend on up to `order` bits before them. It keeps 16 bytes for
    /// each of the 2^`order` states.
    ///
    /// # Errors
    ///
    /// If `order` is above 16.
    pub fn new(order: u32) -> Result<Self, SettingError> {
        let exits = Wiped(vec![Block::EMPTY; 1 << within("the order", 0..=16, order)?]);
        Ok(Self { order, block_len: 2, state: 0, unknown: order, exits, bits_in: 0, bits_out: 0 })
    }

    /// Takes each state's exits in blocks of `bits`, not 2, and forgets those collected so far.
    ///
    /// # Errors
    ///
    /// Unless `bits` is from 2 to 64.
    pub fn with_block(mut self, bits: u32) -> Result<Self, SettingError> {
        self.block_len = Block::checked_len(bits)?;
        self.exits.fill(Block::EMPTY);
        Ok(self)
    }

    /// Rule 1: records `bit` as an exit of the current state, and moves to the next state.
    fn record_exit(&mut self, bit: bool) {
        match self.unknown {
            0 => self.exits[self.state].append(bit.into(), 1),
            _ => self.unknown -= 1,
        }
        self.state = (self.state << 1 | usize::from(bit)) & (self.exits.len() - 1);
    }

    /// Rules 2 and 3: the bits that the new state releases, and their number.
    fn arrive(&mut self) -> (u64, u32) {
        let exits = &mut self.exits[self.state];
        match self.block_len {
            2 => exits.flush_if_pair(),
            full if exits.len == full => exits.flush(),
            _ => (0, 0),
        }
    }
}

impl Extractor for Blum {
    type Chunk = Bits;

    fn push(&mut self, noise: &Bits, out: &mut Bits) {
        let len_before = out.len();
        let (mut gathered, mut count) = (0_u64, 0);
        noise.iter().for_each(|bit| {
            self.record_exit(bit);
            let (bits, more) = self.arrive();
            if count + more > 64 {
                out.push_word(take(&mut gathered), take(&mut count));
            }
            (gathered, count) = (gathered << more | bits, count + more);
        });
        out.push_word(gathered, count);
        self.bits_in += noise.len();
        self.bits_out += out.len() - len_before;
    }

    fn finish(&mut self, _: &mut Bits) {
        self.exits.fill(Block::EMPTY);
        self.unknown = self.order;
    }

    fn noise_in(&self) -> u64 {
        self.bits_in
    }

    fn bits_out(&self) -> u64 {
        self.bits_out
    }

    fn block_len(&self) -> u64 {
        u64::from(self.order) + (u64::from(self.block_len) << self.order)
    }
}

impl core::fmt::Debug for Blum {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        crate::extractor::describe("Blum", self, f)
    }
}
