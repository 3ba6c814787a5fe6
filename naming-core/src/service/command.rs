//! The commands that an application gives a node, and the events that it gets back.

use alloc::vec::Vec;

use protocol_core::NodeId;

use super::message::Consistency;
use super::{Conflict, Credential, Error, Outcome, Request};
use crate::{Changes, Delegate, Name, NameError, Revision, ToName, Update};

/// A command for a [`Node`](super::Node). The application picks each `id`, and the resulting events
/// carry it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[must_use]
pub struct Command<A> {
    pub(super) kind: CommandKind<A>,
    pub(super) credential: Credential,
    pub(super) consistency: Consistency,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum CommandKind<A> {
    Ask(u64, Request<A>),
    Watch(u64, Name, Option<Revision>),
    Cancel(u64),
    Promote(ZoneTop, u64),
    Apply(u64, ZoneTop, Update<A>),
    Maintain(ZoneTop, Update<A>),
    PollLog,
}

/// Text that is not a name is reported when the node rejects the command.
type ZoneTop = Result<Name, NameError>;

impl<A> Command<A> {
    /// Sends a request to the service. One [`Event::Done`] follows.
    pub fn ask(id: u64, request: impl Into<Request<A>>) -> Self {
        Self::new(CommandKind::Ask(id, request.into()))
    }

    /// Watches the subtree at `name` from a revision, or from now. [`Event::Changed`] follows at
    /// once with the revision reached, and then with every change. The watch survives outages.
    pub fn watch(id: u64, name: Name, after: Option<Revision>) -> Self {
        Self::new(CommandKind::Watch(id, name, after))
    }

    /// Ends a request or a watch, with no further event. An update may still be applied.
    pub fn cancel(id: u64) -> Self {
        Self::new(CommandKind::Cancel(id))
    }

    /// Makes this server the primary of the zone at `top`, under an epoch above any that it knows.
    pub fn promote(top: impl ToName, epoch: u64) -> Self {
        Self::new(CommandKind::Promote(zone_top(top), epoch))
    }

    /// Applies an update of any size to this server's copy of the zone at `top`, which must not
    /// have a replicated log. [`Event::Done`] follows at once, before the update is on stable
    /// storage.
    pub fn apply(id: u64, top: impl ToName, update: Update<A>) -> Self {
        Self::new(CommandKind::Apply(id, zone_top(top), update))
    }

    /// Like [`apply`](Self::apply) with the id 0, for the server's own work: it has every right, and
    /// needs no credential.
    pub fn maintain(top: impl ToName, update: Update<A>) -> Self {
        Self::new(CommandKind::Maintain(zone_top(top), update))
    }

    /// Makes a node [with a log](super::Node::with_log) poll it now. Give this when the log has
    /// committed entries or changed its leader, so that clients need not wait for the next poll.
    pub fn poll_log() -> Self {
        Self::new(CommandKind::PollLog)
    }

    /// Makes a read show every update that was confirmed before it, unless this node's own cache
    /// answers it. Only a leader or a primary answers, and a leader that holds a
    /// [read lease](super::ReplicatedLog::holds_read_lease) does so at once. A symmetric zone
    /// answers it like any read.
    pub fn current(self) -> Self {
        Self { consistency: Consistency::Current, ..self }
    }

    /// Makes a read show every update that was confirmed before it. The read bypasses every cache,
    /// and only a leader or a primary answers it. At a leader it is linearizable, but a primary
    /// that is cut off may not know that it has been replaced. A symmetric zone refuses it.
    pub fn fresh(self) -> Self {
        Self { consistency: Consistency::Fresh, ..self }
    }

    /// Sends a credential with the request or the watch.
    pub fn with_credential(self, credential: Credential) -> Self {
        Self { credential, ..self }
    }

    fn new(kind: CommandKind<A>) -> Self {
        Self { kind, credential: Credential::default(), consistency: Consistency::Stale }
    }
}

/// An event that a [`Node`](super::Node) emits to its application.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
#[expect(missing_docs, reason = "`id` is that of the command, and `zone` is the zone's top")]
pub enum Event<A> {
    /// A request has ended.
    #[non_exhaustive]
    Done { id: u64, outcome: Outcome<A> },
    /// A watch has started, has changes to report, or is no longer stalled.
    #[non_exhaustive]
    Changed { id: u64, changes: Changes<A> },
    /// A watch reaches no server. It keeps trying, and will miss nothing.
    #[non_exhaustive]
    WatchStalled { id: u64 },
    /// A watch has ended, as with [`StartAgain`](crate::Error::StartAgain).
    #[non_exhaustive]
    WatchEnded { id: u64, error: Error },
    /// This server has learnt of a higher epoch.
    #[non_exhaustive]
    NewPrimary { zone: Name, primary: NodeId, epoch: u64 },
    /// This secondary has replaced its copy, which was at `discarded`, with the primary's. It was
    /// too far behind, or had commits of an old primary, which are now lost.
    #[non_exhaustive]
    Reloaded { zone: Name, discarded: Revision },
    /// This server of a symmetric zone has found that a write loses to a concurrent one. Each server reports it,
    /// unless it is replaced before it gets there.
    Conflict(Conflict<A>),
    /// The stamps of a symmetric peer are more than [`max_clock_ahead`](super::Config::max_clock_ahead) ahead.
    /// Its writes are taken, and win against concurrent ones.
    #[non_exhaustive]
    ClockAhead { zone: Name, peer: NodeId },
    /// The addresses of servers that this one is about to ask, or to refer a client to. Servers
    /// whose delegation gives no address are left out.
    Introduced(Vec<Delegate>),
}

fn zone_top(top: impl ToName) -> ZoneTop {
    Ok(top.to_name()?.into_owned())
}
