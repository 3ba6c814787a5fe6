//! A simulated group, in which every grant and observation is checked against the invariants.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use mutex_algos::FencingToken;
use mutex_algos::lease_quorum::{self, Contact, Member, Membership, Record, Storage};
use mutex_algos::named::{
    ChangeError, Command, Denial, Ending, Event, Name, Names, Notice, RequestId, Target, Ticket,
    Value, VoterStatus, Wait,
};
use mutex_algos::protocol_core::NodeId;
use mutex_algos::protocol_sim::{Config, Emitted, Fault, Simulation};

use super::host::{Do, Host};
use super::invariants::Invariants;
use super::tamper::Tamper;

pub(crate) const LEASE: Duration = Duration::from_secs(1);
pub(crate) const FOR_EVER: Wait = Wait::WhileReachable(Duration::MAX);

/// The widest bound that there is. Leases are judged as if each holder's clock were this slow.
pub(crate) const DRIFT: f64 = 0.1;

pub(crate) struct World {
    pub(crate) sim: Simulation<'static, Host>,
    flags: Rc<RefCell<Vec<Flags>>>,
    /// The latest that any node has learned.
    pub(crate) membership: Option<Arc<Membership>>,
    /// The voters that a client has found silent.
    pub(crate) unanswered: BTreeSet<u64>,
    pub(crate) invariants: Invariants,
    /// By ticket. An observer's target is the lock that it follows.
    requests: Vec<(NodeId, Target, Option<RequestId>)>,
    /// A paused node may still be granted one of these, before it reads the release.
    released: BTreeSet<Ticket>,
}

/// How a node is started. It is a voter if it lists itself.
#[derive(Debug, Clone, Default)]
pub(crate) struct Flags {
    pub(crate) list: Vec<u64>,
    pub(crate) directory: Option<u8>,
    pub(crate) lease: Option<Duration>,
    pub(crate) max_lease: Option<Duration>,
    pub(crate) is_new: bool,
    pub(crate) tamper: Option<Tamper>,
}

pub(crate) fn contacts(nodes: &[u64]) -> Vec<Contact> {
    nodes.iter().map(|&node| Contact::new(NodeId(node), &node.to_string())).collect()
}

impl Flags {
    /// `None` if they contradict the record.
    fn member(&self, me: NodeId, run: u64, record: Option<Record>) -> Option<Member> {
        let list = contacts(&self.list);
        let mut settings = lease_quorum::Config::listing(list.clone()).drift_ppm(100_000).unwrap();
        settings = settings.label(&format!("node {me}")).unwrap();
        if let Some(lease) = self.lease {
            settings = settings.lease(lease).unwrap();
        }
        if let Some(max_lease) = self.max_lease {
            settings = settings.max_lease(max_lease).unwrap();
        }
        if self.is_new {
            settings = settings.new_group();
        }
        record.iter().try_for_each(|it| it.check(&contacts(&[me.0])[0], &list)).ok()?;
        let storage = self.directory.map_or(Storage::None, |_| Storage::Disk(record));
        Some(Member::new(me, run, settings, storage))
    }
}

pub(crate) fn name(text: &str) -> Name {
    text.parse().unwrap()
}

pub(crate) fn permit(lock: &str, permits: usize) -> Target {
    Target::Permit(name(lock), permits.try_into().unwrap())
}

pub(crate) fn all(locks: &[&str]) -> Target {
    Target::All(Names::new(locks).unwrap())
}

pub(crate) fn leadership(lock: &str, value: &str) -> Target {
    Target::Leadership(Names::new([lock]).unwrap(), Value::new(value).unwrap())
}

pub(crate) fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

impl World {
    /// Voters with no disk that have finished their recovery, on links that drop what a partition stops.
    pub(crate) fn new(voters: usize, clients: usize, seed: u64) -> Self {
        let config = Config::new(voters + clients).seed(seed).reorder(true).duplication(0.01);
        let mut world = Self::start(config, voters, false);
        world.stay_quiet(LEASE + ms(10));
        world
    }

    /// Like [`new`](Self::new), with disks.
    pub(crate) fn durable(voters: usize, others: usize, seed: u64) -> Self {
        let config = Config::new(voters + others).seed(seed).reorder(true).duplication(0.01);
        let mut world = Self::start(config, voters, true);
        world.stay_quiet(LEASE + ms(20));
        world
    }

    /// Three voters, on links that take exactly 1 ms.
    pub(crate) fn steady(clients: usize, has_disks: bool) -> Self {
        let mut world = Self::start(Config::new(3 + clients).delay(ms(1)..=ms(1)), 3, has_disks);
        world.stay_quiet(2 * LEASE);
        world
    }

    pub(crate) fn start(config: Config, voters: usize, has_disks: bool) -> Self {
        let flags = |node| Flags {
            list: (0..voters as u64).collect(),
            directory: has_disks.then_some(0),
            // The second client has to learn the voters' maximum from them.
            max_lease: Some(if node == voters + 1 { 2 * LEASE } else { LEASE }),
            ..Flags::default()
        };
        let flags = (0..config.nodes()).map(flags).collect();
        Self::with_flags(config, flags)
    }

    pub(crate) fn with_flags(config: Config, flags: Vec<Flags>) -> Self {
        let (flags, mut run) = (Rc::new(RefCell::new(flags)), 0);
        let shared = Rc::clone(&flags);
        let sim = Simulation::with_storage(config, move |group, records: &[(u8, Record)]| {
            run += 1;
            let flags = &shared.borrow()[group.me().index()];
            let record = records.iter().rfind(|(directory, _)| Some(*directory) == flags.directory);
            let member = flags.member(group.me(), run, record.map(|(_, it)| it.clone()));
            Host::new(member, flags.directory.unwrap_or(0), flags.tamper)
        });
        let (membership, unanswered, invariants, requests, released) = Default::default();
        Self { sim: sim.unwrap(), flags, membership, unanswered, invariants, requests, released }
    }

    pub(crate) fn member(&self, node: u64) -> Option<&Member> {
        self.sim.machine(NodeId(node))?.member.as_ref()
    }

    pub(crate) fn is_voter(&self, node: u64) -> bool {
        self.flags.borrow()[node as usize].list.contains(&node)
    }

    /// They apply from the node's next start.
    pub(crate) fn set_flags(&mut self, node: u64, change: impl FnOnce(&mut Flags)) {
        change(&mut self.flags.borrow_mut()[node as usize]);
    }

    pub(crate) fn restart_with_lease(&mut self, node: u64, lease: Duration) {
        self.set_flags(node, |flags| flags.lease = Some(lease));
        self.restart(node);
    }

    pub(crate) fn restart_with_list(&mut self, node: u64, list: &[u64]) {
        self.set_flags(node, |flags| flags.list = list.to_vec());
        self.restart(node);
    }

    /// A command other than an acquire.
    pub(crate) fn command(&mut self, node: u64, command: impl FnOnce(Ticket) -> Command) -> Ticket {
        self.request(node, Target::Lock(name("-")), command)
    }

    fn request(
        &mut self,
        node: u64,
        target: Target,
        command: impl FnOnce(Ticket) -> Command,
    ) -> Ticket {
        let ticket = self.requests.len() as Ticket;
        self.requests.push((
            NodeId(node),
            target,
            self.member(node).map(|it| it.request_id(ticket)),
        ));
        self.tell(node, Do::Tell(command(ticket)));
        ticket
    }

    pub(crate) fn begin_change(&mut self, node: u64, voters: &[u64]) -> Ticket {
        self.command(node, |ticket| Command::SetVoters(ticket, contacts(voters), 2 * LEASE))
    }

    /// Nothing else may happen meanwhile.
    #[track_caller]
    pub(crate) fn set_voters(&mut self, node: u64, voters: &[u64]) -> Result<(), ChangeError> {
        self.begin_change(node, voters);
        match self.next_within(10 * LEASE) {
            Some(Event::VotersSet(_, outcome)) => outcome.map_err(|error| *error),
            other => panic!("{other:?} is not the end of a change"),
        }
    }

    pub(crate) fn voters(&self) -> Vec<u64> {
        self.membership.iter().flat_map(|it| it.all_voters()).map(|it| it.node().0).collect()
    }

    /// Nothing else may happen meanwhile.
    #[track_caller]
    pub(crate) fn stop(&mut self, node: u64) {
        let ticket = self.command(node, Command::Stop);
        assert_eq!(self.next_within(LEASE), Some(Event::Stopped(ticket)));
        self.crash(node);
    }

    /// Has `node` end the lease of the latest holder of `name`.
    pub(crate) fn end_lease(&mut self, node: u64, name: &str, how: Ending) {
        let Some(holder) = self.latest_holder(name) else { return };
        if how == Ending::Release {
            self.invariants.on_end(holder);
        }
        let holders = Vec::from_iter(self.requests[holder as usize].2);
        let ticket = self.command(node, |ticket| Command::End(ticket, holders, how));
        self.release(ticket);
    }

    pub(crate) fn latest_holder(&self, lock: &str) -> Option<Ticket> {
        self.invariants.latest_holder(&name(lock))
    }

    pub(crate) fn ask(&mut self, node: u64) -> Ticket {
        self.ask_for(node, "lock", FOR_EVER)
    }

    pub(crate) fn ask_for(&mut self, node: u64, lock: &str, wait: Wait) -> Ticket {
        self.acquire(node, Target::Lock(name(lock)), wait)
    }

    pub(crate) fn acquire(&mut self, node: u64, target: Target, wait: Wait) -> Ticket {
        self.request(node, target.clone(), |ticket| Command::acquire(ticket, target, wait))
    }

    pub(crate) fn observe(&mut self, node: u64, lock: &str) -> Ticket {
        self.request(node, Target::Lock(name(lock)), |ticket| Command::Observe(ticket, name(lock)))
    }

    pub(crate) fn publish(&mut self, ticket: Ticket, value: &str) {
        let value = Value::new(value).unwrap();
        self.invariants.on_publish(ticket, &value);
        self.tell(self.node_of(ticket), Do::Tell(Command::Publish(ticket, value)));
    }

    pub(crate) fn release(&mut self, ticket: Ticket) {
        self.released.insert(ticket);
        self.invariants.on_end(ticket);
        self.tell(self.node_of(ticket), Do::Tell(Command::Release(ticket)));
    }

    pub(crate) fn target_of(&self, ticket: Ticket) -> &Target {
        &self.requests[ticket as usize].1
    }

    /// A node that is down is told nothing.
    pub(crate) fn tell(&mut self, node: u64, command: Do) {
        if self.sim.machine(NodeId(node)).is_some() {
            self.sim.command(NodeId(node), command).unwrap();
        }
    }

    pub(crate) fn node_of(&self, ticket: Ticket) -> u64 {
        self.requests[ticket as usize].0.0
    }

    pub(crate) fn crash(&mut self, node: u64) {
        self.sim.inject(&Fault::Crash(NodeId(node))).unwrap();
    }

    pub(crate) fn restart(&mut self, node: u64) {
        self.sim.inject(&Fault::Restart(NodeId(node))).unwrap();
    }

    pub(crate) fn cut_off(&mut self, nodes: &[u64]) {
        self.sim.inject(&Fault::Partition(nodes.iter().copied().map(NodeId).collect())).unwrap();
    }

    pub(crate) fn heal(&mut self) {
        self.sim.inject(&Fault::Heal).unwrap();
    }

    /// The next event other than a renewal or a notice, if one comes in this time.
    pub(crate) fn next_within(&mut self, span: Duration) -> Option<Event> {
        let deadline = self.sim.now() + span;
        loop {
            let Emitted { at, node, event: (clock, event), .. } =
                self.sim.next_event_by(deadline).unwrap()?;
            if let Err(violation) = self.check(node, &event, (at, clock)) {
                panic!("{violation} at {at:?}: {event:?}, after {:#?}", self.invariants);
            }
            match event {
                Event::Notice(Notice::Membership(news)) => self.note(news),
                Event::Notice(Notice::Unanswered(voter)) => drop(self.unanswered.insert(voter.0)),
                Event::Notice(_) | Event::Renewed { .. } => {}
                event => return Some(event),
            }
        }
    }

    fn check(
        &mut self,
        node: NodeId,
        event: &Event,
        (at, clock): (Duration, Duration),
    ) -> Result<(), &'static str> {
        let Self { invariants, requests, released, .. } = self;
        let in_real_time = |until: Duration| at + until.saturating_sub(clock).div_f64(1.0 - DRIFT);
        match *event {
            Event::Granted { until, .. } if until <= clock => return Err("a grant that is over"),
            Event::Granted { ticket, token, slot, until, .. } => {
                let request = (ticket, &requests[ticket as usize].1);
                invariants.on_grant(request, (token, slot), (at, in_real_time(until)))?;
                if released.contains(&ticket) {
                    invariants.on_end(ticket);
                }
            }
            Event::Renewed { ref tickets, until, .. } => {
                let is_renewed = |it| tickets.contains(&it) && requests[it as usize].0 == node;
                invariants.on_renewal(is_renewed, in_real_time(until))?;
            }
            Event::Lost(ticket) => invariants.on_end(ticket),
            Event::Observed(ticket, ref seen) => {
                invariants.on_observation(ticket, &requests[ticket as usize].1.names()[0], seen)?;
            }
            _ => {}
        }
        Ok(())
    }

    #[track_caller]
    pub(crate) fn stay_quiet(&mut self, span: Duration) {
        assert_eq!(self.next_within(span), None);
    }

    /// Lets time pass, whatever happens in it.
    pub(crate) fn pass(&mut self, span: Duration) {
        let end = self.sim.now() + span;
        while self.next_within(end.saturating_sub(self.sim.now())).is_some() {}
    }

    #[track_caller]
    pub(crate) fn next_grant(&mut self, within: Duration) -> (Ticket, FencingToken) {
        match self.next_within(within) {
            Some(Event::Granted { ticket, token, .. }) => (ticket, token),
            other => panic!("{other:?} is not a grant"),
        }
    }

    #[track_caller]
    pub(crate) fn next_denial(&mut self, within: Duration) -> Denial {
        match self.next_within(within) {
            Some(Event::Denied(_, denial)) => denial,
            other => panic!("{other:?} is not a denial"),
        }
    }

    /// Takes a free lock.
    #[track_caller]
    pub(crate) fn hold(&mut self, node: u64) -> (Ticket, FencingToken) {
        self.ask(node);
        self.next_grant(ms(20))
    }

    /// The answers of the voters to `node`, in the order of the voters.
    pub(crate) fn inspect(&mut self, node: u64) -> Vec<VoterStatus> {
        let ticket = self.command(node, |ticket| Command::inspect(ticket, None));
        let mut answers = BTreeMap::new();
        while let Some(event) = self.next_within(ms(5)) {
            let Event::Inspected(_, voter, status) = event else { panic!("{event:?}") };
            answers.insert(voter, *status);
        }
        self.release(ticket);
        answers.into_values().collect()
    }

    /// The voter's own account of itself.
    #[track_caller]
    pub(crate) fn health(&mut self, voter: u64) -> VoterStatus {
        self.command(voter, Command::CheckHealth);
        match self.next_within(ms(0)) {
            Some(Event::Inspected(.., status)) => *status,
            other => panic!("{other:?} is not a status"),
        }
    }

    fn note(&mut self, news: Arc<Membership>) {
        let known = self.membership.as_ref().filter(|known| known.group() == news.group());
        if let Some(known) = known.filter(|known| known.epoch() == news.epoch()) {
            assert_eq!(**known, *news, "two memberships in one epoch");
        }
        if known.is_none_or(|known| known.epoch() < news.epoch()) {
            self.membership = Some(news);
        }
    }
}
