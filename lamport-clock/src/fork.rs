//! Fork detection, for state that two processes must not share, such as a reservation or a seed.
//!
//! The *epoch* is a number that rises whenever this process's memory may have been copied. It is
//! never 0, so 0 can mean "not set". Without `std` it is always 1.

#[cfg(feature = "std")]
mod guard;

#[cfg(feature = "std")]
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

#[cfg(feature = "std")]
pub(crate) use self::guard::ForkGuard;
#[cfg(feature = "std")]
use crate::sys::{self, Handler};

#[cfg(feature = "std")]
static EPOCH: AtomicUsize = AtomicUsize::new(1);

/// Makes later forks raise the epoch in the child, and returns the epoch to keep beside the state.
pub fn track() -> usize {
    #[cfg(feature = "std")]
    {
        extern "C" fn in_child() {
            raise_epoch();
        }
        static HANDLERS: Handlers = Handlers::new([None, None, Some(in_child)]);
        HANDLERS.install();
    }
    epoch()
}

/// The current epoch. State that was kept with another epoch may also exist in another process.
#[inline]
pub fn epoch() -> usize {
    #[cfg(feature = "std")]
    return EPOCH.load(Ordering::Relaxed);
    #[cfg(not(feature = "std"))]
    1
}

/// Reports a copy that no fork handler sees, such as a restored snapshot.
#[cfg(feature = "std")]
pub fn raise_epoch() {
    EPOCH.fetch_add(1, Ordering::Relaxed);
}

/// The functions that run before a `fork`, and after it in the parent and the child.
///
/// The child may hold locks whose owners are gone, so a handler that takes one can hang.
#[cfg(feature = "std")]
struct Handlers {
    functions: [Option<Handler>; 3],
    is_installed: AtomicBool,
}

#[cfg(feature = "std")]
impl Handlers {
    const fn new(functions: [Option<Handler>; 3]) -> Self {
        Self { functions, is_installed: AtomicBool::new(false) }
    }

    /// Registers the handlers for every later fork. Racing threads may each register them, so they
    /// must tolerate running twice. A `Once` is no way out: a fork inside it would hang the child.
    fn install(&self) {
        if !self.is_installed.load(Ordering::SeqCst) {
            sys::on_fork(self.functions);
            self.is_installed.store(true, Ordering::SeqCst);
        }
    }
}
