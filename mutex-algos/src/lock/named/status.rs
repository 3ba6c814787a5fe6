//! What a voter says of itself and of its locks.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

use super::{Name, Permits, RequestId};
use crate::FencingToken;
use crate::lease_quorum::Contact;

/// The state of one voter.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct VoterStatus {
    /// The voter, by the address that it gives as its own.
    pub voter: Contact,
    /// The [id of its group](crate::lease_quorum::Membership::group), if it is in one.
    pub group: Option<u64>,
    /// Why it gives no vote, if it gives none.
    pub not_ready: Option<NotReady>,
    /// The longest lease that it grants.
    pub max_lease: Duration,
    /// How many locks are in use there.
    pub locks: u64,
    /// The lock that was asked about, or the first 1,000 by name.
    pub listed: Vec<LockStatus>,
}

/// Why a voter gives no vote.
#[derive(Debug, Clone, PartialEq, Eq, Hash, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum NotReady {
    /// It has just started, and votes once this much more time has passed.
    #[error("it is recovering: {cause}")]
    Recovering {
        /// The rest of its recovery period.
        left: Duration,
        /// Why it has one.
        cause: Recovery,
    },
    /// It has no group yet.
    #[error("it waits for {}: a new group starts once all its voters are up, with the same list", Listed(.missing))]
    NoGroup {
        /// The rest of its recovery period.
        left: Duration,
        /// The listed voters that do not answer, or have another list.
        missing: Vec<Contact>,
    },
    /// Its group has these voters, and it is not among them.
    #[error("it is not one of the voters {}; a change of voters can add it", Listed(.0))]
    NotAVoter(Vec<Contact>),
    /// Its group knows it by a directory that it does not have now.
    #[error(
        "its group knows it by another data directory; start it with that, or set the voters again to take it back"
    )]
    OtherDirectory,
    /// It is in another group than the one that lists it. Only a client can tell.
    #[error("it belongs to another group")]
    OtherGroup,
    /// Its tokens follow its wall clock, which is this far behind them.
    #[error("its wall clock is {0:.1?} behind the tokens in use, and it has no data directory")]
    ClockBehind(Duration),
}

/// Why a voter waits before it votes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Recovery {
    /// It has its votes from a clean stop.
    #[error("it gives the holders a moment to reconnect")]
    CleanStop,
    /// It stopped cleanly, but long ago, and no other voter of its group is ready.
    #[error(
        "its group was down for so long that another may have granted locks at these addresses"
    )]
    LongStop,
    /// It has a directory, but stopped without storing its votes.
    #[error("it did not stop cleanly, so votes that it has forgotten may still be in use")]
    Crash,
    /// An earlier run may have voted in its place, and kept nothing.
    #[error("it ran without a data directory, so votes that it has forgotten may still be in use")]
    NoDirectory,
    /// Its group has just been founded.
    #[error(
        "a new group waits once, since it cannot tell a first start from the loss of all its directories"
    )]
    NewGroup,
    /// Another group has had a voter at its address.
    #[error("another group had a voter at this address, and its locks may still be held")]
    OtherGroup,
}

/// The state of one lock at one voter.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct LockStatus {
    /// The name of the lock.
    pub name: Name,
    /// The size of the semaphore, if it is one.
    pub permits: Option<Permits>,
    /// How many requests have a vote.
    pub holding: u64,
    /// The first of those: up to 1,024 if one lock is listed, and at least 4. A denial names one.
    pub holders: Vec<Holder>,
    /// How many other requests there are.
    pub waiting: u64,
    /// The labels of the first 16 of those, in their order.
    pub waiters: Vec<String>,
}

/// A request that has a voter's vote. With those of a majority, it holds the lock.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Holder {
    /// Its id, which is the same at every voter.
    pub request: RequestId,
    /// The label of its client.
    pub label: String,
    /// Its token, once it has announced its entry, which takes 10 ms.
    pub token: Option<FencingToken>,
    /// The slot of a permit.
    pub slot: Option<usize>,
    /// Whether it shares the lock with other readers.
    pub is_reader: bool,
    /// How long it has held the lock; zero until it has announced its entry.
    pub held_for: Duration,
    /// Whether its renewals are refused.
    pub is_broken: bool,
}

impl LockStatus {
    /// The most labels in [`waiters`](Self::waiters).
    pub(crate) const MAX_WAITERS: usize = 16;
}

/// Addresses as they are written: `a:7100,b:7100,c:7100`.
pub(crate) struct Listed<'a>(pub(crate) &'a [Contact]);

impl fmt::Display for Listed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separators = core::iter::once("").chain(core::iter::repeat(","));
        separators.zip(self.0).try_for_each(|(comma, voter)| write!(f, "{comma}{voter}"))
    }
}
