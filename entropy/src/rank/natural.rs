//! The arithmetic of ranks. A library's big numbers would leave them behind in freed memory.

use alloc::vec;

use crate::wiped::Wiped;

/// A whole number of any size, with its lowest limb first.
pub(super) struct Natural(Wiped<u32>);

impl Natural {
    pub(super) fn new(value: u32) -> Self {
        Self(Wiped(vec![value]))
    }

    pub(super) fn assign(&mut self, other: &Self) {
        self.0.clear();
        self.0.extend_from_slice(&other.0);
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.carry_through(|index, limb| limb + u64::from(other.limb(index)));
    }

    /// Multiplies by a fraction, and rounds down.
    pub(super) fn scale(&mut self, numerator: u32, denominator: u32) {
        self.carry_through(|_, limb| limb * u64::from(numerator));
        if denominator > 1 {
            let (mut rest, denominator) = (0, u64::from(denominator));
            for limb in self.0.iter_mut().rev() {
                let wide = rest << 32 | u64::from(*limb);
                (*limb, rest) = ((wide / denominator) as u32, wide % denominator);
            }
        }
    }

    pub(super) fn bit(&self, place: u64) -> bool {
        self.limb((place / 32) as usize) >> (place % 32) & 1 == 1
    }

    /// The place of the highest bit in which this differs from a smaller number.
    pub(super) fn highest_difference(&self, smaller: &Self) -> u64 {
        let mut limbs = self.0.iter().enumerate().rev();
        let place = limbs.find_map(|(index, limb)| {
            Some(32 * index as u64 + u64::from((limb ^ smaller.limb(index)).checked_ilog2()?))
        });
        place.unwrap_or(0)
    }

    fn limb(&self, index: usize) -> u32 {
        self.0.get(index).copied().unwrap_or(0)
    }

    fn carry_through(&mut self, change: impl Fn(usize, u64) -> u64) {
        let mut carry = 0;
        for (index, limb) in self.0.iter_mut().enumerate() {
            let wide = change(index, u64::from(*limb)) + carry;
            (*limb, carry) = (wide as u32, wide >> 32);
        }
        if carry > 0 {
            self.0.push(carry as u32);
        }
    }
}
