//! Positions in time that only rise, whatever the clock does.

use core::ops::Range;

use crate::Error;
#[cfg(feature = "std")]
use crate::{StateFile, lease::Lease};

/// How a kind of id counts time. Position 0 is the start of 1970.
pub(crate) struct Scale {
    /// At least 256, so that the shortest lease holds a whole chunk of a batch.
    #[cfg_attr(not(feature = "std"), expect(dead_code))]
    pub(crate) per_milli: i128,
    pub(crate) range: Range<i128>,
}

/// Hands out each position at most once, in order:
///
/// 1. If the clock has passed all that were handed out, the next is the clock's.
/// 2. Otherwise it is the lowest that is left.
/// 3. With a state file, it is within a [`Lease`].
pub(crate) struct Timeline {
    scale: &'static Scale,
    next: i128,
    #[cfg(feature = "std")]
    lease: Option<Lease>,
}

impl Timeline {
    pub(crate) const fn new(scale: &'static Scale) -> Self {
        Self {
            scale,
            next: scale.range.start,
            #[cfg(feature = "std")]
            lease: None,
        }
    }

    /// Takes `count` positions in a row, and gives the first. Under rule 1, `offset` is added.
    #[inline]
    pub(crate) fn take<E>(
        &mut self,
        now: i128,
        count: usize,
        offset: impl FnOnce() -> Result<u32, E>,
    ) -> Result<i128, Error<E>> {
        if !self.scale.range.contains(&now) {
            return Err(Error::TimeOutOfRange);
        }
        let count = count as i128;
        let first = if now >= self.next {
            now + i128::from(offset().map_err(Error::Random)?)
        } else {
            self.next
        };
        #[cfg(feature = "std")]
        let first = match &self.lease {
            // No lease covers a time before 1970.
            Some(lease)
                if first.max(0) + count > i128::from(lease.end()) * self.scale.per_milli =>
            {
                self.renew(lease, now, first..first + count)?
            }
            _ => first,
        };
        // Also on an error, since what lies below a new lease may be another's.
        self.next = first + count;
        if self.next > self.scale.range.end { Err(Error::TimeOutOfRange) } else { Ok(first) }
    }
}

#[cfg(feature = "std")]
impl Timeline {
    pub(crate) fn keep_in(&mut self, file: StateFile) {
        self.lease = Some(Lease::new(file));
    }

    /// Gives the first of as many positions in a new lease, from those `wanted` on.
    #[cold]
    fn renew(
        &self,
        lease: &Lease,
        now: i128,
        wanted: Range<i128>,
    ) -> Result<i128, crate::StateError> {
        let mut first = wanted.start;
        lease.renew(lease.end(), self.millis(now), self.millis(wanted.end - 1), |start| {
            first = first.max(i128::from(start) * self.scale.per_milli);
        })?;
        Ok(first)
    }

    fn millis(&self, position: i128) -> u64 {
        (position / self.scale.per_milli).try_into().unwrap_or(0)
    }
}

#[cfg(feature = "std")]
impl Drop for Timeline {
    #[inline]
    fn drop(&mut self) {
        if let Some(lease) = &self.lease {
            lease.give_back(self.millis(self.next).saturating_add(1));
        }
    }
}
