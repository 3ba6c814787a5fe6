//! Where noise comes from.

use crate::Bits;

/// A stream of raw noise, which the caller borrows a chunk at a time.
///
/// A source that checks or converts another one wraps it, as [`LowBits`] does.
///
/// ```
/// use entropy::{Generator, LowBits, Source, VonNeumann};
///
/// struct Adc([u32; 64]);
///
/// impl Source for Adc {
///     type Chunk = [u32];
///     type Error = core::convert::Infallible;
///
///     fn next_chunk(&mut self) -> Result<Option<&[u32]>, Self::Error> {
///         self.0.fill_with(read_converter);
///         Ok(Some(&self.0))
///     }
/// }
///
/// let noise = Generator::new(LowBits::new(Adc([0; 64])), VonNeumann::new());
/// # fn read_converter() -> u32 { 0 }
/// ```
pub trait Source {
    /// [`Bits`], or a slice of samples or of intervals.
    type Chunk: ?Sized;
    /// Why the source could not be read.
    type Error: core::error::Error + 'static;

    /// The next noise, in a chunk of any length, or `None` at the end.
    ///
    /// A source should return what it has rather than wait for more.
    ///
    /// # Errors
    ///
    /// If the device or file fails, or holds something other than noise.
    fn next_chunk(&mut self) -> Result<Option<&Self::Chunk>, Self::Error>;

    /// Whether the source has failed in a way that makes its earlier noise untrustworthy, as after
    /// a health test's alarm. A caller that still holds any of that noise must drop it.
    ///
    /// A source that wraps another one must pass this on.
    fn has_failed(&self) -> bool {
        false
    }
}

impl<S: Source + ?Sized> Source for &mut S {
    type Chunk = S::Chunk;
    type Error = S::Error;

    fn next_chunk(&mut self) -> Result<Option<&S::Chunk>, S::Error> {
        (**self).next_chunk()
    }

    fn has_failed(&self) -> bool {
        (**self).has_failed()
    }
}

/// The lowest bit of each sample of another source.
#[derive(Debug)]
pub struct LowBits<S> {
    samples: S,
    bits: Bits,
}

impl<S> LowBits<S> {
    /// Takes its bits from `samples`.
    pub const fn new(samples: S) -> Self {
        Self { samples, bits: Bits::new() }
    }

    /// The source of the samples.
    pub fn source(&self) -> &S {
        &self.samples
    }

    /// The source of the samples, to adjust or reset it.
    pub fn source_mut(&mut self) -> &mut S {
        &mut self.samples
    }
}

impl<S, T> Source for LowBits<S>
where
    S: Source<Chunk = [T]>,
    T: Copy + Into<i128>,
{
    type Chunk = Bits;
    type Error = S::Error;

    fn next_chunk(&mut self) -> Result<Option<&Bits>, S::Error> {
        let Some(samples) = self.samples.next_chunk()? else { return Ok(None) };
        let low_bit = |&sample: &T| sample.into() & 1 == 1;
        let pack =
            |eight: &[T; 8]| eight.iter().fold(0, |byte, s| byte << 1 | u8::from(low_bit(s)));

        let (eights, rest) = samples.as_chunks();
        self.bits.clear();
        self.bits.bytes.reserve(eights.len());
        self.bits.bytes.extend(eights.iter().map(pack));
        self.bits.extend(rest.iter().map(low_bit));
        Ok(Some(&self.bits))
    }

    fn has_failed(&self) -> bool {
        self.samples.has_failed()
    }
}
