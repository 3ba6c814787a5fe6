//! An extraction as a `rand_core` generator.

use core::fmt;

use rand_core::TryRng;
use rand_core::utils::next_word_via_fill;

use crate::wiped::Wiped;
use crate::{Error, Extraction, Extractor, Source};

/// Output is checked for repetition in blocks of this many bytes.
const BLOCK: usize = 16;
/// Unbiased bits show a period this short in fewer than one block in 2^63.
const LONGEST_PERIOD: u32 = 64;

/// Any source with any extractor for its kind of noise, as a fallible `rand_core` generator.
///
/// It hands out the extractor's bytes in order, each once, and never expands them as a PRNG would.
/// A request is filled whole, or fails and takes nothing. Integers are little-endian.
///
/// A source can stick in a way that still yields bits: von Neumann's rule turns a register stuck
/// at `0x55` into endless zeros. So output is released in blocks of 16 bytes, and a block that
/// repeats a pattern of up to 64 bits is dropped with [`Error::Repeating`]. Longer patterns, and
/// the shorter block at the end of a source, pass.
///
/// Bytes that were read ahead are dropped if the source [has failed](Source::has_failed).
///
/// This is not a cryptographic generator: its output is only as good as the source is
/// independent, and a recording gives the same bytes each time. For keys, use a
/// [`CryptoGenerator`](crate::CryptoGenerator).
pub struct Generator<S, E> {
    extraction: Extraction<S, E>,
    buffer: Wiped<u8>,
    /// `buffer[taken..checked]` is ready to hand out.
    taken: usize,
    checked: usize,
}

impl<S: Source, E: Extractor<Chunk = S::Chunk>> Generator<S, E> {
    /// Joins the two. To set a stall limit, convert from an [`Extraction`] instead.
    pub fn new(source: S, extractor: E) -> Self {
        Extraction::new(source, extractor).into()
    }

    /// The extractor, which counts what went in and out, including what is read ahead.
    pub fn extractor(&self) -> &E {
        self.extraction.extractor()
    }

    /// The source.
    pub fn source(&self) -> &S {
        self.extraction.source()
    }

    /// The source, to adjust or reset it.
    pub fn source_mut(&mut self) -> &mut S {
        self.extraction.source_mut()
    }

    /// Drops all that was read ahead, and [restarts](Extraction::restart) the extraction.
    pub fn restart(&mut self) {
        self.extraction.restart();
        self.drop_buffer();
    }

    fn drop_if_tainted(&mut self) {
        if self.extraction.is_tainted() {
            self.drop_buffer();
        }
    }

    fn drop_buffer(&mut self) {
        self.buffer.clear();
        (self.taken, self.checked) = (0, 0);
    }

    fn make_ready(&mut self, wanted: usize) -> Result<(), Error<S::Error>> {
        while self.checked - self.taken < wanted {
            if let Some(&block) = self.buffer[self.checked..].first_chunk() {
                if let Some(period) = short_period(block) {
                    self.buffer.drain(self.checked..self.checked + BLOCK);
                    return Err(Error::Repeating { period });
                }
                self.checked += BLOCK;
            } else if let Some(bytes) = self.extraction.next_bytes()? {
                self.buffer.drain(..self.taken);
                self.checked -= core::mem::take(&mut self.taken);
                self.buffer.extend_from_slice(bytes);
            } else if self.checked < self.buffer.len() {
                self.checked = self.buffer.len();
            } else {
                return Err(Error::Ended { wanted, available: self.checked - self.taken });
            }
        }
        Ok(())
    }
}

impl<S: Source, E: Extractor<Chunk = S::Chunk>> TryRng for Generator<S, E> {
    type Error = Error<S::Error>;

    fn try_next_u32(&mut self) -> Result<u32, Self::Error> {
        next_word_via_fill(self)
    }

    fn try_next_u64(&mut self) -> Result<u64, Self::Error> {
        next_word_via_fill(self)
    }

    fn try_fill_bytes(&mut self, dst: &mut [u8]) -> Result<(), Self::Error> {
        self.drop_if_tainted();
        self.make_ready(dst.len()).inspect_err(|_| self.drop_if_tainted())?;
        dst.copy_from_slice(&self.buffer[self.taken..][..dst.len()]);
        self.taken += dst.len();
        Ok(())
    }
}

impl<S, E> From<Extraction<S, E>> for Generator<S, E> {
    fn from(extraction: Extraction<S, E>) -> Self {
        Self { extraction, buffer: Wiped::new(), taken: 0, checked: 0 }
    }
}

/// Shows no noise, so that a log line cannot give away the next output.
impl<S, E> fmt::Debug for Generator<S, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Generator").finish_non_exhaustive()
    }
}

/// The random.org pipeline on a WAV file: the low bit of each sample, then von Neumann.
#[cfg(feature = "std")]
pub type WavGenerator =
    Generator<crate::LowBits<crate::read::Samples<std::fs::File>>, crate::VonNeumann>;

#[cfg(feature = "std")]
impl WavGenerator {
    /// Debiased noise from the first channel of a WAV file.
    ///
    /// # Errors
    ///
    /// If the file cannot be opened, or [`Samples::wav`](crate::read::Samples::wav) refuses it.
    pub fn open_wav(path: impl AsRef<std::path::Path>) -> Result<Self, crate::read::ReadError> {
        let path = path.as_ref();
        let file = std::fs::File::open(path)
            .map_err(|source| crate::read::ReadError::Open { path: path.into(), source })?;
        let samples = crate::read::Samples::wav(file, 1)?;
        Ok(Self::new(crate::LowBits::new(samples), crate::VonNeumann::new()))
    }
}

fn short_period(block: [u8; BLOCK]) -> Option<u32> {
    let bits = u128::from_be_bytes(block);
    (1..=LONGEST_PERIOD).find(|&period| (bits ^ bits >> period) << period == 0)
}
