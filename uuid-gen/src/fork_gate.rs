//! Making a fork wait while a state file is open.
//!
//! A child would inherit the open file, but not the thread that unlocks it. If the parent then
//! ended, the lock would last as long as the child.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::SeqCst;
use core::time::Duration;
use std::thread;

use crate::sys::ForkHandlers;

/// Each side raises its own count, and then reads the other's. So one of them always sees both.
static HOLDERS: AtomicUsize = AtomicUsize::new(0);
static FORKS: AtomicUsize = AtomicUsize::new(0);

/// No thread forks while one of these exists. Its own thread must not try.
pub(crate) struct NoFork(());

impl NoFork {
    pub(crate) fn new() -> Self {
        static HANDLERS: ForkHandlers =
            ForkHandlers::new(Some(before_fork), Some(in_parent), in_child);
        HANDLERS.install();
        loop {
            HOLDERS.fetch_add(1, SeqCst);
            let holder = Self(());
            if FORKS.load(SeqCst) == 0 {
                return holder;
            }
            drop(holder);
            wait_for_zero(&FORKS);
        }
    }
}

impl Drop for NoFork {
    fn drop(&mut self) {
        HOLDERS.fetch_sub(1, SeqCst);
    }
}

extern "C" fn before_fork() {
    FORKS.fetch_add(1, SeqCst);
    wait_for_zero(&HOLDERS);
}

extern "C" fn in_parent() {
    FORKS.fetch_sub(1, SeqCst);
}

/// The threads that were counted are gone.
extern "C" fn in_child() {
    FORKS.store(0, SeqCst);
    HOLDERS.store(0, SeqCst);
}

fn wait_for_zero(count: &AtomicUsize) {
    while count.load(SeqCst) > 0 {
        thread::sleep(Duration::from_micros(100));
    }
}
