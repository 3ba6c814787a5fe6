//! Lamport's rules on one atomic word.
//!
//! Relaxed ordering is enough. All updates of one atomic fall in a single order that agrees with
//! happens-before, and the clock publishes no other memory.

mod hybrid;
#[cfg(test)]
mod model;

#[cfg(not(test))]
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

pub use self::hybrid::SharedHybridClock;
#[cfg(test)]
use self::model::AtomicU64;
use crate::lamport::{after_event, after_receipt};
use crate::{Clock, Counter, DEFAULT_MAX_JUMP, Error, Timestamp};

/// A lock-free Lamport clock that threads share by reference.
///
/// It gives the stamps and errors of a [`LamportClock`](crate::LamportClock) that takes the calls
/// one at a time. It orders stamps only: a tick does not synchronise other memory.
///
/// Both `SharedClock` and `&SharedClock` are a [`Clock`]; from an `Arc`, pass `&*clock`.
///
/// ```
/// use lamport_clock::SharedClock;
///
/// static CLOCK: SharedClock<u8> = SharedClock::new(1);
///
/// let other = std::thread::spawn(|| CLOCK.tick());
/// assert_ne!(CLOCK.tick()?, other.join().unwrap()?);
/// # Ok::<(), lamport_clock::Error>(())
/// ```
#[derive(Debug)]
pub struct SharedClock<N> {
    node: N,
    counter: AtomicU64,
    max_jump: u64,
}

impl<N> SharedClock<N> {
    /// A clock whose first tick has counter 1.
    pub const fn new(node: N) -> Self {
        Self::resume(node, 0)
    }

    /// A clock whose stamps are all above `counter`.
    pub const fn resume(node: N, counter: u64) -> Self {
        Self { node, counter: AtomicU64::new(counter), max_jump: DEFAULT_MAX_JUMP }
    }

    /// Refuses a remote stamp more than `max_jump` above this clock's counter, in place of
    /// [`DEFAULT_MAX_JUMP`]. With `u64::MAX` there is no bound.
    #[must_use]
    pub const fn with_max_jump(mut self, max_jump: u64) -> Self {
        self.max_jump = max_jump;
        self
    }

    /// The node id in this clock's stamps.
    pub const fn node(&self) -> &N {
        &self.node
    }

    /// The counter of the latest stamp: once every thread has stopped, the value to
    /// [resume](Self::resume) from.
    pub fn counter(&self) -> u64 {
        self.counter.load(Relaxed)
    }
}

impl<N: Clone> SharedClock<N> {
    /// Stamps a local event, or the sending of a message.
    ///
    /// # Errors
    ///
    /// As [`Clock::tick`].
    pub fn tick(&self) -> Result<Timestamp<N>, Error> {
        self.advance(after_event)
    }

    /// Stamps the receipt of a message that carries the stamp `remote`.
    ///
    /// # Errors
    ///
    /// As [`Clock::observe`].
    pub fn observe(&self, remote: &Timestamp<N>) -> Result<Timestamp<N>, Error> {
        self.advance(|counter| after_receipt(counter, remote.counter(), self.max_jump))
    }

    // Not `fetch_add`, which would wrap at the maximum and let another thread see the low value.
    #[inline]
    fn advance(&self, rule: impl Fn(u64) -> Result<u64, Error>) -> Result<Timestamp<N>, Error> {
        let mut counter = self.counter.load(Relaxed);
        loop {
            let next = rule(counter)?;
            match self.counter.compare_exchange_weak(counter, next, Relaxed, Relaxed) {
                Ok(_) => return Ok(Timestamp::new(next, self.node.clone())),
                Err(newer) => counter = newer,
            }
        }
    }
}

macro_rules! as_clock {
    ($($clock:ty),*) => {$(
        impl<N: Clone> Clock for $clock {
            type Node = N;

            fn tick(&mut self) -> Result<Timestamp<N>, Error> {
                SharedClock::tick(self)
            }

            fn observe(&mut self, remote: &Timestamp<N>) -> Result<Timestamp<N>, Error> {
                SharedClock::observe(self, remote)
            }
        }

        impl<N> Counter for $clock {
            fn counter(&self) -> u64 {
                self.counter.load(Relaxed)
            }

            fn advance_to(&mut self, counter: u64) {
                self.counter.fetch_max(counter, Relaxed);
            }
        }
    )*};
}

as_clock!(SharedClock<N>, &SharedClock<N>);
