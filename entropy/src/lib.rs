#![cfg_attr(feature = "std", doc = include_str!("../README.md"))]
#![cfg_attr(not(feature = "std"), doc = "Unbiased random bits from physical noise.")]
#![no_std]
// `pairs::pext` and `toeplitz::clmul` are the modules that may lift this.
#![deny(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

#[cfg(feature = "assess")]
pub mod assess;
mod bits;
mod blum;
mod conditioner;
mod conditioning;
mod correlation;
mod crypto_generator;
mod elias;
mod extraction;
mod extractor;
mod generator;
pub mod health;
mod history;
mod interval;
mod pairs;
mod peres;
mod rank;
#[cfg(feature = "std")]
pub mod read;
mod sample;
mod setting;
mod source;
mod toeplitz;
mod von_neumann;
mod wiped;

pub use rand_core;

pub use crate::bits::Bits;
pub use crate::blum::Blum;
pub use crate::conditioner::Conditioner;
pub use crate::conditioning::Conditioning;
pub use crate::correlation::{Correlation, Flaw};
pub use crate::crypto_generator::CryptoGenerator;
pub use crate::elias::Elias;
pub use crate::extraction::{DEFAULT_STALL_LIMIT, Error, Extraction};
pub use crate::extractor::Extractor;
pub use crate::generator::Generator;
#[cfg(feature = "std")]
pub use crate::generator::WavGenerator;
pub use crate::health::noise::Noise;
pub use crate::interval::IntervalComparison;
pub use crate::peres::Peres;
pub use crate::rank::Rank;
pub use crate::sample::Sample;
pub use crate::setting::SettingError;
pub use crate::source::{LowBits, Source};
pub use crate::toeplitz::{Toeplitz, ToeplitzError};
pub use crate::von_neumann::VonNeumann;

#[cfg(all(doctest, feature = "std"))]
#[doc = include_str!("../../docs/entropy.md")]
struct Manual;
