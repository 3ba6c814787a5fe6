//! Why a request failed, a node was not built, or an input was rejected.

use alloc::boxed::Box;

use protocol_core::NodeId;

use crate::limits::MAX_ALIASES;
use crate::{FilterError, Name, NameError};

pub(super) const MAX_SYMMETRIC_NAME_BYTES: usize = 1024;

/// Why a request has no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Error {
    /// The server that holds the name refused. Nothing else ever means "not found".
    #[error(transparent)]
    Refused(#[from] crate::Error),
    /// No server that holds the name answered in time. An update has not been applied.
    #[error("no server that holds the name is available")]
    Unavailable,
    /// An update was sent and never confirmed. It has been applied once, or not at all.
    #[error("the update was not confirmed, and may or may not have been applied")]
    OutcomeUnknown,
    /// A server's guard did not admit the credential.
    #[error("the credential is missing or not valid")]
    Unauthenticated,
    /// The look-up exceeded [`MAX_ALIASES`], which here counts referrals too.
    #[error(
        "the look-up follows more than {MAX_ALIASES} aliases and referrals; they may form a loop"
    )]
    TooManySteps,
    /// The servers to which this context is delegated say that they do not hold it.
    #[error("`{0}` is delegated to servers that do not hold it")]
    BrokenDelegation(Name),
    /// A server cannot interpret this name, and has no parent to pass it to.
    #[error("no server is known for `{0}`")]
    NoServer(Name),
    /// This name is in another zone than the first name of the update.
    #[error("an update must stay within one zone, and `{0}` belongs to another")]
    SpansZones(Name),
    /// The zone is symmetric, and the request needs a single writer.
    #[error(transparent)]
    NotSymmetric(#[from] NotSymmetric),
    /// The answer does not fit in a message.
    #[error("the answer is larger than a message may be")]
    TooLarge,
    /// The server's hybrid clock has reached its largest timestamp.
    #[error("the server's clock has overflowed")]
    ClockOverflow,
}

impl Error {
    /// An update cannot follow a name into another zone, so such a name is an error for it.
    pub(super) fn of_update(self) -> Self {
        match self {
            Self::Refused(crate::Error::Delegated { at } | crate::Error::Outside { at }) => {
                Self::SpansZones(at)
            }
            error => error,
        }
    }
}

/// An operation that a symmetric zone refuses, because its servers could not converge on the
/// result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum NotSymmetric {
    /// [`Update::expect`](crate::Update::expect).
    #[error(
        "a symmetric zone takes no conditional update, since two servers could each accept one"
    )]
    Condition,
    /// [`Update::rename`](crate::Update::rename).
    #[error("a symmetric zone moves nothing, since two servers could move an entry to two places")]
    Move,
    /// [`Update::protect`](crate::Update::protect).
    #[error("a symmetric zone changes no protection, since another server's write could undo it")]
    Protection,
    /// A name that two spellings of its contexts could push past the limits.
    #[error(
        "in a symmetric zone, a name has at most {MAX_SYMMETRIC_NAME_BYTES} bytes with its case folded, and a label 255"
    )]
    LongName,
    /// [`Command::fresh`](super::Command::fresh).
    #[error("a symmetric zone gives no fresh read, since no server knows that it has every write")]
    FreshRead,
}

/// Why a [`Node`](super::Node) was not built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    /// An agent has neither servers nor a broadcast, or is to multicast to nobody.
    #[error("the node has nobody to ask: its settings list no server, or no group to multicast to")]
    NobodyToAsk,
    /// The named setting is zero.
    #[error("`{0}` must not be zero")]
    Zero(&'static str),
    /// The zone at this name does not list the node.
    #[error("the node is not a server of the zone `{0}`")]
    NotAServer(Name),
    /// Two zones have this top.
    #[error("the zone `{0}` is given twice")]
    RepeatedZone(Name),
    /// A zone's index or protection is not valid.
    #[error(transparent)]
    Zone(#[from] crate::Error),
    /// The stored records of a zone cannot be replayed.
    #[error("the stored records of the zone `{zone}` are incomplete, or do not fit its settings")]
    BadRecords {
        /// The top of the zone.
        zone: Name,
        /// What is wrong with the first bad record.
        source: ReplayError,
    },
    /// The zone with this top is symmetric, and was given a log too.
    #[error("the zone `{0}` cannot both be symmetric and have a log")]
    SymmetricWithLog(Name),
    /// The zone with this top is symmetric, and has more servers than a version vector holds.
    #[error("the symmetric zone `{0}` has more than 4,096 servers")]
    TooManyServers(Name),
}

/// Why a [`Stored`](super::Stored) record does not fit a server's copy of its zone.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReplayError {
    /// The record is of a symmetric zone and this one has a primary, or the reverse.
    #[error("a record is from another scheme of replication")]
    OtherScheme,
    /// The record holds writes of a server that the zone does not list.
    #[error("a record is from another set of servers")]
    OtherServers,
    /// Writes before the record, or within it, are missing.
    #[error("some writes are missing")]
    Gap,
    /// A write in a symmetric zone has a name, a binding or stamps that no server would give it.
    #[error("a record holds a write that is not valid")]
    InvalidWrite,
    /// The directory refused a commit or an entry.
    #[error(transparent)]
    Directory(Box<crate::Error>),
}

impl From<crate::Error> for ReplayError {
    fn from(error: crate::Error) -> Self {
        Self::Directory(Box::new(error))
    }
}

/// Why a node rejected a command or a message.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Rejection {
    /// A request or a watch with this id is under way.
    #[error("the id {0} is in use")]
    IdInUse(u64),
    /// The node has [`max_pending`](super::Config::max_pending) requests under way.
    #[error("{0} requests are under way, which is the limit")]
    Busy(usize),
    /// The update does not fit in a message, or the credential is over 16 KiB.
    #[error("the request is larger than 4 MiB, or its credential than 16 KiB")]
    TooLarge,
    /// A filter that was built exceeds a limit, or has a key that is not valid.
    #[error(transparent)]
    Filter(#[from] FilterError),
    /// The top of a zone was given as text that is not a name.
    #[error(transparent)]
    InvalidName(#[from] NameError),
    /// The node was told to poll a log, and has none.
    #[error("this node has no replicated log")]
    NoLog,
    /// Only a server of a zone with a primary can be promoted in it.
    #[error("this node holds no zone `{0}` that has a primary")]
    CannotPromote(Name),
    /// The server has lost its disk, and has not caught up since.
    #[error("this server has lost its copy of `{0}`: promote another")]
    LostDisk(Name),
    /// The command is for a zone that the node does not hold, or replicates in another way.
    #[error("this node holds no zone `{0}` that takes such a command")]
    NoSuchZone(Name),
    /// A promotion needs an epoch above this one.
    #[error("the epoch must be above {0}")]
    OldEpoch(u64),
    /// A node tried to replicate a zone that it does not share with this one.
    #[error("node {0} does not share the zone `{1}` with this node")]
    UnknownReplica(NodeId, Name),
}
