//! The sans-IO state machine of a node: an agent, and a server if it has zones.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

use protocol_core::{Effect, Input, Needs, NodeId, Now, Protocol, Sink};

use super::command::CommandKind;
use super::effects::{Effects, Output, PendingWrites, TimerKind};
use super::message::{Reply, Wire};
use super::replica::Replica;
use super::resolver::Resolver;
use super::server::Server;
use super::zone::Replication;
use super::{
    AddressType, Command, Config, ConfigError, Credential, Event, Guard, LogStatus, Message,
    Navigation, Rejection, ReplicatedLog, Stored, Timer, Zone,
};
use crate::{Authority, Directory, Name, ToName};

/// One node of the name service, as a [`Protocol`].
///
/// Every node is an agent: it takes its application's [`Command`]s, and hides where names are held.
/// A node with [`Zone`]s is also a server. It works on links that lose, repeat and reorder.
pub struct Node<A> {
    me: NodeId,
    config: Config,
    writes: PendingWrites<A>,
    resolver: Resolver<A>,
    server: Server<A>,
}

impl<A: AddressType> Node<A> {
    /// A node that holds no names.
    ///
    /// # Errors
    ///
    /// If `config` gives it nobody to ask, or has a time of zero where that cannot work.
    pub fn agent(me: NodeId, config: Config) -> Result<Self, ConfigError> {
        Self::server(me, config, [], &[])
    }

    /// A server of `zones`, rebuilt from all that it has persisted. Every caller has every right,
    /// unless it gets [a guard](Self::with_guard).
    ///
    /// # Errors
    ///
    /// As for [`agent`](Self::agent), or if a zone does not list `me` or does not fit its records.
    /// Records of other zones are ignored.
    pub fn server(
        me: NodeId,
        mut config: Config,
        zones: impl IntoIterator<Item = Zone>,
        records: &[Stored<A>],
    ) -> Result<Self, ConfigError> {
        let mut server = Server::new();
        for zone in zones {
            server.add(Replica::recover(me, zone, &config, records)?, config.case)?;
        }
        if config.servers.is_empty() && server.holds_zones() {
            config.servers.push(me);
        }
        check(&config)?;
        Ok(Self {
            me,
            writes: PendingWrites::new(),
            resolver: Resolver::new(&config),
            server,
            config,
        })
    }

    /// A server of one zone, which `log` stores and replicates. The zone has the servers and the
    /// leader that the log reports, and no primary.
    ///
    /// # Errors
    ///
    /// As for [`server`](Self::server), or if the zone is symmetric.
    pub fn with_log(
        me: NodeId,
        config: Config,
        mut zone: Zone,
        log: impl ReplicatedLog<A> + 'static,
    ) -> Result<Self, ConfigError> {
        if zone.replication == Replication::Symmetric {
            return Err(ConfigError::SymmetricWithLog(zone.top));
        }
        zone.replication = Replication::Log;
        let key = zone.top.key(config.case);
        let mut node = Self::server(me, config, [zone], &[])?;
        node.server.set_log(key, log);
        Ok(node)
    }

    /// Lets `guard` decide the rights of each request that this server gets.
    #[must_use]
    pub fn with_guard(mut self, guard: impl Guard + 'static) -> Self {
        self.server.set_guard(Box::new(guard));
        self
    }

    /// The log that was given to [`with_log`](Self::with_log), if it has the type `L`. After giving
    /// it an input, give the node [`Command::poll_log`].
    pub fn log_mut<L: ReplicatedLog<A> + 'static>(&mut self) -> Option<&mut L> {
        self.server.log_mut()?.downcast_mut()
    }

    /// What the node's log reported at the last poll, if the node has one.
    pub fn log_status(&self) -> Option<&LogStatus> {
        self.server.replicas().find_map(Replica::log_status)
    }

    /// This server's copy of the zone at `top`, if it holds one.
    pub fn directory(&self, top: impl ToName) -> Option<&Directory<A>> {
        self.replica(top).map(Replica::directory)
    }

    /// Like [`directory`](Self::directory), for work that takes long: the copy stays as it is. The
    /// next change then starts by cloning it.
    pub fn snapshot(&self, top: impl ToName) -> Option<Arc<Directory<A>>> {
        self.replica(top).map(Replica::snapshot)
    }

    /// Calls [`Directory::limit_size`], [`Directory::measure_addresses`] and [`Directory::reserve_size`]
    /// on the symmetric zone at `top`. The limit holds for the updates that this server takes, and not
    /// for its peers' writes.
    pub fn limit_size(
        &mut self,
        top: &Name,
        bytes: usize,
        heap_bytes: fn(&A) -> usize,
        reserve: Option<(Name, usize)>,
    ) {
        if let Some(replica) = self.server.replica_mut(top, self.config.case) {
            replica.limit_size(bytes, heap_bytes, reserve);
        }
    }

    /// Changes the bytes of [`limit_size`](Self::limit_size), without measuring the zone again.
    pub fn change_size_limit(&mut self, top: &Name, bytes: usize) {
        if let Some(replica) = self.server.replica_mut(top, self.config.case) {
            replica.change_size_limit(bytes);
        }
    }

    /// Checks a credential as this server does for a request at the wall time `now`: the guard must
    /// admit it, and none of the zones may [revoke](Authority::revoked_by) it. Returns the caller.
    pub fn admit(&self, credential: &Credential, now: Duration) -> Option<Box<dyn Authority>> {
        self.server.admit(credential, now)
    }

    /// The last monotonic time at which this server had all of `peer`'s writes to the symmetric zone
    /// at `top`. A server that has lost its disk should take no update until it has synced with every
    /// peer.
    pub fn synced_at(&self, top: impl ToName, peer: NodeId) -> Option<Duration> {
        self.replica(top)?.synced_at(peer)
    }

    /// The primary of the zone at `top` and its epoch, as far as this server knows. A symmetric zone
    /// has none, and neither has one with a log.
    pub fn primary(&self, top: impl ToName) -> Option<(NodeId, u64)> {
        self.replica(top)?.term()
    }

    /// How many removed names the symmetric zone at `top` still remembers. They pile up while a peer
    /// is away.
    pub fn tombstones(&self, top: impl ToName) -> usize {
        self.replica(top).map_or(0, Replica::tombstones)
    }

    /// Records that can take the place of all that the node has asked to persist so far.
    pub fn checkpoint(&self) -> Vec<Stored<A>> {
        self.server.replicas().flat_map(Replica::checkpoint).collect()
    }

    /// How many requests this server has received from other nodes, retries included.
    pub fn requests_received(&self) -> u64 {
        self.server.requests_received()
    }

    fn replica(&self, top: impl ToName) -> Option<&Replica<A>> {
        self.server.replica(&*top.to_name().ok()?, self.config.case)
    }
}

impl<A: AddressType> Protocol for Node<A> {
    type Command = Command<A>;
    type Message = Message<A>;
    type Event = Event<A>;
    type Timer = Timer;
    type Record = Stored<A>;
    type Error = Rejection;

    fn needs(&self) -> Needs {
        Needs::NOTHING
    }

    fn handle(
        &mut self,
        now: Now,
        input: Input<Self>,
        sink: &mut impl Sink<Self>,
    ) -> Result<(), Rejection> {
        let Self { me, config, writes, resolver, server } = self;
        let sink = &mut |output| sink.push(effect(output));
        let out = &mut Effects { me: *me, now, config, writes, sink };
        match input {
            Input::Start { .. } => {
                resolver.start(out);
                server.start(out);
            }
            Input::Command(Command { kind, credential, consistency }) => match kind {
                CommandKind::Ask(id, request) => {
                    resolver.ask(id, request, credential, consistency, out)?;
                }
                CommandKind::Watch(id, name, after) => {
                    resolver.watch(id, name, after, credential, out)?;
                }
                CommandKind::Cancel(id) => resolver.cancel(id, out),
                CommandKind::Promote(top, epoch) => server.promote(top?, epoch, out)?,
                CommandKind::Apply(id, top, update) => {
                    server.apply_here(id, top?, &update, Some(&credential), out)?;
                }
                CommandKind::Maintain(top, update) => {
                    server.apply_here(0, top?, &update, None, out)?;
                }
                CommandKind::PollLog if server.log_mut().is_none() => return Err(Rejection::NoLog),
                CommandKind::PollLog => server.poll_log(out),
            },
            Input::Message { from, message } => match *message.0 {
                Wire::WhoServes(id) if server.holds_zones() => out.reply(from, id, Reply::Here),
                Wire::WhoServes(_) => {}
                Wire::Ask(ask) => {
                    if let Some((ask, redirect)) = server.on_ask(from, ask, out) {
                        resolver.forward(from, ask, redirect, out);
                    }
                }
                Wire::Reply(id, reply) => resolver.on_reply(from, id, reply, out),
                Wire::Sync(top, sync) => server.on_sync(from, top, sync, out)?,
            },
            Input::Timer(Timer(TimerKind::Retry(task))) => resolver.on_timeout(task, out),
            Input::Timer(Timer(TimerKind::Hold(agent, task))) => {
                server.release_watch(agent, task, out);
            }
            Input::Timer(Timer(TimerKind::Sync)) => server.on_tick(out),
            Input::Timer(Timer(TimerKind::Expiry)) => server.on_expiry(out),
            Input::Timer(Timer(TimerKind::PollLog)) => server.on_log_timer(out),
            Input::Persisted(_) => out.on_persisted(),
            Input::PeerLost(server) => resolver.on_lost(server, out),
            // Timeouts cover this, as they cover a link that drops messages silently.
            Input::PeerRestarted(_) => {}
        }
        Ok(())
    }
}

impl<A> fmt::Debug for Node<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Node")
            .field("me", &self.me)
            .field("config", &self.config)
            .finish_non_exhaustive()
    }
}

fn effect<A: AddressType>(output: Output<A>) -> Effect<Node<A>> {
    match output {
        Output::Send(to, message) => Effect::Send { to, message },
        Output::Emit(event) => Effect::Emit(event),
        Output::Timer(timer, Some(after)) => Effect::SetTimer { timer, after },
        Output::Timer(timer, None) => Effect::CancelTimer(timer),
        Output::Persist(record) => Effect::Persist(record),
    }
}

fn check(config: &Config) -> Result<(), ConfigError> {
    let zeros = [
        ("retry_after", config.retry_after.is_zero()),
        ("timeout", config.timeout.is_zero()),
        ("sync_interval", config.sync_interval.is_zero()),
        ("max_pending", config.max_pending == 0),
    ];
    if let Some((setting, _)) = zeros.into_iter().find(|&(_, is_zero)| is_zero) {
        return Err(ConfigError::Zero(setting));
    }
    let needs_broadcast = config.servers.is_empty() || config.navigation == Navigation::Multicast;
    if needs_broadcast && config.broadcast.is_empty() {
        return Err(ConfigError::NobodyToAsk);
    }
    Ok(())
}
