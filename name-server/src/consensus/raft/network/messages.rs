//! The calls between members, and their answers.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use name_client::ServerAddress;
use naming_core::Name;
use serde::{Deserialize, Serialize};

use crate::consensus::raft::clock::Reading;
use crate::consensus::raft::format::{Entry, LogId, LoggedMembers, Vote};

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    Identify,
    /// For the member with this id.
    To(u64, Rpc),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Rpc {
    Append(Append),
    Vote(Candidacy),
    Snapshot(Page),
    /// The leader asks the member `to` to stand, once that has the entry `last`.
    HandOver {
        from: Vote,
        to: u64,
        last: Option<LogId>,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) enum Response {
    Identity(Identity),
    /// The fields after the outcome are those of an [`Ack`](crate::consensus::raft::leadership::Ack).
    Append {
        outcome: Appended,
        promise: Duration,
        time: Duration,
        max_zone: usize,
    },
    Vote {
        vote: Vote,
        last: Option<LogId>,
        is_granted: bool,
        clock: Reading,
    },
    /// Only the last page gets the receiver's vote.
    Snapshot(Option<Vote>),
    Done,
}

#[derive(Serialize, Deserialize)]
pub(in crate::consensus::raft) struct Identity {
    pub(in crate::consensus::raft) id: u64,
    pub(in crate::consensus::raft) zone: Name,
    /// The group in the server's settings.
    pub(in crate::consensus::raft) group: BTreeSet<ServerAddress>,
    pub(in crate::consensus::raft) has_joined: bool,
    /// The branch of its revisions, which identifies its group. It is 0 until it has applied an entry.
    pub(in crate::consensus::raft) branch: u64,
    pub(in crate::consensus::raft) max_zone: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Append {
    pub(super) vote: Vote,
    pub(super) previous: Option<LogId>,
    pub(super) entries: Vec<Entry>,
    pub(super) committed: Option<LogId>,
    pub(super) clock: Reading,
    /// A time on the follower's monotonic clock. All that was acknowledged by then is `committed`.
    pub(super) current_at: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Appended {
    Stored,
    /// The follower lacks the previous entry. It may list the last entry of each of its terms.
    Conflict(Option<Vec<LogId>>),
    HigherVote(Vote),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Candidacy {
    pub(super) vote: Vote,
    pub(super) last: Option<LogId>,
    /// The leader that has handed over to this candidate.
    pub(super) chosen_by: Option<Vote>,
    /// Whether this is a pre-vote, which changes nothing.
    pub(super) is_trial: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Page {
    pub(super) vote: Vote,
    pub(super) last: Option<LogId>,
    pub(super) members: LoggedMembers,
    pub(super) index: usize,
    /// The encoded rows of this page, or `None` on the last page.
    pub(super) rows: Option<Bytes>,
}
