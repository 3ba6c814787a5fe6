//! The timers of a member.

use core::fmt;

use super::votes::ClientId;
use crate::named::{Name, Ticket};

/// A timer of a [`Member`](super::Member).
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timer(pub(super) TimerKind);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum TimerKind {
    Client(ClientTimer),
    Votes(VotesTimer),
    EndOfRecovery,
    /// Voters are queried again.
    Poll,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum ClientTimer {
    /// A holder's lease may be over.
    EndOfLease,
    Beat,
    /// Heartbeats should have been answered by now.
    Watchdog,
    /// Requests that have asked only a quorum tell the other voters.
    Young,
    /// Names that are no longer in frequent use are forgotten, and their proxies surrendered.
    Proxies,
    Waiter(Ticket),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum VotesTimer {
    /// The client's session may have expired.
    Expiry(ClientId),
    /// A holder of this lock may get a second vote.
    SecondVote(Name),
    /// Clients that have gone, and broken holders, are forgotten.
    Sweep,
}

impl From<ClientTimer> for TimerKind {
    fn from(timer: ClientTimer) -> Self {
        Self::Client(timer)
    }
}

impl From<VotesTimer> for TimerKind {
    fn from(timer: VotesTimer) -> Self {
        Self::Votes(timer)
    }
}

impl fmt::Debug for Timer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            TimerKind::Client(timer) => timer.fmt(f),
            TimerKind::Votes(timer) => timer.fmt(f),
            other => other.fmt(f),
        }
    }
}
