//! What the estimators found.

use std::collections::BTreeMap;
use std::fmt;
use std::string::String;

/// Each estimator's result, in bits of min-entropy. One that cannot run on the data is left out.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Estimates {
    /// The SHA-256 digest of the samples, one a byte, in hexadecimal.
    pub sha256: String,
    /// How many samples there are.
    pub samples: usize,
    /// How many different values they have.
    pub distinct_symbols: usize,
    /// The bits in a sample.
    pub bits_per_symbol: u32,
    /// For each sample. Three of the estimators need samples with two values.
    pub literal: BTreeMap<Estimator, f64>,
    /// For each bit of the samples. Empty unless they have more than two values.
    pub bitstring: BTreeMap<Estimator, f64>,
    /// The lowest of `literal`.
    pub h_original: f64,
    /// The lowest of `bitstring`.
    pub h_bitstring: Option<f64>,
    /// The result, for each sample: the lower of `h_original` and `bits_per_symbol` times
    /// `h_bitstring`.
    pub assessed: f64,
}

impl Estimates {
    /// The estimator that gave the lowest result for each sample.
    pub fn limiting(&self) -> (Track, Estimator) {
        let lowest = self.per_sample().min_by(|a, b| a.2.total_cmp(&b.2));
        lowest
            .map_or((Track::Literal, Estimator::MostCommonValue), |(track, name, _)| (track, name))
    }

    /// Every estimate, as bits for each sample.
    pub(super) fn per_sample(&self) -> impl Iterator<Item = (Track, Estimator, f64)> {
        let bits = f64::from(self.bits_per_symbol);
        let literal = self.literal.iter().map(|(&name, &value)| (Track::Literal, name, value));
        let bitstring = self.bitstring.iter();
        literal.chain(bitstring.map(move |(&name, value)| (Track::Bitstring, name, value * bits)))
    }
}

/// The form of the data that an estimator ran on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Track {
    /// The samples as they are.
    Literal,
    /// Their bits in a row, most significant first.
    Bitstring,
}

impl fmt::Display for Track {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Literal => "literal",
            Self::Bitstring => "bitstring",
        })
    }
}

/// The estimators of SP 800-90B, section 6.3, in its order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Estimator {
    /// The share of the most common value.
    MostCommonValue,
    /// How soon a bit's value comes again.
    Collision,
    /// The likeliest string of bits, if each depends on the one before.
    Markov,
    /// How far back each block of six bits last came.
    Compression,
    /// The share of the most common runs of values.
    TTuple,
    /// Long runs of values that come more than once.
    Lrs,
    /// A guess of the most common recent value.
    MultiMcw,
    /// A guess of the value up to 128 places back.
    Lag,
    /// A guess by Markov models of order 1 to 16.
    MultiMmc,
    /// A guess by a dictionary of contexts.
    Lz78y,
}

impl fmt::Display for Estimator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::MostCommonValue => "most common value",
            Self::Collision => "collision",
            Self::Markov => "Markov",
            Self::Compression => "compression",
            Self::TTuple => "t-tuple",
            Self::Lrs => "longest repeated substring",
            Self::MultiMcw => "MultiMCW prediction",
            Self::Lag => "lag prediction",
            Self::MultiMmc => "MultiMMC prediction",
            Self::Lz78y => "LZ78Y prediction",
        })
    }
}
