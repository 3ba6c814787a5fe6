//! Why an input is rejected, and why a group stops.

use core::time::Duration;

use protocol_core::{Group, Input, NodeId, NotAMember, Protocol};

/// A machine rejected a command or a message, and is unchanged; or a setting or value is invalid.
#[derive(Debug, Clone, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The first input was not [`Start`](protocol_core::Input::Start).
    #[error("the mutex has not been started")]
    NotStarted,
    /// An acquire while a request is pending.
    #[error("this node is already waiting for the lock")]
    AlreadyWaiting,
    /// An acquire by the holder, or a cancel that came after the grant.
    #[error("this node holds the lock, and must release it")]
    AlreadyHeld,
    /// A release by a node that is not the holder.
    #[error("this node does not hold the lock")]
    NotHeld,
    /// A cancel with no request pending.
    #[error("this node is not waiting for the lock")]
    NotWaiting,
    /// A sender, or a node named in a message or a constructor, is outside the group.
    #[error(transparent)]
    UnknownNode(#[from] NotAMember),
    /// A constructor was given quorums or a tree for a group of another size.
    #[error("the group has {group} nodes, but its quorums or tree are for {other}")]
    OtherSize {
        /// The size of the group.
        group: usize,
        /// The size that the quorums or the tree were made for.
        other: usize,
    },
    /// No node that follows the algorithm would have sent this message now.
    #[error("node {0} sent a message that the algorithm does not allow at this point")]
    Unexpected(NodeId),
    /// The logical clock refused a stamp.
    #[error(transparent)]
    Clock(#[from] lamport_clock::Error),
    /// A fencing token would reach 2<sup>63</sup>, or a peer's token is too close to that limit.
    #[error("a fencing token must stay below 2^63")]
    TokensExhausted,
    /// The name of a lock is empty or too long.
    #[error("the name of a lock has 1 to 1,024 bytes, not {0}")]
    NameLength(usize),
    /// A multi-lock has no names, or too many.
    #[error("a multi-lock has 1 to 256 names")]
    NameCount,
    /// A semaphore has no permits, or too many.
    #[error("a semaphore has 1 to 1,024 permits, not {0}")]
    Permits(usize),
    /// A leader's value is too long.
    #[error("a leader's value has at most 4,096 bytes, not {0}")]
    ValueLength(usize),
    /// A lease is too short or too long for any group.
    #[error("a lease is from 10 ms to 24 hours, not {0:?}")]
    Lease(Duration),
    /// A lease quorum was given a number of voters other than 1, 3 or 5.
    #[error("a group has 1, 3 or 5 voters, not {0}")]
    Voters(usize),
    /// A drift bound is too wide.
    #[error("the drift bound is at most 100,000 millionths, not {0}")]
    Drift(u32),
    /// A classic algorithm was asked about its voters.
    #[error("only a lease quorum has voters")]
    NoVoters,
    /// A classic algorithm was asked for more than a plain lock.
    #[error("only a lease quorum has readers, semaphores, multi-locks and elections")]
    OnlyLocks,
    /// A client was asked about its own voter.
    #[error("this node is not a voter")]
    NotAVoter,
    /// A change of voters while this node is making another.
    #[error("this node is changing the voters already")]
    AlreadyChanging,
    /// A label is too long, or has a control character.
    #[error("a label has at most 128 bytes, and no control character")]
    Label,
    /// An acquire after the group has failed.
    #[error(transparent)]
    GroupFailed(#[from] GroupFailure),
}

impl Error {
    pub(crate) fn check_size(group: Group, other: usize) -> Result<(), Self> {
        let group = group.size();
        if group == other { Ok(()) } else { Err(Self::OtherSize { group, other }) }
    }
}

/// Why a group grants no more. To go on, stop every member, and then start them all.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum GroupFailure {
    /// A member restarted, and has lost its state.
    #[error("the group has failed: node {0} restarted")]
    Restarted(NodeId),
    /// A member left, or a link with it ended.
    #[error("the group has failed: node {0} was lost")]
    Lost(NodeId),
    /// A member's [`Algorithm`](crate::Algorithm) granted what nobody had asked for, rejected
    /// its own message, or did not stop sending messages to itself.
    #[error("the group has failed: the algorithm on node {0} broke down")]
    Faulty(NodeId),
}

impl GroupFailure {
    /// The failure that a driver reports with `input`, if it does.
    pub(crate) fn shown_by<P: Protocol>(input: &Input<P>, group: Group) -> Option<Self> {
        match *input {
            Input::Start { restarted: true } => Some(Self::Restarted(group.me())),
            Input::PeerRestarted(peer) if group.contains(peer) => Some(Self::Restarted(peer)),
            Input::PeerLost(peer) if group.contains(peer) => Some(Self::Lost(peer)),
            _ => None,
        }
    }
}

/// Rejects a message from `from` unless the algorithm allows it.
pub(crate) fn expect(allowed: bool, from: NodeId) -> Result<(), Error> {
    if allowed { Ok(()) } else { Err(Error::Unexpected(from)) }
}
