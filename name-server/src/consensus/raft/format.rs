//! Raft's data as it is stored and sent, in postcard. The types are our own, so that no release of
//! openraft can change them. A new field or variant goes at the end, and raises both versions.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use bytes::Bytes;
use name_client::Grant;
use naming_core::Name;
use naming_core::service::Ticket;
use openraft::impls::leader_id_adv::LeaderId;
use openraft::{BasicNode, EntryPayload};
use serde::{Deserialize, Serialize};

use super::batch::Chunk;
use super::clock::Offset;
use super::{Membership, RaftEntry, RaftLogId, RaftVote};

/// A term, and the member that leads it or stands for it. Later ones are greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Term {
    pub(super) number: u64,
    pub(super) leader: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct LogId {
    pub(super) term: Term,
    pub(super) index: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Vote {
    pub(super) term: Term,
    /// Whether a majority has granted it.
    pub(super) is_committed: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Members {
    /// The ids with a vote: one set, or two during a change.
    pub(super) voters: Vec<BTreeSet<u64>>,
    pub(super) addresses: BTreeMap<u64, String>,
}

/// The members, and the entry that made them so.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct LoggedMembers {
    pub(super) id: Option<LogId>,
    pub(super) members: Members,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) id: LogId,
    pub(super) payload: Payload,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Payload {
    /// A new leader's first entry. It discards the chunks and parts that the last one left.
    Blank,
    /// A part of a batch of updates.
    Chunk(Chunk),
    Members(Members),
    /// An encoded part of an import, which is kept until the import's own entry.
    Part {
        import: u64,
        index: u64,
        bytes: Bytes,
    },
    /// Applies the parts as one update.
    Import(Box<Import>),
    /// Discards the parts.
    Abort,
    /// Records that an update does not fit in the zone, so that no retry of it is applied either.
    ZoneFull {
        ticket: Ticket,
        limit: usize,
    },
    /// Sets the lease clock, and moves the end of every lease by as much.
    Clock {
        offset: Offset,
        time: Duration,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Import {
    pub(super) id: u64,
    pub(super) parts: usize,
    pub(super) time: Duration,
    pub(super) grant: Grant,
    pub(super) revoked_by: Vec<Name>,
}

impl Payload {
    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Chunk(Chunk { bytes, .. }) | Self::Part { bytes, .. } => bytes.len(),
            _ => 0,
        }
    }
}

/// It shows no content, since addresses and attributes may hold secrets.
impl fmt::Debug for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.bytes())
    }
}

impl fmt::Display for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl From<LeaderId<u64, u64>> for Term {
    fn from(id: LeaderId<u64, u64>) -> Self {
        Self { number: id.term, leader: id.node_id }
    }
}

impl From<Term> for LeaderId<u64, u64> {
    fn from(term: Term) -> Self {
        Self { term: term.number, node_id: term.leader }
    }
}

impl From<RaftLogId> for LogId {
    fn from(id: RaftLogId) -> Self {
        Self { term: id.leader_id.into(), index: id.index }
    }
}

impl From<LogId> for RaftLogId {
    fn from(id: LogId) -> Self {
        Self::new(id.term.into(), id.index)
    }
}

impl From<RaftVote> for Vote {
    fn from(vote: RaftVote) -> Self {
        Self { term: vote.leader_id.into(), is_committed: vote.committed }
    }
}

impl From<Vote> for RaftVote {
    fn from(vote: Vote) -> Self {
        Self { leader_id: vote.term.into(), committed: vote.is_committed }
    }
}

impl From<&openraft::Membership<u64, BasicNode>> for Members {
    fn from(members: &openraft::Membership<u64, BasicNode>) -> Self {
        let addresses = members.nodes().map(|(&id, node)| (id, node.addr.clone())).collect();
        Self { voters: members.get_joint_config().clone(), addresses }
    }
}

impl From<Members> for openraft::Membership<u64, BasicNode> {
    fn from(Members { voters, addresses }: Members) -> Self {
        let nodes: BTreeMap<_, _> =
            addresses.into_iter().map(|(id, addr)| (id, BasicNode { addr })).collect();
        Self::new(voters, nodes).unwrap_or_default()
    }
}

impl From<&Membership> for LoggedMembers {
    fn from(logged: &Membership) -> Self {
        Self { id: logged.log_id().map(Into::into), members: logged.membership().into() }
    }
}

impl From<LoggedMembers> for Membership {
    fn from(logged: LoggedMembers) -> Self {
        Self::new(logged.id.map(Into::into), logged.members.into())
    }
}

impl From<RaftEntry> for Entry {
    fn from(entry: RaftEntry) -> Self {
        let payload = match entry.payload {
            EntryPayload::Blank => Payload::Blank,
            EntryPayload::Normal(payload) => payload,
            EntryPayload::Membership(members) => Payload::Members((&members).into()),
        };
        Self { id: entry.log_id.into(), payload }
    }
}

impl From<Entry> for RaftEntry {
    fn from(entry: Entry) -> Self {
        let payload = match entry.payload {
            Payload::Blank => EntryPayload::Blank,
            Payload::Members(members) => EntryPayload::Membership(members.into()),
            payload => EntryPayload::Normal(payload),
        };
        Self { log_id: entry.id.into(), payload }
    }
}

/// How many entries there are up to and including `id`.
pub(super) fn count_through(id: Option<LogId>) -> u64 {
    id.map_or(0, |id| id.index + 1)
}
