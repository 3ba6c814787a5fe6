//! The clock by which leases end. It counts elapsed time, whatever any wall clock does.
//!
//! 1. The group has a *steady* time. The leader advances it by its monotonic clock, and sends it with
//!    each call. A follower counts on from the moment of arrival, so it is never ahead, and no
//!    failover shortens a lease.
//! 2. The *lease time* is the steady time plus an offset, which is replicated state. Clients see the
//!    ends of leases as dates, so the leader keeps it within a second of its wall clock. To do so it
//!    logs a new offset, and that entry moves the end of every lease by as much.
//! 3. If none of a new leader's voters has run since the last leader did, nobody has measured the
//!    gap. The earliest of their wall clocks then gives the lease time.

use std::sync::Mutex;
use std::time::Duration;

use protocol_core::Now;
use serde::{Deserialize, Serialize};

use super::format::Term;
use crate::tasks::locked;

const TOLERANCE: Duration = Duration::from_secs(1);

/// A signed number of nanoseconds.
pub(super) type Offset = i128;

/// The replicated part of the clock.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Setting {
    pub(super) offset: Offset,
    /// The lease time of the last entry that had one.
    pub(super) time: Duration,
}

/// What one member tells another of the time.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Reading {
    /// The steady time, and the term of the leader from whom it came.
    Steady(Offset, Term),
    /// The sender has no steady time, and this is its wall clock.
    Wall(Duration),
}

#[derive(Default)]
pub(crate) struct LeaseClock(Mutex<State>);

#[derive(Default)]
struct State {
    /// How far the steady time is ahead of the monotonic clock, and from whom that came.
    steady: Option<(Offset, Term)>,
    /// How far the earliest wall clock of any voter is ahead of the monotonic clock.
    voters_wall: Option<Offset>,
    setting: Setting,
}

impl LeaseClock {
    pub(crate) fn time(&self, now: Now) -> Duration {
        let state = locked(&self.0);
        let ahead = state.steady.map(|(ahead, _)| ahead.saturating_add(state.setting.offset));
        ahead.map_or(now.wall, |ahead| shifted(now.monotonic, ahead))
    }

    pub(super) fn reading(&self, now: Now) -> Reading {
        match locked(&self.0).steady {
            Some((ahead, term)) => {
                Reading::Steady(nanos(now.monotonic).saturating_add(ahead), term)
            }
            None => Reading::Wall(now.wall),
        }
    }

    /// Takes a reading from the leader, or from a voter in an election, that arrived at `monotonic`.
    pub(super) fn note(&self, reading: Reading, monotonic: Duration) {
        let mut state = locked(&self.0);
        match reading {
            Reading::Steady(time, term) if state.steady.is_none_or(|(_, ours)| ours <= term) => {
                state.steady = Some((time.saturating_sub(nanos(monotonic)), term));
            }
            Reading::Steady(..) => {}
            Reading::Wall(wall) => {
                let ahead = nanos(wall) - nanos(monotonic);
                state.voters_wall = Some(state.voters_wall.map_or(ahead, |known| known.min(ahead)));
            }
        }
    }

    pub(super) fn set(&self, setting: Setting) {
        locked(&self.0).setting = setting;
    }

    /// Makes this member the source of the steady time. It must have applied all earlier entries.
    pub(super) fn lead(&self, term: Term, now: Now) {
        let State { steady, voters_wall, setting } = &mut *locked(&self.0);
        let from_wall = || {
            let voters = voters_wall.map_or(now.wall, |ahead| shifted(now.monotonic, ahead));
            let time = voters.min(now.wall).max(setting.time);
            (nanos(time) - nanos(now.monotonic)).saturating_sub(setting.offset)
        };
        *steady = Some((steady.map_or_else(from_wall, |(ahead, _)| ahead), term));
    }

    /// Whether the leader `me` has yet to call [`lead`](Self::lead), or to log a correction.
    pub(super) fn needs_leader(&self, me: u64, now: Now) -> bool {
        let is_led = locked(&self.0).steady.is_some_and(|(_, term)| term.leader == me);
        !is_led || self.correction(now).is_some()
    }

    /// The setting that makes the lease time the wall time, if the two have parted.
    pub(super) fn correction(&self, now: Now) -> Option<Setting> {
        let time = self.time(now);
        let offset = locked(&self.0).setting.offset.saturating_add(nanos(now.wall) - nanos(time));
        (time.abs_diff(now.wall) > TOLERANCE).then_some(Setting { offset, time: now.wall })
    }
}

pub(super) fn shifted(time: Duration, by: Offset) -> Duration {
    Duration::from_nanos_u128(
        nanos(time).saturating_add(by).clamp(0, nanos(Duration::MAX)).cast_unsigned(),
    )
}

fn nanos(time: Duration) -> Offset {
    time.as_nanos().cast_signed()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(monotonic: u64, wall: u64) -> Now {
        Now { monotonic: Duration::from_secs(monotonic), wall: Duration::from_secs(wall) }
    }

    fn term(number: u64) -> Term {
        Term { number, leader: 0 }
    }

    #[test]
    fn a_new_leader_counts_on_from_the_last_whatever_its_wall_clock_says() {
        let (old, new) = (LeaseClock::default(), LeaseClock::default());
        old.lead(term(1), at(5, 1000));
        new.note(old.reading(at(15, 1010)), Duration::from_secs(700));
        new.lead(term(2), at(702, 9999));
        assert_eq!(new.time(at(703, 10_000)).as_secs(), 1013);

        new.set(new.correction(at(703, 10_000)).unwrap());
        assert_eq!(new.time(at(704, 0)).as_secs(), 10_001);
        assert!(new.correction(at(704, 10_001)).is_none());
    }

    #[test]
    fn after_all_have_stopped_the_earliest_wall_clock_counts_but_time_does_not_go_back() {
        for (last_entry, expected) in [(500, 1000), (1020, 1020)] {
            let clock = LeaseClock::default();
            clock.set(Setting { offset: 77, time: Duration::from_secs(last_entry) });
            clock.note(Reading::Wall(Duration::from_secs(1000)), Duration::from_secs(3));
            clock.lead(term(1), at(3, 1060));
            assert_eq!(clock.time(at(3, 1060)).as_secs(), expected);
        }
    }
}
