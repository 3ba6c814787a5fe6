//! Points in time, and where generators read them.

use core::time::Duration;

const NANOS_PER_SECOND: u32 = 1_000_000_000;

/// Where a generator reads the time. It may stand still or step back.
///
/// A function is one if it returns a `SystemTime`, or a [`Duration`] since 1970.
pub trait TimeSource {
    /// The time now.
    fn now(&self) -> UnixTime;
}

impl<F: Fn() -> T, T: Into<UnixTime>> TimeSource for F {
    #[inline]
    fn now(&self) -> UnixTime {
        self().into()
    }
}

/// A time before or after the start of 1970, in UTC without leap seconds.
///
/// Unlike `SystemTime`, it holds the time of every UUID on every platform, and needs no `std`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct UnixTime {
    seconds: i64,
    nanos: u32,
}

impl UnixTime {
    /// So many nanoseconds after 1970 began. It saturates at 2^63 seconds either way.
    pub fn from_nanos(nanos: i128) -> Self {
        let second = i128::from(NANOS_PER_SECOND);
        let seconds = nanos.div_euclid(second).clamp(i64::MIN.into(), i64::MAX.into());
        Self { seconds: seconds as i64, nanos: nanos.rem_euclid(second).unsigned_abs() as u32 }
    }

    /// The nanoseconds since 1970 began.
    #[inline]
    pub fn as_nanos(self) -> i128 {
        self.in_units(1)
    }

    /// The milliseconds since 1970 began, rounded down.
    #[inline]
    pub fn as_millis(self) -> i128 {
        self.in_units(1_000_000)
    }

    /// The seconds since 1970 began, rounded down.
    pub const fn seconds(self) -> i64 {
        self.seconds
    }

    /// The nanoseconds past [`seconds`](Self::seconds).
    pub const fn subsec_nanos(self) -> u32 {
        self.nanos
    }

    /// In units of `nanos`, which must divide a second. It avoids a slow 128-bit division.
    #[inline]
    pub(crate) fn in_units(self, nanos: u32) -> i128 {
        i128::from(self.seconds) * i128::from(NANOS_PER_SECOND / nanos)
            + i128::from(self.nanos / nanos)
    }
}

/// So long after 1970 began.
impl From<Duration> for UnixTime {
    #[inline]
    fn from(time: Duration) -> Self {
        Self { seconds: time.as_secs().try_into().unwrap_or(i64::MAX), nanos: time.subsec_nanos() }
    }
}

#[cfg(feature = "std")]
impl From<std::time::SystemTime> for UnixTime {
    #[inline]
    fn from(time: std::time::SystemTime) -> Self {
        match time.duration_since(std::time::UNIX_EPOCH) {
            Ok(after) => after.into(),
            Err(before) => Self::from_nanos(-Self::from(before.duration()).as_nanos()),
        }
    }
}

/// As its nanoseconds.
#[cfg(feature = "serde")]
impl serde::Serialize for UnixTime {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_i128(self.as_nanos())
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for UnixTime {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        i128::deserialize(deserializer).map(Self::from_nanos)
    }
}
