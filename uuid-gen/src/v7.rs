//! Version 7 of RFC 9562, kept in order by a dedicated counter (section 6.2, method 1).
//!
//! Apart from version and variant, an id is 48 bits of Unix milliseconds, a 20-bit counter and 54
//! random bits. Milliseconds and counter together are its position, which only rises:
//!
//! - When the clock passes the last id's millisecond, the counter starts at random in its lower half.
//! - Otherwise the position goes up by one, and a full counter carries into the milliseconds.

use core::fmt;
use core::ops::{Bound, RangeBounds, RangeInclusive};

use rand_core::TryRng;
use uuid::{Builder, Uuid};

use crate::timeline::{Scale, Timeline};
use crate::{Error, IdGenerator, UnixTime, WallClock};
#[cfg(feature = "std")]
use crate::{StateFile, SystemClock, SystemRng};

pub(crate) const COUNTER_BITS: u32 = 20;
/// How many ids of a batch come from one draw and one reading of the clock.
pub(crate) const CHUNK: usize = 256;

const END_MILLIS: i128 = 1 << 48;
const SCALE: Scale = Scale { per_milli: 1 << COUNTER_BITS, range: 0..END_MILLIS << COUNTER_BITS };

/// Makes version 7 UUIDs: ordered by time, and each higher than the one before.
///
/// They rise as values, bytes and text, also when the clock stands still or steps back. Their time
/// runs from 1970 to the year 10889. For one order among threads, use a `SharedV7`.
///
/// The time is the clock's [`recent`](WallClock::recent) reading, which the default clock reuses
/// for about 50 µs.
///
/// It is not `Clone`, since a copy would make the same ids:
///
/// ```compile_fail,E0599
/// fn copy<R: Clone, T: Clone>(ids: uuid_gen::V7<R, T>) {
///     ids.clone();
/// }
/// ```
pub struct V7<
    #[cfg(feature = "std")] R = SystemRng,
    #[cfg(feature = "std")] T = SystemClock,
    #[cfg(not(feature = "std"))] R,
    #[cfg(not(feature = "std"))] T,
> {
    rng: R,
    clock: T,
    timeline: Timeline,
}

#[cfg(feature = "std")]
impl V7 {
    /// A generator on the default source and clock.
    pub const fn new() -> Self {
        Self::from_rng(SystemRng::new())
    }
}

#[cfg(feature = "std")]
impl Default for V7 {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(feature = "std")]
impl<R: TryRng> V7<R> {
    /// A generator on `rng` and the default clock.
    pub const fn from_rng(rng: R) -> Self {
        Self::from_parts(rng, SystemClock)
    }
}

impl<R: TryRng, T: WallClock> V7<R, T> {
    /// A generator on `rng` and `clock`.
    pub const fn from_parts(rng: R, clock: T) -> Self {
        Self { rng, clock, timeline: Timeline::new(SCALE) }
    }

    /// Keeps its ids above all that were made with `file`.
    #[cfg(feature = "std")]
    #[must_use]
    pub fn with_state(mut self, file: StateFile) -> Self {
        self.timeline.set_state_file(file);
        self
    }

    /// The random source, to reseed or replace it.
    pub const fn rng_mut(&mut self) -> &mut R {
        &mut self.rng
    }

    #[inline]
    fn take(&mut self, count: usize) -> Result<u128, Error<R::Error>> {
        let now = self.clock.recent().as_millis() << COUNTER_BITS;
        self.timeline.take(now, count, || counter_start(&mut self.rng)).map(i128::cast_unsigned)
    }
}

impl<R: TryRng<Error: 'static>, T: WallClock> IdGenerator for V7<R, T> {
    type Id = Uuid;
    type Error = Error<R::Error>;

    #[inline]
    fn generate(&mut self) -> Result<Uuid, Self::Error> {
        let position = self.take(1)?;
        Ok(compose(position, self.rng.try_next_u64().map_err(Error::Random)?))
    }

    fn fill(&mut self, ids: &mut [Uuid]) -> Result<(), Self::Error> {
        for ids in ids.chunks_mut(CHUNK) {
            let first = self.take(ids.len())?;
            compose_chunk(ids, first, &mut self.rng).map_err(Error::Random)?;
        }
        Ok(())
    }
}

impl<R, T> fmt::Debug for V7<R, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("V7").finish_non_exhaustive()
    }
}

/// A random start for the counter, which leaves room for at least 2^19 ids in the millisecond.
#[inline]
pub(crate) fn counter_start<R: TryRng>(rng: &mut R) -> Result<u32, R::Error> {
    Ok(rng.try_next_u32()? % (1 << (COUNTER_BITS - 1)))
}

/// The id at `position`, with the low 54 bits of `random`.
#[inline]
pub(crate) fn compose(position: u128, random: u64) -> Uuid {
    // The builder gives version and variant. It would write the fields a byte at a time, which
    // costs more than drawing them.
    const BLANK: (u64, u64) =
        Builder::from_unix_timestamp_millis(0, &[0; 10]).into_uuid().as_u64_pair();
    // The variant splits the counter: 12 bits are in `rand_a`, and 8 at the top of `rand_b`.
    let millis = (position >> COUNTER_BITS) as u64;
    let rand_a = (position >> 8) as u64 & 0xFFF;
    let rand_b = u64::from(position as u8) << 54 | random & ((1 << 54) - 1);
    Uuid::from_u64_pair(millis << 16 | rand_a | BLANK.0, rand_b | BLANK.1)
}

/// At most [`CHUNK`] ids, at the positions from `first` on.
#[inline]
pub(crate) fn compose_chunk<R: TryRng>(
    ids: &mut [Uuid],
    first: u128,
    rng: &mut R,
) -> Result<(), R::Error> {
    let random = &mut [[0; 8]; CHUNK][..ids.len()];
    rng.try_fill_bytes(random.as_flattened_mut())?;
    for ((id, &mut random), position) in ids.iter_mut().zip(random).zip(first..) {
        *id = compose(position, u64::from_le_bytes(random));
    }
    Ok(())
}

/// The lowest and the highest version 7 id of every millisecond that `times` touches, for a scan
/// such as `WHERE id BETWEEN low AND high`.
///
/// ```
/// use core::time::Duration;
///
/// let ids = uuid_gen::v7_range(Duration::from_secs(1)..Duration::from_secs(2))?;
/// assert_eq!(ids.start().to_string(), "00000000-03e8-7000-8000-000000000000");
/// assert_eq!(ids.end().to_string(), "00000000-07cf-7fff-bfff-ffffffffffff");
/// # Ok::<(), uuid_gen::RangeError>(())
/// ```
///
/// # Errors
///
/// If `times` is empty, or reaches outside the years 1970 to 10889.
pub fn v7_range<T: Copy + Into<UnixTime>>(
    times: impl RangeBounds<T>,
) -> Result<RangeInclusive<Uuid>, RangeError> {
    const NANOS_PER_MILLI: i128 = 1_000_000;
    let nanos = |bound: Bound<&T>, inward, unbounded| match bound {
        Bound::Included(&time) => time.into().as_nanos(),
        Bound::Excluded(&time) => time.into().as_nanos() + inward,
        Bound::Unbounded => unbounded,
    };
    let all = 0..END_MILLIS * NANOS_PER_MILLI;
    let first = nanos(times.start_bound(), 1, all.start);
    let last = nanos(times.end_bound(), -1, all.end - 1);
    let is_bounded = !matches!(times.start_bound(), Bound::Unbounded)
        && !matches!(times.end_bound(), Bound::Unbounded);
    if is_bounded && first > last {
        return Err(RangeError::Empty);
    } else if !all.contains(&first) || !all.contains(&last) {
        return Err(RangeError::OutOfRange);
    }
    let id = |nanos, filler| {
        let millis = i128::cast_unsigned(nanos / NANOS_PER_MILLI) as u64;
        Builder::from_unix_timestamp_millis(millis, &[filler; 10]).into_uuid()
    };
    Ok(id(first, 0)..=id(last, 0xFF))
}

/// Why a range of times has no range of ids.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RangeError {
    /// The range is empty.
    #[error("the range of times is empty")]
    Empty,
    /// Version 7 cannot hold the start or the end of the range.
    #[error("the range of times reaches outside the years 1970 to 10889")]
    OutOfRange,
}
