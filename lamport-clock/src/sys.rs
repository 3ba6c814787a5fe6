//! The crate's `unsafe` code: fork handlers, the system's clocks, and the cycle counter.

#![allow(unsafe_code)]

use core::time::Duration;

use crate::UnixTime;

pub(crate) type Handler = extern "C" fn();

/// Registers the functions that run before a `fork`, and after it in the parent and the child.
#[cfg(unix)]
pub(crate) fn on_fork(handlers: [Option<Handler>; 3]) {
    let [before, in_parent, in_child] = handlers.map(|handler| handler.map(|handler| handler as _));
    // SAFETY: the call only stores the pointers, which are to safe functions with the signature that
    // it expects. The C library forgets the handlers of a shared object that is unloaded.
    let status = unsafe { libc::pthread_atfork(before, in_parent, in_child) };
    // Its only failure is a failed allocation, which ends a Rust program anyway.
    assert!(status == 0, "out of memory for a fork handler");
}

#[cfg(not(unix))]
pub(crate) fn on_fork(_: [Option<Handler>; 3]) {}

/// The wall time. `SystemTime` gives the same, but its conversions add a fifth to the cost.
#[cfg(target_os = "linux")]
#[inline]
pub(crate) fn wall_time() -> UnixTime {
    read(libc::CLOCK_REALTIME)
}

#[cfg(not(target_os = "linux"))]
#[inline]
pub(crate) fn wall_time() -> UnixTime {
    std::time::SystemTime::now().into()
}

/// The time since the system started. Unlike `Instant`, it counts a suspend.
#[cfg(target_os = "linux")]
pub(crate) fn elapsed() -> Duration {
    Duration::from_nanos(read(libc::CLOCK_BOOTTIME).as_counter().unwrap_or(u64::MAX))
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn elapsed() -> Duration {
    use std::{sync::LazyLock, time::Instant};
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed()
}

#[cfg(target_os = "linux")]
#[inline]
fn read(clock: libc::clockid_t) -> UnixTime {
    let mut time = core::mem::MaybeUninit::zeroed();
    // SAFETY: the pointer is to a `timespec` that the call may write. Zeroes are a valid `timespec`,
    // so it is initialised whatever the call returns.
    let time = unsafe {
        libc::clock_gettime(clock, time.as_mut_ptr());
        time.assume_init()
    };
    #[allow(
        clippy::useless_conversion,
        clippy::cast_sign_loss,
        reason = "the types vary by target"
    )]
    UnixTime::new(time.tv_sec.into(), time.tv_nsec as u32)
}

#[cfg(target_arch = "x86_64")]
#[inline]
pub(crate) fn cycles() -> u64 {
    // SAFETY: every x86-64 processor has this instruction, and it touches no memory.
    unsafe { core::arch::x86_64::_rdtsc() }
}
