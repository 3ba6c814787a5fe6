//! A symmetric group: multi-leader, merged field by field. The node replicates by itself, and this
//! module stores its records.

mod serials;

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use naming_core::Revision;
use naming_core::service::{self, Command, Credential, Stored};
use protocol_core::Input;
use protocol_net::endpoint::Peer;
use redb::ReadableTable;
use tokio::sync::mpsc;
use tokio::time::sleep;
use tracing::info;

use super::dispatch::{Host, HostState, Replication, Setup, directory};
use super::maintenance::keep_revocations;
use super::publications::Publications;
use super::queues::symmetric::{Item, Queue};
use super::{GroupStatus, decode_part};
use crate::error::{StartError, StopError, StoreError};
use crate::storage::{Db, LOG, decode, set, setting};
use crate::tasks::{Tasks, blocking, finished, locked};
use name_client::Role;
use name_client::wire::{Refusal, encode};
use name_model::{Address, Update};

const MAX_BATCH: usize = 1024;

pub(crate) struct Group {
    pub(crate) host: Host,
    setup: Setup,
    peers: Vec<Peer>,
    queue: Queue,
    /// Whether it has heard from every peer. A new data directory, or a copy, may replace a lost one,
    /// whose writes the peers still hold. Until it has those, a stamp of its own could hide them.
    is_formed: AtomicBool,
    log_entries: AtomicU64,
    /// The revision at which maintenance last ran, and the publications as of then.
    maintained: Mutex<Option<(Revision, Publications)>>,
    /// The number of the revision at the start.
    pub(crate) first_commit: u64,
    /// How often it has written, over all runs. The serials of its DNS zones rise by this.
    pub(crate) writes: AtomicU32,
}

/// The log starts with a checkpoint, and is replaced by a new one when the rest has outgrown that.
#[derive(Default)]
struct LogSize {
    entries: u64,
    first_bytes: usize,
    later_bytes: usize,
}

impl Group {
    pub(crate) async fn start(setup: &Setup, tasks: &mut Tasks) -> Result<Arc<Self>, StartError> {
        let (queue, items) = Queue::new();
        let own = setup.clone();
        let replication = Replication::Symmetric(queue.clone());
        let recover = move || {
            let (mut records, mut size) = (Vec::new(), LogSize::default());
            let (is_formed, writes, created) = own.store.log.read(|stored| {
                for row in stored.open_table(LOG)?.iter()? {
                    let (_, bytes) = row?;
                    records.push(decode(bytes.value())?);
                    size.add(bytes.value().len());
                }
                Ok((
                    setting(stored, "formed")?.unwrap_or(false),
                    setting(stored, "writes")?.unwrap_or(0),
                    setting::<Option<SystemTime>>(stored, "created")?.flatten(),
                ))
            })?;
            let is_copy =
                created.zip(own.store.log.created()).is_some_and(|(then, now)| then != now);
            let is_formed = is_formed && !is_copy;
            let host = own.host(replication, &records)?;
            if is_formed && created.is_none() {
                // The first release did not note which file it had.
                store_formed(&own.store.log, writes)?;
            }
            Ok::<_, StartError>((host, is_formed, writes, size))
        };
        let (host, is_formed, writes, size) = blocking(recover).await?;
        if is_formed {
            host.lock().await.effect_handler.data_id = setup.store.id;
        }
        let first_commit = directory(&*host.lock().await, &setup.config.zone).revision().number;
        let peers =
            setup.config.members().into_iter().map(Peer::server).filter(|it| *it != setup.me);
        let group = Arc::new(Self {
            host,
            setup: setup.clone(),
            peers: peers.collect(),
            queue,
            is_formed: is_formed.into(),
            log_entries: size.entries.saturating_sub(1).into(),
            writes: AtomicU32::new(writes),
            maintained: Mutex::default(),
            first_commit,
        });
        tasks.spawn(Arc::clone(&group).write_queued(items, size));
        tasks.spawn(Arc::clone(&group).form());
        Ok(group)
    }

    pub(crate) fn is_formed(&self) -> bool {
        self.is_formed.load(Relaxed)
    }

    pub(crate) fn status(&self) -> GroupStatus {
        let role = if self.is_formed() { Role::Symmetric } else { Role::Waiting };
        let members = self.setup.config.members().into_iter().collect();
        GroupStatus { role, members, log_entries: self.log_entries.load(Relaxed) }
    }

    /// Call this before and after whatever may change the names.
    pub(crate) fn run_maintenance(&self, node: &mut HostState) {
        let zone = &self.setup.config.zone;
        if !self.is_formed() {
            return;
        }
        let (directory, mut last) = (directory(node, zone), locked(&self.maintained));
        if last.as_ref().is_some_and(|(at, _)| *at == directory.revision()) {
            return;
        }
        let is_first = last.is_none();
        let caught_up = last.take().and_then(|(at, mut publications)| {
            directory.commits_after(at).ok()?.for_each(|commit| publications.note(commit));
            // The serials of a symmetric group rise with its writes, and not by this update.
            drop(publications.settle(directory));
            Some(publications)
        });
        let publications = caught_up.unwrap_or_else(|| Publications::new(directory));
        let mut update = publications.end_orphans(directory, protocol_net::now().wall);
        *last = Some((directory.revision(), publications));
        if is_first {
            update = update.followed_by(keep_revocations(directory, Duration::MAX));
        }
        if !update.is_empty() {
            node.feed_or_log(Input::Command(Command::maintain(zone.clone(), update)));
        }
    }

    /// Makes an update of the server's own, if it takes updates.
    pub(crate) async fn maintain(&self, update: Update) {
        if self.is_formed() {
            let command = Command::maintain(self.setup.config.zone.clone(), update);
            self.host.lock().await.feed_or_log(Input::Command(command));
        }
    }

    pub(crate) async fn import(
        self: &Arc<Self>,
        credential: Credential,
        parts: Vec<Bytes>,
    ) -> Result<(), Refusal> {
        if !self.is_formed() {
            return Err(service::Error::Unavailable.into());
        }
        let join = move || {
            parts
                .iter()
                .try_fold(Update::new(), |all, it| decode_part(it).map(|it| all.followed_by(it)))
        };
        let update = blocking(join).await?;
        let command =
            Command::apply(0, self.setup.config.zone.clone(), update).with_credential(credential);
        self.apply(command, false).await?;
        Ok(self.flush().await?)
    }

    /// Gives the node a command that applies an update. An urgent one may pass the zone's size limit.
    pub(crate) async fn apply(
        self: &Arc<Self>,
        command: Command<Address>,
        is_urgent: bool,
    ) -> Result<(), service::Error> {
        let group = Arc::clone(self);
        let outcome = self.host.run_blocking(move |node| {
            group.run_maintenance(node);
            let (zone, limit) = (&group.setup.config.zone, group.setup.max_zone);
            node.machine.change_size_limit(zone, if is_urgent { usize::MAX } else { limit });
            node.feed_or_log(Input::Command(command));
            node.machine.change_size_limit(zone, limit);
            let outcome = node.effect_handler.handler.outcome.take();
            group.run_maintenance(node);
            outcome
        });
        finished(outcome.await).await.ok_or(service::Error::Unavailable)?.result.map(drop)
    }

    /// Waits until this member has every write that the others have now. If one stays silent, it returns
    /// whether those that it has heard from make up half of the group.
    #[cfg(feature = "consul")]
    pub(crate) async fn catch_up(&self) -> bool {
        let (start, zone) = (protocol_net::monotonic(), &self.setup.config.zone);
        let interval = self.setup.sync_interval();
        loop {
            let node = self.host.lock().await;
            let is_heard = |peer: &&Peer| node.machine.synced_at(zone, peer.id()) >= Some(start);
            let heard = self.peers.iter().filter(is_heard).count();
            drop(node);
            if heard == self.peers.len() || protocol_net::monotonic() > start + 3 * interval {
                return 2 * (heard + 1) > self.peers.len();
            }
            sleep(interval / 8).await;
        }
    }

    /// Waits until all that was applied so far is on disk.
    pub(crate) async fn flush(&self) -> Result<(), service::Error> {
        self.queue.flush().await.ok_or(service::Error::OutcomeUnknown)
    }

    /// The last time at which this member had every write of every peer.
    pub(crate) fn synced_at(&self, node: &HostState) -> Option<Duration> {
        let times = self
            .peers
            .iter()
            .map(|peer| node.machine.synced_at(&self.setup.config.zone, peer.id()));
        times.chain([Some(protocol_net::monotonic())]).min().flatten()
    }

    async fn form(self: Arc<Self>) -> Result<(), StopError> {
        if self.is_formed() {
            self.run_maintenance(&mut *self.host.lock().await);
            return Ok(());
        }
        info!("waiting to hear from every member, since the data directory is new or a copy");
        while self.synced_at(&*self.host.lock().await).is_none() {
            sleep(self.setup.config.heartbeat / 2).await;
        }
        if self.queue.flush().await.is_some() {
            let (store, writes) = (Arc::clone(&self.setup.store), self.recover_writes().await);
            blocking(move || store_formed(&store.log, writes)).await?;
            self.host.lock().await.effect_handler.data_id = self.setup.store.id;
            self.is_formed.store(true, Relaxed);
            info!("heard from every member");
        }
        Ok(())
    }

    async fn write_queued(
        self: Arc<Self>,
        mut items: mpsc::UnboundedReceiver<Item>,
        mut size: LogSize,
    ) -> Result<(), StopError> {
        let mut batch = Vec::new();
        while items.recv_many(&mut batch, MAX_BATCH).await > 0 {
            let mut checkpoint = None;
            if size.entries > self.setup.config.history as u64
                && size.later_bytes > size.first_bytes
            {
                // The checkpoint covers all records that are queued when it gets the node's lock.
                let taken = self.host.run_blocking(move |node| {
                    batch.extend(std::iter::from_fn(|| items.try_recv().ok()));
                    (node.machine.checkpoint(), batch, items)
                });
                let records;
                (records, batch, items) = finished(taken.await).await;
                checkpoint = Some(records);
            }
            let group = Arc::clone(&self);
            let write = move || group.write(checkpoint, &batch, &mut size).map(|()| (batch, size));
            (batch, size) = blocking(write).await?;
            self.log_entries.store(size.entries.saturating_sub(1), Relaxed);
            self.setup.changed.send_replace(());
            let mut node = self.host.lock().await;
            for item in batch.drain(..) {
                match item {
                    Item::Record(record) => node.feed_or_log(Input::Persisted(record)),
                    Item::Marker(waiter) => drop(waiter.send(())),
                    Item::Tick => {}
                }
            }
        }
        Ok(())
    }

    fn write(
        &self,
        checkpoint: Option<Vec<Stored<Address>>>,
        batch: &[Item],
        size: &mut LogSize,
    ) -> Result<(), StoreError> {
        let replaces_all = checkpoint.is_some();
        let encoded: Vec<_> = match checkpoint {
            Some(records) => records.into_iter().map(|record| encode(&record)).collect(),
            None => batch.iter().filter_map(Item::record).map(encode).collect(),
        };
        let step =
            u32::from(!encoded.is_empty() || batch.iter().any(|it| matches!(it, Item::Tick)));
        let writes = self.writes.load(Relaxed).wrapping_add(step);
        self.setup.store.log.write(|transaction| {
            set(transaction, "writes", &writes)?;
            if replaces_all {
                transaction.delete_table(LOG)?;
                *size = LogSize::default();
            }
            let mut log = transaction.open_table(LOG)?;
            for bytes in encoded {
                log.insert(size.entries, &*bytes)?;
                size.add(bytes.len());
            }
            Ok(())
        })?;
        self.writes.fetch_add(step, Relaxed);
        Ok(())
    }
}

fn store_formed(log: &Db, writes: u32) -> Result<(), StoreError> {
    log.write(|settings| {
        set(settings, "writes", &writes)?;
        set(settings, "created", &log.created())?;
        set(settings, "formed", &true)
    })
}

impl LogSize {
    fn add(&mut self, bytes: usize) {
        *if self.entries == 0 { &mut self.first_bytes } else { &mut self.later_bytes } += bytes;
        self.entries += 1;
    }
}
