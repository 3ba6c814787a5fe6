//! A version 7 generator that is monotonic across threads.

use core::fmt;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use rand_core::TryRng;
use uuid::Uuid;

use crate::reserved_time::ReservedTime;
use crate::system_rng::ThreadRng;
use crate::v7::{CHUNK, COUNTER_BITS, compose, compose_chunk, counter_start};
use crate::{Error, IdGenerator, StateFile, SystemClock, WallClock};

/// The start of the year 2500. Positions up to there fit one atomic word, with room above them.
const END_MILLIS: u64 = 16_725_225_600_000;
const END: u64 = END_MILLIS << COUNTER_BITS;

/// A [`V7`](crate::V7) for any number of threads: if one call happened before another, the later
/// call's id is higher.
///
/// It takes no lock, and draws from each thread's own [`SystemRng`](crate::SystemRng). Its time
/// runs from 1970 to 2499.
///
/// ```
/// let ids = uuid_gen::SharedV7::new();
/// let first = ids.generate()?;
/// let second = std::thread::scope(|scope| scope.spawn(|| ids.generate()).join().unwrap())?;
/// assert!(first < second);
/// # Ok::<(), uuid_gen::Error>(())
/// ```
pub struct SharedV7<T = SystemClock> {
    /// The lowest unused position. All threads agree on the order of one atomic's changes, so
    /// `Relaxed` is enough.
    next: CacheLine<AtomicU64>,
    clock: T,
    reserved: Option<ReservedTime>,
}

/// Gives a contended value its own cache line, to avoid false sharing with read-only fields.
#[repr(align(128))]
struct CacheLine<T>(T);

impl SharedV7 {
    /// A generator with an order of its own, on the default clock.
    pub const fn new() -> Self {
        Self::from_clock(SystemClock)
    }

    /// The generator behind [`v7`](crate::v7()), with one order for the whole process.
    #[inline]
    pub fn global() -> &'static Self {
        static GLOBAL: SharedV7 = SharedV7::new();
        &GLOBAL
    }
}

impl Default for SharedV7 {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> SharedV7<T>
where
    for<'a> &'a T: WallClock,
{
    /// A generator on `clock`, which threads read by reference: [`SystemClock`], or an `Fn` closure.
    pub const fn from_clock(clock: T) -> Self {
        Self { next: CacheLine(AtomicU64::new(0)), clock, reserved: None }
    }

    /// Keeps its ids above all that were made with `file`. Threads wait while it is written.
    #[must_use]
    pub fn with_state(mut self, file: StateFile) -> Self {
        self.reserved = Some(ReservedTime::new(file, 1 << COUNTER_BITS));
        self
    }

    /// Makes the next id.
    ///
    /// # Errors
    ///
    /// If the operating system gives no seed, the time is out of range, or the state file fails.
    #[inline]
    pub fn generate(&self) -> Result<Uuid, Error> {
        let random = ThreadRng.try_next_u64().map_err(Error::Random)?;
        Ok(compose(self.take(1)?.into(), random))
    }

    /// Overwrites `ids` with rising ids. Those of other threads may fall between them.
    ///
    /// # Errors
    ///
    /// As for [`generate`](Self::generate). Part of the slice may then be unchanged.
    pub fn fill(&self, ids: &mut [Uuid]) -> Result<(), Error> {
        for ids in ids.chunks_mut(CHUNK) {
            let first = self.take(ids.len() as u64)?;
            compose_chunk(ids, first.into(), &mut ThreadRng).map_err(Error::Random)?;
        }
        Ok(())
    }

    /// Takes `count` positions in a row, and gives the first.
    #[inline]
    fn take(&self, count: u64) -> Result<u64, Error> {
        let now = (&self.clock).recent().as_millis();
        let now = u64::try_from(now).ok().filter(|&now| now < END_MILLIS);
        let now = now.ok_or(Error::TimeOutOfRange)?;
        loop {
            // Read first: a thread that sees a reservation's end then gets a position past its start.
            let end = self.reserved.as_ref().map_or(END, |it| it.end().min(END.into()) as u64);
            let first = self.next.0.fetch_add(count, Relaxed);
            if first >= now << COUNTER_BITS && first + count <= end {
                return Ok(first);
            }
            self.recover(now, first, count, end)?;
        }
    }

    /// Skips the `count` positions from `first`, which are behind the clock or not reserved, and
    /// makes the next attempt succeed.
    #[cold]
    fn recover(&self, now: u64, first: u64, count: u64, end: u64) -> Result<(), Error> {
        let next = &self.next.0;
        if first < now << COUNTER_BITS {
            let start = counter_start(&mut ThreadRng).map_err(Error::Random)?;
            next.fetch_max(now << COUNTER_BITS | u64::from(start), Relaxed);
        } else if first + count > END || !self.reserve(now, first + count, end)? {
            // However many calls fail, the counter never wraps round.
            next.fetch_min(END, Relaxed);
            return Err(Error::TimeOutOfRange);
        }
        Ok(())
    }

    /// Returns whether the state file can hold `wanted`.
    fn reserve(&self, now: u64, wanted: u64, end: u64) -> Result<bool, Error> {
        let skip_to =
            |start: u128| _ = self.next.0.fetch_max(start.min(END.into()) as u64, Relaxed);
        let renew = |it: &ReservedTime| {
            it.renew(end.into(), (now << COUNTER_BITS).into(), wanted.into(), skip_to)
        };
        Ok(self.reserved.as_ref().map_or(Ok(false), renew)?)
    }
}

impl<T> IdGenerator for SharedV7<T>
where
    for<'a> &'a T: WallClock,
{
    type Id = Uuid;
    type Error = Error;

    #[inline]
    fn generate(&mut self) -> Result<Uuid, Error> {
        Self::generate(self)
    }

    fn fill(&mut self, ids: &mut [Uuid]) -> Result<(), Error> {
        Self::fill(self, ids)
    }
}

impl<T> IdGenerator for &SharedV7<T>
where
    for<'a> &'a T: WallClock,
{
    type Id = Uuid;
    type Error = Error;

    #[inline]
    fn generate(&mut self) -> Result<Uuid, Error> {
        SharedV7::generate(self)
    }

    fn fill(&mut self, ids: &mut [Uuid]) -> Result<(), Error> {
        SharedV7::fill(self, ids)
    }
}

impl<T> Drop for SharedV7<T> {
    fn drop(&mut self) {
        if let Some(reserved) = &mut self.reserved {
            reserved.give_back((*self.next.0.get_mut()).into());
        }
    }
}

impl<T> fmt::Debug for SharedV7<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedV7").finish_non_exhaustive()
    }
}

#[test]
fn a_thread_that_is_late_in_moving_to_its_millisecond_does_not_move_others_back() {
    let ids = SharedV7::from_clock(|| core::time::Duration::from_millis(9));
    let taken = ids.take(1).unwrap();
    ids.recover(8, 0, 1, END).unwrap();
    assert_eq!(ids.next.0.load(Relaxed), taken + 1);
}
