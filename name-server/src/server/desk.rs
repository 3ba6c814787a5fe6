//! A server's node of the name service, and where its events go.

use std::sync::Arc;
use std::time::Duration;

use naming_core::service::{self, Event, Node, Outcome, Standing, Stored, Zone};
use naming_core::{Directory, Name};
use protocol_net::open::Peer;
use tracing::warn;

use super::guard::Tokens;
use super::queues::{primary, symmetric};
use super::store::{Fault, Store};
use super::{ConfigError, ServerConfig, StartError, StopError};
use crate::post::{self, Owner, Post};
use crate::wire::Endpoint;
use crate::{Address, CASE};

pub(super) type Host = post::Host<Desk>;
pub(super) type Hosted = post::Hosted<Desk>;

/// What every part of a server starts from.
#[derive(Clone)]
pub(super) struct Setup {
    pub(super) config: ServerConfig,
    pub(super) me: Peer,
    pub(super) endpoint: Endpoint,
    pub(super) tokens: Option<Tokens>,
    pub(super) store: Arc<Store>,
}

pub(super) struct Desk {
    pub(super) queues: Queues,
    /// With a primary: what the node was told last.
    pub(super) standing: Standing,
    /// Of an update that the server itself has given the node.
    pub(super) outcome: Option<Outcome<Address>>,
    pub(super) conflicts: u64,
    /// The names that have lost a binding in a conflict, since the last upkeep.
    pub(super) losers: Vec<Name>,
}

pub(super) enum Queues {
    Primary(primary::Queues),
    Symmetric(symmetric::Queue),
}

impl Setup {
    /// Starts the node, from what a symmetric zone has stored.
    pub(super) fn host(
        &self,
        queues: Queues,
        records: &[Stored<Address>],
    ) -> Result<Host, StartError> {
        let (config, me) = (&self.config, self.me.id());
        let parents: Vec<_> = config.parent_servers.iter().cloned().map(Peer::server).collect();
        let members: Vec<_> = config.members().into_iter().map(Peer::server).collect();
        self.empty_directory()?;
        let zone = match queues {
            Queues::Primary(_) => Zone::new(&config.zone, [me]).map(Zone::by_consensus),
            Queues::Symmetric(_) => {
                Zone::new(&config.zone, members.iter().map(Peer::id)).map(Zone::symmetric)
            }
        };
        let zone = zone.map_err(|error| StopError::Internal(error.to_string()))?;
        let zone = config
            .indexes
            .iter()
            .fold(zone.keep_history(config.history), |zone, key| zone.index(key));

        let mut settings = service::Config::default();
        settings.parents = parents.iter().map(Peer::id).collect();
        settings.negative_cache_lifetime =
            settings.negative_cache_lifetime.min(config.cache_lifetime);
        (settings.cache_lifetime, settings.max_staleness) =
            (config.cache_lifetime, config.max_staleness);
        (settings.sync_interval, settings.case) =
            (self.patience().max(Duration::from_millis(250)), CASE);
        let node = Node::server(me, settings, [zone], records);
        let mut node = node.map_err(|error| self.store.log.failed(Fault::content(error)))?;
        if let Some(tokens) = &self.tokens {
            node = node.with_guard(tokens.clone());
        }
        // A symmetric group sets it once it has formed.
        let origin = if matches!(queues, Queues::Primary(_)) { self.store.id } else { 0 };
        let desk = Desk {
            queues,
            standing: Standing::default(),
            outcome: None,
            conflicts: 0,
            losers: Vec::new(),
        };
        let post = Post::new(
            desk,
            me,
            origin,
            self.endpoint.clone(),
            [parents, members, vec![self.me.clone()]].concat(),
        );
        Ok(Host::start(me, node, post).map_err(|error| StopError::Internal(error.to_string()))?)
    }

    pub(super) fn empty_directory(&self) -> Result<Directory<Address>, ConfigError> {
        let directory = Directory::with_top(&self.config.zone, CASE);
        let mut directory = directory.map_err(|_| ConfigError::Setting("zone must be a name"))?;
        for key in &self.config.indexes {
            directory.add_index(key).map_err(|_| ConfigError::Index(key.clone()))?;
        }
        directory.keep_history(self.config.history);
        Ok(directory)
    }

    /// After this much silence, a member counts as out of touch.
    pub(super) fn patience(&self) -> Duration {
        10 * self.config.heartbeat
    }
}

impl Owner for Desk {
    fn emit(&mut self, event: Event<Address>) {
        match (event, &self.queues) {
            (Event::Proposed(proposal), Queues::Primary(queues)) => queues.propose(proposal),
            (Event::Held(read), Queues::Primary(queues)) => queues.confirm(read),
            (Event::Done { outcome, .. }, _) => self.outcome = Some(outcome),
            (Event::Conflict(conflict), _) => {
                self.conflicts += 1;
                // Attributes and addresses may hold secrets.
                let lost = if conflict.lost.is_some() { "a binding" } else { "a removal" };
                warn!(name = %conflict.name, %lost, "a write has lost to a newer one");
                self.losers.extend(conflict.lost.map(|record| record.name));
            }
            (Event::ClockAhead { .. }, _) => {
                warn!("a peer's clock is ahead, so its writes are put off");
            }
            _ => {}
        }
    }

    fn persist(&mut self, record: Stored<Address>) {
        if let Queues::Symmetric(queue) = &self.queues {
            queue.store(record);
        }
    }
}

pub(super) fn directory<'a>(hosted: &'a Hosted, zone: &Name) -> &'a Directory<Address> {
    hosted.machine.directory(zone).expect("the node was made with this zone")
}
