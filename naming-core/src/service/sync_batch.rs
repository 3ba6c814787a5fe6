//! The batches of writes that the servers of a zone send each other and store, and the messages
//! that carry them. Their serde forms are stored, and must not change.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::time::Duration;

use protocol_core::NodeId;

use super::register::{VersionVector, Write};
use super::replica::OldWrite;
use crate::{Change, Name, Record, Revision};

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum SyncMessage<A> {
    /// The sender may have new writes to pull.
    #[cfg_attr(feature = "serde", serde(rename = "Nudge"))]
    Notify(Option<Term>),
    Pull(Pull),
    Part(Part<A>),
}

/// An epoch and its primary. Of two promotions to one epoch, the higher node id wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Term {
    pub(super) epoch: u64,
    pub(super) primary: NodeId,
}

/// Which writes a copy has.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum Position {
    #[cfg_attr(feature = "serde", serde(rename = "Log"))]
    Revision(Term, Revision),
    #[cfg_attr(feature = "serde", serde(rename = "Seen"))]
    Vector(VersionVector),
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Pull {
    pub(super) position: Position,
    /// With a primary: the term in which the requester's copy was last written. `None` if it
    /// has lost its disk, and so must not count towards a majority.
    pub(super) written_in: Option<Term>,
    /// The id of the last batch that had several parts, and how many of them have arrived.
    pub(super) received: Option<(u64, usize)>,
    /// The requester's run, and the time by the monotonic clock of that run.
    pub(super) run: u64,
    pub(super) asked_at: Duration,
}

/// As much of a batch as fits in a message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Part<A> {
    pub(super) id: u64,
    pub(super) index: usize,
    pub(super) is_last: bool,
    /// This and `asked_at` are copied from the pull that the batch answers.
    pub(super) run: u64,
    pub(super) asked_at: Duration,
    #[cfg_attr(feature = "serde", serde(rename = "shipment"))]
    pub(super) batch: SyncBatch<A>,
}

/// The writes that take a copy from one position to another. They are applied atomically.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename = "Shipment"))]
pub(super) struct SyncBatch<A> {
    pub(super) from: Position,
    pub(super) to: Position,
    pub(super) items: Vec<Item<A>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum Item<A> {
    /// An entry of a snapshot.
    Entry(Record<A>),
    Change(Change<A>),
    /// Ends the changes of one commit.
    Commit(Revision),
    /// Only in the records of release 24e7bd1.
    #[cfg_attr(feature = "serde", serde(rename = "Write"))]
    #[cfg_attr(not(feature = "serde"), expect(dead_code))]
    OldWrite(Box<OldWrite<A>>),
    /// The key of a name, and writes of its register. A batch has all of them, or none.
    Writes(Box<(Name, Vec<Write<A>>)>),
    /// Starts a batch that has every register. It gives the sender's horizon.
    Whole(VersionVector),
    /// Ends a stored batch that brought back the server's own writes from after this counter.
    Regained(u64),
    /// The only item of a stored batch: the server has lost its disk, and has not yet caught up.
    LostDisk,
    /// The only item of a stored batch: the promoted server has every confirmed write.
    Recovered,
}

impl<A> SyncMessage<A> {
    pub(super) fn term(&self) -> Option<Term> {
        match self {
            Self::Notify(term) => *term,
            Self::Pull(Pull { position, .. })
            | Self::Part(Part { batch: SyncBatch { to: position, .. }, .. }) => match position {
                Position::Revision(term, _) => Some(*term),
                Position::Vector(_) => None,
            },
        }
    }
}

impl<A> Item<A> {
    pub(super) fn weight(&self) -> usize {
        match self {
            Self::Entry(record) => record.weight(),
            Self::Change(change) => change.weight(),
            Self::Commit(_)
            | Self::OldWrite(_)
            | Self::Regained(_)
            | Self::LostDisk
            | Self::Recovered => 24,
            Self::Whole(horizon) => 24 * horizon.iter().len(),
            Self::Writes(item) => item.0.weight() + item.1.iter().map(Write::weight).sum::<usize>(),
        }
    }
}
