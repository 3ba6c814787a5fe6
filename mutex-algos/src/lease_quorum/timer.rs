//! What a member waits for.

use core::fmt;

use crate::named::{Name, Ticket};

/// A timer of a [`Member`](super::Member).
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timer(pub(super) Purpose);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Purpose {
    Refresh(Ticket),
    Expiry(Name),
    EndOfSilence,
}

impl Timer {
    pub(super) fn claim(ticket: Ticket) -> Self {
        Self(Purpose::Refresh(ticket))
    }

    pub(super) fn lock(name: &Name) -> Self {
        Self(Purpose::Expiry(name.clone()))
    }

    pub(super) fn silence() -> Self {
        Self(Purpose::EndOfSilence)
    }
}

impl fmt::Debug for Timer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
