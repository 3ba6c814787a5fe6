//! Seeded shuffles, of which each is independent of those before it.
//!
//! Each sample is drawn by itself, with about the right odds. Then random samples of the values that came
//! too often give way to those that are missing. No step favours a place, so every order is equally
//! likely. Unlike Fisher-Yates, it goes through memory in order.

use std::vec::Vec;

use rand_core::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Xoshiro;

const SLOTS: usize = 1 << 14;

pub(super) struct Shuffler {
    counts: Vec<u64>,
    len: usize,
    odds: Odds,
    first_seed: u64,
}

enum Odds {
    /// The rare value's odds in 256 are rounded down, since a surplus of the common one is quick to find.
    Binary { rare: u8, common: u8, odds: u8 },
    /// Each value has its share of the slots.
    Table(std::boxed::Box<[u8; SLOTS]>),
}

impl Shuffler {
    pub(super) fn new(counts: &[u64], seed: u64) -> Self {
        let len = counts.iter().sum::<u64>();
        let mut present: Vec<_> = (0..=255).zip(counts).filter(|&(_, &count)| count > 0).collect();
        present.sort_by_key(|&(_, count)| count);
        let odds = if let [(rare, count), (common, _)] = present[..] {
            Odds::Binary { rare, common, odds: (count * 256 / len) as u8 }
        } else {
            let share = |&(value, count): &(u8, &u64)| {
                std::iter::repeat_n(value, (count * SLOTS as u64 / len) as usize)
            };
            let shares: Vec<_> = present.iter().flat_map(share).collect();
            Odds::Table(std::array::from_fn(|slot| shares[slot * shares.len() / SLOTS]).into())
        };
        let first_seed = Xoshiro::seed_from_u64(seed).next_u64();
        Self { counts: counts.to_vec(), len: len as usize, odds, first_seed }
    }

    pub(super) fn shuffle(&self, number: u32, out: &mut Vec<u8>) {
        let rng = &mut Xoshiro::seed_from_u64(self.first_seed.wrapping_add(number.into()));
        out.resize(self.len, 0);
        let (out, mut surplus, mut missing) = (&mut out[..], [0; 256], Vec::new());
        for ((value, drawn), &count) in (0..=255).zip(self.draw(rng, out)).zip(&self.counts) {
            surplus[usize::from(value)] = drawn.saturating_sub(count);
            missing.extend(std::iter::repeat_n(value, count.saturating_sub(drawn) as usize));
        }
        while let Some(&value) = missing.last() {
            let place = &mut out[below(self.len, rng)];
            if surplus[usize::from(*place)] > 0 {
                surplus[usize::from(std::mem::replace(place, value))] -= 1;
                missing.pop();
            }
        }
    }

    /// Returns how often each value was drawn.
    fn draw(&self, rng: &mut Xoshiro, out: &mut [u8]) -> [u64; 256] {
        // Apart, so that equal neighbours do not wait for each other.
        let mut drawn = [[0_u32; 256]; 4];
        match self.odds {
            Odds::Binary { rare, common, odds } => {
                for part in out.chunks_mut(1 << 12) {
                    rng.fill_bytes(part);
                    for it in &mut *part {
                        *it = if *it < odds { rare } else { common };
                    }
                    let rares =
                        part.iter().map(|&it| u16::from(it == rare)).fold(0, u16::wrapping_add);
                    drawn[0][usize::from(rare)] += u32::from(rares);
                    drawn[0][usize::from(common)] += part.len() as u32 - u32::from(rares);
                }
            }
            Odds::Table(ref table) => {
                let mut four = || {
                    let random = rng.next_u64();
                    [0, 16, 32, 48].map(|shift| table[(random >> shift) as usize % SLOTS])
                };
                for part in out.chunks_mut(1 << 12) {
                    let (fours, rest) = part.as_chunks_mut();
                    fours.fill_with(&mut four);
                    rest.iter_mut().zip(four()).for_each(|(sample, value)| *sample = value);
                    let (eights, rest) = part.as_chunks();
                    for eight in eights.iter().copied().map(u64::from_le_bytes) {
                        (0..8).for_each(|at| {
                            drawn[at % 4][usize::from((eight >> (8 * at)) as u8)] += 1;
                        });
                    }
                    for &sample in rest {
                        drawn[0][usize::from(sample)] += 1;
                    }
                }
            }
        }
        std::array::from_fn(|value| drawn.iter().map(|it| u64::from(it[value])).sum())
    }
}

/// A uniform number: Lemire's multiplication, with its rejection.
#[inline]
fn below(bound: usize, rng: &mut Xoshiro) -> usize {
    loop {
        let (product, bound) = (u128::from(rng.next_u64()) * bound as u128, bound as u64);
        if product as u64 >= bound || product as u64 >= bound.wrapping_neg() % bound {
            return (product >> 64) as usize;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::assess::sequence::histogram;

    #[test]
    fn every_order_is_equally_likely() {
        let cases: [(&[u8], _); _] = [
            (&[0, 1, 2, 3], 24),
            (&[0, 1, 2, 3, 3], 60),
            (&[4, 4, 4, 9, 9], 10),
            (&[0, 1, 1, 1], 4),
        ];
        for (samples, orders) in cases {
            let (mut seen, mut out) = (BTreeMap::<_, u32>::new(), Vec::new());
            let shuffler = Shuffler::new(&histogram(samples), 1);
            for number in 0..orders * 2500 {
                shuffler.shuffle(number, &mut out);
                *seen.entry(out.clone()).or_default() += 1;
            }
            assert_eq!(seen.len() as u32, orders);
            assert!(seen.values().all(|count| (2300..2700).contains(count)), "{seen:?}");
        }
    }
}
