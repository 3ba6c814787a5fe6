//! The operating system's clocks.

use std::time::{Duration, SystemTime};

use protocol_core::Now;

/// The wall-clock and monotonic time, as the drivers give it to machines.
pub fn now() -> Now {
    #[cfg(feature = "simulation")]
    if let Some(world) = crate::simulation::world() {
        return world.now();
    }
    Now { wall: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(), monotonic: monotonic() }
}

/// The monotonic time that machines are given. On Linux, unlike `Instant`, it counts a suspend, and
/// all processes of one computer share it. Elsewhere it counts from its first use in this process.
pub fn monotonic() -> Duration {
    #[cfg(feature = "simulation")]
    if let Some(world) = crate::simulation::world() {
        return world.now().monotonic;
    }
    system_monotonic()
}

#[cfg(target_os = "linux")]
fn system_monotonic() -> Duration {
    use rustix::time::{ClockId, clock_gettime};
    clock_gettime(ClockId::Boottime).try_into().unwrap_or(Duration::MAX)
}

#[cfg(not(target_os = "linux"))]
fn system_monotonic() -> Duration {
    use std::sync::LazyLock;
    use std::time::Instant;
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed()
}
