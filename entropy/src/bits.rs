//! A string of bits, packed into bytes.

use alloc::vec::Vec;
use core::ops::Range;

use crate::wiped::Wiped;

/// A string of bits, packed most significant first: the input of extractors that work on bits,
/// and the output of all of them. Its memory is wiped when it is dropped.
///
/// ```
/// let mut bits = entropy::Bits::from(vec![0xA5]);
/// bits.push(true);
/// assert_eq!((bits.len(), bits.bytes()), (9, &[0xA5][..]));
///
/// bits.clear_bytes();
/// assert!(bits.iter().eq([true]));
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Bits {
    pub(crate) bytes: Wiped<u8>,
    pub(crate) tail: Tail,
}

impl Bits {
    /// An empty string of bits.
    pub const fn new() -> Self {
        Self { bytes: Wiped::new(), tail: Tail::EMPTY }
    }

    /// The number of bits.
    pub fn len(&self) -> u64 {
        self.bytes.len() as u64 * 8 + u64::from(self.tail.len())
    }

    /// Whether there are no bits.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The whole bytes, without the up to seven bits that follow them.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Every bit, in order.
    pub fn iter(&self) -> impl Iterator<Item = bool> {
        self.bytes.iter().flat_map(|&byte| low_bits(byte, 8)).chain(self.tail.iter())
    }

    /// Appends a bit.
    #[inline]
    pub fn push(&mut self, bit: bool) {
        let was_full = self.tail.len() == 7;
        self.tail.0 = self.tail.0 << 1 | u8::from(bit);
        if was_full {
            self.bytes.push(self.tail.0);
            self.tail = Tail::EMPTY;
        }
    }

    /// Removes the whole bytes and keeps the bits after them, to begin the next byte.
    pub fn clear_bytes(&mut self) {
        self.bytes.clear();
    }

    /// Removes every bit and keeps the memory.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.tail = Tail::EMPTY;
    }

    /// Appends the low `len` bits of `word`, whose higher bits must be zero.
    #[inline]
    pub(crate) fn push_word(&mut self, word: u64, len: u32) {
        let joined = u128::from(self.tail.bits()) << len | u128::from(word);
        let (len, start) = (self.tail.len() + len, self.bytes.len());
        // A copy of a fixed length is faster.
        self.bytes.extend_from_slice(&joined.unbounded_shl(128 - len).to_be_bytes()[..8]);
        self.bytes.truncate(start + len as usize / 8);
        self.tail = Tail::new(joined as u8, len % 8);
    }

    /// Appends whole words.
    #[inline]
    pub(crate) fn push_words(&mut self, words: impl ExactSizeIterator<Item = u64>) {
        if self.tail != Tail::EMPTY {
            return words.for_each(|word| self.push_word(word, 64));
        }
        self.bytes.reserve(8 * words.len());
        self.bytes.extend(words.flat_map(u64::to_be_bytes));
    }

    /// The 64 bits from `start` on, the first one highest. Past the end are zeros.
    #[inline]
    pub(crate) fn word_at(&self, start: u64) -> u64 {
        let bytes = self.bytes.get((start / 8) as usize..);
        let window = bytes.and_then(<[u8]>::first_chunk).copied().unwrap_or_else(|| {
            let mut window = [0; 16];
            if let Some(bytes) = bytes {
                window[..bytes.len()].copy_from_slice(bytes);
                window[bytes.len()] = self.tail.bits().unbounded_shl(8 - self.tail.len());
            }
            window
        });
        (u128::from_be_bytes(window) << (start % 8) >> 64) as u64
    }

    /// Appends a part of `other`.
    pub(crate) fn extend_from(&mut self, other: &Self, Range { mut start, end }: Range<u64>) {
        if start.is_multiple_of(8) && self.tail == Tail::EMPTY {
            self.bytes.extend_from_slice(&other.bytes[(start / 8) as usize..(end / 8) as usize]);
            start = end - end % 8;
        }
        while start < end {
            let len = (end - start).min(64);
            self.push_word(other.word_at(start) >> (64 - len), len as u32);
            start += len;
        }
    }
}

impl From<Vec<u8>> for Bits {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes: Wiped(bytes), tail: Tail::EMPTY }
    }
}

impl Extend<bool> for Bits {
    fn extend<I: IntoIterator<Item = bool>>(&mut self, bits: I) {
        bits.into_iter().for_each(|bit| self.push(bit));
    }
}

impl FromIterator<bool> for Bits {
    fn from_iter<I: IntoIterator<Item = bool>>(bits: I) -> Self {
        let mut packed = Self::new();
        packed.extend(bits);
        packed
    }
}

/// Up to seven bits, below a leading 1 that marks where they start.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(transparent))]
pub(crate) struct Tail(u8);

impl Tail {
    const EMPTY: Self = Self(1);

    /// The low `len` bits of `bits`, for `len` below 8.
    pub(crate) fn new(bits: u8, len: u32) -> Self {
        let marker = 1 << len;
        Self(marker | bits & (marker - 1))
    }

    pub(crate) fn len(self) -> u32 {
        (self.0 | 1).ilog2()
    }

    pub(crate) fn bits(self) -> u8 {
        self.0 ^ 1 << self.len()
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = bool> {
        low_bits(self.0, self.len())
    }
}

impl Default for Tail {
    fn default() -> Self {
        Self::EMPTY
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Tail {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        core::num::NonZeroU8::deserialize(deserializer).map(|marked| Self(marked.get()))
    }
}

fn low_bits(byte: u8, len: u32) -> impl Iterator<Item = bool> {
    (0..len).rev().map(move |place| byte >> place & 1 == 1)
}
