//! Why a request for a lock, or for other voters, has failed.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

use super::status::{Holder, Listed, LockStatus, NotReady};
use super::{Name, Permits};
use crate::GroupFailure;
use crate::lease_quorum::Contact;

/// Why a request did not get its lock.
#[derive(Debug, Clone, PartialEq, Eq, Hash, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Denial {
    /// Another request was ahead. A lease quorum tells who, as one of its voters saw it.
    #[error("{}", Takers(.0.as_deref()))]
    Busy(Option<Box<LockStatus>>),
    /// The name is in use as a semaphore of another size, or as a lock and a semaphore at once.
    #[error("{name:?} is in use as {}, and was asked for as {}", Kind(*in_use), Kind(*asked))]
    Mismatch {
        /// The name.
        name: Name,
        /// The size that this request gave; `None` if it was for a lock.
        asked: Option<Permits>,
        /// The size that an earlier request gave, in the same way.
        in_use: Option<Permits>,
    },
    /// Too few voters answered within half a lease.
    #[error("no majority: {answering} of {voters} voters answered in time")]
    NoMajority {
        /// The number of voters that answered.
        answering: usize,
        /// The number of voters.
        voters: usize,
    },
    /// Too many voters have just started, and do not vote yet.
    #[error("no majority yet: voters are recovering from a start, for up to {0:.1?} more")]
    Recovering(Duration),
    /// The listed voters belong to no group yet. This is what one of them says.
    #[error("{0} is not ready: {1}")]
    NoGroup(Contact, Box<NotReady>),
    /// The listed voters belong to different groups.
    #[error("{0} and {1} are in different groups; list the voters of one")]
    TwoGroups(Contact, Contact),
    /// The lease is above the voters' maximum.
    #[error("a lease of {lease:?} is above the voters' maximum of {max:?}")]
    LeaseTooLong {
        /// The lease that was asked for.
        lease: Duration,
        /// The longest lease that a majority of the voters allows.
        max: Duration,
    },
    /// A majority voted, but no token suits them all.
    #[error(
        "the voters agree on no token: their wall clocks differ or were set back, or their disks are stalled"
    )]
    NoToken,
    /// A classic algorithm's group has failed.
    #[error(transparent)]
    Failed(GroupFailure),
}

/// Why the voters were not changed. It is always safe to try again.
#[derive(Debug, Clone, PartialEq, Eq, Hash, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum ChangeError {
    /// The group was not found, or too few of its present voters answer.
    #[error(transparent)]
    Unavailable(Denial),
    /// These voters of the new list are needed, and do not answer.
    #[error("no answer from {}", Listed(.0))]
    Unreachable(Vec<Contact>),
    /// This voter serves the clients of another group.
    #[error("{0} belongs to another group, which is in use; start it with an empty directory")]
    OtherGroup(Contact),
    /// Two addresses of the new list lead to this voter.
    #[error("the voter {0} is listed twice")]
    ListedTwice(Contact),
    /// Another change, to these voters, came in between.
    #[error("another change, to {}, came in between", Listed(.0))]
    Superseded(Vec<Contact>),
}

struct Kind(Option<Permits>);

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.map(Permits::get) {
            None => f.write_str("a lock"),
            Some(1) => f.write_str("a semaphore of 1 permit"),
            Some(count) => write!(f, "a semaphore of {count} permits"),
        }
    }
}

struct Takers<'a>(Option<&'a LockStatus>);

impl fmt::Display for Takers<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(LockStatus { permits, holding, holders, waiting, waiters, .. }) = self.0 else {
            return f.write_str("the lock is taken");
        };
        if let Some(Holder { label, held_for, .. }) = holders.first() {
            let what = if permits.is_some() { "the permits are" } else { "the lock is" };
            write!(f, "{what} taken by {label:?}")?;
            if !held_for.is_zero() {
                write!(f, ", for {held_for:.1?} so far")?;
            }
        } else {
            f.write_str("earlier requests are ahead")?;
        }
        if *holding > 1 {
            write!(f, ", and by {} more", holding - 1)?;
        }
        if *waiting > 0 { write!(f, "; {waiting} waiting: {waiters:?}") } else { Ok(()) }
    }
}
