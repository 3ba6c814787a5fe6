//! Builds a server's node of the name service, and dispatches its events.

use std::sync::Arc;
use std::time::Duration;

use naming_core::service::{self, Event, Node, Outcome, Stored, Zone};
use naming_core::{Directory, Name};
use protocol_net::endpoint::Peer;
use tracing::warn;

use super::queues::symmetric;
use super::raft_log::RaftLog;
use crate::access::Tokens;
use crate::config::ServerConfig;
use crate::error::{ConfigError, StartError, StopError};
use crate::storage::{DbError, Store};
use name_client::wire::Endpoint;
use name_client::wire::{self, EventHandler, Router};
use name_model::{Address, CASE};

/// Enough for several thousand revocations.
const RESERVE_BYTES: usize = 4 << 20;

/// The most watches that a server holds, and the most look-ups that it forwards at a time.
const MAX_PENDING: usize = 50_000;

pub(crate) type Host = wire::Host<Dispatcher>;
pub(crate) type HostState = wire::HostState<Dispatcher>;

/// What every part of a server starts from.
#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) config: ServerConfig,
    pub(crate) me: Peer,
    pub(crate) endpoint: Endpoint,
    pub(crate) tokens: Option<Tokens>,
    pub(crate) store: Arc<Store>,
    /// This server's own limit on the size of the zone.
    pub(crate) max_zone: usize,
    /// Marked after the names may have changed.
    pub(crate) changed: tokio::sync::watch::Sender<()>,
}

pub(crate) struct Dispatcher {
    /// The queue of records to write to disk. `None` under Raft, which has its own log.
    storage: Option<symmetric::Queue>,
    /// The outcome of the last update that the server itself has given the node.
    pub(crate) outcome: Option<Outcome<Address>>,
    pub(crate) conflicts: u64,
}

pub(crate) enum Replication {
    Raft(RaftLog),
    Symmetric(symmetric::Queue),
}

impl Setup {
    /// Starts the node, from what a symmetric zone has stored.
    pub(crate) fn host(
        &self,
        replication: Replication,
        records: &[Stored<Address>],
    ) -> Result<Host, StartError> {
        let (config, me) = (&self.config, self.me.id());
        let parents: Vec<_> = config.parent_servers.iter().cloned().map(Peer::server).collect();
        let members: Vec<_> = config.members().into_iter().map(Peer::server).collect();
        self.empty_directory()?;
        let zone = match replication {
            Replication::Raft(_) => Zone::new(&config.zone, [me]),
            Replication::Symmetric(_) => {
                Zone::new(&config.zone, members.iter().map(Peer::id)).map(Zone::symmetric)
            }
        };
        let zone = zone.map_err(StopError::internal)?;
        let zone = config.all_indexes().fold(zone.keep_history(config.history), Zone::index);

        let mut settings = service::Config::default();
        settings.parents = parents.iter().map(Peer::id).collect();
        settings.negative_cache_lifetime =
            settings.negative_cache_lifetime.min(config.cache_lifetime);
        (settings.cache_lifetime, settings.max_staleness) =
            (config.cache_lifetime, config.max_staleness);
        (settings.sync_interval, settings.case) = (self.sync_interval(), CASE);
        settings.max_pending = MAX_PENDING;
        // A symmetric group sets the data id once it has formed.
        let (node, storage, data_id) = match replication {
            Replication::Raft(log) => {
                (Node::with_log(me, settings, zone, log), None, self.store.id)
            }
            Replication::Symmetric(queue) => {
                (Node::server(me, settings, [zone], records), Some(queue), 0)
            }
        };
        let mut node = node.map_err(|error| self.store.log.failed(DbError::content(error)))?;
        node.limit_size(&config.zone, self.max_zone, heap_bytes, self.reserve());
        if let Some(tokens) = &self.tokens {
            node = node.with_guard(tokens.clone());
        }
        let dispatcher = Dispatcher { storage, outcome: None, conflicts: 0 };
        let router = Router::new(
            dispatcher,
            me,
            data_id,
            self.endpoint.clone(),
            &[parents, members, vec![self.me.clone()]].concat(),
        );
        Ok(Host::start(me, node, router).map_err(StopError::internal)?)
    }

    pub(crate) fn empty_directory(&self) -> Result<Directory<Address>, ConfigError> {
        let directory = Directory::with_top(&self.config.zone, CASE);
        let mut directory = directory.map_err(|_| ConfigError::Setting("zone must be a name"))?;
        for key in self.config.all_indexes() {
            directory.add_index(key).map_err(|_| ConfigError::Index(key.into()))?;
        }
        directory.keep_history(self.config.history);
        directory.measure_addresses(heap_bytes);
        Ok(directory)
    }

    /// The directory as it is now. It stays so, and nobody waits while it is read.
    pub(crate) fn snapshot(&self, node: &HostState) -> Arc<Directory<Address>> {
        node.machine.snapshot(&self.config.zone).expect("the node was made with this zone")
    }

    /// The context of the revocations, and the bytes by which they may pass `max_zone`. Otherwise a
    /// client could fill the zone, and so keep its token from being revoked.
    pub(crate) fn reserve(&self) -> Option<(naming_core::Name, usize)> {
        Some((name_model::reserved::revocations(&self.config.zone).ok()?, RESERVE_BYTES))
    }

    /// How often the members of a symmetric group compare what they have.
    pub(crate) fn sync_interval(&self) -> Duration {
        self.silence_limit().max(Duration::from_millis(250))
    }

    /// After this much silence, a member counts as out of touch.
    pub(crate) fn silence_limit(&self) -> Duration {
        10 * self.config.heartbeat
    }
}

impl EventHandler for Dispatcher {
    fn emit(&mut self, event: Event<Address>) {
        match event {
            Event::Done { outcome, .. } => self.outcome = Some(outcome),
            Event::Conflict(conflict) => {
                self.conflicts += 1;
                // Attributes and addresses may hold secrets.
                warn!(name = %conflict.name, "a write has lost to a concurrent one; see `rota name conflicts`");
            }
            Event::ClockAhead { .. } => {
                warn!(
                    "a member's clock is far ahead of this one's, so its writes win conflicts, and leases end early there"
                );
            }
            _ => {}
        }
    }

    fn persist(&mut self, record: Stored<Address>) {
        if let Some(queue) = &self.storage {
            queue.store(record);
        }
    }
}

pub(crate) fn directory<'a>(node: &'a HostState, zone: &Name) -> &'a Directory<Address> {
    node.machine.directory(zone).expect("the node was made with this zone")
}

/// What an address takes beside its own 24 bytes, which hold a short one whole.
fn heap_bytes(address: &Address) -> usize {
    Some(address.as_str().len()).filter(|&it| it > size_of::<Address>()).map_or(0, |it| it + 16)
}
