//! The samples to assess, and how to get them from a source.

use std::boxed::Box;
use std::error::Error;
use std::fmt;
use std::vec::Vec;

use super::Warning;
use super::drift::DriftTest;
use crate::setting::{SettingError, within};
use crate::{Bits, DEFAULT_STALL_LIMIT, Noise, Source};

/// The most samples in one assessment.
pub const MAX_SAMPLES: usize = 20_000_000;

/// From 2 to [`MAX_SAMPLES`] samples, of 1 to 8 bits each.
///
/// Wherever `bits` is `None`, it is the fewest that hold every sample.
#[derive(Clone)]
pub struct Recording {
    samples: Vec<u8>,
    bits: u32,
    is_steady: Option<bool>,
    warning: Option<Warning>,
}

impl Recording {
    /// A recording of `samples`, unchanged.
    ///
    /// # Errors
    ///
    /// If there are too few or too many, or one is wider than `bits`.
    pub fn new(samples: Vec<u8>, bits: Option<u32>) -> Result<Self, RecordingError> {
        let mask = mask(bits)?;
        match samples.len() {
            len @ ..2 => return Err(RecordingError::TooShort { samples: len }),
            len if len > MAX_SAMPLES => return Err(RecordingError::TooLong),
            _ => {}
        }
        let all = samples.iter().fold(1, |all, sample| all | sample);
        let bits = bits.unwrap_or(all.ilog2() + 1);
        match samples.iter().position(|&sample| sample > mask) {
            Some(at) => {
                Err(RecordingError::WideSample { position: at + 1, value: samples[at], bits })
            }
            None => Ok(Self { samples, bits, is_steady: None, warning: None }),
        }
    }

    /// Each bit of `source` as a sample.
    ///
    /// # Errors
    ///
    /// If the source fails or stalls, or gives too few or too many.
    pub fn from_bits(
        source: impl Source<Chunk = Bits, Error: Send + Sync>,
    ) -> Result<Self, RecordingError> {
        let mut samples = Vec::new();
        drain(source, |bits| samples.extend(bits.iter().map(u8::from)))?;
        Self::new(samples, Some(1))
    }

    /// The low `bits` bits of each sample of `source`, and at most 8.
    ///
    /// # Errors
    ///
    /// As for [`from_bits`](Self::from_bits), or if `bits` is not from 1 to 8.
    pub fn from_low_bits<T: crate::Sample + Into<i128>>(
        source: impl Source<Chunk = [T], Error: Send + Sync>,
        bits: Option<u32>,
    ) -> Result<Self, RecordingError> {
        let (mask, mut samples, mut used_bits) = (mask(bits)?, Vec::new(), 0);
        let low_bits = |&sample: &T| sample.into().cast_unsigned() as u8 & mask;
        drain(source, |chunk| {
            samples.extend(chunk.iter().map(low_bits));
            used_bits = chunk.iter().fold(used_bits, |used, &sample| used | sample.into());
        })?;
        let padding = used_bits.trailing_zeros();
        let is_padded = used_bits != 0 && padding >= mask.count_ones();
        let warning = is_padded.then_some(Warning::Padding { bits: padding });
        Ok(Self { warning, ..Self::new(samples, bits)? })
    }

    /// The low `bits` bits, and at most 8, of each interval of `source`. Decimal numbers count in
    /// units of the finest place that any of them uses.
    ///
    /// The advice is then for intervals, and rests on their whole values.
    ///
    /// # Errors
    ///
    /// As for [`from_low_bits`](Self::from_low_bits).
    pub fn from_intervals<T: Interval>(
        source: impl Source<Chunk = [T], Error: Send + Sync>,
        bits: Option<u32>,
    ) -> Result<Self, RecordingError> {
        let (mask, mut digits, mut drift) = (mask(bits)?, Vec::new(), DriftTest::new());
        drain(source, |intervals| {
            digits.extend(intervals.iter().map(|interval| interval.low_byte_and_places()));
            drift.push(intervals);
        })?;
        let finest = digits.iter().fold(0, |finest, &(_, places)| places.max(finest));
        let scaled = |(low, places): (u8, u8)| {
            low.wrapping_mul(10_u8.wrapping_pow((finest - places).into())) & mask
        };
        let values = digits.iter().filter(|&&(_, places)| places == finest).count();
        let warning = if drift.only_rises() {
            Some(Warning::Rising)
        } else {
            (values < digits.len() / 4).then_some(Warning::UnevenPlaces { places: finest, values })
        };
        let recording = Self::new(digits.into_iter().map(scaled).collect(), bits)?;
        Ok(Self { is_steady: Some(drift.passes()), warning, ..recording })
    }

    /// The samples.
    pub fn samples(&self) -> &[u8] {
        &self.samples
    }

    /// The width of a sample, in bits.
    pub fn bits(&self) -> u32 {
        self.bits
    }

    /// The same samples, each from the place that `from` gives for its own.
    pub(super) fn reordered(&self, from: impl Fn(usize) -> usize) -> Self {
        let samples = (0..self.samples.len()).map(|at| self.samples[from(at)]).collect();
        Self { samples, ..*self }
    }

    /// For intervals, whether they show neither drift nor dependence.
    pub(super) fn is_steady(&self) -> Option<bool> {
        self.is_steady
    }

    /// A warning about the original values, whose low bits are the samples.
    pub(super) fn warning(&self) -> Option<Warning> {
        self.warning
    }
}

/// Shows no sample.
impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recording({} samples of {} bits)", self.samples.len(), self.bits)
    }
}

/// The time between two events, as a number with decimal places.
pub trait Interval: crate::Sample + Ord {
    /// The low 8 bits of the number without its decimal point, and its number of decimal places.
    fn low_byte_and_places(self) -> (u8, u8);
}

macro_rules! whole_intervals {
    ($($integer:ty)*) => {$(
        impl Interval for $integer {
            fn low_byte_and_places(self) -> (u8, u8) {
                (self.to_le_bytes()[0], 0)
            }
        }
    )*};
}

whole_intervals!(u8 u16 u32 u64 u128);

/// Why a [`Recording`] could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RecordingError {
    /// The source failed.
    #[error(transparent)]
    Source(Box<dyn Error + Send + Sync>),
    /// The source goes on, but gives no samples.
    #[error("more than {DEFAULT_STALL_LIMIT} reads in a row gave no sample")]
    Stalled,
    /// The width of a sample is not from 1 to 8.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// There are fewer than two samples.
    #[error(
        "an assessment needs at least 2 samples, and should have a million; this has {samples}"
    )]
    TooShort {
        /// The number of samples.
        samples: usize,
    },
    /// There are more than [`MAX_SAMPLES`].
    #[error("there are more than {MAX_SAMPLES} samples, the most in one assessment")]
    TooLong,
    /// A sample does not fit the width that was given.
    #[error("sample {position} is {value}, which does not fit in {bits} bits")]
    WideSample {
        /// The sample's position, counted from 1.
        position: usize,
        /// The sample's value.
        value: u8,
        /// The width that was given, in bits.
        bits: u32,
    },
}

fn mask(bits: Option<u32>) -> Result<u8, SettingError> {
    Ok(u8::MAX >> (8 - within("the bits of a sample", 1..=8, bits.unwrap_or(8))?))
}

/// Reads `source` to its end, or to the first chunk that passes the limit.
fn drain<N: Noise + ?Sized>(
    mut source: impl Source<Chunk = N, Error: Send + Sync>,
    mut take: impl FnMut(&N),
) -> Result<(), RecordingError> {
    let (mut samples, mut stalled_for) = (0, 0);
    while let Some(chunk) = source.next_chunk().map_err(|e| RecordingError::Source(e.into()))? {
        samples += chunk.count();
        stalled_for = if chunk.count() == 0 { stalled_for + 1 } else { 0 };
        if samples > MAX_SAMPLES as u64 {
            return Err(RecordingError::TooLong);
        } else if stalled_for > DEFAULT_STALL_LIMIT {
            return Err(RecordingError::Stalled);
        }
        take(chunk);
    }
    Ok(())
}
