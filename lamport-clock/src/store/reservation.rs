//! A range of counters that one clock or generator has reserved in a store.
//!
//! 1. A reservation starts at the mark, and raises the mark before any of its counters is used.
//! 2. A fork ends it for the child.
//! 3. The unused part is given back, unless a later reservation has raised the mark.

use core::ops::Range;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU64, AtomicUsize};

use crate::{Store, fork};

/// A range of counters that no other user of a [`Store`] gets. Threads share it by reference.
///
/// [`Durable`](crate::Durable) and the generators of `rota-uuid-gen` are built on it. To use a
/// counter, read [`end`](Self::end), then take the counter, and [`renew`](Self::renew) unless it is
/// below that end.
#[derive(Debug)]
pub struct Reservation<S> {
    store: S,
    start: AtomicU64,
    end: AtomicU64,
    /// The fork epoch in which the range was reserved.
    epoch: AtomicUsize,
    /// The fork epoch of the thread that is renewing, or 0. A mutex that is held at a fork would
    /// hang the child.
    renewer: AtomicUsize,
}

impl<S: Store> Reservation<S> {
    /// An empty reservation, which must be renewed before its first use.
    pub const fn new(store: S) -> Self {
        let (start, end) = (AtomicU64::new(0), AtomicU64::new(0));
        Self { store, start, end, epoch: AtomicUsize::new(0), renewer: AtomicUsize::new(0) }
    }

    /// The first counter that is not reserved, or 0 if this process has reserved nothing.
    #[inline]
    pub fn end(&self) -> u64 {
        if self.epoch.load(Acquire) == fork::epoch() { self.end.load(Acquire) } else { 0 }
    }

    /// Replaces the range that ends at `old_end` with one from the mark to `new_end(mark)`, and
    /// returns it. If another thread has replaced it meanwhile, this returns an empty range.
    ///
    /// `skip_to` gets the new start before any thread can see the new end. It must move the
    /// counter there, since those below may belong to others.
    ///
    /// # Errors
    ///
    /// If the store fails. The old range then stays.
    pub fn renew(
        &self,
        old_end: u64,
        new_end: impl FnOnce(u64) -> u64,
        skip_to: impl FnOnce(u64),
    ) -> Result<Range<u64>, S::Error> {
        let turn = Turn::wait(&self.renewer);
        let mut range = 0..0;
        if self.end() <= old_end {
            self.store.update(|mark| {
                range = mark..new_end(mark).max(mark);
                range.end
            })?;
            skip_to(range.start);
            self.start.store(range.start, Relaxed);
            self.end.store(range.end, Release);
            self.epoch.store(turn.epoch, Release);
        }
        Ok(range)
    }

    /// Gives back the counters from `unused` on. If the store fails, they are only wasted.
    pub fn give_back(&mut self, unused: u64) {
        let (unused, end) = (unused.max(*self.start.get_mut()), self.end());
        if unused < end {
            *self.end.get_mut() = 0;
            let _ = self.store.update(|mark| if mark == end { unused } else { mark });
        }
    }
}

/// One thread's turn to renew. Without turns, each thread would reserve a range and skip the last.
struct Turn<'a> {
    renewer: &'a AtomicUsize,
    epoch: usize,
}

impl<'a> Turn<'a> {
    fn wait(renewer: &'a AtomicUsize) -> Self {
        loop {
            let epoch = fork::track();
            if renewer.swap(epoch, Acquire) != epoch {
                return Self { renewer, epoch };
            }
            #[cfg(feature = "std")]
            std::thread::sleep(core::time::Duration::from_micros(100));
            core::hint::spin_loop();
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.renewer.store(0, Release);
    }
}
