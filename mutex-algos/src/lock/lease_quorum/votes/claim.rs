//! One claim at one voter.

use alloc::boxed::Box;
use core::iter;

use super::table::LockId;
use crate::FencingToken;
use crate::lease_quorum::Nanos;
use crate::named::{Leader, Permits, RequestId, Target, Value};

/// The order of the queue.
pub(super) type Key = (u64, RequestId);

/// A voter has one for each held lock, so it is kept small.
#[derive(Debug, Clone)]
pub(super) struct Claim {
    pub(super) request: RequestId,
    pub(super) stamp: u64,
    pub(super) mode: Mode,
    pub(super) lock: LockId,
    pub(super) extra: Option<Box<Extra>>,
    pub(super) state: State,
    pub(super) yields: u32,
    /// That of its vote, or in which it has entered.
    pub(super) slot: u16,
    /// That of its vote.
    pub(super) ceiling: FencingToken,
    /// It is from an earlier session, and has not been stated in the present one. Its client is told nothing.
    pub(super) is_stale: bool,
    pub(super) accepts_proxy: bool,
}

/// What few claims have.
#[derive(Debug, Clone)]
pub(super) struct Extra {
    /// The locks of a multi-lock after the first.
    pub(super) locks: Box<[LockId]>,
    /// A leader's value, and its version.
    pub(super) value: Option<(Value, u64)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Mode {
    Exclusive,
    Shared,
    Permit(Permits),
}

/// What a vote or a holder takes up of a lock. Only a semaphore has a slot other than 0.
pub(super) type Place = (Mode, u16);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum State {
    Queued {
        wanted: FencingToken,
        wish: Option<u16>,
    },
    Voted {
        wanted: FencingToken,
    },
    Inquired {
        /// From then on the vote has less than half a lease left, so by rule 3 no waiter can enter with it.
        elects_until: Nanos,
    },
    Holding {
        token: FencingToken,
        /// When it entered. That may be before this clock's origin, so it wraps.
        since: Nanos,
        /// It has been answered.
        is_confirmed: bool,
    },
}

impl Claim {
    pub(super) fn key(&self) -> Key {
        (self.stamp, self.request)
    }

    pub(super) fn place(&self) -> Place {
        (self.mode, self.slot)
    }

    pub(super) fn locks(&self) -> impl Iterator<Item = LockId> {
        let others = self.extra.as_ref().map_or(&[][..], |extra| &extra.locks);
        iter::once(self.lock).chain(others.iter().copied())
    }

    pub(super) fn is_queued(&self) -> bool {
        matches!(self.state, State::Queued { .. })
    }

    pub(super) fn is_unconfirmed(&self) -> bool {
        matches!(self.state, State::Holding { is_confirmed: false, .. })
    }

    pub(super) fn token(&self) -> Option<FencingToken> {
        if let State::Holding { token, .. } = self.state { Some(token) } else { None }
    }

    pub(super) fn value(&self) -> Option<&(Value, u64)> {
        self.extra.as_ref()?.value.as_ref()
    }

    pub(super) fn set_value(&mut self, target: &Target, version: u64) {
        if let Some(extra) = &mut self.extra {
            extra.value = target.value().map(|value| (value.clone(), version));
        }
    }

    pub(super) fn leader(&self) -> Option<Leader> {
        let (token, (value, version)) = self.token().zip(self.value())?;
        Some(Leader { token, value: value.clone(), version: *version })
    }

    /// Whether a waiter with this key must wait for it, rather than have it yield.
    pub(super) fn is_ahead_of(&self, key: Key) -> bool {
        self.token().is_some() || self.key() < key
    }
}

impl Mode {
    pub(super) fn of(target: &Target) -> Self {
        match *target {
            Target::Read(_) => Self::Shared,
            Target::Permit(_, permits) => Self::Permit(permits),
            _ => Self::Exclusive,
        }
    }

    pub(super) fn permits(self) -> Option<Permits> {
        if let Self::Permit(permits) = self { Some(permits) } else { None }
    }
}
