//! Versions 1 and 6 of RFC 9562, which count 100 ns ticks from the Gregorian reform of 1582.

use core::fmt;

use lamport_clock::fork;
use rand_core::TryRng;
use uuid::{Builder, Uuid};

use crate::timeline::{Scale, Timeline};
use crate::{Error, IdGenerator, UnixTime, WallClock};
#[cfg(feature = "std")]
use crate::{StateFile, SystemClock, SystemRng};

pub(crate) const NANOS_PER_TICK: u32 = 100;
pub(crate) const TICKS_BEFORE_1970: i128 = uuid::timestamp::UUID_TICKS_BETWEEN_EPOCHS as i128;
const SEQUENCES: u32 = 1 << 14;

pub(crate) const SCALE: Scale =
    Scale { per_milli: 10_000, range: -TICKS_BEFORE_1970..(1 << 60) - TICKS_BEFORE_1970 };

/// `time` in ticks, rounded down. The seconds are converted apart, to avoid a slow 128-bit division.
#[inline]
pub(crate) fn ticks_since_1970(time: UnixTime) -> i128 {
    i128::from(time.as_secs()) * i128::from(1_000_000_000 / NANOS_PER_TICK)
        + i128::from(time.subsec_nanos() / NANOS_PER_TICK)
}

/// Makes version 1 UUIDs. Their times rise, but they do not sort by them.
pub type V1<
    #[cfg(feature = "std")] R = SystemRng,
    #[cfg(feature = "std")] T = SystemClock,
    #[cfg(not(feature = "std"))] R,
    #[cfg(not(feature = "std"))] T,
> = Gregorian<false, R, T>;

/// Makes version 6 UUIDs: the fields of version 1, arranged so that each id is higher than the one
/// before.
pub type V6<
    #[cfg(feature = "std")] R = SystemRng,
    #[cfg(feature = "std")] T = SystemClock,
    #[cfg(not(feature = "std"))] R,
    #[cfg(not(feature = "std"))] T,
> = Gregorian<true, R, T>;

/// The generator behind [`V1`] and [`V6`].
///
/// Each id gets a later tick than the one before, also when the clock stands still or steps back.
/// So beyond 10 million ids a second, their time runs ahead of the clock. An id can hold the years
/// 1582 to 5236.
///
/// Unless it is [given a node](Self::with_node), each id has a new random clock sequence and node.
/// That node has the multicast bit set, so it is no network card's address.
pub struct Gregorian<const SORTED: bool, R, T> {
    rng: R,
    clock: T,
    timeline: Timeline,
    given: Option<GivenNode>,
}

struct GivenNode {
    node: [u8; 6],
    sequence: u16,
    /// The fork epoch in which the sequence was drawn.
    epoch: usize,
}

#[cfg(feature = "std")]
impl<const SORTED: bool> Gregorian<SORTED, SystemRng, SystemClock> {
    /// A generator on the default source and clock.
    pub const fn new() -> Self {
        Self::from_rng(SystemRng::new())
    }
}

#[cfg(feature = "std")]
impl<const SORTED: bool> Default for Gregorian<SORTED, SystemRng, SystemClock> {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(feature = "std")]
impl<const SORTED: bool, R: TryRng> Gregorian<SORTED, R, SystemClock> {
    /// A generator on `rng` and the default clock.
    pub const fn from_rng(rng: R) -> Self {
        Self::from_parts(rng, SystemClock)
    }
}

impl<const SORTED: bool, R: TryRng, T: WallClock> Gregorian<SORTED, R, T> {
    /// A generator on `rng` and `clock`.
    pub const fn from_parts(rng: R, clock: T) -> Self {
        Self { rng, clock, timeline: Timeline::new(SCALE), given: None }
    }

    /// Puts `node` in every id.
    ///
    /// Only the 14 random bits of the clock sequence then set two generators on one node apart, so
    /// give them one state file. The sequence is drawn now, so that the child of any later fork can
    /// draw one that differs from it.
    ///
    /// # Errors
    ///
    /// If the random source fails.
    pub fn with_node(mut self, node: [u8; 6]) -> Result<Self, Error<R::Error>> {
        let sequence = (self.rng.try_next_u32().map_err(Error::Random)? % SEQUENCES) as u16;
        self.given = Some(GivenNode { node, sequence, epoch: fork::track() });
        Ok(self)
    }

    /// Keeps the times of its ids above all that were used with `file`.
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

    fn sequence_and_node(&mut self) -> Result<(u16, [u8; 6]), R::Error> {
        let Some(given) = &mut self.given else {
            let [low, high, mut node @ ..] = self.rng.try_next_u64()?.to_le_bytes();
            node[0] |= 1;
            return Ok((u16::from_le_bytes([low, high]), node));
        };
        let epoch = fork::epoch();
        if given.epoch != epoch {
            let step = 1 + self.rng.try_next_u32()? % (SEQUENCES - 1);
            given.sequence = ((u32::from(given.sequence) + step) % SEQUENCES) as u16;
            given.epoch = epoch;
        }
        Ok((given.sequence, given.node))
    }
}

impl<const SORTED: bool, R: TryRng<Error: 'static>, T: WallClock> IdGenerator
    for Gregorian<SORTED, R, T>
{
    type Id = Uuid;
    type Error = Error<R::Error>;

    #[inline]
    fn generate(&mut self) -> Result<Uuid, Self::Error> {
        let position = self.timeline.take(ticks_since_1970(self.clock.now()), 1, || Ok(0))?;
        let ticks = (position + TICKS_BEFORE_1970).cast_unsigned() as u64;
        let (sequence, node) = self.sequence_and_node().map_err(Error::Random)?;
        let layout = if SORTED {
            Builder::from_sorted_gregorian_timestamp
        } else {
            Builder::from_gregorian_timestamp
        };
        Ok(layout(ticks, sequence, &node).into_uuid())
    }
}

impl<const SORTED: bool, R, T> fmt::Debug for Gregorian<SORTED, R, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(if SORTED { "V6" } else { "V1" }).finish_non_exhaustive()
    }
}
