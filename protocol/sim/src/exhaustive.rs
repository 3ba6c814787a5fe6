//! Every order in which commands and messages can reach a group, searched with
//! [stateright](https://docs.rs/stateright).
//!
//! ```
//! use protocol_core::{Broadcast, BroadcastEvent, NodeId};
//! use protocol_sim::exhaustive::{Finding, Scenario, Search};
//!
//! /// Node 0 says 1 and then 2, and node 1 must hear them in that order.
//! #[derive(Clone, Default, Hash)]
//! struct InOrder { said: u8, heard: u8 }
//!
//! impl Scenario<Broadcast<u8>> for InOrder {
//!     type Violation = &'static str;
//!
//!     fn commands(&self, node: NodeId) -> impl Iterator<Item = u8> {
//!         (node == NodeId(0) && self.said < 2).then_some(self.said + 1).into_iter()
//!     }
//!     fn commanded(&mut self, _: NodeId, _: &u8) {
//!         self.said += 1;
//!     }
//!     fn saw(&mut self, node: NodeId, event: &BroadcastEvent<u8>) -> Result<(), &'static str> {
//!         self.heard += 1;
//!         let due = BroadcastEvent::Received { from: NodeId(0), message: self.heard };
//!         if *event == due { Ok(()) } else { Err("out of order") }
//!     }
//!     fn at_rest(&self) -> Result<(), &'static str> {
//!         if self.heard == self.said { Ok(()) } else { Err("unheard") }
//!     }
//! }
//!
//! assert!(Search::new(2)?.run(Broadcast::new, InOrder::default())?.counterexample.is_none());
//! let broken = Search::new(2)?.reorder(true).run(Broadcast::new, InOrder::default())?;
//! assert_eq!(broken.counterexample.unwrap().finding, Finding::Violation("out of order"));
//! # Ok::<(), protocol_sim::exhaustive::Error>(())
//! ```

mod explorer;
mod host;
mod transcript;
mod world;

use std::hash::Hash;
use std::time::Duration;

use protocol_core::{Group, NodeId, Protocol};

use self::explorer::Explorer;
use self::world::World;
use crate::Trace;

/// The most nodes in one search.
pub const MAX_NODES: usize = 16;

/// How far to look for a broken promise once a rejection has been found.
const STATES_PAST_A_REJECTION: u64 = 1_000_000;

/// The application on every node, and the judge of what it sees. Its state is part of each state
/// of the search, so it must give a bounded number of commands.
pub trait Scenario<P: Protocol>: Clone + Hash + Send + Sync + 'static {
    /// A broken promise.
    type Violation: Clone + Send + Sync;

    /// The commands that `node` may be given next.
    fn commands(&self, node: NodeId) -> impl Iterator<Item = P::Command>;

    /// `node` is given this command.
    fn commanded(&mut self, node: NodeId, command: &P::Command);

    /// `node` has emitted this event.
    ///
    /// # Errors
    ///
    /// If that breaks a promise.
    fn saw(&mut self, node: NodeId, event: &P::Event) -> Result<(), Self::Violation>;

    /// No message or write is on its way, so only a command or a timer can change anything.
    /// This is not asked once time has passed or a node has restarted, since messages get lost then.
    ///
    /// # Errors
    ///
    /// If something is still owed.
    fn at_rest(&self) -> Result<(), Self::Violation>;

    /// If `node` may crash now, the machine that it restarts as, given what it has persisted.
    /// By default none may. The other nodes are not told.
    fn restart(&mut self, _node: NodeId, _records: &[P::Record]) -> Option<P> {
        None
    }
}

/// A [`Protocol`] whose states can be copied and told apart. Every such protocol implements this.
pub trait Checkable:
    Protocol<
        Message: Clone + Hash + Send + Sync,
        Timer: Hash + Send + Sync,
        Record: Clone + Hash + Send + Sync,
        Error: Clone + Send + Sync,
    > + Clone
    + Hash
    + Send
    + Sync
    + 'static
{
}

impl<P> Checkable for P
where
    P: Protocol<Message: Clone + Hash + Send + Sync, Error: Clone + Send + Sync>,
    P: Protocol<Timer: Hash + Send + Sync, Record: Clone + Hash + Send + Sync>,
    P: Clone + Hash + Send + Sync + 'static,
{
}

/// A breadth-first search of all that a group can do. Unless it has [`ticks`](Self::ticks), links are
/// reliable and time stands still.
///
/// The links are what the search says, whatever the machines need. States are told apart by a
/// 64-bit hash, so the chance that any of ten million is skipped is about 3 in a million.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Search {
    nodes: usize,
    reorder: bool,
    ticks: u8,
    tick: Duration,
    deliveries: Option<u32>,
    max_messages: u32,
    max_states: u64,
}

/// The end of a [`Search`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Searched<V, E> {
    /// How many different states were visited.
    pub states: u64,
    /// A shortest way to go wrong, if there is any. It ends in a rejected input only if nothing
    /// worse was found nearby, since a machine that rejects is guarding against the worse.
    pub counterexample: Option<Counterexample<V, E>>,
}

/// A run that goes wrong in its last step.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counterexample<V, E> {
    /// Its steps, which have no times.
    pub trace: Trace,
    /// What is wrong.
    pub finding: Finding<V, E>,
}

/// What is wrong in a [`Counterexample`]. `V` is the scenario's violation, `E` the machine's error.
///
/// It is closed, so that a checker accounts for every kind.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Finding<V, E> {
    /// The scenario says so.
    Violation(V),
    /// This node rejected a command or a message.
    Rejected(NodeId, E),
    /// A machine sent to a node that does not exist.
    Misaddressed {
        /// The sender.
        from: NodeId,
        /// The node that it named.
        to: NodeId,
    },
    /// The group has sent more than [`Search::max_messages`].
    Restless(u32),
}

/// A [`Search`] has no answer.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Too few or too many nodes.
    #[error("an exhaustive search has 1 to {MAX_NODES} nodes, not {0}")]
    Nodes(usize),
    /// See [`Search::max_states`].
    #[error("there are more than {0} states; nothing was wrong in those")]
    TooManyStates(u64),
}

impl Search {
    /// A search of the nodes `0..nodes`, on FIFO links.
    ///
    /// # Errors
    ///
    /// If there are none, or more than [`MAX_NODES`].
    pub fn new(nodes: usize) -> Result<Self, Error> {
        if !(1..=MAX_NODES).contains(&nodes) {
            return Err(Error::Nodes(nodes));
        }
        Ok(Self {
            nodes,
            reorder: false,
            ticks: 0,
            tick: Duration::ZERO,
            deliveries: None,
            max_messages: 1000,
            max_states: 10_000_000,
        })
    }

    /// Whether a message may overtake an earlier one on the same link.
    pub fn reorder(self, reorder: bool) -> Self {
        Self { reorder, ..self }
    }

    /// Lets all clocks advance by `tick`, up to `ticks` times and at any point.
    ///
    /// Timers fire on time. Any one message may be under way across a tick. The others are lost, and
    /// so are those that timers send before the tick has ended.
    pub fn ticks(self, ticks: u8, tick: Duration) -> Self {
        Self { ticks, tick, ..self }
    }

    /// Keeps a search small by trying only the runs in which at most this many messages arrive.
    pub fn deliveries(self, deliveries: Option<u32>) -> Self {
        Self { deliveries, ..self }
    }

    /// A run with more messages than this between two ticks is a counterexample; 1,000 by default.
    ///
    /// The count is part of each state, so no run comes back to a state. A search that finds
    /// nothing has thus shown that every run comes to rest, and rules out a livelock.
    pub fn max_messages(self, max_messages: u32) -> Self {
        Self { max_messages, ..self }
    }

    /// The search gives up after this many states; 10 million by default.
    pub fn max_states(self, max_states: u64) -> Self {
        Self { max_states, ..self }
    }

    /// Starts the machines that `build` makes, and plays `scenario` in every way.
    ///
    /// # Errors
    ///
    /// If there are too many states.
    pub fn run<P: Checkable, S: Scenario<P>>(
        &self,
        build: impl FnMut(Group) -> P,
        scenario: S,
    ) -> Result<Searched<S::Violation, P::Error>, Error> {
        let world = World::new(Group::all(self.nodes).map(build), scenario);
        let first = Explorer::new(self.clone(), world.clone()).explore()?;
        let Some(Counterexample { finding: Finding::Rejected(..), .. }) = first.counterexample
        else {
            return Ok(first);
        };
        let further = self.clone().max_states(self.max_states.min(STATES_PAST_A_REJECTION));
        let worse = Explorer::new(further, world).avoiding_rejections().explore();
        Ok(worse.ok().filter(|worse| worse.counterexample.is_some()).unwrap_or(first))
    }
}
