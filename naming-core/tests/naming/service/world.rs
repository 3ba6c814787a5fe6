//! A simulation that a test drives one request at a time.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use naming_core::service::{
    Answer, Caching, Command, Config, Credential, Error, Event, Node, Outcome, Request, Stored,
    Zone,
};
use naming_core::{Authority, Directory, Name, Revision, Update};
use protocol_core::NodeId;
use protocol_sim::{Fault, Simulation};

use super::shared_log::{Member, SharedLog};
use super::tap::{Address, Tap, Traffic};

pub(crate) type Built = Result<Update<Address>, naming_core::Error>;
type Configure = Box<dyn Fn(NodeId, &mut Config)>;
type Admit = fn(&Credential, Duration) -> Option<Box<dyn Authority>>;

/// What a test changes for the nodes' next runs.
struct Setup {
    plan: Plan,
    /// Records, and how many of those on the node's disk they replace.
    checkpoints: BTreeMap<NodeId, (Vec<Stored<Address>>, usize)>,
}

/// Each node serves the zones that list it, and has those of the zone above as its parents. The rest
/// are agents, which start at the first zone. Nothing is cached unless `configure` says so.
pub(crate) struct Plan {
    pub(crate) links: protocol_sim::Config,
    pub(crate) zones: Vec<Zone>,
    pub(crate) configure: Configure,
    pub(crate) guard: Option<Admit>,
    /// Replicates each server's first zone.
    pub(crate) log: Option<SharedLog>,
}

pub(crate) struct World {
    pub(crate) sim: Simulation<'static, Tap>,
    pub(crate) traffic: Traffic,
    /// Sent with each request.
    pub(crate) credential: Credential,
    events: Vec<(NodeId, Event<Address>)>,
    setup: Rc<RefCell<Setup>>,
    last_id: u64,
}

pub(crate) fn name(text: &str) -> Name {
    text.parse().unwrap()
}

pub(crate) fn zone(top: &str, servers: &[NodeId]) -> Zone {
    Zone::new(top, servers.iter().copied()).unwrap()
}

pub(crate) fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub(crate) fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub(crate) fn not_found<T>(at: &str) -> Result<T, Error> {
    Err(naming_core::Error::NotFound { at: name(at) }.into())
}

impl Plan {
    /// The links repeat a few messages, so a partition drops what it cuts off.
    pub(crate) fn new(nodes: usize, zones: impl Into<Vec<Zone>>) -> Self {
        let links = protocol_sim::Config::new(nodes).duplication(1e-9).step_limit(1_000_000);
        Self { links, zones: zones.into(), configure: Box::new(|_, _| {}), guard: None, log: None }
    }

    pub(crate) fn links(
        self,
        change: impl FnOnce(protocol_sim::Config) -> protocol_sim::Config,
    ) -> Self {
        Self { links: change(self.links), ..self }
    }

    pub(crate) fn configure(self, change: impl Fn(NodeId, &mut Config) + 'static) -> Self {
        let earlier = self.configure;
        let configure = Box::new(move |node, config: &mut Config| {
            earlier(node, config);
            change(node, config);
        });
        Self { configure, ..self }
    }

    pub(crate) fn node(&self, me: NodeId, records: &[Stored<Address>]) -> Node<Address> {
        let own: Vec<_> =
            self.zones.iter().filter(|it| it.servers().contains(&me)).cloned().collect();
        let mut config = Config::default();
        config.caching = Caching::None;
        config.broadcast = self.zones.iter().flat_map(Zone::servers).copied().collect();
        match own.first() {
            None => config.servers = self.zones[0].servers().into(),
            Some(first) => {
                let mut above = std::iter::successors(first.top().parent(), Name::parent);
                let parent = above.find_map(|top| self.zones.iter().find(|it| *it.top() == top));
                config.parents = parent.map(|it| it.servers().into()).unwrap_or_default();
            }
        }
        (self.configure)(me, &mut config);
        let node = match (self.log.clone(), own.first()) {
            (Some(log), Some(zone)) => Node::with_log(
                me,
                config,
                zone.clone(),
                Member { me, servers: zone.servers().into(), log },
            ),
            _ => Node::server(me, config, own, records),
        };
        self.guard.into_iter().fold(node.unwrap(), Node::with_guard)
    }

    pub(crate) fn start(self) -> World {
        let (links, traffic) = (self.links.clone(), Traffic::default());
        let setup = Rc::new(RefCell::new(Setup { plan: self, checkpoints: BTreeMap::new() }));
        let (tapped, shared) = (traffic.clone(), setup.clone());
        let sim = Simulation::with_storage(links, move |group, records: &[Stored<Address>]| {
            let (me, Setup { plan, checkpoints }) = (group.me(), &mut *shared.borrow_mut());
            let (checkpoint, replaced) = checkpoints.entry(me).or_default();
            // A crash may have lost writes that the checkpoint covers.
            *replaced = records.len().min(*replaced);
            let node = plan.node(me, &[checkpoint, &records[*replaced..]].concat());
            Tap { me, node, records: records.len(), traffic: tapped.clone() }
        });
        let (credential, events, last_id) = Default::default();
        let mut world = World { sim: sim.unwrap(), traffic, credential, events, setup, last_id };
        world.wait(ms(500));
        world
    }
}

impl World {
    pub(crate) fn wait(&mut self, time: Duration) {
        let deadline = self.sim.now() + time;
        while let Some(emitted) = self.sim.next_event_by(deadline).unwrap() {
            self.events.push((emitted.node, emitted.event));
        }
    }

    pub(crate) fn inject(&mut self, faults: impl IntoIterator<Item = Fault>) {
        faults.into_iter().for_each(|fault| self.sim.inject(&fault).unwrap());
    }

    pub(crate) fn command(&mut self, node: NodeId, command: Command<Address>) {
        self.sim.command(node, command.with_credential(self.credential.clone())).unwrap();
    }

    /// Starts a request, and returns its id.
    pub(crate) fn send(&mut self, node: NodeId, request: impl Into<Request<Address>>) -> u64 {
        self.last_id += 1;
        self.command(node, Command::ask(self.last_id, request));
        self.last_id
    }

    pub(crate) fn outcome(&mut self, wanted: u64) -> Outcome<Address> {
        let deadline = self.sim.now() + secs(120);
        loop {
            let emitted = self.sim.next_event_by(deadline).unwrap().expect("every request ends");
            match emitted.event {
                Event::Done { id, outcome, .. } if id == wanted => return outcome,
                event => self.events.push((emitted.node, event)),
            }
        }
    }

    pub(crate) fn ask(
        &mut self,
        node: NodeId,
        request: impl Into<Request<Address>>,
    ) -> Outcome<Address> {
        let id = self.send(node, request);
        self.outcome(id)
    }

    pub(crate) fn look_up(&mut self, node: NodeId, text: &str) -> Outcome<Address> {
        self.ask(node, Request::Resolve(name(text)))
    }

    pub(crate) fn resolve(&mut self, node: NodeId, text: &str) -> Result<Address, Error> {
        self.look_up(node, text).result.map(|answer| answer.addresses()[0])
    }

    pub(crate) fn try_update(&mut self, node: NodeId, update: Built) -> Result<Revision, Error> {
        match self.ask(node, update.unwrap()).result? {
            Answer::Updated(revision) => Ok(revision),
            answer => panic!("{answer:?} answers an update"),
        }
    }

    /// Applies an update that must succeed, and leaves time for it to reach the other servers.
    #[track_caller]
    pub(crate) fn update(&mut self, node: NodeId, update: Built) -> Revision {
        let revision = self.try_update(node, update).unwrap();
        self.wait(ms(200));
        revision
    }

    /// The events since the last call, other than the outcomes that were waited for.
    pub(crate) fn events(&mut self) -> Vec<(NodeId, Event<Address>)> {
        std::mem::take(&mut self.events)
    }

    pub(crate) fn node(&self, node: NodeId) -> &Node<Address> {
        &self.sim.machine(node).unwrap().node
    }

    pub(crate) fn directory(&self, node: NodeId, top: &str) -> &Directory<Address> {
        self.node(node).directory(top).unwrap()
    }

    /// The names below the root in this server's copy.
    pub(crate) fn names(&self, node: NodeId) -> Vec<String> {
        self.directory(node, "/").records().skip(1).map(|record| record.name.to_string()).collect()
    }

    /// Replaces the records of a node with its checkpoint.
    pub(crate) fn compact(&mut self, node: NodeId) {
        let tap = self.sim.machine(node).unwrap();
        self.setup.borrow_mut().checkpoints.insert(node, (tap.node.checkpoint(), tap.records));
    }

    pub(crate) fn lose_disk(&mut self, node: NodeId) {
        self.restart_from(node, Vec::new());
    }

    /// Restarts a node with these records in place of its own.
    pub(crate) fn restart_from(&mut self, node: NodeId, records: Vec<Stored<Address>>) {
        let replaced = self.sim.machine(node).map_or(0, |tap| tap.records);
        self.setup.borrow_mut().checkpoints.insert(node, (records, replaced));
        self.inject([Fault::Restart(node)]);
    }

    /// Restarts the only server of a zone without it.
    pub(crate) fn withdraw(&mut self, server: NodeId) {
        self.setup.borrow_mut().plan.zones.retain(|zone| zone.servers() != [server]);
        self.inject([Fault::Restart(server)]);
    }

    /// The bytes sent to `node` since the last call.
    pub(crate) fn bytes_to(&mut self, node: NodeId) -> usize {
        self.traffic
            .take()
            .iter()
            .filter(|(_, to, _)| *to == node)
            .map(|(.., bytes)| bytes.len())
            .sum()
    }
}
