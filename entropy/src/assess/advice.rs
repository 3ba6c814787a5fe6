//! Which extractor suits a source.

use std::vec;
use std::vec::Vec;

use super::Recording;
use crate::correlation::chance_level;
use crate::health::Claim;
use crate::{Bits, Blum, Correlation, Extractor};

const MAX_ORDER: u32 = 16;
/// As far back as the lag predictor looks.
const LONGEST_ECHO: u32 = 128;
/// With fewer bits than this, finding no correlation in them means nothing.
const ENOUGH_BITS: u64 = 1000;

/// The extractor whose assumptions a recording does not contradict.
///
/// The conditioner suits any source that has entropy, and is the one to use for keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Advice {
    /// The low bits look independent: [`Peres`](crate::Peres).
    Peres,
    /// The low bits look like a Markov chain: [`Blum`].
    Blum {
        /// The order that fits best, or the next at which the output shows no correlation.
        order: u32,
    },
    /// The intervals look independent, and show no drift: [`Rank`](crate::Rank).
    Rank,
    /// No exact method's assumptions hold: [`Conditioner`](crate::Conditioner).
    Conditioner,
    /// There is less entropy than can be [claimed](Claim::MIN_ENTROPY).
    NoEntropy,
    /// There are fewer than 1,000 samples, which is too few to tell.
    TooShort,
}

/// The simplest description of the source that fits.
pub(super) struct Model {
    advice: Advice,
    /// The least min-entropy that a sample has if the description is true.
    implied_entropy: f64,
}

impl Model {
    pub(super) fn fit(recording: &Recording) -> Self {
        let implying_nothing = |advice| Self { advice, implied_entropy: 0.0 };
        if (recording.samples().len() as u64) < ENOUGH_BITS {
            return implying_nothing(Advice::TooShort);
        }
        match recording.is_steady() {
            // Where the low bits of the intervals are predictable, so may be their order.
            Some(true) => Self { advice: Advice::Rank, implied_entropy: 0.3 },
            Some(false) => implying_nothing(Advice::Conditioner),
            None => Self::fit_chain(recording.samples())
                .unwrap_or_else(|| implying_nothing(Advice::Conditioner)),
        }
    }

    /// The estimators can find what a model misses, such as a stretch that is stuck or repeated.
    pub(super) fn advise(&self, assessed: f64) -> Advice {
        // Even on ideal sources they are cautious, by up to half.
        const CAUTION: f64 = 3.0;
        match self.advice {
            Advice::TooShort => Advice::TooShort,
            _ if assessed < Claim::MIN_ENTROPY => Advice::NoEntropy,
            _ if assessed * CAUTION < self.implied_entropy => Advice::Conditioner,
            advice => advice,
        }
    }

    fn fit_chain(samples: &[u8]) -> Option<Self> {
        let chains: Vec<_> =
            std::iter::successors(Some(Chain::count(samples)), Chain::shorten).collect();
        let best =
            chains.iter().min_by(|a, b| a.description_len().total_cmp(&b.description_len()))?;
        let implied_entropy = best.least_entropy();
        let bits: Bits = samples.iter().map(|sample| sample & 1 == 1).collect();
        if has_far_echo(&bits) {
            return None;
        }
        if best.order() == 0 && implied_entropy > 0.0 && meter(&bits).strongest().is_none() {
            return Some(Self { advice: Advice::Peres, implied_entropy });
        }
        let order = (best.order().max(1)..=MAX_ORDER).find(|&order| is_mended(&bits, order))?;
        Some(Self { advice: Advice::Blum { order }, implied_entropy })
    }
}

/// For each context of a number of low bits, how often 0 and 1 followed.
struct Chain(Vec<[u32; 2]>);

impl Chain {
    fn count(samples: &[u8]) -> Self {
        let (mut counts, mut context) = (vec![[0; 2]; 1 << MAX_ORDER], 0_u16);
        for (position, sample) in (0..).zip(samples) {
            counts[usize::from(context)][usize::from(sample & 1)] +=
                u32::from(position >= MAX_ORDER);
            context = context << 1 | u16::from(sample & 1);
        }
        Self(counts)
    }

    /// The chain that forgets the oldest bit.
    fn shorten(&self) -> Option<Self> {
        let (low, high) = self.0.split_at(self.0.len() / 2);
        let merged = low.iter().zip(high).map(|(a, b)| [a[0] + b[0], a[1] + b[1]]);
        (!low.is_empty()).then(|| Self(merged.collect()))
    }

    fn order(&self) -> u32 {
        self.0.len().ilog2()
    }

    /// The Bayesian information criterion: the bits to state the chain, and the data given it.
    fn description_len(&self) -> f64 {
        let weight = |count: u32| f64::from(count) * f64::from(count.max(1)).log2();
        let data: f64 = self.0.iter().map(|&[a, b]| weight(a + b) - weight(a) - weight(b)).sum();
        let len: u32 = self.0.as_flattened().iter().sum();
        data + self.0.len() as f64 * f64::from(len).log2() / 2.0
    }

    /// The min-entropy of a bit in the most predictable context.
    fn least_entropy(&self) -> f64 {
        let chances = self.0.iter().map(|&[a, b]| f64::from(a.max(b)) / f64::from((a + b).max(1)));
        -chances.fold(0.5, f64::max).log2()
    }
}

/// Whether Blum's extractor gives enough bits to judge, and they show no flaw.
fn is_mended(bits: &Bits, order: u32) -> bool {
    let mut out = Bits::new();
    if let Ok(mut extractor) = Blum::new(order) {
        extractor.push(bits, &mut out);
    }
    out.len() >= ENOUGH_BITS && meter(&out).flaw().is_none()
}

/// Whether the bits are measurably more correlated at some lag that no chain reaches than at any
/// that one does.
fn has_far_echo(bits: &Bits) -> bool {
    let words: Vec<_> =
        bits.bytes().as_chunks().0.iter().copied().map(u64::from_be_bytes).collect();
    let windows = || words.array_windows::<4>();
    let len = windows().len() as u64 * 64;
    let ones: u64 = windows().map(|window| u64::from(window[3].count_ones())).sum();
    let by_chance = 2.0 * ones as f64 * (len - ones) as f64 / len as f64;
    let strength = |lag: u32| {
        let back = (lag / 64) as usize;
        let changes = |window: &[u64; 4]| {
            let earlier = u128::from(window[2 - back]) << 64 | u128::from(window[3 - back]);
            u64::from((window[3] ^ (earlier >> (lag % 64)) as u64).count_ones())
        };
        (1.0 - windows().map(changes).sum::<u64>() as f64 / by_chance).abs()
    };
    let near = (1..=MAX_ORDER).map(strength).fold(0.0, f64::max);
    let far = (MAX_ORDER + 1..=LONGEST_ECHO).map(strength).fold(0.0, f64::max);
    far > near + chance_level(len, ones)
}

fn meter(bits: &Bits) -> Correlation {
    let mut meter = Correlation::new();
    meter.push(bits);
    meter
}
