//! The messages between nodes. Their serde forms are the wire format of name servers.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

use protocol_core::NodeId;

use super::sync_batch::SyncMessage;
use super::{Credential, Outcome, Request};
use crate::Name;

/// The largest weight of a request or an answer, which leaves room for the rest of a message of 4
/// MiB.
pub(super) const MAX_WEIGHT: usize = (4 << 20) - (256 << 10);

/// A message between [`Node`](super::Node)s. It is at most 4 MiB in a binary format.
#[derive(Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(transparent))]
pub struct Message<A>(pub(super) Box<Wire<A>>);

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum Wire<A> {
    WhoServes(AskId),
    Ask(Ask<A>),
    Reply(AskId, Reply<A>),
    /// Replication between the servers of the zone with this top.
    Sync(Name, SyncMessage<A>),
}

/// Identifies one hop of one of the requester's tasks. Retries have the same id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct AskId {
    pub(super) task: u64,
    #[cfg_attr(feature = "serde", serde(rename = "leg"))]
    pub(super) hop: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Ask<A> {
    pub(super) id: AskId,
    pub(super) mode: Mode,
    pub(super) request: Request<A>,
    pub(super) credential: Credential,
    /// The top of the zone that the server is believed to hold.
    pub(super) zone: Option<Name>,
    /// The aliases and referrals followed so far.
    pub(super) steps: usize,
    pub(super) consistency: Consistency,
    /// How much longer the requester will wait.
    #[cfg_attr(feature = "serde", serde(rename = "patience"))]
    pub(super) time_left: Duration,
}

/// How up to date a read must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum Consistency {
    /// Any server that is not too stale may answer, and so may any cache.
    Stale,
    /// See [`Command::current`](super::Command::current).
    Current,
    /// See [`Command::fresh`](super::Command::fresh).
    Fresh,
}

/// What a server is to do with a request that it cannot finish, or cannot finish yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum Mode {
    /// Reply with a referral.
    Refer,
    /// Send no reply, since the request is a multicast.
    KeepQuiet,
    /// Follow the referrals.
    Iterate,
    /// Ask the next server to do the same.
    Recurse,
    /// Hold a watch until there are changes, for at most this long: a long poll.
    Hold(Duration),
    /// Apply an update, under the ticket that was given for it.
    Apply(u64),
    /// Append an update to the replicated log, which was at this position when the ticket was
    /// issued.
    Propose(u64),
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum Reply<A> {
    /// The reply to [`Wire::WhoServes`].
    Here,
    Done(Done<A>),
    #[cfg_attr(feature = "serde", serde(rename = "Onward"))]
    Redirect(Redirect<A>),
    /// The server would take the update. Asking for a ticket is idempotent, and a ticket is good
    /// for one use at one run of one server. So no update is applied twice.
    Ticket(u64),
    /// A ticket for a zone with a replicated log. It is good at all these servers, since the log's
    /// state machine recognises a retry.
    SharedTicket(u64, Referral),
    /// The server does not hold the zone that it was believed to.
    NotMine,
    /// The server holds the zone, but is stale or busy, or is not the leader or primary. It may
    /// name better servers to ask, the best first.
    NotNow(Vec<NodeId>),
    /// The leader has the request, and is busy with a long job that comes before it.
    Working,
    /// The guard has refused a proposal, and this copy of it was not appended.
    NotAdmitted,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Done<A> {
    /// The path in the outcome leaves out the sender.
    pub(super) outcome: Outcome<A>,
    /// How long the outcome may be cached, counted from the request.
    pub(super) lifetime: Duration,
    /// The servers that hold the name.
    pub(super) holder: Option<Referral>,
    /// The server has not heard from its leader lately, so another may know better.
    pub(super) is_out_of_touch: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Redirect<A> {
    /// The request after the aliases that were followed, if any were.
    pub(super) rewritten: Option<Request<A>>,
    /// How long those aliases may be cached.
    pub(super) lifetime: Duration,
    pub(super) steps: usize,
    pub(super) referral: Referral,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Referral {
    /// The top of the servers' zone. There is none in a referral upward.
    pub(super) zone: Option<Name>,
    pub(super) servers: Vec<NodeId>,
    pub(super) lifetime: Duration,
}

impl<A> Message<A> {
    /// The servers to which the message refers its receiver. A driver that does not know every node
    /// sends their addresses along.
    pub fn servers_mut(&mut self) -> impl Iterator<Item = &mut NodeId> {
        let servers: &mut [NodeId] = match &mut *self.0 {
            Wire::Reply(_, Reply::NotNow(better)) => better,
            Wire::Reply(
                _,
                Reply::Done(Done { holder: Some(referral), .. })
                | Reply::Redirect(Redirect { referral, .. })
                | Reply::SharedTicket(_, referral),
            ) => &mut referral.servers,
            _ => &mut [],
        };
        servers.iter_mut()
    }

    /// In a final answer, the servers after the sender that handled the request. They end up in
    /// [`Outcome::path`], so a driver may want to send their addresses along too.
    pub fn path(&self) -> &[NodeId] {
        match &*self.0 {
            Wire::Reply(_, Reply::Done(done)) => &done.outcome.path,
            _ => &[],
        }
    }

    /// Whether the message is a request, and not a reply or replication. A request may carry a
    /// caller's credential, so a driver should send one only to a server.
    pub fn is_request(&self) -> bool {
        matches!(*self.0, Wire::Ask(_) | Wire::WhoServes(_))
    }
}

impl<A> Reply<A> {
    /// An error that is not to be cached.
    pub(super) fn failure(error: super::Error) -> Self {
        let outcome = Outcome { result: Err(error), path: Vec::new(), hit: None, revision: None };
        Self::Done(Done { outcome, lifetime: Duration::ZERO, holder: None, is_out_of_touch: false })
    }
}

impl<A: fmt::Debug> fmt::Debug for Message<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
