//! Chunks of noise, seen as raw samples.

use alloc::vec::Vec;
use core::borrow::Borrow;
use core::ops::Range;

use super::{Alarm, Tests};
use crate::{Bits, Sample};

/// A chunk that can be tested and conditioned: [`Bits`], or a slice of [`Sample`]s.
pub trait Noise: Samples {}

impl<N: Samples + ?Sized> Noise for N {}

/// The methods of [`Noise`], which other crates cannot name.
pub trait Samples {
    type Sample: Copy + Eq;
    type Buffer: Default + Borrow<Self>;
    /// All the bits of a sample.
    const WIDTH: u32;

    fn count(&self) -> u64;
    fn append_to(&self, buffer: &mut Self::Buffer);
    /// Appends the low `bits` bits of each sample in `range`.
    fn pack(&self, range: Range<u64>, bits: u32, out: &mut Bits);
    fn run_tests(&self, tests: &mut Tests<Self::Sample>) -> Result<(), Alarm>;
}

impl Samples for Bits {
    type Sample = bool;
    type Buffer = Self;
    const WIDTH: u32 = 1;

    fn count(&self) -> u64 {
        self.len()
    }

    fn append_to(&self, buffer: &mut Self) {
        buffer.extend_from(self, 0..self.len());
    }

    #[inline]
    fn pack(&self, range: Range<u64>, _: u32, out: &mut Bits) {
        out.extend_from(self, range);
    }

    fn run_tests(&self, tests: &mut Tests<bool>) -> Result<(), Alarm> {
        tests.check_bits(self)
    }
}

impl<T: Sample> Samples for [T] {
    type Sample = T;
    type Buffer = Vec<T>;
    const WIDTH: u32 = T::BYTES as u32 * 8;

    fn count(&self) -> u64 {
        self.len() as u64
    }

    fn append_to(&self, buffer: &mut Vec<T>) {
        buffer.extend_from_slice(self);
    }

    #[inline]
    fn pack(&self, range: Range<u64>, bits: u32, out: &mut Bits) {
        let samples = &self[range.start as usize..range.end as usize];
        if bits == Self::WIDTH && out.len().is_multiple_of(8) {
            let start = out.bytes.len();
            out.bytes.resize(start + samples.len() * T::BYTES, 0);
            let places = out.bytes[start..].chunks_exact_mut(T::BYTES);
            return places
                .zip(samples)
                .for_each(|(place, it)| place.copy_from_slice(it.to_bytes().as_ref()));
        }
        for sample in samples {
            let (bytes, mut len) = (sample.to_bytes(), (bits - 1) % 8 + 1);
            for &byte in &bytes.as_ref()[T::BYTES - bits.div_ceil(8) as usize..] {
                out.push_word((byte & u8::MAX >> (8 - len)).into(), len);
                len = 8;
            }
        }
    }

    fn run_tests(&self, tests: &mut Tests<T>) -> Result<(), Alarm> {
        self.iter().try_for_each(|&sample| tests.check(sample))
    }
}
