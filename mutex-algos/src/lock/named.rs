//! Any number of locks, known by name, each with any number of local requests.
//!
//! Two machines take these commands and give these events:
//! [`lease_quorum::Member`](crate::lease_quorum::Member), and [`PerName`] for the classic algorithms.

mod denial;
mod name;
mod observation;
mod per_name;
mod status;
mod target;

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::ops::RangeInclusive;
use core::time::Duration;

use protocol_core::NodeId;

pub use self::denial::{ChangeError, Denial};
pub use self::name::Name;
pub use self::observation::{Leader, Observation};
pub use self::per_name::PerName;
pub(crate) use self::status::Listed;
pub use self::status::{Holder, LockStatus, NotReady, Recovery, VoterStatus};
pub use self::target::{Names, Permits, Target, Value};
use crate::FencingToken;
use crate::lease_quorum::{Contact, Membership};

/// A request id, chosen by the application. Exclusion depends on its not being used twice in one run of a
/// member: a late vote for the first request would count for the second.
pub type Ticket = u64;

/// Names one request among those of all members, for all time. A token does not: readers may share one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct RequestId {
    pub(crate) node: NodeId,
    pub(crate) run: u64,
    pub(crate) ticket: Ticket,
}

/// What the application asks of a machine for named locks.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Command {
    /// Ask for a lock. The answer is [`Event::Granted`] or [`Event::Denied`].
    #[non_exhaustive]
    Acquire {
        /// The id of this request, which each of its events carries.
        ticket: Ticket,
        /// What is asked for. The classic algorithms have only [`Target::Lock`].
        target: Target,
        /// How long to wait.
        wait: Wait,
    },
    /// Change the value of a leader. It does nothing unless the ticket holds a [`Target::Leadership`].
    Publish(Ticket, Value),
    /// Follow an election, with an [`Event::Observed`] for each change, until the ticket is released.
    Observe(Ticket, Name),
    /// Give a lock back, or withdraw the request. No more events come for this ticket.
    /// It does nothing if the request has ended already.
    Release(Ticket),
    /// Ask each voter for its state. Each that is reached answers with [`Event::Inspected`],
    /// until the ticket is released.
    #[non_exhaustive]
    Inspect {
        /// The id of this request, which each of its events carries.
        ticket: Ticket,
        /// The lock to list; `None` for all.
        name: Option<Name>,
    },
    /// Like [`Inspect`](Self::Inspect), but each voter ends the leases of these holders, and lists no lock.
    End(Ticket, Vec<RequestId>, Ending),
    /// Ask this member's own voter for its state. It answers with [`Event::Inspected`], and lists no lock.
    CheckHealth(Ticket),
    /// Make these the voters, and give up once that has made no progress for this long. The answer is
    /// [`Event::VotersSet`]. Releasing the ticket interrupts the change, which is safe.
    SetVoters(Ticket, Vec<Contact>, Duration),
    /// Stop voting for good, and store the votes, so that the next start needs no recovery period. The
    /// answer is [`Event::Stopped`].
    Stop(Ticket),
}

/// How [`Command::End`] ends a lease.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Ending {
    /// Its renewals are refused, and it runs out.
    Break,
    /// It ends at once. That is safe only if the holder has stopped its work for good.
    Release,
}

impl Command {
    /// An [`Acquire`](Self::Acquire) with these fields.
    pub fn acquire(ticket: Ticket, target: Target, wait: Wait) -> Self {
        Self::Acquire { ticket, target, wait }
    }

    /// An [`Inspect`](Self::Inspect) with these fields.
    pub fn inspect(ticket: Ticket, name: Option<Name>) -> Self {
        Self::Inspect { ticket, name }
    }
}

/// How long a request waits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Wait {
    /// Only until the voters have answered. The classic algorithms never refuse, so they get 100 ms.
    Try,
    /// At most this long.
    AtMost(Duration),
    /// As long as it takes, unless no majority of the voters answers for this long.
    WhileReachable(Duration),
}

/// What a machine for named locks tells the application.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Event {
    /// The request holds its lock.
    #[non_exhaustive]
    Granted {
        /// The request.
        ticket: Ticket,
        /// The fencing token, which is above that of every earlier holder that this one excludes.
        token: FencingToken,
        /// The slot of a permit, from 0.
        slot: Option<usize>,
        /// The monotonic time at which the lock is lost unless it is renewed.
        until: Duration,
    },
    /// Leases have been renewed.
    #[non_exhaustive]
    Renewed {
        /// It is about every request in this range that holds its lock.
        tickets: RangeInclusive<Ticket>,
        /// As in [`Granted`](Self::Granted).
        until: Duration,
    },
    /// The lease has run out, and the request has ended.
    Lost(Ticket),
    /// The lock was [broken](Ending::Break), so it is neither renewed nor released any more.
    /// [`Lost`](Self::Lost) follows when its lease has run out, even if the ticket is released.
    Broken(Ticket),
    /// The request has ended without the lock.
    Denied(Ticket, Denial),
    /// The state of an election has changed.
    Observed(Ticket, Observation),
    /// The answer of the voter that was addressed as this node.
    Inspected(Ticket, NodeId, Box<VoterStatus>),
    /// The end of [`Command::SetVoters`]. After a success, the voters that were left out can be stopped.
    VotersSet(Ticket, Result<(), Box<ChangeError>>),
    /// The end of [`Command::Stop`].
    Stopped(Ticket),
    /// News for the driver.
    Notice(Notice),
}

/// What the driver of a lease quorum may want to act on. It belongs to no request.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Notice {
    /// The member sends to these voters from now on, and to whoever has sent to it.
    Contacts(Vec<Contact>),
    /// The member has learned this membership.
    Membership(Arc<Membership>),
    /// This voter has not answered a heartbeat in a sixteenth of the lease. A new connection may help.
    Unanswered(NodeId),
    /// This member's voter has taken its vote for this lock back, since the lease ran out.
    Expired(Name),
}
