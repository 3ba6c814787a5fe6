//! A source joined to an extractor.

use core::fmt;

use crate::health::Alarm;
use crate::{Bits, Extractor, Source};

/// How many bits or intervals in a row may yield nothing before the source counts as stuck.
///
/// It is about 22 seconds of digital silence at 48 kHz.
pub const DEFAULT_STALL_LIMIT: u64 = 1 << 20;

/// Runs a source through an extractor, to its end, in constant memory.
///
/// It gives exactly what the extractor gives. For random numbers, use a
/// [`Generator`](crate::Generator).
pub struct Extraction<S, E> {
    source: S,
    extractor: E,
    out: Bits,
    stall_limit: u64,
    /// Noise taken since the last chunk that yielded a bit.
    stalled_for: u64,
    has_ended: bool,
}

impl<S: Source, E: Extractor<Chunk = S::Chunk>> Extraction<S, E> {
    /// Joins a source to an extractor. Nothing is read yet.
    pub const fn new(source: S, extractor: E) -> Self {
        Self {
            source,
            extractor,
            out: Bits::new(),
            stall_limit: DEFAULT_STALL_LIMIT,
            stalled_for: 0,
            has_ended: false,
        }
    }

    /// Replaces [`DEFAULT_STALL_LIMIT`]. Lower it for a slow source, to detect a fault sooner.
    ///
    /// Only chunks that yield nothing at all count, an empty one as 1.
    #[must_use]
    pub const fn with_stall_limit(mut self, limit: u64) -> Self {
        self.stall_limit = limit;
        self
    }

    /// The next output, at least a byte, or `None` at the end. A last partial byte is dropped.
    ///
    /// # Errors
    ///
    /// After [`Error::Source`] or [`Error::Stuck`], a later call tries the source again. While the
    /// source [has failed](Source::has_failed) there are no bytes, and the extractor's unfinished
    /// work is dropped. [`Error::Cycling`] and [`Error::Alarm`] last until a [`restart`](Self::restart).
    pub fn next_bytes(&mut self) -> Result<Option<&[u8]>, Error<S::Error>> {
        self.out.clear_bytes();
        while self.out.bytes().is_empty() {
            self.check_extractor()?;
            if self.source.has_failed() {
                self.restart();
            }
            if self.has_ended {
                return Ok(None);
            }
            let outcome = self.advance();
            self.check_extractor().inspect_err(|_| self.out.clear())?;
            if self.source.has_failed() {
                self.restart();
                return outcome.and(Err(Error::Failed));
            }
            outcome?;
        }
        Ok(Some(self.out.bytes()))
    }

    /// Drops all buffered noise and output, and resumes reading, even from a source that had ended.
    pub fn restart(&mut self) {
        self.extractor.finish(&mut self.out);
        self.out.clear();
        (self.stalled_for, self.has_ended) = (0, false);
    }

    /// The extractor, which counts what went in and out.
    pub fn extractor(&self) -> &E {
        &self.extractor
    }

    /// The source.
    pub fn source(&self) -> &S {
        &self.source
    }

    /// The source, to adjust or reset it.
    pub fn source_mut(&mut self) -> &mut S {
        &mut self.source
    }

    /// Whether the bytes that were returned earlier can no longer be trusted.
    pub(crate) fn is_tainted(&self) -> bool {
        self.source.has_failed() || self.check_extractor().is_err()
    }

    fn check_extractor(&self) -> Result<(), Error<S::Error>> {
        match self.extractor.alarm() {
            Some(alarm) => Err(Error::Alarm(alarm)),
            None if self.extractor.has_seen_a_cycle() => Err(Error::Cycling),
            None => Ok(()),
        }
    }

    fn advance(&mut self) -> Result<(), Error<S::Error>> {
        let Some(chunk) = self.source.next_chunk().map_err(Error::Source)? else {
            self.extractor.finish(&mut self.out);
            self.has_ended = true;
            return Ok(());
        };
        let (noise_before, len_before) = (self.extractor.noise_in(), self.out.len());
        self.extractor.push(chunk, &mut self.out);
        if self.out.len() > len_before {
            self.stalled_for = 0;
            return Ok(());
        }
        self.stalled_for += self.extractor.noise_in().saturating_sub(noise_before).max(1);
        if self.stalled_for > self.stall_limit.saturating_add(self.extractor.block_len()) {
            return Err(Error::Stuck { limit: self.stall_limit });
        }
        Ok(())
    }
}

/// Shows no noise.
impl<S, E> fmt::Debug for Extraction<S, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Extraction").field("has_ended", &self.has_ended).finish_non_exhaustive()
    }
}

/// Why no bytes could be returned. `S` is the source's own error.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error<S> {
    /// The source failed.
    #[error(transparent)]
    Source(S),
    /// The source [has failed](Source::has_failed), and gave no error of its own.
    #[error("the noise source reports that it has failed")]
    Failed,
    /// The extractor's own health tests have failed.
    #[error(transparent)]
    Alarm(Alarm),
    /// The extractor met the same block of noise twice.
    #[error("the noise source is in a cycle: a whole block of its samples came twice")]
    Cycling,
    /// The source goes on, but yields nothing.
    #[error("the noise source is stuck: more than {limit} values in a row gave no bit")]
    Stuck {
        /// The stall limit that was passed.
        limit: u64,
    },
    /// A generator's source is caught in a short cycle.
    #[error("the noise source is stuck: its output repeats a {period}-bit pattern")]
    Repeating {
        /// The length of the pattern, in bits.
        period: u32,
    },
    /// A generator's source ended before the request could be filled.
    #[error("the noise source ended with {available} of the {wanted} bytes asked for")]
    Ended {
        /// The size of the request.
        wanted: usize,
        /// How many bytes a smaller request can still have.
        available: usize,
    },
    /// The operating system gave no randomness to mix in.
    #[cfg(feature = "std")]
    #[error("the operating system gave no randomness to mix with the noise")]
    System(#[source] getrandom::Error),
}
