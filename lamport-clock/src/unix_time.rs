//! A point in wall time, with or without `std`.

use core::time::Duration;

use crate::Error;

const NANOS_PER_SECOND: u32 = 1_000_000_000;

/// A time before or after the start of 1970, in UTC without leap seconds.
///
/// Unlike `SystemTime`, it holds the time of every UUID on every platform, and needs no `std`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct UnixTime {
    seconds: i64,
    #[cfg_attr(feature = "serde", serde(deserialize_with = "within_a_second"))]
    nanos: u32,
}

impl UnixTime {
    #[cfg(all(feature = "std", target_os = "linux"))]
    #[inline]
    pub(crate) const fn new(seconds: i64, nanos: u32) -> Self {
        Self { seconds, nanos }
    }

    /// The time `nanos` nanoseconds after 1970 began. It saturates at 2^63 seconds either way.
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
    #[inline]
    pub const fn as_secs(self) -> i64 {
        self.seconds
    }

    /// The nanoseconds past [`as_secs`](Self::as_secs).
    #[inline]
    pub const fn subsec_nanos(self) -> u32 {
        self.nanos
    }

    /// The same time, if this platform's `SystemTime` can hold it.
    #[cfg(feature = "std")]
    pub fn to_system_time(self) -> Option<std::time::SystemTime> {
        let (epoch, whole) =
            (std::time::UNIX_EPOCH, Duration::from_secs(self.seconds.unsigned_abs()));
        let second =
            if self.seconds < 0 { epoch.checked_sub(whole) } else { epoch.checked_add(whole) };
        second?.checked_add(Duration::from_nanos(self.nanos.into()))
    }

    /// As the counter of a hybrid clock. A time before 1970 counts as zero.
    #[inline]
    pub(crate) fn as_counter(self) -> Result<u64, Error> {
        let Ok(seconds) = u64::try_from(self.seconds) else { return Ok(0) };
        let whole = seconds.checked_mul(NANOS_PER_SECOND.into());
        whole.and_then(|whole| whole.checked_add(self.nanos.into())).ok_or(Error::Overflow)
    }

    /// In units of `nanos`, which must divide a second. This avoids a slow 128-bit division.
    #[inline]
    fn in_units(self, nanos: u32) -> i128 {
        i128::from(self.seconds) * i128::from(NANOS_PER_SECOND / nanos)
            + i128::from(self.nanos / nanos)
    }
}

/// Takes the duration as the time since 1970 began.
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

#[cfg(feature = "serde")]
fn within_a_second<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match serde::Deserialize::deserialize(deserializer)? {
        nanos @ ..NANOS_PER_SECOND => Ok(nanos),
        _ => Err(serde::de::Error::custom("`nanos` must be less than a second")),
    }
}
