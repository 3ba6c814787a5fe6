//! Every schedule of a small group.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use protocol_core::{Group, NodeId, Protocol};
use protocol_sim::exhaustive::{Checkable, Counterexample, Error, Finding, Scenario, Search};

use super::Run;
use crate::catalog::with_builder;
use crate::lease_quorum::{Config, Member, Memory};
use crate::referee::{Referee, Violation};
use crate::{Builtin, Command, Event, LeaseQuorum, MutexProtocol};

/// More for each request counts as a livelock. It is several times what any known algorithm needs.
const MESSAGES_A_MEMBER: u32 = 20;

/// Half the default lease.
const TICK: Duration = Config::DEFAULT_MAX_LEASE.checked_div(2).expect("2 is not 0");

/// Every order in which a small group can ask, cancel, release and receive its messages.
///
/// In each it checks that there are never two holders, that tokens rise, that no input is
/// rejected, that the messages come to an end, and that nobody then waits for a free lock. With a
/// bounded number of requests, the last two mean that every request is served.
///
/// The links are what the check says, whatever the algorithm needs. After a [tick](Self::ticks) or a
/// [restart](Self::restart) messages may be lost, and a request may then be left waiting.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Exhaustive {
    nodes: usize,
    servers: usize,
    entries: u8,
    cancel: bool,
    reorder: bool,
    ticks: u8,
    restart: bool,
    deliveries: Option<u32>,
    max_states: u64,
}

/// The end of an [`Exhaustive`] check.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
#[must_use = "it may hold a counterexample"]
pub struct Checked {
    /// How many different states were visited.
    pub states: u64,
    /// A shortest run that breaks a promise, if any does.
    pub counterexample: Option<Run>,
}

impl Exhaustive {
    /// The default of [`max_states`](Self::max_states).
    pub const DEFAULT_MAX_STATES: u64 = 10_000_000;

    /// A check of `nodes` nodes that ask once each and may cancel, on FIFO links.
    pub fn new(nodes: usize) -> Self {
        Self {
            nodes,
            servers: 0,
            entries: 1,
            cancel: true,
            reorder: false,
            ticks: 0,
            restart: false,
            deliveries: None,
            max_states: Self::DEFAULT_MAX_STATES,
        }
    }

    /// How many times each node may ask; at least once.
    pub fn entries(self, entries: u8) -> Self {
        Self { entries: entries.max(1), ..self }
    }

    /// Adds members that never ask, such as a manager. They get the lowest ids.
    pub fn servers(self, servers: usize) -> Self {
        Self { servers, ..self }
    }

    /// Whether nodes may cancel their requests.
    pub fn cancel(self, cancel: bool) -> Self {
        Self { cancel, ..self }
    }

    /// Whether links reorder.
    pub fn reorder(self, reorder: bool) -> Self {
        Self { reorder, ..self }
    }

    /// How often 2.5 s, half the default lease, may pass. That loses all messages but one: see
    /// [`Search::ticks`].
    pub fn ticks(self, ticks: u8) -> Self {
        Self { ticks, ..self }
    }

    /// Whether any one node may crash and restart, at any point.
    pub fn restart(self, restart: bool) -> Self {
        Self { restart, ..self }
    }

    /// Tries only the runs in which at most this many messages arrive.
    pub fn deliveries(self, deliveries: Option<u32>) -> Self {
        Self { deliveries, ..self }
    }

    /// The check gives up after this many states.
    pub fn max_states(self, max_states: u64) -> Self {
        Self { max_states, ..self }
    }

    /// Checks the machines that `build` makes. A node restarts as it first started.
    ///
    /// # Errors
    ///
    /// If no node asks, or there are too many members or states.
    pub fn run<P: MutexProtocol + Checkable>(
        &self,
        build: impl FnMut(Group) -> P,
    ) -> Result<Checked, Error> {
        self.search(build, None)
    }

    /// Like [`run`](Self::run), where a node restarts as what `rebuild` makes of its records.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    pub fn run_with_storage<P: MutexProtocol + Checkable>(
        &self,
        build: impl FnMut(Group) -> P,
        rebuild: impl Fn(NodeId, &[P::Record]) -> P + Send + Sync + 'static,
    ) -> Result<Checked, Error> {
        self.search(build, Some(Arc::new(rebuild)))
    }

    /// Checks a lease quorum with these settings. Where there are more voters than nodes that ask,
    /// the others are added as servers.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    pub fn run_lease_quorum(&self, settings: Config) -> Result<Checked, Error> {
        self.clone().servers(settings.voters().saturating_sub(self.nodes)).run_with_storage(
            |group| LeaseQuorum::first_run(group.me(), settings),
            move |me, _| LeaseQuorum::new(Member::new(me, 1, settings, Memory::Clock)),
        )
    }

    fn search<P: MutexProtocol + Checkable>(
        &self,
        build: impl FnMut(Group) -> P,
        rebuild: Option<Rebuild<P>>,
    ) -> Result<Checked, Error> {
        let members = super::members(self.nodes, self.servers);
        let search = Search::new(members)?.reorder(self.reorder).max_states(self.max_states);
        let requests = members as u32 * u32::from(self.entries);
        let search = search.max_messages(requests * members as u32 * MESSAGES_A_MEMBER);
        let mut entries_left = vec![self.entries; members];
        entries_left[..self.servers].fill(0);
        let machines: Vec<_> = Group::all(members).map(build).collect();
        let unstarted = machines.clone();
        let as_at_first: Rebuild<P> = Arc::new(move |node, _| unstarted[node.index()].clone());
        let rebuild = self.restart.then(|| rebuild.unwrap_or(as_at_first));
        let users =
            Users { referee: Referee::new(members), entries_left, cancel: self.cancel, rebuild };
        let build = |group: Group| machines[group.me().index()].clone();
        let searched =
            search.ticks(self.ticks, TICK).deliveries(self.deliveries).run(build, users)?;
        Ok(Checked { states: searched.states, counterexample: searched.counterexample.map(as_run) })
    }
}

impl Builtin {
    /// [`Exhaustive::run`] for this algorithm, with the servers that it needs. A lease quorum gets
    /// one voter; [`Exhaustive::run_lease_quorum`] takes more.
    ///
    /// # Errors
    ///
    /// As for [`Exhaustive::run`].
    pub fn check(self, exhaustive: &Exhaustive) -> Result<Checked, Error> {
        let exhaustive = exhaustive.clone().servers(self.servers());
        if self == Self::LeaseQuorum {
            return exhaustive.run_lease_quorum(Config::of(1));
        }
        with_builder!(self, build => exhaustive.run(build))
    }
}

/// Applications that may do anything proper at any moment.
#[derive(Clone)]
struct Users<P: Protocol> {
    referee: Referee,
    entries_left: Vec<u8>,
    cancel: bool,
    /// Until the restart has happened.
    rebuild: Option<Rebuild<P>>,
}

type Rebuild<P> = Arc<dyn Fn(NodeId, &[<P as Protocol>::Record]) -> P + Send + Sync>;

impl<P: Protocol> Hash for Users<P> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.referee, &self.entries_left, self.rebuild.is_some()).hash(hasher);
    }
}

impl<P: MutexProtocol + Checkable> Scenario<P> for Users<P> {
    type Violation = Violation;

    fn commands(&self, node: NodeId) -> impl Iterator<Item = Command> {
        let command = if self.referee.is_holding(node) {
            Some(Command::Release)
        } else if self.referee.is_waiting(node) {
            self.cancel.then_some(Command::Cancel)
        } else {
            (self.entries_left[node.index()] > 0).then_some(Command::Acquire)
        };
        command.into_iter()
    }

    fn commanded(&mut self, node: NodeId, command: &Command) {
        self.entries_left[node.index()] -= u8::from(*command == Command::Acquire);
        self.referee.commanded(node, *command);
    }

    fn saw(&mut self, node: NodeId, event: &Event) -> Result<(), Violation> {
        self.referee.saw(node, *event)
    }

    fn at_rest(&self) -> Result<(), Violation> {
        self.referee.at_rest()
    }

    fn restart(&mut self, node: NodeId, records: &[P::Record]) -> Option<P> {
        let rebuild = self.rebuild.take()?;
        self.referee.left(node);
        Some(rebuild(node, records))
    }
}

fn as_run(Counterexample { trace, finding, .. }: Counterexample<Violation, crate::Error>) -> Run {
    let violation = match finding {
        Finding::Violation(violation) => violation,
        Finding::Rejected(node, error) => Violation::Rejected { node, error },
        Finding::Misaddressed { from, to } => Violation::Misaddressed { from, to },
        Finding::Restless(messages) => Violation::Restless(messages.into()),
    };
    Run { trace, violation: Some(violation) }
}
