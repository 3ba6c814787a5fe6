//! The time that one generator has reserved in a state file, whose mark is in Unix nanoseconds.
//!
//! 1. A reservation ends a second after the clock's time, or just after the ids that are asked for
//!    if that is later. So quick restarts do not each push the time a second further ahead.
//! 2. A generator that stops gives back the time after its last millisecond. If the mark had pushed
//!    it ahead of the clock, it hands on the rest of that millisecond too.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use lamport_clock::Reservation;

use crate::{StateError, StateFile};

const MILLI: u64 = 1_000_000;
const AHEAD: u64 = 1000 * MILLI;

/// A position counts from 1970, with `per_milli` positions in each millisecond.
pub(crate) struct ReservedTime {
    reservation: Reservation<StateFile>,
    per_milli: u128,
    was_pushed: AtomicBool,
}

impl ReservedTime {
    pub(crate) const fn new(file: StateFile, per_milli: u128) -> Self {
        Self { reservation: Reservation::new(file), per_milli, was_pushed: AtomicBool::new(false) }
    }

    /// The first position that is not reserved, or 0 if this process has reserved nothing.
    #[inline]
    pub(crate) fn end(&self) -> u128 {
        u128::from(self.reservation.end() / MILLI) * self.per_milli
    }

    /// Rule 1: replaces the range that ends at `old_end` with one that includes `wanted`, and has at
    /// least a millisecond. `skip_to` gets its start. Returns whether the file can hold such a range.
    pub(crate) fn renew(
        &self,
        old_end: u128,
        now: u128,
        wanted: u128,
        skip_to: impl FnOnce(u128),
    ) -> Result<bool, StateError> {
        let [old_end, now, wanted] = [old_end, now, wanted].map(|it| self.start_of_milli(it));
        let mut fits = true;
        let new_end = |mark: u64| {
            let last = mark.max(wanted).checked_next_multiple_of(MILLI);
            let end = last.and_then(|last| last.checked_add(MILLI)).zip(now.checked_add(AHEAD));
            fits = end.is_some();
            end.map_or(mark, |(least, usual)| least.max(usual))
        };
        // An end in the middle of a millisecond has been rounded down.
        self.reservation.renew(old_end.saturating_add(MILLI - 1), new_end, |mark| {
            self.was_pushed.store(mark > now, Relaxed);
            skip_to((u128::from(mark) * self.per_milli).div_ceil(MILLI.into()));
        })?;
        Ok(fits)
    }

    /// Rule 2.
    pub(crate) fn give_back(&mut self, unused: u128) {
        let step = if *self.was_pushed.get_mut() { 1 } else { self.per_milli };
        let mark = (unused.next_multiple_of(step) * u128::from(MILLI)).div_ceil(self.per_milli);
        self.reservation.give_back(mark.try_into().unwrap_or(u64::MAX));
    }

    fn start_of_milli(&self, position: u128) -> u64 {
        (position / self.per_milli * u128::from(MILLI)).try_into().unwrap_or(u64::MAX)
    }
}
