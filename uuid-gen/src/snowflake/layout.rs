//! How the 63 bits of an id are divided.

use core::ops::Range;
use core::time::Duration;

use crate::UnixTime;

/// The fields of an id, from the highest bit: milliseconds since an epoch, the worker's number, and a
/// counter. All workers that make ids for one purpose must have the same layout.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Layout {
    epoch_millis: u64,
    worker_bits: u32,
    pub(super) counter_bits: u32,
}

/// The fields of one id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Fields {
    /// The start of its millisecond.
    pub time: UnixTime,
    /// The number of the worker that made it.
    pub worker: u64,
    /// How many ids that worker had made before in that millisecond, at most.
    pub counter: u64,
}

/// Why there is no layout or generator with these numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LayoutError {
    /// Too few bits are left for the time.
    #[error(
        "the worker and the counter have at most 28 bits together, which leaves a year of time"
    )]
    TooManyBits,
    /// The epoch is before 1970, or after 2499.
    #[error("the epoch must be in the years 1970 to 2499")]
    Epoch,
    /// The lease is for a number that the layout cannot hold.
    #[error("worker {worker} does not fit in a layout for {workers} workers")]
    Worker {
        /// The number of the lease.
        worker: u64,
        /// How many numbers the layout has.
        workers: u64,
    },
}

impl Layout {
    /// 1,024 workers with 4,096 ids a millisecond each, from the start of 2026 to the year 2095.
    pub const DEFAULT: Self =
        Self { epoch_millis: 1_767_225_600_000, worker_bits: 10, counter_bits: 12 };

    /// A layout whose time counts from `epoch`, in the bits that the other two fields leave.
    ///
    /// # Errors
    ///
    /// [`LayoutError::TooManyBits`] or [`LayoutError::Epoch`].
    pub fn new(
        epoch: impl Into<UnixTime>,
        worker_bits: u32,
        counter_bits: u32,
    ) -> Result<Self, LayoutError> {
        const YEAR_2500: u64 = 16_725_225_600_000;
        if worker_bits.saturating_add(counter_bits) > 28 {
            return Err(LayoutError::TooManyBits);
        }
        let epoch = u64::try_from(epoch.into().as_millis()).ok().filter(|&it| it < YEAR_2500);
        Ok(Self { epoch_millis: epoch.ok_or(LayoutError::Epoch)?, worker_bits, counter_bits })
    }

    /// How many worker numbers there are.
    pub const fn workers(self) -> u64 {
        1 << self.worker_bits
    }

    /// The fields of `id`.
    pub fn decode(self, id: u64) -> Fields {
        let millis = self.epoch_millis.saturating_add(id >> (self.worker_bits + self.counter_bits));
        Fields {
            time: Duration::from_millis(millis).into(),
            worker: (id >> self.counter_bits) % self.workers(),
            counter: id % (1 << self.counter_bits),
        }
    }

    /// The Unix milliseconds that an id can hold.
    pub(super) const fn millis(self) -> Range<u64> {
        self.epoch_millis..self.epoch_millis + (1 << (63 - self.worker_bits - self.counter_bits))
    }

    #[inline]
    pub(super) const fn encode(self, millis: u64, worker: u64, counter: u64) -> u64 {
        ((millis - self.epoch_millis) << self.worker_bits | worker) << self.counter_bits | counter
    }
}

impl Default for Layout {
    fn default() -> Self {
        Self::DEFAULT
    }
}
