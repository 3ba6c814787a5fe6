//! The trait through which a consensus algorithm, such as Raft, replicates a zone.

mod dedup;
mod state_machine;

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::time::Duration;

use protocol_core::{NodeId, Now};

pub(super) use self::state_machine::{Applied, Finished};
pub use self::state_machine::{Snapshot, StateMachine};
use super::Credential;
use super::message::{Ask, AskId};
use crate::Update;

/// A log that has the same entries, in the same order, at every server of a zone.
///
/// Give one to [`Node::with_log`](super::Node::with_log). The log elects a leader, and stores and
/// commits entries. The node does the rest: it sends clients to the leader, checks rights, applies
/// a retried update only once, ends leases, answers watches, and keeps a follower from answering
/// when it is too stale. No confirmed update is lost, and a [fresh](super::Command::fresh) read is
/// linearizable.
///
/// All methods are sans-IO, and must not block. A log that runs in other tasks talks to them through
/// queues. One that is itself a state machine gets its inputs through
/// [`Node::log_mut`](super::Node::log_mut).
///
/// ```
/// use naming_core::Update;
/// use naming_core::protocol_core::{NodeId, Now};
/// use naming_core::protocol_sim::{self, Simulation};
/// use naming_core::service::{
///     Command, Config, Event, LogEntry, LogStatus, Node, ReplicatedLog, StateMachine, Zone,
/// };
///
/// const ME: NodeId = NodeId(0);
///
/// /// A group of one, in memory: it is always the leader, and commits at once.
/// struct Alone(Vec<LogEntry<u16>>);
///
/// impl ReplicatedLog<u16> for Alone {
///     fn append(&mut self, entry: LogEntry<u16>) {
///         self.0.push(entry);
///     }
///
///     fn poll(&mut self, now: Now, state: &mut StateMachine<'_, u16>) -> LogStatus {
///         for entry in self.0.drain(..) {
///             state.apply(entry);
///         }
///         LogStatus { servers: vec![ME], leader: Some(ME), up_to_date_at: Some(now.monotonic) }
///     }
/// }
///
/// let zone = Zone::new("/", [ME])?;
/// let mut sim = Simulation::new(protocol_sim::Config::new(1), |_| {
///     Node::with_log(ME, Config::default(), zone.clone(), Alone(Vec::new())).unwrap()
/// })?;
/// sim.command(ME, Command::ask(1, Update::new().bind("/db", 5432)?))?;
/// let Event::Done { outcome, .. } = sim.next_event()?.unwrap().event else { panic!() };
/// assert!(outcome.result.is_ok());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Entries hold their callers' [credentials](Credential), so keep the log as secret as those. Every
/// server asks its [`Guard`](super::Guard) again when it applies an entry, so all guards must give
/// the same answer for the same credential and time. A log for which either is wrong can
/// [keep its own state machine](StateMachine#a-state-machine-of-your-own).
pub trait ReplicatedLog<A>: Send {
    /// Starts to replicate `entry`. The node calls this only while the last status names it as the
    /// leader.
    ///
    /// The log may drop the entry, as when it is full or no longer the leader, or commit it more
    /// than once. Clients retry, and applying an update is idempotent.
    fn append(&mut self, entry: LogEntry<A>);

    /// [Applies](StateMachine::apply) the entries that were committed since the last call, in
    /// order, and returns this server's status.
    ///
    /// The node polls when it starts, after each `append`, four times in each
    /// [`sync_interval`](super::Config::sync_interval), and on
    /// [`Command::poll_log`](super::Command::poll_log). It stores nothing itself, so after a restart
    /// the log starts again from its first entry, or from a [`Snapshot`].
    fn poll(&mut self, now: Now, state: &mut StateMachine<'_, A>) -> LogStatus;

    /// Whether this server is sure to be the only leader at `now`, and has applied every update that
    /// was confirmed. It then answers a [current](super::Command::current) read without an entry.
    fn holds_read_lease(&self, _now: Now) -> bool {
        false
    }

    /// Whether this leader is making progress with a long job. The clients whose requests wait
    /// behind it are told so, and do not time out.
    fn is_busy(&self) -> bool {
        false
    }

    /// The time on the clock by which leases end. Keep it near the wall time, which it is by
    /// default, since clients see it in [`Record::expires`](crate::Record::expires).
    fn lease_time(&self, now: Now) -> Duration {
        now.wall
    }
}

/// What one server's [`ReplicatedLog`] knows of its group. With the default, the node serves nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LogStatus {
    /// The servers of the zone, to which clients are referred. They may change.
    pub servers: Vec<NodeId>,
    /// The leader, if one is known. The other servers are followers.
    pub leader: Option<NodeId>,
    /// The last monotonic time at which every entry committed by then is known to be applied here.
    /// The node answers reads for [`max_staleness`](super::Config::max_staleness) after it.
    pub up_to_date_at: Option<Duration>,
}

/// What a leader appends to a [`ReplicatedLog`]. A log need not look inside.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum LogEntry<A> {
    /// A client's update.
    Update(Proposal<A>),
    /// A [fresh](super::Command::fresh) read. It changes nothing, and its commit proves that the
    /// server was still the leader. A log with a cheaper proof, such as Raft's read index, can leave
    /// it out and call [`StateMachine::finish_read`].
    Read(PendingRead<A>),
    /// Ends the leases that are due at this [lease time](ReplicatedLog::lease_time).
    EndLeases(Duration),
}

/// An update that waits for its commit. The client sends it again, to any server of the zone, until
/// it has a result.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Proposal<A> {
    /// The idempotency key, which is the same in every retry of this update.
    pub ticket: Ticket,
    /// The caller's credential, which the leader's guard has admitted.
    pub credential: Credential,
    /// The operations to apply.
    pub update: Update<A>,
    /// The leader's [lease time](ReplicatedLog::lease_time), at which every server applies the update.
    pub time: Duration,
    pub(super) id: AskId,
    pub(super) leader: ServerRun,
}

/// The idempotency key of an update, which tells a retry from a new update.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Ticket {
    /// The client that sent the update.
    pub agent: NodeId,
    /// The number of the request at that client.
    pub number: u64,
    /// The leader's [position](StateMachine::position) when it issued the ticket. No earlier entry
    /// holds the update.
    pub position: u64,
}

/// A [fresh](super::Command::fresh) read that waits until its server is confirmed as the leader.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct PendingRead<A> {
    pub(super) from: NodeId,
    pub(super) ask: Box<Ask<A>>,
    pub(super) leader: ServerRun,
}

/// One server from a start to the next. Only the run that appended an entry replies to its client,
/// so followers and replays send nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct ServerRun {
    pub(super) server: NodeId,
    pub(super) run: u64,
}
