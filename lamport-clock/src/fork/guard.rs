//! Making a fork wait while a state file is open.
//!
//! A child would inherit the open file, but not the thread that unlocks it. If the parent then
//! ended, the lock would last as long as the child.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::SeqCst;
use core::time::Duration;
use std::thread;

use super::Handlers;

// As in Dekker's algorithm, a guard and a fork each raise their own count and then read the other's,
// so at least one of them sees the other.
static GUARDS: AtomicUsize = AtomicUsize::new(0);
static FORKS: AtomicUsize = AtomicUsize::new(0);

/// Makes every fork wait until it is dropped. The thread that holds it would deadlock if it forked.
pub(crate) struct ForkGuard(());

impl ForkGuard {
    pub(crate) fn new() -> Self {
        static HANDLERS: Handlers =
            Handlers::new([Some(before_fork), Some(in_parent), Some(in_child)]);
        HANDLERS.install();
        loop {
            GUARDS.fetch_add(1, SeqCst);
            let guard = Self(());
            if FORKS.load(SeqCst) == 0 {
                return guard;
            }
            drop(guard);
            wait_for_zero(&FORKS);
        }
    }
}

impl Drop for ForkGuard {
    fn drop(&mut self) {
        GUARDS.fetch_sub(1, SeqCst);
    }
}

extern "C" fn before_fork() {
    FORKS.fetch_add(1, SeqCst);
    wait_for_zero(&GUARDS);
}

extern "C" fn in_parent() {
    FORKS.fetch_sub(1, SeqCst);
}

/// The child has none of the other threads that were counted.
extern "C" fn in_child() {
    FORKS.store(0, SeqCst);
    GUARDS.store(0, SeqCst);
}

fn wait_for_zero(count: &AtomicUsize) {
    while count.load(SeqCst) > 0 {
        thread::sleep(Duration::from_micros(100));
    }
}
