//! Carry-less products from integer ones, with no branch and no table.

use super::matrix::Row;

/// Every fifth bit. A column of such a product sums at most 13 bits, so its carry stays in the gap.
const FIFTHS: u128 = 0x2108_4210_8421_0842_1084_2108_4210_8421;

pub(super) fn add_product(seed: &[u64], input: &[u64], rows: &mut [Row]) {
    let split = |word: u64| -> [u128; 5] {
        core::array::from_fn(|shift| (word & (FIFTHS as u64) << shift).into())
    };
    for (start, row) in rows.iter_mut().enumerate() {
        let mut sums = [0; 5];
        for (&a, &b) in input.iter().zip(&seed[start..]) {
            let (a, b) = (split(a), split(b));
            for (shift, sum) in sums.iter_mut().enumerate() {
                (0..5).for_each(|part| *sum ^= a[part].wrapping_mul(b[(5 + shift - part) % 5]));
            }
        }
        let sum = (0..).zip(sums).fold(0, |all, (shift, sum)| all | sum & FIFTHS << shift);
        *row = [row[0] ^ sum as u64, row[1] ^ (sum >> 64) as u64];
    }
}
