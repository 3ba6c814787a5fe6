//! What turns noise into unbiased bits.

use core::fmt;

use crate::Bits;
use crate::health::Alarm;

/// A streaming method that turns noise into unbiased bits.
///
/// An extractor keeps a bounded amount of state, and its output does not depend on how the
/// input is cut into chunks. Those of this crate wipe their buffers when they are dropped.
pub trait Extractor {
    /// [`Bits`], or a slice of intervals.
    type Chunk: ?Sized;

    /// Takes the next noise, and appends to `out` the output that is ready.
    fn push(&mut self, noise: &Self::Chunk, out: &mut Bits);

    /// Ends the input: appends what an unfinished block still yields, and forgets the rest.
    fn finish(&mut self, out: &mut Bits);

    /// How much noise has come in: bits, or intervals for a method that works on intervals.
    fn noise_in(&self) -> u64;

    /// How many bits have gone out.
    fn bits_out(&self) -> u64;

    /// How much noise the method gathers before it can give anything, in the unit of
    /// [`noise_in`](Self::noise_in). The stall limit does not count that much noise.
    fn block_len(&self) -> u64;

    /// Whether the noise has been found to repeat itself. The extractor then gives nothing until
    /// [`finish`](Self::finish). In this crate, the [`Conditioner`](crate::Conditioner) and
    /// [`Toeplitz`](crate::Toeplitz) check.
    fn has_seen_a_cycle(&self) -> bool {
        false
    }

    /// The alarm of the extractor's own health tests, as [`Toeplitz`](crate::Toeplitz) has. It then gives
    /// nothing until [`finish`](Self::finish).
    fn alarm(&self) -> Option<Alarm> {
        None
    }
}

/// An extractor's `Debug` form: its counts, and none of the noise that it holds.
pub(crate) fn describe(
    name: &str,
    extractor: &impl Extractor,
    f: &mut fmt::Formatter<'_>,
) -> fmt::Result {
    f.debug_struct(name)
        .field("noise_in", &extractor.noise_in())
        .field("bits_out", &extractor.bits_out())
        .finish_non_exhaustive()
}
