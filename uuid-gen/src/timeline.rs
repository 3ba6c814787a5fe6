//! Monotonic positions in time, whatever the clock does. A position is the part of an id that orders
//! it: a tick in versions 1 and 6, and the millisecond with its counter in version 7.

use core::ops::Range;

use crate::Error;
#[cfg(feature = "std")]
use crate::{StateFile, reserved_time::ReservedTime};

/// How a kind of id counts time. Position 0 is the start of 1970.
pub(crate) struct Scale {
    /// No call takes more positions than this, so the shortest reservation holds them.
    #[cfg_attr(not(feature = "std"), expect(dead_code))]
    pub(crate) per_milli: u128,
    pub(crate) range: Range<i128>,
}

/// Hands out each position at most once, in order:
///
/// 1. If the clock has passed every used position, the next position is the clock's.
/// 2. Otherwise it is the lowest unused one.
/// 3. With a state file, it is also within the reserved time.
pub(crate) struct Timeline {
    scale: Scale,
    next: i128,
    #[cfg(feature = "std")]
    reserved: Option<ReservedTime>,
}

impl Timeline {
    pub(crate) const fn new(scale: Scale) -> Self {
        Self {
            next: scale.range.start,
            scale,
            #[cfg(feature = "std")]
            reserved: None,
        }
    }

    /// The lowest unused position.
    pub(crate) const fn next(&self) -> i128 {
        self.next
    }

    /// Makes the position that was just taken unused again.
    pub(crate) const fn put_back(&mut self) {
        self.next -= 1;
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
        let first = match &self.reserved {
            Some(reserved) if since_1970(first) + since_1970(count) > reserved.end() => {
                self.renew(now, first..first + count)?
            }
            _ => first,
        };
        self.next = first + count;
        if self.next > self.scale.range.end { Err(Error::TimeOutOfRange) } else { Ok(first) }
    }
}

#[cfg(feature = "std")]
impl Timeline {
    pub(crate) fn set_state_file(&mut self, file: StateFile) {
        self.reserved = Some(ReservedTime::new(file, self.scale.per_milli));
    }

    pub(crate) const fn has_state_file(&self) -> bool {
        self.reserved.is_some()
    }

    /// Reserves as many positions as `wanted` has, at or after its start, and returns the first.
    #[cold]
    fn renew<E>(&mut self, now: i128, wanted: Range<i128>) -> Result<i128, Error<E>> {
        let Some(reserved) = &self.reserved else { return Ok(wanted.start) };
        // Also on an error, since the positions below may be another generator's.
        let skip_to = |start: u128| self.next = self.next.max(start.cast_signed());
        let fits =
            reserved.renew(reserved.end(), since_1970(now), since_1970(wanted.end - 1), skip_to)?;
        if fits { Ok(wanted.start.max(self.next)) } else { Err(Error::TimeOutOfRange) }
    }
}

#[cfg(feature = "std")]
impl Drop for Timeline {
    #[inline]
    fn drop(&mut self) {
        if let Some(reserved) = &mut self.reserved {
            reserved.give_back(since_1970(self.next));
        }
    }
}

/// No reservation covers a time before 1970.
#[cfg(feature = "std")]
#[inline]
fn since_1970(position: i128) -> u128 {
    position.try_into().unwrap_or(0)
}
