//! A clock whose stamps keep rising across restarts.
//!
//! 1. The clock starts at the store's mark.
//! 2. A stamp leaves only if it is reserved. For one that is not, the mark is first raised past it,
//!    by a *stride*.
//! 3. The stride doubles with each write, up to a limit. So a crash skips little more than its run
//!    has used, and a crash loop does not push a hybrid clock into the future.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use crate::{
    Clock, Counter, Error, Reservation, SharedClock, SharedHybridClock, Store, StoreError,
    Timestamp, WallClock,
};

/// A millisecond of a hybrid clock.
const FIRST_STRIDE: u64 = 1_000_000;
/// Half of [`DEFAULT_MAX_AHEAD`](crate::DEFAULT_MAX_AHEAD), so that peers accept a hybrid clock's
/// first stamps after a crash.
const DEFAULT_MAX_STRIDE: u64 = 250_000_000;

/// A clock with a [`Store`]: no stamp repeats or falls after a restart or a crash.
///
/// It reserves up to 250 million counters at a time, which is 250 ms of a hybrid clock. Only the
/// call that passes a reservation waits for the store. A drop gives back what is unused. Clocks that
/// share a store, as both sides of a fork do, get ranges that do not overlap.
///
/// ```
/// # #[cfg(feature = "std")] {
/// use lamport_clock::{Clock, Durable, LamportClock, StateFile};
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("clock.state");
///
/// for run in 1..=3 {
///     let mut clock = Durable::new(LamportClock::new("zurich"), StateFile::open(&path)?)?;
///     assert_eq!(clock.tick()?.counter(), run);
/// }
/// # }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Around a shared clock, threads share it by reference as well.
#[derive(Debug)]
pub struct Durable<C: Counter, S: Store> {
    clock: C,
    reserved: Reserved<S>,
}

#[derive(Debug)]
struct Reserved<S> {
    range: Reservation<S>,
    stride: AtomicU64,
    max_stride: u64,
}

impl<C: Counter, S: Store> Durable<C, S> {
    /// Moves `clock` past every stamp that was issued with `store`.
    ///
    /// # Errors
    ///
    /// If the store cannot be read.
    pub fn new(mut clock: C, store: S) -> Result<Self, S::Error> {
        let range = Reservation::new(store);
        range.renew(0, |mark| mark, |mark| clock.advance_to(mark.saturating_sub(1)))?;
        let (stride, max_stride) = (AtomicU64::new(FIRST_STRIDE), DEFAULT_MAX_STRIDE);
        Ok(Self { clock, reserved: Reserved { range, stride, max_stride } })
    }

    /// Reserves up to `counters` at a time, in place of 250 million. More means fewer writes, and a
    /// larger skip after a crash.
    #[must_use]
    pub fn with_stride(mut self, counters: u64) -> Self {
        self.reserved.max_stride = counters.max(1);
        self
    }

    /// The counter of the latest stamp.
    pub fn counter(&self) -> u64 {
        self.clock.counter()
    }
}

impl<N, C: Counter, S: Store<Error: Into<StoreError>>> Durable<C, S>
where
    for<'a> &'a C: Clock<Node = N> + Counter,
{
    /// Stamps a local event on a shared clock.
    ///
    /// # Errors
    ///
    /// As [`Clock::tick`].
    #[inline]
    pub fn tick(&self) -> Result<Timestamp<N>, Error> {
        self.reserved.stamp(&mut &self.clock, Clock::tick)
    }

    /// Stamps the receipt of `remote` on a shared clock.
    ///
    /// # Errors
    ///
    /// As [`Clock::observe`].
    #[inline]
    pub fn observe(&self, remote: &Timestamp<N>) -> Result<Timestamp<N>, Error> {
        self.reserved.stamp(&mut &self.clock, |clock| clock.observe(remote))
    }
}

impl<C: Clock + Counter, S: Store<Error: Into<StoreError>>> Clock for Durable<C, S> {
    type Node = C::Node;

    #[inline]
    fn tick(&mut self) -> Result<Timestamp<C::Node>, Error> {
        self.reserved.stamp(&mut self.clock, C::tick)
    }

    #[inline]
    fn observe(&mut self, remote: &Timestamp<C::Node>) -> Result<Timestamp<C::Node>, Error> {
        self.reserved.stamp(&mut self.clock, |clock| clock.observe(remote))
    }
}

// One impl for every shared clock would send type inference round in circles.
macro_rules! as_clock {
    ($clock:ty $(, $wall:ident)?) => {
        impl<N: Clone, $($wall,)? S: Store<Error: Into<StoreError>>> Clock for &Durable<$clock, S>
        where
            $(for<'a> &'a $wall: WallClock)?
        {
            type Node = N;

            fn tick(&mut self) -> Result<Timestamp<N>, Error> {
                self.reserved.stamp(&mut &self.clock, Clock::tick)
            }

            fn observe(&mut self, remote: &Timestamp<N>) -> Result<Timestamp<N>, Error> {
                self.reserved.stamp(&mut &self.clock, |clock| Clock::observe(clock, remote))
            }
        }
    };
}

as_clock!(SharedClock<N>);
as_clock!(SharedHybridClock<N, W>, W);

impl<C: Counter, S: Store> Drop for Durable<C, S> {
    fn drop(&mut self) {
        self.reserved.range.give_back(self.clock.counter().saturating_add(1));
    }
}

impl<S: Store<Error: Into<StoreError>>> Reserved<S> {
    /// Rule 2.
    #[inline]
    fn stamp<C: Clock + Counter>(
        &self,
        clock: &mut C,
        event: impl Fn(&mut C) -> Result<Timestamp<C::Node>, Error>,
    ) -> Result<Timestamp<C::Node>, Error> {
        loop {
            let end = self.range.end();
            let stamp = event(clock)?;
            if stamp.counter() < end || self.reserve(clock, end, stamp.counter())? {
                return Ok(stamp);
            }
        }
    }

    /// Rule 3. Returns whether `counter` is reserved now. If not, the next one will be.
    #[cold]
    fn reserve(&self, clock: &mut impl Counter, end: u64, counter: u64) -> Result<bool, Error> {
        if counter == u64::MAX {
            return Err(Error::Overflow);
        }
        let new_end = |mark: u64| {
            let stride = self.stride.update(Relaxed, Relaxed, |stride| stride.saturating_mul(2));
            mark.max(counter).saturating_add(stride.min(self.max_stride))
        };
        let range = self.range.renew(end, new_end, |mark| clock.advance_to(mark.saturating_sub(1)));
        Ok(range.map_err(|error| Error::Store(error.into()))?.contains(&counter))
    }
}
