//! The source of wall time for hybrid clocks and time-based ids.

use crate::UnixTime;

/// A source of wall time. Its readings may stand still or step back.
///
/// Any function or closure is a `WallClock` if it returns a [`UnixTime`], a `SystemTime`, or a
/// [`Duration`](core::time::Duration) since 1970. Its readings are taken as they are; to hold them
/// against elapsed time, pass them through a [`LeapFilter`](crate::LeapFilter).
///
/// A type that threads share needs `&T: WallClock`, just as `&File` is `Read`. That holds for
/// `SystemClock` and for every `Fn` closure.
pub trait WallClock {
    /// The current time.
    fn now(&mut self) -> UnixTime;

    /// A reading that is at most 1 ms old, and may be cheaper than [`now`](Self::now).
    ///
    /// Version 7 UUIDs use it. A [`HybridClock`](crate::HybridClock) never does.
    #[inline]
    fn recent(&mut self) -> UnixTime {
        self.now()
    }
}

impl<F: FnMut() -> T, T: Into<UnixTime>> WallClock for F {
    #[inline]
    fn now(&mut self) -> UnixTime {
        self().into()
    }
}
