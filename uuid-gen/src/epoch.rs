//! Knowing that this process's memory may have been copied.

#[cfg(feature = "std")]
use core::sync::atomic::{AtomicUsize, Ordering};

#[cfg(feature = "std")]
use crate::sys::ForkHandlers;

/// Rises in the child of a fork, and on [`reseed`]. It is never 0, which can so mean "not yet".
#[cfg(feature = "std")]
static EPOCH: AtomicUsize = AtomicUsize::new(1);

/// Makes every [`SystemRng`](crate::SystemRng), on every thread, take a new seed before its next
/// byte. That covers the free functions and all generators on the default source.
///
/// Call it when a virtual machine or a container is restored from a snapshot. A fork needs no call.
///
/// As after a fork, each generator with a state file skips the time that it has reserved, up to a
/// second, and each with a given node draws a new clock sequence.
#[cfg(feature = "std")]
pub fn reseed() {
    EPOCH.fetch_add(1, Ordering::Relaxed);
}

/// The epoch to store beside state that two processes must not share.
#[cfg(feature = "std")]
pub(crate) fn watch() -> usize {
    extern "C" fn in_child() {
        reseed();
    }
    static HANDLERS: ForkHandlers = ForkHandlers::new(None, None, in_child);
    HANDLERS.install();
    current()
}

/// State that was stored beside any other epoch may have a twin.
#[cfg(feature = "std")]
#[inline]
pub(crate) fn current() -> usize {
    EPOCH.load(Ordering::Relaxed)
}

#[cfg(not(feature = "std"))]
pub(crate) use current as watch;

#[cfg(not(feature = "std"))]
pub(crate) fn current() -> usize {
    1
}
