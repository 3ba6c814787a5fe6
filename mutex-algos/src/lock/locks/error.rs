//! Why a node does not start, and why a lock is not granted.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use protocol_net::{ParseServerAddressError, ServerAddress, StartError};

use super::Voters;
use crate::named::{ChangeError, Denial, Name};

/// [`Locks`](super::Locks) could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JoinError {
    /// A lease, the drift bound or the number of voters is invalid.
    #[error(transparent)]
    Setting(#[from] crate::Error),
    /// A voter's address is malformed.
    #[error(transparent)]
    ServerAddress(#[from] ParseServerAddressError),
    /// Two voters have one address.
    #[error("the voter {0} is listed twice")]
    ListedTwice(ServerAddress),
    /// Nobody could dial this voter.
    #[error("the voter {0} needs a port other than 0")]
    NoPort(ServerAddress),
    /// This node is to vote, but is not listed.
    #[error("{me} is not one of the voters {voters}")]
    NotAVoter {
        /// The address that it gave as its own.
        me: ServerAddress,
        /// The voters that it lists.
        voters: Voters,
    },
    /// This voter's certificate is not for its own host, so everyone would refuse it.
    #[error("the certificate is not for {}", .0.host())]
    Certificate(ServerAddress),
    /// The data directory is that of a voter at another address.
    #[error("{} belongs to the voter {voter}", path.display())]
    DataOfOtherVoter {
        /// The directory.
        path: PathBuf,
        /// The address of its voter.
        voter: String,
    },
    /// The data directory's group has never had the listed voters.
    #[error("{} belongs to a group with the voters {voters}", path.display())]
    DataOfOtherGroup {
        /// The directory.
        path: PathBuf,
        /// The voters that it knew last.
        voters: Voters,
    },
    /// The data directory cannot be read or written.
    #[error("cannot use {}", path.display())]
    Data {
        /// The directory, or a file in it.
        path: PathBuf,
        /// The operating system's error.
        source: io::Error,
    },
    /// Another voter has the data directory.
    #[error("{} is in use by another voter", .0.display())]
    DataInUse(PathBuf),
    /// This file is corrupt.
    #[error("{} is damaged; start the voter with an empty directory, and set the voters again", .0.display())]
    DataDamaged(PathBuf),
    /// This file was written by a later release.
    #[error("{} has format {version}, which this release cannot read", path.display())]
    NewerFormat {
        /// The file.
        path: PathBuf,
        /// The file's format version.
        version: u8,
    },
    /// The voter cannot listen on this address.
    #[error("cannot listen on {0}")]
    Listen(ServerAddress, #[source] io::Error),
    /// The [blocking](super::blocking) API got no thread or no runtime.
    #[error("cannot start the node's thread")]
    Thread(#[source] io::Error),
    /// The network settings are unusable.
    #[error(transparent)]
    Network(#[from] StartError),
}

/// A lock was not granted, or another request to the voters has failed.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum LockError {
    /// The lock is taken, or too few voters could vote.
    #[error(transparent)]
    Denied(#[from] Denial),
    /// The lock was held, but its lease has run out, it was broken, or the node has stopped.
    #[error("the lock {0:?} was lost")]
    Lost(Name),
    /// The voters were not changed.
    #[error(transparent)]
    NotChanged(#[from] Box<ChangeError>),
    /// So many voters refuse this node that no majority is left. They speak another version, disagree
    /// on TLS, or have too many clients.
    ///
    /// A voter without TLS just closes the connection of a node with TLS. That shows as
    /// [`Denial::NoMajority`], and [`dial_failures`](super::Locks::dial_failures) has a hint.
    #[error("cannot work with the voter {voter}: {reason}")]
    Refused {
        /// One of the voters that refuse.
        voter: ServerAddress,
        /// Why the connection failed, as the voter or the TLS library put it.
        reason: String,
    },
    /// The request is invalid.
    #[error(transparent)]
    Invalid(#[from] crate::Error),
    /// A classic group is still waiting for a member.
    #[error("the group has not started: not every member is up")]
    NotStarted,
    /// This node's disk failed, and the node has stopped.
    #[error("the voter has stopped: it cannot write to its data directory")]
    Storage(#[source] Arc<io::Error>),
    /// Another process has joined as the same voter and has its address, so this node has stopped.
    #[error("the voter has stopped: another process answers as this voter at {0}")]
    DuplicateVoter(ServerAddress),
    /// This node was shut down.
    #[error("the node has stopped")]
    Stopped,
}
