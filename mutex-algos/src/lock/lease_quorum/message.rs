//! The messages between members. Any may be lost, late or repeated.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

use protocol_core::NodeId;
use smol_str::SmolStr;

use super::membership::{Epoch, Seat};
use super::paxos::{Acceptor, Ballot};
use super::session::{Answer, Request};
use super::{Config, Contact, MAX_TOKEN, Membership, Nanos};
use crate::FencingToken;
use crate::named::{Ending, Name, NotReady, RequestId, Ticket, VoterStatus};

/// What the members of a [lease quorum](super) send each other.
#[derive(Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(transparent))]
pub struct Message(pub(super) Kind);

#[derive(Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum Kind {
    Request(Request),
    Answer(Answer),
    /// With the id under which the voter is addressed, which it echoes.
    Inspect(Ticket, NodeId, Inspection),
    Status(Ticket, NodeId, Box<VoterStatus>),
    Query(Box<Query>),
    /// A voter's answer to a query, or news that it sends unasked.
    Report(Option<QueryId>, Arc<Report>),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum Inspection {
    Look(Option<Name>),
    End(Vec<RequestId>, Ending),
}

/// Asks a voter for its report.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Query {
    pub(super) id: QueryId,
    pub(super) label: SmolStr,
    /// The latest that the sender knows.
    pub(super) membership: Option<Arc<Membership>>,
    /// The sender is a voter in that group, so the group still runs.
    pub(super) is_from_voter: bool,
    pub(super) step: Step,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct QueryId {
    /// The id under which the voter is addressed. It is not its own if its address is spelled otherwise.
    pub(super) to: NodeId,
    pub(super) run: u64,
    pub(super) sent: Nanos,
}

/// What a query asks a voter to do first, for a change of the query's membership.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum Step {
    None,
    /// Join the group, with no seat yet.
    Invite,
    Prepare(Ballot),
    Accept(Ballot, Arc<Membership>),
}

/// A voter's place in its group, as it is on its disk.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub(super) struct Report {
    pub(super) contact: Contact,
    pub(super) id: u64,
    pub(super) has_disk: bool,
    /// Its setting, if it has one.
    pub(super) max_lease: Option<Nanos>,
    /// The voters that it was started with.
    pub(super) list: Vec<Contact>,
    /// It will never be started with a list that is not its group's.
    pub(super) has_pledged: bool,
    /// That of its group, or else one that it has heard of.
    pub(super) membership: Option<Arc<Membership>>,
    pub(super) is_in_group: bool,
    pub(super) is_used: bool,
    pub(super) has_recovered: bool,
    /// It has recovered, and knows of no other group whose locks may still be held.
    pub(super) vouches: bool,
    pub(super) not_ready: Option<NotReady>,
    pub(super) acceptor: Acceptor,
    /// Once it has recovered, no vote from its seat has had a higher ceiling.
    pub(super) highest: FencingToken,
    /// Once it has recovered, no vote that it gave in an earlier epoch lasts longer than this from now.
    pub(super) earlier_votes_left: Nanos,
    pub(super) latest_stamp: u64,
}

impl Query {
    pub(super) fn is_valid(&self) -> bool {
        let follows = |next: &Membership| {
            let number = next.epoch.number.wrapping_sub(1);
            self.membership.as_ref().is_some_and(|it| it.epoch == Epoch { number, ..next.epoch })
        };
        Config::check_label(&self.label).is_ok()
            && self.membership.as_ref().is_none_or(|it| it.is_valid())
            && match &self.step {
                Step::None | Step::Invite => true,
                Step::Prepare(ballot) => ballot.is_valid(),
                Step::Accept(ballot, next) => ballot.is_valid() && next.is_valid() && follows(next),
            }
    }
}

impl Report {
    /// The epoch of its own group.
    pub(super) fn epoch(&self) -> Option<Epoch> {
        self.membership.as_ref().filter(|_| self.is_in_group).map(|it| it.epoch)
    }

    pub(super) fn is_in(&self, group: u64) -> bool {
        self.epoch().is_some_and(|epoch| epoch.group == group)
    }

    pub(super) fn is_in_another_than(&self, group: u64) -> bool {
        self.is_in_group && !self.is_in(group)
    }

    pub(super) fn fills(&self, seat: &Seat) -> bool {
        seat.admits(self.contact.node(), self.id)
    }

    /// The seat that it would like, where `lease` stands in for a setting that it does not have.
    pub(super) fn seat(&self, lease: Nanos) -> Seat {
        Seat {
            contact: self.contact.clone(),
            owner: Some(self.id),
            is_durable: self.has_disk,
            max_lease: self.max_lease.unwrap_or(lease),
        }
    }

    pub(super) fn is_valid(&self) -> bool {
        let is_lease = |lease| Config::check_lease(Duration::from_nanos(lease)).is_ok();
        self.membership.as_ref().map_or(!self.is_in_group, |it| it.is_valid())
            && self.max_lease.is_none_or(is_lease)
            && self.acceptor.is_valid()
            && self.highest.get() < MAX_TOKEN
    }
}

/// Shows only the kind, and the epoch where it matters, so that a trace stays readable.
impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Request(request) => request.fmt(f),
            Kind::Answer(answer) => answer.fmt(f),
            Kind::Inspect(.., inspection) => inspection.fmt(f),
            Kind::Status(..) => f.write_str("Status"),
            Kind::Query(query) => {
                let word = match query.step {
                    Step::None => "Query",
                    Step::Invite => "Invite",
                    Step::Prepare(_) => "Prepare",
                    Step::Accept(..) => "Accept",
                };
                write_epoch(word, query.membership.as_ref().map(|it| it.epoch), f)
            }
            Kind::Report(_, report) => write_epoch("Report", report.epoch(), f),
        }
    }
}

fn write_epoch(word: &str, epoch: Option<Epoch>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    match epoch {
        Some(Epoch { group, number }) => write!(f, "{word}(group {group:x}, epoch {number})"),
        None => write!(f, "{word}(no group)"),
    }
}
